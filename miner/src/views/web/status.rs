//! `/api/status`: all that the page shows, as JSON.

use super::headline::{Headline, why_held_back};
use super::history::History;
use super::rig::{PoolView, Task, View, sentence};
use crate::net::block_folder;
use crate::output::log;
use crate::views::wording;
use adit_common::system::unix_time;
use adit_common::text;
use adit_engine::device::{Device, Probe};
use adit_engine::run::{self, AuxChain, Counts, Pool, Snapshot, Trouble};
use adit_engine::sensors::Place;
use adit_gpu::Driver;
use serde_json::{Value, json};
use std::time::Instant;

pub fn hashrate(view: &View) -> f64 {
    view.run.as_ref().map_or(0.0, |run| run.stats.rate())
}

/// The temperature of the hottest device, or else that of the battery.
pub fn celsius(view: &View) -> Option<f64> {
    let devices = view.inventory.iter().flat_map(|inventory| &inventory.devices);
    let own = devices.filter_map(|device| view.readings.celsius(&device.sensor_place()));
    own.reduce(f64::max).or(view.readings.celsius(&Place::Battery))
}

pub fn json(view: &View, history: &History, may_control: bool) -> Value {
    let (Headline { state, sentence }, run) = (Headline::of(view), view.run.as_ref());
    let (devices, probes) = match &view.inventory {
        Some(inventory) => (&inventory.devices[..], &inventory.probes[..]),
        None => Default::default(),
    };
    let battery = view.readings.battery.map(|battery| {
        let celsius = view.readings.celsius(&Place::Battery);
        json!({ "charge_percent": battery.percent, "is_plugged": battery.is_plugged, "celsius": celsius })
    });
    let defaults = view.default_limits;
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "time": unix_time(),
        "state": state,
        "sentence": sentence,
        "task": match view.task {
            Task::Idle => json!("idle"),
            Task::Mine => json!("mine"),
            Task::Tool(tool) => json!(tool),
        },
        "is_paused": run.is_some_and(|run| run.stats.devices.values().any(|device| device.throttle.is_paused)),
        "algorithm": view.algorithm,
        "hashes_per_second": hashrate(view),
        "hashes": run.map_or(0, |run| run.stats.hashes()),
        "celsius": celsius(view),
        "shares": shares(view.counts),
        "blocks": view.counts.blocks,
        "is_solo": !view.pools.is_empty() && view.pools.iter().all(|pool| !pool.payout.is_empty()),
        "reward": reward(&view.counts),
        "aux_chains": Value::from_iter(run.iter().flat_map(|run| &run.aux_chains).map(aux_json)),
        "waiting_blocks": block_folder::count_overdue(&view.block_folder),
        "pools": Value::from_iter(view.pools.iter().map(|pool| pool_json(pool, run))),
        "devices": Value::from_iter(devices.iter().map(|device| device_json(device, view))),
        "drivers": drivers(probes),
        "battery": battery,
        "limits": view.limits,
        "default_limits": { "temp_target": defaults.target, "temp_cutoff": defaults.cutoff, "min_charge": defaults.min_charge },
        "report": view.report,
        "config": view.config.as_ref().map(|path| path.display().to_string()),
        "has_unsaved_changes": view.has_unsaved_changes,
        "is_in_app": view.is_in_app,
        "may_control": may_control,
        "history": history.json(),
        "log": log::recent(),
    })
}

fn shares(Counts { accepted, rejected, stale, best_share, .. }: Counts) -> Value {
    json!({ "accepted": accepted.shares, "rejected": rejected.shares, "stale": stale.shares, "best": best_share })
}

/// Amounts are decimal text, which no reader rounds.
fn reward(counts: &Counts) -> Option<Value> {
    let total = counts.prizes?;
    let (coins, fees) = (total.reward.to_string(), total.fees.map(|fees| fees.to_string()));
    Some(
        json!({ "coins": coins, "fees": fees, "matures_at": total.matures_at, "sentence": wording::earnings(counts) }),
    )
}

fn aux_json(chain: &AuxChain) -> Value {
    json!({
        "url": format!("http://{}", chain.node),
        "chain_id": chain.work.as_ref().map(|work| work.chain_id),
        "difficulty": chain.work.as_ref().map(|work| work.target.difficulty().on_node_scale()),
        "problem": chain.problem.as_deref().map(sentence),
        "blocks": shares(chain.counts),
        "reward": reward(&chain.counts),
    })
}

