//! A task for each pool, node and exchange, which talks to it.

use super::shared_engine::SharedEngine;
use crate::net::{self, ClientCommand, Trust};
use adit_engine::run::Action;
use adit_protocol::job::Share;
use adit_protocol::upstream::Upstream;
use std::collections::BTreeMap;
use std::rc::Rc;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;

struct Client {
    commands: UnboundedSender<ClientCommand>,
    is_node: bool,
}

pub struct Clients {
    engine: Rc<SharedEngine>,
    /// By the id of their pool. The client of a removed node stays, since a device may yet find a block for it.
    clients: BTreeMap<usize, Client>,
    tasks: JoinSet<()>,
    trust: Trust,
}

impl Clients {
    pub fn new(engine: Rc<SharedEngine>, trust: Trust) -> Self {
        Self { engine, trust, clients: BTreeMap::new(), tasks: JoinSet::new() }
    }

    /// Does what the engine has asked for.
    pub fn follow_engine(&mut self) {
        while let Some(action) = self.engine.update(|engine, _| engine.poll_action()) {
            match action {
                Action::Connect { pool, upstream } => self.start(pool, *upstream),
                Action::Reconnect(pool) => self.send(pool, ClientCommand::Reconnect),
                Action::Disconnect(pool) => {
                    self.send(pool, ClientCommand::Stop);
                    self.clients.retain(|&id, client| id != pool || client.is_node);
                }
            }
        }
        while self.tasks.try_join_next().is_some() {}
    }

    fn start(&mut self, id: usize, upstream: Upstream) {
        let (engine, trust, (commands, taken)) =
            (Rc::clone(&self.engine), self.trust.clone(), mpsc::unbounded_channel());
        self.clients.insert(id, Client { commands, is_node: upstream.is_node() });
        self.tasks.spawn_local(async move {
            let report =
                |event| engine.update(|engine, now| engine.handle_upstream_event(id, event, now));
            match &upstream {
                Upstream::Pool(config) => net::stratum::run(config, &trust, taken, report).await,
                Upstream::Node(config) => net::solo::run(config, taken, report).await,
                Upstream::Exchange(config) => {
                    net::exchange::run(config, &trust, taken, report).await
                }
            }
        });
    }

    /// A command for a client that has ended is dropped.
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
