//! A pool's URL. No error repeats it, since it may hold a password.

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

/// `[stratum+tcp://][USER[:PASSWORD]@]HOST:PORT[/][#xnsub]`
pub struct Url {
    pub address: Address,
    pub user: Option<String>,
    pub password: Option<String>,
    pub extranonce_subscribe: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum UrlError {
    #[error("the scheme {0}:// is not supported; use stratum+tcp://HOST:PORT")]
    Scheme(String),
    #[error("the host is missing; use HOST:PORT")]
    NoHost,
    #[error("the host is not a valid name or IP address")]
    Host,
    #[error("the port is missing; use HOST:PORT")]
    NoPort,
    #[error("the port is not a number from 1 to 65535")]
    Port,
    #[error("the URL has to have nothing after its port")]
    Path,
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let is_scheme =
            |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
        let text = text.trim();
        let (scheme, rest) =
            text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("tcp", text));
        if !["stratum+tcp", "stratum", "tcp"].contains(&&*scheme.to_lowercase()) {
            return Err(UrlError::Scheme(scheme.into()));
        }

        let (login, rest) =
            rest.rsplit_once('@').map_or((None, rest), |(login, rest)| (Some(login), rest));
        let (user, password) = match login.map(|login| (login, login.split_once(':'))) {
            Some((_, Some((user, password)))) => (Some(user.into()), Some(password.into())),
            Some((user, None)) => (Some(user.into()), None),
            None => (None, None),
        };
        let without_suffix = rest.strip_suffix("#xnsub");
        let place = without_suffix.unwrap_or(rest).trim_end_matches('/');
        if place.contains(['/', '#', '?']) {
            return Err(UrlError::Path);
        }
        let missing = if place.is_empty() { UrlError::NoHost } else { UrlError::NoPort };
        let (host, port) = place
            .rsplit_once(':')
            .filter(|(_, port)| !port.is_empty() && !port.ends_with(']'))
            .ok_or(missing)?;
        let port: NonZeroU16 = port.parse().map_err(|_| UrlError::Port)?;
        Ok(Self {
            address: Address::new(host, port.get())?,
            user,
            password,
            extranonce_subscribe: without_suffix.is_some(),
        })
    }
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
    fn each_mistake_is_named() {
        for (text, error) in [
            ("", UrlError::NoHost),
            (":3333", UrlError::NoHost),
            ("pool.example", UrlError::NoPort),
            ("pool.example:", UrlError::NoPort),
            ("[::1]", UrlError::NoPort),
            ("pool.example:0", UrlError::Port),
            ("pool.example:65536", UrlError::Port),
            ("pool example:3333", UrlError::Host),
            ("pool.example:3333/path", UrlError::Path),
            ("ftp://pool.example:3333", UrlError::Scheme("ftp".into())),
        ] {
            assert_eq!(text.parse::<Url>().err(), Some(error), "{text:?}");
        }
    }
}
