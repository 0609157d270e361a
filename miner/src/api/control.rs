//! The API's commands that change the rig. Codes and messages are those of cgminer 3.7.2.

use super::wire::Reply;
use crate::device::options::Intensity;
use crate::log;
use crate::mining::{DeviceStats, Pool, Rig};
use adit_protocol::upstream::Upstream;
use std::time::Instant;

const MAX_POOLS: usize = 64;

/// It takes the parameter, and fails with the reply if it has changed nothing.
pub type Control = fn(&str, &mut Rig) -> Result<Reply, Reply>;

pub fn find(name: &str) -> Option<Control> {
    Some(match name {
        "privileged" => |_, _| Err(Reply::success(46, "Privileged access OK")),
        "switchpool" => switch_pool,
        "enablepool" => enable_pool,
        "disablepool" => disable_pool,
        "poolpriority" => set_priorities,
        "addpool" => add_pool,
        "removepool" => remove_pool,
        "gpuenable" => |parameter, rig| set_paused(parameter, rig, false),
        "gpudisable" => |parameter, rig| set_paused(parameter, rig, true),
        "gpuintensity" => set_intensity,
        "zero" => zero,
        _ => return None,
    })
}

pub fn run(control: Control, parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    let reply = control(parameter, rig)?;
    log::line(format_args!("API: {}", reply.message));
    rig.schedule();
    Ok(reply)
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
pub fn device<'r>(text: &str, rig: &'r Rig) -> Result<(usize, &'r DeviceStats), Reply> {
    let position = number(text, rig.stats.devices.len(), [15, 1], ["device", "GPU"])?;
    Ok((position, rig.stats.devices.values().nth(position).expect("it is in range")))
}

/// A pool's number, and its name in a message.
fn pool(text: &str, rig: &Rig) -> Result<(usize, String), Reply> {
    let number = number(text, rig.pools.list.len(), [25, 26], ["pool", "pool"])?;
    Ok((number, format!("{number}:'{}'", rig.pools.list[number].upstream.url())))
}

fn switch_pool(parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    let (number, name) = pool(parameter, rig)?;
    rig.pools.list[number].is_enabled = true;
    rig.pools.prefer(&[number], Instant::now());
    Ok(Reply::success(27, format!("Switching to pool {name}")))
}

fn enable_pool(parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    let (number, name) = pool(parameter, rig)?;
    if std::mem::replace(&mut rig.pools.list[number].is_enabled, true) {
        return Err(Reply::info(49, format!("Pool {name} already enabled")));
    }
    Ok(Reply::success(47, format!("Enabling pool {name}")))
}

fn is_last_enabled(number: usize, rig: &Rig) -> bool {
    rig.pools.list.iter().enumerate().all(|(other, pool)| other == number || !pool.is_enabled)
}

fn disable_pool(parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    let (number, name) = pool(parameter, rig)?;
    if !rig.pools.list[number].is_enabled {
        return Err(Reply::info(50, format!("Pool {name} already disabled")));
    } else if is_last_enabled(number, rig) {
        return Err(Reply::error(51, format!("Cannot disable last active pool {name}")));
    }
    rig.pools.list[number].is_enabled = false;
    Ok(Reply::success(48, format!("Disabling pool {name}")))
}

fn set_priorities(parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    let mut order = Vec::new();
    for text in parameter.trim_end_matches(',').split(',') {
        let (number, _) = pool(text, rig)?;
        if order.contains(&number) {
            return Err(Reply::error(74, format!("Duplicate pool specified {number}")));
        }
        order.push(number);
    }
    rig.pools.prefer(&order, Instant::now());
    Ok(Reply::success(73, "Changed pool priorities"))
}

