//! One writer for each output language. A writer lowers operations, and knows nothing of any hash.

pub(crate) mod naga;
pub(crate) mod opencl;
mod spirv;
mod table_search;
