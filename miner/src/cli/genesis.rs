//! The flags of `adit genesis`.

use super::values::{bytes, integer};
use adit_protocol::coins::Coins;
use adit_protocol::genesis::{Genesis, Output};
use adit_protocol::pow::Target;
use clap::Args;

/// A node refuses to run a longer script.
const MAX_SCRIPT: usize = 10_000;

#[derive(Args)]
pub struct GenesisFlags {
    /// The text in the coinbase, of up to 91 bytes. By custom it is a headline of the day
    #[arg(long, value_name = "TEXT", value_parser = message, allow_hyphen_values = true)]
    message: String,
    /// The public key that the coinbase pays to
    #[arg(long, value_name = "HEX", value_parser = public_key, required_unless_present = "output_script")]
    pubkey: Option<Box<[u8]>>,
    /// The script that the coinbase pays to, in place of a public key
    #[arg(long, alias = "script", value_name = "HEX", value_parser = script, conflicts_with = "pubkey")]
    output_script: Option<Box<[u8]>>,
    /// What the coinbase pays
    #[arg(long, value_name = "COINS", default_value = "50", allow_negative_numbers = true)]
    reward: Coins,
    /// The block's Unix time [default: now]
    #[arg(long, value_name = "N", value_parser = integer::<u32>)]
    pub time: Option<u32>,
    /// The block's target, in the compact form of nBits
    #[arg(long, value_name = "HEX", value_parser = bits, default_value = "1e0ffff0")]
    bits: u32,
    /// The nonce to try first
    #[arg(long, value_name = "N", value_parser = integer::<u32>, default_value = "0")]
    pub nonce: u32,
    /// The block's version
    #[arg(long, alias = "version", value_name = "N", value_parser = integer::<u32>, default_value = "1")]
    block_version: u32,
}

impl GenesisFlags {
    pub fn genesis(&self) -> Genesis {
        let script =
            || Output::Script(self.output_script.clone().expect("clap requires one of the two"));
        Genesis {
            message: self.message.clone(),
            output: self.pubkey.clone().map_or_else(script, Output::PublicKey),
            reward: self.reward.0,
            version: self.block_version,
            bits: self.bits,
        }
    }
}

fn message(text: &str) -> Result<String, String> {
    match (text.len(), Genesis::MAX_MESSAGE) {
        (length, most) if length > most => {
            Err(format!("it has {length} bytes, and a coinbase has room for {most}"))
        }
        _ => Ok(text.into()),
    }
}

fn without_prefix(text: &str) -> &str {
    text.trim().strip_prefix("0x").or(text.trim().strip_prefix("0X")).unwrap_or(text.trim())
}

/// Only its form is checked. Litecoin's own is not a point of the curve.
fn public_key(text: &str) -> Result<Box<[u8]>, &'static str> {
    let is_key = |key: &[u8]| matches!((key, key.len()), ([4, ..], 65) | ([2 | 3, ..], 33));
    (bytes(without_prefix(text)).ok().filter(|key| is_key(key)))
        .ok_or("a public key is 130 hex digits that start with 04, or 66 that start with 02 or 03")
}

fn script(text: &str) -> Result<Box<[u8]>, String> {
    let script = bytes(without_prefix(text)).ok().filter(|script| script.len() <= MAX_SCRIPT);
    script.ok_or(format!("expected up to {MAX_SCRIPT} bytes, each as two hex digits"))
}

fn bits(text: &str) -> Result<u32, &'static str> {
    let bytes = hex::FromHex::from_hex(without_prefix(text));
    let bits = u32::from_be_bytes(bytes.or(Err("expected 8 hex digits, such as 1e0ffff0"))?);
    Target::check_nbits(bits).map(|()| bits)
}
