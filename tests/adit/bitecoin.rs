//! Bitecoin, on the practice exchange and on ones that misbehave.

use crate::api::ask;
use crate::program::{Adit, Ended, PATIENCE, has_backend};
use crate::stand_in::{LIBRARY, faulty};
use serde_json::Value;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

/// Plays on the practice exchange, which fails the run if a bid is wrong.
fn demo(adit: &Adit, flags: &str) -> Ended {
    adit.run(&format!("demo --bitecoin --rounds 1 {flags}")).exits(0).prints("1 right, 0 wrong")
}

#[test]
fn the_hash_of_no_steps_is_the_seed_and_every_back_end_gives_the_same() {
    let round = "hash bitecoin --round-id 0x100000002 --salt 3 --chain-data= --multiplier 0xfffff";
    let seed = Adit::new().run(&format!("{round} --steps 0 0xffffffff")).exits(0).out;
    assert_eq!(seed, "84222325842223250000000300000003000000020000000200000000ffffffff\n");

    let hashes =
        |flags: &str| Adit::new().run(&format!("{round} --steps 23 0 7 {flags}")).exits(0).out;
    let plain = hashes("");
    assert_eq!(plain.lines().count(), 2);
    for backend in ["cpu", "vulkan", "opencl"].into_iter().filter(|backend| has_backend(backend)) {
        assert_eq!(hashes(&format!("--backend {backend}")), plain);
    }
}

/// The round is only long so that a slow machine has time. It ends as soon as the proof is zero.
#[test]
#[ignore = "slow, so only .ci/run runs it"]
fn each_back_end_scores_over_200_and_the_cpu_finds_a_perfect_proof() {
    // A slow machine only needs more rounds. No bid scores under 30, so "score 2" is 200 or more.
    let play_until = |flags: &str, text| {
        let adit = Adit::new();
        let process = adit.start(&format!("demo --bitecoin --steps 23 --rounds 100 {flags}"));
        process.await_log(text, 1);
        process.stop().exits(0).prints(" 0 wrong").never_logs("wrong result");
    };
    for backend in ["vulkan", "opencl"].into_iter().filter(|backend| has_backend(backend)) {
        play_until(&format!("--backend {backend} --round-seconds 15"), "score 2");
    }
    play_until("--backend cpu --max-indices 64 --round-seconds 10", "score 256, a perfect proof");
}

#[test]
fn odd_rounds_get_valid_bids() {
    let all_ones = format!("--multiplier {}", u128::MAX);
    for flags in
        ["--steps 0", "--steps 1", "--steps 5000", "--multiplier 0", "--multiplier 1", &all_ones]
    {
        for most in [1, 3, 16] {
            demo(
                &Adit::new(),
                &format!("--backend cpu --round-seconds 0.25 --max-indices {most} {flags}"),
            );
        }
    }
}

