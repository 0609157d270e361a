//! The folder in which blocks wait for their node. Each has a file, so it outlasts the program.

use adit_common::store;
use adit_protocol::solo::block::{Block, FORMAT};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

/// It holds the largest block that a node's reply can describe.
const MAX_FILE_BYTES: u64 = 65 << 20;

/// Fails if a block could not be saved in `folder` now.
pub fn check(folder: &Path) -> io::Result<()> {
    // Two nodes, or two miners, may check the same folder at once.
    let name = format!(".check-{:x}", fastrand::u64(..));
    fs::remove_file(store::write(folder, &name, b"adit")?)
}

/// Where a block goes that cannot be saved in its own folder. The log has it too, but may have no reader.
pub fn spare() -> Option<PathBuf> {
    Some(store::cache_folder()?.join("blocks"))
}

pub fn save(folder: &Path, block: &Block) -> io::Result<PathBuf> {
    let name = format!("block-{}-{}.json", block.height, block.hash);
    store::write(folder, &name, &serde_json::to_vec_pretty(block)?)
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("block-") && name.ends_with(".json")
    })
}

/// How many blocks have been here for longer than a node that is up takes to judge one.
pub fn count_overdue(folder: &Path) -> usize {
    files(folder).filter(|path| !store::is_younger_than(path, Duration::from_secs(5))).count()
}

/// The blocks that earlier runs have left. A file that cannot be read is named and left alone.
pub fn load(folder: &Path, mut notify: impl FnMut(String)) -> Vec<(PathBuf, Block)> {
    let load_one = |path: PathBuf| match read(&path) {
        Ok(block) => Some((path, block)),
        Err(why) => {
            notify(format!("the saved block {} is left as it is: {why}", path.display()));
            None
        }
    };
    files(folder).filter_map(load_one).collect()
}

fn read(path: &Path) -> io::Result<Block> {
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let block: Block = serde_json::from_str(&store::read_text(path, MAX_FILE_BYTES)?)?;
    if block.format == FORMAT { Ok(block) } else { Err(io::Error::other("it needs a later adit")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file of format 1, which every later release has to open.
    #[test]
    fn format_1_opens_whole_and_a_damaged_file_is_named_and_left() {
        let (folder, mut notices) = (tempfile::tempdir().unwrap(), Vec::new());
        let json = "\u{feff}{\"format\":1,\r\n\"chain\":\"test\",\"height\":7,\"hash\":\"ab\",\"hex\":\"0102\"}";
        let path = folder.path().join("block-7-ab.json");
        fs::write(&path, json).unwrap();
        fs::write(folder.path().join("block-8-cd.json"), &json[..20]).unwrap();
        check(folder.path()).unwrap();

        let [chain, hash, hex] = ["test", "ab", "0102"].map(String::from);
        let block = Block { format: 1, chain, height: 7, hash, hex };
        assert_eq!(load(folder.path(), |notice| notices.push(notice)), [(path, block)]);
        assert!(notices[0].contains("block-8-cd.json is left as it is"));
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
