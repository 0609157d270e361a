//! The engine on a made-up clock, with no device and no socket.

use super::*;
use crate::context::{Report, Status};
use crate::device::Device;
use crate::device_threads::Controls;
use adit_protocol::event::Event as UpstreamEvent;
use adit_protocol::job::Job;
use adit_protocol::puzzle::{Hash, Puzzle};
use adit_protocol::round::{Arrival, Ending, Round};
use adit_protocol::upstream::{Options, Upstream};
use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A run with one device and two pools or exchanges, which ends after two shares or rounds.
fn engine(is_exchange: bool, now: Instant) -> Engine {
    let device = Device { number: 3, name: "cpu".into(), adapters: Vec::new() };
    let rules = Rules {
        block_limit: None,
        block_interval: None,
        strategy: Strategy::Failover(Duration::ZERO),
        share_limit: NonZeroU64::new(2),
        time_limit: Some(Duration::from_secs(60)),
        status_interval: Duration::from_secs(5),
    };
    let controls = Controls { throttles: vec![Arc::default()], ..Controls::default() };
    let mut engine = Engine::new("hash", &[device], controls, rules, now);
    for url in ["a.example:1", "b.example:1"] {
        let upstream =
            Upstream::new(url, Some("u"), None, &Options { is_exchange, ..Options::default() });
        engine.handle_command(
            Command::AddPool { upstream: Box::new(upstream.unwrap()), quota: 1 },
            now,
        );
    }
    engine
}

fn make_ready(engine: &mut Engine, now: Instant) {
    engine.handle_report(3, Report::Status(Status::Ready(String::new())), now);
}

fn connections(engine: &mut Engine) -> usize {
    std::iter::from_fn(|| engine.poll_action())
        .filter(|action| matches!(action, Action::Connect { .. }))
        .count()
}

fn lost() -> UpstreamEvent {
    UpstreamEvent::Lost { why: "gone".into(), retry_in: Duration::ZERO, may_resume: false }
}

fn play_round(engine: &mut Engine, pool: usize, arrival: Arrival, now: Instant) {
    let puzzle = Puzzle { hash: Hash::new(1, 2, b"", 3, 4), max_indices: NonZeroU32::MIN };
    let round = Arc::new(Round::new(puzzle));
    engine.handle_upstream_event(pool, UpstreamEvent::RoundBegun(Arc::clone(&round)), now);
    round.close();
    let bid = round.best();
    let ending = Ending {
        round_id: 1,
        puzzle,
        winning_proof: bid.proof(),
        bid,
        arrival,
        winner: String::new(),
        has_won: false,
    };
    engine.handle_upstream_event(pool, UpstreamEvent::RoundEnded(Box::new(ending)), now);
}

#[test]
fn pools_are_joined_at_once_and_exchanges_when_a_device_is_ready() {
    let now = Instant::now();
    for (is_exchange, expected) in [(false, [2, 0]), (true, [0, 2])] {
        let mut engine = engine(is_exchange, now);
        let before = connections(&mut engine);
        (0..2).for_each(|_| make_ready(&mut engine, now));
        assert_eq!([before, connections(&mut engine)], expected);
    }
}

#[test]
fn a_backup_exchanges_rounds_count_only_while_it_stands_in() {
    let (now, early) = (Instant::now(), Arrival::Early(Duration::ZERO));
    let mut engine = engine(true, now);
    make_ready(&mut engine, now);
    play_round(&mut engine, 0, early, now);
    play_round(&mut engine, 1, early, now);
    engine.handle_upstream_event(0, lost(), now);
    assert!(engine.outcome().is_none() && engine.snapshot().is_active(1));
    play_round(&mut engine, 1, Arrival::Late(Duration::ZERO), now);
    let counts = engine
        .snapshot()
        .pools
        .list
        .iter()
        .map(|pool| (pool.counts.accepted.shares, pool.counts.stale.shares));
    assert_eq!(Vec::from_iter(counts), [(1, 0), (0, 1)]);
    assert!(matches!(engine.outcome(), Some(Ok(AfterRun::Exit))));
}

