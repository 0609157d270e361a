//! Chooses the lookup gap that a GPU starts with.
//!
//! A gap is extra arithmetic that saves memory. It pays on a device with much arithmetic for its bandwidth,
//! and where too few hashes fit to keep the device busy.

use adit_gpu::{Adapter, Kind};
use adit_shaders::KernelForm;
use adit_shaders::scrypt::NFactor;

/// The hashes that give each scheduler of a compute unit one subgroup, on an H100.
pub const HASHES_PER_UNIT: u32 = 128;

/// In the plain form a wider gap gains less than a tenth, however few hashes fit. No device's bandwidth
/// calls for a wider one either.
const MAX_USUAL_GAP: u32 = 8;
/// How much of the arithmetic that is measured alone ROMix can use. On an H100 it is 85%.
const USABLE_ARITHMETIC: f64 = 0.8;
/// What a pass at a hash's own pace costs beside its BlockMix, by the count of NVIDIA's instructions.
const PASS_COST: f64 = 1.12;
/// The rates are rough, so a wider gap has to promise this much more.
const WORTHWHILE: f64 = 1.1;

/// What a device does in a second when it does nothing else.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    pub block_mixes: f64,
    /// The bytes that a copy reads and writes.
    pub bytes: f64,
}

/// The gap at which a device's arithmetic and its bandwidth run out together.
pub fn for_rates(form: KernelForm, Rates { block_mixes, bytes }: Rates) -> u32 {
    // This is the pairs of a fill step and a mix step that it can do in a second.
    let rate = |gap: u32| {
        let gap = f64::from(gap);
        let for_mix_step = match form {
            KernelForm::Tuned | KernelForm::Split if gap > 1.0 => PASS_COST * (gap + 1.0) / 2.0,
            _ => gap,
        };
        let by_arithmetic = USABLE_ARITHMETIC * block_mixes / (1.0 + for_mix_step);
        by_arithmetic.min(bytes / (128.0 + 128.0 / gap))
    };
    let best = (1..=MAX_USUAL_GAP).map(rate).fold(0.0, f64::max);
    (1..MAX_USUAL_GAP).find(|&gap| WORTHWHILE * rate(gap) >= best).unwrap_or(MAX_USUAL_GAP)
}

/// The fewest hashes that leave no part of the device without work.
pub fn min_hashes(adapter: &Adapter) -> u64 {
    match adapter.kind {
        Kind::Discrete => {
            u64::from(HASHES_PER_UNIT) * u64::from(adapter.limits.compute_units.unwrap_or(16))
        }
        Kind::Integrated => 256,
        Kind::Software => 1,
    }
}

/// The gap at which enough hashes fit into `budget` bytes.
pub fn for_memory(form: KernelForm, nfactor: NFactor, adapter: &Adapter, budget: u64) -> u32 {
    let shortage =
        (min_hashes(adapter) * 128 * u64::from(nfactor.n())) as f64 / budget.max(1) as f64;
    match form {
        KernelForm::Plain => (shortage.round() as u32).clamp(1, MAX_USUAL_GAP),
        // A gap of 2 costs so little that it is worth a second subgroup for each scheduler.
        KernelForm::Tuned if (0.6..2.0).contains(&shortage) => 2,
        // Any other device's `min_hashes` is a guess, and a wider gap makes a batch take very long.
        _ if adapter.kind != Kind::Discrete => (shortage as u32).clamp(1, MAX_USUAL_GAP),
        // One hash too many would give some scheduler two subgroups, and the rest would wait for it.
        _ => (shortage as u32).max(1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use adit_gpu::Backend;

    #[test]
    fn only_a_card_takes_a_very_wide_gap_to_fill_itself() {
        let gap = |kind| {
            let adapter = Adapter { kind, ..Adapter::example(Backend::Vulkan, "GPU") };
            for_memory(KernelForm::Split, 20.try_into().unwrap(), &adapter, 1 << 30)
        };
        assert_eq!([Kind::Integrated, Kind::Discrete].map(gap), [8, 2112]);
    }

    #[test]
    fn the_gap_grows_with_the_arithmetic_that_a_device_has_for_its_bandwidth() {
        let gaps = |form| {
            [2900e9, 2000e9, 1200e9, 700e9, 10e9]
                .map(|bytes| for_rates(form, Rates { block_mixes: 28e9, bytes }))
        };
        assert_eq!(gaps(KernelForm::Tuned), [1, 1, 3, 4, 5]);
        assert_eq!(gaps(KernelForm::Plain), [1, 1, 2, 3, 5]);
    }
}
