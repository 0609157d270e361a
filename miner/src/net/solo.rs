//! Gives the [`Client`] its node, its disk and its clock.

use super::command::ClientCommand;
use super::{block_folder, http};
use adit_common::threads;
use adit_protocol::event::Event;
use adit_protocol::solo::Config;
use adit_protocol::solo::client::{Action, Client, Unsaved};
use adit_protocol::solo::rpc::{Answer, Call, RpcError};
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, io};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::{self, MissedTickBehavior};

const TICK: Duration = Duration::from_millis(50);
/// At the end of a run, the node gets this long to take the last blocks. They are on disk anyway.
const EXIT_LIMIT: Duration = Duration::from_secs(3);

type Reply = (u64, Result<Answer, RpcError>);

/// Mines on the node. It ends only once `commands` is closed and empty, since any share is a block.
pub async fn run(
    config: &Config,
    mut commands: UnboundedReceiver<ClientCommand>,
    report: impl Fn(Event),
) {
    let place = &config.options.folder;
    if let Err(error) = block_folder::check(place) {
        report(Event::Block(format!(
            "Warning: no block can be saved in {} ({error}), so each is written to the log. \
             Give --block-dir a folder that can be written",
            place.display()
        )));
    }
    let load = |place: &PathBuf| block_folder::load(place, |notice| report(Event::Block(notice)));
    let spare = block_folder::spare().filter(|spare| spare != place);
    let saved = [place].into_iter().chain(&spare).flat_map(load).collect();
    let mut client = Client::new(config, saved, fastrand::Rng::new(), Instant::now());
    let (reply_sender, mut replies) = mpsc::unbounded_channel();
    let (mut ticks, mut closed_at) = (time::interval(TICK), None::<Instant>);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        act(config, &mut client, &reply_sender, &report);
        if closed_at.is_some_and(|at| !client.is_busy() || at.elapsed() > EXIT_LIMIT) {
            client.handle_lost_files(|path| !path.exists());
            act(config, &mut client, &reply_sender, &report);
            client.handle_exit();
            return std::iter::from_fn(|| client.poll_event()).for_each(report);
        }
        // A verdict goes first, because it may show that the shares behind it are stale.
        tokio::select! {
            biased;
            Some((call, reply)) = replies.recv() => client.handle_reply(call, reply, Instant::now()),
            command = commands.recv(), if closed_at.is_none() => match command {
                Some(ClientCommand::Submit(share)) => client.handle_share(&share),
                Some(ClientCommand::Reconnect) => {}
                Some(ClientCommand::Stop) => client.handle_stop(),
                None => {
                    client.handle_stop();
                    closed_at = Some(Instant::now());
                }
            },
            _ = ticks.tick() => {}
        }
    }
}

/// Does all that the client asks for, and passes on what it tells.
fn act(
    config: &Config,
    client: &mut Client<'_>,
    replies: &UnboundedSender<Reply>,
    report: &impl Fn(Event),
) {
    loop {
        // The hex of a block that could not be saved is in the log before the block is sent.
        std::iter::from_fn(|| client.poll_event()).for_each(report);
        let Some(action) = client.poll_action(Instant::now()) else { return };
        let (path, changed) = match action {
            Action::Save(block) => {
                let saved = block_folder::save(&config.options.folder, &block);
                let unsaved = |error: io::Error| Unsaved {
                    why: error.to_string(),
                    copy: block_folder::spare()
                        .and_then(|spare| block_folder::save(&spare, &block).ok()),
                };
                client.handle_saved(&block, saved.map_err(unsaved));
                continue;
            }
            Action::Call(id, call) => {
                start_call(config, id, call, replies);
                continue;
            }
            Action::Remove(path) => (path.clone(), fs::remove_file(path)),
            Action::Rename { from, to } => (from.clone(), fs::rename(from, to)),
        };
        // The client of another node on the same chain may have been quicker.
        if let Err(error) = changed
            && error.kind() != io::ErrorKind::NotFound
        {
            let path = path.display();
            report(Event::Block(format!(
                "{path} stays ({error}), and the next run sends it again"
            )));
        }
    }
}

/// Nobody waits for a reply once the run has ended.
fn start_call(config: &Config, id: u64, call: Call, replies: &UnboundedSender<Reply>) {
    let (address, login, sender) = (config.address.clone(), config.login.clone(), replies.clone());
    let ask = move || drop(sender.send((id, http::call(&address, &login, &call))));
    if let Err(error) = threads::spawn("node call", ask) {
        let _ = replies.send((id, Err(RpcError::Broken(error.to_string()))));
    }
}
