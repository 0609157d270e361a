//! Kernels with test cases, in terms that know no hash. Most of this is written into `manifest.json`
//! as it stands, and `docs/comparing.md` describes that file.

use adit_gpu::{BufferId, KernelId};
use adit_shaders::{Kernel, KernelForm};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;
use std::ops::Not;

/// The kernels of one hash in one form, with all that it takes to run and check them.
pub struct Suite {
    pub algorithm: &'static str,
    pub form: KernelForm,
    pub lookup_gap: Option<NonZeroU32>,
    pub kernels: Vec<Kernel>,
    pub buffers: Vec<Buffer>,
    pub result: ResultPlace,
    pub cases: Vec<Case>,
    pub speed: Option<Speed>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Buffer {
    pub name: String,
    pub bytes: u64,
    /// Its layout, in words for people.
    #[serde(default)]
    pub holds: String,
}

/// Where the result of each thread lies once the kernels have run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResultPlace {
    pub buffer: String,
    pub offset: u64,
    pub stride: u64,
    pub bytes: u64,
    pub holds: String,
}

/// Stages that run in order. Each finds the buffers as the one before has left them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub name: String,
    pub stages: Vec<Stage>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    pub name: String,
    /// Each is written before the launches, with zeros before and between its records.
    #[serde(default)]
    pub inputs: Vec<Region>,
    pub launches: Vec<Launch>,
    /// The CPU's answers.
    pub expected: Vec<Region>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    pub buffers: Vec<String>,
    pub arguments: Vec<u32>,
    pub workgroups: u32,
}

/// Records in a buffer. The first starts at byte `offset`, and each starts `stride` bytes after the last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Region {
    pub buffer: String,
    pub offset: u64,
    pub stride: u64,
    /// Whether the records may come in any order.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub any_order: bool,
    /// The positions of two words that may change places within a record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub swappable_words: Option<[usize; 2]>,
    pub records: Vec<Record>,
}

/// Bytes as they lie in memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Record(#[serde(with = "hex")] pub Vec<u8>);

/// How a host measures the speed. It runs `stage` with ever more workgroups in each launch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Speed {
    /// The name of the rate in JSON.
    pub rate: String,
    /// What one workgroup adds to that rate's count.
    pub work_per_workgroup: u32,
    pub max_workgroups: u32,
    pub stage: Stage,
}

impl Suite {
    /// Gives names to a launch whose kernel and buffers are numbered as they stand in this suite.
    pub fn launch(&self, launch: adit_gpu::Launch) -> Launch {
        let adit_gpu::Launch { kernel: KernelId(kernel), buffers, arguments, workgroups } = launch;
        let buffers =
            buffers.iter().map(|&BufferId(buffer)| self.buffers[buffer].name.clone()).collect();
        Launch { kernel: self.kernels[kernel].name().into(), buffers, arguments, workgroups }
    }
}

impl Buffer {
    pub fn new(name: &str, words: u64, holds: &str) -> Self {
        Self { name: name.into(), bytes: 4 * words, holds: holds.into() }
    }
}

impl Region {
    /// `offset` and `stride` count words here.
    pub fn new(
        buffer: &str,
        offset: u64,
        stride: u64,
        records: impl IntoIterator<Item: AsRef<[u32]>>,
    ) -> Self {
        let record =
            |words: &[u32]| Record(words.iter().flat_map(|word| word.to_le_bytes()).collect());
        let records = records.into_iter().map(|words| record(words.as_ref())).collect();
        Self {
            buffer: buffer.into(),
            offset: 4 * offset,
            stride: 4 * stride,
            any_order: false,
            swappable_words: None,
            records,
        }
    }

    /// One record at the start of `buffer`.
    pub fn single(buffer: &str, words: &[u32]) -> Self {
        Self::new(buffer, 0, words.len() as u64, [words])
    }

    /// Where record `index` starts.
    pub fn start_of(&self, index: usize) -> u64 {
        self.offset.saturating_add(self.stride.saturating_mul(index as u64))
    }

    /// Where the last record ends.
    pub fn end(&self) -> u64 {
        let end = |last: &Record| {
            self.start_of(self.records.len() - 1).saturating_add(last.0.len() as u64)
        };
        self.records.last().map_or(self.offset, end)
    }
}
