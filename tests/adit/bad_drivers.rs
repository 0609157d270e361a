//! Drivers that crash, hang, lie or refuse. Each is a stand-in in front of PoCL.

use crate::mock_pool::Pool;
use crate::program::{Adit, Ended, eventually, has_backend, is_running};
use crate::stand_in::{LIBRARY, faulty};
use serde_json::{Value, json};
use std::fs;
use std::time::{Duration, SystemTime};

/// Mines a few shares on the practice pool, which fails the run if one is wrong.
fn demo(adit: &Adit, flags: &str) -> Ended {
    let backend = if flags.contains("--backend") { "" } else { "--backend opencl" };
    adit.run(&format!("demo {LIBRARY} {backend} --difficulty 0.002 --shares 5 {flags}"))
}

const TUNED: &str = "passed the self-test; opencl tuned";
const PLAIN: &str = "passed the self-test; opencl plain";

#[test]
fn a_compiler_that_aborts_costs_one_worker_and_is_remembered_for_its_version() {
    let Some(adit) = faulty("spill") else { return };
    let crash = "the driver aborted with signal: 6 (SIGABRT)";
    let first = demo(&adit, "")
        .exits(0)
        .logs(crash)
        .logs("while compiling scrypt_expand in clBuildProgram");
    first
        .logs(r#"Its last words: "RegAlloc.cpp:88: Assertion `0 && "could not spill"' failed."#)
        .logs(PLAIN);
    demo(&adit, "")
        .exits(0)
        .logs("opencl tuned failed with this driver before")
        .logs(PLAIN)
        .never_logs(crash);

    let [record] = &adit.files(".cache/adit")[..] else { panic!("there is not one record") };
    fs::write(record, "{\"format\": 1, \"fai").unwrap();
    demo(&adit, "").exits(0).logs(crash).logs("Trying it once more").logs(PLAIN);
    demo(&adit.with("STAND_IN", "updated"), "").exits(0).logs(TUNED);
}

#[test]
fn a_record_of_format_1_holds_for_a_week_and_for_its_version_of_adit() {
    let Some(adit) = faulty("spill") else { return };
    demo(&adit, "").exits(0).logs(PLAIN);
    let (path, adit) = (adit.files(".cache/adit").remove(0), adit.with("STAND_IN", ""));
    let saved: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let mut sample = json!({
        "format": 1, "algorithm": "scrypt", "api": "opencl", "device": saved["device"],
        "driver": saved["driver"], "failed": ["tuned"],
    });
    let starts_with = |record: &Value, days_old: u64, setup| {
        fs::write(&path, record.to_string()).unwrap();
        let written = SystemTime::now() - Duration::from_secs(days_old * 24 * 3600);
        fs::File::open(&path).unwrap().set_modified(written).unwrap();
        demo(&adit, "").exits(0).logs(setup);
    };
    // The first release wrote no version, and is version 0.1.0.
    starts_with(&sample, 6, if env!("CARGO_PKG_VERSION") == "0.1.0" { PLAIN } else { TUNED });
    starts_with(&saved, 8, TUNED);
    sample["adit"] = "0.0.9".into();
    starts_with(&sample, 0, TUNED);
}

#[test]
fn a_device_that_a_time_out_has_demoted_is_not_tuned() {
    let Some(adit) = faulty("freeze") else { return };
    let ended = demo(&adit, "--driver-timeout 20 --phone-limits").exits(0).logs(PLAIN);
    ended.logs("the driver hung for 20 s").never_logs("tuning while it mines");
    assert!(!adit.path(".cache/adit").exists());
}

#[test]
fn a_tuning_that_could_not_try_the_best_kernels_expires() {
    let Some(adit) = faulty("spill") else { return };
    let flags = "--phone-limits --lookup-gap 1 --worksize 64 --thread-concurrency 64";
    adit.run(&format!("tune {LIBRARY} --backend opencl {flags} --seconds 0.01")).exits(0);
    let (adit, flags) = (adit.with("STAND_IN", ""), format!("{flags} --no-tune"));
    demo(&adit, &flags).exits(0).logs(PLAIN);
    let eight_days_ago = SystemTime::now() - Duration::from_secs(8 * 24 * 3600);
    fs::File::open(&adit.files(".cache/adit")[0]).unwrap().set_modified(eight_days_ago).unwrap();
    demo(&adit, &flags).exits(0).logs(TUNED);
}

#[test]
fn solve_does_not_wait_for_a_device_that_is_off() {
    let Some(adit) = faulty("skip,late,always") else { return };
    let header = format!("{}ffff001c00000000", "00".repeat(72));
    adit.run(&format!("solve {header} {LIBRARY} --backend opencl"))
        .exits(1)
        .logs("no usable device");
}

#[test]
fn a_malformed_reply_costs_only_its_worker() {
    for reply in [
        "{not JSON",
        r#""Opened""#,
        r#"{"Failed":"Stopped"}"#,
        r#"{"Collected":"AAAAAA=="}"#,
        r#"{"Collected":"not Base64"}"#,
    ] {
        let Some(adit) = faulty("forge") else { return };
        let ended = demo(&adit.with("STAND_IN_REPLY", reply), "").exits(0);
        ended.logs("its worker sent a malformed reply").logs(PLAIN);
    }
}

#[test]
fn a_home_that_cannot_be_written_costs_only_time() {
    let Some(adit) = faulty("spill") else { return };
    fs::write(adit.path(".cache"), "a file where the folder should be").unwrap();
    (0..2).for_each(|_| drop(demo(&adit, "").exits(0).logs("the driver aborted").logs(PLAIN)));
}

#[test]
fn the_plain_kernels_get_past_what_has_broken_compilers() {
    for (faults, flags, symptom) in [
        ("front-end,no-64-bit", "", "fatal: unknown builtin"),
        (
            "refuse",
            "",
            "CL_BUILD_PROGRAM_FAILURE (-11) for scrypt_expand. The compiler said: \"error",
        ),
        ("freeze", "--driver-timeout 20", "the driver hung for 20 s while compiling scrypt_expand"),
        ("embedded", "", "it is too small for the tuned kernels"),
    ] {
        let Some(adit) = faulty(faults) else { return };
        demo(&adit, flags).exits(0).logs(symptom).logs(PLAIN);
        assert_eq!(adit.path(".cache/adit").exists(), faults != "freeze", "{faults}");
    }
}

#[test]
fn a_device_with_amds_builtin_gets_it_and_a_talkative_one_is_understood() {
    let Some(adit) = faulty("amd,chatter") else { return };
    demo(&adit, "").exits(0).logs(TUNED);
}

#[test]
#[ignore = "slow, so only .ci/run runs it"]
fn a_device_with_no_compiler_runs_an_exported_binary_or_says_what_to_do() {
    let Some(adit) = faulty("") else { return };
    adit.run(&format!("kernels export --format binary --out binaries {LIBRARY}")).exits(0);
    let [_manifest, plain, tuned] = &adit.files("binaries")[..] else {
        panic!("there are not three files")
    };

    let adit = adit.with("STAND_IN", "no-compiler");
    adit.run(&format!("-n {LIBRARY}")).prints("no compiler");
    demo(&adit, "").exits(1).logs("has no compiler").logs("adit kernels export --format binary");
    demo(&adit, "-K binaries").exits(0).logs("it runs the kernel binary").logs(TUNED);
    adit.run(&format!("compare --backend opencl -K binaries {LIBRARY}")).exits(0);

    let mut bytes = fs::read(tuned).unwrap();
    bytes[5000] ^= 1;
    fs::write(tuned, bytes).unwrap();
    demo(&adit, "-K binaries").exits(0).logs("is damaged").logs(PLAIN);

    // Some drivers claim a compiler and then do not have one.
    let adit = adit.with("STAND_IN", "hidden-no-compiler");
    demo(&adit, "").exits(1).logs("has no compiler");
    demo(&adit, "-K binaries").exits(0).logs(PLAIN);

    let adit = adit.with("STAND_IN", "no-compiler,updated");
    demo(&adit, "-K binaries")
        .exits(1)
        .logs(&format!("{} was made by another driver", plain.file_name().unwrap().display()));
    demo(&adit.with("STAND_IN_NAME", "Other"), "-K binaries")
        .exits(1)
        .logs("was made for another device");
}

#[test]
fn a_gpu_that_both_apis_offer_mines_once_and_falls_back_to_the_other() {
    let Some(adit) = faulty("no-compiler").filter(|_| has_backend("vulkan")) else { return };
    let name = adit.run("-n --json --backend vulkan").json()["devices"][0]["name"].take();
    let adit = adit.with("STAND_IN_NAME", name.as_str().unwrap());
    let ended = demo(&adit, "--backend opencl,vulkan").exits(0).logs("has no compiler");
    ended.logs("GPU 0: passed the self-test; vulkan tuned").never_logs("GPU 1");
}

#[test]
fn what_a_device_refuses_is_asked_again_in_a_smaller_size() {
    for (faults, refusal, setup) in [
        (
            "little-memory",
            "clCreateBuffer gave CL_MEM_OBJECT_ALLOCATION_FAILURE",
            "opencl tuned, 64 hashes at once",
        ),
        (
            "lazy-memory",
            "clEnqueueNDRangeKernel gave CL_MEM_OBJECT_ALLOCATION_FAILURE",
            "opencl tuned, 64 hashes at once",
        ),
        (
            "small-groups",
            "allows workgroups of only 16",
            "opencl tuned, 256 hashes at once in 32.0 MiB, worksize 16",
        ),
    ] {
        let Some(adit) = faulty(faults) else { return };
        demo(&adit, "-w 64").exits(0).logs(refusal).logs(setup);
    }
}

#[test]
fn a_fault_in_mid_run_moves_on_to_the_next_variant_with_no_wrong_share() {
    for (fault, flags, symptom) in [
        ("skip", "", "it gave a wrong result"),
        ("garble", "", "it gave a wrong result"),
        ("lost", "", "the launch gave CL_OUT_OF_RESOURCES"),
        ("crash", "", "the driver crashed with signal: 7 (SIGBUS)"),
        ("hang", "--driver-timeout 20", "the driver hung for 20 s while running a launch"),
    ] {
        let Some(adit) = faulty(&format!("{fault},late")) else { return };
        let pool = Pool::new();
        let process = adit.start(&format!("{} {LIBRARY} --backend opencl {flags}", pool.flags()));
        let mut miner = pool.start("aa", 0.002);
        process.await_log(PLAIN, 1);
        miner.notify("2", true);
        miner.await_job("2");
        process.stop().exits(0).logs(TUNED).logs(symptom);
        assert!(!adit.path(".cache/adit").exists(), "a fault in mid-run was remembered");
    }
}

#[test]
fn a_device_that_stops_hashing_is_noticed_where_no_share_is_due_and_is_tried_again() {
    let Some(adit) = faulty("skip,late,always") else { return };
    let process =
        adit.start(&format!("demo {LIBRARY} --backend opencl --difficulty 1e9 --seconds 1000"));
    process.await_log("It will be tried again in 5.0 s", 1);
    process.await_log("It will be tried again in 10 s", 1);
    process.stop().exits(0).logs("where the CPU gives").prints(" wrong results");
}

#[test]
fn with_no_device_left_the_cause_is_the_last_line() {
    for (faults, cause) in [
        ("skip,always", "failed the self-test: Litecoin's genesis block hashed to"),
        ("spill,always", "could not spill"),
        ("no-memory", "the driver refused memory"),
        ("no-compiler", "has no compiler"),
    ] {
        let Some(adit) = faulty(faults) else { return };
        let ended = demo(&adit, "--thread-concurrency 64").exits(1).never_logs("Accepted");
        let last = ended.log.lines().last().unwrap();
        assert!(last.starts_with("adit: no usable device") && last.contains(cause), "{last}");
        assert!(last.ends_with("-d or --backend chooses one"), "{last}");
    }
}

#[test]
fn others_mine_while_a_device_is_off_and_it_is_tried_again() {
    let Some(adit) = faulty("spill,always") else { return };
    let adit = adit.with("STAND_IN_CURED", "cured").with("VK_ICD_FILENAMES", "none");
    let process = adit.start(&format!(
        "demo {LIBRARY} --backend opencl,cpu -t 1 --difficulty 0.01 --seconds 1000"
    ));
    process.await_log("It will be tried again", 1);
    process.await_log("from CPU", 1);
    fs::write(adit.path("cured"), "").unwrap();
    process.await_log("from GPU 0", 1);
    process.stop().exits(0);
}

#[test]
fn a_hanging_driver_holds_up_neither_ctrl_c_nor_the_end_of_its_worker() {
    for (faults, signal) in
        [("hang-listing", libc::SIGINT), ("freeze", libc::SIGINT), ("freeze", libc::SIGKILL)]
    {
        let Some(adit) = faulty(faults) else { return };
        let process =
            adit.start(&format!("demo {LIBRARY} --backend opencl --driver-timeout 100000"));
        if faults == "freeze" {
            process.await_log("logged in", 1);
        }
        let worker = eventually(|| "a worker".into(), || process.workers().pop());
        process.signal(signal);
        assert_eq!(process.wait().code, (signal == libc::SIGINT).then_some(0));
        eventually(|| "the worker's end".into(), || (!is_running(worker)).then_some(()));
    }
}

#[test]
fn compare_names_the_first_stage_that_differs_and_writes_a_report() {
    for (kernel, stage) in
        [("expand", "pbkdf2"), ("fill", "fill"), ("mix", "mix"), ("finish", "final")]
    {
        let Some(adit) = faulty("") else { return };
        let adit = adit
            .with("VK_ICD_FILENAMES", "none")
            .with("STAND_IN_MISCOMPILE", format!("void scrypt_{kernel}"));
        let report = adit
            .run(&format!(
                "compare --scrypt {LIBRARY} --backend opencl --form plain --json --report bug"
            ))
            .exits(1)
            .json();
        let mismatch = &report["results"][0]["mismatch"];
        assert_eq!((&mismatch["stage"], &mismatch["count"]), (&stage.into(), &1.into()));
        assert_eq!(mismatch["first_header"], "0".repeat(160));

        let read = |name: &str| {
            fs::read_to_string(adit.path("bug/scrypt-gpu-0-opencl-plain").join(name)).unwrap()
        };
        assert!(read("expected.json").contains(mismatch["expected"]["output"].as_str().unwrap()));
        assert!(read("actual.json").contains(mismatch["actual"]["output"].as_str().unwrap()));
        assert_ne!(read("expected.json"), read("actual.json"));
        assert!(
            read("input.json").contains(stage)
                && read("versions.json").contains("Portable Computing Language")
        );
        assert!(read(&format!("scrypt_{kernel}-plain.cl")).contains("__kernel"));

        let alone = crate::comparing::check_report(&adit, "bug/scrypt-gpu-0-opencl-plain", stage);
        assert!(
            alone["launches"]
                .as_array()
                .unwrap()
                .iter()
                .all(|launch| launch["kernel"] == format!("scrypt_{kernel}"))
        );
        assert_eq!(alone["expected"][0]["records"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn compare_fails_on_a_form_that_cannot_run() {
    let Some(adit) = faulty("spill") else { return };
    let ended = adit.run(&format!("compare --scrypt {LIBRARY} --backend opencl")).exits(1);
    ended
        .prints("COULD NOT RUN")
        .prints("could not spill")
        .prints("hashes agree")
        .logs("of 5 checks, 4 could not run");
}

#[test]
fn a_gpu_that_serves_one_process_at_a_time_can_be_tuned() {
    let Some(adit) = faulty("exclusive") else { return };
    let flags = "--backend opencl --form plain --phone-limits --lookup-gap 1 --worksize 64";
    let tuned = adit.run(&format!("tune {LIBRARY} {flags} --memory 70M --seconds 0.01"));
    tuned.exits(0).logs("512 hashes at once").never_logs("clCreateContext");
}

#[test]
fn a_run_that_ends_before_its_first_batch_says_so() {
    let Some(adit) = faulty("freeze,always") else { return };
    let process = adit.start(&format!("demo {LIBRARY} --backend opencl --driver-timeout 600"));
    process.await_log("starting", 1);
    process.stop().exits(0).logs("the run ended before any work was finished");
}
