//! Compiled OpenCL programs in a file, for a device that has no compiler.
//!
//! The file is one line of JSON, a newline, and the SHA-256 of that line in hex. It records the
//! shapes and the interface version of its kernels and not their source, so that it stays usable
//! when the kernels' insides change.

use adit_gpu::{Adapter, Programs};
use adit_shaders::INTERFACE;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

const FORMAT: u32 = 1;
const EXTENSION: &str = "clbin";
const MAX_FILE_BYTES: u64 = 64 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct Binary {
    format: u32,
    device: String,
    driver: String,
    kernel_version: u32,
    /// What was compiled into each hash's kernels, under a key that the hash chooses.
    #[serde(flatten)]
    shapes: Map<String, Value>,
    pub programs: Programs,
}

/// A file holds a shape that no kernels can have.
#[derive(Debug)]
pub struct Damaged;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    #[error("is over the limit of 64 MiB")]
    TooLarge,
    #[error("is damaged")]
    Damaged,
    #[error("has file format {0}, which needs a later adit")]
    Format(u32),
    #[error("holds kernel version {0}, and this adit runs version {INTERFACE}")]
    KernelVersion(u32),
    #[error("was made for another device, {0:?}")]
    Device(String),
    #[error("was made by another driver, {0:?}")]
    Driver(String),
}

impl Binary {
    pub fn new(adapter: &Adapter) -> Self {
        let (device, driver) = (adapter.name.clone(), adapter.driver_version.clone());
        Self {
            format: FORMAT,
            device,
            driver,
            kernel_version: INTERFACE,
            shapes: Map::new(),
            programs: Programs::new(),
        }
    }

    /// Returns the shape under `key`, if there is one.
    pub fn shape<T: DeserializeOwned>(
        &self,
        key: &str,
        is_valid: impl Fn(&T) -> bool,
    ) -> Result<Option<T>, Damaged> {
        let read = |shape| T::deserialize(shape).ok().filter(&is_valid).ok_or(Damaged);
        self.shapes.get(key).map(read).transpose()
    }

    pub fn set_shape(&mut self, key: &str, shape: impl Serialize) {
        self.shapes.insert(key.into(), serde_json::json!(shape));
    }

    /// A file name that starts with `stem`, and differs between devices and drivers.
    pub fn file_name(&self, stem: &str) -> String {
        let id = adit_common::store::short_id(&[&self.device, &self.driver]);
        format!("{stem}-{id}.{EXTENSION}")
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let json = serde_json::to_string(self).expect("it holds only strings and numbers");
        format!("{json}\n{}\n", hex::encode(Sha256::digest(&json))).into_bytes()
    }

    /// Returns the first file in `folder` that is for `adapter` and `is_wanted`, or else why there is
    /// none. `wanted` describes such a file in that message.
    pub fn find(
        folder: &Path,
        adapter: &Adapter,
        wanted: &str,
        is_wanted: impl Fn(&Self) -> Result<bool, Damaged>,
    ) -> Result<Self, String> {
        let entries = fs::read_dir(folder)
            .map_err(|error| format!("{} cannot be read: {error}", folder.display()))?;
        let mut paths: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
        paths.sort();
        let mut refusals = Vec::new();
        for path in paths {
            let found = Self::read(&path, adapter).and_then(|binary| {
                Ok(is_wanted(&binary).map_err(|Damaged| Refusal::Damaged)?.then_some(binary))
            });
            match found {
                Ok(Some(binary)) => return Ok(binary),
                Ok(None) => {}
                Err(refusal) => refusals.push(format!("{} {refusal}", path.display())),
            }
        }
        if refusals.is_empty() {
            return Err(format!("{} has no {wanted}", folder.display()));
        }
        Err(adit_common::text::printable(&refusals.join("; ")))
    }

    fn read(path: &Path, adapter: &Adapter) -> Result<Self, Refusal> {
        let file = File::open(path)?;
        if file.metadata()?.len() > MAX_FILE_BYTES {
            return Err(Refusal::TooLarge);
        }
        let mut bytes = Vec::new();
        // A device or a pipe has no length to go by.
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        Self::from_bytes(&bytes, adapter)
    }

