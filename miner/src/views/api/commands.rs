//! Answers a request: it runs the commands that only read, and passes on those that control.
//! Codes and messages are those of cgminer 3.7.2.

use super::config::Api;
use super::control::{self, Change, Control};
use super::reports;
use super::wire::{Reply, Request};
use crate::views::link::Link;
use adit_engine::run::AfterRun;
use adit_engine::run::Command;
use adit_engine::run::{DeviceStats, Snapshot};
use serde_json::{Value, json};
use tracing::info;

const MAX_JOINED: usize = 16;

/// What a command that only reads is given.
struct Query<'q> {
    run: &'q Snapshot,
    parameter: &'q str,
    may_control: bool,
}

type Read = fn(Query<'_>) -> Result<Reply, Reply>;

enum Handler {
    Read(Read),
    Control(Control),
    /// It ends the run, and is answered with this one word.
    End(AfterRun, &'static str),
}

fn find(name: &str) -> Option<Handler> {
    let read: Read = match name {
        "version" => |_| listing(22, "CGMiner versions", "VERSION", [reports::version()]),
        "summary" => |query| listing(11, "Summary", "SUMMARY", [reports::summary(query.run)]),
        "config" => |query| listing(33, "CGMiner config", "CONFIG", [reports::config(query.run)]),
        "coin" => |query| listing(78, "CGMiner coin", "COIN", [reports::coin(query.run)]),
        "stats" => |query| listing(70, "CGMiner stats", "STATS", reports::stats(query.run)),
        "notify" => {
            |query| listing(60, "Notify", "NOTIFY", each_device(query.run, reports::notify))
        }
        "devdetails" => |query| {
            listing(69, "Device Details", "DEVDETAILS", each_device(query.run, reports::details))
        },
        "gpucount" => |query| count(20, "GPU count", "GPUS", query.run.stats.devices.len()),
        "pgacount" => |_| count(59, "PGA count", "PGAS", 0),
        "asccount" => |_| count(104, "ASC count", "ASCS", 0),
        "devs" => devs,
        "gpu" => gpu,
        "pools" => pools,
        "check" => check,
        "quit" => return Some(Handler::End(AfterRun::Exit, "BYE")),
        "restart" => return Some(Handler::End(AfterRun::Restart, "RESTART")),
        _ => return control::find(name).map(Handler::Control),
    };
    Some(Handler::Read(read))
}

/// The bytes that answer `request`.
pub fn answer(request: &[u8], may_control: bool, api: &Api, link: &dyn Link) -> Vec<u8> {
    let description = &api.description;
    let Request { is_json, command, parameter } = Request::parse(request);
    let show = |reply: Reply| {
        if is_json { reply.json(description).to_string() } else { reply.text(description) }
    };
    let text = match command.as_deref().map(|name| (name, find(name))) {
        Err(reply) => show(reply.clone()),
        Ok((name, Some(Handler::End(then, word)))) if may_control => {
            info!("The API was told to {name}");
            link.send(Command::End(then));
            if is_json { json!({ "STATUS": word }).to_string() } else { word.into() }
        }
        // sgminer's joined commands, which only read.
        Ok((joined, _)) if joined.contains('+') => {
            let names = joined.split('+').take(MAX_JOINED);
            let names = names.map(|name| name.replace(|c: char| !c.is_ascii_alphabetic(), ""));
            let replies = names.map(|name| (reply_to(&name, "", false, api, link), name));
            if is_json {
                let replies = replies.map(|(reply, name)| (name, json!([reply.json(description)])));
                Value::from_iter(replies.chain([("id".into(), json!(1))])).to_string()
            } else {
                replies.fold(String::new(), |text, (reply, name)| {
                    text + &format!("CMD={name}|{}", reply.text(description))
                })
            }
        }
        Ok((name, _)) => show(reply_to(name, &parameter, may_control, api, link)),
    };
    (text + "\0").into()
}

fn reply_to(name: &str, parameter: &str, may_control: bool, api: &Api, link: &dyn Link) -> Reply {
    let run = &link.snapshot();
    let result = match find(name) {
        None => Err(Reply::error(14, "Invalid command")),
        Some(Handler::Read(read)) => read(Query { run, parameter, may_control }),
        Some(Handler::Control(control)) if may_control => {
            control(parameter, run, api).map(|Change { commands, reply }| {
                info!("API: {}", reply.message);
                commands.into_iter().for_each(|command| link.send(command));
                reply
            })
        }
        Some(_) => Err(Reply::error(45, format!("Access denied to '{name}' command"))),
    };
    result.unwrap_or_else(|reply| reply)
}

fn listing(
    code: u32,
    message: impl Into<String>,
    section: &'static str,
    items: impl Into<Vec<Value>>,
) -> Result<Reply, Reply> {
    Ok(Reply { section: Some((section, items.into())), ..Reply::success(code, message) })
}

fn count(code: u32, message: &str, section: &'static str, count: usize) -> Result<Reply, Reply> {
    listing(code, message, section, [json!({ "Count": count })])
}

fn each_device(run: &Snapshot, report: fn(&Snapshot, usize, &DeviceStats) -> Value) -> Vec<Value> {
    let devices = run.stats.devices.values().enumerate();
    devices.map(|(position, stats)| report(run, position, stats)).collect()
}

fn devs(Query { run, .. }: Query<'_>) -> Result<Reply, Reply> {
    let devices = each_device(run, reports::device);
    listing(9, format!("{} GPU(s)", devices.len()), "DEVS", devices)
}

fn gpu(Query { run, parameter, .. }: Query<'_>) -> Result<Reply, Reply> {
    let (position, stats) = control::device(parameter, run)?;
    listing(17, format!("GPU{position}"), "GPU", [reports::device(run, position, stats)])
}

fn pools(Query { run, .. }: Query<'_>) -> Result<Reply, Reply> {
    let pools = run.pools.list.iter().enumerate();
    let pools: Vec<_> = pools.map(|(number, pool)| reports::pool(run, number, pool)).collect();
    listing(7, format!("{} Pool(s)", pools.len()), "POOLS", pools)
}

fn check(Query { parameter, may_control, .. }: Query<'_>) -> Result<Reply, Reply> {
    if parameter.is_empty() {
        return Err(Reply::error(71, "Missing check cmd"));
    }
    let command = find(parameter);
    let has_access = matches!(command, Some(Handler::Read(_))) || command.is_some() && may_control;
    let [exists, access] = [command.is_some(), has_access].map(reports::yes_or_no);
    listing(72, "Check command", "CHECK", [json!({ "Exists": exists, "Access": access })])
}
