//! The survey, the growth and the search that find out how a device runs best.

use crate::mock_pool::Pool;
use crate::program::{self, Adit, eventually, has_backend};
use crate::stand_in::{LIBRARY, faulty, vulkan};
use serde_json::{Value, json};
use std::fs;

/// A GPU that shares the system's memory, with a setup that leaves only the hashes in flight open.
const PHONE: &str = "--form plain --phone-limits --lookup-gap 1 --worksize 64";

/// The hashes in flight of each trial in `log`.
fn sizes(log: &str) -> Vec<u32> {
    let trials = log.lines().filter(|line| line.ends_with("H/s"));
    let size = |line: &str| line.split_once(" hashes at once")?.0.rsplit(' ').next()?.parse().ok();
    trials.filter_map(size).collect()
}

fn saved(adit: &Adit) -> Value {
    serde_json::from_slice(&fs::read(&adit.files(".cache/adit")[0]).unwrap()).unwrap()
}

#[test]
fn on_shared_memory_the_tuner_starts_small_and_at_most_doubles_within_its_budget() {
    if !has_backend("vulkan") {
        return;
    }
    let command = format!("tune --backend vulkan {PHONE} --memory 100M --seconds 0.01");
    let tuned = Adit::new().run(&command).exits(0);
    let trials = sizes(&tuned.log);
    assert_eq!(trials[..2], [256, 512], "{}", tuned.log);
    // 100 MiB hold twelve workgroups.
    assert!(trials.iter().all(|&hashes| hashes <= 12 * 64), "{trials:?}");
}

#[test]
fn bench_and_compare_grow_a_gpu_inside_one_worker_unless_its_size_is_set() {
    if !has_backend("vulkan") {
        return;
    }
    for command in ["bench --seconds 0.01", "compare --scrypt"] {
        let command = format!("{command} --backend vulkan {PHONE} --nfactor 6 --memory 5M --debug");
        let log = Adit::new().run(&command).exits(0).log;
        assert_eq!(sizes(&log)[..2], [256, 512], "{log}");
        assert_eq!(log.matches("is compiling scrypt_mix").count(), 1, "{log}");
        let fixed = Adit::new().run(&format!("{command} --thread-concurrency 256")).exits(0);
        assert!(!sizes(&fixed.log).contains(&512), "{}", fixed.log);
    }
}

#[test]
fn a_gpu_stays_at_the_last_size_that_its_driver_has_granted() {
    let Some(adit) = faulty("small-buffers") else { return };
    let flags = format!("{LIBRARY} --backend opencl {PHONE}");
    let ended = adit.run(&format!("bench {flags} --seconds 0.01")).exits(0);
    ended.logs("it stays at 256 hashes at once, because more failed").prints("256 hashes at once");
    let process = adit.start(&format!("demo {flags} --no-tune --difficulty 0.002 --seconds 1000"));
    process.await_log("it stays at 256 hashes at once", 1);
    process.await_log("Accepted", process.count("Accepted") + 1);
    process.stop().exits(0).prints(" 0 rejected").never_logs("Trying opencl");
}

#[test]
fn a_size_at_which_the_worker_is_killed_is_tried_once_more() {
    let flags = format!("{LIBRARY} --backend opencl {PHONE} --memory 70M --seconds 0.01");
    let Some(adit) = faulty("killed-once") else { return };
    let tuned = adit.run(&format!("tune {flags}")).exits(0).never_logs("it stays at");
    assert!(adit.path("killed").exists() && sizes(&tuned.log).contains(&512), "{}", tuned.log);
    let tuned = faulty("killed-when-large").unwrap().run(&format!("tune {flags}")).exits(0);
    tuned.logs("it stays at 256 hashes at once, because more failed");
}

#[test]
fn a_tuning_names_the_worksize_that_was_measured() {
    // The flag leaves the search no other worksize to try, and the driver cuts that one down to 16.
    let Some(adit) = faulty("small-groups") else { return };
    let flags = format!("{LIBRARY} --backend opencl --form plain --lookup-gap 1 --worksize 64");
    adit.run(&format!("tune {flags} --nfactor 4 --memory 1M --seconds 0.01")).exits(0);
    assert_eq!(saved(&adit)["worksize"], 16);
}

#[test]
fn a_thorough_search_that_is_cut_short_leaves_the_saved_tuning_alone() {
    if !has_backend("vulkan") {
        return;
    }
    let (adit, command) = (Adit::new(), format!("tune --backend vulkan {PHONE} --nfactor 6"));
    adit.run(&format!("{command} --memory 5M --seconds 0.01")).exits(0);
    let before = saved(&adit);
    let process = adit.start(&format!("{command} --memory 5M --seconds 1000"));
    process.await_log("still measuring", 1);
    process.stop();
    assert_eq!((&before["is_finished"], &saved(&adit)), (&json!(true), &before));
}

#[test]
fn a_thorough_search_outlasts_a_kill_and_goes_on_from_where_it_was_cut_short() {
    let Some(adit) = faulty("") else { return };
    let command = format!("tune {LIBRARY} --backend opencl {PHONE} --nfactor 6 --memory 5M");
    adit.run(&format!("{command} --seconds 0.01")).exits(0).never_logs("left off");
    let mut tuning = saved(&adit);
    tuning["unfinished_after"] = json!(["growth", "opencl plain"]);
    fs::write(&adit.files(".cache/adit")[0], tuning.to_string()).unwrap();

    let process = adit.start(&format!("{command} --seconds 1000"));
    process.await_log("still measuring", 1);
    program::send(process.workers()[0], libc::SIGKILL);
    process.await_log("left off", 2);
    process.stop().logs("Starting it again");
}

