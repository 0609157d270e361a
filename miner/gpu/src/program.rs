//! Kernels as an OpenCL driver has compiled them.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Program(#[serde(with = "hex")] pub Vec<u8>);

/// The driver's binary of each kernel, by the kernel's name.
pub type Programs = BTreeMap<String, Program>;
