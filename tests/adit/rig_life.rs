//! What happens to a rig that runs for months: upgrades, readers that stop, terminals that close, and a
//! system that runs short.

use crate::api::ask;
use crate::mock_pool::Pool;
use crate::program::{self, Adit, Process, SCRATCH, eventually, has_backend};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

const SMALL: &str = "-G -t 1 --no-tune";

#[test]
fn a_worker_starts_again_after_the_executable_was_replaced() {
    if !has_backend("vulkan") {
        return;
    }
    let (pool, adit, folder) = (Pool::new(), Adit::new(), tempfile::tempdir_in(SCRATCH).unwrap());
    let program = folder.path().join("adit");
    fs::hard_link(env!("CARGO_BIN_EXE_adit"), &program).unwrap();
    let process = adit.start_as(&program, &format!("{} --backend vulkan", pool.flags()), |_| ());
    let mut miner = pool.start("aa", 0.001);
    miner.accept_shares(1);
    fs::remove_file(&program).and_then(|()| fs::write(&program, "another version")).unwrap();
    program::send(process.workers()[0], libc::SIGKILL);
    process.await_log("passed the self-test; vulkan tuned", 2);
    miner.notify("2", true);
    miner.await_job("2");
    process.stop().exits(0);
}

#[test]
fn a_reader_that_stops_holds_up_neither_mining_nor_the_api_nor_sigterm() {
    let (pool, adit, (reader, writer)) = (Pool::new(), Adit::new(), io::pipe().unwrap());
    // SAFETY: it takes no pointer.
    assert!(unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_SETPIPE_SZ, 4096) } > 0);
    let flags = format!("{} {SMALL} --api-listen --api-port 0", pool.flags());
    let process = adit.start_with(&flags, |command| {
        command.stdout(writer.try_clone().unwrap()).stderr(writer);
    });
    let mut lines = BufReader::new(&reader).lines().map(Result::unwrap);
    let api = lines.find_map(|line| Some(line.split_once("the API on ")?.1.to_owned())).unwrap();
    let mut miner = pool.start("aa", 1e-300);
    // Their lines would fill a pipe of 64 KiB too.
    miner.accept_shares(1000);
    assert!(ask(&api, "summary").starts_with("STATUS=S"));
    process.signal(libc::SIGTERM);
    process.wait().exits(0);
}

#[test]
fn a_slow_reader_does_not_hold_up_the_exit_for_its_whole_backlog() {
    let (pool, adit, (mut reader, writer)) = (Pool::new(), Adit::new(), io::pipe().unwrap());
    let process =
        adit.start_with(&format!("{} {SMALL}", pool.flags()), |command| _ = command.stderr(writer));
    let mut miner = pool.start("aa", 1e-300);
    miner.accept_shares(3000);
    process.signal(libc::SIGTERM);
    let mut log = Vec::new();
    while (&mut reader).take(4096).read_to_end(&mut log).unwrap() > 0 {
        std::thread::sleep(std::time::Duration::from_millis(if process.is_running() {
            1000
        } else {
            0
        }));
    }
    process.wait().exits(0).prints("Mined for");
    assert!(String::from_utf8_lossy(&log).matches("Accepted").count() < 2900);
}

#[test]
fn sighup_ends_a_run_with_its_summary_unless_it_runs_under_nohup() {
    for is_ignored in [false, true] {
        let (pool, adit) = (Pool::new(), Adit::new());
        let process = adit.start_with(&format!("{} {SMALL} -T", pool.flags()), |command| {
            program::set_ignored(command, libc::SIGHUP, is_ignored);
        });
        let mut miner = pool.start("aa", 0.005);
        miner.accept_shares(2);
        process.signal(libc::SIGHUP);
        if is_ignored {
            miner.notify("2", true);
            miner.await_job("2");
            process.signal(libc::SIGINT);
        }
        process.wait().exits(0).prints("Mined for");
    }
}

fn resize(terminal: &File, columns: u16) {
    let size = libc::winsize { ws_row: 24, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the pointer is to a whole `winsize`.
    assert_eq!(unsafe { libc::ioctl(terminal.as_raw_fd(), libc::TIOCSWINSZ, &size) }, 0);
}

/// A miner that has shown `awaited`, and the user's end of its terminal.
fn on_a_terminal(adit: &Adit, flags: &str, awaited: &str) -> (Process, File) {
    let mut options = File::options();
    let mut terminal =
        options.read(true).write(true).custom_flags(libc::O_NOCTTY).open("/dev/ptmx").unwrap();
    // Another program may have left a terminal non-blocking, so this one is.
    let mode = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC | libc::O_NONBLOCK;
    // SAFETY: neither call takes a pointer, and the second gives a descriptor that nothing else owns.
    let inner = unsafe {
        assert_eq!(libc::unlockpt(terminal.as_raw_fd()), 0);
        File::from_raw_fd(libc::ioctl(terminal.as_raw_fd(), libc::TIOCGPTPEER, mode))
    };
    resize(&terminal, 80);
    let take_terminal = || {
        // SAFETY: neither takes a pointer.
        unsafe {
            libc::setsid();
            libc::ioctl(0, libc::TIOCSCTTY, 0);
        }
        Ok(())
    };
    let process = adit.start_with(&format!("{flags} {SMALL}"), |command| {
        let end = || inner.try_clone().unwrap();
        command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end());
        // SAFETY: both calls may be made between fork and exec.
        unsafe { command.pre_exec(take_terminal) };
    });
    drop(inner);
    let mut screen = Vec::new();
    while !String::from_utf8_lossy(&screen).contains(awaited) {
        let mut bytes = [0; 4096];
        let count = terminal.read(&mut bytes).unwrap();
        screen.extend(&bytes[..count]);
    }
    (process, terminal)
}

