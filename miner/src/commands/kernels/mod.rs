//! Kernels as files: a folder of them with its manifest, how it is written, and how it is run.

pub mod export;
mod folder;
mod language;
mod manifest;
pub mod page;
pub mod run;
mod runner;
mod validate;

pub use folder::{Folder, write_files};
pub use runner::{Mismatch, Runner};
