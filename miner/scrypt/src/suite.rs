//! scrypt's kernels with test cases, for exports and bug reports.

use crate::algorithm::Scrypt;
use crate::diagnosis::Diagnosis;
use crate::plan::Plan;
use crate::scalar::{self, Scalar};
use crate::stage::Stage;
use adit_engine::algorithm::Algorithm;
use adit_engine::scan::check::affordable;
use adit_engine::suite::{self, Buffer, Case, Launch, Region, ResultPlace, Speed, Suite};
use adit_gpu::{MAX_LOOP_STEPS, MAX_WORKGROUPS};
use adit_protocol::pow::{GENESIS, Header};
use adit_shaders::KernelForm;
use adit_shaders::scrypt::{KernelShape, STATE_WORDS};
use std::ops::Range;

/// The most scratchpad that a case takes when it has the choice, and the most that it is given as input.
const SMALL_PAD_BYTES: u64 = 32 << 20;
/// Each of ROMix's loops is cut into at least this many launches, so that none wakes a watchdog.
const MIN_SLICES: u32 = 8;
const BLOCK_WORDS: u64 = 32;
/// About half of all digests meet it.
const THRESHOLD: u32 = 1 << 31;

/// The suite of an export: every stage of Litecoin's genesis block and the nonces after it.
pub fn for_export(shape: KernelShape, speed_bytes: Option<u64>) -> Suite {
    let fitting = |bytes: u64| (bytes / pad_bytes(shape)).clamp(1, MAX_WORKGROUPS) as u32;
    let workgroups = fitting(SMALL_PAD_BYTES).min(2);
    let checked = 0..affordable(&Scalar(shape.nfactor), 128).min(workgroups * shape.worksize);
    let first = GENESIS.0.parse().expect("it is a header");
    let batch = Batch { shape, first, workgroups, checked, threshold: THRESHOLD };

    let speed = speed_bytes.map(|bytes| {
        let one = Batch { workgroups: 1, checked: 0..1, ..batch };
        let launches = Stage::ALL.into_iter().flat_map(|stage| one.launches(stage)).collect();
        Speed {
            rate: "hashes_per_second".into(),
            work_per_workgroup: shape.worksize,
            max_workgroups: fitting(bytes),
            stage: suite::Stage { name: "speed".into(), launches, ..one.stage(Stage::Final) },
        }
    });
    let room = speed.as_ref().map_or(0, |speed| speed.max_workgroups).max(workgroups);
    let case = batch.case("Litecoin's genesis block and the nonces after it", Stage::Final);
    Suite { speed, ..with_cases(shape, room, vec![case]) }
}

/// The suite of a bug report: the failing stage on its own input, and then all stages up to that one.
pub fn for_report(Plan { shape, slab, .. }: Plan, diagnosis: &Diagnosis) -> Suite {
    let scan = &diagnosis.scan;
    // A suite has one set of buffers, so it takes the slab that holds the failing hash.
    let (skipped, hash) = (scan.show.start / slab * slab, scan.show.start % slab);
    let workgroups = slab.min(scan.count() - skipped).div_ceil(shape.worksize);
    let together = if diagnosis.is_in_flag() { shape.flags_per_word() } else { 1 };
    let start = hash / together * together;
    let first = scan.headers.get(skipped);
    let batch = Batch {
        shape,
        first,
        workgroups,
        checked: start..start + together,
        threshold: scan.threshold,
    };

    let stage = Stage::of(scan);
    let alone = batch.inputs(stage).map(|inputs| Case {
        name: "the failing stage alone".into(),
        stages: vec![suite::Stage { inputs, ..batch.stage(stage) }],
    });
    let whole =
        (stage != Stage::Pbkdf2).then(|| batch.case("all stages up to the failing one", stage));
    with_cases(shape, workgroups, alone.into_iter().chain(whole).collect())
}

/// The scratchpads of one workgroup.
fn pad_bytes(shape: KernelShape) -> u64 {
    4 * u64::from(shape.worksize) * u64::from(shape.pad_words())
}

fn with_cases(shape: KernelShape, workgroups: u32, cases: Vec<Case>) -> Suite {
    let hashes = u64::from(workgroups * shape.worksize);
    let state = "48 words for each hash: its block, by Salsa20's diagonals, and then its HMAC key";
    let pad = format!(
        "{} blocks of 32 words for each hash. Each workgroup has a stretch of its own, in which block i of all its hashes lies side by side{}",
        u64::from(shape.pad_words()) / BLOCK_WORDS,
        if shape.form == KernelForm::Split { ". Each half of a block is transposed" } else { "" }
    );
    let flags = format!(
        "a bit for each hash, {} in each word from the lowest bit up. It is set if the digest's last word is at most the threshold",
        shape.flags_per_word()
    );
    Suite {
        algorithm: Scrypt::NAME,
        form: shape.form,
        lookup_gap: Some(shape.lookup_gap),
        kernels: shape.kernels().into(),
        buffers: vec![
            Buffer::new("state", hashes * u64::from(STATE_WORDS), state),
            Buffer::new("pad", hashes * u64::from(shape.pad_words()), &pad),
            Buffer::new("flags", hashes / u64::from(shape.flags_per_word()), &flags),
        ],
        result: ResultPlace {
            buffer: "state".into(),
            offset: 0,
            stride: 4 * u64::from(STATE_WORDS),
            bytes: 32,
            holds: format!(
                "the 32 bytes of scrypt with N = {}. Thread i hashes the header whose 80 bytes are the arguments of scrypt_expand, with i added to its last word",
                shape.nfactor.n()
            ),
        },
        cases,
        speed: None,
    }
}

