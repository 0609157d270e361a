//! `compare` as a driver engineer uses it: attribution, baselines, reports and random programs.

use crate::api::ask;
use crate::manifests::read_json;
use crate::program::{Adit, has_backend, has_tool, succeed};
use crate::stand_in::{LIBRARY, faulty};
use serde_json::{Value, json};
use std::fs;
use std::process::Command;

const QUICK: &str = "compare --scrypt --nfactor 4 -t 1";

#[test]
fn results_say_where_they_come_from_and_a_device_keeps_its_number() {
    if !has_backend("vulkan") || !has_backend("opencl") {
        return;
    }
    let adit = Adit::new();
    let all = adit.run("-n --json").json()["devices"].take();
    for device in all.as_array().unwrap() {
        let (backend, driver) =
            (device["backends"][0]["backend"].as_str().unwrap(), &device["backends"][0]["driver"]);
        assert_eq!(
            adit.run(&format!("-n --json --backend {backend}")).json()["devices"][0]["number"],
            device["number"]
        );
        for command in [QUICK, "bench --nfactor 4 --seconds 0.1"] {
            let json = adit
                .run(&format!("{command} --json --backend {backend} --form plain --isa scalar"))
                .exits(0)
                .json();
            assert_eq!(
                (&json["version"], &json["format"]),
                (&json!(env!("CARGO_PKG_VERSION")), &json!(1))
            );
            assert!(json["date"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
            assert!(json["system"].as_str().unwrap().starts_with(std::env::consts::OS));
            let result = &json["results"][0];
            assert_eq!(result["device"], device["number"]);
            assert_eq!(
                result["driver"],
                if backend == "cpu" {
                    json!(concat!("adit ", env!("CARGO_PKG_VERSION")))
                } else {
                    driver.clone()
                }
            );
        }
    }
}

#[test]
fn it_counts_its_verdicts_and_says_when_no_gpu_was_checked() {
    let adit = Adit::new().with("VK_ICD_FILENAMES", "none").with("OCL_ICD_VENDORS", "none");
    let ended = adit.run("compare --isa scalar --nfactor 4").exits(0).logs("No GPU was checked");
    let ended = ended.logs("1 of 2: scrypt on CPU, cpu scalar: ").logs("2 of 2: bitecoin on CPU");
    ended
        .prints("step/s is Bitecoin's step")
        .prints("index/s is Bitecoin's sieve")
        .prints("entry/s is Bitecoin's merge");
    adit.run("compare --programs 5").exits(1).logs("no GPU was checked");
}

#[test]
fn bitecoin_has_a_rate_for_its_step_its_sieve_and_its_merge() {
    let bench = "bench --bitecoin -G --seconds 0.2";
    let result = Adit::new().run(&format!("{bench} --json")).exits(0).json()["results"][0].take();
    for rate in ["steps_per_second", "sieve_indices_per_second", "merge_entries_per_second"] {
        assert!(result[rate].as_f64() > Some(0.0), "{result}");
    }
    Adit::new()
        .run(bench)
        .exits(0)
        .prints("which the solver hardly uses")
        .prints("\n  sieve ")
        .prints("\n  merge ");
}

#[test]
fn trials_of_one_device_run_together_and_alone_if_it_takes_one_process() {
    let flags = format!("{QUICK} {LIBRARY} --backend opencl -t 8");
    let Some(adit) = faulty("card") else { return };
    let are_together = |log: &str| log.rfind(": checking scrypt") < log.find("1 of 5: ");
    assert!(are_together(&adit.run(&flags).exits(0).logs("5 of 5: ").log));
    assert!(!are_together(
        &faulty("card,exclusive").unwrap().run(&flags).exits(0).logs("5 of 5: ").log
    ));
}

#[test]
fn only_one_trial_at_a_time_fills_a_card_and_one_that_finds_it_full_keeps_its_verdict() {
    let flags = format!("{QUICK} {LIBRARY} --backend opencl -t 8 --json");
    for (faults, is_measured) in [("card", true), ("card,memory-taken", false)] {
        let Some(adit) = faulty(faults) else { return };
        let json = adit.run(&flags).exits(0).logs("5 of 5: ").json();
        for row in json["results"].as_array().unwrap() {
            assert_eq!(row["result"], "agrees");
            assert_eq!(row["hashes_per_second"].is_number(), is_measured, "{row}");
        }
    }
}

#[test]
fn ctrl_c_keeps_the_verdict_of_a_trial_that_waits_to_be_measured() {
    let Some(adit) = faulty("card,freeze") else { return };
    let flags = "--backend opencl -t 8 --json --debug --driver-timeout 600";
    let process = adit.start(&format!("{QUICK} {LIBRARY} {flags}"));
    process.await_log("opencl plain agrees, and waits", 1);
    let json = process.stop().exits(1).logs("stopped before its end").json();
    let plain = json["results"].as_array().unwrap().iter().find(|row| row["form"] == "plain");
    assert_eq!(plain.unwrap()["result"], "agrees");
}

#[test]
fn a_failed_run_that_is_stopped_says_so_in_its_verdict_and_as_a_baseline() {
    let Some(adit) = faulty("garble") else { return };
    let flags = format!("{QUICK} {LIBRARY} --backend opencl --form tuned --lookup-gap 1");
    let process =
        adit.start(&format!("{flags} --backend cpu --isa scalar --seconds 100000 --json"));
    process.await_log("MISMATCH", 1);
    let ended = process.stop().exits(1).logs("a different result").logs("stopped before its end");
    adit.write("stopped.json", &ended.json().to_string());
    adit.run(&format!("{flags} --baseline stopped.json")).logs("may lack some checks");
}

#[test]
fn an_early_or_late_crash_gets_a_report_with_the_kernels_that_were_running() {
    for (faults, is_late) in
        [("small-groups,crash", false), ("small-groups,crash,much-later", true)]
    {
        let Some(adit) = faulty(faults) else { return };
        let flags = format!("{QUICK} {LIBRARY} --backend opencl --form tuned --lookup-gap 1 -w 64");
        let ended = adit.run(&format!("{flags} --seconds 100000 --report bug")).exits(1);
        assert_eq!(ended.out.contains("with --seed "), is_late, "{}", ended.out);
        let manifest = read_json(&adit.files("bug")[0].join("manifest.json"));
        for kernel in manifest["forms"][0]["kernels"].as_array().unwrap() {
            assert_eq!(kernel["workgroup_size"], 16, "{faults}: {kernel}");
        }
    }
}

#[test]
fn a_long_run_takes_fresh_seeds_and_gives_its_results_on_ctrl_c() {
    let (adit, flags) = (Adit::new(), format!("{QUICK} -G --isa scalar --json"));
    let runs = [(); 2]
        .map(|()| adit.run(&format!("{flags} --seconds 0.01")).exits(0).json()["seed"].take());
    assert_ne!(runs[0], runs[1]);

    // One seed checks under 500 hashes.
    let hashes = |seconds| {
        adit.run(&format!("{flags} --seconds {seconds}")).exits(0).json()["results"][0]["hashes"]
            .as_u64()
    };
    assert!([3, 12, 100].into_iter().any(|seconds| hashes(seconds) > Some(500)));

    let process = adit.start(&format!("{flags} --seconds 100000"));
    process.await_log("checking", 1);
    let json = process.stop().exits(1).logs("stopped before its end").json();
    assert_eq!((&json["stopped"], &json["results"][0]["result"]), (&json!(true), &json!("agrees")));
}

#[test]
fn a_baseline_fails_the_run_only_on_a_new_failure_or_a_back_end_that_has_gone() {
    let Some(good) = faulty("") else { return };
    let flags = format!("{QUICK} {LIBRARY} --form plain --isa scalar");
    let good = good.with("VK_ICD_FILENAMES", "none");
    let saved = good.run(&format!("{flags} --json")).exits(0).out;
    let against = |adit: &Adit, baseline: &str, more: &str| {
        adit.write("baseline.json", baseline);
        adit.run(&format!("{flags} --baseline baseline.json {more}"))
    };
    against(&good, &saved, "").exits(0).prints("since the baseline (adit ");

    let bad = faulty("updated")
        .unwrap()
        .with("VK_ICD_FILENAMES", "none")
        .with("STAND_IN_MISCOMPILE", "void scrypt_mix");
    let ended = against(&bad, &saved, "")
        .exits(1)
        .prints("NEW FAILURE")
        .prints("from agreement to a mismatch in mix");
    ended.prints("a later version").logs("scrypt on GPU 0, opencl plain has a new failure");
    let failing = against(&bad, &saved, "--json").exits(1);
    assert_eq!(failing.json()["changes"][0]["kind"], "new_failure");
    against(&bad, &failing.out, "").exits(0).prints("still fails");
    against(&good, &failing.out, "").exits(0).prints("from a mismatch in mix to agreement");

    let none = faulty("no-platform").unwrap().with("VK_ICD_FILENAMES", "none");
    against(&none, &saved, "").exits(1).prints("GONE").logs("has gone");
    against(&good, &saved, "--backend cpu").exits(0).prints("this run has left it out");

    against(&good, &saved, "-d 1").exits(0).prints("this run has left it out");
    against(&none, &saved, "-d 0").exits(1).prints("GONE");
    against(&good, &failing.out, "--seed 2").exits(0).prints("the baseline failed with --seed 1");
    against(&good, &failing.out, "--nfactor 5")
        .exits(0)
        .prints("only the baseline has it, with N = 16");
    against(&good, &saved, "--junit ./baseline.json").exits(2).logs("would overwrite the baseline");

    // A driver that refused a kernel and now crashes on it has a new failure.
    let [refusing, crashing] = ["refuse,always", "crash,always"]
        .map(|faults| faulty(faults).unwrap().with("VK_ICD_FILENAMES", "none"));
    let refused = against(&refusing, &saved, "--json").exits(1).out;
    against(&refusing, &refused, "").exits(0).prints("still fails");
    against(&crashing, &refused, "").exits(1).prints("its cause used to be");

    // A software driver does not make up for a card, but another card does.
    let mut elsewhere: Value = serde_json::from_str(&saved).unwrap();
    elsewhere["results"][0]["name"] = json!("Some\u{1b}[2J Card");
    elsewhere["results"][0]["kind"] = json!("discrete");
    elsewhere["results"][1]["hashes_per_second"] = json!(1e15);
    against(&good, &elsewhere.to_string(), "").exits(1).logs("opencl on Some[2J Card has gone");
    let card = faulty("gpu").unwrap().with("VK_ICD_FILENAMES", "none");
    against(&card, &elsewhere.to_string(), "")
        .exits(0)
        .prints("was Some[2J Card, is ")
        .prints("(-100%)");
}

#[test]
fn a_result_of_the_first_release_is_a_baseline_even_as_powershell_saves_it() {
    let adit = Adit::new().with("VK_ICD_FILENAMES", "none");
    let text =
        format!("\u{feff}{}", include_str!("../released/compare.json").replace('\n', "\r\n"));
    fs::write(
        adit.path("old.json"),
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    )
    .unwrap();
    let flags = format!("{QUICK} --isa scalar --baseline old.json");
    adit.run(&format!("{flags} -G")).exits(0).prints("Changes since the baseline:");
    adit.run(&format!("{flags} --form plain")).exits(1).logs("vulkan on llvmpipe");
}

#[test]
fn a_bad_baseline_or_junit_file_gets_one_line_before_anything_runs() {
    let adit = Adit::new();
    let bench = adit.run("bench -G --json --nfactor 4 --seconds 0.01").out;
    for (text, cause) in [
        ("", "it is damaged, or is another kind of file: EOF"),
        (r#"{"results": []}"#, "it holds no result"),
        (&bench, "it is damaged, or is another kind of file: missing field `result`"),
        (
            r#"{"format": 0}"#,
            "it is damaged, or is another kind of file: invalid value: integer `0`",
        ),
        (r#"{"format": 2}"#, "it has format 2, which needs a later adit"),
        (r#"{"version": "99.1.0", "results": 7}"#, "it comes from a later adit (99.1.0)"),
        (&"[".repeat(100_000), "it is damaged"),
        (&" ".repeat(2 << 20), "it is over the limit of 1.00 MiB"),
    ] {
        adit.write("bad.json", text);
        let ended = adit.run("compare --baseline bad.json").exits(1);
        assert_eq!(
            ended.logs(&format!("cannot use the baseline bad.json: {cause}")).log.lines().count(),
            1
        );
    }
    adit.run("compare --junit no/such.xml")
        .exits(1)
        .logs("cannot write no/such.xml")
        .never_logs("checking");
}

#[test]
fn junit_of_a_run_that_fails_early_replaces_that_of_the_last_run() {
    let adit = Adit::new().with("OCL_ICD_VENDORS", "none");
    adit.write("out.xml", "all is well");
    adit.run("compare --backend opencl --junit out.xml").exits(1);
    assert!(
        fs::read_to_string(adit.path("out.xml"))
            .unwrap()
            .contains(r#"<error message="no opencl device"#)
    );
}

#[test]
fn junit_keeps_a_drivers_text_as_text() {
    let Some(adit) = faulty("spill").filter(|_| has_tool("python3")) else { return };
    let adit = adit
        .with("STAND_IN_NAME", "<a b=\"c\">&\u{ffff}]]>")
        .with("STAND_IN_MISCOMPILE", "void scrypt_fill");
    adit.run(&format!("{QUICK} {LIBRARY} --backend opencl,cpu --isa scalar --junit out.xml"))
        .exits(1);
    let script = "import sys, xml.etree.ElementTree as tree\nroot = tree.parse(sys.argv[1]).getroot()\nprint(root.attrib)\n\
        for case in root.iter('testcase'): print(case.get('classname'), case.get('name'), case[0].tag, sep='|')";
    let said = succeed(Command::new("python3").args(["-c", script]).arg(adit.path("out.xml")));
    assert!(said.starts_with("{'tests': '6', 'failures': '1', 'errors': '4'}"), "{said}");
    assert!(said.contains("(<a b=\"c\">&]]>)|scrypt opencl plain|failure"), "{said}");
    assert!(
        said.contains("|scrypt opencl tuned|error")
            && said.contains("|scrypt cpu scalar|system-out"),
        "{said}"
    );
}

/// Runs the command of a report's README, with the faulty driver and with the real one.
pub fn check_report(adit: &Adit, folder: &str, stage: &str) -> Value {
    let readme = fs::read_to_string(adit.path(folder).join("README.md")).unwrap();
    assert!(
        readme.contains("This folder showed the failure")
            && readme.contains("Portable Computing Language"),
        "{readme}"
    );
    let command =
        readme.lines().find_map(|line| line.strip_prefix("    adit kernels run . ")).unwrap();
    let from_inside = adit
        .start_with(&format!("kernels run . {}", command.replace('"', "")), |command| {
            _ = command.current_dir(adit.path(folder))
        });
    from_inside.wait().exits(1).logs(&format!("the first stage that differs is {stage}"));
    adit.run(&format!("kernels run {folder} --backend opencl")).exits(0);
    let mut stages =
        read_json(&adit.path(folder).join("manifest.json"))["forms"][0]["cases"][0]["stages"]
            .take();
    assert_eq!(stages.as_array().unwrap().len(), 1);
    stages[0].take()
}

#[test]
fn a_report_repeats_a_failure_with_a_lookup_gap_a_wrong_flag_or_a_large_scratchpad() {
    for (fault, kernel, flags, form, stage) in [
        (
            "",
            "void scrypt_mix",
            "--form tuned --lookup-gap 3 --nfactor 6 -w 16",
            "tuned-gap-3",
            "mix",
        ),
        (
            "",
            "void scrypt_mix",
            "--form split --lookup-gap 3 --nfactor 4 -w 2",
            "split-gap-3",
            "mix",
        ),
        ("wrong-comparison", "none", "--form plain --nfactor 4", "plain", "final"),
    ] {
        let Some(adit) = faulty(fault) else { return };
        let adit = adit.with("VK_ICD_FILENAMES", "none").with("STAND_IN_MISCOMPILE", kernel);
        adit.run(&format!("compare --scrypt {LIBRARY} --backend opencl {flags} --report bug"))
            .exits(1);
        check_report(&adit, &format!("bug/scrypt-gpu-0-opencl-{form}"), stage);
    }
    let adit = faulty("")
        .unwrap()
        .with("VK_ICD_FILENAMES", "none")
        .with("STAND_IN_MISCOMPILE", "void scrypt_mix");
    adit.run(&format!(
        "compare --scrypt {LIBRARY} --backend opencl --form plain --nfactor 11 -w 256 --thread-concurrency 8 --report bug"
    ))
    .exits(1);
    let readme = fs::read_to_string(adit.path("bug/scrypt-gpu-0-opencl-plain/README.md")).unwrap();
    assert!(
        readme.contains("showed the failure") && readme.contains("too large to write down"),
        "{readme}"
    );
}

#[test]
fn a_driver_that_dies_while_it_lists_its_devices_fails_the_run() {
    let Some(adit) = faulty("trap") else { return };
    let adit = adit.with("VK_ICD_FILENAMES", "none").with("LD_LIBRARY_PATH", ".");
    adit.run(&format!("{QUICK} --isa scalar --opencl-library ./typo.so"))
        .exits(1)
        .prints("typo.so: not found");
    fs::rename(adit.path("stand-in.so"), adit.path("libOpenCL.so.1")).unwrap();
    adit.with("OCL_ICD_VENDORS", "none")
        .run(&format!("{QUICK} --isa scalar"))
        .exits(1)
        .prints("the listing of opencl's devices: ")
        .prints("the driver trapped");
}

#[test]
fn a_crash_gets_a_report_too_and_an_earlier_report_is_kept() {
    let Some(adit) = faulty("crash,always") else { return };
    let (adit, folder) = (adit.with("VK_ICD_FILENAMES", "none"), "bug/scrypt-gpu-0-opencl-plain");
    adit.write(&format!("{folder}/scrypt_mix-plain.cl"), "my edit");
    let flags = format!("{QUICK} {LIBRARY} --backend opencl --form plain --report");
    adit.run(&format!("{flags} bug"))
        .exits(1)
        .logs("Wrote a bug report")
        .never_logs("did not repeat");
    assert_eq!(
        fs::read_to_string(adit.path(&format!("{folder}.old-1/scrypt_mix-plain.cl"))).unwrap(),
        "my edit"
    );
    adit.run(&format!("kernels run {folder}/manifest.json {LIBRARY}"))
        .exits(1)
        .logs("of scrypt plain could not run: the driver crashed");
    adit.run(&format!("{flags} stand-in.so/bug"))
        .exits(1)
        .logs("cannot write reports in")
        .never_logs("checking");
}

#[test]
fn random_programs_find_and_shrink_a_wrong_division_that_no_hash_meets() {
    let Some(adit) = faulty("wrong-division") else { return };
    let adit = adit.with("VK_ICD_FILENAMES", "none");
    let flags = format!("{LIBRARY} --backend opencl --form plain --json");
    adit.run(&format!("{QUICK} {flags}")).exits(0);
    let result =
        adit.run(&format!("compare --programs 20 {flags} --report bug")).exits(1).json()["results"]
            [0]
        .take();
    assert_eq!(result["mismatch"]["operations"], 1, "{result}");
    check_report(&adit, "bug/programs-gpu-0-opencl-plain", "program");
    let kernel =
        fs::read_to_string(adit.path("bug/programs-gpu-0-opencl-plain/program-plain.cl")).unwrap();
    assert!(kernel.matches(" / ").count() == 1 && kernel.lines().count() < 30, "{kernel}");

    let again = format!(
        "compare --programs 1 --seed {} --backend opencl --form plain --json",
        result["seed"]
    );
    assert_eq!(adit.run(&again).exits(0).json()["results"][0]["programs"], 1);
}

#[test]
fn a_program_that_crashes_the_compiler_is_shrunk_too() {
    let Some(adit) = faulty("crash-on-division") else { return };
    let adit = adit.with("VK_ICD_FILENAMES", "none");
    let ended = adit
        .run(&format!("compare --programs 20 {LIBRARY} --backend opencl --form plain --report bug"))
        .exits(1);
    ended.prints("Cannot select: udiv").prints("has shrunk to 1 operation:");
    adit.run(&format!("kernels run bug/programs-gpu-0-opencl-plain {LIBRARY}"))
        .exits(1)
        .logs("udiv");
}

#[test]
fn random_programs_agree_in_each_form_of_each_api() {
    if has_backend("vulkan") && has_backend("opencl") {
        let ended =
            Adit::new().run("compare --programs 3").exits(0).logs("6 of 6: programs on GPU");
        assert_eq!(ended.out.matches("3 programs agree").count(), 6);
    }
}

#[test]
fn the_page_is_served_to_loopback_alone_and_a_browsers_text_stays_text() {
    let adit = Adit::new();
    let process = adit.start(&format!("{QUICK} -G --isa scalar --form plain --browser"));
    let address = process.word_after("Open http://").replace('/', "");
    let send = |line: &str, headers: &str, body: &str| {
        ask(
            &address,
            &format!(
                "{line} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}",
                body.len()
            ),
        )
    };
    let host = &format!("Host: {address}");
    let row = json!({ "name": "a\u{1b}[2J\nb", "algorithm": "scrypt", "backend": "cpu", "form": "plain", "result": "error", "error": "lost\u{7}" });
    let results = &json!({ "results": [row] }).to_string();
    for (line, headers, body, status) in [
        ("GET /", host, "", 200),
        ("GET /scrypt_mix-plain.wgsl", host, "", 200),
        ("GET /../../etc/passwd", host, "", 404),
        ("GET /", &"Host: pool.example".into(), "", 403),
        ("POST /results", &format!("{host}\r\nOrigin: http://pool.example"), results, 403),
        ("POST /results", host, r#"{"results": []}"#, 400),
        ("POST /results", host, results, 200),
    ] {
        let reply = send(line, headers, body);
        assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{line}: {reply}");
    }
    process
        .wait()
        .exits(1)
        .prints("browser  a[2J b")
        .prints("scrypt on browser, webgpu plain: lost\n");
}
