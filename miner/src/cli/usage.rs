//! Mistakes on the command line.

use adit_engine::device::SelectError;
use adit_engine::run::{Failure, NoUsableDevice};

/// The user asked for something that makes no sense. The exit code is 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// clap's account of a mistake, as one line and without the usage text.
pub fn complaint(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let is_advice =
        |line: &&str| line.starts_with("Usage:") || line.starts_with("For more information");
    let lines = text
        .lines()
        .take_while(|line| !is_advice(line))
        .map(str::trim)
        .filter(|line| !line.is_empty());
    let line = lines.collect::<Vec<_>>().join(" ").replace(" tip:", ";");
    adit_common::text::printable(line.trim_start_matches("error: "))
}

/// Puts a failed choice of devices in terms of the flags that made it. Other errors pass unchanged.
pub fn explain(error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(SelectError::NoSuchNumber { number, last }) => {
            Usage(format!("there is no device {number}: `adit -n` lists 0 to {last}")).into()
        }
        Some(SelectError::NotReached { number, name }) => {
            Usage(format!("--backend does not include device {number} ({name})")).into()
        }
        _ if error.is::<NoUsableDevice>()
            || matches!(error.downcast_ref(), Some(Failure::NoUsableDevice(_))) =>
        {
            anyhow::anyhow!(
                "{error}. `adit devices` lists the other devices, and -d or --backend chooses one"
            )
        }
        _ => error,
    }
}
