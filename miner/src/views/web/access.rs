//! Who may see the page's data, and who may control the rig.

use crate::net::http_server::Request;
use adit_common::{store, system};
use anyhow::{Context, Result, ensure};
use hyper::http::uri::Authority;
use hyper::{Method, header};
use sha2::{Digest, Sha256};
use std::net::IpAddr;
use std::path::Path;

const MIN_TOKEN_CHARS: usize = 20;

pub struct Access {
    pub token: String,
    is_on_loopback: bool,
    /// On a phone, every other app can reach loopback too.
    is_in_app: bool,
    host_name: Option<String>,
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).context("cannot get random numbers for the page's token")?;
    Ok(hex::encode(bytes))
}

fn read_token(path: &Path) -> Result<String> {
    let text = store::read_text(path, 1 << 10)?;
    let token = text.lines().next().unwrap_or_default().trim();
    let is_plain = token.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(
        is_plain && token.len() >= MIN_TOKEN_CHARS,
        "a token has at least {MIN_TOKEN_CHARS} letters and digits, as from `openssl rand -hex 16`"
    );
    Ok(token.into())
}

fn header_text(request: &Request, name: header::HeaderName) -> Option<&str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

impl Access {
    pub fn new(address: IpAddr, token_file: Option<&Path>, is_in_app: bool) -> Result<Self> {
        let token = match token_file {
            Some(path) => {
                read_token(path).with_context(|| format!("cannot use {}", path.display()))
            }
            None => random_token(),
        }?;
        let is_on_loopback = address.is_loopback();
        Ok(Self { token, is_on_loopback, is_in_app, host_name: system::host_name() })
    }

    /// Whether the request comes from another site's page, or was sent to a name that is not this
    /// machine's. Another site can point a name of its own at any address.
    pub fn is_foreign(&self, request: &Request) -> bool {
        let host = header_text(request, header::HOST).unwrap_or_default();
        let is_own_origin = |origin: &str| matches!(origin.split_once("://"), Some(("http" | "https", rest)) if rest == host);
        !self.is_own_host(host) || !header_text(request, header::ORIGIN).is_none_or(is_own_origin)
    }

    /// Any port will do, since a tunnel may change it.
    fn is_own_host(&self, host: &str) -> bool {
        let Some(host) = host.parse::<Authority>().ok().filter(|_| !host.contains('@')) else {
            return false;
        };
        let name = host.host().trim_matches(['[', ']']).to_lowercase();
        let is_own_name = |own: &String| *own == name || name.strip_suffix(".local") == Some(own);
        match name.parse::<IpAddr>() {
            Ok(address) => address.is_loopback() || !self.is_on_loopback,
            Err(_) if name == "localhost" => true,
            Err(_) => !self.is_on_loopback && self.host_name.as_ref().is_some_and(is_own_name),
        }
    }

    /// A request that only reads may give the token as `?token=`, for monitors that set no header.
    pub fn has_token(&self, request: &Request) -> bool {
        let query = request.uri().query().filter(|_| request.method() != Method::POST);
        let in_query =
            query.and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("token=")));
        let in_header = header_text(request, header::AUTHORIZATION)
            .and_then(|value| value.strip_prefix("Bearer "));
        // The time that a comparison of digests takes says nothing about the token.
        in_header
            .or(in_query)
            .is_some_and(|given| Sha256::digest(given) == Sha256::digest(&self.token))
    }

    pub fn may_read(&self, request: &Request) -> bool {
        self.is_on_loopback && !self.is_in_app || self.has_token(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn access(is_on_loopback: bool) -> Access {
        let host_name = Some("rig".into());
        Access { token: "secret".into(), is_on_loopback, is_in_app: false, host_name }
    }

    #[test]
    fn a_host_is_an_address_or_a_name_of_this_machine() {
        for (host, on_loopback, off_loopback) in [
            ("127.0.0.1:80", true, true),
            ("[::1]:8080", true, true),
            ("LocalHost", true, true),
            ("192.168.1.9:80", false, true),
            ("rig:80", false, true),
            ("RIG.local", false, true),
            ("rig.example", false, false),
            ("127.0.0.1.example", false, false),
            ("example@127.0.0.1", false, false),
            ("", false, false),
        ] {
            let found =
                [true, false].map(|is_on_loopback| access(is_on_loopback).is_own_host(host));
            assert_eq!(found, [on_loopback, off_loopback], "{host}");
        }
    }

    #[test]
    fn off_loopback_even_reading_takes_the_token() {
        let get = |uri| hyper::Request::get(uri).body(Default::default()).unwrap();
        let requests = ["/", "/?token=", "/?token=secre", "/?a=1&token=secret"].map(get);
        assert!(requests.iter().all(|request| access(true).may_read(request)));
        assert_eq!(
            requests.map(|request| access(false).may_read(&request)),
            [false, false, false, true]
        );
    }
}
