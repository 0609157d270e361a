//! A rig's settings: its flags and its pools, and what they come to.

use crate::cli::pools::Listed;
use crate::cli::values::expand_home;
use crate::cli::{self, GivenFlags, RigRequest, Usage};
use crate::views::Link;
use crate::views::web::PoolView;
use adit_common::text::printable;
use adit_engine::device::Choice;
use adit_engine::limits::Limits;
use adit_engine::run::{Command, Pool, Snapshot};
use adit_engine::settings::for_device;
use adit_protocol::upstream::Upstream;
use adit_protocol::url::Url;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};

#[derive(Clone)]
pub struct Entry {
    /// It is random, so that a page which has missed a change cannot name another pool by mistake.
    pub id: u32,
    pub listed: Listed,
    /// How it is reached, or why it cannot be used.
    pub upstream: Result<Upstream, String>,
    /// Its id in the current run.
    id_in_run: Option<usize>,
}

impl Entry {
    /// It has no upstream until its plan is resolved.
    pub fn new(listed: Listed) -> Self {
        Self { id: fastrand::u32(..), listed, upstream: Err(String::new()), id_in_run: None }
    }

    pub fn url(&self) -> String {
        self.upstream.as_ref().map_or_else(|_| self.listed.shown_url(), Upstream::url)
    }

    pub fn view(&self) -> PoolView {
        let Listed { user, payout, .. } = self.listed.with_url_fields();
        let payout = match &self.upstream {
            Ok(node @ Upstream::Node(_)) => node.user(),
            Ok(_) => String::new(),
            Err(_) => printable(&payout.unwrap_or_default()),
        };
        PoolView {
            id: self.id,
            id_in_run: self.id_in_run,
            url: self.url(),
            user: printable(&user.unwrap_or_default()),
            payout,
            flaw: self.upstream.as_ref().err().cloned(),
        }
    }
}

/// After a change to `flags` or `pools`, [`Plan::resolved`] brings the other fields up to date.
#[derive(Clone, Default)]
pub struct Plan {
    pub flags: GivenFlags,
    /// In the order of their priority.
    pub pools: Vec<Entry>,
    pub choice: Choice,
    pub block_folder: PathBuf,
    /// By device number. The last entry also covers all later devices.
    limits: Vec<Limits>,
}

impl Plan {
    pub fn new(flags: GivenFlags, pools: Vec<Listed>) -> Result<Self, Usage> {
        Self { flags, pools: pools.into_iter().map(Entry::new).collect(), ..Self::default() }
            .resolved()
    }

    /// Fails if a run could not start with these settings. A single pool that cannot be used is no failure.
    pub fn resolved(mut self) -> Result<Self, Usage> {
        let mut resolve = || {
            let cli = self.flags.parse()?;
            ensure!(
                !(cli.scrypt && cli.bitecoin),
                "--scrypt and --bitecoin cannot be used together"
            );
            let setup = cli.devices.resolve()?;
            (self.choice, self.limits) = (setup.choice, setup.settings.limits);
            self.block_folder = cli.mine.solo.block_folder();
            cli.mine.run_options(cli.bitecoin)?;
            let upstreams = cli.mine.upstreams(&self.listed(), cli.bitecoin)?;
            for (entry, upstream) in self.pools.iter_mut().zip(upstreams) {
                entry.upstream = upstream.map_err(|why| format!("{why:#}"));
            }
            Ok(())
        };
        resolve().map_err(|error| Usage(format!("{error:#}")))?;
        Ok(self)
    }

    pub fn listed(&self) -> Vec<Listed> {
        self.pools.iter().map(|entry| entry.listed.clone()).collect()
    }

    /// Moves `--coinbase-addr` and `--cookie-file` into the nodes that they hold for. A pool that is typed
    /// later is then not taken for a node, and is sent no other node's cookie.
    pub fn move_node_flags_into_pools(&mut self) {
        let [payout, cookie] = ["coinbase-addr", "cookie-file"].map(|name| self.flags.take(name));
        for Entry { listed, .. } in &mut self.pools {
            if listed.url.as_deref().is_some_and(Url::may_be_node) {
                let payout = payout.as_ref().map(|payout| payout.to_string_lossy().into());
                listed.payout = listed.payout.take().or(payout);
                listed.cookie =
                    listed.cookie.take().or(cookie.clone().map(|path| expand_home(path.into())));
            }
        }
    }

