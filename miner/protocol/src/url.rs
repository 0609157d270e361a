//! A pool's URL. It may hold a password, so only [`Url::without_login`] may be shown.

use std::fmt;
use std::net::Ipv6Addr;
use std::num::NonZeroU16;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    /// A name or an IP address, in lower case and with no brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    pub fn new(host: &str, port: u16) -> Result<Self, UrlError> {
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let is_name = host.len() < 254
            && host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c));
        match host {
            "" => Err(UrlError::NoHost),
            _ if is_name || host.parse::<Ipv6Addr>().is_ok() => {
                Ok(Self { host: host.to_lowercase(), port })
            }
            _ => Err(UrlError::Host),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

/// `[socks5:HOST:PORT|][SCHEME://][USER[:PASSWORD]@]HOST:PORT[/][#OPTION...]`
pub struct Url {
    pub proxy: Option<Proxy>,
    pub scheme: Scheme,
    pub address: Address,
    pub user: Option<String>,
    pub password: Option<String>,
    pub extranonce_subscribe: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scheme {
    Unnamed,
    Stratum,
    Tls,
    Http,
}

/// A SOCKS5 proxy: `[socks5:[//]][USER:PASSWORD@]HOST:PORT`
#[derive(Clone, PartialEq)]
pub struct Proxy {
    pub address: Address,
    pub login: Option<(String, String)>,
}

impl Proxy {
    /// The text that names it in a config file. It holds the password.
    pub fn setting(&self) -> String {
        let login = self.login.as_ref().map(|(user, password)| format!("{user}:{password}@"));
        format!("socks5://{}{}", login.unwrap_or_default(), self.address)
    }
}

const PROXY_KINDS: [&str; 6] = ["socks5", "socks5h", "socks4", "socks4a", "http", "http0"];

impl FromStr for Proxy {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let rest = match text.trim().split_once(':') {
            Some(("socks5" | "socks5h", rest)) => rest.trim_start_matches("//"),
            Some((kind, _)) if PROXY_KINDS.contains(&kind) => return Err(UrlError::Proxy),
            _ => text,
        };
        let url = Url::without_proxy(rest)?;
        Ok(Self { address: url.address, login: url.user.zip(url.password) })
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UrlError {
    #[error("the scheme {0}:// is not supported; use stratum+tcp://HOST:PORT")]
    Scheme(String),
    #[error(
        "adit does not speak https://, since a node's RPC has no TLS. Use http://HOST:PORT, through \
         an SSH tunnel if the node is far away. For a pool with TLS, use stratum+ssl://HOST:PORT"
    )]
    Https,
    #[error("only SOCKS5 proxies are supported")]
    Proxy,
    #[error("the host is missing; use HOST:PORT")]
    NoHost,
    #[error("the host is not a valid name or IP address")]
    Host,
    #[error("the port is missing; use HOST:PORT")]
    NoPort,
    #[error("the port is not a number from 1 to 65535")]
    Port,
    #[error("put your pool's own address in the place of HOST:PORT")]
    Placeholder,
    #[error("the URL has to have nothing after its port")]
    Path,
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        // A password may have a bar in it too, but then no kind of proxy and port stand before that.
        let is_proxy = |before: &str| {
            before.split_once(':').is_some_and(|(kind, _)| PROXY_KINDS.contains(&kind))
                && before.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
        };
        match text.trim().split_once('|').filter(|(before, _)| is_proxy(before)) {
            Some((proxy, rest)) => {
                Ok(Self { proxy: Some(proxy.parse()?), ..Self::without_proxy(rest)? })
            }
            None => Self::without_proxy(text),
        }
    }
}

impl Url {
    /// `text`, which need not be a valid URL, with `***` in place of whatever may be a login. That
    /// includes a query, the rest of a pasted command line, and what follows a colon too many.
    pub fn without_login(text: &str) -> String {
        let text = text.trim();
        // A scheme may be mistyped too.
        let is_scheme = |start: &str| {
            ["stratum", "tcp", "http"].iter().any(|name| start.to_lowercase().starts_with(name))
                && !start.contains(['.', '@', ' '])
        };
        let rest = match (Self::split_scheme(text), text.split_once(':')) {
            (("", _), Some((start, rest))) if is_scheme(start) && !text.contains('@') => rest,
            ((_, rest), _) => rest,
        };
        let rest = rest.trim_start_matches(['/', ' ']);
        let url = rest.split(" -").next().unwrap_or_default();
        let (login, place) = url.rsplit_once('@').map_or(("", url), |(_, place)| ("***@", place));
        let mut shown = place.split([' ', '?']).next().unwrap_or_default();
        let colons = shown.rsplit(']').next().unwrap_or_default().matches(':').count();
        if rest[url.len()..].contains('@') {
            shown =
                shown.split_inclusive(':').next().filter(|_| login.is_empty()).unwrap_or_default();
        } else if colons > 1 {
            shown = shown.split_inclusive(':').next().unwrap_or_default();
        }
        let cut = if shown.len() < place.len() || url.len() < rest.len() { "***" } else { "" };
        format!("{}{login}{shown}{cut}", &text[..text.len() - rest.len()])
    }

    /// Whether `text`, which need not be a valid URL, would be a node's if there is a payout address.
    pub fn may_be_node(text: &str) -> bool {
        let scheme = Self::split_scheme(text.trim()).0.to_lowercase();
        !text.trim().is_empty()
            && text.parse::<Self>().map_or(["", "http", "https"].contains(&&*scheme), |url| {
                matches!(url.scheme, Scheme::Unnamed | Scheme::Http)
            })
    }

