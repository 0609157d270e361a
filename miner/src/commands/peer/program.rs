//! Another miner's process, which must not outlive the measurement.

use anyhow::{Context, Result};
use std::io;
use std::process::{ExitStatus, Stdio};
use tokio::process::{Child, Command};

/// Dropping it kills it, and on Unix all that it has started, such as the miner behind a script.
pub struct Program {
    child: Child,
    #[cfg(unix)]
    group: u32,
}

impl Program {
    /// Runs `words`, with `url` for each `{url}` in the arguments.
    pub fn start(words: &[String], url: &str) -> Result<Self> {
        let mut command = Command::new(&words[0]);
        command.args(words[1..].iter().map(|word| word.replace("{url}", url)));
        command.stdin(Stdio::null()).stdout(io::stderr()).kill_on_drop(true);
        // In a mere group of its own, it would be stopped for setting the terminal's modes.
        #[cfg(unix)]
        // SAFETY: `setsid` may be called between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                Ok(())
            });
        }
        let child = command.spawn().with_context(|| format!("cannot start {}", words[0]))?;
        Ok(Self {
            #[cfg(unix)]
            group: child.id().expect("it has not been waited for"),
            child,
        })
    }

    pub async fn end(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }
}

#[cfg(unix)]
impl Drop for Program {
    fn drop(&mut self) {
        adit_common::system::kill_group(self.group);
    }
}
