//! Finds the nonce of Litecoin's genesis block again, on the best GPU or else on the CPU.

use adit_hash::{Drivers, Hasher, NFactor, Target};
use hex::FromHex;

const GENESIS: &str = "\
    010000000000000000000000000000000000000000000000000000000000000000000000d9ced4ed1130f7b7\
    faad9be25323ffafa33232a17c3edf6cfd97bee6bafbdd97b9aa8e4ef0ff0f1e00000000";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Drivers::in_workers().best_device();
    let mut hasher = Hasher::scrypt(&device, NFactor::LITECOIN)?;
    println!("{}: {hasher}", device.name());

    let (header, target) = (<[u8; 80]>::from_hex(GENESIS)?, Target::from_bits(0x1e0f_fff0));
    let found = hasher.scan(&header, 2_084_520_000..=2_084_530_000, target)?.ok_or("no nonce")?;
    println!("nonce {} gives {}", found.nonce, hex::encode(found.digest));
    assert_eq!(found.nonce, 2_084_524_493);
    Ok(())
}
