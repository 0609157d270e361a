//! What someone who runs a rig uses: several pools, redirections, and the shell's help.

use crate::mock_pool::Pool;
use crate::program::{Adit, eventually};
use serde_json::json;

const SMALL: &str = "--backend cpu -t 1";

#[test]
fn a_pool_that_closes_is_left_and_the_primary_is_returned_to() {
    let (first, second, adit) = (Pool::new(), Pool::new(), Adit::new());
    let flags = format!("{} {} {SMALL} --failover-switch-delay 0", first.flags(), second.flags());
    let process = adit.start(&flags);
    let (mut primary, mut backup) = (first.start("aa", 0.02), second.start("bb", 0.02));
    primary.accept_shares(2);
    drop(primary);
    backup.notify("2", true);
    backup.await_job("2");
    first.start("cc", 0.02).accept_shares(2);
    process.stop().exits(0);
}

#[test]
fn a_pool_that_falls_silent_is_left() {
    let (first, second, adit) = (Pool::new(), Pool::new(), Adit::new());
    let process = adit.start(&format!("{} {} {SMALL} --timeout 10", first.flags(), second.flags()));
    let (_silent, mut backup) = (first.start("aa", 1e9), second.start("bb", 1e9));
    let keep_talking = || {
        backup.notify("1", false);
        process.has_logged("the pool was silent for 10 s").then_some(())
    };
    eventually(|| "the end of the silent connection".into(), keep_talking);
    backup.set_difficulty(0.02);
    backup.notify("2", true);
    backup.await_job("2");
    process.stop().exits(0);
}

#[test]
fn load_balance_mines_on_both_pools() {
    let (first, second, adit) = (Pool::new(), Pool::new(), Adit::new());
    let process =
        adit.start(&format!("{} {} {SMALL} --load-balance", first.flags(), second.flags()));
    let mut miners = [first.start("aa", 0.01), second.start("bb", 0.01)];
    (0..6).for_each(|turn| miners[turn % 2].accept_shares(1));
    process.stop().exits(0);
}

#[test]
fn a_redirect_to_another_host_needs_the_users_leave() {
    for flag in ["", "--allow-redirect"] {
        let (pool, other, adit) = (Pool::new(), Pool::new(), Adit::new());
        let process = adit.start(&format!("{} {SMALL} {flag}", pool.flags()));
        let mut miner = pool.start("aa", 0.01);
        miner.call("client.reconnect", &json!(["localhost", other.port(), 0]));
        if flag.is_empty() {
            process.await_log("refused to move to another host", 1);
            miner.accept_shares(2);
            miner.call("client.reconnect", &json!(["127.0.0.1", other.port(), 0]));
        }
        let mut moved = other.start("bb", 0.01);
        moved.accept_shares(2);
        process.stop().exits(0);
    }
}

#[test]
fn a_new_extranonce_holds_from_the_next_job() {
    let (pool, adit) = (Pool::new(), Adit::new());
    let process = adit.start(&format!("{} {SMALL}", pool.flags()));
    // No share can come under the first.
    let mut miner = pool.start("aa", 1e9);
    process.await_log("Difficulty", 1);
    miner.set_extranonce("bbbb");
    miner.set_difficulty(0.01);
    miner.notify("2", true);
    miner.accept_shares(3);
    process.stop().exits(0);
}

#[test]
fn the_completions_and_the_manual_page_have_the_flags() {
    let adit = Adit::new();
    adit.run("completions bash").exits(0).prints("--lookup-gap");
    adit.run("man")
        .exits(0)
        .prints(r"\-\-coinbase\-addr")
        .prints("ADIT KERNELS EXPORT")
        .prints(r"\-\-format");
}
