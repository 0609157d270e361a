//! Bitecoin's kernels with test cases, for exports and bug reports.

use crate::algorithm::Bitecoin;
use crate::check::Work;
use crate::commands::{CHAINS, Commands, ENTRY_WORDS, PLACE_WORDS, TABLE_WORDS};
use crate::device::{Entry, Merge, Run, Sift, Source};
use crate::progression::Progression;
use crate::reference::{self, MergeInput};
use adit_common::u256::U256Ext;
use adit_engine::algorithm::Algorithm;
use adit_engine::suite::{Buffer, Case, Region, ResultPlace, Speed, Stage, Suite};
use adit_gpu::{BufferId, CommandList, KernelId, MAX_WORKGROUPS};
use adit_protocol::puzzle::{Hash, STANDARD_MULTIPLIER};
use adit_shaders::bitecoin::Shape;
use adit_shaders::program::without_runs;
use adit_shared::bitecoin::Sieve;
use bytemuck::cast_slice;
use std::convert::Infallible;

/// No list of a test case is longer.
const ROOM: u32 = 1 << 14;
/// With this many steps in a hash, its seed and its store do not count for the speed.
pub const TIMED_STEPS: u32 = 1000;
/// The words of an entry that hold its two parents.
const PARENTS: [usize; 2] = [5, 6];

/// The suite of an export: the hash, both sieves, and both merges.
pub fn for_export(shape: Shape, speed_bytes: Option<u64>) -> Suite {
    let hash = Hash::new(1, 2, b"adit", STANDARD_MULTIPLIER, 23);
    let pairing = Progression::of(hash).pairing(-0x1234_5678);
    let [differences, bases] = [Sieve::Differences, Sieve::Bases].map(|sieve| {
        let sift =
            Sift { sieve, pairing, first: 1 << 31, count: 35_001, limit: 0, length: 0, room: ROOM };
        Sift { limit: reference::limit_keeping(&sift, 300), ..sift }
    });
    let places = MergeInput::of_places(pairing, reference::sifted(&bases));
    let entries = MergeInput::of_entries(0, 1 << 30, places.merged());

    let fitting = |bytes: u64| {
        (bytes / u64::from(4 * ENTRY_WORDS * shape.worksize)).min(MAX_WORKGROUPS / 8) as u32
    };
    let max_workgroups = speed_bytes.map(fitting);
    let mut builder = Builder::new(shape, ROOM.max(max_workgroups.unwrap_or(0) * shape.worksize));
    builder.add("the hash", &Work::Steps(Run { hash, first: 0, count: 300, show: 0..300 }));
    builder.add("the sieve for differences", &Work::Sieve(vec![differences]));
    builder.add("the sieve for bases", &Work::Sieve(vec![bases]));
    builder.add("a merge of places", &Work::Merge(Box::new(places)));
    builder.add("a merge of entries", &Work::Merge(Box::new(entries)));
    let speed = max_workgroups.map(|most| builder.speed(Hash { steps: TIMED_STEPS, ..hash }, most));
    Suite { speed, ..builder.suite }
}

/// The suite of a bug report.
pub fn for_report(shape: Shape, work: &Work) -> Suite {
    let mut builder = Builder::new(shape, ROOM);
    builder.add("the failing stage alone", work);
    // The steps start from the seeds that the CPU gives.
    if let [seed, steps] = &mut builder.suite.cases[0].stages[..]
        && matches!(work, Work::Steps(_))
    {
        steps.inputs = seed.expected.clone();
        builder.suite.cases[0].stages.reverse();
    }
    builder.suite
}

/// `work` with fewer indices to sift, or fewer items to merge.
pub fn smaller(work: &Work) -> Box<dyn Iterator<Item = Work> + '_> {
    match work {
        Work::Sieve(parts) if parts.len() > 1 => {
            Box::new(parts.iter().map(|part| Work::Sieve(vec![part.clone()])))
        }
        Work::Sieve(parts) if parts[0].count > 1 => {
            let (whole, half) = (&parts[0], parts[0].count.next_power_of_two() / 2);
            let halves = [(whole.first, half), (whole.first + half, whole.count - half)];
            Box::new(
                halves.into_iter().map(|(first, count)| {
                    Work::Sieve(vec![Sift { first, count, ..whole.clone() }])
                }),
            )
        }
        Work::Merge(input) => {
            let places =
                without_runs(&input.places).map(|places| MergeInput { places, ..*input.clone() });
            let entries = without_runs(&input.entries)
                .map(|entries| MergeInput { entries, ..*input.clone() });
            Box::new(
                places
                    .chain(entries)
                    .filter(|input| input.length() > 0)
                    .map(|input| Work::Merge(Box::new(input))),
            )
        }
        _ => Box::new(std::iter::empty()),
    }
}

struct Builder {
    suite: Suite,
    commands: Commands,
}

