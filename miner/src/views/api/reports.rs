//! What the API tells, under cgminer's names.
//!
//! Clients cut a text reply by position, so each report starts with the fields of cgminer 3.7.2 in its
//! order. adit's own come after them.

use adit_engine::options::Intensity;
use adit_engine::run::{Counts, DeviceStats, Pool, Snapshot, State, Trouble};
use adit_protocol::pow::Target;
use adit_protocol::upstream::Upstream;
use serde_json::{Map, Value, json};
use std::time::Instant;

/// To six decimals, which shows a phone's rate in MH/s. JSON has no infinity.
fn real(value: f64) -> Value {
    json!(if value.is_nan() { 0.0 } else { (value.min(1e300) * 1e6).round() / 1e6 })
}

/// Clients read a whole number into 64 signed bits, so a larger one is cut to fit.
fn whole(value: f64) -> i64 {
    value as i64
}

pub fn yes_or_no(is_so: bool) -> &'static str {
    if is_so { "Y" } else { "N" }
}

fn joined<const N: usize>(parts: [Value; N]) -> Map<String, Value> {
    let fields = |part| if let Value::Object(fields) = part { fields } else { Map::new() };
    parts.into_iter().flat_map(fields).collect()
}

/// Moves the fields that `order` names, with commas between them, to the front.
fn ordered(mut fields: Map<String, Value>, order: &str) -> Value {
    let take = |name| fields.shift_remove_entry(name).expect("each report has cgminer's fields");
    let first: Vec<_> = order.split(',').map(take).collect();
    first.into_iter().chain(fields).collect()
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
        "Best Share": whole(counts.best_share),
        "Last Share Time": counts.last_share.0,
        "Last Share Difficulty": real(counts.last_share.1),
        "Pool Rejected%": real(100.0 * counts.rejected.difficulty / all_difficulty(counts)),
        "Pool Stale%": real(100.0 * counts.stale.difficulty / all_difficulty(counts)),
    })
}

fn log_interval(run: &Snapshot) -> u64 {
    run.rules.status_interval.as_secs().max(1)
}

/// cgminer names the current rate after `--log`.
fn current_rate_name(run: &Snapshot) -> String {
    format!("MHS {}s", log_interval(run))
}

fn work(run: &Snapshot, hashes: u64, rate: f64, counts: &Counts, wrong: u64) -> Value {
    let (average, minutes) =
        (run.stats.rate_of(hashes), run.started.elapsed().as_secs_f64() / 60.0);
    json!({
        "MHS av": real(average / 1e6),
        current_rate_name(run): real(rate / 1e6),
        "MHS 5s": real(rate / 1e6),
        "KHS av": real(average / 1e3),
        "KHS 5s": real(rate / 1e3),
        "Total MH": real(hashes as f64 / 1e6),
        "Hardware Errors": wrong,
        "Utility": real(counts.accepted.shares as f64 / minutes),
        "Work Utility": real(all_difficulty(counts) / minutes),
        "Diff1 Work": whole(all_difficulty(counts).round()),
        "Device Hardware%": real(100.0 * wrong as f64 / (wrong as f64 + all_difficulty(counts))),
        "Device Rejected%": real(100.0 * counts.rejected.difficulty / all_difficulty(counts)),
    })
}

pub fn version() -> Value {
    let miner = concat!("adit ", env!("CARGO_PKG_VERSION"));
    json!({ "CGMiner": "3.7.2", "API": "1.32", "Miner": miner })
}

pub fn summary(run: &Snapshot) -> Value {
    let (stats, pools) = (&run.stats, || run.pools.list.iter());
    let wrong = stats.devices.values().map(|device| device.wrong_results).sum();
    let own = json!({
        "Elapsed": run.started.elapsed().as_secs(),
        "Found Blocks": stats.counts.blocks,
        "Getworks": pools().map(|pool| pool.jobs).sum::<u64>(),
        "Local Work": pools().map(|pool| pool.jobs).sum::<u64>(),
        "Get Failures": pools().map(|pool| pool.losses).sum::<u64>(),
        "Remote Failures": stats.counts.unanswered,
        "Network Blocks": run.blocks_seen,
    });
    let work = work(run, stats.hashes(), stats.rate(), &stats.counts, wrong);
    let order = format!(
        "Elapsed,MHS av,{},Found Blocks,Getworks,Accepted,Rejected,Hardware Errors,Utility,\
         Discarded,Stale,Get Failures,Local Work,Remote Failures,Network Blocks,Total MH,\
         Work Utility,Difficulty Accepted,Difficulty Rejected,Difficulty Stale,Best Share,\
         Device Hardware%,Device Rejected%,Pool Rejected%,Pool Stale%",
        current_rate_name(run)
    );
    ordered(joined([own, work, shares(&stats.counts)]), &order)
}