/// No reply repeats the parameter, since it holds a password.
fn add_pool(parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    if parameter.is_empty() {
        return Err(Reply::error(52, "Missing addpool details"));
    } else if rig.pools.list.len() >= MAX_POOLS {
        return Err(Reply::error(54, format!("Reached maximum number of pools ({MAX_POOLS})")));
    }
    // A backslash keeps a comma inside its field.
    let fields = parameter.replace("\\\\", "\u{1}").replace("\\,", "\u{2}");
    let unescaped = |field: &str| field.replace('\u{1}', "\\").replace('\u{2}', ",");
    let fields: Vec<_> = fields.splitn(3, ',').map(unescaped).collect();
    let [url, user, password] = &fields[..] else {
        return Err(Reply::error(53, "Invalid addpool details: it takes URL,USER,PASSWORD"));
    };
    let upstream = Upstream::new(url, Some(user), Some(password), &rig.options)
        .map_err(|why| Reply::error(53, format!("Invalid addpool details: {why:#}")))?;
    let reply = Reply::success(55, format!("Added pool '{}'", upstream.url()));
    rig.pools.add(upstream, 1);
    Ok(reply)
}

/// The pool in use can go only if another can take over.
fn remove_pool(parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    let (number, name) = pool(parameter, rig)?;
    let has_future =
        |(other, pool): (usize, &Pool)| other != number && pool.is_enabled && !pool.has_given_up;
    if rig.pools.list.len() == 1 {
        return Err(Reply::error(66, format!("Cannot remove last pool {name}")));
    } else if !rig.pools.list.iter().enumerate().any(has_future)
        || rig.is_active(number) && !rig.pools.has_backup_for(number, Instant::now())
    {
        return Err(Reply::error(67, format!("Cannot remove active pool {name}")));
    }
    rig.pools.remove(number);
    Ok(Reply::success(68, format!("Removed pool {name}")))
}

fn set_paused(parameter: &str, rig: &mut Rig, is_paused: bool) -> Result<Reply, Reply> {
    let (position, stats) = device(parameter, rig)?;
    let reply = |code, what| Reply::info(code, format!("GPU {position} {what}"));
    let was_paused = stats.throttle.is_paused();
    stats.throttle.set_paused(is_paused);
    match (was_paused, is_paused) {
        (false, false) => Err(reply(2, "already enabled")),
        (true, true) => Err(reply(3, "already disabled")),
        (true, false) => Ok(reply(5, "sent enable message")),
        (false, true) => Ok(reply(12, "set disable flag")),
    }
}

fn set_intensity(parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    if !parameter.is_empty() && !parameter.contains(',') {
        return Err(Reply::error(28, "Missing comma after GPU number"));
    }
    let (id, value) = parameter.split_once(',').unwrap_or_default();
    let ((position, stats), value) = (device(id, rig)?, value.trim());
    let intensity = match value.parse() {
        Ok(bits @ 8..=20) => Intensity::Bits(bits),
        _ if value.starts_with(['d', 'D']) => Intensity::Dynamic,
        _ => {
            let message = format!("Invalid intensity ({value}) - must be 'D' or range 8 - 20");
            return Err(Reply::error(31, message));
        }
    };
    stats.throttle.set_intensity(Some(intensity));
    let shown = super::reports::intensity(stats);
    Ok(Reply::info(32, format!("GPU {position} set new intensity to {shown}")))
}

/// The parameter is `all` or `bestshare`, and then whether to log the summary first.
fn zero(parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    let (which, with_summary) = parameter.split_once(',').unwrap_or((parameter, ""));
    if parameter.is_empty() {
        return Err(Reply::error(94, "Missing zero parameters"));
    } else if with_summary.is_empty() {
        return Err(Reply::error(75, "Missing parameter: true/false"));
    }
    let (name, reset): (_, fn(&mut Rig)) = match &*which.to_lowercase() {
        "all" => ("All", Rig::zero_counts),
        "bestshare" => ("BestShare", Rig::zero_best_share),
        _ => return Err(Reply::error(95, format!("Invalid zero parameter '{which}'"))),
    };
    let reply = if with_summary.starts_with(['t', 'T']) {
        rig.to_string().lines().for_each(log::line);
        Reply::success(96, format!("Zeroed {name} stats with summary"))
    } else if with_summary.starts_with(['f', 'F']) {
        Reply::success(97, format!("Zeroed {name} stats without summary"))
    } else {
        return Err(Reply::error(76, "Invalid parameter should be true or false"));
    };
    reset(rig);
    Ok(reply)
}
