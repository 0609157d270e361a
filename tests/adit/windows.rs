//! The Windows executable, under Wine. `tests/releases/run` prepares Wine and runs these tests.

use crate::hashes::check_hashes;
use crate::mock_pool::Pool;
use crate::program::{Adit, Ended, Process, eventually, succeed};
use std::fs;
use std::io::{self, PipeWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

const ENDLESS_DEMO: &str = "demo --backend vulkan --seconds 1000 --difficulty 0.001";

/// A machine with the unpacked release in a folder whose path has spaces. Its program is called `name`,
/// by which a test tells its own processes from those of the other tests.
fn windows(name: &str) -> Adit {
    let release = std::env::var_os("ADIT_WINDOWS_RELEASE").expect("run tests/releases/run");
    let adit = Adit::new();
    let folder = adit.path("Program Files/Zoë's miners");
    fs::create_dir_all(&folder).unwrap();
    for (from, to) in [("adit.exe", name), ("bcryptprimitives.dll", "bcryptprimitives.dll")] {
        fs::copy(Path::new(&release).join(from), folder.join(to)).unwrap();
    }
    adit.emulating("wine", folder.join(name))
}

/// The ids that Windows gives the processes called `name`. A parent comes before its workers.
fn processes(name: &str) -> Vec<u32> {
    let tree = succeed(Command::new("wine").args(["winedbg", "--command", "info proc"]));
    assert!(tree.contains("'winedbg.exe'"), "{tree}");
    let lines = tree.lines().filter(|line| line.contains(&format!("'{name}'")));
    lines.map(|line| u32::from_str_radix(&line[1..9], 16).unwrap()).collect()
}

fn taskkill(id: u32) {
    succeed(Command::new("wine").args(["taskkill", "/f", "/pid", &id.to_string()]));
}

/// Runs `wine COMMAND` in the program's folder, in a console. It gives the keyboard, and the screen is the log.
fn in_console(adit: &Adit, command: &str) -> (Process, PipeWriter) {
    let (input, keyboard) = io::pipe().unwrap();
    let process = adit.start_as("sh".as_ref(), "-c", |shell| {
        let script = r#"exec script --quiet --return --flush --command "$0" /dev/null >&2"#;
        shell.args([script, &format!("stty cols 200 rows 50; exec wine {command}")]).stdin(input);
        shell.current_dir(adit.path("Program Files/Zoë's miners"));
    });
    (process, keyboard)
}

/// Presses Enter until the program ends. Wine sets the terminal up only when a program first reads it,
/// and a key that comes sooner does not count as Enter.
fn press_enter(process: Process, mut keyboard: PipeWriter) -> Ended {
    let press = || {
        // The program may end at any moment.
        let _ = keyboard.write_all(b"\r");
        std::thread::sleep(Duration::from_millis(200));
        (!process.is_running()).then_some(())
    };
    eventually(|| "the end after Enter".into(), press);
    process.wait()
}

#[test]
#[ignore = "needs Wine"]
fn every_back_end_gives_the_known_answers() {
    let adit = windows("answers.exe");
    for backend in ["cpu", "vulkan", "opencl"] {
        assert_eq!(check_hashes(&adit, &format!("--backend {backend}")), "");
        let bitecoin = "hash bitecoin --round-id 1 --salt 2 --steps 23 0 7 4294967295";
        let on_windows = adit.run(&format!("{bitecoin} --backend {backend}")).exits(0);
        assert_eq!(on_windows.out, Adit::new().run(bitecoin).exits(0).out);
    }
}

#[test]
#[ignore = "needs Wine"]
fn every_back_end_mines_right_shares() {
    for backend in ["cpu", "vulkan", "opencl"] {
        let (pool, adit) = (Pool::new(), windows("shares.exe"));
        let flags = format!("--backend {backend} -t 1 --shares 5 --no-tune");
        let process = adit.start(&format!("{} {flags}", pool.flags()));
        let mut miner = pool.start("aa", 0.002);
        miner.accept_shares(5);
        let ended = process.wait().exits(0).prints("5 accepted, 0 rejected");
        ended.logs(&format!("passed the self-test; {backend}")).never_logs("plain");
    }
}

#[test]
#[ignore = "needs Wine"]
fn a_killed_worker_starts_again_with_the_same_kernels() {
    let (pool, adit) = (Pool::new(), windows("killed.exe"));
    let process = adit.start(&format!("{} --backend vulkan", pool.flags()));
    let mut miner = pool.start("aa", 0.001);
    miner.accept_shares(3);
    let [_, worker] = processes("killed.exe")[..] else { panic!("there is not just one worker") };
    taskkill(worker);
    process.await_log("passed the self-test; vulkan tuned", 2);
    miner.notify("2", true);
    miner.await_job("2");
    assert!(process.has_logged("its worker was killed") && !process.has_logged("plain"));

    // A driver that keeps calling `exit` looks the same, so in the end the kernels are blamed.
    for starts in 3.. {
        taskkill(processes("killed.exe")[1]);
        process.await_log("passed the self-test", starts);
        if process.has_logged("passed the self-test; vulkan plain") {
            break;
        }
        assert!(starts < 20);
    }
    process.stop().exits(0).never_logs("the driver");
}

#[test]
#[ignore = "needs Wine"]
fn ctrl_c_in_the_console_gives_the_summary_and_blames_no_driver() {
    let adit = windows("stopped.exe");
    let (process, mut keyboard) = in_console(&adit, &format!("stopped.exe {ENDLESS_DEMO} -T"));
    process.await_log("Accepted", 1);
    assert_eq!(processes("stopped.exe").len(), 2);
    keyboard.write_all(b"\x03").unwrap();
    process.wait().exits(0).logs("Mined").never_logs("worker").never_logs("driver");
    assert_eq!(processes("stopped.exe"), [0; 0]);
}

#[test]
#[ignore = "needs Wine"]
fn no_worker_outlives_a_killed_parent() {
    let adit = windows("parent.exe");
    let process = adit.start(ENDLESS_DEMO);
    process.await_log("Accepted", 1);
    let [parent, _] = processes("parent.exe")[..] else { panic!("there is not just one worker") };
    taskkill(parent);
    process.wait().never_logs("Mined");
    eventually(|| "the worker's end".into(), || processes("parent.exe").is_empty().then_some(()));
}

#[test]
#[ignore = "needs Wine"]
fn a_config_from_notepad_is_read_and_files_are_written_at_paths_with_spaces() {
    let (pool, adit) = (Pool::new(), windows("paths.exe"));
    let pools = format!(r#"[{{"url": "{}", "user": "worker", "pass": "x"}}]"#, pool.url());
    let config = format!("\u{feff}{{\r\n\"pools\": {pools},\r\n\"backend\": \"cpu\"\r\n}}\r\n");
    adit.write("My Documents/rig für zwei.conf", &config);
    let process = adit.start_with("-t 1 --shares 2 --no-tune -c", |command| {
        command.arg(r"My Documents\rig für zwei.conf");
    });
    let mut miner = pool.start("aa", 0.002);
    miner.accept_shares(2);
    process.wait().exits(0);

    let export = "kernels export --format spirv --out";
    adit.start_with(export, |command| _ = command.arg(r"My Documents\new kernels")).wait().exits(0);
    assert!(adit.files("My Documents/new kernels").len() >= 8);
}

/// Wine makes up a GeForce for DirectX 12, and its own shader compiler fails on every kernel.
#[test]
#[ignore = "needs Wine"]
fn a_directx_12_that_fails_is_quoted_and_another_back_end_mines() {
    let adit = windows("directx.exe");
    let card = adit.run("devices --backend dx12 --json").json()["devices"][0].take();
    assert!(card["backends"][0]["memory_bytes"].as_u64() > Some(0), "{card}");

    let demo = "demo --difficulty 0.002 --shares 3 --no-tune";
    let ended = adit.run(&format!("{demo} --backend dx12,vulkan")).exits(0).prints("3 accepted");
    ended.logs("passed the self-test; vulkan tuned");
    adit.run(&format!("{demo} --backend dx12")).exits(1).logs("dx12 plain");
}

#[test]
#[ignore = "needs Wine"]
fn a_double_click_shows_the_help_and_waits_but_a_command_prompt_does_not() {
    let adit = windows("clicked.exe");
    let (process, keyboard) = in_console(&adit, "clicked.exe");
    process.await_log("Enter", 1);
    assert_eq!(processes("clicked.exe").len(), 1);
    press_enter(process, keyboard).exits(0).logs("demo");

    // A shortcut's window stays open on an error too.
    let (process, keyboard) = in_console(&adit, "clicked.exe -c missing.conf");
    process.await_log("Enter", 1);
    press_enter(process, keyboard).exits(2).logs("missing.conf");

    let (process, _keyboard) = in_console(&adit, "cmd /c clicked.exe");
    process.wait().exits(0).logs("demo").never_logs("Enter");
}