#[test]
fn the_search_for_another_multiplier_is_kept_in_the_cache() {
    let adit = Adit::new();
    let process = adit.start("demo --bitecoin --backend cpu --multiplier 0x123456789abcdef0123456789abcdef1 --steps 9 --rounds 9999");
    let read = || std::fs::read_to_string(adit.path(".cache/adit/differences.json")).ok();
    let saved = crate::program::eventually(|| "the cache".into(), read);
    assert!(
        saved.contains(r#""multiplier":"0x123456789abcdef0123456789abcdef1","steps":9"#),
        "{saved}"
    );
    process.stop().exits(0);
}

#[test]
fn a_compiler_that_dies_on_64_bits_gets_the_plain_kernels_and_scrypt_is_not_blamed() {
    let Some(adit) = faulty("no-64-bit") else { return };
    let flags = format!("{LIBRARY} --backend opencl");
    demo(&adit, &format!("{flags} --round-seconds 0.2"))
        .logs("Cannot select")
        .logs("opencl plain, up to")
        .logs("32-bit products");
    adit.run(&format!("bench {flags} --seconds 0.1")).exits(0).prints("opencl tuned");
}

#[test]
fn a_device_that_goes_wrong_or_hangs_in_a_round_costs_no_bid() {
    for (faults, symptom) in [
        ("garble,later", "it gave a wrong result"),
        ("skip,later", "it gave a wrong result"),
        ("hang,later", "Round 8"),
    ] {
        let Some(adit) = faulty(faults) else { return };
        let process = adit.start(&format!(
            "demo --bitecoin {LIBRARY} --backend opencl --rounds 9999 --round-seconds 0.3"
        ));
        process.await_log(symptom, 1);
        process.stop().exits(0).never_logs("the proof is wrong");
    }
}

#[test]
fn compare_names_the_stage_that_differs() {
    for (kernel, stage) in [("sift_bases", "sieve"), ("join_entries", "merge")] {
        let Some(adit) = faulty("") else { return };
        let adit = adit
            .with("VK_ICD_FILENAMES", "none")
            .with("STAND_IN_MISCOMPILE", format!("void bitecoin_{kernel}"));
        let ended = adit.run(&format!(
            "compare --bitecoin {LIBRARY} --backend opencl --form plain --report bug"
        ));
        ended.exits(1).prints(&format!("the first stage that differs is {stage}"));
        assert!(
            adit.path(&format!("bug/bitecoin-gpu-0-opencl-plain/bitecoin_{kernel}-plain.cl"))
                .exists()
        );
        // It has shrunk to a few of 35,001 indices, or to the two entries that match.
        let alone = crate::comparing::check_report(&adit, "bug/bitecoin-gpu-0-opencl-plain", stage);
        let arguments = &alone["launches"].as_array().unwrap().last().unwrap()["arguments"];
        let (position, most) = if stage == "sieve" { (3, 32) } else { (1, 2) };
        assert!(arguments[position].as_u64().unwrap() <= most, "{arguments}");
    }
}

fn frame(command: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u64 + 20).to_be_bytes();
    [&length[..], &command.to_be_bytes(), b"mark", payload, b"mark"].concat()
}

/// The command and the payload of the next frame.
fn next_frame(stream: &mut TcpStream) -> (u8, Vec<u8>) {
    let mut head = [0; 16];
    stream.read_exact(&mut head).unwrap();
    let mut rest = vec![0; u64::from_be_bytes(head[..8].try_into().unwrap()) as usize - 16];
    stream.read_exact(&mut rest).unwrap();
    (head[11], rest[..rest.len() - 4].to_vec())
}

#[test]
fn an_exchange_that_breaks_the_protocol_is_left_with_a_message_and_tried_again() {
    let greeting = frame(3, &[0; 12]);
    let wrong_sentinel = [&greeting[..28], b"MARK"].concat();
    let huge_list = frame(4, &[[0; 16], [0xff; 16]].concat());
    for (bytes, message) in [
        (vec![0xff; 8], "a frame of 18446744073709551615 bytes"),
        (wrong_sentinel, "two sentinels differ"),
        ([greeting.clone(), huge_list].concat(), "length does not fit its contents"),
        ([greeting.clone(), frame(5, &[0; 16])].concat(), "ServerRequestBid out of turn"),
        (frame(1, b"\0\0\0\x0cname\x1b taken\n"), "it sent the error \"name taken\""),
    ] {
        let (listener, adit) = (TcpListener::bind("127.0.0.1:0").unwrap(), Adit::new());
        let process = adit.start(&format!(
            "--bitecoin -o {} -u ada --backend cpu",
            listener.local_addr().unwrap()
        ));
        let accept = || {
            let (mut stream, _) = listener.accept().unwrap();
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            let (command, payload) = next_frame(&mut stream);
            assert!(command == 2 && payload.starts_with(b"\0\0\0\x03ada"));
            stream
        };
        let mut first = accept();
        first.write_all(&bytes).unwrap();

        // Round 5 allows one index, and its deadline has passed already.
        let round = [0, 5, 0, 0, 0, 1, 9, 9, 9, 9, 3].map(u32::to_be_bytes).concat();
        let mut second = accept();
        second
            .write_all(&[greeting.clone(), frame(4, &round), frame(5, &[0; 16])].concat())
            .unwrap();
        let (command, bid) = next_frame(&mut second);
        assert_eq!((command, &bid[..12]), (6, &[0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 1][..]));
        assert!(process.peak_memory() < 100);
        process.stop().exits(0).logs(message);
    }
}

