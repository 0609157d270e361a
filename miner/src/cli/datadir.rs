//! `--datadir`: finds a node's address and login in its own folder, as its command-line client does.

use super::pools::Listed;
use adit_common::store;
use adit_protocol::url::{Address, Url};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};

const MAX_CONF_BYTES: u64 = 1 << 20;
/// The names of a conf file's sections.
const NETWORKS: [&str; 3] = ["main", "test", "regtest"];

/// Its lists are in the order of [`NETWORKS`].
struct Coin {
    name: &'static str,
    ports: [u16; 3],
    folders: [&'static str; 3],
    /// Litecoin 0.21 has kept Bitcoin's name for this file.
    pid_files: &'static [&'static str],
    /// Whether its conf file has sections. If it does, an `rpcport` above them is only for the main network.
    has_sections: bool,
}

const COINS: [Coin; 2] = [
    Coin {
        name: "litecoin",
        ports: [9332, 19332, 19443],
        folders: ["", "testnet4", "regtest"],
        pid_files: &["litecoind.pid", "bitcoind.pid"],
        has_sections: true,
    },
    Coin {
        name: "dogecoin",
        ports: [22555, 44555, 18332],
        folders: ["", "testnet3", "regtest"],
        pid_files: &["dogecoind.pid"],
        has_sections: false,
    },
];

impl Coin {
    fn conf_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.conf", self.name))
    }

    fn has_pid_file(&self, folder: &Path, network: usize) -> bool {
        self.pid_files.iter().any(|name| folder.join(self.folders[network]).join(name).exists())
    }
}

/// Each key with its section before it, as in `regtest.rpcport`, and its value.
struct Conf(Vec<(String, String)>);

impl Conf {
    fn parse(text: &str) -> Self {
        let (mut settings, mut section) = (Vec::new(), String::new());
        for line in text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()) {
            if let Some(name) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
                section = format!("{}.", name.trim());
            } else if let Some((key, value)) = line.split_once('=') {
                settings.push((format!("{section}{}", key.trim()), value.trim().into()));
            }
        }
        Self(settings)
    }

    /// A node takes the first of a key that is there twice.
    fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|setting| setting.0 == key).map(|setting| &*setting.1)
    }

    /// Its place in [`NETWORKS`], if the file names one.
    fn network(&self) -> Result<Option<usize>> {
        let is_on = |key| self.get(key).is_some_and(|value| value != "0");
        let switched = [("test", is_on("testnet")), ("regtest", is_on("regtest"))];
        let mut names = switched
            .into_iter()
            .filter_map(|(name, is_on)| is_on.then_some(name))
            .chain(self.get("chain"));
        let Some(name) = names.next() else { return Ok(None) };
        ensure!(
            names.next().is_none(),
            "its conf file names more than one of testnet, regtest and chain"
        );
        let place = NETWORKS.iter().position(|&known| known == name);
        place.map(Some).context("the chain in its conf file is not main, test or regtest")
    }
}

/// A node needs no conf file, but while it runs it has a file with its process id.
fn coin_of(folder: &Path) -> Result<&'static Coin> {
    let has_conf = |coin: &&Coin| coin.conf_in(folder).exists();
    let has_pid_file =
        |coin: &&Coin| (0..NETWORKS.len()).any(|network| coin.has_pid_file(folder, network));
    let is_named = |coin: &&Coin| {
        folder
            .file_name()
            .is_some_and(|name| name.to_string_lossy().to_lowercase().contains(coin.name))
    };
    let coin = COINS
        .iter()
        .find(has_conf)
        .or_else(|| COINS.iter().find(has_pid_file))
        .or_else(|| COINS.iter().find(is_named));
    coin.context(
        "it has no litecoin.conf or dogecoin.conf. For another coin, give -o and --cookie-file",
    )
}

/// The network may have been chosen on the node's command line. Then its cookie shows which one runs.
fn running_network(folder: &Path, coin: &Coin) -> Result<usize> {
    let has_cookie = |network: usize| folder.join(coin.folders[network]).join(".cookie").exists();
    let is_running = |&network: &usize| has_cookie(network) || coin.has_pid_file(folder, network);
    match Vec::from_iter((0..NETWORKS.len()).filter(is_running))[..] {
        [] => bail!(
            "its conf file names no network, and no node is running in it. Start the node first"
        ),
        [network] => Ok(network),
        _ => bail!(
            "nodes of several networks are running in it. Give -o and --cookie-file for the one that you mean"
        ),
    }
}

