//! A caller's hash on a GPU, with one thread for each header.

use super::flow::KernelFlow;
use crate::header_hash::HeaderHash;
use adit_common::fault::Fault;
use adit_common::text;
use adit_engine::options::LaunchOptions;
use adit_engine::scan::{Findings, Headers, Output, Scan, Scanner};
use adit_gpu::{Adapter, BufferId, CommandList, Gpu, KernelId, Kind, Launch, MAX_WORKGROUPS};
use adit_shaders::{Kernel, KernelForm, Style, Traced, Tracer, flags};
use std::cell::Cell;
use std::collections::VecDeque;
use std::{array, fmt};

/// The most headers that a scan may list, and the most digests that it may show.
pub const MAX_SHOWN: u32 = 1 << 16;

const HEADER_WORDS: u32 = 20;
const DIGEST_WORDS: u32 = 8;

#[derive(Clone, Copy)]
pub struct Plan {
    style: Style,
    /// The hashes in a launch, which are whole workgroups.
    hashes: u32,
}

impl Plan {
    pub fn new(adapter: &Adapter, form: KernelForm, options: LaunchOptions) -> Result<Self, Fault> {
        let worksize = 1 << adapter.limits.worksize.clamp(1, 128).ilog2();
        // With a hash like SHA-256, each of these launches takes some milliseconds at most.
        let usual: u64 = match adapter.kind {
            Kind::Discrete => 1 << 22,
            Kind::Integrated => 1 << 18,
            Kind::Software => 1 << 16,
        };
        let mut plan = Self {
            style: Style {
                worksize,
                unroll: if form == KernelForm::Tuned { 64 } else { 1 },
                wide: false,
            },
            hashes: usual.min(MAX_WORKGROUPS * u64::from(worksize)) as u32,
        };
        let budget = adapter.memory_budget(options.bytes);
        while plan.bytes() > budget {
            if plan.hashes < 2 * worksize {
                return Err(Fault::Driver(format!(
                    "it needs at least {}",
                    text::bytes(plan.bytes())
                )));
            }
            plan.hashes = plan.hashes / worksize / 2 * worksize;
        }
        Ok(plan)
    }

    fn flag_words(self, hashes: u32) -> u32 {
        hashes.div_ceil(flags::per_word(self.style.worksize))
    }

    /// How many headers and digests the buffers hold.
    fn room(self) -> u32 {
        self.hashes.min(MAX_SHOWN)
    }

    pub fn bytes(self) -> u64 {
        4 * u64::from(self.flag_words(self.hashes) + self.room() * (HEADER_WORDS + DIGEST_WORDS))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} hashes at once, worksize {}", self.hashes, self.style.worksize)
    }
}

