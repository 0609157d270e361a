//! Turns the hash cores of `adit-shared` into GPU kernels. It never touches a device.
//!
//! A kernel is an ordinary Rust closure over [`Traced`] words. Running it under a [`Tracer`] records
//! a [`Kernel`], and a writer turns that record into naga IR (so SPIR-V and WGSL) or OpenCL C.
//!
//! ```
//! use adit_shaders::{Dialect, Style, Tracer};
//! use adit_shared::Lanes;
//!
//! let kernel = Tracer::trace("spin", Style { worksize: 64, unroll: 1, wide: false }, |gpu| {
//!     let words = gpu.buffer::<1>("words");
//!     let [word] = words.load(gpu.global_thread());
//!     words.store(gpu.global_thread(), [word.rotl(7) + gpu.argument("offset")]);
//! });
//! assert!(kernel.opencl(Dialect::Portable).contains("__kernel"));
//! assert!(kernel.wgsl().unwrap().contains("@workgroup_size(64"));
//! ```

#![forbid(unsafe_code)]

mod array;
pub mod bitecoin;
mod count;
#[doc(hidden)]
pub mod flags;
mod form;
mod ir;
#[doc(hidden)]
pub mod program;
pub mod scrypt;
mod shuffle;
mod traced;
mod tracer;
mod write;

pub use array::{Array, Atomics};
#[doc(hidden)]
pub use count::count_kernel;
pub use form::Form;
#[doc(hidden)]
pub use form::KernelForm;
pub use ir::Kernel;
#[doc(hidden)]
pub use shuffle::Shuffles;
pub use traced::Traced;
pub use tracer::{Style, Tracer};
pub use write::naga::WriteError;
pub use write::opencl::Dialect;

/// The version of the kernels' arguments and buffer layouts. Stored kernel binaries record it.
pub const INTERFACE: u32 = 1;
