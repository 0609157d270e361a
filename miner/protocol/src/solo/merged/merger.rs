//! Makes one job of the parent's job and the aux chains' work.

use super::tree::Tree;
use crate::event::Event;
use crate::job::{AuxLeaf, AuxWork, Extranonce, Job, Root, Template};
use crate::solo::config::Config;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The aux chains wait this long for the parent's first job.
const HEAD_START: Duration = Duration::from_secs(2);
/// Where a coinbase has the length of its script: after a version, a count of inputs and an outpoint.
const SCRIPT_LENGTH_AT: usize = 41;
/// Litecoin's. The high half of a version is a chain id, and no aux chain has this one.
const STAND_IN_VERSION: u32 = 0x2000_0000;

/// With no aux chain, it passes every event on as it is.
pub struct Merger<'c> {
    config: &'c Config,
    /// The parent's own job, or one that stands in for it while its node is away.
    parent: Option<Arc<Job>>,
    /// The work of each aux chain in the last job that was given out.
    works: Vec<Option<Arc<AuxWork>>>,
    /// The id that each aux chain last had.
    ids: Vec<Option<u32>>,
    /// Whether the parent's job has changed since a job was given out.
    is_outdated: bool,
    has_given_up: bool,
    started: Instant,
    random: fastrand::Rng,
}

impl<'c> Merger<'c> {
    pub fn new(config: &'c Config, random: fastrand::Rng, now: Instant) -> Self {
        let count = config.options.aux.len();
        let (works, ids) = (vec![None; count], vec![None; count]);
        Self {
            config,
            parent: None,
            works,
            ids,
            is_outdated: false,
            has_given_up: false,
            started: now,
            random,
        }
    }

    /// Takes an event of the parent's client, and returns it unless [`Self::poll_event`] gives another for it.
    pub fn handle_parent(&mut self, event: Event) -> Option<Event> {
        match &event {
            _ if self.works.is_empty() => {}
            Event::Job(job) => {
                (self.parent, self.is_outdated) = (Some(Arc::clone(job)), true);
                return None;
            }
            Event::Lost { .. } => {
                self.stand_in();
            }
            Event::GaveUp(_) => self.has_given_up = true,
            _ => {}
        }
        Some(event)
    }

    /// Makes up a parent. An aux node never asks whether the parent block is in any chain. No hash meets this one's target.
    fn stand_in(&mut self) {
        let before = [&[1, 0, 0, 0, 1][..], &[0; 32], &[0xff; 4], &[13, 12]].concat();
        let after = [&[0xff; 4][..], &[1], &[0; 8], &[1, 0x6a], &[0; 4]].concat();
        let root = Root::Open { coinbase: [before, after], branch: Vec::new() };
        let template = Template {
            version: STAND_IN_VERSION,
            previous_block: [0; 32],
            root,
            time: 0,
            nbits: 0,
        };
        let extranonce = Extranonce {
            extranonce1: self.random.u64(..).to_le_bytes().into(),
            extranonce2_size: 4,
        };
        (self.parent, self.is_outdated) =
            (Some(Job::for_block(String::new(), template, extranonce).into()), true);
    }

    /// Gives a new job if the parent's or any of the aux chains' `works` has changed.
    pub fn poll_event(&mut self, works: Vec<Option<Arc<AuxWork>>>, now: Instant) -> Option<Event> {
        if self.parent.is_none() && !works.is_empty() && now >= self.started + HEAD_START {
            self.stand_in();
        }
        if self.has_given_up || !self.is_outdated && works == self.works {
            return None;
        }
        for (id, work) in self.ids.iter_mut().zip(&works) {
            *id = work.as_ref().map(|work| work.chain_id).or(*id);
        }
        (self.works, self.is_outdated) = (works, false);
        if let Some(why) = self.clash() {
            self.has_given_up = true;
            return Some(Event::GaveUp(format!(
                "{why}, so one hash cannot count for both. Is one chain given twice?"
            )));
        }
        let parent = self.parent.as_ref()?;
        Some(match self.merged(parent) {
            Some(job) => Event::Job(job.into()),
            None if parent.body.is_some() => Event::Job(Arc::clone(parent)),
            None => Event::NoJob,
        })
    }

    fn clash(&self) -> Option<String> {
        let chains = self.config.options.aux.iter().zip(&self.ids);
        let known = chains.filter_map(|(chain, &id)| Some((&chain.address, id?)));
        let parent = self.parent.iter().filter(|job| job.body.is_some());
        let all = Vec::from_iter(
            parent.map(|job| (&self.config.address, job.template.version >> 16)).chain(known),
        );
        all.iter().enumerate().find_map(|(place, (second, id))| {
            let (first, _) = all[..place].iter().find(|other| other.1 == *id)?;
            Some(format!("the nodes {first} and {second} have the same chain id, {id}"))
        })
    }

    /// It returns `None` while no aux chain has work.
    fn merged(&self, parent: &Job) -> Option<Job> {
        let works = Vec::from_iter(
            self.works.iter().enumerate().filter_map(|(chain, work)| Some((chain, work.as_ref()?))),
        );
        let target = works.iter().map(|(_, work)| work.target).max()?.max(parent.target);
        let tree =
            Tree::new(&Vec::from_iter(works.iter().map(|(_, work)| (work.chain_id, work.hash))))?;

        let mut template = parent.template.clone();
        let Root::Open { coinbase: [before, after], .. } = &mut template.root else { return None };
        let commitment = tree.commitment();
        before[SCRIPT_LENGTH_AT] += 1 + commitment.len() as u8;
        after.splice(..0, [commitment.len() as u8].into_iter().chain(commitment));

        let leaf = |(nth, &(chain, work)): (usize, &(usize, &Arc<AuxWork>))| {
            let (index, branch) = tree.path(nth);
            AuxLeaf { chain, work: Arc::clone(work), index, branch }
        };
        let (aux, body) = (works.iter().enumerate().map(leaf).collect(), parent.body.clone());
        let difficulty = if body.is_some() { parent.difficulty } else { target.difficulty() };
        let job = Job::new(parent.id.clone(), template, parent.extranonce.clone(), difficulty);
        Some(Job { target, aux, body, ..job })
    }
}
