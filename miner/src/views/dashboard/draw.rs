//! What the dashboard shows. It fits 45 columns, and uses more where there are.

use crate::output::log;
use crate::views::wording;
use adit_common::text;
use adit_engine::run::{AuxChain, DeviceStats, Snapshot, State};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Paragraph, RenderDirection, Sparkline};
use std::collections::{BTreeMap, VecDeque};

/// Each device's rate, sampled once a second. The newest sample is first.
pub type History = BTreeMap<usize, VecDeque<f64>>;

const DEVICE_ROWS: u16 = 3;
/// From this many columns on, there is room for the longer wording.
const WIDE: u16 = 72;

pub fn draw(frame: &mut Frame<'_>, run: &Snapshot, history: &History) {
    let (count, is_wide) = (run.stats.devices.len() as u16, frame.area().width >= WIDE);
    let pool_lines = pool_lines(run, is_wide);
    let (headline, pool_rows) = (headline(run, is_wide), pool_lines.len() as u16);
    let top_rows = headline.len() as u16;
    // Where the devices would crowd out the log, each gets a single row.
    let rows = if DEVICE_ROWS * count + pool_rows + top_rows + 7 <= frame.area().height {
        DEVICE_ROWS
    } else {
        1
    };
    let lengths = [top_rows, 1 + rows * count, 1 + pool_rows].map(Constraint::Length);
    let [top, devices, pools, log, keys] =
        Layout::vertical(lengths.into_iter().chain([Constraint::Fill(1), Constraint::Length(1)]))
            .areas(frame.area());

    frame.render_widget(Paragraph::new(headline), top);
    let devices = section(frame, devices, "Devices");
    let areas = Layout::vertical(vec![Constraint::Length(rows); count.into()]).split(devices);
    for (device, &area) in run.stats.devices.values().zip(&*areas) {
        let [words, graph] =
            Layout::vertical([Constraint::Length(2), Constraint::Fill(1)]).areas(area);
        frame.render_widget(Paragraph::new(device_lines(device)), words);
        let samples = history
            .get(&device.device.number)
            .into_iter()
            .flatten()
            .map(|&rate| (rate * 100.0) as u64);
        frame.render_widget(
            Sparkline::default().data(samples).direction(RenderDirection::RightToLeft).cyan(),
            graph,
        );
    }
    let pools = section(
        frame,
        pools,
        &format!(
            "{} ({})",
            if run.plays_rounds() {
                "Exchanges"
            } else if run.is_solo() {
                "Nodes"
            } else {
                "Pools"
            },
            run.pools.strategy.name().to_lowercase()
        ),
    );
    frame.render_widget(Paragraph::new(pool_lines), pools);
    let log = section(frame, log, "Log");
    frame.render_widget(Paragraph::new(log_lines(log, is_wide)), log);
    let key = |key, action| [Span::from(key).bold().reversed(), Span::from(action)];
    frame.render_widget(
        Line::from_iter(
            [key(" p ", " pause  "), key(" s ", " switch pool  "), key(" q ", " quit")].concat(),
        ),
        keys,
    );
}

/// Draws a heading, and returns the area beneath it.
fn section(frame: &mut Frame<'_>, area: Rect, title: &str) -> Rect {
    let block = Block::new()
        .borders(Borders::TOP)
        .border_style(Style::new().dark_gray())
        .title(format!("{title} ").reset().bold());
    frame.render_widget(&block, area);
    block.inner(area)
}

fn headline(run: &Snapshot, is_wide: bool) -> Vec<Line<'static>> {
    let (stats, rate) = (&run.stats, run.stats.rate());
    let mut first = vec![
        "adit  ".bold(),
        text::rate(rate).bold().cyan(),
        format!("  up {}", text::span(run.started.elapsed().as_secs_f64().max(1.0))).into(),
    ];
    let mut second = wording::counts(run);
    if is_wide {
        first.push(format!("  average {}", text::rate(stats.rate_of(stats.hashes()))).into());
        second.extend(wording::frequency(run).map(|frequency| format!(", {frequency}")));
    }
    let earnings = wording::earnings(&stats.counts).map(Line::from);
    [first.into(), second.into()].into_iter().chain(earnings).collect()
}

