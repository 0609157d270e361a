//! The kernels of one hash.

use adit_shaders::{Form, Kernel};

/// The kernels of one algorithm in one shape.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub enum KernelSet {
    Scrypt(adit_shaders::scrypt::Shape),
    Bitecoin(adit_shaders::bitecoin::Shape),
}

impl KernelSet {
    pub fn form(self) -> Form {
        match self {
            Self::Scrypt(shape) => shape.form,
            Self::Bitecoin(shape) => shape.form,
        }
    }

    pub fn trace(self) -> Vec<Kernel> {
        match self {
            Self::Scrypt(shape) => shape.kernels().into(),
            Self::Bitecoin(shape) => shape.kernels().into_vec(),
        }
    }
}