#[test]
fn closing_the_dashboards_terminal_ends_the_run_in_good_order() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let (process, terminal) = on_a_terminal(&adit, &pool.flags(), "quit");
    let mut miner = pool.start("aa", 0.005);
    miner.accept_shares(2);
    drop(terminal);
    process.wait().exits(0);
}

#[test]
fn closing_the_terminal_ends_a_run_that_would_otherwise_reload_its_config() {
    let (pool, adit) = (Pool::new(), Adit::new());
    adit.write("rig.conf", &format!(r#"{{"url": "{}", "user": "worker"}}"#, pool.url()));
    let (process, terminal) = on_a_terminal(&adit, "-T -c rig.conf", "passed the self-test");
    let mut miner = pool.start("aa", 0.005);
    miner.accept_shares(1);
    drop(terminal);
    process.wait().exits(0);
}

#[test]
fn ctrl_c_is_seen_when_it_comes_with_a_resize() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let (process, mut terminal) = on_a_terminal(&adit, &pool.flags(), "quit");
    process.signal(libc::SIGSTOP);
    resize(&terminal, 60);
    terminal.write_all(b"\x03").unwrap();
    process.signal(libc::SIGCONT);
    let mut rest = Vec::new();
    eventually(|| "the end".into(), || (!process.is_running()).then_some(()));
    let _ = terminal.read_to_end(&mut rest);
    assert!(String::from_utf8_lossy(&rest).contains("\x1b[?1049l"), "the screen was not restored");
    process.wait().exits(0);
}

#[test]
fn a_command_whose_reader_has_gone_finishes_its_work_and_gives_its_true_exit_code() {
    let adit = Adit::new();
    let closed = |command: &mut Command| _ = command.stdout(io::pipe().unwrap().1);
    adit.run("kernels export --format opencl --out whole").exits(0);
    adit.start_with("kernels export --format opencl --out piped", closed).wait().exits(0);
    assert_eq!(adit.files("piped").len(), adit.files("whole").len());
    adit.start_with("bench -G --json --nfactor 20 --memory 1M", closed).wait().exits(1);
}

fn limited(resource: u8, mebibytes: u64) -> impl FnOnce(&mut Command) {
    let limit = libc::rlimit { rlim_cur: mebibytes << 20, rlim_max: mebibytes << 20 };
    let set_limit = move || {
        // SAFETY: the pointer is to a whole `rlimit`.
        unsafe { libc::setrlimit(resource.into(), &limit) };
        Ok(())
    };
    // SAFETY: `setrlimit` may be called between fork and exec.
    move |command| _ = unsafe { command.pre_exec(set_limit) }
}

#[test]
fn with_too_little_memory_it_shrinks_or_says_what_it_needs() {
    let (adit, hash) = (Adit::new(), format!("hash scrypt {} --nfactor 20", "00".repeat(80)));
    let ended = adit.start_with(&hash, limited(libc::RLIMIT_DATA as u8, 100)).wait();
    ended.exits(1).logs("out of memory: it needs 128 MiB more");
    let ended =
        adit.start_with(&format!("{hash} -G -t 8"), limited(libc::RLIMIT_AS as u8, 700)).wait();
    assert_eq!(ended.exits(0).out, adit.run(&hash).out);
    let ended = adit.run("demo -G --nfactor 20 --memory 130M").exits(1);
    ended.logs("at N = 1048576 it needs at least 256 MiB of memory, but only 130 MiB is allowed");
}

#[test]
fn the_memory_flag_covers_the_check_of_results_too() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let process =
        adit.start(&format!("{} -G -t 4 --no-tune --nfactor 18 --memory 130M", pool.flags()));
    let _miner = pool.start("aa", 1e9);
    process.await_log("passed the self-test", 1);
    // The program itself takes up to 24 MiB, and one more scratchpad would be 32.
    assert!(process.peak_memory() < 130 + 24, "{} MiB", process.peak_memory());
}

#[test]
fn huge_pages_do_not_take_many_threads_past_the_memory_flag() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let flags = "-G -t 48 --no-tune --interleave 1 --memory 25M";
    let process = adit.start(&format!("{} {flags}", pool.flags()));
    pool.start("aa", 0.1).accept_shares(3);
    // A huge page for each thread would be 96 MiB.
    assert!(process.peak_memory() < 80, "{} MiB", process.peak_memory());
}

#[test]
fn a_refused_thread_is_an_error_and_no_crash() {
    // No system has room for such a stack.
    let adit = Adit::new().with("RUST_MIN_STACK", (1_u64 << 60).to_string());
    for command in ["demo -G", "demo --bitecoin -G", "bench -G", "tune -G --temp-cutoff 90"] {
        adit.run(command).exits(1).logs("the system refused another thread");
    }
    adit.run("devices").exits(0);
}

#[test]
fn a_huge_cache_file_is_not_read() {
    let adit = Adit::new();
    adit.run("tune -G -t 1 --form scalar --seconds 0.01").exits(0);
    for path in [adit.files(".cache/adit").remove(0), adit.path(".cache/adit/differences.json")] {
        File::create(path).unwrap().set_len(2 << 30).unwrap();
    }
    for flags in ["--form scalar --no-tune", "--bitecoin --memory 16M"] {
        let process = adit.start(&format!("demo -G -t 1 --seconds 1000 {flags}"));
        process.await_log("passed the self-test", 1);
        assert!(process.peak_memory() < 100, "{} MiB", process.peak_memory());
    }
}
