//! The API's commands, with cgminer's codes.

use super::reports;
use super::wire::{Reply, Request};
use crate::log;
use crate::mining::Rig;
use crate::upstream::Upstream;
use serde_json::{Value, json};
use std::time::Instant;

const CONTROLS: [&str; 9] = [
    "privileged",
    "quit",
    "switchpool",
    "enablepool",
    "disablepool",
    "poolpriority",
    "addpool",
    "gpuenable",
    "gpudisable",
];
const MOST_JOINED: usize = 16;
const MOST_POOLS: usize = 64;

/// The bytes that answer `request`.
pub fn answer(request: &[u8], may_control: bool, description: &str, rig: &mut Rig) -> Vec<u8> {
    let Request { is_json, command, parameter } = Request::parse(request);
    let show = |reply: Reply| {
        if is_json { reply.json(description).to_string() } else { reply.text(description) }
    };
    let text = match command.as_deref() {
        None => show(error(23, "Invalid JSON")),
        Some("quit") if may_control => {
            log::line("The API was told to quit");
            rig.ending = Some(crate::runtime::Then::Exit);
            if is_json { json!({ "STATUS": "BYE" }).to_string() } else { "BYE".into() }
        }
        // sgminer's joined commands, which only read.
        Some(joined) if joined.contains('+') => {
            let commands = joined
                .split('+')
                .take(MOST_JOINED)
                .map(|command| command.replace(|c: char| !c.is_ascii_alphabetic(), ""));
            let replies = commands.map(|command| {
                (run(&command, "", false, rig).unwrap_or_else(|error| error), command)
            });
            if is_json {
                let replies =
                    replies.map(|(reply, command)| (command, json!([reply.json(description)])));
                Value::from_iter(replies.chain([("id".into(), json!(1))])).to_string()
            } else {
                replies.fold(String::new(), |text, (reply, command)| {
                    text + &format!("CMD={command}|{}", reply.text(description))
                })
            }
        }
        Some(command) => {
            show(run(command, &parameter, may_control, rig).unwrap_or_else(|error| error))
        }
    };
    (text + "\0").into()
}

fn error(code: u32, message: impl Into<String>) -> Reply {
    Reply { status: 'E', code, message: message.into(), section: None }
}

fn done(code: u32, message: impl Into<String>) -> Reply {
    Reply { status: 'S', ..error(code, message) }
}

const POOL: (u32, &str) = (26, "pool");
const GPU: (u32, &str) = (1, "GPU");

fn number(text: &str, count: usize, (code, what): (u32, &str)) -> Result<usize, Reply> {
    let number = text.trim().parse().ok().filter(|&number| number < count);
    number.ok_or_else(|| {
        error(code, format!("Invalid {what} id - range is 0 - {}", count.saturating_sub(1)))
    })
}

