//! `adit mine` and `adit demo`. A rig goes through one run after another, since its user may stop it,
//! start it, and change its settings from the page or with SIGHUP.
//!
//! It is all on the main thread. `state.rs` says what the rig is to be doing, and `tasks.rs` does that.

mod actions;
mod app;
mod demo;
mod plan;
mod pool_form;
mod state;
mod tasks;
mod tool;

pub use plan::write_config;
pub use tasks::run;
