//! The protocol, against a scripted pool and a clock that the tests move.

use super::scripted::{Pool, job};
use super::*;
use crate::stratum::config::Options;

use proptest::prelude::*;
use std::sync::{Arc, LazyLock};

static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    Config::new(Address::new("pool.example", 3333).unwrap(), "worker.1".into(), "s3\"cret".into())
});

#[test]
fn every_recorded_share_is_rebuilt_and_sent_as_it_was() {
    let Some(file) = adit_testing::vectors("stratum.json") else { return };
    let vectors = file["vectors"].as_array().unwrap();
    assert!(!vectors.is_empty());
    for vector in vectors {
        // Some were found by a miner that moves the time on. Here the pool does that.
        let mut vector = vector.clone();
        vector["notify"]["params"][7] = vector["submit"]["params"][3].clone();
        let mut pool = Pool::new(&CONFIG);
        ["subscribe_reply", "set_difficulty", "notify"]
            .iter()
            .for_each(|name| pool.say(&vector[name]));
        pool.say(json!({ "id": 2, "result": true }));
        let job = pool.job().unwrap();

        let sent = &vector["submit"]["params"];
        let extranonce2 = hex::decode(sent[2].as_str().unwrap()).unwrap();
        let nonce = u32::from_str_radix(sent[4].as_str().unwrap(), 16).unwrap();
        let header = job.header(&extranonce2).with_nonce(nonce);
        let (params, mut bytes) = (scrypt::Params::new(10, 1, 1).unwrap(), [0; 32]);
        scrypt::scrypt(&header.0, &header.0, &params, &mut bytes).unwrap();
        let digest = crate::pow::Digest::from_words(
            bytemuck::cast::<_, [[u8; 4]; 8]>(bytes).map(u32::from_le_bytes),
        );
        assert_eq!(header.to_string(), vector["header"]);
        assert_eq!(digest.to_string(), vector["scrypt"]);
        assert_eq!(job.target.to_string(), vector["share_target"]);
        assert!((digest.difficulty() - vector["share_difficulty"].as_f64().unwrap()).abs() < 1e-8);

        pool.session.handle_share(&Share { job, extranonce2, nonce, digest, device: 0 }, pool.now);
        assert_eq!(&pool.heard().pop().unwrap()["params"], sent);
    }
}

#[test]
fn the_recorded_conversations_give_their_jobs_and_verdicts() {
    let Some(file) = adit_testing::vectors("stratum.json") else { return };
    let replay = |transcript: &Value| {
        let (mut pool, mut story) = (Pool::mining(&CONFIG), Vec::new());
        let stand_in = pool.notify("stand-in", 0, true).unwrap();
        let mut methods = std::collections::HashMap::new();
        for entry in transcript["lines"].as_array().unwrap() {
            let mut line: Value = serde_json::from_str(entry["line"].as_str().unwrap()).unwrap();
            if entry["from"] == "miner" {
                methods.insert(line["id"].to_string(), line["method"].take());
            } else if line["method"].is_string() {
                pool.say(line);
                story.extend(
                    pool.job().map(|job| format!("job {} at {}", job.id, job.difficulty.get())),
                );
            } else if methods[&line["id"].to_string()] == "mining.submit" {
                // The recorded answer goes to a share of ours, under that share's id.
                let live = pool.session.live.newest().cloned().unwrap_or(Arc::clone(&stand_in));
                line["id"] = pool.submit(&live, 0).unwrap()["id"].take();
                pool.say(line);
                story.extend(pool.verdicts().into_iter().map(|verdict| match verdict {
                    Verdict::Accepted { .. } => "accepted".into(),
                    Verdict::Stale { .. } => "stale".into(),
                    Verdict::Rejected { reason, .. } => reason.chars().take(14).collect(),
                    other => panic!("{other:?}"),
                }));
            }
        }
        story.join(", ")
    };
    let stories: Vec<_> = file["transcripts"].as_array().unwrap().iter().map(replay).collect();
    assert_eq!(stories, [
        format!("job 1 at 0.03, job 2 at 0.03, {}job 2 at 0.09, job 3 at 0.09", "accepted, ".repeat(7)),
        "unauthorized w, job 6 at 0.25, low difficulty, duplicate shar, stale, incorrect size, ntime out of r".into(),
    ]);
}