#[test]
fn a_first_releases_search_goes_on_only_on_a_small_card_that_is_fast_in_the_split_form() {
    // lavapipe has subgroup shuffles, and PoCL has none.
    let cards = [
        (vulkan("discrete", false), "--backend vulkan".into(), true),
        (faulty("card"), format!("{LIBRARY} --backend opencl"), false),
    ];
    for (adit, device, goes_on) in cards {
        let Some(adit) = adit else { continue };
        let flags = format!("{device} --memory 5M --lookup-gap 1 --worksize 8");
        adit.run(&format!("tune {flags} --seconds 0.01")).exits(0);
        let mut tuning = saved(&adit);
        tuning.as_object_mut().unwrap().remove("is_finished").unwrap();
        fs::write(&adit.files(".cache/adit")[0], tuning.to_string()).unwrap();
        let ended = adit.run(&format!("demo {flags} --difficulty 0.0001 --shares 1")).exits(0);
        assert_eq!(ended.log.contains("tuning while it mines"), goes_on, "{}", ended.log);
    }
}

#[test]
fn the_first_gap_is_measured_unless_it_is_set_or_has_to_be_the_same_in_each_run() {
    if !has_backend("vulkan") {
        return;
    }
    let flags = "--backend vulkan --form plain --phone-limits -I 6 --nfactor 4 --debug";
    let run = |command| Adit::new().run(&format!("{command} {flags}")).exits(0);
    let measured = run("bench --seconds 0.01");
    let gap = measured.log.split_once("which call for a lookup gap of ").unwrap().1.lines().next();
    let setup = format!("lookup gap {}\n", gap.unwrap());
    measured.prints(&setup);
    run("bench --seconds 0.01 --lookup-gap 9").prints("lookup gap 9").never_logs("probe_");
    run("compare --scrypt").never_logs("probe_");
}

#[test]
fn a_gpu_that_cannot_be_measured_mines_all_the_same() {
    let Some(adit) = faulty("crash-on-probe") else { return };
    let flags = format!("{LIBRARY} --backend opencl --phone-limits -I 6 --nfactor 4 --debug");
    let ended = adit.run(&format!("bench {flags} --seconds 0.01")).exits(0);
    ended.logs("could not be measured").prints("opencl tuned").never_logs("Trying");
}

#[test]
fn a_form_that_fails_after_it_has_grown_is_given_up() {
    let Some(adit) = faulty("crash-after-4-s") else { return };
    let flags = format!("{LIBRARY} --backend opencl --phone-limits --lookup-gap 1 --nfactor 4");
    let process = adit.start(&format!("demo {flags} --memory 2M --no-tune --seconds 1000"));
    process.await_log("passed the self-test; opencl plain", 1);
    process.stop().exits(0).never_logs("Trying opencl tuned");
}

#[test]
fn a_search_that_is_cut_short_is_saved_and_later_runs_go_on_with_it() {
    if !has_backend("vulkan") {
        return;
    }
    let (pool, adit) = (Pool::new(), Adit::new());
    let flags = format!("--backend vulkan {PHONE} --nfactor 6 --memory 5M --debug");
    let mine = || (adit.start(&format!("{} {flags}", pool.flags())), pool.start("aa", 1000.0));
    let (process, _miner) = mine();
    let has_grown = || {
        let file = adit.path(".cache/adit").read_dir().ok()?.flatten().next()?.path();
        let text = fs::read_to_string(file).ok()?;
        serde_json::from_str::<Value>(&text).ok()?["unfinished_after"].get(2).map(drop)
    };
    eventually(|| "an unfinished tuning".into(), has_grown);
    process.stop().exits(0).logs("because no tuning is saved").never_logs("tuned to");
    let mut tuning = saved(&adit);
    assert_eq!(tuning["unfinished_after"], json!(["growth", "interleave", "lookup gap"]));
    let hashes = tuning["thread_concurrency"].as_u64().unwrap() as u32;

    // The next run does not grow the GPU again, and tries half as many hashes more, or a third fewer.
    let (process, _miner) = mine();
    process.await_log(": tried ", 2);
    let log = process.stop().exits(0).logs("from where the last run left off").log;
    let [best, tried, ..] = sizes(&log)[..] else { panic!("{log}") };
    assert!(best == hashes && tried != hashes && tried.abs_diff(hashes) <= hashes / 2, "{log}");

    tuning["unfinished_after"].as_array_mut().unwrap().push(json!("hashes"));
    fs::write(&adit.files(".cache/adit")[0], tuning.to_string()).unwrap();
    let (process, _miner) = mine();
    process.await_log("tuned to", 1);
    process.stop().exits(0).never_logs(": tried ");
    assert_eq!(saved(&adit)["is_finished"], true);
}

#[test]
#[ignore = "slow, so only .ci/run runs it"]
fn trials_while_it_mines_send_only_right_shares_and_leave_one_worker() {
    if !has_backend("vulkan") {
        return;
    }
    let (pool, adit) = (Pool::new(), Adit::new());
    let process = adit.start(&format!("{} --backend vulkan --phone-limits --debug", pool.flags()));
    let mut miner = pool.start("aa", 0.001);
    let has_tried_another_form = || {
        miner.accept_shares(5);
        process.has_logged("tried vulkan split").then_some(())
    };
    eventually(|| "a trial of the split form".into(), has_tried_another_form);
    miner.notify("2", true);
    miner.await_job("2");
    // On a loaded machine, the worker that has lost may take a while to die.
    let workers = || process.workers();
    eventually(
        || format!("one worker, not {:?}", workers()),
        || (workers().len() == 1).then_some(()),
    );
    process.stop().exits(0).logs("tuning while it mines").prints(" 0 rejected");
}
