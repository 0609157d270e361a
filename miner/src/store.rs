//! Files that the program keeps or hands over.

use sha2::{Digest, Sha256};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

/// Where things that can be found out again are kept, if the user has such a place.
pub fn cache_folder() -> Option<PathBuf> {
    Some(dirs::cache_dir()?.join("adit"))
}

/// Makes `folder` if need be, and writes a file in it so that a reader sees all of it or none.
pub fn write(folder: &Path, name: &str, contents: &[u8]) -> io::Result<PathBuf> {
    std::fs::create_dir_all(folder)?;
    #[cfg_attr(not(unix), allow(unused_mut, reason = "only Unix has modes"))]
    let mut builder = tempfile::Builder::new();
    // Like any other new file, and not private as a temporary one would be.
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.tempfile_in(folder)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    let path = folder.join(name);
    file.persist(&path)?;
    Ok(path)
}

/// Stands for any text in a file name.
pub fn short_id(parts: &[&str]) -> String {
    hex::encode(&Sha256::digest(parts.join("\n"))[..6])
}

/// A text file of at most `limit` bytes, in any of the Unicode forms that Notepad saves.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::other(format!(
            "it is over the limit of {}",
            crate::text::bytes(limit)
        )));
    }
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    if is_damaged { Err(io::Error::other("it is not UTF-8 text")) } else { Ok(text.into()) }
}
