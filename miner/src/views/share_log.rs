//! `--sharelog`: a line for each share, as cgminer 3.7.2 writes it.

use crate::output::line_file::LineFile;
use adit_common::system::unix_time;
use adit_engine::run::{Event, Snapshot};
use adit_protocol::event::{Event as UpstreamEvent, Receipt, Verdict};
use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// cgminer cuts a pool's reason off after this many characters.
const MAX_REASON_CHARS: usize = 28;

fn file() -> MutexGuard<'static, Option<LineFile>> {
    static FILE: Mutex<Option<LineFile>> = Mutex::new(None);
    FILE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// As in cgminer, `-` is standard output, and a number is a file descriptor.
pub fn open(path: &Path) -> io::Result<LineFile> {
    match path.to_str().map(|name| (name, name.parse::<u16>())) {
        Some(("-", _)) => LineFile::standard_output(),
        Some((_, Ok(number))) if cfg!(unix) => {
            LineFile::open(format!("/dev/fd/{number}").as_ref(), None)
        }
        _ => LineFile::open(path, None),
    }
}

/// From now on shares go to `new`. The file before it is closed.
pub fn set_file(new: Option<LineFile>) {
    *file() = new;
}

pub fn handle_event(event: &Event, run: &Snapshot) {
    if let Event::Upstream { pool, event: UpstreamEvent::Verdict(receipt, verdict) } = event
        && let Some(file) = &*file()
        && let Some(disposition) = disposition(verdict)
        && let Some(number) = run.pools.number_of(*pool)
    {
        let Receipt { device, digest, target, .. } = receipt;
        let kind = if run.stats.devices[device].device.is_cpu() {
            "CPU0".into()
        } else {
            format!("GPU{device}")
        };
        let (url, target) = (run.pools.list[number].upstream.url(), hex::encode(target.to_bytes()));
        let (time, data) = (unix_time(), work_data(receipt));
        file.write(&format!("{time},{disposition},{target},{url},{kind},{device},{digest},{data}"));
    }
}

/// cgminer writes no line for a share that the pool never answers.
fn disposition(verdict: &Verdict) -> Option<String> {
    Some(match verdict {
        Verdict::Accepted { .. } => "accept".into(),
        Verdict::Rejected { reason, .. } | Verdict::Stale { reason } => {
            // A comma or a quote from the pool would shift the columns.
            let reason = reason.replace([',', '"'], " ");
            format!("reject:{}", String::from_iter(reason.trim().chars().take(MAX_REASON_CHARS)))
        }
        Verdict::Discarded => "discard".into(),
        Verdict::Unanswered => return None,
    })
}

/// The header as getwork has it: padded to 128 bytes as for SHA-256, with the bytes of each word reversed.
fn work_data(receipt: &Receipt) -> String {
    let mut data = [0; 128];
    data[..80].copy_from_slice(&receipt.header.0);
    data[80] = 0x80;
    data[120..].copy_from_slice(&(80_u64 * 8).to_be_bytes());
    data.chunks_mut(4).for_each(<[u8]>::reverse);
    hex::encode(data)
}