/// `D` stands for a dynamic intensity, and also for one that adit has chosen.
pub fn intensity(intensity: Option<Intensity>) -> String {
    match intensity {
        Some(Intensity::Bits(bits)) => bits.to_string(),
        _ => "D".into(),
    }
}

/// The API calls the CPU a GPU too.
pub fn device(run: &Snapshot, position: usize, stats: &DeviceStats) -> Value {
    let last_pool = run.pools.list.iter().position(|pool| {
        pool.counts.last_share == stats.counts.last_share && pool.counts.accepted.shares > 0
    });
    let own = json!({
        "GPU": position,
        "Enabled": yes_or_no(!stats.throttle.is_paused),
        "Status": match stats.state {
            State::Starting => "Initialising",
            State::Ready(_) => "Alive",
            State::Off(_) => "Dead",
        },
        "Temperature": real(stats.celsius.unwrap_or(0.0)),
        "Power": real(stats.watts.unwrap_or(0.0)),
        // cgminer gives the same where it cannot read a card.
        "Fan Speed": 0,
        "Fan Percent": 0,
        "GPU Clock": 0,
        "Memory Clock": 0,
        "GPU Voltage": 0,
        "GPU Activity": 0,
        "Powertune": 0,
        "Intensity": intensity(stats.throttle.intensity),
        "Last Share Pool": last_pool.map_or(-1, |pool| pool as i64),
        "Last Valid Work": stats.counts.last_share.0,
        "Device Elapsed": run.started.elapsed().as_secs(),
    });
    let work = work(run, stats.hashes, stats.rate(), &stats.counts, stats.wrong_results);
    let order = format!(
        "GPU,Enabled,Status,Temperature,Fan Speed,Fan Percent,GPU Clock,Memory Clock,GPU Voltage,\
         GPU Activity,Powertune,MHS av,{},Accepted,Rejected,Hardware Errors,Utility,Intensity,\
         Last Share Pool,Last Share Time,Total MH,Diff1 Work,Difficulty Accepted,\
         Difficulty Rejected,Last Share Difficulty,Last Valid Work,Device Hardware%,\
         Device Rejected%,Device Elapsed",
        current_rate_name(run)
    );
    ordered(joined([own, work, shares(&stats.counts)]), &order)
}

fn kind(stats: &DeviceStats) -> &'static str {
    if stats.device.is_cpu() { "CPU" } else { "GPU" }
}

pub fn details(_: &Snapshot, position: usize, stats: &DeviceStats) -> Value {
    let setup = if let State::Ready(setup) = &stats.state { setup } else { "" };
    json!({
        "DEVDETAILS": position,
        "Name": kind(stats),
        "ID": position,
        "Driver": setup.split(' ').next(),
        "Kernel": setup,
        "Model": stats.device.name,
        "Device Path": stats.device.pci_address().unwrap_or_default(),
    })
}

/// The counters that stay at 0 are for kinds of trouble that adit does not tell apart.
pub fn notify(_: &Snapshot, position: usize, stats: &DeviceStats) -> Value {
    let faults = stats.faults;
    json!({
        "NOTIFY": position,
        "Name": kind(stats),
        "ID": position,
        "Last Well": stats.finished_scans.1,
        "Last Not Well": faults.last,
        "Reason Not Well": match (faults.last, faults.was_last_off) {
            (0, _) => "None",
            (_, true) => "Device failed to start",
            (_, false) => "Device comms error",
        },
        "*Thread Fail Init": 0,
        "*Thread Zero Hash": 0,
        "*Thread Fail Queue": 0,
        "*Dev Sick Idle 60s": 0,
        "*Dev Dead Idle 600s": 0,
        "*Dev Nostart": faults.times_off,
        "*Dev Over Heat": stats.throttle.slowdowns,
        "*Dev Thermal Cutoff": stats.throttle.cutoffs,
        "*Dev Comms Error": faults.while_working,
        "*Dev Throttle": 0,
    })
}

