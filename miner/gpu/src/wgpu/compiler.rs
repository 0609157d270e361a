//! Turns kernels into wgpu's pipelines.

use adit_common::fault::Fault;
use adit_shaders::{Form, Kernel};
use std::borrow::Cow;

/// Errors of the driver go to the device's callback, as all of wgpu's do.
pub struct Compiler {
    device: wgpu::Device,
    /// Whether each index is clamped to its array.
    is_checked: bool,
}

impl Compiler {
    pub fn new(device: &wgpu::Device, form: Form) -> Self {
        Self { device: device.clone(), is_checked: form == Form::Plain }
    }

    /// A Vulkan driver gets adit's own SPIR-V, because what wgpu would write is not valid. Metal and
    /// DirectX 12 get what wgpu makes of the naga module.
    pub fn build(&self, kernel: &Kernel) -> Result<wgpu::ComputePipeline, Fault> {
        if !self.device.features().contains(wgpu::Features::PASSTHROUGH_SHADERS) {
            return Ok(self.build_from(kernel, wgpu::ShaderSource::Naga(Cow::Owned(kernel.naga()))));
        }
        let spirv = (kernel.spirv(self.is_checked))
            .map_err(|error| Fault::Driver(format!("{:#}", anyhow::Error::new(error))))?;
        let entry_point = wgpu::PassthroughShaderEntryPoint {
            name: kernel.name().into(),
            workgroup_size: (kernel.worksize(), 1, 1),
        };
        let descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            label: Some(kernel.name()),
            entry_points: vec![entry_point].into(),
            spirv: Some(spirv.into()),
            ..Default::default()
        };
        // SAFETY: naga has validated the module, and its bindings are those of `layout`. Whoever calls
        // `submit` vouches for the lengths of the buffers.
        let module = unsafe { self.device.create_shader_module_passthrough(descriptor) };
        Ok(self.pipeline(kernel, &module))
    }

    /// Builds `source`, which has to be `kernel` in some language.
    pub fn build_from(
        &self,
        kernel: &Kernel,
        source: wgpu::ShaderSource<'_>,
    ) -> wgpu::ComputePipeline {
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(kernel.name()), source };
        let checks = wgpu::ShaderRuntimeChecks {
            // A traced loop always ends, and counting its steps again costs registers.
            force_loop_bounding: false,
            ..wgpu::ShaderRuntimeChecks::all(self.is_checked)
        };
        // SAFETY: traced loops end and divide by no zero, and whoever calls `submit` vouches for
        // the lengths of the buffers.
        let module = unsafe { self.device.create_shader_module_trusted(descriptor, checks) };
        self.pipeline(kernel, &module)
    }

    fn pipeline(&self, kernel: &Kernel, module: &wgpu::ShaderModule) -> wgpu::ComputePipeline {
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(kernel.name()),
            layout: Some(&self.layout(kernel)),
            module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        })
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
}
