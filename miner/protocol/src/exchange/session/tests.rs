//! The conversation under a made-up clock, and the wire format.

use super::*;
use crate::exchange::packet::{MAX_FRAME, WireError};
use adit_testing::{seeded, vectors};
use proptest::collection::vec;
use proptest::prelude::*;

const MS: Duration = Duration::from_millis(1);
/// The exchange's clock is years away from ours.
const THEIR_NOW: u64 = 77;

fn greeting(protocol_version: u32) -> Packet {
    Packet::ServerCompleteConnect {
        protocol_version,
        server_id: "s".into(),
        exchange_id: "e".into(),
    }
}

fn begin(max_indices: u32, multiplier: u32, steps: u32) -> Packet {
    let (chain_data, multiplier) = (vec![1], [multiplier; 4]);
    Packet::ServerBeginRound { round_id: 9, salt: 1, chain_data, max_indices, multiplier, steps }
}

fn request(length: Duration) -> Packet {
    Packet::ServerRequestBid {
        time_request: THEIR_NOW,
        time_deadline: THEIR_NOW + length.as_nanos() as u64,
    }
}

/// Plays a round of `length` over a line whose round trip is `trip`. It returns how long the bid was
/// held, and when it arrived.
fn play(
    session: &mut Session<'_>,
    now: &mut Instant,
    round: Packet,
    length: Duration,
    trip: Duration,
) -> (Duration, Arrival) {
    let asked = *now;
    session.handle_packet(round, asked).unwrap();
    session.handle_packet(request(length), asked).unwrap();
    let (indices, proof) = loop {
        *now = session.poll_tick(*now);
        session.handle_tick(*now).unwrap();
        if let Some(Packet::ClientSendBid { round_id: 9, indices, proof, .. }) =
            session.poll_packet()
        {
            break (indices, proof);
        }
    };
    assert_eq!(indices, [0]);
    let time_received = THEIR_NOW + (*now - asked + trip).as_nanos() as u64;
    let winner = Submission { client_id: "me".into(), indices, proof, time_sent: 0, time_received };
    let result =
        Packet::ServerCompleteRound { round_id: 9, submissions: vec![winner.clone()], winner };
    let Some(Event::Ended(ending)) = session.handle_packet(result, *now).unwrap() else {
        panic!("the round goes on")
    };
    assert!(ending.has_won);
    (*now - asked, ending.arrival)
}

#[test]
fn the_margin_follows_the_round_trip_and_a_zero_proof_does_not_wait() {
    let mut now = Instant::now();
    let mut session = Session::new("me", now);
    now += 20 * MS;
    session.handle_packet(greeting(0), now).unwrap();
    let mut round =
        |c, length, trip| play(&mut session, &mut now, begin(16, c, 20), length * MS, trip * MS);
    assert_eq!(round(5, 3000, 20), (2920 * MS, Arrival::Early(60 * MS)));
    assert_eq!(round(5, 3000, 200), (2920 * MS, Arrival::Late(120 * MS)));
    assert_eq!(round(5, 3000, 200), (2650 * MS, Arrival::Early(150 * MS)));
    assert_eq!(round(5, 250, 20), (Duration::ZERO, Arrival::Early(230 * MS)));
    assert_eq!(round(0, 3000, 20).0, POLL_INTERVAL);
    (0..REMEMBERED_TRIPS).for_each(|_| _ = round(5, 3000, 2));
    assert_eq!(round(5, 3000, 2).0, 2947 * MS);
}

#[test]
fn what_breaks_the_protocol_is_named() {
    let error = Packet::ServerError { message: "name\x1b[2J taken\n".into() };
    for (packets, message) in [
        (vec![error], "it sent the error \"name[2J taken\""),
        (vec![greeting(1)], "it speaks version 1 of the protocol, not 0"),
        (vec![begin(1, 1, 1)], "it sent ServerBeginRound out of turn"),
        (vec![greeting(0), request(MS)], "it sent ServerRequestBid out of turn"),
        (vec![greeting(0), begin(1, 1, 1), begin(1, 1, 1)], "it sent ServerBeginRound out of turn"),
        (vec![greeting(0), begin(0, 1, 1)], "it allowed no index at all"),
        (
            vec![greeting(0), begin(1, 1, u32::MAX)],
            "it asked for 4294967295 steps, and the limit is 1000000",
        ),
    ] {
        let (now, mut session) = (Instant::now(), Session::new("me", Instant::now()));
        let result =
            packets.into_iter().try_for_each(|packet| session.handle_packet(packet, now).map(drop));
        assert_eq!(result.unwrap_err().to_string(), message);
    }
    let mut session = Session::new("me", Instant::now());
    let error = session.handle_tick(session.poll_tick(Instant::now())).unwrap_err();
    assert_eq!(error.to_string(), "it said nothing for 15 s");
}

#[test]
fn a_bad_frame_is_refused_as_soon_as_it_shows() {
    let good = Packet::ServerError { message: "ab".into() }.encode(7);
    let changed = |at: usize, byte, length| {
        let mut bytes = good.clone();
        bytes[at] = byte;
        bytes.resize(length, 7);
        Packet::decode(&mut bytes)
    };
    assert_eq!(changed(7, 19, 8), Err(WireError::Length(19)));
    assert_eq!(changed(4, 1, 8), Err(WireError::Length(MAX_FRAME + 26)));
    assert_eq!(changed(11, 8, 12), Err(WireError::Command(8)));
    assert_eq!(changed(25, 6, 26), Err(WireError::Sentinel));
    assert_eq!(changed(7, 27, 27), Err(WireError::Sentinel));
    assert_eq!(changed(16, 255, 26), Err(WireError::Contents));
    assert_eq!(changed(19, 1, 26), Err(WireError::Contents));
}

