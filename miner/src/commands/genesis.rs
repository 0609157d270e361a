//! `adit genesis`: mines a chain's first block, and prints it as C++ or as JSON.

use super::solve::{self, Outcome, Solution};
use crate::cli::GenesisFlags;
use crate::output::stdout::print;
use crate::run::Setup;
use adit_common::system::unix_time;
use adit_protocol::coins::Coins;
use adit_protocol::genesis::{Genesis, Output};
use adit_protocol::solo::block::reversed;
use adit_scrypt::Scrypt;
use anyhow::Result;
use tracing::info;

pub fn run(scrypt: &Scrypt, flags: &GenesisFlags, setup: &Setup, as_json: bool) -> Result<()> {
    let genesis = flags.genesis();
    let first = genesis.header(flags.time.unwrap_or(unix_time() as u32), flags.nonce);
    match solve::search(scrypt, first, setup)? {
        Outcome::Solved(solution) if as_json => {
            let mut json = solution.json();
            json["block"] = hex::encode(genesis.block(solution.header)).into();
            print(format_args!("{json:#}"))
        }
        Outcome::Solved(solution) => print(chainparams(&genesis, &solution)),
        Outcome::Stopped(next) => {
            let (time, nonce) = (next.time(), next.nonce());
            info!(
                "Stopped. To go on from here, run the same command with --time {time} --nonce {nonce}"
            );
            Ok(())
        }
    }
}

/// An octal escape ends after three digits, where one in hex would swallow the letters that follow.
fn cpp_string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        // Two question marks may start a trigraph.
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

fn chainparams(genesis: &Genesis, solution: &Solution) -> String {
    let Genesis { message, output, reward, version, bits } = genesis;
    let script = match output {
        Output::PublicKey(key) => format!(
            "const CScript genesisOutputScript = CScript() << ParseHex(\"{}\") << OP_CHECKSIG;",
            hex::encode(key)
        ),
        Output::Script(script) => format!(
            "const std::vector<unsigned char> scriptBytes = ParseHex(\"{}\");\n\
             const CScript genesisOutputScript(scriptBytes.begin(), scriptBytes.end());",
            hex::encode(script)
        ),
    };
    let reward =
        Coins(*reward).whole().map_or(format!("{reward}LL"), |coins| format!("{coins} * COIN"));
    let (time, nonce, version) = (solution.header.time(), solution.header.nonce(), *version as i32);
    let (message, hash, root) =
        (cpp_string(message), solution.hash(), hex::encode(reversed(genesis.merkle_root())));
    format!(
        "// In chainparams.cpp, in the shorter CreateGenesisBlock:\n\
         const char* pszTimestamp = {message};\n\
         {script}\n\
         \n\
         // In the parameters of the network:\n\
         genesis = CreateGenesisBlock({time}, {nonce}, 0x{bits:08x}, {version}, {reward});\n\
         consensus.hashGenesisBlock = genesis.GetHash();\n\
         assert(consensus.hashGenesisBlock == uint256S(\"0x{hash}\"));\n\
         assert(genesis.hashMerkleRoot == uint256S(\"0x{root}\"));"
    )
}
