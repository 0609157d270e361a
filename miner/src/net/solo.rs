//! Gives the [`Client`] of a node, and those of its aux chains, their nodes, their disk and their clock.

use super::block_folder::{self, Stored};
use super::command::ClientCommand;
use super::http;
use adit_common::threads;
use adit_protocol::event::Event;
use adit_protocol::job::Share;
use adit_protocol::solo::Config;
use adit_protocol::solo::aux_block::AuxBlock;
use adit_protocol::solo::client::{Action, Client, Unsaved};
use adit_protocol::solo::merged::{AuxClient, Merger};
use adit_protocol::solo::rpc::{Answer, Call, RpcError};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{self, MissedTickBehavior};

const TICK: Duration = Duration::from_millis(50);
/// At the end of a run, the nodes get this long to take the last blocks. They are on disk anyway.
const EXIT_LIMIT: Duration = Duration::from_secs(3);

struct Reply {
    /// The place of the aux chain that has made the call. It is `None` for the parent.
    chain: Option<usize>,
    call: u64,
    answer: Result<Answer, RpcError>,
}

struct Clients<'c, R> {
    config: &'c Config,
    parent: Client<'c>,
    aux: Vec<AuxClient<'c>>,
    merger: Merger<'c>,
    is_stopping: bool,
    replies: UnboundedSender<Reply>,
    report: R,
}

/// Mines on the node. It ends only once `commands` is closed and empty, since any share is a block.
pub async fn run(
    config: &Config,
    mut commands: UnboundedReceiver<ClientCommand>,
    report: impl Fn(Event),
) {
    let (reply_sender, mut replies) = mpsc::unbounded_channel();
    let mut clients = Clients::new(config, reply_sender, report);
    let (mut ticks, mut closed_at) = (time::interval(TICK), None::<Instant>);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        clients.act();
        if closed_at.is_some_and(|at| !clients.is_busy() || at.elapsed() > EXIT_LIMIT) {
            return clients.exit();
        }
        // A verdict goes first, because it may show that the shares behind it are stale.
        tokio::select! {
            biased;
            Some(reply) = replies.recv() => clients.handle_reply(reply),
            command = commands.recv(), if closed_at.is_none() => match command {
                Some(ClientCommand::Submit(share)) => clients.handle_share(&share),
                Some(ClientCommand::Reconnect) => {}
                Some(ClientCommand::Stop) => clients.stop(),
                None => {
                    clients.stop();
                    closed_at = Some(Instant::now());
                }
            },
            _ = ticks.tick() => {}
        }
    }
}

impl<'c, R: Fn(Event)> Clients<'c, R> {
    fn new(config: &'c Config, replies: UnboundedSender<Reply>, report: R) -> Self {
        let (folder, now) = (&config.options.folder, Instant::now());
        if let Err(error) = block_folder::check(folder) {
            report(Event::Block(format!(
                "Warning: no block can be saved in {} ({error}), so each is written to the log. \
                 Give --block-dir a folder that can be written",
                folder.display()
            )));
        }
        let notify = |notice| report(Event::Block(notice));
        let parent =
            Client::new(config, block_folder::load_all(folder, notify), fastrand::Rng::new(), now);
        let mut saved: Vec<(_, AuxBlock)> = block_folder::load_all(folder, notify);
        let aux = Vec::from_iter(config.options.aux.iter().map(|chain| {
            let own = saved.extract_if(.., |(_, block)| block.node == chain.address.to_string());
            AuxClient::new(chain, own.collect(), now)
        }));
        for (path, block) in saved {
            let node = adit_common::text::printable(&block.node);
            notify(format!("{} is left as it is, because no --aux-url is {node}", path.display()));
        }
        let merger = Merger::new(config, fastrand::Rng::new(), now);
        Self { config, parent, aux, merger, is_stopping: false, replies, report }
    }

    fn is_busy(&self) -> bool {
        self.parent.is_busy() || self.aux.iter().any(AuxClient::is_busy)
    }

    fn stop(&mut self) {
        self.is_stopping = true;
        self.parent.handle_stop();
        self.aux.iter_mut().for_each(AuxClient::handle_stop);
    }

