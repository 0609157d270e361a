//! The instruction sets that this processor has, and the dispatch to one of them.

use crate::register::Register;
use crate::task::SimdTask;
use std::fmt;

/// An instruction set that this processor has. Only [`Isa::available`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa {
    set: Set,
    name: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Set {
    #[cfg(target_arch = "x86_64")]
    Avx512 {
        has_popcount: bool,
    },
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Sse2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Scalar,
}

/// The size and the number of an instruction set's registers.
#[derive(Clone, Copy, Debug)]
pub struct RegisterFile {
    /// The 32-bit words in one register.
    pub lanes: usize,
    pub count: usize,
}

impl Isa {
    /// Every name that an instruction set has, on any processor.
    pub const NAMES: [&str; 5] = ["avx512", "avx2", "sse2", "neon", "scalar"];

    /// What this processor has, fastest first.
    pub fn available() -> Vec<Self> {
        let candidates = [
            #[cfg(target_arch = "x86_64")]
            (
                Set::Avx512 { has_popcount: is_x86_feature_detected!("avx512vpopcntdq") },
                "avx512",
                is_x86_feature_detected!("avx512f"),
            ),
            #[cfg(target_arch = "x86_64")]
            (Set::Avx2, "avx2", is_x86_feature_detected!("avx2")),
            #[cfg(target_arch = "x86_64")]
            (Set::Sse2, "sse2", true),
            #[cfg(target_arch = "aarch64")]
            (Set::Neon, "neon", std::arch::is_aarch64_feature_detected!("neon")),
            (Set::Scalar, "scalar", true),
        ];
        let if_present =
            |(set, name, is_present): (_, _, bool)| is_present.then_some(Self { set, name });
        candidates.into_iter().filter_map(if_present).collect()
    }

    pub fn name(self) -> &'static str {
        self.name
    }

    pub fn is_simd(self) -> bool {
        self.set != Set::Scalar
    }

    /// Its SIMD registers. The scalar set has none.
    pub fn registers(self) -> Option<RegisterFile> {
        self.run(DescribeRegisters)
    }

    /// Runs the copy of `task` that was compiled for this instruction set.
    pub fn run<T: SimdTask>(self, task: T) -> T::Output {
        #[allow(unused_unsafe, reason = "some processors have only the scalar set")]
        // SAFETY: an `Isa` exists only for an instruction set that was detected.
        unsafe {
            match self.set {
                #[cfg(target_arch = "x86_64")]
                Set::Avx512 { has_popcount } => {
                    if T::COUNTS_BITS && has_popcount {
                        crate::x86::run_avx512_with_popcount(task)
                    } else {
                        crate::x86::run_avx512(task)
                    }
                }
                #[cfg(target_arch = "x86_64")]
                Set::Avx2 => crate::x86::run_avx2(task),
                #[cfg(target_arch = "x86_64")]
                Set::Sse2 => crate::x86::run_sse2(task),
                #[cfg(target_arch = "aarch64")]
                Set::Neon => crate::neon::run_neon(task),
                Set::Scalar => task.run_scalar(),
            }
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

struct DescribeRegisters;

impl SimdTask for DescribeRegisters {
    type Output = Option<RegisterFile>;

    fn run<R: Register>(self) -> Self::Output {
        Some(RegisterFile { lanes: R::LANES, count: R::COUNT })
    }

    fn run_scalar(self) -> Self::Output {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use adit_shaders::program::{random, steps as program};
    use adit_shared::Direct;
    use adit_testing::{announce_skip, seeded};
    use proptest::prelude::*;

    struct RandomPrograms;

    impl SimdTask for RandomPrograms {
        type Output = ();

        fn run<R: Register>(self) {
            proptest!(seeded(64), |(seed: u64)| {
                let rng = &mut fastrand::Rng::with_seed(seed);
                let steps = random::steps(rng, false);
                let inputs = Vec::from_iter((0..R::LANES).map(|_| [(); 4].map(|()| random::word(rng))));
                let mut registers = [R::zeroed(); program::REGISTERS];
                for (i, register) in registers.iter_mut().enumerate() {
                    register.lanes_mut().iter_mut().zip(&inputs).for_each(|(lane, input)| *lane = input[i]);
                }
                let (registers, checksum) = program::run(Direct, &steps, (registers, R::lit(0)), &|_, _, _| unreachable!());
                for (lane, &input) in inputs.iter().enumerate() {
                    let found = registers.map(|register| (register + checksum).lanes()[lane]);
                    prop_assert_eq!(found, program::expected(&steps, input));
                }
            });
        }

        fn run_scalar(self) {
            unreachable!("plain integers are the reference");
        }
    }

    #[test]
    fn random_programs_agree_with_plain_integers_on_each_simd_register() {
        let available = Isa::available();
        if cfg!(target_arch = "x86_64") && available[0].name() != "avx512" {
            announce_skip(&format!("this processor has nothing above {}", available[0]));
        }
        available.into_iter().filter(|isa| isa.is_simd()).for_each(|isa| isa.run(RandomPrograms));
    }
}
