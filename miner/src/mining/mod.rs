//! Mining. Data moves one way: pool, job, scheduler, device, candidates, CPU check, pool.

mod crew;
mod hours;
mod miner;
mod pools;
mod report;
mod rig;
mod scheduler;
pub mod solve;
mod tally;

pub use hours::Hours;
pub use pools::{Pool, Strategy};
pub use rig::Rig;
pub use tally::{Counts, DeviceTally, State};

use crate::cli::Until;
use crate::dashboard::Dashboard;
use crate::device::keeper::Status;
use crate::device::{Choice, Device, Settings};
use crate::job::Share;
use crate::runtime::{self, Outcome};
use crate::upstream::{self, Event, Upstream};
use crate::{api, log};
use anyhow::{Result, bail};
use crew::{BACKLOG, Crew};
use hours::Due;
use miner::News;
use report::Report;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time;

/// How often the clock and the keys are looked at.
const TICK: Duration = Duration::from_millis(100);

/// All that the user has said of a run, but for its devices.
pub struct Orders {
    /// Each with its quota, by priority.
    pub upstreams: Vec<(Upstream, u32)>,
    pub options: upstream::Options,
    pub strategy: Strategy,
    pub until: Until,
    pub hours: Hours,
    pub status_every: Duration,
    pub is_quiet: bool,
    pub has_dashboard: bool,
    pub servers: api::Config,
}

/// Mines until a signal comes, a limit is reached, or mining is no longer possible.
/// `orders` is asked only once there are devices.
pub fn run(
    choice: Choice,
    settings: Settings,
    orders: impl AsyncFnOnce(&[Device]) -> Result<Orders>,
) -> Result<Outcome<Rig>> {
    crate::stderr::start_writer()?;
    runtime::with_devices(choice, &settings, async |devices, signal| {
        let orders = orders(devices).await?;
        let servers = orders.servers.bind().await?;
        let mut dashboard = orders.has_dashboard.then(Dashboard::open).transpose()?;
        let mut crew = Crew::start(devices, &settings, dashboard.is_some() || servers.is_any())?;
        let mut rig = Rig::new(
            devices,
            crew.controls.clone(),
            orders.strategy,
            orders.options.clone(),
            Report::new(orders.is_quiet),
        );
        orders
            .upstreams
            .iter()
            .for_each(|(upstream, quota)| rig.pools.add(upstream.clone(), *quota));

        let run = Rc::new(Run {
            rig: RefCell::new(rig),
            until: orders.until,
            has_enough: Notify::new(),
            outboxes: RefCell::default(),
        });
        let tasks = tokio::task::LocalSet::new();
        let result = tasks
            .run_until(async {
                tokio::select! {
                    biased;
                    () = signal => Ok(()),
                    () = run.has_enough.notified() => Ok(()),
                    result = run.watch(&orders, &mut crew.news, &mut dashboard) => result,
                    () = run.deliver(&mut crew.shares) => Ok(()),
                    () = servers.serve(&run.rig) => Ok(()),
                }
            })
            .await;
        drop((tasks, dashboard, crew));
        let rig = Rc::into_inner(run).expect("its tasks have ended").rig.into_inner();
        Ok(Outcome {
            summary: Some(rig).filter(|rig| rig.tally.hashes() > 0),
            result: result.map(|()| runtime::Then::Exit),
        })
    })
}

struct Run {
    rig: RefCell<Rig>,
    until: Until,
    has_enough: Notify,
    /// Where each pool's client takes its shares.
    outboxes: RefCell<Vec<mpsc::Sender<Share>>>,
}

impl Run {
    async fn deliver(&self, shares: &mut mpsc::Receiver<(usize, Share)>) {
        while let Some((pool, share)) = shares.recv().await {
            let outbox = self.outboxes.borrow()[pool].clone();
            // A client that has given up takes no more.
            let _ = outbox.send(share).await;
        }
        std::future::pending().await
    }

    /// Starts a client for each pool that has none yet. Each gives its number and why it ended.
    fn connect(self: &Rc<Self>, clients: &mut JoinSet<(usize, anyhow::Error)>) {
        let (rig, mut outboxes) = (self.rig.borrow(), self.outboxes.borrow_mut());
        for (number, pool) in rig.pools.list.iter().enumerate().skip(outboxes.len()) {
            let (run, upstream, (outbox, shares)) =
                (Rc::clone(self), pool.upstream.clone(), mpsc::channel(BACKLOG));
            log::line(format_args!("Connecting to {}", upstream.address()));
            outboxes.push(outbox);
            clients.spawn_local(async move {
                (number, upstream.run(shares, |event| run.handle_event(number, event)).await)
            });
        }
    }

    fn handle_event(&self, pool: usize, event: Event) {
        let mut rig = self.rig.borrow_mut();
        let has_enough = |rig: &Rig| {
            self.until.shares.is_some_and(|shares| rig.tally.counts.accepted.shares >= shares.get())
        };
        if !has_enough(&rig) {
            rig.handle_event(pool, event);
        }
        if has_enough(&rig) {
            self.has_enough.notify_one();
        }
    }

    /// Follows the devices, the clients and the clock, until one of them ends the run.
    async fn watch(
        self: &Rc<Self>,
        orders: &Orders,
        news: &mut mpsc::Receiver<(usize, News)>,
        dashboard: &mut Option<Dashboard>,
    ) -> Result<()> {
        let (mut clients, mut ticks, mut hours) =
            (JoinSet::new(), time::interval(TICK), orders.hours);
        ticks.set_missed_tick_behavior(time::MissedTickBehavior::Delay);
        let (mut first_ready, mut last_status) = (None::<Instant>, Instant::now());
        loop {
            self.connect(&mut clients);
            tokio::select! {
                biased;
                _ = ticks.tick() => {}
                Some((device, news)) = news.recv() => {
                    if matches!(news, News::Status(Status::Ready(_))) {
                        first_ready.get_or_insert_with(Instant::now);
                    }
                    self.rig.borrow_mut().handle_news(device, news)?;
                    continue;
                }
                Some(ended) = clients.join_next() => {
                    let (number, why) = ended?;
                    if clients.is_empty() {
                        return Err(why);
                    }
                    log::line(format_args!("Pool {why}. It is not tried again"));
                    self.rig.borrow_mut().pools.list[number].handle_loss(false, Instant::now());
                }
            }

            let rig = &mut *self.rig.borrow_mut();
            let due = hours.due(jiff::Zoned::now().time());
            if std::mem::replace(&mut rig.is_off_hours, due == Due::Wait) != rig.is_off_hours {
                log::line(if rig.is_off_hours {
                    "Waiting for --sched-start"
                } else {
                    "It is time to mine"
                });
            }
            if let Some(dashboard) = dashboard {
                dashboard.tick(rig);
            }
            rig.schedule();
            if last_status.elapsed() >= orders.status_every {
                last_status = Instant::now();
                rig.report.status(&rig.pools, &rig.tally);
            }
            let is_time_up = first_ready
                .zip(orders.until.seconds)
                .is_some_and(|(ready, limit)| ready.elapsed() >= limit);
            if is_time_up && rig.pools.list.iter().all(|pool| pool.jobs == 0) {
                bail!(
                    "got no work from the pool: {}",
                    rig.report.last_loss.as_deref().unwrap_or("it sent no job")
                );
            } else if is_time_up || rig.ending.is_some() || due == Due::End {
                return Ok(());
            }
        }
    }
}
