//! Vulkan, Metal and DirectX 12, through wgpu.

use crate::adapter::Limits;
use crate::adapter::{Adapter, Driver, Kind};
use crate::backend::Backend;
use crate::interface::{BufferId, CommandList, Gpu, KernelId, Launch, Progress};
use adit_common::fault::Fault;
use adit_common::text::printable;
use adit_shaders::{Dialect, Form, Kernel};
use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

pub fn list(api: Backend, progress: Progress) -> Result<Vec<Adapter>, Fault> {
    Ok(adapters(api, progress)?.into_iter().map(|(adapter, _)| adapter).collect())
}

fn adapters(api: Backend, progress: Progress) -> Result<Vec<(Adapter, wgpu::Adapter)>, Fault> {
    let backends = match api {
        Backend::Vulkan => wgpu::Backends::VULKAN,
        Backend::Metal => wgpu::Backends::METAL,
        Backend::Dx12 => wgpu::Backends::DX12,
        Backend::Cpu | Backend::OpenCl => unreachable!("{api} does not go through wgpu"),
    };
    progress("loading the driver");
    // Drivers that have not passed Khronos's tests still get their chance at the self-test.
    let flags = wgpu::InstanceFlags::ALLOW_UNDERLYING_NONCOMPLIANT_ADAPTER;
    let defaults = wgpu::InstanceDescriptor::new_without_display_handle();
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor { backends, flags, ..defaults });
    progress("listing devices");
    let adapters = pollster::block_on(instance.enumerate_adapters(backends));
    if adapters.is_empty() {
        #[cfg(not(target_vendor = "apple"))]
        if api == Backend::Vulkan {
            crate::vulkan::check_loader()?;
        }
        return Err(Fault::Driver("no installed driver offers a device".into()));
    }
    let described = |(index, handle)| (describe(api, index, &handle), handle);
    Ok(adapters.into_iter().enumerate().map(described).collect())
}

fn describe(api: Backend, index: usize, handle: &wgpu::Adapter) -> Adapter {
    let (info, limits) = (handle.get_info(), handle.limits());
    #[cfg(not(target_vendor = "apple"))]
    let (memory_bytes, compute_units) = crate::vulkan::size(handle).unzip();
    #[cfg(target_vendor = "apple")]
    let (memory_bytes, compute_units) = (None, None);
    Adapter {
        driver: Driver::Wgpu(api),
        index,
        name: printable(&info.name),
        driver_version: printable(&format!("{} {}", info.driver, info.driver_info)),
        kind: match info.device_type {
            wgpu::DeviceType::DiscreteGpu => Kind::Discrete,
            wgpu::DeviceType::Cpu => Kind::Software,
            _ => Kind::Integrated,
        },
        pci_address: Some(printable(&info.device_pci_bus_id)).filter(|id| !id.is_empty()),
        limits: Limits {
            memory_bytes,
            buffer_bytes: limits.max_storage_buffer_binding_size.min(limits.max_buffer_size),
            workgroup_bytes: limits.max_compute_workgroup_storage_size,
            worksize: (limits.max_compute_invocations_per_workgroup)
                .min(limits.max_compute_workgroup_size_x),
            compute_units: compute_units.flatten(),
            subgroup: Some(info.subgroup_max_size),
        },
        has_compiler: true,
        has_int64: handle.features().contains(wgpu::Features::SHADER_INT64),
        dialect: Dialect::Portable,
    }
}

pub struct Device {
    device: wgpu::Device,
    queue: wgpu::Queue,
    checks: wgpu::ShaderRuntimeChecks,
    progress: Progress,
    /// wgpu reports errors to callbacks. This holds the first error, and the device is of no use after it.
    fault: Arc<OnceLock<Fault>>,
    pipelines: Vec<wgpu::ComputePipeline>,
    buffers: Vec<wgpu::Buffer>,
    bind_groups: HashMap<(KernelId, Vec<BufferId>), wgpu::BindGroup>,
    pending: VecDeque<Submission>,
    spare_staging: Vec<wgpu::Buffer>,
}

struct Submission {
    index: Option<wgpu::SubmissionIndex>,
    staging: wgpu::Buffer,
    bytes: u64,
}

fn driver_fault(error: impl std::fmt::Display) -> Fault {
    Fault::Driver(printable(&error.to_string()))
}

