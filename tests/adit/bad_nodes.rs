//! Nodes that stall, crash, hide behind a failing proxy or are ten years old. No block may be lost.

use crate::mock_node::{Node, Reply, Version, hash_of, script_of};
use crate::program::{Adit, Process, eventually, succeed};
use serde_json::json;
use std::fs;
use std::process::Command;

/// A node that answers `method` with `reply` until it is mended, and a miner on it.
fn start(method: &'static str, reply: fn() -> Reply) -> (Node, Adit, Process) {
    let (node, adit) = (Node::new(Version::V0_21), Adit::new());
    node.set_fault(move |asked, _| (asked == method).then(reply));
    let process = adit.start(&node.flags());
    (node, adit, process)
}

fn bad_gateway() -> Reply {
    Reply::Http(502, r#"{"message":"Bad Gateway"}"#.into())
}

fn is_saved(adit: &Adit, block: &str) -> bool {
    let file = adit.path(&format!("blocks/block-1000-{}.json", hash_of(block)));
    fs::read_to_string(file).is_ok_and(|json| json.contains(block))
}

#[test]
fn a_block_with_no_verdict_is_kept_and_the_next_run_sends_it() {
    let replies: [fn() -> Reply; 6] = [
        bad_gateway,
        || Reply::Http(200, "{}".into()),
        || Reply::Result(json!("prev-blk-not-found")),
        || Reply::Result(json!("bad-prevblk")),
        || Reply::Result(json!("time-too-new")),
        || Reply::Error(-25, "Disk space is low".into()),
    ];
    for reply in replies {
        let (node, adit, process) = start("submitblock", reply);
        let block = node.first_block();
        process.await_log(&format!("({}) has no verdict yet", hash_of(&block)), 1);
        process.stop().exits(0).never_logs("was accepted").prints("0 accepted, 0 rejected");
        assert!(is_saved(&adit, &block));
        for other in adit
            .files("blocks")
            .iter()
            .filter(|path| !path.to_string_lossy().contains(&hash_of(&block)))
        {
            fs::remove_file(other).unwrap();
        }

        node.mend();
        let process = adit.start(&node.flags());
        process.await_log(&format!("({}) was accepted", hash_of(&block)), 1);
        process.stop().exits(0);
        assert!(!is_saved(&adit, &block));
    }
}

#[test]
fn a_block_is_sent_again_once_the_node_is_back_or_has_caught_up() {
    for reply in [bad_gateway, || Reply::Result(json!("prev-blk-not-found"))] {
        let (node, _adit, process) = start("submitblock", reply);
        node.state().advances = false;
        let block = node.first_block();
        node.mend();
        node.await_accepted(&block);
        process.stop().exits(0).prints(" 0 rejected");
    }
}

#[test]
fn a_block_that_the_node_calls_invalid_is_set_aside() {
    let (node, adit, process) = start("submitblock", || Reply::Result(json!("bad-cb-amount")));
    let name = format!("blocks/block-1000-{}.rejected", hash_of(&node.first_block()));
    process.await_log(&format!("was rejected (bad-cb-amount), and is kept in {name}"), 1);
    process.stop().exits(0);
    assert!(adit.path(&name).exists());
}

#[test]
fn a_node_of_another_coin_cannot_reject_a_saved_block() {
    let (node, adit, process) = start("submitblock", bad_gateway);
    let block = node.first_block();
    process.stop().exits(0);

    let other = Node::new(Version::V0_21);
    other.state().tip = "cd".repeat(32);
    other.set_fault(|method, _| {
        (method == "submitblock").then(|| Reply::Error(-22, "Block decode failed".into()))
    });
    let process = adit.start(&other.flags());
    process.await_log(&format!("({}) has no verdict yet (the node lacks", hash_of(&block)), 1);
    process.stop().exits(0);
    assert!(is_saved(&adit, &block));
}

#[test]
fn a_template_that_fails_in_any_way_is_asked_for_again() {
    let replies: [fn() -> Reply; 3] = [
        || Reply::Http(503, r#"{"message":"Service Unavailable"}"#.into()),
        || Reply::Result(json!(null)),
        || Reply::Result(json!({ "version": 2 })),
    ];
    for reply in replies {
        let (node, _adit, process) = start("getblocktemplate", reply);
        process.await_log("Connecting again", 1);
        node.mend();
        process.await_log("was accepted", 1);
        process.stop().exits(0);
    }
}

#[test]
fn blocks_that_are_found_while_the_node_stalls_are_on_disk_at_once() {
    for signal in [libc::SIGINT, libc::SIGKILL] {
        let (node, adit) = (Node::new(Version::V0_21), Adit::new());
        let mut has_given_template = false;
        node.set_fault(move |method, _| {
            let stalls = has_given_template.then_some(Reply::Stall);
            has_given_template |= method == "getblocktemplate";
            stalls
        });
        let process = adit.start(&node.flags());
        let block = node.first_block();
        assert!(is_saved(&adit, &block));
        eventually(|| "a third block".into(), || (adit.files("blocks").len() > 3).then_some(()));
        process.signal(signal);
        let ended = process.wait();
        assert!(is_saved(&adit, &block) && adit.files("blocks").len() >= 3);
        if signal == libc::SIGINT {
            ended
                .exits(0)
                .logs(&format!("{}.json, and is sent when adit mines here", hash_of(&block)));
        }
    }
}

#[test]
fn every_block_on_the_tip_is_sent_however_fast_the_templates_come() {
    // Each accepted block brings a new template, and this tip never moves.
    let (node, adit) = (Node::new(Version::V0_21), Adit::new());
    node.state().advances = false;
    let process = adit.start(&format!("{} --sharelog -", node.flags()));
    process.await_log("was accepted", 22);
    let ended = process.stop().exits(0).prints(" 0 rejected, 0 stale").prints(",accept,");
    assert!(!ended.out.contains(",discard,"), "{}", ended.out);
}

#[test]
fn a_block_whose_call_stalls_holds_up_no_new_one() {
    let (node, adit, process) = start("submitblock", || Reply::Stall);
    let stuck = node.first_block();
    process.signal(libc::SIGKILL);
    process.wait();

    // A block of an earlier run stalls, and so does the first new one. Their calls have 30 s.
    let saved = adit
        .files("blocks")
        .iter()
        .map(|path| fs::read_to_string(path).unwrap())
        .collect::<String>();
    let mut first_new = None;
    node.set_fault(move |method, params| {
        let block = params[0].as_str().filter(|_| method == "submitblock")?;
        (saved.contains(block) || first_new.get_or_insert(block.to_owned()) == block)
            .then_some(Reply::Stall)
    });
    let process = adit.start(&node.flags());
    process.await_log("was accepted", 1);
    process
        .stop()
        .exits(0)
        .never_logs(&format!("({}) was accepted", hash_of(&stuck)))
        .never_logs("within 30 s");
}

#[test]
fn a_node_that_does_not_tell_its_tip_is_mined_on_without_a_break() {
    for reply in
        [bad_gateway, || Reply::Http(403, String::new()), || Reply::Error(-32601, String::new())]
    {
        let (node, _adit, process) = start("getbestblockhash", reply);
        node.set_fault(move |method, _| match method {
            "getbestblockhash" => Some(reply()),
            "submitblock" => Some(Reply::Result(json!("inconclusive"))),
            _ => None,
        });
        node.await_calls("getbestblockhash", 1);
        node.await_calls("getblocktemplate", node.count("getblocktemplate") + 2);
        process.stop().exits(0).never_logs("Connecting again");
    }
}

#[test]
fn an_old_node_that_takes_a_stale_block_in_silence_is_asked_about_it() {
    let (node, adit) = (Node::new(Version::V0_8), Adit::new());
    node.set_fault(|method, _| {
        (method == "getblock").then(|| Reply::Result(json!({ "confirmations": 0 })))
    });
    let process = adit.start(&node.flags());
    process.await_log("was not taken (another block holds that height)", 1);
    process.stop().exits(0).never_logs("was accepted");
}

#[test]
fn a_block_that_the_node_chokes_on_is_named_and_stops_no_mining_in_any_run() {
    let (node, adit) = (Node::new(Version::V0_21), Adit::new());
    let mut first = None;
    node.set_fault(move |method, params| {
        (method == "submitblock" && *first.get_or_insert(params[0].clone()) == params[0])
            .then(|| Reply::Error(-1, "it chokes".into()))
    });
    let process = adit.start(&node.flags());
    let block = node.first_block();
    process.await_log("was accepted", 3);
    let named = format!("It is saved in blocks/block-1000-{}.json", hash_of(&block));
    process.stop().exits(0).logs(&named);

    // Its rival has made it stale by now, so it is put back.
    let file = format!("blocks/block-1000-{}.json", hash_of(&block));
    let saved = json!({ "format": 1, "chain": "main", "height": 1000, "hash": hash_of(&block), "hex": block });
    adit.write(&file, &saved.to_string());
    adit.run(&format!("{} --shares 3", node.flags())).exits(0).logs(&named);
    assert!(is_saved(&adit, &block));
}

#[test]
fn no_call_waits_on_the_node_and_a_new_tip_is_seen() {
    let (node, _adit, process) = start("submitblock", || Reply::Result(json!("inconclusive")));
    node.first_block();
    node.state().tip = "cd".repeat(32);
    let is_on_new_tip = |request: &serde_json::Value| {
        request["params"][0].as_str().is_some_and(|block| block.contains(&"cd".repeat(32)))
    };
    eventually(
        || "a block on the new tip".into(),
        || node.state().requests.iter().any(is_on_new_tip).then_some(()),
    );
    process.stop().exits(0).logs("was not taken (another block holds that height)");
    assert!(!json!(node.state().requests).to_string().contains("longpoll"));
}

#[test]
fn with_no_folder_it_warns_at_the_start_and_logs_each_block_even_when_silenced() {
    for flag in ["", "--real-quiet"] {
        let (node, adit) = (Node::new(Version::V0_21), Adit::new());
        node.set_fault(|method, _| (method == "submitblock").then_some(Reply::Stall));
        adit.write("blocks", "a file where the folder should be");
        let process = adit.start(&format!("{} {flag}", node.flags()));
        let block = node.first_block();
        let log = process.stop().exits(0).logs(&format!("so here it is: {block}")).log;
        assert!(
            adit.path(&format!(".cache/adit/blocks/block-1000-{}.json", hash_of(&block))).exists()
        );
        let warning = log.find("Warning: no block can be saved in blocks");
        assert_eq!(warning.is_some_and(|at| Some(at) < log.find("mining solo")), flag.is_empty());
    }
}

#[test]
fn a_file_that_vanishes_is_saved_again_and_a_pipe_among_the_files_is_left() {
    let (node, adit) = (Node::new(Version::V0_21), Adit::new());
    node.set_fault(|method, _| (method == "submitblock").then(bad_gateway));
    adit.write("blocks/other", "");
    succeed(Command::new("mkfifo").arg(adit.path("blocks/block-1-ff.json")));
    let process = adit.start(&node.flags());
    let block = node.first_block();
    fs::remove_file(adit.path(&format!("blocks/block-1000-{}.json", hash_of(&block)))).unwrap();
    process.stop().exits(0).logs("block-1-ff.json is left as it is: it is not a plain file");
    assert!(is_saved(&adit, &block));
}

#[test]
fn a_node_that_gives_templates_and_takes_no_block_is_left_for_the_backup() {
    for reply in [bad_gateway, || Reply::Stall] {
        let (nodes, adit) = ([(); 2].map(|()| Node::new(Version::V0_21)), Adit::new());
        nodes[0].set_fault(move |method, _| (method == "submitblock").then(reply));
        let process =
            adit.start(&format!("{} -o {} -O miner:hunter22", nodes[0].flags(), nodes[1].url()));
        process.await_log("answers no share, so the others are used for", 1);
        nodes[1].first_block();
    }
}

#[test]
fn a_template_that_builds_on_a_block_proves_its_acceptance() {
    let (node, adit) = (Node::new(Version::V0_8), Adit::new());
    node.set_fault(|method, _| (method == "getblock").then(|| Reply::Http(404, String::new())));
    adit.run(&format!("{} --shares 2", node.flags())).exits(0).prints("2 accepted");
}

#[test]
fn a_huge_reply_takes_a_small_multiple_of_its_size() {
    let (node, _adit, process) = start("getblocktemplate", || Reply::Http(503, String::new()));
    let shapes =
        [("[", r#"{"":0},"#, "0]"), (r#"{"id":0,"result":{"rules":["#, r#""","#, r#"""]}}"#)];
    for (start, item, end) in shapes.into_iter().chain([(r#"{"id":0,"result":""#, "\x7f", r#""}"#)])
    {
        let mut reply = Some(format!("{start}{}{end}", item.repeat((63 << 20) / item.len())));
        node.set_fault(move |method, _| {
            (method == "getblocktemplate")
                .then(|| Reply::Http(200, reply.take().unwrap_or_default()))
        });
        node.await_calls("getblocktemplate", node.count("getblocktemplate") + 2);
    }
    assert!(process.peak_memory() < 3 * 64, "{} MiB", process.peak_memory());
    process.stop().exits(0);
}

#[test]
fn the_nth_address_goes_with_the_nth_node() {
    let (nodes, adit) = ([(); 2].map(|()| Node::new(Version::V0_21)), Adit::new());
    let more = format!("-o {} -O miner:hunter22 --coinbase-addr second", nodes[1].url());
    let process = adit.start(&format!("{} {more} --load-balance", nodes[0].flags()));
    for (node, address) in nodes.iter().zip(["first", "second"]) {
        assert!(node.first_block().contains(&script_of(address)), "{address}");
    }
    process.stop().exits(0);

    let flags = format!("{} --coinbase-addr second", nodes[0].flags());
    adit.run(&flags).exits(2).logs("--coinbase-addr is given 2 times for 1 node");
}

#[test]
fn a_node_that_is_turned_off_keeps_its_place_among_the_addresses() {
    let (node, adit) = (Node::new(Version::V0_21), Adit::new());
    let pools = json!([
        { "url": "http://127.0.0.1:1", "disabled": true },
        { "url": node.url(), "userpass": "miner:hunter22", "priority": 0 },
    ]);
    adit.write(
        "solo.conf",
        &json!({ "pools": pools, "coinbase-addr": ["first", "second"] }).to_string(),
    );
    let _process = adit.start("-c solo.conf -G -t 1");
    assert!(node.first_block().contains(&script_of("second")));
}

#[test]
fn old_nodes_are_mined_on_with_the_script_that_they_give() {
    for version in [Version::V0_8, Version::V0_10] {
        let (node, adit) = (Node::new(version), Adit::new());
        let ended = adit.run(&format!("{} --shares 3", node.flags())).exits(0);
        ended.logs("on the main chain").prints("3 accepted, 0 rejected");
        assert!(node.first_block().contains(&script_of("first")));

        node.set_fault(|method, _| {
            (method == "createrawtransaction")
                .then(|| Reply::Error(-32601, "Method not found".into()))
        });
        adit.run(&node.flags()).exits(1).logs("adit does not guess").never_logs("MWEB");
    }
}

#[test]
fn a_closed_door_and_an_https_url_get_the_right_hint() {
    let (node, adit, process) = start("getblockchaininfo", || Reply::Http(403, String::new()));
    process.wait().exits(1).logs("-rpcallowip");
    let flags = node.flags().replace("http://", "https://miner:hunter22@");
    adit.run(&flags).exits(2).logs("a node's RPC has no TLS").never_logs("hunter22");
}

#[test]
fn a_tilde_in_a_config_file_is_the_home_folder() {
    let (node, adit) = (Node::new(Version::V0_21), Adit::new());
    node.set_fault(|method, _| (method == "submitblock").then(bad_gateway));
    adit.write(".litecoin/.cookie", "__cookie__:secret");
    adit.write(
        "more/solo.conf",
        r#"{"cookie-file": "~/.litecoin/.cookie", "block-dir": "~/blocks"}"#,
    );
    adit.write("conf/main.conf", r#"{"include": "~/more/solo.conf", "coinbase-addr": "first"}"#);
    let _process = adit.start(&format!("--config=~/conf/main.conf -o {} -G -t 1", node.url()));
    assert!(is_saved(&adit, &node.first_block()) && !adit.path("~").exists());
}

#[test]
fn a_password_that_the_node_repeats_is_masked() {
    let (node, adit) = (Node::new(Version::V0_21), Adit::new());
    // The last is the login in Base64, as the request's header has it.
    let echo = r#"got hun"ter/22, "hun\"ter\/22" and bWluZXI6aHVuInRlci8yMg=="#;
    node.set_fault(move |_, _| Some(Reply::Error(-1, echo.into())));
    let flags = node.flags().replace("hunter22", "hun\"ter/22");
    adit.run(&format!("{flags} -r 0")).exits(1).logs(r#"got ***, "***" and ***"#);
}