impl Builder {
    /// List 0 has room for `hashes`.
    fn new(shape: Shape, hashes: u32) -> Self {
        let (mut kernels, mut buffers) = (Vec::new(), Vec::new());
        let Ok(numbered) = shape.kernels().try_map(|kernel| {
            kernels.push(kernel);
            Ok::<_, Infallible>(KernelId(kernels.len() - 1))
        });
        let mut buffer = |name, words: u32, holds| {
            buffers.push(Buffer::new(name, words.into(), holds));
            BufferId(buffers.len() - 1)
        };
        let entry = "8 words for each entry: five of its value, its two parents, and its tag";
        let commands = Commands {
            worksize: shape.worksize,
            kernels: numbered,
            table: buffer(
                "table",
                TABLE_WORDS,
                "the round's constants, and then the rows of the sieve",
            ),
            length: buffer("length", 1, "how many items the list that is being written has"),
            places: buffer(
                "places",
                ROOM * PLACE_WORDS,
                "2 words for each index that the sieve kept: that index, and a link",
            ),
            heads: buffer(
                "heads",
                ROOM * CHAINS,
                "the first link of each chain of items with the same key",
            ),
            lists: vec![
                buffer(
                    "list0",
                    hashes * ENTRY_WORDS,
                    "8 words for each hash, or the same as list1",
                ),
                buffer("list1", ROOM * ENTRY_WORDS, entry),
            ],
        };
        let result = ResultPlace {
            buffer: "list0".into(),
            offset: 0,
            stride: 32,
            bytes: 32,
            holds: "the hash as a number of 256 bits, with its least significant byte first".into(),
        };
        let (algorithm, form) = (Bitecoin::NAME, shape.form);
        let suite = Suite {
            algorithm,
            form: form.into(),
            lookup_gap: None,
            kernels,
            buffers,
            result,
            cases: Vec::new(),
            speed: None,
        };
        Self { suite, commands }
    }

    fn add(&mut self, name: &str, work: &Work) {
        let stages = match work {
            Work::Steps(run) => self.hash(run),
            Work::Sieve(parts) => parts.iter().map(|part| self.sift(part)).collect(),
            Work::Merge(input) => vec![self.merge(input)],
        };
        self.suite.cases.push(Case { name: name.into(), stages });
    }

    fn stage(&self, name: &str, list: CommandList, expected: Vec<Region>) -> Stage {
        let writes = list.writes.iter().filter(|(_, words)| !words.is_empty());
        Stage {
            name: name.into(),
            inputs: writes
                .map(|(buffer, words)| Region::single(&self.suite.buffers[buffer.0].name, words))
                .collect(),
            launches: list.launches.into_iter().map(|launch| self.suite.launch(launch)).collect(),
            expected: expected.into_iter().filter(|region| !region.records.is_empty()).collect(),
        }
    }

    /// The stage that makes the seeds, and then the one that takes the steps, if there are any.
    fn hash(&self, run: &Run) -> Vec<Stage> {
        let seeding = Run { hash: Hash { steps: 0, ..run.hash }, ..run.clone() };
        let seed = self.stage("seed", self.commands.hash(&seeding), vec![shown_hashes(&seeding)]);
        let mut steps = self.stage("steps", self.commands.hash(run), vec![shown_hashes(run)]);
        steps.launches.drain(..seed.launches.len());
        [seed, steps].into_iter().filter(|stage| !stage.launches.is_empty()).collect()
    }

    fn sift(&self, sift: &Sift) -> Stage {
        let kept = reference::sifted(sift);
        let expected = vec![
            Region::single("length", &[kept.len() as u32]),
            Region { any_order: true, ..places(&kept) },
        ];
        self.stage(
            "sieve",
            self.commands.sift(&Sift { length: 0, room: ROOM, ..sift.clone() }),
            expected,
        )
    }

    fn merge(&self, input: &MergeInput) -> Stage {
        let (mut from, merged) = (input.from.clone(), input.merged());
        let (list, target) = match &mut from {
            Source::Places { .. } => (places(&input.places), "list0"),
            Source::Entries { list, .. } => {
                *list = 0;
                (entries("list0", &input.entries), "list1")
            }
        };
        let expected = vec![
            Region::single("length", &[merged.len() as u32]),
            Region { any_order: true, swappable_words: Some(PARENTS), ..entries(target, &merged) },
        ];
        let merge = Merge { from, length: input.length(), room: ROOM };
        let mut stage = self.stage("merge", self.commands.merge(&merge), expected);
        stage.inputs.push(list);
        stage
    }

    fn speed(&self, hash: Hash, max_workgroups: u32) -> Speed {
        let worksize = self.commands.worksize;
        let run = Run { hash, first: 0, count: max_workgroups * worksize, show: 0..1 };
        let mut stage = self.stage("speed", self.commands.hash(&run), vec![shown_hashes(&run)]);
        stage.launches.iter_mut().for_each(|launch| launch.workgroups = 1);
        Speed {
            rate: "steps_per_second".into(),
            work_per_workgroup: worksize * hash.steps,
            max_workgroups,
            stage,
        }
    }
}

fn shown_hashes(run: &Run) -> Region {
    let hashes = run.show.clone().map(|i| run.hash.of(run.first.wrapping_add(i)).limbs());
    Region::new("list0", (run.show.start * ENTRY_WORDS).into(), ENTRY_WORDS.into(), hashes)
}

fn places(indices: &[u32]) -> Region {
    Region::new("places", 0, PLACE_WORDS.into(), indices.chunks(1))
}

fn entries(buffer: &str, entries: &[Entry]) -> Region {
    Region::new(
        buffer,
        0,
        ENTRY_WORDS.into(),
        cast_slice::<_, u32>(entries).chunks(ENTRY_WORDS as usize),
    )
}
