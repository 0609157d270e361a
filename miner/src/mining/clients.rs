//! The task that talks to each of the rig's pools and nodes.

use super::rig::Rig;
use crate::log;
use crate::net::{ClientCommand, Trust};
use adit_protocol::event::Event;
use adit_protocol::job::Share;
use adit_protocol::upstream::Upstream;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;

struct Client {
    commands: UnboundedSender<ClientCommand>,
    is_node: bool,
    is_stopped: bool,
}

pub struct Clients {
    rig: Rc<RefCell<Rig>>,
    /// By the id of their pool. A removed node's stays, since a device may yet find a block for it.
    clients: BTreeMap<usize, Client>,
    tasks: JoinSet<()>,
    trust: Trust,
}

impl Clients {
    pub fn new(rig: Rc<RefCell<Rig>>, trust: Trust) -> Self {
        Self { rig, trust, clients: BTreeMap::new(), tasks: JoinSet::new() }
    }

    /// Starts a client for each new pool, stops those of removed ones, and has stalled ones reconnect.
    pub fn follow_rig(&mut self) {
        let shared = Rc::clone(&self.rig);
        let rig = &mut *shared.borrow_mut();
        for pool in &mut rig.pools.list {
            if !self.clients.contains_key(&pool.id) {
                self.start(pool.id, pool.upstream.clone());
            }
            if std::mem::take(&mut pool.needs_reconnection) {
                self.send(pool.id, ClientCommand::Reconnect);
            }
        }
        self.clients.retain(|&id, client| {
            if rig.pools.number_of(id).is_none() && !std::mem::replace(&mut client.is_stopped, true)
            {
                let _ = client.commands.send(ClientCommand::Stop);
            }
            client.is_node || !client.is_stopped
        });
        while self.tasks.try_join_next().is_some() {}
    }

    fn start(&mut self, id: usize, upstream: Upstream) {
        log::line(format_args!("Connecting to {}", upstream.address()));
        let (rig, (commands, taken)) = (Rc::clone(&self.rig), mpsc::unbounded_channel());
        let is_node = matches!(upstream, Upstream::Node(_));
        self.clients.insert(id, Client { commands, is_node, is_stopped: false });
        let trust = self.trust.clone();
        self.tasks.spawn_local(async move {
            let address = upstream.address();
            // News of a block is logged even after its node has been removed or the run has ended.
            let report = |event| match event {
                Event::Block(news) => log::line(format_args!("Node {address}: {news}")),
                Event::UnsavedBlock(news) => {
                    log::vital_line(format_args!("Node {address}: {news}"))
                }
                _ => rig.borrow_mut().handle_event(id, event),
            };
            match &upstream {
                Upstream::Pool(config) => {
                    crate::net::stratum::run(config, &trust, taken, report).await
                }
                Upstream::Node(config) => crate::net::solo::run(config, taken, report).await,
            }
        });
    }

    /// A pool's client that has ended takes no more.
    fn send(&self, pool: usize, command: ClientCommand) {
        if let Some(client) = self.clients.get(&pool) {
            let _ = client.commands.send(command);
        }
    }

    pub fn submit(&self, pool: usize, share: Share) {
        self.send(pool, ClientCommand::Submit(share));
    }

    pub fn has_node(&self) -> bool {
        self.clients.values().any(|client| client.is_node)
    }

    pub fn stop(&self) {
        self.clients.keys().for_each(|&pool| self.send(pool, ClientCommand::Stop));
    }

    /// Waits until each client has dealt with the shares that it was given.
    pub async fn finish(mut self) {
        self.clients.clear();
        self.tasks.join_all().await;
    }
}
