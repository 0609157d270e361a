//! A kernel as it stands in a file, where someone may have edited it.

use crate::program::Program;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// The name of its entry point.
    pub name: String,
    pub worksize: u32,
    /// How many buffers a launch passes, and how many words after them.
    pub buffers: u32,
    pub arguments: u32,
    pub code: Code,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Code {
    Spirv(Vec<u32>),
    Wgsl(String),
    /// WGSL that takes its arguments from a uniform buffer, in the binding after its last buffer.
    WebGpu(String),
    Msl(String),
    Hlsl(String),
    OpenCl(String),
    OpenClBinary(Program),
}
