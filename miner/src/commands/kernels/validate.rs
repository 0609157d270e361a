//! Checks that a manifest makes sense, and that a device can hold what it asks for.

use super::manifest::{FormEntry, KernelEntry, Manifest};
use adit_common::text::{self, printable};
use adit_engine::suite::{Launch, Region, Stage};
use adit_gpu::{Adapter, MAX_WORKGROUPS};
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;

/// The most kernels, and the most buffers, of one form.
const MAX_DECLARED: usize = 64;
/// The most forms of a manifest, and the most stages of a form.
const MAX_LISTED: usize = 256;
/// What every API lets one launch pass.
const MAX_BUFFERS: usize = 8;
const MAX_ARGUMENTS: usize = 32;
/// The most that one stage writes, and the most that it reads back. It has to pass through a worker's pipe.
const MAX_TRANSFER: u64 = 40 << 20;

pub fn manifest(manifest: &Manifest) -> Result<()> {
    ensure!(!manifest.forms.is_empty(), "it lists no form");
    ensure!(manifest.forms.len() <= MAX_LISTED, "it lists more than {MAX_LISTED} forms");
    manifest.forms.iter().try_for_each(|entry| form(entry).with_context(|| format!("in {entry}")))
}

fn form(form: &FormEntry) -> Result<()> {
    names("kernel", form.kernels.iter().map(|kernel| &*kernel.name))?;
    names("buffer", form.buffers.iter().map(|buffer| &*buffer.name))?;
    for KernelEntry { name, workgroup_size, buffers, arguments, .. } in &form.kernels {
        ensure!(*workgroup_size > 0, "{name} has a workgroup size of 0");
        ensure!(buffers.len() <= MAX_BUFFERS, "{name} has more than {MAX_BUFFERS} buffers");
        ensure!(arguments.len() <= MAX_ARGUMENTS, "{name} has more than {MAX_ARGUMENTS} arguments");
    }
    for buffer in &form.buffers {
        ensure!(
            buffer.bytes > 0 && buffer.bytes % 4 == 0,
            "the size of the buffer {} is not a positive multiple of 4",
            buffer.name
        );
    }
    let is_tested = !form.cases.is_empty() && form.cases.iter().all(|case| !case.stages.is_empty());
    ensure!(is_tested, "there is no test case, or a case has no stage");
    let mut stages = form.cases.iter().flat_map(|case| &case.stages);
    ensure!(stages.clone().count() <= MAX_LISTED, "there are more than {MAX_LISTED} stages");
    stages.try_for_each(|each| {
        stage(form, each).with_context(|| format!("in the stage \"{}\"", printable(&each.name)))
    })
}

fn names<'a>(what: &str, names: impl ExactSizeIterator<Item = &'a str>) -> Result<()> {
    ensure!(names.len() <= MAX_DECLARED, "there are more than {MAX_DECLARED} {what}s");
    let mut seen = HashSet::new();
    for name in names {
        let is_plain = (1..=100).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(
            is_plain,
            "the {what} \"{}\" is not named with letters, digits and _",
            printable(name)
        );
        ensure!(seen.insert(name), "two {what}s are called {name}");
    }
    Ok(())
}

fn stage(form: &FormEntry, Stage { inputs, launches, expected, .. }: &Stage) -> Result<()> {
    ensure!(!expected.is_empty(), "nothing is expected");
    launches.iter().try_for_each(|each| launch(form, each))?;
    inputs.iter().chain(expected).try_for_each(|each| region(form, each))?;
    let mut written = HashSet::new();
    for Region { buffer, .. } in inputs {
        ensure!(written.insert(buffer), "the buffer {buffer} has two inputs");
    }
    let total = |regions: &[Region], bytes: fn(&Region) -> u64| {
        regions.iter().map(bytes).fold(0, u64::saturating_add)
    };
    let most =
        total(inputs, Region::end).max(total(expected, |region| region.end() - region.offset));
    ensure!(
        most <= MAX_TRANSFER,
        "the inputs or the answers span more than {}",
        text::bytes(MAX_TRANSFER)
    );
    Ok(())
}

