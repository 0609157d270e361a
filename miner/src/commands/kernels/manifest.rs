//! The contents of `manifest.json`. `docs/comparing.md` describes each field.

use crate::cli::Language;
use adit_engine::suite::{Buffer, Case, ResultPlace, Speed};
use adit_shaders::{Dialect, KernelForm};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::num::NonZeroU32;

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    /// The version of adit that wrote it.
    pub version: String,
    pub language: Language,
    pub byte_order: ByteOrder,
    /// How buffers and arguments reach a kernel, in words for people.
    #[serde(default)]
    pub passing: String,
    pub forms: Vec<FormEntry>,
}

/// The order of the four bytes of each word, in buffers and in arguments.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ByteOrder {
    LittleEndian,
}

/// One hash in one form.
#[derive(Serialize, Deserialize)]
pub struct FormEntry {
    pub algorithm: String,
    pub form: KernelForm,
    pub lookup_gap: Option<NonZeroU32>,
    /// Which builtins OpenCL C uses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialect: Option<Dialect>,
    /// The only device that can load a binary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    pub needs_int64: bool,
    #[serde(default)]
    pub needs_shuffle: bool,
    pub kernels: Vec<KernelEntry>,
    pub buffers: Vec<Buffer>,
    pub result: ResultPlace,
    pub cases: Vec<Case>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speed: Option<Speed>,
}

#[derive(Serialize, Deserialize)]
pub struct KernelEntry {
    /// The name of its entry point.
    pub name: String,
    pub file: String,
    pub workgroup_size: u32,
    pub workgroup_memory_bytes: u32,
    /// The names of its parameters.
    pub buffers: Vec<String>,
    pub arguments: Vec<String>,
}

impl FormEntry {
    pub fn kernel(&self, name: &str) -> Option<&KernelEntry> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }

    pub fn buffer(&self, name: &str) -> Option<&Buffer> {
        self.buffers.iter().find(|buffer| buffer.name == name)
    }
}

/// Such as `scrypt tuned`, or `scrypt tuned for AMD`.
impl fmt::Display for FormEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let vendor = match self.dialect {
            Some(Dialect::Amd) => " for AMD",
            Some(Dialect::Ptx) => " for NVIDIA",
            _ => "",
        };
        write!(f, "{} {}{vendor}", adit_common::text::printable(&self.algorithm), self.form)
    }
}
