//! The flags that hold for the whole process: its log files and its priority.

use super::usage::Usage;
use super::values::{log_size, path};
use crate::output::line_file::LineFile;
use crate::output::{log, traffic};
use crate::run::priority;
use crate::views::share_log;
use clap::Args;
use std::path::PathBuf;
use tracing::warn;

#[derive(Args)]
#[command(next_help_heading = "Log files and priority")]
pub struct ProcessFlags {
    /// Also add the log to this file
    #[arg(long, global = true, value_name = "FILE", value_parser = path())]
    log_file: Option<PathBuf>,
    /// At this size the log file is renamed to FILE.1, and a new one is begun
    #[arg(long, global = true, value_name = "SIZE", value_parser = log_size, default_value = "10M")]
    log_file_size: u64,
    /// Add a line for each share to this file, in cgminer's format. - is standard output
    #[arg(long, global = true, value_name = "FILE", value_parser = path())]
    sharelog: Option<PathBuf>,
    /// Log each message to and from a pool or a node, with passwords masked
    #[arg(short = 'P', long, global = true)]
    protocol_dump: bool,
    /// The program's priority, from 0 (only when the machine is idle) through 2 (normal) to 5
    #[arg(long, global = true, value_name = "N", allow_negative_numbers = true)]
    cpu_priority: Option<String>,
    /// Whether the log file comes from a config, which may have been written for another machine.
    #[arg(skip)]
    pub(super) is_log_file_optional: bool,
}

impl ProcessFlags {
    /// After an error, nothing has changed.
    pub fn apply(&self) -> Result<(), Usage> {
        let open = |path: &PathBuf| {
            LineFile::open(path, Some(self.log_file_size))
                .map_err(|error| format!("cannot open the log file {}: {error}", path.display()))
        };
        match self.log_file.as_ref().map(open).transpose() {
            Ok(file) => log::set_file(file),
            Err(why) if self.is_log_file_optional => warn!("{why}"),
            Err(why) => return Err(Usage(why)),
        }
        // cgminer too mines on without its share log.
        share_log::set_file(self.sharelog.as_ref().and_then(|path| {
            let complain =
                |error: &_| warn!("cannot open the share log {}: {error}", path.display());
            share_log::open(path).inspect_err(complain).ok()
        }));
        traffic::set_on(self.protocol_dump);
        self.cpu_priority.as_deref().inspect(|level| set_priority(level));
        Ok(())
    }
}

/// A miner can do without its priority, so a failure is only a warning.
fn set_priority(level: &str) {
    let why = match level.trim().parse() {
        Ok(level @ 0..=5) => match priority::set(level) {
            Ok(()) => return,
            Err(error) => format!("only an administrator may raise a priority: {error}"),
        },
        _ => "it is not a number from 0 to 5".into(),
    };
    warn!("--cpu-priority {level} is ignored, because {why}");
}
