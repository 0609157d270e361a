//! Mining blocks: on a real node, and for a lone header.

use crate::hashes::oracle;
use crate::node::Node;
use crate::program::{Adit, eventually, has_tool, succeed};

fn flags(node: &Node, address: &str) -> String {
    let (url, cookie) = (node.url(), node.cookie());
    format!("-o {url} --cookie-file {cookie} --coinbase-addr {address} --backend cpu -t 1")
}

/// Pays `payee`, mines two blocks, and checks that one has that payment and pays `address`.
fn mine_a_payment(node: &Node, payee: &str, address: &str) {
    let (height, payment) = (node.height(), node.text(&format!("sendtoaddress {payee} 1")));
    Adit::new()
        .run(&format!("{} --shares 2", flags(node, address)))
        .exits(0)
        .prints("2 accepted, 0 rejected");
    // The node may serve one template from before the payment.
    let hash = node.call(&format!("gettransaction {payment}"))["blockhash"].take();
    let block = node.call(&format!("getblock {} 2", hash.as_str().unwrap()));
    assert_eq!(block["tx"][0]["vout"][0]["scriptPubKey"]["addresses"][0], address);
    assert_eq!(block["mweb"].is_object(), height >= 431, "{block}");
}

#[test]
fn a_node_accepts_blocks_with_transactions_before_and_after_mweb_and_past_height_500() {
    if !has_tool("litecoind") {
        return;
    }
    let node = Node::new(110);
    let grow_to = |height: u32| node.generate(height - node.height() as u32);
    for kind in ["legacy", "p2sh-segwit", "bech32"] {
        mine_a_payment(&node, &node.address(kind), &node.address(kind));
    }
    grow_to(431);
    mine_a_payment(&node, &node.address("mweb"), &node.address("bech32"));
    grow_to(510);
    mine_a_payment(&node, &node.address("bech32"), &node.address("legacy"));
}

#[test]
fn a_wrong_address_or_password_is_refused_before_any_work() {
    if !has_tool("litecoind") {
        return;
    }
    let (node, adit) = (Node::new(1), Adit::new());
    adit.run(&flags(&node, "LVg2kJoFNg45Nbpy53h7Fe1wKyeXVRhMH9")).exits(1).logs("another network");
    adit.run(&flags(&node, &node.address("mweb"))).exits(2).logs("MWEB address");
    let login = |password| {
        let (url, address) = (node.url(), node.address("legacy"));
        adit.run(&format!(
            "-o {url} -u miner -p {password} --coinbase-addr {address} -G --shares 1"
        ))
    };
    login("hunter23").exits(1).logs("password").never_logs("hunter23");
    assert_eq!(node.height(), 1);
    login("hunter22").exits(0).prints("1 accepted");
}

#[test]
fn mining_goes_on_when_the_node_restarts_with_a_new_cookie() {
    if !has_tool("litecoind") {
        return;
    }
    let (mut node, adit) = (Node::new(1), Adit::new());
    let process = adit.start(&flags(&node, &node.address("bech32")));
    process.await_log("was accepted", 1);
    let cookie = std::fs::read(node.cookie()).unwrap();
    node.stop();
    process.await_log("Connecting again", 1);
    // The miner is held, so that the height is known.
    process.signal(libc::SIGSTOP);
    node.start();
    assert_ne!(std::fs::read(node.cookie()).unwrap(), cookie);
    let height = node.height();
    process.signal(libc::SIGCONT);
    process.await_log(&format!("block {} (", height + 3), 1);
    assert!(node.height() >= height + 3);
    process.stop().exits(0).prints(" 0 rejected");
}

#[test]
fn a_block_that_an_earlier_run_saved_is_sent() {
    if !has_tool("litecoind") {
        return;
    }
    let (source, node, adit) = (Node::new(1), Node::new(0), Adit::new());
    let hash = source.text("getblockhash 1");
    let hex = source.text(&format!("getblock {hash} 0"));
    let file = serde_json::json!({ "format": 1, "chain": "regtest", "height": 1, "hash": hash, "hex": hex });
    adit.write("saved/block-1.json", &file.to_string());
    adit.run(&format!("{} --block-dir saved --shares 1", flags(&node, &node.address("legacy"))))
        .exits(0);
    assert_eq!(node.text("getblockhash 1"), hash);
    assert!(!adit.path("saved/block-1.json").exists());
}