fn pool_state(pool: &Pool, is_active: bool) -> (&'static str, Option<String>) {
    match pool.health.trouble(Instant::now()) {
        _ if !pool.is_enabled => ("off", None),
        _ if pool.has_only_aux_work() => ("down", pool.last_loss.clone()),
        _ if is_active && pool.has_work() => ("mining", None),
        Some(Trouble::Rejecting) => ("down", Some("it refuses every share".into())),
        Some(Trouble::Stalled) => ("down", Some("it has stopped answering".into())),
        None if pool.has_work() => ("ready", None),
        None if pool.is_waiting() => ("idle", None),
        None if pool.last_loss.is_some() => ("down", pool.last_loss.clone()),
        None => ("connecting", None),
    }
}

fn pool_json(view: &PoolView, run: Option<&Snapshot>) -> Value {
    let live = run.and_then(|run| {
        let number = run.pools.number_of(view.id_in_run?)?;
        Some((&run.pools.list[number], run.is_active(number)))
    });
    let (state, problem) = match live {
        Some((pool, is_active)) => pool_state(pool, is_active),
        None if view.flaw.is_some() => ("off", view.flaw.clone()),
        None => ("idle", None),
    };
    json!({
        "id": view.id,
        "url": view.url,
        "user": view.user,
        "payout": view.payout,
        "state": state,
        "problem": problem.as_deref().map(sentence),
        "difficulty": live.and_then(|(pool, _)| wording::difficulty(pool)),
        "shares": live.map(|(pool, _)| shares(pool.counts)),
    })
}

fn device_json(device: &Device, view: &View) -> Value {
    let stats = view.run.as_ref().and_then(|run| run.stats.devices.get(&device.number));
    let is_on = view.devices_on.contains(&device.number);
    let (state, detail) = match stats.map(|stats| (&stats.state, &stats.throttle)) {
        None => (if is_on { "idle" } else { "off" }, None),
        Some((run::State::Starting, _)) => ("starting", None),
        Some((run::State::Off(cause), _)) => ("failed", Some(sentence(cause))),
        Some((run::State::Ready(setup), throttle)) => {
            let state = if throttle.duty() == 0.0 { "paused" } else { "ready" };
            (state, Some(why_held_back(throttle).map_or(setup.clone(), sentence)))
        }
    };
    let drivers = (device.adapters.iter())
        .map(|adapter| json!({ "backend": adapter.backend(), "driver": adapter.driver_version }));
    let place = device.sensor_place();
    json!({
        "number": device.number,
        "name": device.name,
        "kind": device.kind().map_or(json!("cpu"), |kind| json!(kind)),
        "backends": Value::from_iter(drivers),
        "is_on": is_on,
        "state": state,
        "detail": detail,
        "hashes_per_second": stats.map_or(0.0, |stats| stats.rate()),
        "wrong_results": stats.map_or(0, |stats| stats.wrong_results),
        "celsius": view.readings.celsius(&place),
        "watts": view.readings.watts(&place),
    })
}

/// A phone has dozens of places for an OpenCL library. The empty ones are left out, unless all are empty.
fn drivers(probes: &[Probe]) -> Value {
    let library = |probe: &Probe| match &probe.driver {
        Driver::OpenCl { library } => Some(text::one_line(library)),
        Driver::Wgpu(_) => None,
    };
    let entry = |probe: &Probe| {
        json!({
            "backend": probe.driver.backend(),
            "library": library(probe).filter(|_| !probe.is_not_found()),
            "devices": probe.result.as_ref().map_or(0, Vec::len),
            "error": probe.result.as_ref().err().map(ToString::to_string),
            "remarks": probe.remarks,
        })
    };
    let opencl = || probes.iter().filter(|probe| library(probe).is_some());
    let absent = opencl().next().filter(|_| opencl().all(Probe::is_not_found));
    let is_shown = |probe: &&Probe| library(probe).is_none() || !probe.is_not_found();
    probes.iter().filter(is_shown).chain(absent).map(entry).collect()
}
