//! One writer for each output language. A writer lowers operations, and knows nothing of any hash.

mod hlsl;
mod msl;
pub(crate) mod naga;
pub(crate) mod opencl;
mod spirv;
mod table_search;
mod wgsl;

/// Why naga could not write a kernel in one of the languages that are only exported.
type ExportError = Box<dyn std::error::Error + Send + Sync>;
