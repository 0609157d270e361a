//! What each parser has to hold to, whatever its input. The targets in `fuzz/` call these, and so do
//! the property tests below.

use crate::cli;
use crate::cli::config::Config;
use crate::views::{Link, api};
use adit_common::text;
use adit_engine::device::Device;
use adit_engine::device_threads::Controls;
use adit_engine::run::{Command, Engine, Rules, Snapshot, Strategy};
use adit_protocol::event::Event;
use adit_protocol::exchange::packet::Packet;
use adit_protocol::job::Share;
use adit_protocol::pow::Digest;
use adit_protocol::stratum;
use adit_protocol::stratum::session::Session;
use adit_protocol::upstream::{Options, Upstream};
use adit_protocol::url::Address;
use serde_json::Value;
use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

/// Whatever lines a pool sends, what is shown is plain text and what is sent back is JSON.
pub fn stratum(bytes: &[u8]) {
    let address = Address { host: "pool.example".into(), port: 1 };
    let (config, now) =
        (stratum::Config::new(address.clone(), "user".into(), "secret".into()), Instant::now());
    let mut session = Session::new(&config, address, false, None, now);
    let is_plain = |text: &str| text::one_line(text) == text;
    for line in bytes.split(|&byte| byte == b'\n') {
        if let Err(end) = session.handle_line(line, now) {
            return assert!(is_plain(&end.to_string()));
        }
        while let Some(event) = session.poll_event() {
            match event {
                Event::Job(job) => {
                    let share = Share {
                        extranonce2: job.extranonce2(1),
                        job,
                        nonce: 0,
                        digest: Digest::from_words([0; 8]),
                        device: 0,
                    };
                    session.handle_share(&share, now);
                }
                Event::Notice(text) => assert!(is_plain(&text) && !text.contains("secret")),
                _ => {}
            }
        }
        while let Some(line) = session.poll_line() {
            assert!(serde_json::from_str::<Value>(&line).is_ok_and(|line| line.is_object()));
        }
    }
}

/// A config that is taken gives only flags that are, and none that is refused.
pub fn config(bytes: &[u8]) {
    static DEFINITION: LazyLock<clap::Command> = LazyLock::new(cli::definition);
    let mut config = Config::default();
    if config.parse(&String::from_utf8_lossy(bytes), &DEFINITION).is_ok() {
        let flags = config.flags.iter().map(|(_, argument)| &**argument);
        let matches = DEFINITION
            .clone()
            .try_get_matches_from(["adit"].into_iter().chain(flags))
            .expect("each flag was checked");
        assert!(matches.subcommand().is_none() && !matches.contains_id("monitor"));
        config
            .pools
            .iter()
            .flat_map(|pool| &pool.url)
            .for_each(|url| drop(url.parse::<adit_protocol::url::Url>()));
    }
}

/// An engine with one device, two pools, and nothing running.
struct IdleEngine(RefCell<Engine>);

impl IdleEngine {
    fn new() -> Self {
        let device = Device { number: 0, name: "a|b,\"c\"=\\".into(), adapters: Vec::new() };
        let controls = Controls { throttles: vec![Default::default()], ..Controls::default() };
        let rules = Rules {
            block_limit: None,
            block_interval: None,
            strategy: Strategy::RoundRobin,
            share_limit: None,
            time_limit: None,
            status_interval: Duration::ZERO,
        };
        let engine = Self(Engine::new("scrypt", &[device], controls, rules, Instant::now()).into());
        let pool = Upstream::new("pool.example:1", Some("a|b"), None, &Options::default())
            .expect("it is a URL");
        (0..2).for_each(|_| {
            engine.send(Command::AddPool { upstream: Box::new(pool.clone()), quota: 1 })
        });
        engine
    }
}

impl Link for IdleEngine {
    fn snapshot(&self) -> Snapshot {
        self.0.borrow().snapshot().clone()
    }

    fn send(&self, command: Command) {
        self.0.borrow_mut().handle_command(command, Instant::now());
    }
}

/// Every request gets one reply in its own form, and one that may only read changes nothing.
pub fn api(bytes: &[u8]) {
    let config = api::Api {
        port: 0,
        rules: Vec::new(),
        description: "adit".into(),
        upstream_options: Options::default(),
        save: None,
    };
    for may_control in [false, true] {
        let engine = IdleEngine::new();
        let reply = api::commands::answer(bytes, may_control, &config, &engine);
        let body = reply.strip_suffix(&[0]).expect("it ends with a zero byte");
        assert!(!body.contains(&0) && !body.contains(&b'\n'));
        assert_eq!(
            serde_json::from_slice::<Value>(body).is_ok(),
            api::wire::Request::parse(bytes).is_json
        );
        let run = engine.snapshot();
        let is_paused = run.stats.devices[&0].throttle.is_paused;
        assert!(may_control || (run.pools.order == [0, 1] && run.ending.is_none() && !is_paused));
    }
}

/// Packets come out the same however the bytes are split, and survive being sent again.
pub fn bitecoin(bytes: &[u8]) {
    let in_pieces = |piece: usize| {
        let (mut received, mut results) = (Vec::new(), Vec::new());
        for piece in bytes.chunks(piece) {
            received.extend(piece);
            while let Some(result) = Packet::decode(&mut received).transpose() {
                results.push(result);
                if results.last().is_some_and(Result::is_err) {
                    return results;
                }
            }
        }
        results
    };
    let results = in_pieces(usize::MAX);
    assert_eq!(results, in_pieces(3));
    for packet in results.into_iter().flatten() {
        assert_eq!(Packet::decode(&mut packet.encode(1)), Ok(Some(packet)));
    }
}

#[cfg(test)]
mod tests {
    use adit_testing::seeded;
    use proptest::prelude::*;
    use proptest::sample::Index;

    /// One of the files in a target's folder of seeds, with some bytes changed, added or dropped.
    fn damaged(target: &str) -> impl Strategy<Value = Vec<u8>> {
        let folder =
            std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds").join(target);
        let mut seeds: Vec<_> = folder
            .read_dir()
            .unwrap()
            .map(|file| std::fs::read(file.unwrap().path()).unwrap())
            .collect();
        seeds.sort();
        let piece = prop_oneof![
            prop::collection::vec(any::<u8>(), 0..3),
            "[-0-9e.]{1,12}|null|true|[\\[\\]{}\",:|]".prop_map(String::into_bytes),
        ];
        let edits = prop::collection::vec((any::<Index>(), 0..4_usize, piece), 0..4);
        (prop::sample::select(seeds), edits).prop_map(|(mut bytes, edits)| {
            for (place, length, piece) in edits {
                let start = place.index(bytes.len() + 1);
                bytes.splice(start..bytes.len().min(start + length), piece);
            }
            bytes
        })
    }

    proptest! {
        #![proptest_config(seeded(1000))]

        #[test]
        fn bitecoin(bytes in damaged("bitecoin")) {
            super::bitecoin(&bytes);
        }

        #[test]
        fn stratum(bytes in damaged("stratum")) {
            super::stratum(&bytes);
        }

        #[test]
        fn config(bytes in damaged("config")) {
            super::config(&bytes);
        }

        #[test]
        fn api(bytes in damaged("api")) {
            super::api(&bytes);
        }
    }
}
