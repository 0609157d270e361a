//! The forms that kernels come in.

use serde::{Deserialize, Serialize};
use std::fmt;

/// How kernels are built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    /// For speed: rounds are unrolled, and threads work together through workgroup memory.
    Tuned,
    /// For weak compilers and few registers: rounds stay loops, threads work alone, every integer has 32
    /// bits, and no private array is indexed.
    Plain,
}

impl Form {
    /// Every form, fastest first.
    pub const ALL: [Self; 2] = [Self::Tuned, Self::Plain];

    /// How many of a hash's rounds go into each step of their loop.
    pub(crate) fn unroll(self) -> u32 {
        match self {
            Self::Tuned => 4,
            Self::Plain => 1,
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        KernelForm::from(*self).fmt(f)
    }
}

/// Every form that adit runs. A [`Form`] is one of the two that every hash has, and that type cannot gain
/// a variant without breaking its callers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum KernelForm {
    /// See [`Form::Tuned`].
    Tuned,
    /// For GPUs with few registers: four threads share each hash, and pass words by subgroup shuffles.
    Split,
    /// See [`Form::Plain`].
    Plain,
}

impl KernelForm {
    /// Every form, with the plain one last.
    pub const ALL: [Self; 3] = [Self::Tuned, Self::Split, Self::Plain];

    /// How its kernels are built where they have one thread for each hash.
    pub fn unsplit(self) -> Form {
        if self == Self::Plain { Form::Plain } else { Form::Tuned }
    }
}

impl From<Form> for KernelForm {
    fn from(form: Form) -> Self {
        match form {
            Form::Tuned => Self::Tuned,
            Form::Plain => Self::Plain,
        }
    }
}

impl fmt::Display for KernelForm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Tuned => "tuned",
            Self::Split => "split",
            Self::Plain => "plain",
        })
    }
}
