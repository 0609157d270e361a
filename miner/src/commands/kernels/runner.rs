//! Runs the test cases of a folder on a GPU. It knows nothing but what the manifest says.

use super::folder::Folder;
use super::manifest::FormEntry;
use adit_common::fault::Fault;
use adit_common::text::printable;
use adit_engine::drivers::{DriverHost, Isolation};
use adit_engine::suite::{Record, Region, Stage};
use adit_gpu::{Adapter, BufferId, CommandList, Gpu, KernelId, Launch, Source};
use adit_shaders::KernelForm;
use bytemuck::{cast_slice, cast_slice_mut};
use std::collections::HashMap;
use std::fmt;

pub struct Runner {
    gpu: Box<dyn Gpu>,
    adapter: Adapter,
    /// Kernels and buffers are kept from one folder to the next, because a GPU frees neither.
    kernels: HashMap<Source, KernelId>,
    buffers: HashMap<(String, u64), BufferId>,
    /// The kernels of the form that is running, by their names.
    named: HashMap<String, KernelId>,
}

/// The first record on which a device and the manifest differ.
#[derive(Clone)]
pub struct Mismatch {
    pub stage: String,
    buffer: String,
    record: usize,
    /// Where the record lies, unless the records come in any order.
    start: Option<u64>,
    pub expected: String,
    pub actual: String,
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { buffer, record, start, expected, actual, .. } = self;
        let place = start.map_or("once they are sorted".into(), |start| format!("at byte {start}"));
        writeln!(f, "Record {record} of the buffer {buffer}, {place}:")?;
        let word = expected.bytes().zip(actual.bytes()).take_while(|(a, b)| a == b).count() / 8;
        write!(f, "  expected {}\n  actual   {}", printable(expected), printable(actual))?;
        if word > 0 {
            write!(
                f,
                "\n  The first {} the same.",
                if word == 1 { "word is".into() } else { format!("{word} words are") }
            )
        } else {
            Ok(())
        }
    }
}

impl Runner {
    pub fn open(adapter: &Adapter, form: KernelForm, drivers: &DriverHost) -> Result<Self, Fault> {
        assert!(
            matches!(drivers.isolation, Isolation::Workers { .. }),
            "a kernel from a file runs only in a worker"
        );
        let gpu = drivers.open(adapter, form, None)?;
        Ok(Self {
            gpu,
            adapter: adapter.clone(),
            kernels: HashMap::new(),
            buffers: HashMap::new(),
            named: HashMap::new(),
        })
    }

    /// How many kernels it has built.
    pub fn kernel_count(&self) -> usize {
        self.kernels.len()
    }

    /// Runs every stage of every form, up to the first that differs.
    pub fn run_all(&mut self, folder: &Folder) -> Result<Option<Mismatch>, Fault> {
        for form in &folder.manifest.forms {
            self.named.clear();
            for stage in form.cases.iter().flat_map(|case| &case.stages) {
                if let Some(mismatch) = self.run(folder, form, stage)? {
                    return Ok(Some(mismatch));
                }
            }
        }
        Ok(None)
    }

    /// Runs one stage of `form`, which has to be valid, and the same in each call.
    pub fn run(
        &mut self,
        folder: &Folder,
        form: &FormEntry,
        stage: &Stage,
    ) -> Result<Option<Mismatch>, Fault> {
        let mut list = CommandList::default();
        for launch in &stage.launches {
            list.launches.push(Launch {
                kernel: self.kernel(folder, form, &launch.kernel)?,
                buffers: launch
                    .buffers
                    .iter()
                    .map(|name| self.buffer(form, name))
                    .collect::<Result<_, _>>()?,
                arguments: launch.arguments.clone(),
                workgroups: launch.workgroups,
            });
        }
        for input in &stage.inputs {
            list.writes.push((self.buffer(form, &input.buffer)?, image(input)));
        }
        for region in &stage.expected {
            list.reads.push((
                self.buffer(form, &region.buffer)?,
                (region.offset / 4) as u32..(region.end() / 4) as u32,
            ));
        }
        // SAFETY: the writes and reads lie within the buffers. A kernel may not keep to them, but it runs
        // in a worker, as `open` has checked.
        unsafe { self.gpu.submit(&[list])? };
        let words = self.gpu.collect()?;
        let mut rest: &[u8] = cast_slice(&words);
        Ok(stage.expected.iter().find_map(|region| {
            let bytes = rest
                .split_off(..(region.end() - region.offset) as usize)
                .expect("every read came back");
            first_difference(&stage.name, region, bytes)
        }))
    }

    fn kernel(&mut self, folder: &Folder, form: &FormEntry, name: &str) -> Result<KernelId, Fault> {
        if let Some(&id) = self.named.get(name) {
            return Ok(id);
        }
        let kernel = form.kernel(name).expect("the manifest is valid");
        let code = folder.manifest.language.read(&folder.files[&kernel.file], name, &self.adapter);
        let source = Source {
            name: name.into(),
            worksize: kernel.workgroup_size,
            buffers: kernel.buffers.len() as u32,
            arguments: kernel.arguments.len() as u32,
            code: code.map_err(|error| {
                Fault::Driver(printable(&format!("cannot use {}: {error}", kernel.file)))
            })?,
        };
        let id = self
            .kernels
            .get(&source)
            .copied()
            .map_or_else(|| self.gpu.build_source(&source), Ok)?;
        self.kernels.insert(source, id);
        self.named.insert(name.into(), id);
        Ok(id)
    }

    fn buffer(&mut self, form: &FormEntry, name: &str) -> Result<BufferId, Fault> {
        let key = (name.to_owned(), form.buffer(name).expect("the manifest is valid").bytes);
        if let Some(&id) = self.buffers.get(&key) {
            return Ok(id);
        }
        let id = self.gpu.allocate(key.1 / 4)?;
        self.buffers.insert(key, id);
        Ok(id)
    }
}

/// The start of a buffer that holds the records of `input`, and zeros elsewhere.
fn image(input: &Region) -> Vec<u32> {
    let mut words = vec![0; input.end() as usize / 4];
    for (index, Record(bytes)) in input.records.iter().enumerate() {
        cast_slice_mut(&mut words)[input.start_of(index) as usize..][..bytes.len()]
            .copy_from_slice(bytes);
    }
    words
}

/// `bytes` are what the device has from the start of `region` to its end.
fn first_difference(stage: &str, region: &Region, bytes: &[u8]) -> Option<Mismatch> {
    let found = |(index, Record(expected)): (usize, &Record)| {
        Record(bytes[(region.start_of(index) - region.offset) as usize..][..expected.len()].into())
    };
    let actual = in_one_order(region, region.records.iter().enumerate().map(found).collect());
    let expected = in_one_order(region, region.records.clone());
    let record = expected.iter().zip(&actual).position(|(expected, actual)| expected != actual)?;
    let [expected, actual] = [expected, actual].map(|records| hex::encode(&records[record].0));
    let start = (!region.any_order).then(|| region.start_of(record));
    Some(Mismatch {
        stage: printable(stage),
        buffer: region.buffer.clone(),
        record,
        start,
        expected,
        actual,
    })
}

/// Sorts whatever `region` allows in any order.
fn in_one_order(region: &Region, mut records: Vec<Record>) -> Vec<Record> {
    if let Some([first, second]) = region.swappable_words {
        for Record(bytes) in &mut records {
            let words = bytes.as_chunks_mut::<4>().0;
            if words[first] > words[second] {
                words.swap(first, second);
            }
        }
    }
    if region.any_order {
        records.sort();
    }
    records
}
