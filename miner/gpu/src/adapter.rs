//! What is known of a GPU without its driver loaded.

use crate::backend::Backend;
use adit_common::fault::Fault;
use adit_shaders::{Dialect, KernelForm, Shuffles};
use serde::{Deserialize, Serialize};
use std::fmt;

/// What is taken of a card that does not tell its size. It has to fit the smallest cards, because a
/// driver may page the excess to system memory instead of refusing it.
const BUDGET_OF_UNKNOWN_SIZE: u64 = 512 << 20;

/// Something that can be loaded and asked for its devices.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Driver {
    Wgpu(Backend),
    OpenCl { library: String },
}

impl Driver {
    pub fn backend(&self) -> Backend {
        match *self {
            Self::Wgpu(api) => api,
            Self::OpenCl { .. } => Backend::OpenCl,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A GPU with memory of its own.
    Discrete,
    /// A GPU that shares the system's memory.
    Integrated,
    /// A driver that runs kernels on the CPU.
    Software,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["discrete GPU", "integrated GPU", "software"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The memory that is free, or all of it where the driver does not tell.
    pub memory_bytes: Option<u64>,
    pub buffer_bytes: u64,
    pub workgroup_bytes: u32,
    pub worksize: u32,
    pub compute_units: Option<u32>,
    /// How many threads run in lockstep.
    pub subgroup: Option<u32>,
}

/// One device as one driver offers it. Its text is safe to show.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adapter {
    pub driver: Driver,
    /// Its place in the driver's list.
    pub index: usize,
    pub name: String,
    /// Which of the drivers behind one loader offers it. Two of them may offer the same card.
    pub platform: String,
    pub driver_version: String,
    pub kind: Kind,
    /// Such as `0000:01:00.0`.
    pub pci_address: Option<String>,
    /// The number that Windows gives a card at each boot. It is the same through every API.
    pub luid: Option<u64>,
    pub limits: Limits,
    pub has_compiler: bool,
    pub has_int64: bool,
    pub shuffles: Shuffles,
    /// The OpenCL builtins that its tuned kernels use.
    pub dialect: Dialect,
}

/// The shuffles to use on the device `name`, given whether its driver offers any.
/// Adreno has no instruction for an indexed one, and its compiler makes a loop of it.
pub(crate) fn shuffles_of(name: &str, has_shuffle: bool) -> Shuffles {
    match (has_shuffle, name.to_lowercase().contains("adreno")) {
        (false, _) => Shuffles::None,
        (true, true) => Shuffles::Xor,
        (true, false) => Shuffles::Indexed,
    }
}

impl Adapter {
    pub fn backend(&self) -> Backend {
        self.driver.backend()
    }

    /// The OpenCL builtins that kernels of `form` use. The plain ones use none.
    pub fn dialect_of(&self, form: KernelForm) -> Dialect {
        if form == KernelForm::Plain { Dialect::Portable } else { self.dialect }
    }

    /// The forms, best first.
    ///
    /// A phone's GPU runs more threads at once the fewer registers each takes, and the split form takes the
    /// fewest. Failing that, Mali has only 64 registers for a thread, which the plain ROMix fits, and no
    /// workgroup memory that is faster than the rest.
    pub fn forms(&self) -> [KernelForm; 3] {
        use KernelForm::{Plain, Split, Tuned};
        let is_named = |name| self.name.to_lowercase().contains(name);
        let is_mali = is_named("mali") || is_named("immortalis");
        match (self.is_fast_in(Split), is_mali) {
            (true, true) => [Split, Plain, Tuned],
            (true, false) if is_named("adreno") => [Split, Tuned, Plain],
            (true, false) => [Tuned, Split, Plain],
            (false, true) => [Plain, Tuned, Split],
            (false, false) => [Tuned, Plain, Split],
        }
    }

    /// Whether `form` is worth mining with. The split form is not where its words have to pass through
    /// workgroup memory, or on Mesa's driver for Mali, which makes a loop of each shuffle.
    pub fn is_fast_in(&self, form: KernelForm) -> bool {
        form != KernelForm::Split || !self.shuffles.is_none() && self.platform != "panvk"
    }

    /// The memory that a hash may take, given the `requested` bytes. By default some is left over for the
    /// desktop, or for the whole system.
    pub fn memory_budget(&self, requested: Option<u64>) -> u64 {
        let Some(memory) = self.limits.memory_bytes else {
            return requested.unwrap_or(BUDGET_OF_UNKNOWN_SIZE);
        };
        let share = if self.kind == Kind::Discrete { memory / 4 * 3 } else { memory / 4 };
        requested.map_or(share, |bytes| bytes.min(memory))
    }

    /// Lowers the limits to those that every phone meets. It keeps the shuffles that most phones have.
    pub fn hold_to_phone_limits(&mut self) {
        let Limits { buffer_bytes, workgroup_bytes, worksize, subgroup, .. } = &mut self.limits;
        *buffer_bytes = (*buffer_bytes).min(128 << 20);
        *workgroup_bytes = (*workgroup_bytes).min(16 << 10);
        *worksize = (*worksize).min(256);
        (*subgroup, self.has_int64, self.kind) = (None, false, Kind::Integrated);
        self.shuffles = self.shuffles.min(Shuffles::Xor);
    }

    /// A device with no limits of its own, for exporting kernels where no real device is at hand.
    pub fn ideal() -> Self {
        Self {
            driver: Driver::Wgpu(Backend::Vulkan),
            index: 0,
            name: String::new(),
            platform: String::new(),
            driver_version: String::new(),
            kind: Kind::Discrete,
            pci_address: None,
            luid: None,
            limits: Limits {
                memory_bytes: Some(1 << 50),
                buffer_bytes: 32 << 30,
                workgroup_bytes: u32::MAX,
                worksize: u32::MAX,
                compute_units: None,
                subgroup: None,
            },
            has_compiler: true,
            has_int64: true,
            shuffles: Shuffles::Indexed,
            dialect: Dialect::Standard,
        }
    }

    /// Whether this adapter should be tried before the others to the same device. On an H100,
    /// NVIDIA's OpenCL is faster than its Vulkan. Elsewhere nothing is measured, and wgpu goes first.
    pub fn is_preferred(&self) -> bool {
        self.dialect == Dialect::Ptx
    }

    /// Picks this device out of a fresh list from its driver.
    pub(crate) fn find<T>(&self, listed: Vec<(Self, T)>) -> Result<T, Fault> {
        let same =
            |(adapter, _): &(Self, T)| adapter.index == self.index && adapter.name == self.name;
        let gone = || Fault::Driver("the driver no longer lists this device".into());
        listed.into_iter().find(same).map(|(_, handle)| handle).ok_or_else(gone)
    }
}

impl Adapter {
    /// For tests: a made-up discrete GPU with the limits of an H100.
    pub fn example(api: Backend, name: &str) -> Self {
        Self {
            driver: match api {
                Backend::OpenCl => Driver::OpenCl { library: "libOpenCL.so.1".into() },
                _ => Driver::Wgpu(api),
            },
            name: name.into(),
            driver_version: "1.0".into(),
            limits: Limits {
                memory_bytes: Some(79 << 30),
                buffer_bytes: (2 << 30) - 4,
                workgroup_bytes: 48 << 10,
                worksize: 1024,
                compute_units: Some(132),
                subgroup: Some(32),
            },
            ..Self::ideal()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phone_starts_with_the_split_form_only_where_its_shuffles_are_fast() {
        let forms = |name, platform: &str, has_shuffle| {
            let card = Adapter::example(Backend::Vulkan, name);
            let card = Adapter {
                platform: platform.into(),
                shuffles: shuffles_of(name, has_shuffle),
                ..card
            };
            let fast = card.forms().into_iter().filter(|&form| card.is_fast_in(form));
            Vec::from_iter(fast.map(|form| form.to_string())).join(" ")
        };
        assert_eq!(forms("Mali-G610", "Mali-G610", true), "split plain tuned");
        assert_eq!(forms("Immortalis-G715", "", true), "split plain tuned");
        assert_eq!(forms("Adreno (TM) 740", "", true), "split tuned plain");
        assert_eq!(forms("Mali-G610 (Panfrost)", "panvk", true), "plain tuned");
        assert_eq!(forms("Mali-T880", "", false), "plain tuned");
        assert_eq!(forms("Adreno (TM) 530", "", false), "tuned plain");
        assert_eq!(forms("NVIDIA H100", "NVIDIA", true), "tuned split plain");
    }

    #[test]
    fn adreno_gets_only_the_shuffles_that_it_has_an_instruction_for() {
        let cards = [("Adreno (TM) 740", true), ("Mali-G610", true), ("Adreno (TM) 530", false)];
        assert_eq!(
            cards.map(|(name, has_shuffle)| shuffles_of(name, has_shuffle)),
            [Shuffles::Xor, Shuffles::Indexed, Shuffles::None]
        );
    }

    #[test]
    fn a_card_is_asked_for_no_more_than_it_has_and_one_of_unknown_size_for_little() {
        let budgets = |memory_bytes| {
            let mut card = Adapter::example(Backend::Dx12, "card");
            card.limits.memory_bytes = memory_bytes;
            [None, Some(8 << 30)].map(|requested| card.memory_budget(requested) >> 20)
        };
        assert_eq!(budgets(Some(2 << 30)), [1536, 2048]);
        assert_eq!(budgets(None), [512, 8192]);
    }
}
