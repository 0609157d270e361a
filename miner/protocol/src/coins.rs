//! An amount of a coin. It is a whole number of the smallest unit, and never a float.

use std::fmt;
use std::str::FromStr;

const DECIMALS: usize = 8;
const COIN: u64 = 10_u64.pow(DECIMALS as u32);

/// In hundred-millionths of a coin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Coins(pub u64);

impl Coins {
    /// The number of coins, if there is no fraction.
    pub fn whole(self) -> Option<u64> {
        self.0.is_multiple_of(COIN).then_some(self.0 / COIN)
    }

    pub fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl FromStr for Coins {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (whole, fraction) = text.trim().split_once('.').unwrap_or((text.trim(), ""));
        let digits = format!("{whole}{fraction}");
        if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err("expected a number of coins, such as 50 or 12.5");
        }
        let fraction = fraction.trim_end_matches('0');
        if fraction.len() > DECIMALS {
            return Err("an amount has at most 8 decimal places");
        }
        // A node keeps an amount in a signed integer.
        let units = format!("{whole}{fraction:0<DECIMALS$}").parse::<i64>();
        units
            .map(|units| Self(units as u64))
            .or(Err("an amount is at most 92233720368.54775807 coins"))
    }
}

/// The number of coins, with no more decimal places than it needs.
impl fmt::Display for Coins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = format!("{}.{:0DECIMALS$}", self.0 / COIN, self.0 % COIN);
        f.write_str(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_exact() {
        for (text, units) in [
            ("0", 0),
            ("50", 50 * COIN),
            ("0.29", 29_000_000),
            ("92233720368.54775807", u64::MAX / 2),
        ] {
            assert_eq!(text.parse(), Ok(Coins(units)));
            assert_eq!(Coins(units).to_string(), text);
        }
        assert_eq!(" .500000000 ".parse(), Ok(Coins(COIN / 2)));
        for bad in
            ["", ".", "-1", "+1", "1e3", "1,5", "1.2.3", "0.000000001", "92233720368.54775808"]
        {
            assert!(bad.parse::<Coins>().is_err(), "{bad}");
        }
    }
}
