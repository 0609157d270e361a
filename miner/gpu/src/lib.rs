//! GPUs, for any hash. wgpu and OpenCL sit behind one small interface, [`Gpu`].
//!
//! The functions of [`drivers`] load a driver into the calling process, so the `adit` program calls
//! them only in its workers.
//!
//! This crate is a part of adit, and has no stable interface. Other programs use `adit-hash`.

#![doc(hidden)]

mod adapter;
mod backend;
pub mod drivers;
mod interface;
pub mod opencl;
mod program;
mod source;
pub mod wgpu;

pub use adapter::{Adapter, Driver, Kind, Limits};
pub use backend::Backend;
pub use interface::{
    BufferId, CommandList, Gpu, KernelId, Launch, MAX_LOOP_STEPS, MAX_WORKGROUPS, Progress,
};
pub use program::{Program, Programs};
pub use source::{Code, Source};