    pub fn from_bytes(bytes: &[u8], adapter: &Adapter) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let text = String::from_utf8_lossy(bytes);
        let (json, checksum) =
            text.trim_start_matches('\u{feff}').split_once('\n').ok_or(Refusal::Damaged)?;
        let json = json.trim_end();
        let Versioned { format } = serde_json::from_str(json).map_err(|_| Refusal::Damaged)?;
        if format != FORMAT {
            return Err(Refusal::Format(format));
        }
        if checksum.trim() != hex::encode(Sha256::digest(json)) {
            return Err(Refusal::Damaged);
        }
        match serde_json::from_str::<Self>(json).map_err(|_| Refusal::Damaged)? {
            Self { kernel_version, .. } if kernel_version != INTERFACE => {
                Err(Refusal::KernelVersion(kernel_version))
            }
            Self { device, .. } if device != adapter.name => Err(Refusal::Device(device)),
            Self { driver, .. } if driver != adapter.driver_version => Err(Refusal::Driver(driver)),
            binary => Ok(binary),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use adit_gpu::{Backend, Program};
    use adit_shaders::KernelForm;
    use adit_shaders::scrypt::KernelShape;

    /// A file of format 1, which every later release has to open.
    const LINE: &str = r#"{"format":1,"device":"Adreno","driver":"1.0","kernel_version":1,"shape":{"form":"plain","worksize":64,"lookup_gap":2,"nfactor":10},"bitecoin":{"form":"plain","worksize":32,"wide":false},"programs":{"scrypt_mix":"00ff"}}"#;

    fn sealed(line: &str) -> String {
        format!("{line}\n{}\n", hex::encode(Sha256::digest(line)))
    }

    fn find(contents: &str) -> Result<Binary, String> {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("a.clbin"), contents).unwrap();
        Binary::find(
            folder.path(),
            &Adapter::example(Backend::OpenCl, "Adreno"),
            "plain kernels for N = 1024",
            |binary| {
                let shape = binary.shape("shape", |shape: &KernelShape| shape.is_valid())?;
                Ok(shape.is_some_and(|shape| shape.form == KernelForm::Plain))
            },
        )
    }

    #[test]
    fn format_1_opens_whole_even_after_a_trip_through_notepad() {
        for contents in [sealed(LINE), format!("\u{feff}{}", sealed(LINE).replace('\n', "\r\n"))] {
            let binary = find(&contents).unwrap();
            assert_eq!(binary.programs["scrypt_mix"], Program(vec![0, 255]));
            assert_eq!(binary.to_bytes(), sealed(LINE).as_bytes());
        }
    }

    #[test]
    fn each_kind_of_wrong_file_is_named() {
        let changed = |from, to| sealed(&LINE.replace(from, to));
        for (contents, reason) in [
            (String::new(), "is damaged"),
            (sealed(LINE)[..100].into(), "is damaged"),
            (sealed(LINE).replace("00ff", "00fe"), "is damaged"),
            (changed("00ff", "0g"), "is damaged"),
            (changed(":64", ":63"), "is damaged"),
            (changed(":64", ":true"), "is damaged"),
            (changed(r#"mat":1"#, r#"mat":2"#), "has file format 2, which needs a later adit"),
            (
                changed(r#"sion":1"#, r#"sion":9"#),
                "holds kernel version 9, and this adit runs version 1",
            ),
            (changed("Adreno", "Mali"), r#"was made for another device, "Mali""#),
            (changed("1.0", "2.0"), r#"was made by another driver, "2.0""#),
            (changed("plain", "tuned"), "has no plain kernels for N = 1024"),
            (" ".repeat(65 << 20), "is over the limit of 64 MiB"),
        ] {
            let refusal = find(&contents).unwrap_err();
            assert!(refusal.ends_with(reason), "{refusal}");
        }
    }
}
