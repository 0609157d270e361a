//! What real drivers do within their rights or by known bugs. Each is played by a stand-in.

use crate::mock_pool::Pool;
use crate::program::{Adit, has_tool, succeed};
use crate::stand_in::{LIBRARY, faulty, vulkan};
use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

const DEMO: &str = "demo --difficulty 0.002 --shares 3 --no-tune";

/// The names of the GPUs that `flags` list, and how many entries their first driver had.
fn listed(adit: &Adit, flags: &str) -> (Vec<String>, u64) {
    let listing = adit.run(&format!("devices --json {flags}")).exits(0).json();
    let gpus =
        listing["devices"].as_array().unwrap().iter().filter(|device| device["kind"] != "cpu");
    let names = gpus.map(|gpu| gpu["name"].as_str().unwrap().into());
    (names.collect(), listing["drivers"][0]["devices"].as_u64().unwrap())
}

#[test]
fn every_shader_that_a_vulkan_driver_gets_is_valid() {
    let Some(adit) = vulkan("", false).filter(|_| has_tool("spirv-val")) else { return };
    fs::create_dir(adit.path("given")).unwrap();
    let adit = adit.with("STAND_IN_SPIRV", "given");
    for form in ["tuned", "plain"] {
        let flags = format!("--backend vulkan --form {form}");
        adit.run(&format!("hash scrypt {} {flags}", "5a".repeat(80))).exits(0);
        adit.run(&format!("hash bitecoin --round-id 1 --salt 2 --steps 23 7 {flags}")).exits(0);
    }
    let mut different = BTreeSet::new();
    for file in adit.files("given") {
        succeed(Command::new("spirv-val").args(["--target-env", "vulkan1.0"]).arg(&file));
        different.insert(fs::read(file).unwrap());
    }
    assert!(different.len() >= 20, "only {} shaders were seen", different.len());
}

#[test]
fn the_plain_kernels_mine_on_a_driver_that_indexes_private_arrays_wrongly() {
    let Some(adit) = vulkan("private-arrays", false) else { return };
    let ended = adit.run(&format!("{DEMO} --backend vulkan")).exits(0);
    ended.logs("vulkan tuned: it failed the self-test").logs("passed the self-test; vulkan plain");
}

#[test]
fn a_launch_that_a_watchdog_ends_in_silence_is_not_called_a_wrong_result() {
    let Some(adit) = vulkan("", false) else { return };
    let pool = Pool::new();
    let process = adit.start(&format!("{} --backend vulkan -w 32", pool.flags()));
    let mut miner = pool.start("aa", 0.002);
    miner.accept_shares(1);
    adit.write("watchdog", "");
    process.await_log("passed the self-test", 2);
    miner.notify("2", true);
    miner.await_job("2");
    let ended = process.stop().exits(0).logs("the system ended a launch early");
    ended.never_logs("wrong result").prints(" 0 rejected");
}

#[test]
fn a_gpu_that_dozen_lists_again_is_one_device_under_its_own_name() {
    let Some(adit) = vulkan("dozen", true) else { return };
    let (names, entries) = listed(&adit, "--backend vulkan");
    assert!(
        entries == 2 && matches!(&names[..], [name] if name.starts_with("llvmpipe")),
        "{names:?}"
    );
}

#[test]
fn a_gpu_that_two_opencl_platforms_list_is_one_device() {
    let Some(adit) = faulty("gpu,two-platforms") else { return };
    let (names, entries) = listed(&adit, &format!("--backend opencl {LIBRARY}"));
    assert_eq!((names.len(), entries), (1, 2), "{names:?}");
}

#[test]
fn a_card_with_only_vulkan_1_0_tells_its_size_and_mines() {
    let Some(adit) = vulkan("discrete,version-1.0", false) else { return };
    let card = adit.run("devices --json --backend vulkan").json()["devices"][0].take();
    assert!(card["kind"] == "discrete" && card["backends"][0]["memory_bytes"].is_u64(), "{card}");
    let ended = adit.run(&format!("{DEMO} --backend vulkan --thread-concurrency 64")).exits(0);
    ended.logs("passed the self-test; vulkan tuned");
}

#[test]
fn a_card_is_asked_for_dedicated_memory_where_it_may_have_that_and_hashes_either_way() {
    for (faults, hashes, is_asked) in [
        ("discrete", 512, true),
        ("discrete", 256, false),
        ("discrete,refuses-dedicated", 512, true),
        ("discrete,version-1.0", 512, false),
    ] {
        let Some(adit) = vulkan(faults, false) else { return };
        let launch = format!("--thread-concurrency {hashes} --lookup-gap 1 --seconds 0.1");
        let ended = adit.run(&format!("bench --backend vulkan {launch}"));
        ended.exits(0).prints(&format!("{hashes} hashes at once in "));
        assert_eq!(adit.path("dedicated").exists(), is_asked, "{faults}, {hashes} hashes");
    }
}

#[test]
fn results_are_fresh_on_a_driver_that_synchronises_queues_only_by_wait_lists() {
    let Some(adit) = faulty("stale") else { return };
    let ended = adit.run(&format!("{DEMO} --backend opencl {LIBRARY}")).exits(0);
    ended.logs("passed the self-test; opencl tuned").never_logs("wrong result");
}