/// An item for each device and then for each pool. cgminer's times are those of waits for its queue of
/// work. adit has no such queue, so they are 0.
pub fn stats(run: &Snapshot) -> Vec<Value> {
    let item = |number: usize, id: String, calls: u64| {
        let elapsed = run.started.elapsed().as_secs();
        json!({ "STATS": number, "ID": id, "Elapsed": elapsed, "Calls": calls, "Wait": 0.0, "Max": 0.0, "Min": 0.0 })
    };
    let devices = run.stats.devices.values().enumerate();
    let devices = devices.map(|(at, stats)| item(at, format!("GPU{at}"), stats.finished_scans.0));
    let pools = run.pools.list.iter().enumerate().map(|(number, pool)| {
        let common = item(run.stats.devices.len() + number, format!("POOL{number}"), pool.jobs);
        let own = json!({
            "Pool Calls": pool.jobs,
            "Pool Attempts": pool.jobs + pool.losses,
            "Pool Wait": 0.0,
            "Pool Max": 0.0,
            "Pool Min": 0.0,
            "Pool Av": 0.0,
            "Work Had Roll Time": false,
            "Work Can Roll": false,
            "Work Had Expire": false,
            "Work Roll Time": 0,
            "Work Diff": real(pool.job().map_or(0.0, |job| job.difficulty.get())),
        });
        joined([common, own]).into()
    });
    devices.chain(pools).collect()
}

pub fn pool(run: &Snapshot, number: usize, pool: &Pool) -> Value {
    let is_stratum = matches!(pool.upstream, Upstream::Pool(_));
    let proxy = pool.upstream.transport().and_then(|transport| transport.proxy.as_ref());
    let own = json!({
        "POOL": number,
        "URL": pool.upstream.url(),
        "Status": match (pool.has_work(), pool.health.trouble(Instant::now())) {
            _ if !pool.is_enabled => "Disabled",
            _ if pool.is_waiting() => "Unknown",
            (true, None) => "Alive",
            (true, Some(Trouble::Rejecting)) => "Rejecting",
            _ => "Dead",
        },
        "Priority": run.pools.order.iter().position(|&other| other == number),
        "Quota": pool.quota,
        "Long Poll": "N",
        "Getworks": pool.jobs,
        "Works": pool.jobs,
        "Get Failures": pool.losses,
        "Remote Failures": pool.counts.unanswered,
        "User": pool.upstream.user(),
        "Diff1 Shares": whole(all_difficulty(&pool.counts).round()),
        "Proxy Type": proxy.map_or("", |_| "socks5h:"),
        "Proxy": proxy.map(|proxy| proxy.address.to_string()).unwrap_or_default(),
        "Has Stratum": is_stratum,
        "Stratum Active": is_stratum && run.is_active(number),
        "Stratum URL": if is_stratum { &pool.upstream.address().host } else { "" },
        "Has GBT": pool.upstream.is_node(),
    });
    let order = "POOL,URL,Status,Priority,Quota,Long Poll,Getworks,Accepted,Rejected,Works,Discarded,\
        Stale,Get Failures,Remote Failures,User,Last Share Time,Diff1 Shares,Proxy Type,Proxy,\
        Difficulty Accepted,Difficulty Rejected,Difficulty Stale,Last Share Difficulty,Has Stratum,\
        Stratum Active,Stratum URL,Has GBT,Best Share,Pool Rejected%,Pool Stale%";
    ordered(joined([own, shares(&pool.counts)]), order)
}

/// adit keeps no queue of work, and work ends only when its pool says so.
pub fn config(run: &Snapshot) -> Value {
    json!({
        "GPU Count": run.stats.devices.len(),
        "ASC Count": 0,
        "PGA Count": 0,
        "Pool Count": run.pools.list.len(),
        "ADL": "N",
        "ADL in use": "N",
        "Strategy": run.pools.strategy.name(),
        "Log Interval": log_interval(run),
        "Device Code": "GPU ",
        "OS": std::env::consts::OS,
        "Failover-Only": true,
        "ScanTime": 0,
        "Queue": 0,
        "Expiry": 0,
        "Hotplug": "None",
    })
}

pub fn coin(run: &Snapshot) -> Value {
    let template = run.job().map(|job| &job.template);
    let block = Vec::from_iter(template.iter().flat_map(|template| template.previous_block).rev());
    let difficulty = template
        .map_or(0.0, |template| Target::from_nbits(template.nbits).difficulty().on_node_scale());
    json!({
        "Hash Method": run.algorithm,
        "Current Block Time": template.map_or(0, |template| template.time),
        "Current Block Hash": hex::encode(block),
        "LP": true,
        "Network Difficulty": difficulty,
    })
}