fn launch(
    form: &FormEntry,
    Launch { kernel, buffers, arguments, workgroups }: &Launch,
) -> Result<()> {
    let declared = form
        .kernel(kernel)
        .with_context(|| format!("there is no kernel \"{}\"", printable(kernel)))?;
    buffers.iter().try_for_each(|name| size_of_buffer(form, name).map(drop))?;
    let [given, taken] =
        [(buffers.len(), arguments.len()), (declared.buffers.len(), declared.arguments.len())].map(
            |(buffers, arguments)| {
                format!(
                    "{} and {}",
                    text::counted(buffers as u64, "buffer"),
                    text::counted(arguments as u64, "argument")
                )
            },
        );
    ensure!(given == taken, "{kernel} takes {taken}, but is launched with {given}");
    ensure!(
        (1..=MAX_WORKGROUPS).contains(&(*workgroups).into()),
        "{kernel} is launched with {workgroups} workgroups, and not with 1 to {MAX_WORKGROUPS}"
    );
    Ok(())
}

fn size_of_buffer(form: &FormEntry, name: &str) -> Result<u64> {
    Ok(form
        .buffer(name)
        .with_context(|| format!("there is no buffer \"{}\"", printable(name)))?
        .bytes)
}

fn region(form: &FormEntry, region: &Region) -> Result<()> {
    let Region { buffer, offset, stride, swappable_words, records, .. } = region;
    let size = size_of_buffer(form, buffer)?;
    let length = records.first().map_or(0, |record| record.0.len() as u64);
    ensure!(
        length > 0 && records.iter().all(|record| record.0.len() as u64 == length),
        "the records for {buffer} are missing, or differ in length"
    );
    ensure!(
        [offset, stride, &length].iter().all(|&bytes| bytes % 4 == 0),
        "the records for {buffer} are not whole words"
    );
    ensure!(length <= *stride, "the records for {buffer} are longer than their stride");
    ensure!(
        swappable_words.iter().flatten().all(|&word| (word as u64) < length / 4),
        "a swappable word is beyond the records for {buffer}"
    );
    ensure!(region.end() <= size, "the records for {buffer} go past its {size} bytes");
    ensure!(
        region.end() / 4 <= u32::MAX.into(),
        "the records for {buffer} go past its first 16 GiB"
    );
    Ok(())
}

/// `memory` is what the user allows, if they have said.
pub fn fits(form: &FormEntry, adapter: &Adapter, memory: Option<u64>) -> Result<()> {
    let limits = adapter.limits;
    for buffer in &form.buffers {
        let [bytes, most] = [buffer.bytes, limits.buffer_bytes].map(text::bytes);
        ensure!(
            buffer.bytes <= limits.buffer_bytes,
            "the buffer {} has {bytes}, and the device allows {most}",
            buffer.name
        );
    }
    let (total, budget) = (
        form.buffers.iter().map(|buffer| buffer.bytes).fold(0, u64::saturating_add),
        adapter.memory_budget(memory),
    );
    ensure!(
        total <= budget,
        "its buffers have {} in all, and the device is allowed {}, which --memory can change",
        text::bytes(total),
        text::bytes(budget)
    );
    for &KernelEntry { ref name, workgroup_size, workgroup_memory_bytes: bytes, .. } in
        &form.kernels
    {
        ensure!(
            workgroup_size <= limits.worksize,
            "{name} has workgroups of {workgroup_size}, and the device allows {}",
            limits.worksize
        );
        ensure!(
            bytes <= limits.workgroup_bytes,
            "{name} has {bytes} bytes of workgroup memory, and the device allows {}",
            limits.workgroup_bytes
        );
    }
    Ok(())
}