/// The node that keeps its data in `folder`.
pub fn node_in(folder: &Path) -> Result<Listed> {
    ensure!(folder.is_dir(), "it is not a folder");
    let is_inner = |name: &&str| !name.is_empty() && folder.ends_with(name);
    ensure!(
        !COINS.iter().flat_map(|coin| &coin.folders).any(is_inner)
            || COINS.iter().any(|coin| coin.conf_in(folder).exists()),
        "that is the folder of one network. Give the one above it"
    );
    let coin = coin_of(folder)?;
    let path = coin.conf_in(folder);
    let bytes = if path.exists() { store::read(&path, MAX_CONF_BYTES) } else { Ok(Vec::new()) };
    let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
    // A node reads the file as bytes, so a comment may be in any encoding.
    let conf = Conf::parse(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'));
    let folder = conf.get("datadir").map_or(folder, Path::new);
    let network = match conf.network()? {
        Some(network) => network,
        // A node with a password writes no cookie, and a graphical one no process id.
        None if conf.get("rpcpassword").is_some() => running_network(folder, coin).unwrap_or(0),
        None => running_network(folder, coin)?,
    };
    let in_section =
        |key: &str| conf.get(&format!("{}.{key}", NETWORKS[network])).filter(|_| coin.has_sections);
    let setting = |key: &str| in_section(key).or(conf.get(key)).filter(|value| !value.is_empty());

    let port =
        if coin.has_sections && network != 0 { in_section("rpcport") } else { setting("rpcport") };
    let port =
        port.map(str::parse).transpose().context("the rpcport in its conf file is not a port")?;
    let host = setting("rpcconnect").unwrap_or("127.0.0.1");
    let (host, port) = match host.parse::<Url>() {
        Ok(Url { address, .. }) => (address.host, port.unwrap_or(address.port)),
        Err(_) => (host.into(), port.unwrap_or(coin.ports[network])),
    };
    let address =
        Address::new(&host, port).context("the rpcconnect in its conf file is not a host")?;
    let node = Listed { url: Some(format!("http://{address}")), ..Listed::default() };
    let cookie =
        folder.join(coin.folders[network]).join(setting("rpccookiefile").unwrap_or(".cookie"));
    Ok(match setting("rpcpassword") {
        Some(password) => Listed {
            user: Some(setting("rpcuser").unwrap_or_default().into()),
            password: Some(password.into()),
            ..node
        },
        None => Listed { cookie: Some(cookie), ..node },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_network_decides_the_port_and_the_cookie() {
        for (files, expected) in [
            (
                &[("litecoin.conf", "\u{feff}regtest=1\r\nrpcport=1 # For main only\r\n")][..],
                "19443 regtest/.cookie",
            ),
            (
                &[(
                    "litecoin.conf",
                    "rpcport=1\ntestnet = 1\n[main]\nrpcport=2\n[test]\nrpcport=3\nrpcport=4",
                )],
                "3 testnet4/.cookie",
            ),
            (
                &[("litecoin.conf", "chain=regtest\nregtest.rpcport=5\nrpccookiefile=key")],
                "5 regtest/key",
            ),
            (&[("litecoin.conf", "regtest=0\nrpcuser=me\nrpcpassword=a=b")], "9332 me:a=b"),
            (&[("litecoin.conf", "rpcpassword=a")], "9332 :a"),
            (&[("litecoin.conf", "regtest=1\nrpcconnect=127.0.0.1:8")], "8 regtest/.cookie"),
            (
                &[("litecoin.conf", "regtest=1\ndatadir=/elsewhere")],
                "19443 /elsewhere/regtest/.cookie",
            ),
            (
                &[("litecoin.conf", "[regtest]\nrpcport=6"), ("regtest/.cookie", "")],
                "6 regtest/.cookie",
            ),
            (&[("testnet4/bitcoind.pid", "1")], "19332 testnet4/.cookie"),
            (&[("dogecoin.conf", "testnet=1")], "44555 testnet3/.cookie"),
            (&[("dogecoin.conf", "regtest=1\nrpcport=7")], "7 regtest/.cookie"),
            (&[("dogecoin.conf", ""), (".cookie", "")], "22555 .cookie"),
            (&[("litecoin.conf", "testnet=1\nregtest=1")], "more than one"),
            (&[("litecoin.conf", "regtest=1\n[regtest]\nrpcport=many")], "not a port"),
            (&[("litecoin.conf", "")], "Start the node first"),
            (
                &[("litecoin.conf", ""), (".cookie", ""), ("regtest/.cookie", "")],
                "several networks",
            ),
            (&[("other.conf", "")], "For another coin"),
        ] {
            let folder = tempfile::tempdir().unwrap();
            for (name, text) in files {
                let path = folder.path().join(name);
                store::write_private(&path, text.as_bytes()).unwrap();
            }
            match node_in(folder.path()) {
                Ok(node) => {
                    let (port, login) = expected.split_once(' ').unwrap();
                    assert_eq!(node.url, Some(format!("http://127.0.0.1:{port}")));
                    match login.split_once(':') {
                        Some(login) => assert_eq!(
                            node.user.as_deref().zip(node.password.as_deref()),
                            Some(login)
                        ),
                        None => assert_eq!(node.cookie, Some(folder.path().join(login))),
                    }
                }
                Err(why) => assert!(why.to_string().contains(expected), "{files:?}: {why}"),
            }
        }
    }
}
