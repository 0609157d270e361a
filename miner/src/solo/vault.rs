//! Blocks that the node has not judged yet. Each has a file, so it outlasts the program too.

use crate::store;
use crate::upstream::Receipt;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::{fs, io};

const FORMAT: u32 = 1;
const LARGEST_FILE: u64 = 64 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    format: u32,
    chain: String,
    height: u32,
    hash: String,
    /// What `submitblock` takes.
    pub hex: String,
}

impl Block {
    pub fn new(chain: String, height: u32, hash: String, hex: String) -> Self {
        Self { format: FORMAT, chain, height, hash, hex }
    }

    pub fn name(&self) -> String {
        format!("block {} ({})", self.height, crate::text::printable(&self.hash))
    }
}

pub struct Found {
    pub block: Block,
    /// A block from an earlier run has none.
    pub receipt: Option<Receipt>,
    file: io::Result<PathBuf>,
    is_announced: bool,
}

pub struct Vault {
    folder: PathBuf,
    unsent: Vec<Found>,
}

impl Vault {
    /// It holds what earlier runs have left in `folder`. A file that cannot be read is left alone.
    pub fn open(folder: &Path, notify: &dyn Fn(String)) -> Self {
        let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_block = |path: &PathBuf| {
            path.file_name()
                .and_then(|name| name.to_str())
                .is_some_and(|name| name.starts_with("block-") && name.ends_with(".json"))
        };
        let parse = |json: String| Ok(serde_json::from_str::<Block>(&json)?);
        let read = |path: PathBuf| match store::read_text(&path, LARGEST_FILE).and_then(parse) {
            Ok(block) if block.format == FORMAT => {
                Some(Found { block, receipt: None, file: Ok(path), is_announced: false })
            }
            result => {
                let why = result
                    .map_or_else(|error| error.to_string(), |_| "it needs a later adit".into());
                notify(format!("the saved block {} is left as it is: {why}", path.display()));
                None
            }
        };
        let mut unsent: Vec<_> = paths.filter(is_block).filter_map(read).collect();
        unsent.sort_by_key(|found| found.block.height);
        Self { folder: folder.into(), unsent }
    }

    pub fn keep(&mut self, block: Block, receipt: Receipt) {
        let json = serde_json::to_vec_pretty(&block).expect("it holds only strings and numbers");
        let file = store::write(
            &self.folder,
            &format!("block-{}-{}.json", block.height, block.hash),
            &json,
        );
        self.unsent.push(Found { block, receipt: Some(receipt), file, is_announced: false });
    }

    pub fn next_unsent(&self, chain: &str) -> Option<&Found> {
        self.unsent.iter().find(|found| found.block.chain == chain)
    }

    /// Takes out the next block, which the node has judged. A rejected one keeps its file, under the
    /// name that this gives.
    pub fn settle(&mut self, chain: &str, is_rejected: bool) -> Option<PathBuf> {
        let position = self.unsent.iter().position(|found| found.block.chain == chain)?;
        let path = self.unsent.remove(position).file.ok()?;
        let kept = path.with_extension("rejected");
        // A file that stays by mistake is only sent once more.
        if is_rejected {
            fs::rename(&path, &kept).ok().map(|()| kept)
        } else {
            fs::remove_file(path).ok().and(None)
        }
    }

    /// Says, once for each block, where it waits while the node is away.
    pub fn tell_where(&mut self, notify: &dyn Fn(String)) {
        for Found { block, file, is_announced, .. } in
            self.unsent.iter_mut().filter(|found| !found.is_announced)
        {
            let name = block.name();
            notify(match file {
                Ok(path) => format!(
                    "{name} is saved in {}, and is sent when the node is back",
                    path.display()
                ),
                Err(error) => {
                    format!("{name} could not be saved ({error}), so here it is: {}", block.hex)
                }
            });
            *is_announced = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::RefCell;

    /// A file of format 1, which every later release has to open.
    #[test]
    fn format_1_opens_whole_and_a_damaged_file_is_named_and_left() {
        let (folder, notices) = (tempfile::tempdir().unwrap(), RefCell::new(Vec::new()));
        let json = "\u{feff}{\"format\":1,\r\n\"chain\":\"test\",\"height\":7,\"hash\":\"ab\",\"hex\":\"0102\"}";
        fs::write(folder.path().join("block-7-ab.json"), json).unwrap();
        fs::write(folder.path().join("block-8-cd.json"), &json[..20]).unwrap();
        let mut vault = Vault::open(folder.path(), &|notice| notices.borrow_mut().push(notice));
        assert_eq!(
            vault.next_unsent("test").unwrap().block,
            Block::new("test".into(), 7, "ab".into(), "0102".into())
        );
        assert!(
            vault.next_unsent("main").is_none()
                && notices.borrow()[0].contains("block-8-cd.json is left as it is")
        );
        assert_eq!(
            (vault.settle("test", false), fs::read_dir(folder.path()).unwrap().count()),
            (None, 1)
        );
    }
}