fn run(command: &str, parameter: &str, may_control: bool, rig: &mut Rig) -> Result<Reply, Reply> {
    if CONTROLS.contains(&command) {
        return if may_control {
            control(command, parameter, rig)
        } else {
            Err(error(45, format!("Access denied to '{command}' command")))
        };
    }
    let (gpus, pools) = (rig.tally.devices.len(), rig.pools.list.len());
    let devices = || rig.tally.devices.values().enumerate();
    let device = |(position, tally)| reports::device(rig, position, tally);
    let (code, message, name, items) = match command {
        "version" => {
            let miner = concat!("adit ", env!("CARGO_PKG_VERSION"));
            (
                22,
                "CGMiner versions".into(),
                "VERSION",
                vec![json!({ "CGMiner": "3.7.2", "API": "1.32", "Miner": miner })],
            )
        }
        "summary" => (11, "Summary".into(), "SUMMARY", vec![reports::summary(rig)]),
        "devs" => (9, format!("{gpus} GPU(s)"), "DEVS", devices().map(device).collect()),
        "gpu" => {
            let position = number(parameter, gpus, GPU)?;
            (
                17,
                format!("GPU{position}"),
                "GPU",
                devices().skip(position).take(1).map(device).collect(),
            )
        }
        "pools" => (
            7,
            format!("{pools} Pool(s)"),
            "POOLS",
            rig.pools
                .list
                .iter()
                .enumerate()
                .map(|(number, pool)| reports::pool(rig, number, pool))
                .collect(),
        ),
        "config" => (33, "CGMiner config".into(), "CONFIG", vec![reports::config(rig)]),
        "coin" => (78, "CGMiner coin".into(), "COIN", vec![reports::coin(rig)]),
        "devdetails" => (
            69,
            "Device Details".into(),
            "DEVDETAILS",
            devices().map(|(position, tally)| reports::details(position, tally)).collect(),
        ),
        "gpucount" => (20, "GPU count".into(), "GPUS", vec![json!({ "Count": gpus })]),
        "stats" => {
            let elapsed = rig.started.elapsed().as_secs();
            (
                70,
                "CGMiner stats".into(),
                "STATS",
                (0..gpus)
                    .map(|i| json!({ "STATS": i, "ID": format!("GPU{i}"), "Elapsed": elapsed }))
                    .collect(),
            )
        }
        _ => return Err(error(14, "Invalid command")),
    };
    Ok(Reply { section: Some((name, items)), ..done(code, message) })
}

fn control(command: &str, parameter: &str, rig: &mut Rig) -> Result<Reply, Reply> {
    let (count, pools) = (rig.pools.list.len(), &mut rig.pools);
    let reply = match command {
        "switchpool" | "enablepool" | "disablepool" => {
            let pool = number(parameter, count, POOL)?;
            let is_last = pools
                .list
                .iter()
                .enumerate()
                .all(|(other, listed)| other == pool || !listed.is_enabled);
            let (code, verb) = match command {
                "disablepool" if is_last => {
                    return Err(error(51, "Cannot disable last active pool"));
                }
                "disablepool" => (48, "Disabling"),
                "enablepool" => (47, "Enabling"),
                _ => (27, "Switching to"),
            };
            pools.list[pool].is_enabled = command != "disablepool";
            if command == "switchpool" {
                pools.prefer(&[pool], Instant::now());
            }
            done(code, format!("{verb} pool {pool}:'{}'", pools.list[pool].upstream.url()))
        }
        "poolpriority" => {
            let order: Vec<_> = parameter
                .split(',')
                .map(|pool| number(pool, count, POOL))
                .collect::<Result<_, _>>()?;
            pools.prefer(&order, Instant::now());
            done(73, "Changed pool priorities")
        }
        "addpool" => {
            // A backslash keeps a comma inside its field.
            let fields = parameter.replace("\\\\", "\u{1}").replace("\\,", "\u{2}");
            let fields: Vec<_> = fields
                .splitn(3, ',')
                .map(|field| field.replace('\u{1}', "\\").replace('\u{2}', ","))
                .collect();
            let ([url, user, password], ..MOST_POOLS) = (&fields[..], count) else {
                return Err(error(
                    53,
                    format!("addpool takes URL,USER,PASSWORD, for up to {MOST_POOLS} pools"),
                ));
            };
            let upstream = Upstream::new(url, Some(user), Some(password), &rig.options)
                .map_err(|why| error(53, format!("{why:#}")))?;
            let reply = done(55, format!("Added pool '{}'", upstream.url()));
            pools.add(upstream, 1);
            reply
        }
        "gpuenable" | "gpudisable" => {
            let (position, pauses) =
                (number(parameter, rig.tally.devices.len(), GPU)?, command == "gpudisable");
            rig.tally
                .devices
                .values()
                .nth(position)
                .into_iter()
                .for_each(|device| device.throttle.set_paused(pauses));
            let (code, verb) =
                if pauses { (12, "set disable flag") } else { (13, "sent restart message") };
            Reply { status: 'I', ..done(code, format!("GPU {position} {verb}")) }
        }
        _ => return Ok(done(46, "Privileged access OK")),
    };
    log::line(format_args!("API: {}", reply.message));
    rig.schedule();
    Ok(reply)
}
