//! The engine: it runs any hash on any device, and keeps the state of a mining run.
//!
//! - A hash plugs in as an [`algorithm::Algorithm`]. One that looks for nonces builds on [`scan`].
//! - [`device`] finds the hardware, through the [`drivers`].
//! - A [`variant`] is one way to run a device. [`fallback`] tries them in turn, and [`tuning`] finds
//!   the fastest.
//! - [`device_threads`] keeps each device at work on what the [`scheduler`] hands out, as far as the
//!   [`governor`] allows.
//! - [`run`] decides which pool gets the work. Commands go into it and events come out.
//!
//! It has no socket, handles no signal and prints nothing. What it has to say goes to `tracing`.
//!
//! This crate is a part of adit, and has no stable interface. Other programs use `adit-hash`.

#![doc(hidden)]

pub mod algorithm;
pub mod binary;
pub mod context;
pub mod device;
pub mod device_threads;
pub mod drivers;
mod failure_record;
pub mod fallback;
pub mod governor;
pub mod inspect;
pub mod limits;
pub mod options;
pub mod progress;
pub mod run;
pub mod scan;
pub mod scheduler;
pub mod sensors;
pub mod settings;
pub mod suite;
mod supervisor;
pub mod tuning;
pub mod variant;
