//! A file that lines are added to. A thread of its own writes them, so a slow disk or a full pipe holds
//! up no mining.

use super::stderr::READER_PATIENCE;
use adit_common::threads;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use tracing::warn;

/// With this many bytes not yet written, further lines are dropped.
const MAX_BACKLOG: usize = 16 << 20;

/// Dropping it waits a short while for the last lines to be written.
pub struct LineFile {
    lines: Sender<String>,
    backlog: Arc<AtomicUsize>,
    is_private: bool,
}

impl LineFile {
    /// A new file is readable only by its owner. A file that would grow past `max_bytes` is renamed to
    /// `PATH.1`, and another is begun.
    pub fn open(path: &Path, max_bytes: Option<u64>) -> io::Result<Self> {
        let (file, name) = (append_to(path)?, path.display().to_string());
        let is_private = is_private(&file);
        let mut opened = match max_bytes.filter(|_| path.is_file()) {
            Some(max_bytes) => {
                Self::start(Rotating { file, path: path.canonicalize()?, max_bytes }, name)
            }
            None => Self::start(file, name),
        }?;
        opened.is_private = is_private;
        Ok(opened)
    }

    pub fn standard_output() -> io::Result<Self> {
        Self::start(io::stdout(), "standard output".into())
    }

    fn start(file: impl Write + Send + 'static, name: String) -> io::Result<Self> {
        let ((lines, taken), backlog) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        let shared = Arc::clone(&backlog);
        threads::spawn("file", move || write_lines(file, &name, &taken, &shared))?;
        Ok(Self { lines, backlog, is_private: false })
    }

    /// Whether only its owner can read it.
    pub fn is_private(&self) -> bool {
        self.is_private
    }

    pub fn write(&self, line: &str) {
        if self.backlog.load(Relaxed) < MAX_BACKLOG {
            self.write_vital(line);
        }
    }

    /// Takes a line however far behind the file is.
    pub fn write_vital(&self, line: &str) {
        self.backlog.fetch_add(line.len() + 1, Relaxed);
        let _ = self.lines.send(format!("{line}\n"));
    }
}

impl Drop for LineFile {
    fn drop(&mut self) {
        let started = Instant::now();
        while self.backlog.load(Relaxed) > 0 && started.elapsed() < READER_PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

fn write_lines(mut file: impl Write, name: &str, lines: &Receiver<String>, backlog: &AtomicUsize) {
    let mut has_warned = false;
    for line in lines {
        if let Err(error) = file.write_all(line.as_bytes())
            && !std::mem::replace(&mut has_warned, true)
        {
            warn!("cannot write to {name}, so it lacks lines: {error}");
        }
        backlog.fetch_sub(line.len(), Relaxed);
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.append(true).create(true).open(path)
}

#[cfg(unix)]
fn is_private(file: &File) -> bool {
    use std::os::unix::fs::MetadataExt;

    file.metadata().is_ok_and(|metadata| metadata.mode() & 0o077 == 0)
}

/// On Windows a file has the rights of its folder, which are not looked at.
#[cfg(windows)]
fn is_private(_: &File) -> bool {
    false
}

struct Rotating {
    file: File,
    path: PathBuf,
    max_bytes: u64,
}

impl Write for Rotating {
    /// A line that is longer than the limit is still written whole, since it may hold a block.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let size = self.file.metadata()?.len();
        if size > 0 && size + line.len() as u64 > self.max_bytes {
            // Someone may have deleted or moved the file.
            if self.path.exists() {
                let mut older = self.path.clone().into_os_string();
                older.push(".1");
                fs::rename(&self.path, older)?;
            }
            self.file = append_to(&self.path)?;
        }
        self.file.write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_file_makes_way_for_another_and_no_line_is_cut() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        fs::write(&path, "old\n").unwrap();
        let mut file = Rotating { file: append_to(&path).unwrap(), path, max_bytes: 8 };
        let mut add = |line: &str| {
            file.write_all(line.as_bytes()).unwrap();
            ["log.1", "log"]
                .map(|name| fs::read_to_string(folder.path().join(name)).unwrap_or_default())
        };
        assert_eq!(add("one\n"), ["", "old\none\n"]);
        assert_eq!(add("two\n"), ["old\none\n", "two\n"]);
        assert_eq!(add("a long line\n"), ["two\n", "a long line\n"]);
    }
}
