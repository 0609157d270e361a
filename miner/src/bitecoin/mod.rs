//! Bitecoin. `docs/bitecoin.md` explains the game and the method.
//!
//! The [`solver`] runs in the main process and gives orders to an [`BitecoinDevice`], which is a CPU's cores
//! or a GPU in its worker. It offers what it finds to the round's contest, and the [`exchange`] client
//! sends the contest's best bid in time, whatever has become of the devices.

pub mod board;
pub mod check;
pub mod cpu;
pub mod device;
pub mod gpu;
pub mod play;
pub mod progression;
pub mod scoreboard;
pub mod solver;

pub use device::BitecoinDevice;
