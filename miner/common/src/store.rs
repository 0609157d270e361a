//! Files that the program keeps or hands over.

use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Where things that can be found out again are kept, if the user has such a place.
pub fn cache_folder() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("adit"))
}

/// The largest cache file that adit writes has under 100 KiB.
const MAX_CACHE_FILE: u64 = 1 << 20;

/// The text of a cache file. One that is missing, damaged or far too large counts as not there.
pub fn read_cache(path: &Path) -> Option<String> {
    read_text(Some(path).filter(|path| path.is_file())?, MAX_CACHE_FILE).ok()
}

/// Whether the file was written less than `lifetime` ago. One from far in the future is not.
pub fn is_younger_than(path: &Path, lifetime: Duration) -> bool {
    let written = path.metadata().and_then(|metadata| metadata.modified());
    written
        .is_ok_and(|written| written.elapsed().unwrap_or_else(|ahead| ahead.duration()) < lifetime)
}

/// Makes `folder` if need be, and writes a file in it so that a reader sees all of it or none.
pub fn write(folder: &Path, name: &str, contents: &[u8]) -> io::Result<PathBuf> {
    #[cfg_attr(not(unix), allow(unused_mut, reason = "only Unix has modes"))]
    let mut builder = tempfile::Builder::new();
    // Like any other new file, and not private as a temporary one would be.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let path = folder.join(name);
    replace(&builder, &path, contents).map(|()| path)
}

/// The same for a file that only its owner may read. On Windows, it has the rights of its folder.
pub fn write_private(path: &Path, contents: &[u8]) -> io::Result<()> {
    replace(&tempfile::Builder::new(), path, contents)
}

fn replace(builder: &tempfile::Builder<'_, '_>, path: &Path, contents: &[u8]) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    std::fs::create_dir_all(folder)?;
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    // The new name outlasts a power cut only once its folder is on the disk too. Some systems cannot
    // sync a folder.
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
    Ok(())
}

/// Stands for any text in a file name.
pub fn short_id(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\n"))[..6])
}

/// A file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!(
            "it is over the limit of {}",
            crate::text::bytes(limit)
        )));
    }
    Ok(bytes)
}

/// The same for a text file.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    crate::text::decode(&read(path, limit)?)
}