    /// A pool that is also in the plan `before` keeps its id, so that an open form or a script still finds it.
    pub fn keep_ids_of(&mut self, before: &Self) {
        let mut old = Vec::from_iter(&before.pools);
        for entry in &mut self.pools {
            let name = |entry: &Entry| (entry.url(), entry.listed.with_url_fields().user);
            if let Some(place) = old.iter().position(|old| name(old) == name(entry)) {
                entry.id = old.remove(place).id;
            }
        }
    }

    pub fn limits_for(&self, device: usize) -> Limits {
        for_device(&self.limits, device).unwrap_or_default()
    }

    pub fn has_usable_pool(&self) -> bool {
        self.pools.iter().any(|entry| entry.upstream.is_ok())
    }

    /// Logs which pools are skipped, and fails if all of them are.
    pub fn check_pools(&self) -> Result<(), Usage> {
        cli::check_usable(
            self.pools.iter().map(|entry| (&entry.listed, entry.upstream.as_ref().err())),
        )
        .map_err(|error| Usage(format!("{error:#}")))
    }

    pub fn send_limits(&self, link: &dyn Link) {
        for &device in link.snapshot().stats.devices.keys() {
            link.send(Command::SetLimits { device, limits: self.limits_for(device) });
        }
    }

    /// Gives the run just these pools, of which one at least is usable. A pool that has not changed
    /// keeps its connection and its counts.
    pub fn send_pools(&mut self, link: &dyn Link) {
        let before = link.snapshot().pools;
        let mut in_order = before.order.iter().map(|&number| &before.list[number]);
        let first_before = in_order.find(|pool| pool.is_enabled).map(|pool| pool.id);
        let mut spare = before.list;
        for entry in &mut self.pools {
            // A pool that the API has disabled stays in the run, where the API can enable it again.
            let is_resting =
                |pool: &Pool| entry.listed.is_disabled && entry.id_in_run == Some(pool.id);
            if let Some(place) = spare.iter().position(is_resting) {
                spare.remove(place);
                continue;
            }
            let quota = entry.listed.quota.unwrap_or(1);
            entry.id_in_run = entry.upstream.as_ref().ok().map(|upstream| {
                let is_same = |pool: &Pool| {
                    pool.upstream == *upstream && pool.quota == quota && !pool.has_given_up
                };
                if let Some(place) = spare.iter().position(is_same) {
                    let pool = spare.remove(place).id;
                    link.send(Command::SetPoolEnabled { pool, is_enabled: true });
                    return pool;
                }
                link.send(Command::AddPool { upstream: Box::new(upstream.clone()), quota });
                link.snapshot().pools.list.last().expect("one was just added").id
            });
        }
        spare.iter().for_each(|pool| link.send(Command::RemovePool(pool.id)));
        let ids = Vec::from_iter(self.pools.iter().filter_map(|entry| entry.id_in_run));
        // A pool that the user has moved to the top takes over at once.
        if let Some(Entry { id_in_run: Some(first), .. }) =
            self.pools.iter().find(|entry| entry.upstream.is_ok())
            && Some(*first) != first_before
        {
            link.send(Command::PreferPools(vec![*first]));
        }
        link.send(Command::OrderPools(ids));
    }

    /// Takes over what the API and the dashboard have done to the pools of the run.
    pub fn take_pools_from(&mut self, run: &Snapshot) {
        let old = std::mem::take(&mut self.pools);
        for pool in run.pools.order.iter().map(|&number| &run.pools.list[number]) {
            let known = old.iter().find(|entry| entry.id_in_run == Some(pool.id)).cloned();
            let mut entry = known.unwrap_or_else(|| Entry {
                upstream: Ok(pool.upstream.clone()),
                id_in_run: Some(pool.id),
                ..Entry::new(Listed::of(&pool.upstream))
            });
            entry.listed.is_disabled = !pool.is_enabled;
            self.pools.push(entry);
        }
        for (place, entry) in
            old.into_iter().enumerate().filter(|(_, entry)| entry.id_in_run.is_none())
        {
            self.pools.insert(place.min(self.pools.len()), entry);
        }
    }
}

/// `--write-config`. Settings that a run would refuse are not written.
pub fn write_config(
    RigRequest { flags, pools, files, .. }: RigRequest,
    path: &Path,
) -> Result<PathBuf> {
    let plan = Plan::new(flags, pools)?;
    if !plan.pools.is_empty() {
        plan.check_pools()?;
    }
    cli::save::write(path, &plan.flags, &plan.listed(), &files.to_read())
}