fn device_lines(stats: &DeviceStats) -> Vec<Line<'static>> {
    let state = match (&stats.state, stats.throttle.duty()) {
        (State::Starting, _) => "starting".yellow(),
        (State::Off(_), _) => "off".red(),
        (_, 0.0) => "paused".yellow(),
        _ => text::rate(stats.rate()).cyan(),
    };
    let DeviceStats { celsius, watts, .. } = stats;
    let facts = [
        celsius.map(|celsius| format!("{celsius:.0} °C")),
        watts.map(|watts| format!("{watts:.0} W")),
        (stats.wrong_results > 0).then(|| format!("{} wrong", stats.wrong_results)),
        Some(stats.device.name.clone()),
    ];
    let facts = facts.into_iter().flatten().fold(String::new(), |facts, fact| facts + "  " + &fact);
    let kernel = if let State::Ready(setup) = &stats.state { setup.clone() } else { String::new() };
    vec![
        vec![format!("{:6} ", stats.device.to_string()).bold(), state, facts.into()].into(),
        kernel.dark_gray().into(),
    ]
}

fn pool_lines(run: &Snapshot, is_wide: bool) -> Vec<Line<'static>> {
    let line = |&number: &usize| {
        let pool = &run.pools.list[number];
        let state = match pool.has_work() {
            _ if !pool.is_enabled => "off    ".dark_gray(),
            _ if pool.is_waiting() => "idle   ".yellow(),
            true if run.is_active(number) => "mining ".green(),
            true => "ready  ".into(),
            false => "down   ".red(),
        };
        let place = if is_wide {
            format!("{}  {} accepted", pool.upstream.url(), pool.counts.accepted.shares)
        } else {
            pool.upstream.address().to_string()
        };
        let difficulty = shown_difficulty(wording::difficulty(pool));
        Line::from(vec![format!("{number} ").bold(), state, place.into(), difficulty.into()])
    };
    let aux_line = |chain: &AuxChain| {
        let state = if chain.work.is_some() { "aux    ".green() } else { "down   ".red() };
        let place = format!("{}  {} accepted", chain.node, chain.counts.accepted.shares);
        let difficulty = chain.work.as_ref().map(|work| work.target.difficulty().on_node_scale());
        Line::from(vec!["+ ".bold(), state, place.into(), shown_difficulty(difficulty).into()])
    };
    run.pools.order.iter().take(6).map(line).chain(run.aux_chains.iter().map(aux_line)).collect()
}

fn shown_difficulty(difficulty: Option<f64>) -> String {
    difficulty
        .map_or(String::new(), |difficulty| format!("  diff {}", text::difficulty(difficulty)))
}

/// The latest lines without their dates, cut into rows that fit.
fn log_lines(area: Rect, is_wide: bool) -> Vec<Line<'static>> {
    let rows = |line: String| {
        let (stamp, message) = line.split_once("] ").unwrap_or_default();
        let time = stamp
            .rsplit(' ')
            .next()
            .filter(|_| is_wide)
            .map_or(String::new(), |time| format!("{time} "));
        let is_bad = ["Rejected", "WARNING", "Warning", "Connecting again", " is off"]
            .iter()
            .any(|word| message.contains(word));
        let style = if is_bad { Style::new().red() } else { Style::new() };
        let (text, options) =
            (time + message, textwrap::Options::new(area.width.into()).subsequent_indent("  "));
        Vec::from_iter(
            textwrap::wrap(&text, options)
                .into_iter()
                .map(|row| Line::styled(row.into_owned(), style)),
        )
    };
    let mut rows: Vec<_> = log::captured(area.height.into()).into_iter().flat_map(rows).collect();
    rows.split_off(rows.len().saturating_sub(area.height.into()))
}
