//! Tests of the real executable. Every server in them is on 127.0.0.1.

#![cfg(target_os = "linux")]

mod api;
mod bad_drivers;
mod bad_nodes;
mod bad_pools;
mod bitecoin;
mod command_line;
mod comparing;
mod configs;
mod driver_quirks;
mod genesis;
mod hashes;
mod kernels;
mod libraries;
mod log_files;
mod manifests;
mod merged;
mod mining;
mod mock_aux;
mod mock_node;
mod mock_pool;
mod node;
mod phone;
mod practice_pool;
mod program;
mod released;
mod rig;
mod rig_life;
mod saved_configs;
mod secure;
mod sensors;
mod solo;
mod stand_in;
mod third_party_pool;
mod tuning;
mod web;
mod windows;
