//! A fresh regtest node refuses to give a template for three reasons in turn. This has the command that
//! mends each, for a POSIX shell.

use super::config::{Config, Login};
use super::rpc::RpcError;

const NO_PEER: i64 = -9;
const INITIAL_SYNC: i64 = -10;

#[derive(Clone, Copy, PartialEq)]
pub enum Obstacle {
    NoPeer,
    InitialSync,
    /// MWEB's first block, at height 432, needs a peg-in.
    NoPegIn,
}

fn quoted(word: &str) -> String {
    let word = adit_common::text::one_line(word);
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:".contains(c));
    if is_plain { word } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// A node's programs are named after its coin, which its message names, as in "Dogecoin is not connected!".
/// The name goes into a command, so it can only be a plain word.
fn coin_of(error: &RpcError) -> String {
    let RpcError::Refused { message, .. } = error else { return "litecoin".into() };
    let word = message.split(' ').next().unwrap_or_default().to_ascii_lowercase();
    let is_name = word.ends_with("coin") && word.bytes().all(|byte| byte.is_ascii_lowercase());
    if is_name { word } else { "litecoin".into() }
}

impl Obstacle {
    pub fn of(error: &RpcError) -> Option<Self> {
        match error {
            RpcError::Refused { code: NO_PEER, .. } => Some(Self::NoPeer),
            RpcError::Refused { code: INITIAL_SYNC, .. } => Some(Self::InitialSync),
            RpcError::Refused { message, .. } if message.contains("bad-txns-vin-empty") => {
                Some(Self::NoPegIn)
            }
            _ => None,
        }
    }

    pub fn remedy(self, error: &RpcError, config: &Config) -> String {
        let coin = coin_of(error);
        let login = match &config.login {
            // A password in the user's default conf file would win over the cookie.
            Login::Cookie(path) => {
                // The command would look for a relative path in its own data folder.
                let path = std::path::absolute(path).unwrap_or(path.clone());
                format!("-rpcpassword= -rpccookiefile={}", quoted(&path.to_string_lossy()))
            }
            // The password stays out of the log, so the command asks for it.
            Login::Password(login) => format!(
                "-rpcuser={} -stdinrpcpass",
                quoted(login.split(':').next().unwrap_or_default())
            ),
        };
        let (host, port) = (&config.address.host, config.address.port);
        let cli = format!("{coin}-cli -regtest -rpcconnect={host} -rpcport={port} {login}");
        match self {
            Self::NoPeer => {
                // Each node gets a peer of its own, on a port far from its own and below those that the system hands out.
                let peer = format!("127.0.0.1:{}", 20_000 + (port % 10_000 + 5000) % 10_000);
                format!(
                    "a node gives no work until it has a peer. To start a second node as one, run this on its machine: \
                     {coin}d -regtest -daemon -datadir=\"$(mktemp -d)\" -server=0 -disablewallet -connect=0 -dnsseed=0 \
                     -listen -listenonion=0 -bind={peer} && sleep 5 && {cli} addnode {peer} onetry"
                )
            }
            Self::InitialSync => format!(
                "a node gives no work while its newest block is old. To give it a new one, run: {cli} generatetoaddress 1 {}",
                quoted(&config.options.payout)
            ),
            Self::NoPegIn => format!(
                "MWEB's first block needs a peg-in. To send one from the node's wallet, run: \
                 {cli} sendtoaddress \"$({cli} getnewaddress '' mweb)\" 1"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_name_from_the_node_goes_into_a_command() {
        let coin =
            |message: &str| coin_of(&RpcError::Refused { code: NO_PEER, message: message.into() });
        assert_eq!(coin("Dogecoin is not connected!"), "dogecoin");
        assert_eq!([coin("reboot;coin is"), coin("reboot"), coin("")], ["litecoin"; 3]);
        assert_eq!(quoted("it's $HOME"), r"'it'\''s $HOME'");
    }
}
