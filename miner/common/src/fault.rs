//! The ways in which a device fails.

use serde::{Deserialize, Serialize};

/// Why a device could not do what it was asked. The kind decides what is tried next.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub enum Fault {
    /// The driver said no, or the worker around it crashed.
    #[error("{0}")]
    Driver(String),
    /// The driver ran out of time, or the worker around it could not be started or understood.
    /// A busy machine can cause that, so it says little about the next try.
    #[error("{0}")]
    Transient(String),
    #[error("the driver refused memory: {0}")]
    Memory(String),
    #[error("the compiled kernel allows workgroups of only {0}")]
    Worksize(u32),
    #[error(
        "the OpenCL driver has no compiler, and {0}. Run `adit kernels export --format binary \
         --out DIR` on a device of the same model that has one, copy DIR here and pass `--kernel-path DIR`; or \
         use `--backend vulkan`"
    )]
    NoCompiler(String),
    /// Someone else ended the worker, so the kernel is not to blame.
    #[error("{0}")]
    Killed(String),
    #[error("it failed the self-test: {0}")]
    SelfTest(String),
    #[error("it gave a wrong result: {0}")]
    Wrong(String),
    /// The program is stopping.
    #[error("stopped")]
    Stopped,
}
