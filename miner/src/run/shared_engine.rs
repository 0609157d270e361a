//! The engine as the tasks of the main thread share it. Every event goes from here to the views.

use crate::views::log::LogView;
use crate::views::{Link, share_log};
use adit_engine::run::{Command, Engine, Snapshot};
use std::cell::RefCell;
use std::time::Instant;
use tokio::sync::Notify;

pub struct SharedEngine {
    engine: RefCell<Engine>,
    log: RefCell<LogView>,
    ending: Notify,
}

impl SharedEngine {
    pub fn new(engine: Engine, log: LogView) -> Self {
        let shared = Self { engine: engine.into(), log: log.into(), ending: Notify::new() };
        shared.update(|_, _| ());
        shared
    }

    /// Calls `change` with the engine and the time, and then passes on the events that have come of it.
    pub fn update<T>(&self, change: impl FnOnce(&mut Engine, Instant) -> T) -> T {
        let engine = &mut *self.engine.borrow_mut();
        let result = change(engine, Instant::now());
        while let Some(event) = engine.poll_event() {
            self.log.borrow_mut().handle_event(&event, engine.snapshot());
            share_log::handle_event(&event, engine.snapshot());
        }
        if engine.snapshot().ending.is_some() {
            self.ending.notify_one();
        }
        result
    }

    /// Waits until something has asked for the end of the run.
    pub async fn ending(&self) {
        self.ending.notified().await;
    }

    pub fn into_log(self) -> LogView {
        self.log.into_inner()
    }
}

impl Link for SharedEngine {
    fn snapshot(&self) -> Snapshot {
        self.engine.borrow().snapshot().clone()
    }

    fn send(&self, command: Command) {
        self.update(|engine, now| engine.handle_command(command, now));
    }
}
