//! The script that a coinbase pays to. It always comes from the node, because an address does not tell
//! its script on an unknown chain, and a wrong guess would burn the reward.

/// A script of a kind that only the address's owner can spend.
pub struct Payout(Vec<u8>);

impl Payout {
    /// It fails with what is wrong with the address. A node calls more addresses valid than are safe.
    pub fn new(script: Vec<u8>) -> Result<Self, &'static str> {
        match (&script[..], script.len()) {
            ([], _) => Err("is an MWEB address, which a coinbase cannot pay"),
            // P2PKH, P2SH, the two of segwit version 0, and taproot.
            ([0x76, 0xa9, 20, .., 0x88, 0xac], 25)
            | ([0xa9, 20, .., 0x87], 23)
            | ([0, 20, ..], 22)
            | ([0 | 0x51, 32, ..], 34) => Ok(Self(script)),
            _ => Err("is of a kind that adit does not know"),
        }
    }

    /// From the transaction that `createrawtransaction` makes of no input and one output.
    pub fn from_transaction(transaction: &[u8]) -> Result<Self, &'static str> {
        // A version, no input, one output of 8 bytes of value and a script, and a lock time.
        match transaction {
            [_, _, _, _, 0, 1, _, _, _, _, _, _, _, _, length, script @ .., _, _, _, _]
                if usize::from(*length) == script.len() && !script.is_empty() =>
            {
                Self::new(script.into())
            }
            _ => Err(
                "cannot be paid, because the node's transactions have a form that adit does not know",
            ),
        }
    }

    pub fn script(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_known_script_is_taken_from_a_transaction() {
        let p2sh = format!("a914{}87", "ab".repeat(20));
        let script = |transaction: String| {
            let payout = Payout::from_transaction(&hex::decode(transaction).unwrap());
            payout.ok().map(|payout| hex::encode(payout.script()))
        };
        let value = "00e1f50500000000";
        assert_eq!(script(format!("010000000001{value}17{p2sh}00000000")), Some(p2sh.clone()));
        for other in [
            // Peercoin's forks have a time after the version.
            format!("01000000aabbccdd0001{value}17{p2sh}00000000"),
            format!("010000000001{value}17{}00000000", p2sh.replace("87", "75")),
            format!("010000000001{value}0000000000"),
            String::new(),
        ] {
            assert_eq!(script(other), None);
        }
    }
}
