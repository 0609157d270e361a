//! An open wgpu device.

use super::compiler::{Compiler, Pipeline};
use super::listing::adapters;
use super::pass_counter::PassCounter;
use crate::adapter::{Adapter, Kind};
use crate::backend::Backend;
use crate::interface::{BufferId, CommandList, Gpu, KernelId, Launch, Progress};
use crate::source::Source;
use adit_common::fault::Fault;
use adit_common::text::printable;
use adit_shaders::{Kernel, KernelForm};
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};
use wgpu::util::{BufferInitDescriptor, DeviceExt};

pub struct Device {
    device: wgpu::Device,
    queue: wgpu::Queue,
    compiler: Compiler,
    /// Only a device that may drop a pass without a word has one.
    pass_counter: Option<PassCounter>,
    is_discrete: bool,
    progress: Progress,
    /// wgpu reports errors to callbacks. This holds the first error, and the device is of no use after it.
    fault: Arc<OnceLock<Fault>>,
    pipelines: Vec<Pipeline>,
    buffers: Vec<wgpu::Buffer>,
    bind_groups: HashMap<(KernelId, Vec<BufferId>), wgpu::BindGroup>,
    pending: VecDeque<Submission>,
    spare_staging: Vec<wgpu::Buffer>,
}

struct Submission {
    index: Option<wgpu::SubmissionIndex>,
    /// It receives the `bytes` that were read, and after them the word of the pass counter.
    staging: wgpu::Buffer,
    bytes: u64,
    /// What the pass counter has to show.
    passes: Option<u32>,
}

fn driver_fault(error: impl std::fmt::Display) -> Fault {
    Fault::Driver(printable(&error.to_string()))
}

impl Device {
    pub fn open(adapter: &Adapter, form: KernelForm, progress: Progress) -> Result<Self, Fault> {
        let handle = adapter.find(adapters(adapter.backend(), progress)?)?;
        progress("opening the device");
        let mut required_features = wgpu::Features::IMMEDIATES;
        required_features
            .set(wgpu::Features::SHADER_INT64, form != KernelForm::Plain && adapter.has_int64);
        required_features |= handle.features() & wgpu::Features::PASSTHROUGH_SHADERS;
        if form == KernelForm::Split {
            required_features |= handle.features() & wgpu::Features::SUBGROUP;
        }
        let descriptor = wgpu::DeviceDescriptor {
            required_features,
            // wgpu refuses whatever goes past the adapter's limits, which may be less than the device's.
            required_limits: wgpu::Limits {
                max_storage_buffer_binding_size: adapter.limits.buffer_bytes,
                max_compute_workgroup_storage_size: adapter.limits.workgroup_bytes,
                max_compute_invocations_per_workgroup: adapter.limits.worksize,
                ..handle.limits()
            },
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let is_discrete = adapter.kind == Kind::Discrete;
        // The plain form is for when something has failed, so it keeps to wgpu's usual queue.
        let opened = (form != KernelForm::Plain && is_discrete)
            .then(|| super::open_for_compute(&handle, &descriptor))
            .flatten();
        let usual = || anyhow::Ok(pollster::block_on(handle.request_device(&descriptor))?);
        let (device, queue) = opened.unwrap_or_else(usual).map_err(driver_fault)?;

        let fault = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (Arc::clone(&fault), Arc::clone(&fault));
        device.on_uncaptured_error(Arc::new(move |error| {
            on_error.get_or_init(|| match error {
                wgpu::Error::OutOfMemory { .. } => Fault::Memory("out of device memory".into()),
                _ => driver_fault(error),
            });
        }));
        device.set_device_lost_callback(move |_, message| {
            on_loss.get_or_init(|| driver_fault(format!("the device was lost: {message}")));
        });

        let compiler = Compiler::new(&device, adapter.backend(), form);
        // A card reports a reset as a lost device, except under Metal.
        let pass_counter = (adapter.backend() == Backend::Metal || !is_discrete)
            .then(|| PassCounter::new(&device, &compiler))
            .transpose()?;
        Ok(Self {
            device,
            queue,
            compiler,
            pass_counter,
            is_discrete,
            progress,
            fault,
            pipelines: Vec::new(),
            buffers: Vec::new(),
            bind_groups: HashMap::new(),
            pending: VecDeque::new(),
            spare_staging: Vec::new(),
        })
    }

    fn check(&self) -> Result<(), Fault> {
        self.fault.get().cloned().map_or(Ok(()), Err)
    }

    fn buffer(&self, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let descriptor =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        self.device.create_buffer(&descriptor)
    }

    fn add(&mut self, pipeline: Pipeline) -> Result<KernelId, Fault> {
        self.pipelines.push(pipeline);
        self.check().map(|()| KernelId(self.pipelines.len() - 1))
    }

    fn dispatch(&mut self, pass: &mut wgpu::ComputePass<'_>, launch: &Launch) {
        let Pipeline { handle, has_uniform } = &self.pipelines[launch.kernel.0];
        let bind = |uniform: Option<&wgpu::Buffer>| {
            let buffers =
                launch.buffers.iter().map(|buffer| &self.buffers[buffer.0]).chain(uniform);
            let entries = (0..).zip(buffers).map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            });
            self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &handle.get_bind_group_layout(0),
                entries: &entries.collect::<Vec<_>>(),
            })
        };
        let contents = bytemuck::cast_slice(&launch.arguments);
        pass.set_pipeline(handle);
        if *has_uniform {
            let descriptor =
                BufferInitDescriptor { label: None, contents, usage: wgpu::BufferUsages::UNIFORM };
            pass.set_bind_group(0, &bind(Some(&self.device.create_buffer_init(&descriptor))), &[]);
        } else {
            let key = (launch.kernel, launch.buffers.clone());
            pass.set_bind_group(
                0,
                &*self.bind_groups.entry(key).or_insert_with(|| bind(None)),
                &[],
            );
            pass.set_immediates(0, contents);
        }
        pass.dispatch_workgroups(launch.workgroups, 1, 1);
    }
}

