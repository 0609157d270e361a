//! Notices a compute pass that the system has ended early.
//!
//! When Metal's watchdog ends a command buffer, wgpu ignores its status (gfx-rs/wgpu issue 9545), and the
//! missing results would look like wrong arithmetic. So each pass ends with a launch that adds 1 to a
//! counter, and the counter is read back with the results.

use super::compiler::Compiler;
use adit_common::fault::Fault;

pub struct PassCounter {
    pipeline: wgpu::ComputePipeline,
    buffer: wgpu::Buffer,
    bind_group: wgpu::BindGroup,
    /// How many passes have been recorded. It wraps, as the counter does.
    passes: u32,
}

impl PassCounter {
    pub fn new(device: &wgpu::Device, compiler: &Compiler) -> Result<Self, Fault> {
        let pipeline = compiler.build(&adit_shaders::count_kernel())?.handle;
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 4,
            usage: wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC,
            mapped_at_creation: false,
        });
        let bind_group = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry { binding: 0, resource: buffer.as_entire_binding() }],
        });
        Ok(Self { pipeline, buffer, bind_group, passes: 0 })
    }

    /// Records the last launch of `pass`.
    pub fn count(&mut self, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
        self.passes = self.passes.wrapping_add(1);
    }

    /// Records a copy of the counter to `offset` in `staging`, and returns what it should be.
    pub fn copy(
        &self,
        encoder: &mut wgpu::CommandEncoder,
        staging: &wgpu::Buffer,
        offset: u64,
    ) -> u32 {
        encoder.copy_buffer_to_buffer(&self.buffer, 0, staging, offset, 4);
        self.passes
    }
}
