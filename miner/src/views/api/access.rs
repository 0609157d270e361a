//! Who may use the API, in the form of cgminer's `--api-allow`.

use ipnet::Ipv4Net;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    Control,
}

/// `[W:]ADDRESS[/BITS]`. A short address is padded with zeros, and any other group letter only reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rule {
    access: Access,
    network: Ipv4Net,
}

impl Rule {
    pub const LOOPBACK: Self =
        Self { access: Access::Read, network: Ipv4Net::new_assert(Ipv4Addr::LOCALHOST, 32) };
    pub const EVERYONE: Self =
        Self { access: Access::Read, network: Ipv4Net::new_assert(Ipv4Addr::UNSPECIFIED, 0) };

    /// Whether only this machine can match it.
    pub fn is_local(&self) -> bool {
        Ipv4Net::new_assert(Ipv4Addr::LOCALHOST, 8).contains(&self.network)
    }
}

impl FromStr for Rule {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (group, rest) = text.trim().split_once(':').unwrap_or(("R", text.trim()));
        let (address, bits) = rest.split_once('/').unwrap_or((rest, "32"));
        // cgminer takes leading zeros and short addresses, which `ipnet` would refuse.
        let mut octets = [0; 4];
        let is_address = address
            .split('.')
            .enumerate()
            .all(|(i, part)| i < 4 && part.parse().map(|octet| octets[i] = octet).is_ok());
        let bits = bits.parse().ok().filter(|_| is_address && group.len() == 1);
        let network = bits.and_then(|bits| Ipv4Net::new(octets.into(), bits).ok());
        let network = network.ok_or("expected IPv4 addresses such as W:127.0.0.1,192.168.0/24")?;
        let access = if group.eq_ignore_ascii_case("w") { Access::Control } else { Access::Read };
        Ok(Self { access, network })
    }
}

pub fn of(rules: &[Rule], peer: SocketAddr) -> Option<Access> {
    let IpAddr::V4(peer) = peer.ip().to_canonical() else { return None };
    rules.iter().find(|rule| rule.network.contains(&peer)).map(|rule| rule.access)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_match_counts_and_loopback_is_not_implied() {
        let rules = ["10.0.0.7", " W:10.0.0/24", "R:192.168/16"].map(|rule| rule.parse().unwrap());
        let access = |peer| of(&rules, format!("{peer}:1").parse().unwrap());
        assert_eq!(
            ["10.0.0.7", "10.0.0.8", "192.168.9.9", "10.0.1.8", "127.0.0.1"].map(access),
            [Some(Access::Read), Some(Access::Control), Some(Access::Read), None, None]
        );
        assert_eq!("0/0".parse(), Ok(Rule::EVERYONE));
        assert_eq!("127.000.000.001".parse(), Ok(Rule::LOOPBACK));
        assert!(
            ["", "1.2.3.4.5", "256", "1/33", "WW:1", "::1"]
                .iter()
                .all(|rule| rule.parse::<Rule>().is_err())
        );
    }
}
