//! `adit genesis` and `adit solve`.

use crate::hashes::oracle;
use crate::node::Node;
use crate::program::{Adit, Ended, has_tool};
use serde_json::Value;

const MESSAGE: &str = "NY Times 05/Oct/2011 Steve Jobs, Apple’s Visionary, Dies at 56";
const KEY: &str = "040184710fa689ad5023690c80f3a49c8f13f8d45b8c857fbcbc8bc4a8e4d3eb4b\
    10f4d4604fa08dce601aaf0f470216fe1b51850b4acf21b179c45070ac7b03a9";
const MAIN_HASH: &str = "12a765e31ffd4059bada1e25190f6e98c99d9714d334efa41a195a7e7e04bfe2";
const SMALL: &str = "--backend cpu -t 1 --no-tune";

fn genesis(message: &str, flags: &str) -> Ended {
    let adit = Adit::new();
    let process = adit.start_with(&format!("genesis {SMALL} {flags}"), |command| {
        _ = command.args(["--message", message])
    });
    process.wait()
}

fn litecoins(flags: &str) -> Value {
    genesis(MESSAGE, &format!("--pubkey {KEY} --reward 50 --json {flags}")).exits(0).json()
}

#[test]
fn litecoins_three_genesis_blocks_come_out_exactly() {
    // The devices find the first. The others are the nonces that were given.
    let main = litecoins("--time 1317972665 --bits 1e0ffff0 --nonce 2084524000");
    assert_eq!((&main["hash"], &main["nonce"]), (&MAIN_HASH.into(), &2_084_524_493.into()));
    assert_eq!(
        main["merkle_root"],
        "97ddfbbae6be97fd6cdf3e7ca13232a3afff2353e29badfab7f73011edd4ced9"
    );
    assert_eq!(
        main["pow_hash"],
        "0000050c34a64b415b6b15b37f2216634b5b1669cb9a2e38d76f7213b0671e00"
    );
    let test = litecoins("--time 1486949366 --bits 0x1e0ffff0 --nonce 293345");
    assert_eq!(test["hash"], "4966625a4b2851d9fdee139e56211a0d88575f59ed816ff5e6a63deb4e3e29a0");
    let regtest = litecoins("--time 1296688602 --bits 207fffff");
    assert_eq!(regtest["hash"], "530827f38f93b43ed12af0b3ad25a288dc02ed74d6d7857862df51fc56c416f9");

    let solved =
        Adit::new().run(&format!("solve {} {SMALL}", main["header"].as_str().unwrap())).exits(0);
    solved.prints("nonce   2084524493").prints(&format!("hash    {MAIN_HASH}"));
    if has_tool("litecoind") {
        let raw = Node::new(0).call(&format!("getblock {} 0", regtest["hash"].as_str().unwrap()));
        assert_eq!(raw, regtest["block"]);
    }
}

#[test]
fn a_node_decodes_a_block_with_the_longest_message_an_odd_reward_and_a_script() {
    let message = "é".repeat(45) + "!";
    let flags =
        "--output-script 6a --reward 20999999.99999999 --bits 2000ffff --block-version 7 --json";
    let json = genesis(&message, flags).exits(0).json();
    let block = json["block"].as_str().unwrap();
    assert!(block.starts_with("07000000") && oracle(&hex::decode(&block[..160]).unwrap())[31] == 0);
    if has_tool("litecoind") {
        let coinbase = Node::new(0).call(&format!("decoderawtransaction {}", &block[162..]));
        assert_eq!(coinbase["txid"], json["merkle_root"]);
        assert_eq!(
            coinbase["vin"][0]["coinbase"],
            format!("04ffff001d01044c5b{}", hex::encode(message))
        );
        assert_eq!(coinbase["vout"][0]["value"], 20_999_999.999_999_99);
        assert_eq!(coinbase["vout"][0]["scriptPubKey"]["asm"], "OP_RETURN");
    }
}

#[test]
fn the_lines_for_chainparams_are_cpp_whatever_the_message() {
    genesis("\"é\\??/\n1", &format!("--pubkey {KEY} --reward 0.5 --time 5 --bits 207fffff"))
        .exits(0)
        .prints(r#"pszTimestamp = "\"\303\251\\\?\?/\0121";"#)
        .prints(", 0x207fffff, 1, 50000000LL);");
    genesis(MESSAGE, &format!("--pubkey {KEY} --time 1317972665 --nonce 2084524493"))
        .exits(0)
        .prints("genesis = CreateGenesisBlock(1317972665, 2084524493, 0x1e0ffff0, 1, 50 * COIN);")
        .prints(&format!("assert(consensus.hashGenesisBlock == uint256S(\"0x{MAIN_HASH}\"));"));
}

#[test]
fn a_mistake_gets_one_line() {
    let with_key = |flags: &str| format!("--pubkey {KEY} {flags}");
    for (message, flags, cause) in [
        ("a".repeat(92), with_key(""), "room for 91"),
        ("a".into(), format!("--pubkey {}", &KEY[..66]), "a public key is"),
        ("a".into(), with_key("--bits 1e8ffff0"), "negative"),
        ("a".into(), with_key("--bits 1e000000"), "zero"),
        ("a".into(), with_key("--bits 010000ff"), "zero"),
        ("a".into(), with_key("--bits 2101ffff"), "wider"),
        ("a".into(), with_key("--bits 1000ffff"), "more work than can be done"),
        ("a".into(), with_key("--reward 0.000000001"), "8 decimal places"),
    ] {
        let ended = genesis(&message, &flags).exits(2).logs(cause);
        assert_eq!(ended.log.lines().count(), 1, "{}", ended.log);
    }
}

#[test]
fn a_stopped_search_says_where_to_go_on() {
    let flags = format!(
        "genesis --message a --pubkey {KEY} --bits 1b00ffff --time 7 --nonce 4294967295 {SMALL}"
    );
    let adit = Adit::new();
    let process = adit.start(&flags);
    process.await_log("chance so far", 1);
    assert_eq!(process.stop().exits(0).logs("--time 8 --nonce ").out, "");
}
