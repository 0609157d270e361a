//! The summary of a run that has looked for shares.

use super::wording;
use adit_common::text;
use adit_engine::run::{Counts, Snapshot};
use std::fmt;

pub struct Summary<'s>(pub &'s Snapshot);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Snapshot { stats, pools, .. } = self.0;
        let Counts { accepted, discarded, rivals, unanswered, blocks, best_share, .. } =
            stats.counts;
        writeln!(f, "Mined for {}", text::span(stats.seconds()))?;
        writeln!(
            f,
            "  hashrate    {} ({} hashes)",
            text::rate(stats.rate_of(stats.hashes())),
            stats.hashes()
        )?;
        let is_solo = self.0.is_solo();
        write!(f, "  {}      {}", if is_solo { "blocks" } else { "shares" }, stats.counts)?;
        for (count, what) in [
            (discarded - rivals, "too late to send"),
            (unanswered, "unanswered"),
            (if is_solo { 0 } else { blocks }, "met the block target"),
        ] {
            if count > 0 {
                write!(f, ", {count} {what}")?;
            }
        }
        if accepted.shares > 0 && self.0.plays_rounds() {
            write!(f, "\n  best score  {best_share}")?;
        } else if accepted.shares > 0 && !is_solo {
            write!(f, "\n  best share  difficulty {}", text::difficulty(best_share))?;
        }
        if let Some(earnings) = wording::earnings(&stats.counts) {
            write!(f, "\n  reward      {earnings}")?;
        }
        for chain in &self.0.aux_chains {
            write!(f, "\n  aux blocks  {} ({})", chain.counts, chain.node)?;
            if chain.work.is_none() {
                write!(
                    f,
                    "\n  not mined   {}",
                    chain.problem.as_deref().unwrap_or("its node has not answered")
                )?;
            }
            if let Some(earnings) = wording::earnings(&chain.counts) {
                write!(f, "\n  aux reward  {earnings}")?;
            }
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
