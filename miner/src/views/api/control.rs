//! The API's commands that change the run. Codes and messages are those of cgminer 3.7.2.

use super::config::Api;
use super::wire::Reply;
use crate::views::summary::Summary;
use adit_engine::options::Intensity;
use adit_engine::run::Command;
use adit_engine::run::{DeviceStats, Pool, Snapshot};
use adit_protocol::upstream::Upstream;
use std::path::Path;
use std::time::Instant;
use tracing::info;

pub const MAX_POOLS: usize = 64;

/// What a client's command comes to: commands for the engine, and the reply.
pub struct Change {
    pub commands: Vec<Command>,
    pub reply: Reply,
}

/// Takes a command's parameter. If there is nothing to change, the error is the reply.
pub type Control = fn(&str, &Snapshot, &Api) -> Result<Change, Reply>;

fn change(command: Command, reply: Reply) -> Result<Change, Reply> {
    Ok(Change { commands: vec![command], reply })
}

pub fn find(name: &str) -> Option<Control> {
    Some(match name {
        "privileged" => |_, _, _| Err(Reply::success(46, "Privileged access OK")),
        "switchpool" => switch_pool,
        "enablepool" => enable_pool,
        "disablepool" => disable_pool,
        "poolpriority" => set_priorities,
        "addpool" => add_pool,
        "removepool" => remove_pool,
        "gpuenable" => |parameter, run, _| set_paused(parameter, run, false),
        "gpudisable" => |parameter, run, _| set_paused(parameter, run, true),
        "gpuintensity" => set_intensity,
        "zero" => zero,
        "save" => save,
        _ => return None,
    })
}

/// `text` as a number below `count`. The codes are for one that is missing, and one out of range.
fn number(text: &str, count: usize, codes: [u32; 2], names: [&str; 2]) -> Result<usize, Reply> {
    let (text, last) = (text.trim(), count.saturating_sub(1));
    if text.is_empty() {
        return Err(Reply::error(codes[0], format!("Missing {} id parameter", names[0])));
    }
    let shown = text.parse().map_or(String::new(), |number: i64| format!(" {number}"));
    let invalid = format!("Invalid {} id{shown} - range is 0 - {last}", names[1]);
    text.parse().ok().filter(|&number| number < count).ok_or(Reply::error(codes[1], invalid))
}

/// The API counts the devices in use from 0.
pub fn device<'r>(text: &str, run: &'r Snapshot) -> Result<(usize, &'r DeviceStats), Reply> {
    let position = number(text, run.stats.devices.len(), [15, 1], ["device", "GPU"])?;
    Ok((position, run.stats.devices.values().nth(position).expect("it is in range")))
}

/// A pool's number, and its name in a message.
fn pool(text: &str, run: &Snapshot) -> Result<(usize, String), Reply> {
    let number = number(text, run.pools.list.len(), [25, 26], ["pool", "pool"])?;
    Ok((number, format!("{number}:'{}'", run.pools.list[number].upstream.url())))
}

fn switch_pool(parameter: &str, run: &Snapshot, _: &Api) -> Result<Change, Reply> {
    let (number, name) = pool(parameter, run)?;
    let pool = run.pools.list[number].id;
    let commands =
        vec![Command::SetPoolEnabled { pool, is_enabled: true }, Command::PreferPools(vec![pool])];
    Ok(Change { commands, reply: Reply::success(27, format!("Switching to pool {name}")) })
}

fn enable_pool(parameter: &str, run: &Snapshot, _: &Api) -> Result<Change, Reply> {
    let (number, name) = pool(parameter, run)?;
    if run.pools.list[number].is_enabled {
        return Err(Reply::info(49, format!("Pool {name} already enabled")));
    }
    let command = Command::SetPoolEnabled { pool: run.pools.list[number].id, is_enabled: true };
    change(command, Reply::success(47, format!("Enabling pool {name}")))
}

fn is_last_enabled(number: usize, run: &Snapshot) -> bool {
    run.pools.list.iter().enumerate().all(|(other, pool)| other == number || !pool.is_enabled)
}

fn disable_pool(parameter: &str, run: &Snapshot, _: &Api) -> Result<Change, Reply> {
    let (number, name) = pool(parameter, run)?;
    if !run.pools.list[number].is_enabled {
        return Err(Reply::info(50, format!("Pool {name} already disabled")));
    } else if is_last_enabled(number, run) {
        return Err(Reply::error(51, format!("Cannot disable last active pool {name}")));
    }
    let command = Command::SetPoolEnabled { pool: run.pools.list[number].id, is_enabled: false };
    change(command, Reply::success(48, format!("Disabling pool {name}")))
}

fn set_priorities(parameter: &str, run: &Snapshot, _: &Api) -> Result<Change, Reply> {
    let mut order = Vec::new();
    for text in parameter.trim_end_matches(',').split(',') {
        let (number, _) = pool(text, run)?;
        if order.contains(&number) {
            return Err(Reply::error(74, format!("Duplicate pool specified {number}")));
        }
        order.push(number);
    }
    let ids = order.into_iter().map(|number| run.pools.list[number].id);
    change(Command::PreferPools(ids.collect()), Reply::success(73, "Changed pool priorities"))
}

