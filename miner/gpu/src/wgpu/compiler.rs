//! Turns kernels into wgpu's pipelines.

use crate::backend::Backend;
use crate::source::{Code, Source};
use adit_common::fault::Fault;
use adit_common::text::printable;
use adit_shaders::{Kernel, KernelForm};
use std::borrow::Cow;

/// Errors of the driver go to the device's callback, as all of wgpu's do.
pub struct Compiler {
    device: wgpu::Device,
    backend: Backend,
    /// Whether each index is clamped to its array.
    is_checked: bool,
}

pub struct Pipeline {
    pub handle: wgpu::ComputePipeline,
    /// Whether its arguments come in a uniform buffer after its other buffers, and not as immediates.
    pub has_uniform: bool,
}

/// What a launch passes to a kernel.
#[derive(Clone, Copy)]
struct Signature<'a> {
    name: &'a str,
    buffers: u32,
    arguments: u32,
    has_uniform: bool,
}

impl Compiler {
    pub fn new(device: &wgpu::Device, backend: Backend, form: KernelForm) -> Self {
        Self { device: device.clone(), backend, is_checked: form == KernelForm::Plain }
    }

    /// A Vulkan driver gets adit's own SPIR-V, because what wgpu would write is not valid. Metal and
    /// DirectX 12 get what wgpu makes of the naga module.
    pub fn build(&self, kernel: &Kernel) -> Result<Pipeline, Fault> {
        let (name, buffers, arguments) =
            (kernel.name(), kernel.buffer_count() as u32, kernel.argument_count() as u32);
        if self.backend != Backend::Vulkan {
            let module = self.translate(name, wgpu::ShaderSource::Naga(Cow::Owned(kernel.naga())));
            return Ok(
                self.pipeline(Signature { name, buffers, arguments, has_uniform: false }, &module)
            );
        }
        let spirv = (kernel.spirv(self.is_checked))
            .map_err(|error| Fault::Driver(format!("{:#}", anyhow::Error::new(error))))?;
        let (name, worksize, code) = (name.into(), kernel.worksize(), Code::Spirv(spirv));
        self.build_source(&Source { name, worksize, buffers, arguments, code })
    }

    /// wgpu translates WGSL. Any other language goes to the driver as it is.
    pub fn build_source(&self, source: &Source) -> Result<Pipeline, Fault> {
        let &Source { ref name, worksize, buffers, arguments, ref code } = source;
        let has_uniform = matches!(code, Code::WebGpu(_)) && arguments > 0;
        let signature = Signature { name, buffers, arguments, has_uniform };
        let entry_point = wgpu::PassthroughShaderEntryPoint {
            name: name.into(),
            workgroup_size: (worksize, 1, 1),
        };
        let mut descriptor = wgpu::ShaderModuleDescriptorPassthrough {
            label: Some(name),
            entry_points: vec![entry_point].into(),
            ..Default::default()
        };
        match (code, self.backend) {
            (Code::Wgsl(text) | Code::WebGpu(text), _) => {
                let module = self.translate(name, wgpu::ShaderSource::Wgsl(text.into()));
                return first_error(name, &module)
                    .map_or_else(|| Ok(self.pipeline(signature, &module)), Err);
            }
            (Code::Spirv(words), Backend::Vulkan) => descriptor.spirv = Some(words.into()),
            (Code::Msl(text), Backend::Metal) => descriptor.msl = Some(text.into()),
            (Code::Hlsl(text), Backend::Dx12) => descriptor.hlsl = Some(text.into()),
            (_, backend) => {
                return Err(Fault::Driver(format!(
                    "{backend} does not take the language of {name}"
                )));
            }
        }
        // SAFETY: naga has validated a traced kernel, and its bindings are those of `layout`. A kernel from
        // a file is built only in a worker, which is all that it can harm.
        let module = unsafe { self.device.create_shader_module_passthrough(descriptor) };
        Ok(self.pipeline(signature, &module))
    }

    fn translate(&self, name: &str, source: wgpu::ShaderSource<'_>) -> wgpu::ShaderModule {
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(name), source };
        let checks = wgpu::ShaderRuntimeChecks {
            // A traced loop always ends, and counting its steps again costs registers.
            force_loop_bounding: false,
            ..wgpu::ShaderRuntimeChecks::all(self.is_checked)
        };
        // SAFETY: traced loops end and divide by no zero, and whoever calls `submit` vouches for the
        // lengths of the buffers. A kernel from a file is built only in a worker.
        unsafe { self.device.create_shader_module_trusted(descriptor, checks) }
    }

    fn pipeline(&self, signature: Signature<'_>, module: &wgpu::ShaderModule) -> Pipeline {
        let handle = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(signature.name),
            layout: Some(&self.layout(signature)),
            module,
            entry_point: Some(signature.name),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &[],
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        });
        Pipeline { handle, has_uniform: signature.has_uniform }
    }

    fn layout(
        &self,
        Signature { buffers, arguments, has_uniform, .. }: Signature<'_>,
    ) -> wgpu::PipelineLayout {
        let storage = wgpu::BufferBindingType::Storage { read_only: false };
        let entry = |binding| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: wgpu::BindingType::Buffer {
                ty: if binding < buffers { storage } else { wgpu::BufferBindingType::Uniform },
                has_dynamic_offset: false,
                min_binding_size: None,
            },
            count: None,
        };
        let entries = &(0..buffers + u32::from(has_uniform)).map(entry).collect::<Vec<_>>();
        let group = wgpu::BindGroupLayoutDescriptor { label: None, entries };
        self.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &[Some(&self.device.create_bind_group_layout(&group))],
            immediate_size: if has_uniform { 0 } else { 4 * arguments },
        })
    }
}

/// The device's callback says only that a module is wrong. This says where and why.
fn first_error(name: &str, module: &wgpu::ShaderModule) -> Option<Fault> {
    let messages = pollster::block_on(module.get_compilation_info()).messages;
    let error = messages
        .into_iter()
        .find(|message| message.message_type == wgpu::CompilationMessageType::Error)?;
    // The lines after the first draw the place, which makes no sense on one line.
    let cause = error.message.trim().lines().next().unwrap_or_default();
    let place = error.location.map_or(String::new(), |at| {
        format!(" at line {}, column {}", at.line_number, at.line_position)
    });
    Some(Fault::Driver(printable(&format!("{name} does not compile{place}: {cause}"))))
}