#[test]
fn a_job_before_either_reply_is_held_until_the_login() {
    let mut pool = Pool::new(&CONFIG);
    assert_eq!(pool.heard(), [json!({ "id": 1, "method": "mining.subscribe", "params": [AGENT] })]);
    pool.call("mining.set_difficulty", json!([0.5]));
    assert!(pool.notify("a \"b\"", 0x52c7_b81a, true).is_none());
    pool.say(json!({ "id": "1", "result": [["mining.notify", "x"], "", 3] }));
    assert_eq!(pool.heard()[0]["params"], json!(["worker.1", "s3\"cret"]));
    assert!(pool.job().is_none());
    pool.say(json!({ "id": 2, "result": true, "error": false }));

    let job = pool.job().unwrap();
    assert_eq!(job.difficulty.get(), 0.5);
    let params = json!(["worker.1", "a \"b\"", "010000", "52c7b81a", "00000abc"]);
    assert_eq!(
        pool.submit(&job, 0),
        Some(json!({ "id": 5, "method": "mining.submit", "params": params }))
    );
}

#[test]
fn a_refused_subscription_is_tried_once_more_with_no_parameters() {
    let mut pool = Pool::new(&CONFIG);
    let refusal = json!({ "id": 1, "result": null, "error": [20, "no", null] });
    pool.say(&refusal);
    assert_eq!(pool.heard()[1]["params"], json!([]));
    assert_eq!(
        pool.try_say(refusal),
        Err(End::Broken("the pool refused the subscription (it says: no)".into()))
    );
}

#[test]
fn a_refused_login_says_so_without_the_password() {
    let mut pool = Pool::new(&CONFIG);
    pool.say(json!({ "id": 1, "result": [null, "", 4] }));
    let end = pool
        .try_say(json!({ "id": 2, "result": null, "error": [24, "bad\x1b password s3\"cret"] }));
    assert_eq!(
        end.unwrap_err().to_string(),
        "the pool refused the login: wrong user name or password (it says: bad password ***)"
    );
}

#[test]
fn optional_requests_follow_the_login_and_are_not_waited_for() {
    let config = Config {
        extranonce_subscribe: true,
        options: Options { suggest_difficulty: Difficulty::new(0.5), ..Options::default() },
        ..CONFIG.clone()
    };
    let mut pool = Pool::new(&config);
    pool.say(json!({ "id": 1, "result": [null, "", 4] }));
    pool.say(json!({ "id": 2, "result": true }));
    let methods: Vec<_> =
        pool.heard().into_iter().map(|mut request| request["method"].take()).collect();
    assert_eq!(methods[2..], ["mining.extranonce.subscribe", "mining.suggest_difficulty"]);
    assert!(pool.notify("a", 0, true).is_some());
    pool.say(json!({ "id": 3, "result": false, "error": [20, "Not supported.", null] }));
    assert!(pool.events().is_empty());
}

#[test]
fn a_lower_difficulty_and_an_extranonce_apply_from_the_next_job() {
    let config = Config {
        options: Options { diff_multiplier: 256.0, ..Options::default() },
        ..CONFIG.clone()
    };
    let mut pool = Pool::mining(&config);
    let first = pool.notify("a", 0, true).unwrap();
    pool.call("mining.set_difficulty", json!([0.125]));
    pool.call("mining.set_extranonce", json!(["aabb", 12]));
    assert!(pool.job().is_none());
    let second = pool.notify("b", 0, false).unwrap();
    assert_eq!([first.difficulty.get(), second.difficulty.get()], [256.0, 32.0]);
    assert_eq!(second.extranonce.extranonce1, [0xaa, 0xbb]);
    assert_eq!(pool.submit(&first, 0).unwrap()["params"][2], "01000000");
    assert_eq!(pool.submit(&second, 0).unwrap()["params"][2], "010000000000000000000000");
}

