//! Flags, exit codes and output.

use crate::program::{Adit, eventually, has_backend, is_running};

#[test]
fn no_arguments_give_help_with_examples() {
    let ended =
        Adit::new().run("").exits(0).prints("adit demo").prints("adit --scrypt -o HOST:PORT");
    assert_eq!(ended.log, "");
    Adit::new().run("--help").exits(0).prints("--lookup-gap");
}

#[test]
fn the_short_help_has_examples_and_each_command_lists_only_its_own_flags() {
    let help = |arguments| Adit::new().run(arguments).exits(0).out;
    assert!(help("man").contains("Hashes in a GPU workgroup"));
    let short = help("-h");
    assert!(
        short.lines().count() <= 60 && short.contains("Examples:") && short.contains("--url"),
        "{short}"
    );
    for (command, has, lacks) in [
        ("-h", "--backend", "--lookup-gap"),
        ("devices --help", "--json", "--lookup-gap"),
        ("bench --help", "--lookup-gap", "--temp-cutoff"),
        ("help tune", "--temp-cutoff", "--json"),
        ("hash bitecoin --help", "--worksize", "--nfactor"),
        ("kernels export -h", "--format", "--threads"),
        ("man --help", "--help", "--backend"),
    ] {
        let page = help(command);
        assert!(page.contains(has) && !page.contains(lacks), "adit {command}:\n{page}");
    }
}

#[test]
fn debug_adds_the_driver_calls_and_wgpus_log() {
    if !has_backend("vulkan") {
        return;
    }
    let hash = format!("hash scrypt {} --backend vulkan", "0".repeat(160));
    assert_eq!(Adit::new().run(&hash).exits(0).log, "");
    let ended = Adit::new().run(&format!("{hash} --debug")).exits(0);
    ended.logs("Debug: worker ").logs("is compiling scrypt_mix").logs(" wgpu_");
}

#[test]
fn each_mistake_gets_one_line_that_names_it() {
    let short = format!("hash scrypt {}", "0".repeat(159));
    for (arguments, cause) in [
        ("--scrpyt", "unexpected argument '--scrpyt' found; a similar argument exists: '--scrypt'"),
        ("--scrypt", "no pool was given"),
        ("-t 2", "nothing to do"),
        ("-o 127.0.0.1:1", "no user was given"),
        ("-o 127.0.0.1 -u a", "invalid pool URL \"127.0.0.1\": the port is missing"),
        ("-o a:hunter22@127.0.0.1:x", "the port is not a number"),
        ("-o ftp://a:hunter22@127.0.0.1:1", "the scheme ftp:// is not supported"),
        ("-o 127.0.0.1:1 -O hunter22", "-O takes USER:PASSWORD"),
        ("-o 127.0.0.1:1 -u a -p", "a value is required for '--pass <PASSWORD>'"),
        ("hash", "requires a subcommand"),
        ("hash scrypt", "<HEADER_HEX>"),
        ("hash scrypt 00zz", "'z' at position 3 is not a hex digit"),
        ("hash scrypt \x1b[2J", "at position 1 is not a hex digit"),
        (&short, "a header is 160 hex digits (80 bytes), but this has 159"),
        (
            "hash bitecoin --round-id 1 --salt 0x1g --steps 1 0",
            "expected a number of up to 64 bits",
        ),
        ("hash bitecoin --round-id 1 --salt 1 --steps 1 4294967296", "up to 32 bits"),
        ("hash bitecoin --round-id 1 --salt 1 --steps 1000001 0", "steps from 0 to 1000000"),
        (
            "hash bitecoin --round-id 1 --salt 1 --steps 1 --chain-data abc 0",
            "Odd number of digits",
        ),
        ("--bitecoin -o 127.0.0.1:1 -u é", "printable ASCII"),
        ("demo --bitecoin --scrypt", "cannot be used together"),
        ("bench --bitecoin --form split", "the split form is for scrypt alone"),
        ("tune --bitecoin", "for scrypt alone"),
        ("bench --nfactor 1024", "such as 10 for N = 1024"),
        ("bench --memory 3Q", "expected a size from 1M up"),
        ("demo --seconds 0", "expected a number of seconds above 0"),
        ("demo --seconds NaN", "expected a number of seconds above 0"),
        ("demo --difficulty inf", "expected a number above 0"),
        ("demo --json", "--json works with devices, bench, compare, solve and genesis"),
        ("--shares 1 demo", "the command has to come before its flags"),
        ("bench --isa scalar --form sse2", "name different instruction sets"),
        ("bench --isa mmx", "possible values: avx512"),
        ("bench -t 0", "expected a number from 1 to 1024"),
        ("bench --interleave 5", "expected a number from 1 to 4"),
        ("compare --programs 0", "expected a whole number from 1 up"),
        ("bench -d 3-1", "or a range such as 0-2"),
        ("bench -d 200", "there is no device 200"),
        ("bench --backend cuda", "possible values: cpu, vulkan, opencl"),
        ("kernels export --format binary --out k --backend vulkan", "only the opencl back end"),
    ] {
        let ended = Adit::new()
            .run(arguments)
            .exits(2)
            .logs(cause)
            .never_logs("hunter22")
            .never_logs("\x1b");
        assert_eq!((ended.log.lines().count(), &*ended.out), (1, ""), "{arguments}");
    }
}

fn without_drivers() -> Adit {
    Adit::new()
        .with("VK_ICD_FILENAMES", "/no/such/driver.json")
        .with("OCL_ICD_VENDORS", "/no/such/vendors")
}