impl Gpu for Device {
    fn build(&mut self, kernel: &Kernel) -> Result<KernelId, Fault> {
        (self.progress)(&format!("compiling {}", kernel.name()));
        self.add(self.compiler.build(kernel)?)
    }

    fn build_source(&mut self, source: &Source) -> Result<KernelId, Fault> {
        (self.progress)(&format!("compiling {}", source.name));
        self.add(self.compiler.build_source(source)?)
    }

    fn allocate(&mut self, words: u64) -> Result<BufferId, Fault> {
        (self.progress)("allocating memory");
        let usage = wgpu::BufferUsages::STORAGE
            | wgpu::BufferUsages::COPY_SRC
            | wgpu::BufferUsages::COPY_DST;
        let dedicated =
            self.is_discrete.then(|| super::dedicated_buffer(&self.device, &self.queue, 4 * words));
        self.buffers.push(dedicated.flatten().unwrap_or_else(|| self.buffer(4 * words, usage)));
        self.check().map(|()| BufferId(self.buffers.len() - 1))
    }

    fn free_buffers(&mut self) -> Result<(), Fault> {
        (self.progress)("freeing memory");
        self.bind_groups.clear();
        self.buffers.drain(..).for_each(|buffer| buffer.destroy());
        self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(driver_fault)?;
        self.check()
    }

    unsafe fn submit(&mut self, lists: &[CommandList]) -> Result<(), Fault> {
        for (buffer, bytes) in lists.iter().flat_map(CommandList::uploads) {
            self.queue.write_buffer(&self.buffers[buffer.0], 0, bytes);
        }
        let mut encoder = self.device.create_command_encoder(&Default::default());
        // wgpu puts the barriers for a buffer's first use before the pass. With one launch from
        // each command list in a pass, nothing stands between them, and they overlap.
        for step in 0..lists.iter().map(|list| list.launches.len()).max().unwrap_or(0) {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            for launch in lists.iter().filter_map(|list| list.launches.get(step)) {
                self.dispatch(&mut pass, launch);
            }
            if let Some(counter) = &mut self.pass_counter {
                counter.count(&mut pass);
            }
        }

        let bytes = lists.iter().map(CommandList::bytes_read).sum();
        let spare = self.spare_staging.pop().filter(|staging| staging.size() >= bytes + 8);
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = spare.unwrap_or_else(|| self.buffer(bytes + 8, usage));
        let mut filled = 0;
        for (buffer, start, length) in lists.iter().flat_map(CommandList::copies) {
            encoder.copy_buffer_to_buffer(&self.buffers[buffer.0], start, &staging, filled, length);
            filled += length;
        }
        let passes =
            self.pass_counter.as_ref().map(|counter| counter.copy(&mut encoder, &staging, bytes));
        // A failed mapping shows when `collect` asks for the mapped range.
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., |_| ());
        let index = self.queue.submit([encoder.finish()]);
        self.pending.push_back(Submission { index, staging, bytes, passes });
        self.check()
    }

    fn collect(&mut self) -> Result<Vec<u32>, Fault> {
        let Submission { index, staging, bytes, passes } =
            self.pending.pop_front().expect("work was submitted");
        let waited =
            self.device.poll(wgpu::PollType::Wait { submission_index: index, timeout: None });
        self.check()?;
        waited.map_err(driver_fault)?;
        let mut words: Vec<u32> = bytemuck::pod_collect_to_vec(
            &staging.get_mapped_range(..).map_err(driver_fault)?[..bytes as usize + 4],
        );
        let counted = words.pop();
        if passes.is_some() && counted != passes {
            return Err(Fault::Transient(
                "the system ended a launch early, as its watchdog does with a long one. Lower -I or \
                 --thread-concurrency"
                    .into(),
            ));
        }
        staging.unmap();
        self.spare_staging.push(staging);
        Ok(words)
    }
}
