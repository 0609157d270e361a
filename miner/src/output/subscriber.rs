//! Turns the `tracing` events of every crate into lines of the log.

use super::log;
use std::fmt::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tracing::field::Field;
use tracing::subscriber::Interest;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::Registry;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// The target of an event that holds the only copy of something. See [`log::vital_line`].
pub const VITAL: &str = "vital";

static IS_DEBUGGING: AtomicBool = AtomicBool::new(false);

pub fn install() {
    tracing::subscriber::set_global_default(Registry::default().with(ToLog))
        .expect("it is installed once");
}

/// Says whether debug events are logged.
pub fn set_debugging(is_debugging: bool) {
    IS_DEBUGGING.store(is_debugging, Relaxed);
}

struct ToLog;

impl<S: Subscriber> Layer<S> for ToLog {
    /// A restart may turn debugging on or off, so `tracing` must not cache the answer of `enabled`.
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::sometimes()
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        *metadata.level() <= if IS_DEBUGGING.load(Relaxed) { Level::DEBUG } else { Level::INFO }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = String::from(match *event.metadata().level() {
            Level::ERROR | Level::WARN => "Warning: ",
            Level::INFO => "",
            _ => "Debug: ",
        });
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        if event.metadata().target() == VITAL { log::vital_line(line) } else { log::line(line) }
    }
}