/// Greets the miner that connects, as an exchange does.
fn greet(listener: &TcpListener) -> TcpStream {
    let (mut stream, _) = listener.accept().unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(next_frame(&mut stream).0, 2);
    stream.write_all(&frame(3, &[0; 12])).unwrap();
    stream
}

/// Runs a round of one second that allows one index, and returns the index of the bid. The miner is
/// not listed in the result.
fn one_round(stream: &mut TcpStream, id: u32) -> u32 {
    let round = [0, id, 0, 0, 0, 1, 9, 9, 9, 9, 3].map(u32::to_be_bytes).concat();
    let request = [0, 1_000_000_000].map(u64::to_be_bytes).concat();
    stream.write_all(&[frame(4, &round), frame(5, &request)].concat()).unwrap();
    let (command, bid) = next_frame(stream);
    assert_eq!(command, 6);
    // The id, a winner with no name, no index, a proof and two times, and no submissions.
    let result = [&u64::from(id).to_be_bytes()[..], &[0; 4 + 4 + 32 + 16 + 4]].concat();
    stream.write_all(&frame(7, &result)).unwrap();
    u32::from_be_bytes(bid[12..16].try_into().unwrap())
}

#[test]
fn a_backup_exchange_is_played_on_only_while_the_first_is_down() {
    let ([first, second], adit) =
        ([(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()), Adit::new());
    let [one, two] = [&first, &second].map(|listener| listener.local_addr().unwrap());
    let process = adit.start(&format!("--bitecoin -G -t 1 -o {one} -u ada -o {two} -u ada"));
    let (mut primary, mut backup) = (greet(&first), greet(&second));
    one_round(&mut primary, 11);
    process.await_log("Round 11:", 1);
    assert_eq!(one_round(&mut backup, 21), 0);

    drop((primary, first));
    process.await_log(&format!("Mining on exchange 1 ({two})"), 1);
    // On a loaded machine, a round may end before the solver has had its turn.
    assert!((22..100).any(|id| one_round(&mut backup, id) != 0));
    process.await_log("Round 22:", 1);
    process.stop().exits(0).never_logs("Round 21:").prints("Played ");
    adit.run(&format!("--bitecoin -o {one} -u a -o {two} -u a --load-balance"))
        .exits(2)
        .logs("--load-balance");
}

#[test]
fn the_api_and_the_metrics_show_a_game_and_can_end_it() {
    let adit = Adit::new();
    let process = adit.start(
        "demo --bitecoin -G -t 1 --rounds 9999 --round-seconds 1 --api-listen --api-port 0 --api-allow W:127.0.0.1 --metrics 0",
    );
    let (api, metrics) = (process.word_after("the API on "), process.word_after("metrics on "));
    let json = |command: &str| {
        serde_json::from_str::<Value>(&ask(&api, &format!(r#"{{"command":"{command}"}}"#))).unwrap()
    };
    let has_played = || {
        let summary = json("summary")["SUMMARY"][0].take();
        (summary["Accepted"] != 0 && summary["Total MH"].as_f64() > Some(0.0)).then_some(summary)
    };
    let summary = crate::program::eventually(|| "a bid on time".into(), has_played);
    assert!(summary["Best Share"].as_u64() > Some(0), "{summary}");
    assert_eq!(
        [&json("coin")["COIN"][0]["Hash Method"], &json("pools")["POOLS"][0]["Status"]],
        ["bitecoin", "Alive"]
    );
    let page = ask(&metrics, "GET /metrics HTTP/1.1\r\n\r\n");
    assert!(
        page.lines().any(|line| line.starts_with("adit_pool_active") && line.ends_with(" 1")),
        "{page}"
    );
    assert!(!page.contains("result=\"accepted\"} 0"), "{page}");
    assert_eq!(ask(&api, "quit"), "BYE");
    process.wait().exits(0).prints("Played ");
}
