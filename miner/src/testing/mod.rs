//! What the unit tests share.

use crate::bitecoin::cpu::CpuBitecoin;
use crate::bitecoin::device::Capacity;
use adit_cpu::Isa;

/// The CPU as a small Bitecoin device.
pub fn cores() -> CpuBitecoin {
    let capacity = Capacity::fitting(16 << 20, u64::MAX).unwrap();
    CpuBitecoin::new(Isa::available()[0], 2.try_into().unwrap(), capacity).unwrap()
}

mod drivers;