    fn exit(mut self) {
        self.parent.handle_lost_files(|path| !path.exists());
        self.aux.iter_mut().for_each(|client| client.handle_lost_files(|path| !path.exists()));
        self.act();
        self.parent.handle_exit();
        self.aux.iter_mut().for_each(AuxClient::handle_exit);
        self.pass_on_events();
    }

    fn handle_share(&mut self, share: &Share) {
        if share.meets_block_target() {
            self.parent.handle_share(share);
        }
        share.job.aux.iter().for_each(|leaf| self.aux[leaf.chain].handle_share(share, leaf));
    }

    fn handle_reply(&mut self, Reply { chain, call, answer }: Reply) {
        match chain {
            None => self.parent.handle_reply(call, answer, Instant::now()),
            Some(chain) => self.aux[chain].handle_reply(call, answer, Instant::now()),
        }
    }

    fn pass_on_events(&mut self) {
        while let Some(event) = self.parent.poll_event() {
            self.merger.handle_parent(event).map(&self.report);
        }
        for client in &mut self.aux {
            std::iter::from_fn(|| client.poll_event()).for_each(&self.report);
        }
    }

    /// Does all that the clients ask for, and passes on what they tell.
    fn act(&mut self) {
        loop {
            // The hex of a block that could not be saved is in the log before the block is sent.
            self.pass_on_events();
            if !self.act_for_parent() && !(0..self.aux.len()).any(|chain| self.act_for_aux(chain)) {
                break;
            }
        }
        if !self.is_stopping
            && let Some(event) = self
                .merger
                .poll_event(self.aux.iter().map(AuxClient::work).collect(), Instant::now())
        {
            (self.report)(event);
        }
    }

    /// Returns whether there was anything to do.
    fn act_for_parent(&mut self) -> bool {
        let Some(action) = self.parent.poll_action(Instant::now()) else { return false };
        if let Some((block, result)) = self.perform(None, action) {
            self.parent.handle_saved(&block, result);
        }
        true
    }

    fn act_for_aux(&mut self, chain: usize) -> bool {
        let Some(action) = self.aux[chain].poll_action(Instant::now()) else { return false };
        if let Some((block, result)) = self.perform(Some(chain), action) {
            self.aux[chain].handle_saved(&block, result);
        }
        true
    }

    /// If the action was to save a block, it returns that block and how the saving went.
    fn perform<B: Stored>(
        &self,
        chain: Option<usize>,
        action: Action<B>,
    ) -> Option<(Arc<B>, Result<PathBuf, Unsaved>)> {
        let (path, result) = match action {
            Action::Save(block) => {
                let result = block_folder::save(&self.config.options.folder, &*block);
                return Some((block, result));
            }
            Action::Call(id, call) => {
                self.start_call(chain, id, call);
                return None;
            }
            Action::Remove(path) => (path.clone(), fs::remove_file(path)),
            Action::Rename { from, to } => (from.clone(), fs::rename(from, to)),
        };
        // The client of another node on the same chain may have been quicker.
        if let Err(error) = result
            && error.kind() != io::ErrorKind::NotFound
        {
            let path = path.display();
            (self.report)(Event::Block(format!(
                "{path} stays ({error}), and the next run sends it again"
            )));
        }
        None
    }

    /// Nobody waits for a reply once the run has ended.
    fn start_call(&self, chain: Option<usize>, id: u64, call: Call) {
        let node = chain.map(|chain| &self.config.options.aux[chain]);
        let (address, login) = node.map_or((&self.config.address, &self.config.login), |node| {
            (&node.address, &node.login)
        });
        let (address, login, sender) = (address.clone(), login.clone(), self.replies.clone());
        let reply = move |answer| Reply { chain, call: id, answer };
        let ask = move || drop(sender.send(reply(http::call(&address, &login, &call))));
        if let Err(error) = threads::spawn("node call", ask) {
            let _ = self.replies.send(reply(Err(RpcError::Broken(error.to_string()))));
        }
    }
}
