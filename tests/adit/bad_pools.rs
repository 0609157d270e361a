//! Pools that refuse, break or flood.

use crate::mock_pool::Pool;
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
        let id = miner.receive().unwrap()["id"].take();
        miner.send(&json!({ "id": id, "result": null, "error": [23, "low difficulty share"] }));
    }
    process.await_log("--diff-multiplier", 1);
    process
        .stop()
        .exits(0)
        .logs("Rejected share")
        .logs("(low difficulty share)")
        .prints("0 accepted, 5 rejected");
}