/// Whole workgroups of consecutive nonces, of which some are checked.
struct Batch {
    shape: KernelShape,
    first: Header,
    workgroups: u32,
    checked: Range<u32>,
    threshold: u32,
}

impl Batch {
    fn case(&self, name: &str, last: Stage) -> Case {
        let stages = Stage::ALL.into_iter().filter(|&stage| stage <= last);
        Case { name: name.into(), stages: stages.map(|stage| self.stage(stage)).collect() }
    }

    fn snapshots(&self, stage: Stage) -> impl Iterator<Item = scalar::Snapshot> {
        self.checked
            .clone()
            .map(move |hash| Scalar(self.shape.nfactor).snapshot(self.first.advanced(hash), stage))
    }

    fn state(&self, records: impl IntoIterator<Item: AsRef<[u32]>>) -> Region {
        Region::new(
            "state",
            u64::from(self.checked.start * STATE_WORDS),
            STATE_WORDS.into(),
            records,
        )
    }

    fn stage(&self, stage: Stage) -> suite::Stage {
        let outputs: Vec<_> = self.snapshots(stage).map(|snapshot| snapshot.output.0).collect();
        let mut expected = vec![self.state(&outputs)];
        let per_word = self.shape.flags_per_word();
        if stage == Stage::Final && outputs.len() >= per_word as usize {
            let flags = |digests: &[Vec<u32>]| {
                [digests
                    .iter()
                    .rfold(0, |word, digest| word << 1 | u32::from(digest[7] <= self.threshold))]
            };
            let words = outputs.chunks_exact(per_word as usize).map(flags);
            expected.push(Region::new("flags", (self.checked.start / per_word).into(), 1, words));
        }
        suite::Stage {
            name: stage.to_string().to_lowercase(),
            inputs: Vec::new(),
            launches: self.launches(stage),
            expected,
        }
    }

    fn launches(&self, stage: Stage) -> Vec<Launch> {
        let launch = |kernel: &str, buffers: &[&str], arguments: &[u32]| Launch {
            kernel: kernel.into(),
            buffers: buffers.iter().map(|&name| name.into()).collect(),
            arguments: arguments.into(),
            workgroups: self.workgroups,
        };
        let n = self.shape.nfactor.n();
        let slice = n.div_ceil(MIN_SLICES).min(MAX_LOOP_STEPS / self.shape.loop_steps());
        let in_slices = |kernel, more: &[u32]| {
            let slices = (0..n).step_by(slice as usize).map(|from| [from, n.min(from + slice)]);
            slices
                .map(|slice| launch(kernel, &["state", "pad"], &[&slice, more].concat()))
                .collect()
        };
        match stage {
            Stage::Pbkdf2 => vec![launch("scrypt_expand", &["state"], &self.first.words())],
            Stage::Fill => {
                in_slices("scrypt_fill", self.shape.fills_in_parts.then_some(0).as_slice())
            }
            Stage::Mix => in_slices("scrypt_mix", &[]),
            Stage::Final => vec![launch("scrypt_finish", &["state", "flags"], &[self.threshold])],
        }
    }

    /// What the earlier stages leave for `stage`, unless that is too much to write down.
    fn inputs(&self, stage: Stage) -> Option<Vec<Region>> {
        let Some(&before) = Stage::ALL.iter().rfind(|&&earlier| earlier < stage) else {
            return Some(Vec::new());
        };
        let (hash, worksize) = (u64::from(self.checked.start), u64::from(self.shape.worksize));
        let pad_end = (hash / worksize + 1) * pad_bytes(self.shape);
        let end = if stage == Stage::Mix {
            pad_end
        } else {
            4 * u64::from(self.checked.end * STATE_WORDS)
        };
        if end > SMALL_PAD_BYTES {
            return None;
        }
        let mut inputs = vec![self.state(
            self.snapshots(before).map(|snapshot| [snapshot.output.0, snapshot.key].concat()),
        )];
        if stage == Stage::Mix {
            let scratchpad = self.snapshots(before).next()?.scratchpad;
            let kept = scratchpad.iter().step_by(self.shape.lookup_gap.get() as usize);
            let kept = kept.map(|block| self.shape.as_stored(&scalar::words(block)));
            let offset = (pad_end - pad_bytes(self.shape)) / 4 + hash % worksize * BLOCK_WORDS;
            inputs.push(Region::new("pad", offset, worksize * BLOCK_WORDS, kept));
        }
        Some(inputs)
    }
}
