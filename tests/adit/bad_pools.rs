//! Pools that refuse, break or flood.

use crate::mock_pool::{Miner, Pool};
use crate::program::{Adit, Process};
use serde_json::json;

/// It does not tune, because the tuner's trials take memory of their own and some tests measure that.
fn start(flags: &str) -> (Pool, Adit, Process) {
    let (pool, adit) = (Pool::new(), Adit::new());
    let process = adit.start(&format!("{} --backend cpu -t 1 --no-tune {flags}", pool.flags()));
    (pool, adit, process)
}

#[test]
fn a_wrong_password_says_so_and_is_not_shown() {
    let (pool, _adit, process) = start("");
    let mut miner = pool.accept();
    miner.subscribe("aa");
    miner.call("client.show_message", &json!(["\x1b]0;title\x07 hunter22\nforged line"]));
    assert_eq!(miner.answer("mining.authorize", &json!(false)), json!(["worker", "hunter22"]));
    let ended = process
        .wait()
        .exits(1)
        .logs("wrong user name or password")
        .logs("]0;title *** forged line");
    ended.never_logs("hunter22").never_logs("\x1b").never_logs("\x07");
}

#[test]
fn a_pool_that_hangs_up_is_retried_with_back_off_until_the_limit() {
    let (pool, _adit, process) = start("--retries 2");
    let subscriptions =
        [(); 3].map(|()| pool.accept().receive().unwrap()["params"].as_array().unwrap().len());
    assert_eq!(subscriptions, [1, 0, 1]);
    process.wait().exits(1).logs("again in 500 ms").logs("again in 1.0 s").logs("giving up");
}

#[test]
fn a_timed_run_that_never_got_work_is_a_failure() {
    let (_pool, _adit, process) = start("--seconds 0.5");
    process.wait().exits(1).logs("got no work from the pool");
}

#[test]
fn garbage_is_skipped_and_an_endless_line_or_absurd_extranonce_ends_the_connection() {
    let (pool, _adit, process) = start("");
    let mut miner = pool.start("aa", 0.001);
    miner.send_bytes(
        &[b"\xff\xfe\x00\n\r\n[]\n{\"method\":7}\n", &b"[".repeat(100_000)[..], b"\n"].concat(),
    );
    miner.call("mining.set_difficulty", &json!([-1e308]));
    // A line just under the limit is fine.
    miner.call("unknown", &json!(["x".repeat((1 << 20) - 100)]));
    miner.notify("2", true);
    miner.await_job("2");
    miner.send_bytes(&vec![b'x'; 64 << 20]);
    process.await_log("a line of over 1 MiB", 1);

    pool.accept().answer("mining.subscribe", &json!([[], "aa", 4_000_000_000_u32]));
    process.await_log("an extranonce2 size that is not a number from 0 to 128", 1);
    pool.start("bb", 0.001).accept_shares(3);
    assert!(process.peak_memory() < 100);
    process.stop().exits(0);
}

#[test]
fn a_flood_of_jobs_grows_neither_memory_nor_the_log() {
    let (pool, _adit, process) = start("");
    let mut miner = pool.start("aa", 1e300);
    let mut flood = |jobs: std::ops::Range<u32>| {
        for job in jobs {
            miner.set_difficulty(1e9 + f64::from(job));
            miner.notify(&job.to_string(), false);
        }
        miner.send(&json!({ "id": 0, "method": "mining.ping" }));
        assert_eq!(miner.receive().unwrap()["result"], "pong");
        process.peak_memory()
    };
    let (early, late) = (flood(0..5_000), flood(5_000..100_000));
    assert!(late <= early + 2, "memory grew from {early} to {late} MiB");

    miner.set_difficulty(0.001);
    miner.notify("999999", true);
    miner.await_job("999999");
    assert!(process.stop().exits(0).log.matches("Difficulty").count() < 2000);
}

#[test]
fn shares_that_are_all_too_easy_bring_a_hint() {
    let (pool, _adit, process) = start("");
    let mut miner = pool.start("aa", 0.001);
    for _ in 0..5 {
        miner.refuse(&json!([23, "low difficulty share"]));
    }
    process.await_log("--diff-multiplier", 1);
    process
        .stop()
        .exits(0)
        .logs("Rejected share")
        .logs("(low difficulty share)")
        .prints("0 accepted, 5 rejected");
}

#[test]
fn a_full_server_is_tried_again_and_p2pools_null_is_a_login() {
    let (pool, _adit, process) = start("");
    let mut miner = pool.accept();
    miner.subscribe("aa");
    miner.refuse(&json!([21, "Server full", null]));

    let mut miner = pool.accept();
    miner.subscribe("");
    miner.answer("mining.authorize", &json!(null));
    miner.set_difficulty(0.01);
    miner.notify("1", true);
    miner.accept_shares(2);
    process.stop().exits(0).logs("(it says: Server full). Connecting again").never_logs("password");
}