#[test]
fn the_first_difficulty_applies_at_once_and_stops_shares_that_miss_it() {
    let mut pool = Pool::new(&CONFIG);
    pool.say(json!({ "id": 1, "result": [null, "", 4] }));
    pool.say(json!({ "id": 2, "result": true }));
    let guessed = pool.notify("a", 0, true).unwrap();
    pool.call("mining.set_difficulty", json!([16]));
    assert_eq!([guessed.difficulty.get(), pool.job().unwrap().difficulty.get()], [1.0, 16.0]);
    pool.heard();
    assert_eq!(pool.submit(&guessed, 0x1000), None);
    assert!(pool.submit(&guessed, 0xfff).is_some());
}

#[test]
fn a_higher_difficulty_holds_at_once_for_every_live_job() {
    let mut pool = Pool::mining(&CONFIG);
    let jobs = [pool.notify("a", 1, true).unwrap(), pool.notify("b", 2, false).unwrap()];
    pool.call("mining.set_difficulty", json!([16]));
    let raised = pool.job().unwrap();
    assert_eq!((&*raised.id, raised.difficulty.get()), ("b", 16.0));
    pool.call("mining.set_difficulty", json!([1]));
    for job in &jobs {
        assert_eq!(pool.submit(job, 0x1000), None);
        assert_eq!(pool.submit(job, 0xfff).unwrap()["params"][1], job.id);
    }
}

#[test]
fn a_pool_that_answers_no_share_has_stalled_though_it_sends_jobs() {
    let mut pool = Pool::mining(&CONFIG);
    let job = pool.notify("a", 0, true).unwrap();
    let stalls_in = |pool: &mut Pool<'_>, seconds| {
        pool.wait(seconds)?;
        let has_stalled = pool.events().iter().any(|event| matches!(event, Event::Stalled));
        pool.notify("a", 0, false);
        Ok(has_stalled)
    };
    (0..2).for_each(|top| drop(pool.submit(&job, top)));
    assert_eq!(stalls_in(&mut pool, 60), Ok(false));
    pool.submit(&job, 2);
    let stalls = [9, 1, 1, 60].map(|seconds| stalls_in(&mut pool, seconds));
    assert_eq!(stalls, [false, true, false, true].map(Ok));
    let end = End::Broken("the pool has stopped answering shares".into());
    assert_eq!(stalls_in(&mut pool, 49), Err(end));
}

#[test]
fn only_a_clean_job_ends_the_others_and_never_its_own_work() {
    let mut pool = Pool::mining(&CONFIG);
    let (a, b) = (pool.notify("a", 1, true).unwrap(), pool.notify("b", 2, false).unwrap());
    assert_eq!(pool.submit(&a, 0).unwrap()["params"][1], "a");
    pool.notify("b again", 2, true);
    assert_eq!(pool.submit(&b, 0).unwrap()["params"][1], "b again");
    assert_eq!(pool.submit(&a, 0), None);
    assert_eq!(pool.verdicts(), [Verdict::Discarded]);
    pool.notify("b again", 3, false);
    assert_eq!(pool.submit(&b, 0), None);
}

#[test]
fn each_shape_of_answer_gets_its_verdict() {
    let accepted = Verdict::Accepted { after: Duration::ZERO };
    let rejected = |reason: &str, for_low_difficulty| Verdict::Rejected {
        reason: reason.into(),
        for_low_difficulty,
    };
    let stale = |reason: &str| Verdict::Stale { reason: reason.into() };
    let mut pool = Pool::mining(&CONFIG);
    let job = pool.notify("a", 0, true).unwrap();
    for (mut answer, verdict) in [
        (json!({ "result": true, "error": null }), accepted.clone()),
        (json!({ "result": true, "error": false }), accepted.clone()),
        (json!({ "result": true }), accepted),
        (json!({ "result": null, "error": [22, "duplicate"] }), rejected("duplicate", false)),
        (json!({ "result": null, "error": [23, "no", null] }), rejected("no", true)),
        (json!({ "result": null, "error": [21, "gone", null] }), stale("gone")),
        (json!({ "error": { "code": -1, "message": "Stale share" } }), stale("Stale share")),
        (json!({ "error": { "code": 25 } }), rejected("error 25", false)),
        (json!({ "error": "two\nlines" }), rejected("two lines", false)),
        (
            json!({ "result": false, "reject-reason": "Above target" }),
            rejected("Above target", true),
        ),
        (json!({ "result": false, "error": true }), rejected("no reason given", false)),
        (json!({ "result": "maybe" }), rejected("\"maybe\"", false)),
        (json!({ "result": null, "error": null }), rejected("no reason given", false)),
        (json!({}), rejected("no reason given", false)),
    ] {
        answer["id"] = pool.submit(&job, 0).unwrap()["id"].take();
        pool.say(&answer);
        pool.say(&answer);
        assert_eq!(pool.verdicts(), [verdict], "{answer}");
    }
}

