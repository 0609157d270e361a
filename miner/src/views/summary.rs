//! The summary of a run that has looked for shares.

use adit_common::text;
use adit_engine::run::{Counts, Snapshot};
use std::fmt;

pub struct Summary<'s>(pub &'s Snapshot);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Snapshot { stats, pools, .. } = self.0;
        let Counts { accepted, discarded, unanswered, blocks, best_share, .. } = stats.counts;
        writeln!(f, "Mined for {}", text::span(stats.seconds()))?;
        writeln!(
            f,
            "  hashrate    {} ({} hashes)",
            text::rate(stats.rate_of(stats.hashes())),
            stats.hashes()
        )?;
        write!(f, "  shares      {}", stats.counts)?;
        for (count, what) in [
            (discarded, "too late to send"),
            (unanswered, "unanswered"),
            (blocks, "met the block target"),
        ] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        if accepted.shares > 0 && self.0.plays_rounds() {
            write!(f, "\n  best score  {best_share}")?;
        } else if accepted.shares > 0 {
            write!(f, "\n  best share  difficulty {}", text::difficulty(best_share))?;
        }
        stats.devices.values().try_for_each(|device| {
            let (rate, wrong) = (
                text::rate(stats.rate_of(device.hashes)),
                text::counted(device.wrong_results, "wrong result"),
            );
            let (label, accepted) = (device.device.to_string(), device.counts.accepted.shares);
            write!(
                f,
                "\n  {label:10}  {rate}, {accepted} accepted, {wrong} ({})",
                device.device.name
            )
        })?;
        for (number, pool) in pools.list.iter().enumerate().filter(|_| pools.list.len() > 1) {
            write!(f, "\n  pool {number:<5}  {} ({})", pool.counts, pool.upstream.url())?;
        }
        Ok(())
    }
}