#[test]
fn a_higher_difficulty_holds_with_no_new_job() {
    let (pool, _adit, process) = start("");
    let mut miner = pool.start("aa", 0.0005);
    miner.accept_shares(5);
    miner.set_difficulty(0.008);
    miner.sync();
    miner.accept_shares(10);
    process.stop().exits(0);
}

/// Gives a job, and leaves once shares for it are waiting in the miner.
fn give_a_job_and_leave(mut miner: Miner) {
    miner.set_difficulty(0.0001);
    miner.notify("1", true);
    miner.accept_shares(3);
}

#[test]
fn a_pool_that_has_restarted_gets_no_old_share() {
    let (pool, _adit, process) = start("");
    let mut miner = pool.accept();
    miner.log_in_as("before", "aa");
    give_a_job_and_leave(miner);

    let mut miner = pool.accept();
    assert_eq!(miner.log_in_as("after", "aa"), "before");
    // The extranonce and the job's id are the same, and the work is not.
    miner.coinbase_end = "ff";
    miner.set_difficulty(0.0001);
    miner.notify("1", true);
    miner.accept_shares(40);
    process.stop().exits(0).never_logs("resumed");
}

#[test]
fn a_reconnection_to_the_same_place_resumes_the_subscription() {
    let (pool, _adit, process) = start("");
    // A pool that once hung up, as when it restarted, still gets a subscription id later.
    pool.accept().receive();
    let mut miner = pool.accept();
    miner.log_in_as("mine", "aa");
    miner.call("client.reconnect", &json!(["127.0.0.1", pool.port(), 0]));
    assert_eq!(pool.accept().log_in_as("mine", "aa"), "mine");
    process.await_log("with the subscription resumed", 1);
}

#[test]
fn a_share_of_a_forgotten_job_is_stale_and_an_escaped_password_is_masked() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let process = adit.start(&format!("-o {} -O worker:hun\"ter/é2 -G -t 1", pool.url()));
    let mut miner = pool.start("aa", 0.001);
    miner.refuse(&json!([-1, "Job '1' not found"]));
    miner.refuse(&json!("Invalid JobID"));
    miner.refuse(&json!([20, r#"no: ["worker", "hun\"ter\/\u00e92"]"#]));
    process.await_log(r#"(no: ["worker", "***"])"#, 1);
    process.stop().exits(0).prints("0 accepted, 1 rejected, 2 stale");
}

/// Accepts every share of `miner` from now on.
fn serve_for_ever(mut miner: Miner) {
    std::thread::spawn(move || {
        while let Some(request) = miner.receive() {
            miner.send(&json!({ "id": request["id"], "result": true }));
        }
    });
}

#[test]
fn a_pool_that_stops_reading_is_left_and_tried_again() {
    let (backup, flags) = (Pool::new(), "--failover-switch-delay 0 --timeout 1000");
    let (pool, _adit, process) = start(&format!("{} {flags}", backup.flags()));
    let _deaf = pool.start("aa", 0.001);
    serve_for_ever(backup.start("bb", 0.001));
    process.await_log("answers no share, so the others are used for", 1);
    process.await_log("from CPU at pool 1", 1);
    pool.start("cc", 0.001).accept_shares(3);
    process.stop().exits(0);
}

#[test]
fn a_pool_that_stops_reading_holds_up_no_other() {
    let other = Pool::new();
    let (pool, _adit, process) = start(&format!("{} --load-balance --timeout 1000", other.flags()));
    // Every hash is a share there, far more than may wait for it.
    let _deaf = pool.start("aa", 1e-300);
    other.start("bb", 0.001).accept_shares(40);
    assert!(process.stop().exits(0).out.contains("too late to send"));
}

#[test]
fn a_pool_that_asks_and_never_reads_is_hung_up_on() {
    let (pool, _adit, process) = start("");
    let mut miner = pool.start("aa", 1e9);
    while !process.has_logged("it has stopped reading") {
        miner.send(&json!({ "id": "x".repeat(500_000), "method": "mining.ping" }));
    }
    assert!(process.peak_memory() < 100);
}

#[test]
fn a_slow_pool_that_is_the_only_one_slows_the_devices_and_loses_no_share() {
    let (pool, _adit, process) = start("--shares 600");
    let mut miner = pool.start("aa", 1e-300);
    for _ in 0..600 {
        std::thread::sleep(std::time::Duration::from_millis(2));
        miner.answer("mining.submit", &json!(true));
    }
    assert!(!process.wait().exits(0).out.contains("too late to send"));
}

#[test]
fn a_pool_that_rejects_every_share_is_left_and_tried_again() {
    let backup = Pool::new();
    let (pool, _adit, process) = start(&format!("{} --failover-switch-delay 0", backup.flags()));
    let mut miner = pool.start("aa", 0.002);
    serve_for_ever(backup.start("bb", 0.002));
    while process.count("Mining on pool 0") < 2 || !process.has_logged("refuses every share") {
        miner.refuse(&json!([24, "Unauthorized worker"]));
    }
    miner.accept_shares(3);
    process.stop().exits(0).logs("so the others are used for 5.0 s").logs("from CPU at pool 1");
}
