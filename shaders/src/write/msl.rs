//! Writes a kernel in Metal's shading language, through naga.
//!
//! The buffer slots are the ones that wgpu uses: the arguments if there are any, and then the buffers.

use super::ExportError;
use super::naga::ArgumentsIn;
use crate::ir::Kernel;
use naga::ResourceBinding;
use naga::back::msl;

impl Kernel {
    /// The kernel as MSL 2.3, which is the first version with 64-bit integers everywhere.
    #[doc(hidden)]
    pub fn msl(&self) -> Result<String, ExportError> {
        let (module, info) = self.validated(ArgumentsIn::Immediates)?;
        let (first, count) = (u8::from(self.argument_count() > 0), self.buffer_count() as u8);
        let buffer = |i: u8| {
            let target =
                msl::BindTarget { buffer: Some(first + i), mutable: true, ..Default::default() };
            (ResourceBinding { group: 0, binding: i.into() }, target)
        };
        let resources = msl::EntryPointResources {
            resources: (0..count).map(buffer).collect(),
            immediates_buffer: Some(0),
            // naga insists on a slot for the lengths of the buffers, though no kernel reads them.
            sizes_buffer: Some(first + count),
        };
        let options = msl::Options {
            lang_version: (2, 3),
            per_entry_point_map: [(self.name.into(), resources)].into(),
            fake_missing_bindings: false,
            zero_initialize_workgroup_memory: false,
            force_loop_bounding: false,
            emit_int_div_checks: false,
            ..Default::default()
        };
        Ok(with_local_workgroup_arrays(
            &msl::write_string(&module, &info, &options, &Default::default())?.0,
        ))
    }
}

/// naga makes each workgroup array a parameter, whose length the host then has to set. As a variable of
/// the kernel it needs nothing from the host.
fn with_local_workgroup_arrays(text: &str) -> String {
    let (mut lines, mut arrays) = (Vec::new(), Vec::new());
    for line in text.lines() {
        if let Some(parameter) = line.strip_prefix(", threadgroup ") {
            arrays.push(format!("    threadgroup {};", parameter.replace('&', "")));
            continue;
        }
        lines.push(line.to_owned());
        if line == ") {" {
            lines.append(&mut arrays);
        }
    }
    lines.join("\n") + "\n"
}
