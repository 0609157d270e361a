//! The folder in which blocks wait for their node. Each has a file, so it outlasts the program.

use adit_common::store;
use adit_protocol::solo::aux_block::{self, AuxBlock};
use adit_protocol::solo::block::{self, Block};
use adit_protocol::solo::client::Unsaved;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

/// It holds the largest block that a node's reply can describe.
const MAX_FILE_BYTES: u64 = 65 << 20;

/// A kind of block. Its file is named `PREFIX-HEIGHT-HASH.json`.
pub trait Stored: Serialize + DeserializeOwned {
    const PREFIX: &str;

    fn height_and_hash(&self) -> (u32, &str);

    fn has_known_format(&self) -> bool;
}

impl Stored for Block {
    const PREFIX: &str = "block";

    fn height_and_hash(&self) -> (u32, &str) {
        (self.height, &self.hash)
    }

    fn has_known_format(&self) -> bool {
        self.format == block::FORMAT
    }
}

impl Stored for AuxBlock {
    const PREFIX: &str = "auxblock";

    fn height_and_hash(&self) -> (u32, &str) {
        (self.height, &self.hash)
    }

    fn has_known_format(&self) -> bool {
        self.format == aux_block::FORMAT
    }
}

/// Fails if a block could not be saved in `folder` now.
pub fn check(folder: &Path) -> io::Result<()> {
    // Two nodes, or two miners, may check the same folder at once.
    let name = format!(".check-{:x}", fastrand::u64(..));
    fs::remove_file(store::write(folder, &name, b"adit")?)
}

/// Where a block goes that cannot be saved in its own folder. The log has it too, but may have no reader.
fn spare() -> Option<PathBuf> {
    Some(store::cache_folder()?.join("blocks"))
}

pub fn save<B: Stored>(folder: &Path, block: &B) -> Result<PathBuf, Unsaved> {
    let (height, hash) = block.height_and_hash();
    let name = format!("{}-{height}-{hash}.json", B::PREFIX);
    let write = |folder: &Path| store::write(folder, &name, &serde_json::to_vec_pretty(block)?);
    write(folder).map_err(|error| Unsaved {
        why: error.to_string(),
        copy: spare().and_then(|spare| write(&spare).ok()),
    })
}

fn files<B: Stored>(folder: &Path) -> impl Iterator<Item = PathBuf> + use<B> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_prefix(B::PREFIX)
            .is_some_and(|rest| rest.starts_with('-') && rest.ends_with(".json"))
    })
}

/// How many blocks have been here for longer than a node that is up takes to judge one.
pub fn count_overdue(folder: &Path) -> usize {
    let all = files::<Block>(folder).chain(files::<AuxBlock>(folder));
    all.filter(|path| !store::is_younger_than(path, Duration::from_secs(5))).count()
}

/// The blocks that earlier runs have left, here and in the spare folder.
pub fn load_all<B: Stored>(folder: &Path, notify: impl Fn(String)) -> Vec<(PathBuf, B)> {
    let spare = spare().filter(|spare| spare != folder);
    [folder].into_iter().chain(spare.as_deref()).flat_map(|folder| load(folder, &notify)).collect()
}

/// A file that cannot be read is named and left alone.
fn load<B: Stored>(folder: &Path, mut notify: impl FnMut(String)) -> Vec<(PathBuf, B)> {
    let load_one = |path: PathBuf| match read(&path) {
        Ok(block) => Some((path, block)),
        Err(why) => {
            notify(format!("the saved block {} is left as it is: {why}", path.display()));
            None
        }
    };
    files::<B>(folder).filter_map(load_one).collect()
}

fn read<B: Stored>(path: &Path) -> io::Result<B> {
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    let block: B = serde_json::from_str(&store::read_text(path, MAX_FILE_BYTES)?)?;
    if block.has_known_format() {
        Ok(block)
    } else {
        Err(io::Error::other("it needs a later adit"))
    }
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

    #[test]
    fn format_1_of_an_aux_block_opens_whole() {
        let folder = tempfile::tempdir().unwrap();
        let json = r#"{"format":1,"node":"127.0.0.1:1","chain_id":98,"height":7,"hash":"ab","auxpow":"0102"}"#;
        let path = folder.path().join("auxblock-7-ab.json");
        fs::write(&path, json).unwrap();
        let [node, hash, auxpow] = ["127.0.0.1:1", "ab", "0102"].map(String::from);
        let block = AuxBlock { format: 1, node, chain_id: 98, height: 7, hash, auxpow };
        assert_eq!(load(folder.path(), |notice| panic!("{notice}")), [(path, block)]);
        assert_eq!(load::<Block>(folder.path(), |notice| panic!("{notice}")), []);
    }
}