#[test]
fn a_paced_chain_gets_just_its_blocks_and_the_run_speaks_of_them() {
    if !has_tool("litecoind") {
        return;
    }
    let node = Node::new(110);
    let payment = node.text(&format!("sendtoaddress {} 1", node.address("bech32")));
    let fee = -node.call(&format!("gettransaction {payment}"))["fee"].as_f64().unwrap();
    let conf =
        format!("regtest=1\r\n[regtest]\r\nrpcport={}\r\n", node.url().rsplit(':').next().unwrap());
    std::fs::write(node.folder().join("litecoin.conf"), conf).unwrap();
    let flags = format!(
        "--datadir {} --coinbase-addr {} -G -t 1",
        node.folder().display(),
        node.address("legacy")
    );
    let started = std::time::Instant::now();
    Adit::new()
        .run(&format!("{flags} --blocks 3 --block-interval 1.5"))
        .exits(0)
        .logs("Block difficulty 4.66e-10")
        .logs("Block 113 from CPU pays 50 coins, including 0 in fees, and matures at height 213")
        .never_logs("share")
        .never_logs("New block")
        .never_logs("another miner")
        .prints("blocks      3 accepted, 0 rejected, 0 stale\n")
        .prints(&format!("including {fee} in fees; the last matures at height 213"));
    assert!(node.height() == 113 && started.elapsed().as_secs() >= 3);

    let adit = Adit::new();
    let process = adit.start(&format!("{flags} --block-interval 100000"));
    process.await_log("Block 114 from", 1);
    node.generate(1);
    process.await_log("another miner has found block 115", 1);
}

#[test]
fn each_remedy_for_a_fresh_node_is_given_once_and_works_when_pasted() {
    if !has_tool("litecoind") {
        return;
    }
    let (node, adit) = (Node::new(0), Adit::new());
    node.call(&format!("disconnectnode {}", node.call("getpeerinfo")[0]["addr"].as_str().unwrap()));
    eventually(|| "no peer".into(), || (node.call("getconnectioncount") == 0).then_some(()));
    std::os::unix::fs::symlink(node.folder(), adit.path("chain")).unwrap();
    let flags = format!(
        "--datadir chain -o {} --coinbase-addr {} -G -t 1",
        node.url(),
        node.address("legacy")
    );
    let process = adit.start(&format!("{flags} --log-file log --block-interval 0.5"));
    let command_after = |start: &str| {
        let read = || {
            Some(
                std::fs::read_to_string(adit.path("log"))
                    .ok()?
                    .split_once(start)?
                    .1
                    .split_once('\n')?
                    .0
                    .to_owned(),
            )
        };
        eventually(|| start.into(), read)
    };
    let paste = |command: &str| succeed(std::process::Command::new("sh").args(["-c", command]));
    // The test's own silent peer stands in for the second node, which would outlive the test.
    assert!(command_after("run this on its machine: ").starts_with("litecoind -regtest"));
    node.add_peer();
    paste(&command_after("To give it a new one, run: "));
    process.await_log("was accepted", 1);
    process.signal(libc::SIGSTOP);
    node.generate(420 - node.height() as u32);
    process.signal(libc::SIGCONT);
    let peg_in = command_after("from the node's wallet, run: ");
    process.await_log("bad-txns-vin-empty", 2);
    paste(&peg_in);
    process.await_log("Block 432 from", 1);
    assert_eq!(process.count(", run"), 3);
}

/// Litecoin's genesis header up to its time, which is followed by its nBits and its nonce.
const GENESIS: &str = "010000000000000000000000000000000000000000000000000000000000000000000000\
    d9ced4ed1130f7b7faad9be25323ffafa33232a17c3edf6cfd97bee6bafbdd97b9aa8e4e";

#[test]
fn solve_finds_a_nonce_for_litecoins_genesis_header() {
    let ended = Adit::new().run(&format!("solve {GENESIS}f0ff0f1e00000000 --backend cpu")).exits(0);
    let header = ended.out.split_whitespace().nth(1).unwrap();
    assert!(header.starts_with(&format!("{GENESIS}f0ff0f1e")));
    let top = u64::from_le_bytes(oracle(&hex::decode(header).unwrap())[24..].try_into().unwrap());
    assert!(top < 0x0000_0fff_f000_0000);
}
