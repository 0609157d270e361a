//! The hash that a config file or a pool's entry asks for, in the words of other miners.

use super::values;
use adit_common::text::printable;
use adit_shared::scrypt::NFactor;
use anyhow::{Result, anyhow};

/// The keys whose value names a hash.
const NAME_KEYS: [&str; 3] = ["algorithm", "algo", "kernel"];
/// The switches with which forks of cgminer and bfgminer turn to another hash.
const SWITCHES: [&str; 20] = [
    "sha256",
    "sha256d",
    "neoscrypt",
    "scrypt-jane",
    "scrypt-chacha",
    "scrypt-vert",
    "nscrypt",
    "keccak",
    "skein",
    "blake",
    "blake256",
    "blake2s",
    "groestl",
    "qubit",
    "quark",
    "x11",
    "x13",
    "x15",
    "lyra2re",
    "darkcoin",
];
/// The SHA-256 code of cgminer and bfgminer. Their saved files name it beside `"scrypt": true`.
const SHA256_CODE: [&str; 13] = [
    "poclbm", "phatk", "diablo", "diakgcn", "auto", "fastauto", "c", "4way", "via", "cryptopp",
    "sse2_32", "sse2_64", "sse4_64",
];

/// What one object of a config file says about its hash.
#[derive(Clone, Default)]
pub struct Wanted {
    /// The first hash that it names and adit does not mine.
    foreign: Option<String>,
    /// Why its hash cannot be told, if it cannot.
    doubt: Option<String>,
    /// It names scrypt, if only by a kernel.
    is_scrypt: bool,
    /// The N that the name stands for, and the N of a key of its own, which wins.
    named_nfactor: Option<NFactor>,
    pub nfactor: Option<NFactor>,
}

impl Wanted {
    pub fn in_doubt(why: String) -> Self {
        Self { doubt: Some(why), ..Self::default() }
    }

    /// What a profile that is missing seems to be for, by its name.
    pub fn guessed_from(name: &str) -> Self {
        let foreign =
            SWITCHES.iter().find(|hash| name.starts_with(*hash)).map(|hash| hash.to_string());
        Self { foreign, ..Self::default() }
    }

    pub fn is_key(key: &str) -> bool {
        key == "nfactor" || NAME_KEYS.contains(&key) || SWITCHES.contains(&key)
    }

    /// Takes one of the keys that [`Self::is_key`] knows.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let mut names = value.split(',').map(str::trim).filter(|name| !name.is_empty());
        if key == "nfactor" {
            let last = names.rfind(|&name| name != "0").map(values::nfactor).transpose();
            self.nfactor = last.map_err(|why| anyhow!(why))?.or(self.nfactor);
        } else if NAME_KEYS.contains(&key) {
            names.for_each(|name| self.set_name(name));
        } else if values::switch(value).map_err(|why| anyhow!(why))? {
            self.set_name(key);
        }
        Ok(())
    }

    fn set_name(&mut self, name: &str) {
        match values::algorithm(name) {
            // A kernel serves any N, so it names none.
            Ok(_) if values::is_scrypt_kernel(name) => self.is_scrypt = true,
            Ok(nfactor) => (self.is_scrypt, self.named_nfactor) = (true, Some(nfactor)),
            Err(_) => _ = self.foreign.get_or_insert(printable(name)),
        }
    }

    /// Takes `"scrypt": true`, beside which the name of SHA-256 code means nothing.
    pub fn set_scrypt(&mut self) {
        self.foreign.take_if(|name| SHA256_CODE.contains(&&*name.to_lowercase()));
    }

    /// Returns a copy in which whatever this leaves open is taken from `general`.
    pub fn or(&self, general: &Self) -> Self {
        let names_hash = self.is_scrypt || self.foreign.is_some() || self.doubt.is_some();
        let source = if names_hash { self } else { general };
        let source_of_n = if self.nfactor().is_some() { self } else { general };
        Self {
            nfactor: source_of_n.nfactor,
            named_nfactor: source_of_n.named_nfactor,
            ..source.clone()
        }
    }

    /// Returns a copy that says nothing about N.
    pub fn without_nfactor(&self) -> Self {
        Self { named_nfactor: None, nfactor: None, ..self.clone() }
    }

    pub fn nfactor(&self) -> Option<NFactor> {
        self.nfactor.or(self.named_nfactor)
    }

    /// Why a run of scrypt at `nfactor` must not mine for it, if it must not.
    pub fn mismatch(&self, nfactor: NFactor) -> Option<String> {
        if let Some(why) = &self.doubt {
            return Some(format!("its algorithm is unknown, because {why}"));
        } else if let Some(name) = &self.foreign {
            return Some(format!("it is for the algorithm \"{name}\", and adit mines scrypt"));
        }
        let wanted = self.nfactor().filter(|&wanted| wanted != nfactor)?;
        Some(format!(
            "it is for scrypt with N = {}, and this run has N = {} (--nfactor {} would mine it)",
            wanted.n(),
            nfactor.n(),
            u32::from(wanted)
        ))
    }
}