/// No reply repeats the parameter, since it holds a password.
fn add_pool(parameter: &str, run: &Snapshot, api: &Api) -> Result<Change, Reply> {
    if parameter.is_empty() {
        return Err(Reply::error(52, "Missing addpool details"));
    } else if run.pools.list.len() >= MAX_POOLS {
        return Err(Reply::error(54, format!("Reached maximum number of pools ({MAX_POOLS})")));
    }
    // A backslash keeps a comma inside its field.
    let fields = parameter.replace("\\\\", "\u{1}").replace("\\,", "\u{2}");
    let unescaped = |field: &str| field.replace('\u{1}', "\\").replace('\u{2}', ",");
    let fields: Vec<_> = fields.splitn(3, ',').map(unescaped).collect();
    let [url, user, password] = &fields[..] else {
        return Err(Reply::error(53, "Invalid addpool details: it takes URL,USER,PASSWORD"));
    };
    let upstream = Upstream::new(url, Some(user), Some(password), &api.upstream_options)
        .map_err(|why| Reply::error(53, format!("Invalid addpool details: {why:#}")))?;
    let reply = Reply::success(55, format!("Added pool '{}'", upstream.url()));
    change(Command::AddPool { upstream: Box::new(upstream), quota: 1 }, reply)
}

/// The pool in use can go only if another can take over.
fn remove_pool(parameter: &str, run: &Snapshot, _: &Api) -> Result<Change, Reply> {
    let (number, name) = pool(parameter, run)?;
    let has_future =
        |(other, pool): (usize, &Pool)| other != number && pool.is_enabled && !pool.has_given_up;
    if run.pools.list.len() == 1 {
        return Err(Reply::error(66, format!("Cannot remove last pool {name}")));
    } else if !run.pools.list.iter().enumerate().any(has_future)
        || run.is_active(number) && !run.pools.has_backup_for(number, Instant::now())
    {
        return Err(Reply::error(67, format!("Cannot remove active pool {name}")));
    }
    change(
        Command::RemovePool(run.pools.list[number].id),
        Reply::success(68, format!("Removed pool {name}")),
    )
}

fn set_paused(parameter: &str, run: &Snapshot, is_paused: bool) -> Result<Change, Reply> {
    let (position, stats) = device(parameter, run)?;
    let reply = |code, what| Reply::info(code, format!("GPU {position} {what}"));
    let command = Command::SetPaused { device: stats.device.number, is_paused };
    match (stats.throttle.is_paused, is_paused) {
        (false, false) => Err(reply(2, "already enabled")),
        (true, true) => Err(reply(3, "already disabled")),
        (true, false) => change(command, reply(5, "sent enable message")),
        (false, true) => change(command, reply(12, "set disable flag")),
    }
}

fn set_intensity(parameter: &str, run: &Snapshot, _: &Api) -> Result<Change, Reply> {
    if !parameter.is_empty() && !parameter.contains(',') {
        return Err(Reply::error(28, "Missing comma after GPU number"));
    }
    let (id, value) = parameter.split_once(',').unwrap_or_default();
    let ((position, stats), value) = (device(id, run)?, value.trim());
    let intensity = match value.parse() {
        Ok(bits @ 8..=20) => Intensity::Bits(bits),
        _ if value.starts_with(['d', 'D']) => Intensity::Dynamic,
        _ => {
            let message = format!("Invalid intensity ({value}) - must be 'D' or range 8 - 20");
            return Err(Reply::error(31, message));
        }
    };
    let command = Command::SetIntensity { device: stats.device.number, intensity };
    let shown = super::reports::intensity(Some(intensity));
    change(command, Reply::info(32, format!("GPU {position} set new intensity to {shown}")))
}

/// The parameter is `all` or `bestshare`, and then whether to log the summary first.
fn zero(parameter: &str, run: &Snapshot, _: &Api) -> Result<Change, Reply> {
    let (which, with_summary) = parameter.split_once(',').unwrap_or((parameter, ""));
    if parameter.is_empty() {
        return Err(Reply::error(94, "Missing zero parameters"));
    } else if with_summary.is_empty() {
        return Err(Reply::error(75, "Missing parameter: true/false"));
    }
    let (name, command) = match &*which.to_lowercase() {
        "all" => ("All", Command::ZeroCounts),
        "bestshare" => ("BestShare", Command::ZeroBestShare),
        _ => return Err(Reply::error(95, format!("Invalid zero parameter '{which}'"))),
    };
    let reply = if with_summary.starts_with(['t', 'T']) {
        Summary(run).to_string().lines().for_each(|line| info!("{line}"));
        Reply::success(96, format!("Zeroed {name} stats with summary"))
    } else if with_summary.starts_with(['f', 'F']) {
        Reply::success(97, format!("Zeroed {name} stats without summary"))
    } else {
        return Err(Reply::error(76, "Invalid parameter should be true or false"));
    };
    change(command, reply)
}

fn save(parameter: &str, _: &Snapshot, api: &Api) -> Result<Change, Reply> {
    let save = api.save.as_ref().ok_or(Reply::error(43, "A demo has no settings to save"))?;
    let path =
        save(Some(Path::new(parameter)).filter(|_| !parameter.is_empty())).map_err(|why| {
            Reply::error(43, format!("Can't open or create save file '{parameter}': {why:#}"))
        })?;
    let reply = Reply::success(44, format!("Configuration saved to file '{}'", path.display()));
    Ok(Change { commands: Vec::new(), reply })
}