#[test]
fn answers_match_by_id_and_missing_ones_expire() {
    let mut pool = Pool::mining(&CONFIG);
    let job = pool.notify("a", 0, true).unwrap();
    let mut ids = Vec::new();
    while pool.session.has_room(pool.now) {
        ids.push(pool.submit(&job, ids.len() as u32).unwrap()["id"].take());
    }
    assert_eq!(ids.len(), 32);
    pool.wait(1).unwrap();
    assert!(pool.session.has_room(pool.now));

    pool.say(json!({ "id": ids[7], "result": true }));
    assert!(
        matches!(pool.events()[..], [Event::Verdict(receipt, Verdict::Accepted { .. })] if receipt.digest.top() == 7)
    );
    pool.wait(59).unwrap();
    pool.notify("b", 0, false);
    pool.wait(59).unwrap();
    assert_eq!(pool.verdicts(), []);
    pool.wait(1).unwrap();
    assert_eq!(pool.verdicts(), vec![Verdict::Unanswered; 31]);
}

#[test]
fn silence_ends_a_session_and_garbage_does_not_count_as_speech() {
    assert!(
        Pool::new(&CONFIG)
            .wait(30)
            .unwrap_err()
            .to_string()
            .starts_with("no Stratum login came in time")
    );
    let mut pool = Pool::mining(&CONFIG);
    pool.wait(89).unwrap();
    pool.notify("a", 0, true);
    pool.wait(89).unwrap();
    pool.say("HTTP/1.1 400 Bad Request");
    assert_eq!(
        pool.notices(),
        ["ignored a line that is not a JSON object: HTTP/1.1 400 Bad Request"]
    );
    assert_eq!(pool.wait(1), Err(End::Broken("the pool was silent for 90 s".into())));
}

#[test]
fn calls_with_an_id_are_answered_under_it() {
    let mut pool = Pool::mining(&CONFIG);
    for (id, method) in [
        (json!(2), "client.get_version"),
        (json!("p"), "mining.ping"),
        (json!(9), "x"),
        (json!(null), "x"),
    ] {
        pool.say(json!({ "id": id, "method": method, "params": [] }));
    }
    assert_eq!(
        pool.heard(),
        [
            json!({ "id": 2, "result": AGENT, "error": null }),
            json!({ "id": "p", "result": "pong", "error": null }),
            json!({ "id": 9, "result": null, "error": [20, "Unsupported method", null] }),
        ]
    );
    pool.call("client.show_message", json!(["\x1b[2Jhello\n"]));
    assert_eq!(pool.notices(), ["it says: [2Jhello"]);
}

#[test]
fn a_reconnection_stays_on_the_host_unless_the_user_allows_more() {
    let redirect = |host, port, seconds| {
        Err(End::Redirect {
            address: Address::new(host, port).unwrap(),
            wait: Duration::from_secs(seconds),
        })
    };
    let mut pool = Pool::mining(&CONFIG);
    assert_eq!(pool.try_call("client.reconnect", json!([])), redirect("pool.example", 3333, 0));
    assert_eq!(
        pool.try_call("client.reconnect", json!(["", "4444", 5])),
        redirect("pool.example", 4444, 5)
    );
    assert_eq!(
        pool.try_call("client.reconnect", json!(["POOL.example", 1, 1e99])),
        redirect("pool.example", 1, 60)
    );
    pool.call("client.reconnect", json!(["evil.example", 3333]));
    assert_eq!(
        pool.notices(),
        ["refused to move to another host, evil.example:3333 (--allow-redirect allows it)"]
    );

    let config = Config {
        options: Options { redirects: Redirects::Anywhere, ..Options::default() },
        ..CONFIG.clone()
    };
    let moved =
        Pool::mining(&config).try_call("client.reconnect", json!(["other.example", null, -1]));
    assert_eq!(moved, redirect("other.example", 3333, 0));
}