fn in_pieces(bytes: &[u8], piece: usize) -> Result<Vec<Packet>, WireError> {
    let (mut received, mut packets) = (Vec::new(), Vec::new());
    for piece in bytes.chunks(piece) {
        received.extend(piece);
        while let Some(packet) = Packet::decode(&mut received)? {
            packets.push(packet);
        }
    }
    Ok(packets)
}

/// A packet of the recorded conversation, from its decoded fields.
fn recorded(packet: &serde_json::Value) -> Packet {
    use serde_json::Value;
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let long = |value: &Value| u64::from_str_radix(&text(value), 16).unwrap();
    let word = |value: &Value| value.as_u64().unwrap() as u32;
    let words = |value: &Value| value.as_array().unwrap().iter().map(word).collect();
    let wide = |value: &Value| U256::from_str_radix(&text(value), 16).unwrap().limbs();
    let submission = |of: &Value| Submission {
        client_id: text(&of["client_id"]),
        indices: words(&of["indices"]),
        proof: wide(&of["proof"]),
        time_sent: long(&of["time_sent"]),
        time_received: long(&of["time_recv"]),
    };
    let of = &packet["fields"];
    match word(&packet["command"]) {
        2 => Packet::ClientBeginConnect {
            client_id: text(&of["client_id"]),
            miner_id: text(&of["miner_id"]),
        },
        3 => Packet::ServerCompleteConnect {
            protocol_version: word(&of["protocol_version"]),
            server_id: text(&of["server_id"]),
            exchange_id: text(&of["exchange_id"]),
        },
        4 => Packet::ServerBeginRound {
            round_id: long(&of["round_id"]),
            salt: long(&of["round_salt"]),
            chain_data: hex::decode(text(&of["chain_data"])).unwrap(),
            max_indices: word(&of["max_indices"]),
            multiplier: wide(&of["c"])[..4].try_into().unwrap(),
            steps: word(&of["hash_steps"]),
        },
        5 => Packet::ServerRequestBid {
            time_request: long(&of["time_request"]),
            time_deadline: long(&of["time_deadline"]),
        },
        6 => Packet::ClientSendBid {
            round_id: long(&of["round_id"]),
            indices: words(&of["indices"]),
            proof: wide(&of["proof"]),
            time_sent: long(&of["time_sent"]),
        },
        _ => Packet::ServerCompleteRound {
            round_id: long(&of["round_id"]),
            winner: submission(&of["winner"]),
            submissions: of["submissions"].as_array().unwrap().iter().map(submission).collect(),
        },
    }
}

#[test]
fn the_recorded_conversation_is_reproduced_however_it_is_split() {
    let Some(file) = vectors("bitecoin-wire.json") else { return };
    let (mut stream, mut packets) = (Vec::new(), Vec::new());
    for entry in file["packets"].as_array().unwrap() {
        let sentinel = u32::from_str_radix(entry["sentinel"].as_str().unwrap(), 16).unwrap();
        let packet = recorded(entry);
        assert_eq!(
            (packet.name(), &*hex::encode(packet.encode(sentinel))),
            (entry["name"].as_str().unwrap(), entry["hex"].as_str().unwrap())
        );
        stream.extend(packet.encode(sentinel));
        packets.push(packet);
    }
    assert!(!packets.is_empty());
    (1..=stream.len()).for_each(|piece| assert_eq!(in_pieces(&stream, piece).unwrap(), packets));
}

fn packets() -> impl Strategy<Value = Packet> {
    let (text, indices) = (|| "[ -~\t\n]{0,20}", || vec(any::<u32>(), 0..20));
    let submission = || {
        (text(), indices(), any::<([u32; 8], u64, u64)>()).prop_map(
            |(client_id, indices, (proof, time_sent, time_received))| Submission {
                client_id,
                indices,
                proof,
                time_sent,
                time_received,
            },
        )
    };
    prop_oneof![
        text().prop_map(|message| Packet::ServerError { message }),
        (text(), text())
            .prop_map(|(client_id, miner_id)| Packet::ClientBeginConnect { client_id, miner_id }),
        any::<u32>().prop_map(greeting),
        any::<(u32, u32, u32)>()
            .prop_map(|(most, multiplier, steps)| begin(most, multiplier, steps)),
        any::<(u64, u64)>().prop_map(|(time_request, time_deadline)| Packet::ServerRequestBid {
            time_request,
            time_deadline
        }),
        submission().prop_map(|Submission { indices, proof, time_sent, time_received, .. }| {
            Packet::ClientSendBid { round_id: time_received, indices, proof, time_sent }
        }),
        (any::<u64>(), submission(), vec(submission(), 0..3)).prop_map(
            |(round_id, winner, submissions)| Packet::ServerCompleteRound {
                round_id,
                winner,
                submissions
            }
        ),
    ]
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn packets_survive_any_split_and_no_damage_goes_unnoticed(
        packets in vec(packets(), 1..5),
        (sentinel, piece) in (any::<u32>(), 1..99_usize),
        (place, damage) in (any::<prop::sample::Index>(), 1..=255_u8),
    ) {
        let mut bytes: Vec<_> = packets.iter().flat_map(|packet| packet.encode(sentinel)).collect();
        prop_assert_eq!(&in_pieces(&bytes, piece)?, &packets);
        *place.get_mut(&mut bytes) ^= damage;
        let damaged = in_pieces(&bytes, piece);
        prop_assert_eq!(&damaged, &in_pieces(&bytes, bytes.len()));
        prop_assert_ne!(damaged, Ok(packets));
    }
}
