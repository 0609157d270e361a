//! Turns the listed pools into those that are mined on. One that cannot be used is skipped with a
//! warning, as long as another can.

use super::pools::{Listed, NO_POOL};
use adit_common::store;
use adit_protocol::upstream::{Options, Upstream};
use adit_protocol::url::Url;
use anyhow::{Context, Result, bail, ensure};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use tracing::info;

/// The values of a flag that is given once for all nodes, or once for each.
pub struct PerNode<'v, T> {
    values: &'v [T],
    /// The positions of the nodes, in order. Those that are turned off or mistyped count too, so that
    /// the others keep their values.
    nodes: Vec<usize>,
}

impl<'v, T: PartialEq> PerNode<'v, T> {
    pub fn new(flag: &str, values: &'v [T], listed: &[Listed]) -> Result<Self> {
        let is_node = |pool: &&Listed| pool.url.as_deref().is_some_and(Url::may_be_node);
        let mut nodes: Vec<_> = listed.iter().filter(is_node).map(|pool| pool.position).collect();
        nodes.sort_unstable();
        ensure!(
            values.len() == nodes.len() || values.iter().all(|value| *value == values[0]),
            "{flag} is given {} times for {}. Give it once for all nodes, or once for each",
            values.len(),
            adit_common::text::counted(nodes.len() as u64, "node")
        );
        Ok(Self { values, nodes })
    }

    pub fn of(&self, pool: &Listed) -> Option<&'v T> {
        let nth = self.nodes.iter().position(|&position| position == pool.position)?;
        self.values.get(nth).or(self.values.first())
    }
}

/// `spare_password` is for a pool that has none of its own.
pub fn upstream(
    pool: &Listed,
    spare_password: Option<&str>,
    extranonce_subscribe: bool,
    mut options: Options,
) -> Result<Upstream> {
    ensure!(!pool.is_disabled, "it is disabled");
    if let Some(flaw) = &pool.flaw {
        bail!("{flaw}");
    }
    let url = pool.url.as_deref().filter(|url| !url.trim().is_empty()).context("it has no URL")?;
    let url = if pool.needs_tls { format!("{}#tls", url.trim()) } else { url.into() };
    let has_own = url.parse::<Url>().is_ok_and(|url| url.password.is_some());
    let password = pool.password.as_deref().or(spare_password.filter(|_| !has_own));
    if let Some(proxy) = &pool.proxy {
        options.proxy = Some(proxy.parse().context("invalid proxy")?);
    }
    let mut upstream = Upstream::new(&url, pool.user.as_deref(), password, &options)?;
    if let Upstream::Pool(config) = &mut upstream {
        config.extranonce_subscribe |= pool.extranonce_subscribe.unwrap_or(extranonce_subscribe);
    }
    Ok(upstream)
}

/// Reads a file that a flag names. That is done again after each change of the settings, so the text of a
/// pipe, which can be read only once, is kept.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    static PIPES: Mutex<BTreeMap<PathBuf, String>> = Mutex::new(BTreeMap::new());
    let mut pipes = PIPES.lock().expect("nothing panics while holding the texts");
    if let Some(text) = pipes.get(path) {
        return Ok(text.clone());
    }
    let text = store::read_text(path, limit)?;
    pipes.extend((!path.is_file()).then(|| (path.into(), text.clone())));
    Ok(text)
}

/// Logs why pools are skipped, and fails if all of them are. Each pool comes with the reason why it
/// cannot be used, if there is one.
pub fn check_usable<'p>(
    pools: impl Iterator<Item = (&'p Listed, Option<&'p String>)>,
) -> Result<()> {
    let pools = Vec::from_iter(pools);
    let skipped = Vec::from_iter(pools.iter().filter_map(|&(pool, why)| {
        Some((pool.is_disabled, format!("{} is skipped: {}", name(pool), why?)))
    }));
    match pools[..] {
        [] => bail!(NO_POOL),
        [(pool, Some(why))] if pool.flaw.is_none() && !pool.is_disabled && pool.url.is_some() => {
            bail!("{why}")
        }
        _ if skipped.len() == pools.len() => {
            let reasons: Vec<_> = skipped.into_iter().map(|(_, reason)| reason).collect();
            bail!("no pool can be used: {}", reasons.join("; "));
        }
        _ => {}
    }
    for (is_disabled, reason) in skipped {
        info!("{} {reason}", if is_disabled { "Note:" } else { "Warning:" });
    }
    Ok(())
}

fn name(pool: &Listed) -> String {
    match pool.shown_url() {
        url if url.is_empty() => format!("entry {} of the pools", pool.position + 1),
        url => format!("the pool {url}"),
    }
}