#[test]
fn an_old_share_is_sent_only_if_the_pool_resumes_and_the_block_is_the_same() {
    let subscribed = |earlier, extranonce1| {
        let (now, address) = (Instant::now(), CONFIG.address.clone());
        let mut pool = Pool { session: Session::new(&CONFIG, address, false, earlier, now), now };
        let asked = pool.heard()[0]["params"][1].clone();
        pool.say(json!({ "id": 1, "result": [[["mining.set_difficulty", "d"], ["mining.notify", "n"]], extranonce1, 4] }));
        pool.say(json!({ "id": 2, "result": true }));
        pool.heard();
        (pool, asked)
    };
    let (mut first, asked) = subscribed(None, "aa");
    let (old, subscription) = (first.notify("old", 1, true).unwrap(), first.session.subscription());
    assert!(asked.is_null() && subscribed(subscription.clone(), "bb").0.submit(&old, 0).is_none());

    let (mut resumed, asked) = subscribed(subscription, "aa");
    resumed.notify("new", 2, true);
    assert_eq!(
        (asked, resumed.submit(&old, 0).unwrap()["params"][1].take()),
        (json!("n"), json!("old"))
    );
    resumed.notify("newer", 3, true);
    assert_eq!(resumed.submit(&old, 0), None);
}

#[test]
fn absurd_values_are_ignored_or_end_the_session() {
    let mut pool = Pool::mining(&CONFIG);
    for difficulty in [json!(0), json!(-1), json!("8"), json!(null)] {
        pool.call("mining.set_difficulty", json!([difficulty]));
    }
    assert_eq!(pool.notices(), ["ignored a difficulty that is not a number above 0"; 4]);
    assert_eq!(pool.notify("a", 0, true).unwrap().difficulty, Difficulty::ONE);

    let mut short = job("b", 0, true);
    short[1] = json!("00");
    pool.call("mining.notify", short);
    assert_eq!(pool.notices(), ["ignored a job with an invalid previous block"]);

    for size in [json!(-1), json!(129), json!(4_000_000_000_u64), json!(1e300), json!(null)] {
        let end = Pool::new(&CONFIG).try_say(json!({ "id": 1, "result": [null, "00", size] }));
        assert_eq!(
            end.unwrap_err().to_string(),
            "the pool sent an extranonce2 size that is not a number from 0 to 128"
        );
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..9_i64).prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "([0-9a-f]{8}){0,8}|\\PC{0,9}|[\\x00-\\x1f]".prop_map(Value::from),
    ];
    leaf.prop_recursive(2, 16, 10, |inner| {
        prop::collection::vec(inner, 0..10).prop_map(Value::from)
    })
}

proptest! {
    #![proptest_config(adit_testing::seeded(500))]

    #[test]
    fn no_input_panics_or_gets_a_control_character_shown(
        logged_in: bool,
        messages in prop::collection::vec((0..9_usize, any_json(), any_json(), any_json(), any::<Vec<u8>>()), 1..30),
    ) {
        let methods = ["mining.notify", "mining.set_difficulty", "mining.set_extranonce", "client.reconnect", "client.show_message", "mining.ping"];
        let mut pool = if logged_in { Pool::mining(&CONFIG) } else { Pool::new(&CONFIG) };
        for (kind, id, a, b, noise) in messages {
            let mut mutant = job("a", 0, false);
            mutant[kind] = a.clone();
            let message = json!({ "id": id, "method": methods.get(kind), "params": a, "result": a, "error": b });
            let ends = [pool.try_say(message), pool.try_call("mining.notify", mutant), pool.session.handle_line(&noise, pool.now)];
            let shown = ends.into_iter().filter_map(Result::err).map(|end| end.to_string()).chain(pool.notices());
            prop_assert!(!shown.collect::<String>().contains(char::is_control));
            prop_assert!(pool.session.live.len() <= jobs::MAX_LIVE_JOBS);
        }
    }
}