impl Device {
    pub fn open(adapter: &Adapter, form: Form, progress: Progress) -> Result<Self, Fault> {
        let handle = adapter.find(adapters(adapter.backend(), progress)?)?;
        progress("opening the device");
        let mut required_features = wgpu::Features::IMMEDIATES;
        required_features
            .set(wgpu::Features::SHADER_INT64, form == Form::Tuned && adapter.has_int64);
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
        // The plain form is for when something has failed, so it keeps to wgpu's usual way.
        #[cfg(not(target_vendor = "apple"))]
        let opened = (form == Form::Tuned && adapter.kind == Kind::Discrete)
            .then(|| crate::vulkan::open_for_compute(&handle, &descriptor))
            .flatten();
        #[cfg(target_vendor = "apple")]
        let opened = None;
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

        Ok(Self {
            device,
            queue,
            checks: wgpu::ShaderRuntimeChecks {
                // A traced loop always ends, and counting its steps again costs registers.
                force_loop_bounding: false,
                ..wgpu::ShaderRuntimeChecks::all(form == Form::Plain)
            },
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

    fn layout(&self, kernel: &Kernel) -> wgpu::PipelineLayout {
        let entry = |binding| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: wgpu::BufferBindingType::Storage { read_only: false },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries = &(0..kernel.buffer_count() as u32).map(entry).collect::<Vec<_>>();
        let group = wgpu::BindGroupLayoutDescriptor { label: None, entries };
        self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&self.device.create_bind_group_layout(&group))],
            immediate_size: 4 * kernel.argument_count() as u32,
        })
    }

    /// Builds `source`, which has to be `kernel` in some language.
    pub fn build_from(
        &mut self,
        kernel: &Kernel,
        source: wgpu::ShaderSource<'_>,
    ) -> Result<KernelId, Fault> {
        (self.progress)(&format!("compiling {}", kernel.name()));
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(kernel.name()), source };
        // SAFETY: traced loops end and divide by no zero, and whoever calls `submit` vouches for
        // the lengths of the buffers.
        let module = unsafe { self.device.create_shader_module_trusted(descriptor, self.checks) };
        self.pipelines.push(self.device.create_compute_pipeline(
            &wgpu::ComputePipelineDescriptor {
                label: Some(kernel.name()),
                layout: Some(&self.layout(kernel)),
                module: &module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    constants: &[],
                    zero_initialize_workgroup_memory: false,
                },
                cache: None,
            },
        ));
        self.check().map(|()| KernelId(self.pipelines.len() - 1))
    }

    fn dispatch(&mut self, pass: &mut wgpu::ComputePass<'_>, launch: &Launch) {
        let pipeline = &self.pipelines[launch.kernel.0];
        let key = (launch.kernel, launch.buffers.clone());
        let bind_group = self.bind_groups.entry(key).or_insert_with(|| {
            let entry = |(binding, buffer): (u32, &BufferId)| wgpu::BindGroupEntry {
                binding,
                resource: self.buffers[buffer.0].as_entire_binding(),
            };
            self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.get_bind_group_layout(0),
                entries: &(0..).zip(&launch.buffers).map(entry).collect::<Vec<_>>(),
            })
        });
        pass.set_pipeline(pipeline);
        pass.set_bind_group(0, &*bind_group, &[]);
        pass.set_immediates(0, bytemuck::cast_slice(&launch.arguments));
        pass.dispatch_workgroups(launch.workgroups, 1, 1);
    }
}

impl Gpu for Device {
    fn build(&mut self, kernel: &Kernel) -> Result<KernelId, Fault> {
        self.build_from(kernel, wgpu::ShaderSource::Naga(Cow::Owned(kernel.naga())))
    }

    fn allocate(&mut self, words: u64) -> Result<BufferId, Fault> {
        (self.progress)("allocating memory");
        let usage = wgpu::BufferUsages::STORAGE
            | wgpu::BufferUsages::COPY_SRC
            | wgpu::BufferUsages::COPY_DST;
        self.buffers.push(self.buffer(4 * words, usage));
        self.check().map(|()| BufferId(self.buffers.len() - 1))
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
        }

        let bytes = lists.iter().map(CommandList::bytes_read).sum();
        let spare = self.spare_staging.pop().filter(|staging| staging.size() >= bytes);
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = spare.unwrap_or_else(|| self.buffer(u64::max(bytes, 8), usage));
        let mut filled = 0;
        for (buffer, start, length) in lists.iter().flat_map(CommandList::copies) {
            encoder.copy_buffer_to_buffer(&self.buffers[buffer.0], start, &staging, filled, length);
            filled += length;
        }
        // A failed mapping shows when `collect` asks for the mapped range.
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., |_| ());
        let index = self.queue.submit([encoder.finish()]);
        self.pending.push_back(Submission { index, staging, bytes });
        self.check()
    }

    fn collect(&mut self) -> Result<Vec<u32>, Fault> {
        let Submission { index, staging, bytes } =
            self.pending.pop_front().expect("work was submitted");
        let waited =
            self.device.poll(wgpu::PollType::Wait { submission_index: index, timeout: None });
        self.check()?;
        waited.map_err(driver_fault)?;
        let words = bytemuck::pod_collect_to_vec(
            &staging.get_mapped_range(..).map_err(driver_fault)?[..bytes as usize],
        );
        staging.unmap();
        self.spare_staging.push(staging);
        Ok(words)
    }
}
