//! The ways to watch and steer a run. A view reads snapshots and events, and sends commands. It never
//! holds the engine's state.

pub mod api;
pub mod dashboard;
mod link;
pub mod log;
pub mod scoreboard;
pub mod share_log;
pub mod summary;
pub mod web;
mod wording;

pub use link::Link;
