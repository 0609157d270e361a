//! A manifest with the files that it names, in memory.

use super::manifest::{ByteOrder, FormEntry, KernelEntry, Manifest};
use super::validate;
use crate::cli::Language;
use crate::commands::provenance::{self, FORMAT, VERSION};
use adit_common::{store, text};
use adit_engine::suite::Suite;
use adit_gpu::Adapter;
use adit_shaders::{Dialect, Kernel};
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

pub const MANIFEST: &str = "manifest.json";
/// This is the limit of the manifest, and of all the kernels together.
const MAX_BYTES: u64 = 64 << 20;
/// The largest source that adit writes has under 1 MiB.
const MAX_SOURCE_BYTES: u64 = 4 << 20;

pub struct Folder {
    pub manifest: Manifest,
    /// Each file but the manifest, by its name.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Folder {
    pub fn new(language: Language) -> Self {
        let manifest = Manifest {
            format: FORMAT,
            version: VERSION.into(),
            language,
            byte_order: ByteOrder::LittleEndian,
            passing: language.passing().into(),
            forms: Vec::new(),
        };
        Self { manifest, files: BTreeMap::new() }
    }

    /// `suite` alone, as the driver of `adapter` gets it.
    pub fn for_adapter(suite: &Suite, adapter: &Adapter) -> Result<Self> {
        let mut folder = Self::new(Language::given_to(adapter.backend()));
        folder.add(suite, adapter.dialect_of(suite.form))?;
        Ok(folder)
    }

    /// Adds a form, with a file for each of its kernels. `dialect` matters only to OpenCL C.
    pub fn add(&mut self, suite: &Suite, dialect: Dialect) -> Result<()> {
        let (language, mut names) = (self.manifest.language, Vec::new());
        for kernel in &suite.kernels {
            let (name, contents) = language.write(kernel, suite.form, dialect)?;
            names.push(name.clone());
            self.files.insert(name, contents);
        }
        let dialect = (language == Language::Opencl).then_some(dialect);
        self.manifest.forms.push(FormEntry { dialect, ..entry(suite, names) });
        Ok(())
    }

    /// Adds a form whose kernels are all in the binary called `file`.
    pub fn add_binary(&mut self, suite: &Suite, file: &str, adapter: &Adapter) {
        let names = vec![file.into(); suite.kernels.len()];
        self.manifest
            .forms
            .push(FormEntry { device: Some(adapter.name.clone()), ..entry(suite, names) });
    }

    /// Every file with its name, and last the manifest.
    pub fn into_files(self) -> Vec<(String, Vec<u8>)> {
        let json = serde_json::to_string_pretty(&self.manifest)
            .expect("it holds only strings and numbers");
        self.files.into_iter().chain([(MANIFEST.into(), (json + "\n").into())]).collect()
    }

    /// Reads a folder that may come from anyone.
    pub fn read(folder: &Path) -> Result<Self> {
        let read_manifest = || {
            let manifest: Manifest = provenance::read(&inside(folder, MANIFEST)?, MAX_BYTES)?;
            validate::manifest(&manifest)?;
            anyhow::Ok(manifest)
        };
        let manifest = read_manifest()
            .with_context(|| format!("cannot use {}", folder.join(MANIFEST).display()))?;
        let limit =
            if manifest.language == Language::Binary { MAX_BYTES } else { MAX_SOURCE_BYTES };
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        for KernelEntry { file, .. } in manifest.forms.iter().flat_map(|form| &form.kernels) {
            if !files.contains_key(file) {
                let contents = inside(folder, file).and_then(|path| Ok(store::read(&path, limit)?));
                let contents = contents.with_context(|| {
                    format!("cannot use \"{}\", which the manifest names", text::printable(file))
                })?;
                bytes += contents.len() as u64;
                ensure!(
                    bytes <= MAX_BYTES,
                    "the kernels are together over the limit of {}",
                    text::bytes(MAX_BYTES)
                );
                files.insert(file.clone(), contents);
            }
        }
        Ok(Self { manifest, files })
    }
}

/// Writes each file under its name in `folder`, and returns their paths.
pub fn write_files(folder: &Path, files: Vec<(String, Vec<u8>)>) -> Result<Vec<PathBuf>> {
    let write = |(name, contents): (String, Vec<u8>)| {
        store::write(folder, &name, &contents)
            .with_context(|| format!("cannot write {}", folder.join(name).display()))
    };
    files.into_iter().map(write).collect()
}

/// The path of the plain file `name`, unless that name or a link leads out of `folder`.
fn inside(folder: &Path, name: &str) -> Result<PathBuf> {
    const OUTSIDE: &str = "it is outside the folder";
    let goes_down = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    ensure!(Path::new(name).components().all(goes_down), OUTSIDE);
    let path = folder.join(name).canonicalize()?;
    ensure!(path.starts_with(folder.canonicalize()?), OUTSIDE);
    ensure!(path.is_file(), "it is not a plain file");
    Ok(path)
}

fn entry(suite: &Suite, files: Vec<String>) -> FormEntry {
    let kernel = |(kernel, file): (&Kernel, String)| KernelEntry {
        name: kernel.name().into(),
        file,
        workgroup_size: kernel.worksize(),
        workgroup_memory_bytes: kernel.workgroup_bytes(),
        buffers: kernel.buffer_names().map(String::from).collect(),
        arguments: kernel.argument_names().collect(),
    };
    FormEntry {
        algorithm: suite.algorithm.into(),
        form: suite.form,
        lookup_gap: suite.lookup_gap,
        dialect: None,
        device: None,
        needs_int64: suite.kernels.iter().any(Kernel::uses_int64),
        needs_shuffle: suite.kernels.iter().any(Kernel::uses_shuffle),
        kernels: suite.kernels.iter().zip(files).map(kernel).collect(),
        buffers: suite.buffers.clone(),
        result: suite.result.clone(),
        cases: suite.cases.clone(),
        speed: suite.speed.clone(),
    }
}