/// A kernel that hashes the header that `header` gives each thread.
///
/// Its first buffers are the flags and the digests. Its first arguments are the threshold, the first
/// thread whose digest is stored, and how many digests are stored.
fn kernel<H: HeaderHash>(
    name: &'static str,
    style: Style,
    header: fn(&Tracer) -> [Traced<'_>; 20],
) -> Kernel {
    Tracer::trace(name, style, |gpu| {
        let (flags, digests) = (gpu.buffer("flags"), gpu.buffer::<4>("digests"));
        let [threshold, first_shown, shown] =
            ["threshold", "first_shown", "shown"].map(|name| gpu.argument(name));
        let digest = H::hash(KernelFlow { gpu, is_in_rounds: &Cell::new(false) }, header(gpu));
        // For a thread before the first that is shown, this wraps round to a large number.
        let slot = gpu.global_thread() - first_shown;
        gpu.when(slot.below(shown), || {
            (0..)
                .zip(digest.as_chunks().0)
                .for_each(|(i, &quad)| digests.skip(i).store(slot * 2, quad));
        });
        flags::store(gpu, flags, || threshold.below(digest[7]).is_zero());
    })
}

/// Traces the hash, and so panics on what no kernel can do.
pub fn check_traceable<H: HeaderHash>() {
    kernel::<H>("check", Style { worksize: 1, unroll: 1, wide: false }, consecutive_header);
}

/// The header is 20 more arguments, and each thread adds its number to the nonce.
fn consecutive_header(gpu: &Tracer) -> [Traced<'_>; 20] {
    let mut header: [_; 20] = array::from_fn(|_| gpu.argument("header"));
    header[19] = header[19] + gpu.global_thread();
    header
}

/// The headers are in one more buffer.
fn listed_header(gpu: &Tracer) -> [Traced<'_>; 20] {
    let (headers, start) = (gpu.buffer::<4>("headers"), gpu.global_thread() * (HEADER_WORDS / 4));
    let quads: [_; 5] = array::from_fn(|i| headers.skip(i as u32).load(start));
    array::from_fn(|i| quads[i / 4][i % 4])
}

pub struct GpuScanner {
    gpu: Box<dyn Gpu>,
    plan: Plan,
    consecutive: KernelId,
    listed: KernelId,
    flags: BufferId,
    digests: BufferId,
    headers: BufferId,
    /// How many hashes each unfinished scan has. The oldest is first.
    pending: VecDeque<u32>,
}

impl GpuScanner {
    pub fn new<H: HeaderHash>(mut gpu: Box<dyn Gpu>, plan: Plan) -> Result<Self, Fault> {
        Ok(Self {
            consecutive: gpu.build(&kernel::<H>(
                "hash_consecutive",
                plan.style,
                consecutive_header,
            ))?,
            listed: gpu.build(&kernel::<H>("hash_listed", plan.style, listed_header))?,
            flags: gpu.allocate(plan.flag_words(plan.hashes).into())?,
            digests: gpu.allocate((plan.room() * DIGEST_WORDS).into())?,
            headers: gpu.allocate((plan.room() * HEADER_WORDS).into())?,
            gpu,
            plan,
            pending: VecDeque::new(),
        })
    }
}

impl Scanner for GpuScanner {
    fn batch(&self) -> u32 {
        self.plan.hashes
    }

    fn start(&mut self, scan: &Scan) -> Result<(), Fault> {
        let (count, shown) = (scan.count(), scan.show.len() as u32);
        let mut launch = Launch {
            kernel: self.consecutive,
            buffers: vec![self.flags, self.digests],
            arguments: vec![scan.threshold, scan.show.start, shown],
            workgroups: count.div_ceil(self.plan.style.worksize),
        };
        let (mut writes, mut most) = (Vec::new(), self.plan.hashes);
        match &scan.headers {
            Headers::Consecutive { first, .. } => launch.arguments.extend(first.words()),
            Headers::Listed(headers) => {
                (launch.kernel, most) = (self.listed, self.plan.room());
                launch.buffers.push(self.headers);
                writes.push((
                    self.headers,
                    headers.iter().flat_map(|header| header.words()).collect(),
                ));
            }
        }
        assert!(count <= most && shown <= self.plan.room(), "a scan is too large for the buffers");
        let reads = vec![
            (self.flags, 0..self.plan.flag_words(count)),
            (self.digests, 0..shown * DIGEST_WORDS),
        ];
        self.pending.push_back(count);
        // SAFETY: the scan was checked above, the buffers are sized for whole workgroups, and
        // `KernelFlow` keeps the hash inside its tables.
        unsafe { self.gpu.submit(&[CommandList { writes, launches: vec![launch], reads }]) }
    }

    fn finish(&mut self) -> Result<Findings, Fault> {
        let (count, words) =
            (self.pending.pop_front().expect("a scan was started"), self.gpu.collect()?);
        let (flags, digests) = words.split_at(self.plan.flag_words(count) as usize);
        Ok(Findings {
            candidates: flags::set_in(flags, self.plan.style.worksize, count),
            outputs: digests
                .chunks(DIGEST_WORDS as usize)
                .map(|digest| Output(digest.to_vec()))
                .collect(),
        })
    }
}
