//! What the API tells, under cgminer's names.

use crate::mining::{Counts, DeviceTally, Pool, Rig, State};
use crate::pow::Target;
use crate::upstream::Upstream;
use serde_json::{Map, Value, json};

/// To six decimals, which shows a phone's rate in MH/s. JSON has no infinity.
fn real(value: f64) -> Value {
    json!(if value.is_nan() { 0.0 } else { (value.min(1e300) * 1e6).round() / 1e6 })
}

fn joined<const N: usize>(parts: [Value; N]) -> Value {
    Value::from_iter(
        parts
            .into_iter()
            .flat_map(|part| if let Value::Object(fields) = part { fields } else { Map::new() }),
    )
}

fn all_difficulty(counts: &Counts) -> f64 {
    counts.accepted.difficulty + counts.rejected.difficulty + counts.stale.difficulty
}

fn shares(counts: &Counts) -> Value {
    json!({
        "Accepted": counts.accepted.shares,
        "Rejected": counts.rejected.shares,
        "Stale": counts.stale.shares,
        "Discarded": counts.discarded,
        "Difficulty Accepted": real(counts.accepted.difficulty),
        "Difficulty Rejected": real(counts.rejected.difficulty),
        "Difficulty Stale": real(counts.stale.difficulty),
        "Best Share": counts.best_share as u64,
        "Last Share Time": counts.last_share.0,
        "Last Share Difficulty": real(counts.last_share.1),
        "Pool Rejected%": real(100.0 * counts.rejected.difficulty / all_difficulty(counts)),
        "Pool Stale%": real(100.0 * counts.stale.difficulty / all_difficulty(counts)),
    })
}

fn work(rig: &Rig, hashes: u64, rate: f64, counts: &Counts, wrong: u64) -> Value {
    let (average, minutes) =
        (rig.tally.rate_of(hashes), rig.started.elapsed().as_secs_f64() / 60.0);
    json!({
        "MHS av": real(average / 1e6),
        "MHS 5s": real(rate / 1e6),
        "KHS av": real(average / 1e3),
        "KHS 5s": real(rate / 1e3),
        "Total MH": real(hashes as f64 / 1e6),
        "Hardware Errors": wrong,
        "Utility": real(counts.accepted.shares as f64 / minutes),
        "Work Utility": real(all_difficulty(counts) / minutes),
        "Diff1 Work": real(all_difficulty(counts)),
        "Device Hardware%": real(100.0 * wrong as f64 / (wrong as f64 + all_difficulty(counts))),
        "Device Rejected%": real(100.0 * counts.rejected.difficulty / all_difficulty(counts)),
    })
}

pub fn summary(rig: &Rig) -> Value {
    let (tally, pools) = (&rig.tally, || rig.pools.list.iter());
    let wrong = tally.devices.values().map(|device| device.wrong_results).sum();
    let rest = json!({
        "Found Blocks": tally.counts.blocks,
        "Getworks": pools().map(|pool| pool.jobs).sum::<u64>(),
        "Local Work": pools().map(|pool| pool.jobs).sum::<u64>(),
        "Get Failures": pools().map(|pool| pool.losses).sum::<u64>(),
        "Remote Failures": tally.counts.unanswered,
        "Network Blocks": rig.report.blocks_seen,
    });
    joined([
        json!({ "Elapsed": rig.started.elapsed().as_secs() }),
        work(rig, tally.hashes(), tally.rate(), &tally.counts, wrong),
        shares(&tally.counts),
        rest,
    ])
}

/// The API counts the devices in use from 0, and calls the CPU a GPU too.
pub fn device(rig: &Rig, position: usize, tally: &DeviceTally) -> Value {
    let (celsius, watts) = rig.readings(tally);
    let identity = json!({
        "GPU": position,
        "Enabled": if tally.throttle.is_paused() { "N" } else { "Y" },
        "Status": match tally.state {
            State::Starting => "Initialising",
            State::Ready(_) => "Alive",
            State::Off => "Dead",
        },
        "Temperature": real(celsius.unwrap_or(0.0)),
        "Power": real(watts.unwrap_or(0.0)),
    });
    // cgminer gives the same where it cannot read a card.
    let unread = [
        "Fan Speed",
        "Fan Percent",
        "GPU Clock",
        "Memory Clock",
        "GPU Voltage",
        "GPU Activity",
        "Powertune",
    ];
    let last_pool = rig.pools.list.iter().position(|pool| {
        pool.counts.last_share == tally.counts.last_share && pool.counts.accepted.shares > 0
    });
    let rest = json!({
        "Intensity": "D",
        "Last Share Pool": last_pool.map_or(-1, |pool| pool as i64),
        "Last Valid Work": tally.counts.last_share.0,
        "Device Elapsed": rig.started.elapsed().as_secs(),
    });
    joined([
        identity,
        Value::from_iter(unread.map(|name| (name, 0))),
        work(rig, tally.hashes, tally.rate(), &tally.counts, tally.wrong_results),
        shares(&tally.counts),
        rest,
    ])
}

pub fn details(position: usize, tally: &DeviceTally) -> Value {
    let setup = if let State::Ready(setup) = &tally.state { setup } else { "" };
    json!({
        "DEVDETAILS": position,
        "Name": if tally.device.is_cpu() { "CPU" } else { "GPU" },
        "ID": position,
        "Driver": setup.split(' ').next(),
        "Kernel": setup,
        "Model": tally.device.name,
    })
}

pub fn pool(rig: &Rig, number: usize, pool: &Pool) -> Value {
    let is_node = matches!(pool.upstream, Upstream::Node(_));
    let identity = json!({
        "POOL": number,
        "URL": pool.upstream.url(),
        "Status": if !pool.is_enabled { "Disabled" } else if pool.job().is_some() { "Alive" } else { "Dead" },
        "Priority": rig.pools.order.iter().position(|&other| other == number),
        "Quota": pool.quota,
        "Long Poll": if is_node { "Y" } else { "N" },
        "Getworks": pool.jobs,
        "Works": pool.jobs,
        "Get Failures": pool.losses,
        "Remote Failures": pool.counts.unanswered,
        "User": pool.upstream.user(),
        "Diff1 Shares": real(all_difficulty(&pool.counts)),
        "Has Stratum": !is_node,
        "Stratum Active": !is_node && rig.is_active(number),
        "Stratum URL": if is_node { "" } else { &pool.upstream.address().host },
        "Has GBT": is_node,
    });
    joined([identity, shares(&pool.counts)])
}

pub fn config(rig: &Rig) -> Value {
    json!({
        "GPU Count": rig.tally.devices.len(),
        "ASC Count": 0,
        "PGA Count": 0,
        "Pool Count": rig.pools.list.len(),
        "Strategy": rig.pools.strategy.name(),
        "Log Interval": 5,
        "Device Code": "GPU ",
        "OS": std::env::consts::OS,
        "Failover-Only": true,
    })
}

pub fn coin(rig: &Rig) -> Value {
    let template = rig.offers.first().map(|offer| &offer.job.template);
    let block = Vec::from_iter(template.iter().flat_map(|template| template.previous_block).rev());
    let difficulty =
        template.map_or(0.0, |template| Target::from_nbits(template.nbits).difficulty().get());
    json!({
        "Hash Method": "scrypt",
        "Current Block Time": template.map_or(0, |template| template.time),
        "Current Block Hash": hex::encode(block),
        "LP": true,
        "Network Difficulty": real(difficulty),
    })
}