#[test]
fn a_run_that_got_no_work_fails_when_its_time_is_up() {
    let now = Instant::now();
    for (is_exchange, message) in
        [(false, "got no work from the pool: gone"), (true, "played no round: gone")]
    {
        let mut engine = engine(is_exchange, now);
        make_ready(&mut engine, now + Duration::from_secs(10));
        engine.handle_upstream_event(0, lost(), now);
        engine.handle_tick(now + Duration::from_secs(69));
        assert!(engine.outcome().is_none());
        engine.handle_tick(now + Duration::from_secs(70));
        assert_eq!(engine.outcome().unwrap().unwrap_err().to_string(), message);
    }
}

#[test]
fn commands_show_in_the_next_snapshot_and_stale_ones_change_nothing() {
    let now = Instant::now();
    let mut engine = engine(false, now);
    (0..2).for_each(|pool| {
        engine.handle_upstream_event(pool, UpstreamEvent::Job(Job::example(0, 4, 1.0)), now)
    });
    let before = engine.snapshot().clone();
    for command in [
        Command::SetPaused { device: 3, is_paused: true },
        Command::RemovePool(0),
        // These name what is gone, what never was, and the last pool.
        Command::RemovePool(0),
        Command::PreferPools(vec![0]),
        Command::SetPaused { device: 0, is_paused: false },
        Command::RemovePool(1),
    ] {
        engine.handle_command(command, now);
    }
    let seen = |run: &Snapshot| {
        (run.stats.devices[&3].throttle.is_paused, run.pools.list.len(), run.offers[0].pool)
    };
    assert_eq!([seen(&before), seen(engine.snapshot())], [(false, 2, 0), (true, 1, 1)]);
}

#[test]
fn an_exchange_is_left_outside_the_hours_and_while_it_is_disabled() {
    let now = Instant::now();
    let mut engine = engine(true, now);
    make_ready(&mut engine, now);
    let mut actions = |command| {
        engine.handle_command(command, now);
        let name = |action| match action {
            Action::Connect { pool, .. } => format!("+{pool}"),
            Action::Disconnect(pool) => format!("-{pool}"),
            Action::Reconnect(pool) => format!("~{pool}"),
        };
        std::iter::from_fn(|| engine.poll_action()).map(name).collect::<String>()
    };
    assert_eq!(actions(Command::SetPoolEnabled { pool: 1, is_enabled: false }), "+0+1-1");
    assert_eq!([true, false].map(|is_off| actions(Command::SetOffHours(is_off))), ["-0", "+0"]);
}

#[test]
fn an_exchange_that_begins_no_more_rounds_gives_way_to_the_backup() {
    let (now, early) = (Instant::now(), Arrival::Early(Duration::ZERO));
    let mut engine = engine(true, now);
    make_ready(&mut engine, now);
    play_round(&mut engine, 0, early, now);
    let backup_is_active = [10, 20].map(|seconds| {
        play_round(&mut engine, 1, early, now + Duration::from_secs(seconds));
        engine.handle_tick(now + Duration::from_secs(seconds));
        engine.snapshot().is_active(1)
    });
    assert_eq!(backup_is_active, [false, true]);
}

#[test]
fn a_dead_backup_does_not_fail_a_game_whose_first_round_outlasts_the_time_limit() {
    let now = Instant::now();
    let mut engine = engine(true, now);
    make_ready(&mut engine, now);
    engine.handle_upstream_event(0, UpstreamEvent::Connected(String::new()), now);
    engine.handle_upstream_event(1, lost(), now);
    engine.handle_tick(now + Duration::from_secs(60));
    assert!(matches!(engine.outcome(), Some(Ok(AfterRun::Exit))));
}
