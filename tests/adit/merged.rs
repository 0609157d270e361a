//! Merged mining.

use crate::mock_aux::AuxNode;
use crate::mock_node::{self, Reply, Version};
use crate::mock_pool::Pool;
use crate::node::Node;
use crate::program::{Adit, eventually, has_tool};
use serde_json::Value;
use std::path::PathBuf;

fn saved(adit: &Adit, ending: &str) -> Vec<PathBuf> {
    let is_wanted = |path: &PathBuf| {
        let name = path.file_name().unwrap().to_str().unwrap();
        name.starts_with("auxblock-") && name.ends_with(ending)
    };
    adit.files("blocks").into_iter().filter(is_wanted).collect()
}

#[test]
fn three_chains_are_mined_beside_litecoind_and_one_restarts() {
    if !has_tool("litecoind") {
        return;
    }
    let (parent, adit) = (Node::new(110), Adit::new());
    let payment = parent.text(&format!("sendtoaddress {} 1", parent.address("bech32")));
    // Two of the ids share their five low bits, so the tree needs six levels.
    let chains = [(98, 20_000), (2, 8_000), (1, 3_000)].map(|(id, odds)| AuxNode::new(id, odds));
    let (url, cookie, address) = (parent.url(), parent.cookie(), parent.address("legacy"));
    let aux = chains.each_ref().map(AuxNode::flags).join(" ");
    let flags = format!(
        "--block-dir blocks --backend cpu -t 1 --no-tune --coinbase-sig {}",
        "s".repeat(30)
    );
    let process = adit
        .start(&format!("-o {url} --cookie-file {cookie} --coinbase-addr {address} {aux} {flags}"));
    chains.iter().for_each(|chain| chain.await_more_blocks(3));

    let [restarting, others @ ..] = &chains;
    restarting.chain().ignores = Some("");
    restarting.chain().forget();
    process.await_log("The other chains go on", 1);
    let height = parent.height();
    others.iter().for_each(|chain| chain.await_more_blocks(3));
    eventually(|| "a block of the parent".into(), || (parent.height() > height).then_some(()));
    restarting.chain().ignores = None;
    restarting.await_more_blocks(3);

    let ended = process.stop().exits(0).never_logs("hunter33").never_logs("another miner");
    for chain in &chains {
        assert_eq!(chain.chain().refusals, [""; 0]);
        let tally = ended
            .out
            .lines()
            .find(|line| line.ends_with(&format!("({})", chain.address())))
            .unwrap();
        assert!(tally.contains(&format!("  {} accepted, 0 rejected", chain.height())), "{tally}");
    }
    assert!(
        ended.out.contains(&format!("blocks      {} accepted, 0 rejected", parent.height() - 110)),
        "{}",
        ended.out
    );
    assert!(
        parent.call(&format!("gettransaction {payment}"))["confirmations"].as_u64().unwrap() > 0
    );
}

#[test]
fn an_aux_block_waits_on_disk_holds_up_nothing_and_is_sent_by_the_next_run() {
    let (parent, aux, adit) =
        (mock_node::Node::new(Version::V0_21), AuxNode::new(98, 2000), Adit::new());
    aux.chain().ignores = Some("submit");
    let flags = format!("{} {}", parent.flags(), aux.flags());
    let process = adit.start(&flags);
    process.await_log("has no verdict yet", 1);
    let accepted = parent.state().accepted.len();
    eventually(
        || "more blocks of the parent".into(),
        || (parent.state().accepted.len() > accepted + 1).then_some(()),
    );
    process.signal(libc::SIGKILL);
    process.wait();

    let [file] = &saved(&adit, ".json")[..] else { panic!("one block is saved") };
    let block: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    adit.run(&format!("{} --blocks 1", parent.flags())).exits(0).logs("because no --aux-url is");
    // The node takes it, but only asking can show that.
    (aux.chain().ignores, aux.chain().loses_answers) = (None, true);
    let process = adit.start(&flags);
    process.await_log(&format!("({}) was accepted", block["hash"].as_str().unwrap()), 1);
    assert_eq!(aux.chain().blocks[0], block["hash"]);
    eventually(|| "its file's removal".into(), || (!file.exists()).then_some(()));
}

#[test]
fn a_forgotten_block_stays_until_its_height_is_taken_and_a_refused_one_is_kept() {
    let (parent, aux, adit) =
        (mock_node::Node::new(Version::V0_21), AuxNode::new(98, 2000), Adit::new());
    aux.chain().ignores = Some("submit");
    let process = adit.start(&format!("{} {}", parent.flags(), aux.flags()));
    process.await_log("has no verdict yet", 1);
    let file = saved(&adit, ".json").remove(0);
    aux.chain().forget();
    aux.chain().ignores = None;
    process.await_log("was not taken (another block holds that height)", 1);
    assert!(aux.height() > 0);
    eventually(|| "its file's removal".into(), || (!file.exists()).then_some(()));

    let waited = process.count("has no verdict yet");
    aux.chain().ignores = Some("submit");
    process.await_log("has no verdict yet", waited + 1);
    aux.chain().set_odds(1);
    aux.chain().ignores = None;
    process.await_log("was rejected", 1);
    process.stop().exits(0);
    assert_ne!(saved(&adit, ".rejected").len(), 0);
}

#[test]
fn aux_chains_are_mined_while_the_parent_is_away() {
    let (parent, aux, adit) =
        (mock_node::Node::new(Version::V0_21), AuxNode::new(98, 2000), Adit::new());
    parent.set_fault(|_, _| Some(Reply::Http(503, String::new())));
    let backup = Pool::new();
    let flags = format!(
        "{} {} -o {} -u worker --blocks 1 --failover-switch-delay 0",
        parent.flags(),
        aux.flags(),
        backup.url()
    );
    let process = adit.start(&flags);
    aux.await_more_blocks(3);
    backup.start("aa", 0.01).accept_shares(1);
    aux.await_more_blocks(3);
    parent.mend();
    let ended = process.wait().exits(0).prints("the last matures at height 1100");
    ended.prints(&format!("coins; the last matures at height {}", 240 + aux.height()));
    assert_eq!(aux.chain().refusals, [""; 0]);
}

#[test]
fn mistakes_in_the_aux_chains_are_named() {
    let (parent, adit) = (mock_node::Node::new(Version::V0_21), Adit::new());
    let [one, twin, other] = [98, 98, 5].map(|id| AuxNode::new(id, 2000));
    let run = |flags: &str| adit.run(&format!("{} {flags}", parent.flags()));
    run(&format!("{} {}", one.flags(), twin.flags())).exits(1).logs("have the same chain id, 98");
    run(&format!("{0} {0}", one.flags())).exits(2).logs("is given twice");
    run("--aux-url http://a:hunter33@127.0.0.1:1").exits(2).logs("needs one --aux-addr");
    run("--aux-url http://a:hunter33@127.0.0.1 --aux-addr a")
        .exits(2)
        .logs("port")
        .never_logs("hunter33");
    run("--aux-url 127.0.0.1:1 --aux-addr a").exits(2).logs("needs a login");
    run(&format!("{} --coinbase-sig {}", one.flags(), "s".repeat(31)))
        .exits(2)
        .logs("30 bytes in merged mining");
    adit.run(&format!("-o stratum+tcp://127.0.0.1:1 -u a {}", one.flags()))
        .exits(2)
        .logs("needs a parent chain");

    let process = adit.start(&format!("{} {}x {}", parent.flags(), one.flags(), other.flags()));
    process.await_log("does not take the address auxx", 1);
    other.await_more_blocks(1);
}