    fn split_scheme(text: &str) -> (&str, &str) {
        let is_scheme =
            |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text))
    }

    fn without_proxy(text: &str) -> Result<Self, UrlError> {
        let (scheme, rest) = Self::split_scheme(text.trim());
        let scheme = match &*scheme.to_lowercase() {
            "" => Scheme::Unnamed,
            "stratum+tcp" | "stratum" | "tcp" => Scheme::Stratum,
            "stratum+ssl" | "stratum+tcps" | "stratum+tls" | "ssl" => Scheme::Tls,
            "http" => Scheme::Http,
            "https" => return Err(UrlError::Https),
            _ => return Err(UrlError::Scheme(scheme.into())),
        };

        let (login, rest) =
            rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
        let (user, password) = match login.map(|login| (login, login.split_once(':'))) {
            Some((_, Some((user, password)))) => (Some(user.into()), Some(password.into())),
            Some((user, None)) => (Some(user.into()), None),
            None => (None, None),
        };
        // These are bfgminer's options. Its others, such as #skipcbcheck, turn off checks that adit
        // never makes.
        let (place, options) = rest.split_once('#').unwrap_or((rest, ""));
        let has_option = |name: &str| {
            options.split(['#', '/', ',']).any(|option| option.eq_ignore_ascii_case(name))
        };
        let scheme = if has_option("tls") { Scheme::Tls } else { scheme };
        let place = place.trim_end_matches('/');
        if place.contains(['/', '?']) {
            return Err(UrlError::Path);
        }
        let missing = if place.is_empty() { UrlError::NoHost } else { UrlError::NoPort };
        let (host, port) = place
            .rsplit_once(':')
            .filter(|(_, port)| !port.is_empty() && !port.ends_with(']'))
            .ok_or(missing)?;
        let port: NonZeroU16 = port
            .parse()
            .map_err(|_| if port == "PORT" { UrlError::Placeholder } else { UrlError::Port })?;
        Ok(Self {
            proxy: None,
            scheme,
            address: Address::new(host, port.get())?,
            user,
            password,
            extranonce_subscribe: has_option("xnsub"),
        })
    }
}

/// How to reach a server.
#[derive(Clone, Default, PartialEq)]
pub struct Transport {
    pub proxy: Option<Proxy>,
    pub is_tls: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_that_miners_use_give_their_address() {
        for (text, address) in [
            ("pool.example:3333", "pool.example:3333"),
            (" STRATUM+TCP://Pool.Example:3333/ ", "pool.example:3333"),
            ("stratum+tcp://127.0.0.1:1/#xnsub", "127.0.0.1:1"),
            ("[::1]:65535", "[::1]:65535"),
            ("socks5:127.0.0.1:9050|stratum+ssl://pool.example:443", "pool.example:443"),
            ("http://u:a|b@pool.example:3333", "pool.example:3333"),
            ("u:a://b@pool.example:3333", "pool.example:3333"),
        ] {
            assert_eq!(text.parse::<Url>().unwrap().address.to_string(), address);
        }
    }

    #[test]
    fn a_password_may_hold_any_character() {
        let url: Url = "stratum+tcp://me.1:p@s:s/#@pool.example:3333#xnsub".parse().unwrap();
        assert_eq!((url.user.as_deref(), url.password.as_deref()), (Some("me.1"), Some("p@s:s/#")));
        assert!(url.extranonce_subscribe);
    }

    #[test]
    fn options_may_come_in_any_number_and_order() {
        for (options, subscribes) in
            [("/#skipcbcheck#xnsub", true), ("#xnsub#skipcbcheck", true), ("/#skipcbcheck", false)]
        {
            let url: Url = format!("pool.example:3333{options}").parse().unwrap();
            assert_eq!((url.address.port, url.extranonce_subscribe), (3333, subscribes));
        }
    }

    #[test]
    fn a_url_is_shown_without_any_login() {
        let shown =
            ["ftp://u:p@ss@host:x", "u:a://b@host", "socks5:u:p@a:1|http://u:p@b", " host "];
        assert_eq!(
            shown.map(Url::without_login),
            ["ftp://***@host:x", "***@host", "***@b", "host"]
        );
    }

    #[test]
    fn a_password_in_the_wrong_place_is_not_shown_either() {
        for (text, shown) in [
            ("stratum+tcp://h:1 -u w -p se@cret", "stratum+tcp://h:***"),
            ("stratum+tcp://w:secret/h:1", "stratum+tcp://w:***"),
            ("h:1/?u=w&p=secret", "h:1/***"),
            ("w:my se@cret x@h:x", "***@h:x"),
            ("stratum-tcp://h:1", "stratum-tcp://h:1"),
            ("stratum+tcp:/ h:1", "stratum+tcp:/ h:1"),
            ("[::1]:x/path", "[::1]:x/path"),
        ] {
            assert_eq!(Url::without_login(text), shown);
        }
    }

    #[test]
    fn each_mistake_is_named() {
        for (text, error) in [
            ("", UrlError::NoHost),
            (":3333", UrlError::NoHost),
            ("pool.example", UrlError::NoPort),
            ("pool.example:", UrlError::NoPort),
            ("[::1]", UrlError::NoPort),
            ("pool.example:0", UrlError::Port),
            ("HOST:PORT", UrlError::Placeholder),
            ("pool.example:65536", UrlError::Port),
            ("pool example:3333", UrlError::Host),
            ("pool.example:3333/path", UrlError::Path),
            ("socks4:a:1|pool.example:3333", UrlError::Proxy),
            ("ftp://pool.example:3333", UrlError::Scheme("ftp".into())),
        ] {
            assert_eq!(text.parse::<Url>().err(), Some(error), "{text:?}");
        }
    }
}
