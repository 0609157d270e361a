//! The page of `--web`, which shows a rig and steers it. It outlives each run.
//!
//! Whoever controls a miner can steal its work, so every request passes `access.rs` first.

mod access;
mod headline;
mod history;
mod rig;
mod server;
mod status;

pub use headline::{Headline, State};
pub use rig::{Action, LimitsForm, Mistake, PoolForm, PoolView, Report, Rig, Task, Tool, View};
pub use server::Page;
