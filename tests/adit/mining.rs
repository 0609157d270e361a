//! Mining on a pool that behaves, and stopping.

use crate::mock_pool::Pool;
use crate::program::{self, Adit, eventually, has_backend, is_running};
use serde_json::json;

#[test]
fn all_back_ends_share_one_job_without_a_duplicate() {
    if !has_backend("vulkan") || !has_backend("opencl") {
        return;
    }
    let pool = Pool::new();
    let adit = Adit::new();
    let process = adit.start(&format!("mine {} --backend cpu,vulkan,opencl -t 1", pool.flags()));
    let mut miner = pool.start("", 0.002);
    let devices = ["from CPU", "from GPU 0", "from GPU 1"];
    while !devices.iter().all(|device| process.has_logged(device)) {
        miner.accept_shares(5);
        // The same job again must not start its nonces again.
        miner.notify("1", true);
    }
    let maps = process.loaded_files();
    assert!(
        !maps.contains("libvulkan") && !maps.contains("libOpenCL"),
        "the main process has loaded a driver"
    );
    process.stop().exits(0).prints(" 0 rejected").never_logs("hunter22");
}

#[test]
fn when_every_hash_is_a_share_each_is_sent_once_and_new_jobs_still_start() {
    for backend in ["cpu", "vulkan"].into_iter().filter(|backend| has_backend(backend)) {
        let (pool, adit) = (Pool::new(), Adit::new());
        let process = adit.start(&format!("{} --backend {backend} -t 2 --no-tune", pool.flags()));
        let mut miner = pool.start("aa", 1e-300);
        miner.accept_shares(1200);
        miner.notify("2", true);
        miner.await_job("2");
        assert!(process.peak_memory() < 100);
        process.stop().exits(0);
    }
}

#[test]
fn a_new_connection_brings_a_new_extranonce_and_no_old_share() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let process = adit.start(&format!("{} --backend cpu", pool.flags()));
    pool.start("aa", 0.001).accept_shares(3);
    let mut miner = pool.start("bbbb", 0.001);
    miner.accept_shares(20);

    let other = Pool::new();
    miner.call("client.reconnect", &json!([null, other.port().to_string(), 0]));
    other.start("cc", 0.001).accept_shares(3);
    // After a failure there, it returns to the pool that the user named.
    pool.start("dd", 0.001).accept_shares(3);
    process.stop().exits(0).logs("Connecting again in 500 ms");
}

#[test]
fn the_share_limit_and_the_time_limit_end_the_run() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let process =
        adit.start(&format!("-o worker:pw@127.0.0.1:{} --backend cpu --shares 4", pool.port()));
    let mut miner = pool.start("aa", 0.01);
    miner.accept_shares(4);
    process
        .wait()
        .exits(0)
        .logs("logged in as worker")
        .logs("Difficulty 0.01")
        .prints("4 accepted, 0 rejected");

    let process = adit.start(&format!("{} --backend cpu --seconds 6", pool.flags()));
    let _miner = pool.start("aa", 1e9);
    process.wait().exits(0).prints("0 accepted");
}

#[test]
fn a_difficulty_that_is_far_too_high_brings_a_warning() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let process = adit.start(&format!("{} --backend cpu -t 1 --log 0.2", pool.flags()));
    let _miner = pool.start("aa", 1e9);
    process.await_log("difficulty too high for this device", 1);
    process.stop().exits(0).logs("a share about every");
}

#[test]
fn no_worker_outlives_a_stopped_or_killed_parent() {
    if !has_backend("vulkan") {
        return;
    }
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let adit = Adit::new();
        let process = adit.start("demo --backend vulkan --seconds 1000 --difficulty 0.001");
        process.await_log("Accepted", 1);
        let workers = process.workers();
        assert_eq!(workers.len(), 1);
        process.signal(signal);
        let ended = process.wait();
        if signal == libc::SIGKILL {
            eventually(|| "the worker's end".into(), || (!is_running(workers[0])).then_some(()));
        } else {
            ended.exits(0).prints("Mined for");
            assert!(!is_running(workers[0]));
        }
    }
}

#[test]
fn a_killed_worker_starts_again_with_the_same_kernels() {
    if !has_backend("vulkan") {
        return;
    }
    let (pool, adit) = (Pool::new(), Adit::new());
    let process = adit.start(&format!("{} --backend vulkan", pool.flags()));
    let mut miner = pool.start("aa", 0.001);
    miner.accept_shares(3);
    program::send(process.workers()[0], libc::SIGKILL);
    process.await_log("passed the self-test; vulkan tuned", 2);
    miner.notify("2", true);
    miner.await_job("2");
    process.stop().exits(0).logs("its worker was killed");
}
