//! Prometheus's text format, at `/metrics`.

use crate::net::http_server::{Limits, Request, Response, plain, response};
use crate::views::link::Link;
use adit_engine::run::{Counts, DeviceStats, Snapshot, State};
use hyper::{Method, StatusCode};
use std::time::Duration;

pub const LIMITS: Limits =
    Limits { head_bytes: 8 << 10, body_bytes: 8 << 10, time: Duration::from_secs(5) };

pub fn answer(request: &Request, link: &dyn Link) -> Response {
    if request.uri().path() != "/metrics" || ![Method::GET, Method::HEAD].contains(request.method())
    {
        return plain(
            StatusCode::NOT_FOUND,
            "See /metrics. For a page, start adit with --web PORT.",
        );
    }
    response(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", page(&link.snapshot()))
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", adit_common::text::one_line(text).replace('\\', "\\\\").replace('"', "\\\""))
}

fn page(run: &Snapshot) -> String {
    let mut page = String::new();
    let mut metric = |name: &str, help: &str, samples: Vec<(String, f64)>| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        page += &format!("# HELP adit_{name} {help}\n# TYPE adit_{name} {kind}\n");
        page.extend(
            samples.iter().map(|(labels, value)| format!("adit_{name}{{{labels}}} {value}\n")),
        );
    };
    let devices = |value: &dyn Fn(&DeviceStats) -> Option<f64>| {
        let labels = |stats: &DeviceStats| {
            format!("device=\"{}\",name={}", stats.device.number, quoted(&stats.device.name))
        };
        Vec::from_iter(
            run.stats.devices.values().filter_map(|stats| Some((labels(stats), value(stats)?))),
        )
    };
    metric(
        "device_up",
        "Whether the device has passed its self-test.",
        devices(&|stats| Some(matches!(stats.state, State::Ready(_)).into())),
    );
    metric(
        "hashes_total",
        "Hashes that are finished.",
        devices(&|stats| Some(stats.hashes as f64)),
    );
    metric(
        "hashes_per_second",
        "The rate over the last five seconds.",
        devices(&|stats| Some(stats.rate())),
    );
    metric(
        "wrong_results_total",
        "Results that failed the CPU's check.",
        devices(&|stats| Some(stats.wrong_results as f64)),
    );
    metric("temperature_celsius", "The device's temperature.", devices(&|stats| stats.celsius));
    metric("power_watts", "The device's power.", devices(&|stats| stats.watts));

    let pools = || {
        run.pools.list.iter().enumerate().map(|(number, pool)| {
            (format!("pool=\"{number}\",url={}", quoted(&pool.upstream.url())), number, pool)
        })
    };
    metric(
        "pool_up",
        "Whether the pool has a job.",
        pools().map(|(labels, _, pool)| (labels, pool.has_work().into())).collect(),
    );
    metric(
        "pool_active",
        "Whether the pool gets hashes.",
        pools().map(|(labels, number, _)| (labels, run.is_active(number).into())).collect(),
    );
    metric(
        "pool_difficulty",
        "The share difficulty.",
        pools()
            .filter_map(|(labels, _, pool)| Some((labels, pool.job()?.difficulty.get())))
            .collect(),
    );
    let results = |Counts { accepted, rejected, stale, .. }| {
        [("accepted", accepted), ("rejected", rejected), ("stale", stale)]
    };
    let shares = pools().flat_map(|(labels, _, pool)| {
        results(pool.counts)
            .map(|(result, sum)| (format!("{labels},result=\"{result}\""), sum.shares as f64))
    });
    metric("shares_total", "Shares that the pool has answered.", shares.collect());
    page
}