#[test]
fn with_no_driver_the_demo_mines_on_the_cpu() {
    let ended = without_drivers().run("demo --shares 3").exits(0);
    ended
        .logs("No GPU found, so the CPU does the work")
        .logs("Accepted share")
        .prints("3 accepted, 0 rejected, 0 stale");
}

#[test]
fn with_no_driver_the_list_has_the_cpu_and_says_what_failed() {
    let adit = without_drivers();
    let listing = adit.run("-n --json").exits(0).json();
    assert_eq!(
        (&listing["devices"][0]["kind"], listing["devices"].as_array().unwrap().len()),
        (&"cpu".into(), 1)
    );
    assert!(
        listing["drivers"].as_array().unwrap().iter().all(|driver| driver["error"].is_string())
    );
    assert_eq!(adit.run("-n").prints("(CPU)").out, adit.run("devices").out);
}

#[test]
fn a_named_back_end_with_no_device_is_a_failure() {
    for command in ["demo", "bench", "compare"] {
        without_drivers()
            .run(&format!("{command} --backend vulkan"))
            .exits(1)
            .logs("no vulkan device: ");
    }
    without_drivers().run("compare --backend cpu,opencl").exits(1).logs("no opencl device: ");
}

#[test]
fn bench_reports_a_rate_for_the_chosen_device() {
    let report = Adit::new().run("--backend cpu bench -t 1 --seconds 0.2 --json").exits(0).json();
    let result = &report["results"][0];
    assert_eq!(result["backend"], "cpu");
    assert!(result["setup"].as_str().unwrap().starts_with("1 thread, interleave "));
    assert!(result["hashes_per_second"].as_f64() > Some(0.0));
}

#[test]
fn bench_measures_a_copy_on_a_device_with_small_workgroups() {
    if !has_backend("opencl") {
        return;
    }
    let adit = Adit::new().with("POCL_MAX_WORK_GROUP_SIZE", "64");
    let report = adit.run("bench --backend opencl --seconds 0.2 --json").exits(0).json();
    assert!(report["results"][0]["copy_bytes_per_second"].as_f64() > Some(0.0), "{report}");
}

#[test]
fn bench_rates_another_miner_by_its_shares_and_leaves_none_running() {
    let adit = Adit::new().with("MINER", env!("CARGO_BIN_EXE_adit"));
    adit.write("script", "$MINER -G -t 1 --no-tune -o $1 -u x -p x & echo child $! >&2; wait");
    let start = |seconds: u32| {
        let process = adit.start(&format!(
            "bench --json --difficulty 0.0005 --seconds {seconds} -- sh script {{url}}"
        ));
        let miner: u32 = process.word_after("child").parse().unwrap();
        process.await_log("Counting shares", 1);
        (process, miner)
    };
    let await_end =
        |miner| eventually(|| "the miner's end".into(), || (!is_running(miner)).then_some(()));

    let (process, miner) = start(3);
    let result = process.wait().exits(0).json()["results"][0].take();
    // A share of difficulty 1 takes 65,536 hashes.
    let rate = result["accepted"].as_f64().unwrap() * 0.0005 * 65_536.0 / 3.0;
    assert!((result["hashes_per_second"].as_f64().unwrap() / rate - 1.0).abs() < 1e-3, "{result}");
    assert_eq!(result["rejected"], 0);
    await_end(miner);

    let (process, miner) = start(1000);
    process.stop().exits(0);
    await_end(miner);

    adit.write("script", "sleep 1000 & echo child $! >&2");
    let process = adit.start("bench -- sh script {url}");
    let left_behind = process.word_after("child").parse().unwrap();
    process.wait().exits(1).logs("the miner ended early");
    await_end(left_behind);

    adit.run("bench -- no-such-miner {url}").exits(1).logs("cannot start no-such-miner");
}

#[test]
fn a_tuning_that_cannot_be_saved_fails_and_tells_its_choice() {
    let adit = Adit::new();
    adit.write(".cache", "a file where the folder should be");
    let ended = adit.run("tune --backend cpu -t 1 --form scalar --seconds 0.02").exits(1);
    ended.logs("with cpu scalar, 1 thread, interleave 1 could not be saved");
}

#[test]
fn a_tuning_is_saved_and_one_of_format_1_is_used() {
    let (adit, flags) = (Adit::new(), "--backend cpu -t 1");
    adit.run(&format!("tune {flags} --seconds 0.02")).exits(0).prints("saved in");
    let file = &adit.files(".cache/adit")[0];
    let subject = serde_json::from_slice::<serde_json::Value>(&std::fs::read(file).unwrap())
        .unwrap()["subject"]
        .take();
    let saved = serde_json::json!({
        "format": 1, "subject": subject, "backend": "cpu", "form": "scalar",
        "thread_concurrency": null, "worksize": null, "lookup_gap": null, "interleave": 1,
    });
    std::fs::write(file, saved.to_string()).unwrap();
    let demo = || adit.run(&format!("demo {flags} --difficulty 0.001 --shares 1")).exits(0);
    demo().logs("cpu scalar, 1 thread").never_logs("tuning while it mines");
    std::fs::write(file, "{").unwrap();
    demo().logs("tuning while it mines");
}

#[test]
fn a_really_quiet_demo_gives_only_its_summary() {
    let ended =
        Adit::new().run("demo -G --real-quiet --no-tune --shares 1 --difficulty 0.001").exits(0);
    assert_eq!(ended.prints("1 accepted").log, "");
}
