//! Serves the page's files, its data and its controls.

use super::access::Access;
use super::headline::{Headline, State};
use super::history::History;
use super::rig::{Mistake, Rig, Task, View};
use super::status;
use crate::net::http_server::{self, Limits, Request, Response, plain, response};
use crate::output::log;
use adit_common::system::unix_time;
use anyhow::{Context, Result};
use hyper::header::{self, HeaderValue};
use hyper::{Method, StatusCode};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;
use tokio::net::TcpListener;
use tracing::info;

const LIMITS: Limits =
    Limits { head_bytes: 16 << 10, body_bytes: 16 << 10, time: Duration::from_secs(10) };
const SAMPLE_INTERVAL: Duration = Duration::from_secs(1);
const CONTENT_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

const FILES: [(&str, &str); 10] = [
    ("index.html", include_str!("page/index.html")),
    ("page.css", include_str!("page/page.css")),
    ("icon.svg", include_str!("page/icon.svg")),
    ("main.js", include_str!("page/main.js")),
    ("miner.js", include_str!("page/miner.js")),
    ("show.js", include_str!("page/show.js")),
    ("lists.js", include_str!("page/lists.js")),
    ("forms.js", include_str!("page/forms.js")),
    ("chart.js", include_str!("page/chart.js")),
    ("elements.js", include_str!("page/elements.js")),
];

pub struct Page {
    listener: TcpListener,
    access: Access,
    history: RefCell<History>,
    /// The page's address with its token. A browser does not send what follows the `#`.
    pub link: String,
}

fn json_response(status: StatusCode, body: &Value) -> Response {
    response(status, "application/json", format!("{body}\n"))
}

fn refusal(status: StatusCode, why: &str) -> Response {
    json_response(status, &json!(Mistake::new(why)))
}

fn without_token() -> Response {
    let why =
        "This needs the page's token. Open the link that adit wrote to its log when it started";
    let mut response = refusal(StatusCode::UNAUTHORIZED, why);
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    response
}

impl Page {
    pub async fn bind(
        address: SocketAddr,
        token_file: Option<&Path>,
        is_in_app: bool,
    ) -> Result<Self> {
        let access = Access::new(address.ip(), token_file, is_in_app)?;
        let listener = TcpListener::bind(address)
            .await
            .with_context(|| format!("cannot serve the page on {address}"))?;
        let mut shown = listener.local_addr()?;
        if address.ip().is_unspecified() {
            info!(
                "The page is open to the network. From another machine, put this one's address in the link"
            );
            shown.set_ip(if address.is_ipv4() {
                Ipv4Addr::LOCALHOST.into()
            } else {
                Ipv6Addr::LOCALHOST.into()
            });
        }
        let link = format!("http://{shown}/#token={}", access.token);
        log::secret_line(format_args!("Serving the page on {link}"));
        Ok(Self { listener, access, history: History::new().into(), link })
    }

    /// Answers browsers and keeps the history, until it is dropped.
    pub async fn serve(&self, rig: &dyn Rig) -> Infallible {
        let answer = |request| {
            let mut response = self.answer(&request, rig);
            let headers = response.headers_mut();
            headers
                .insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(CONTENT_POLICY));
            headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"));
            response
        };
        let sample = async {
            loop {
                let view = rig.view();
                self.history.borrow_mut().add(
                    unix_time(),
                    status::hashrate(&view),
                    status::celsius(&view),
                );
                drop(view);
                tokio::time::sleep(SAMPLE_INTERVAL).await;
            }
        };
        tokio::select! {
            never = http_server::serve(&self.listener, LIMITS, answer) => never,
            never = sample => never,
        }
    }

    fn answer(&self, request: &Request, rig: &dyn Rig) -> Response {
        if self.access.is_foreign(request) {
            let why = "adit answers only its own page, at this machine's IP address or host name.";
            return plain(StatusCode::FORBIDDEN, why);
        }
        let is_read = [Method::GET, Method::HEAD].contains(request.method());
        match request.uri().path() {
            "/api/control" if request.method() == Method::POST => self.control(request, rig),
            path if !is_read || path == "/api/control" => plain(
                StatusCode::METHOD_NOT_ALLOWED,
                "/api/control takes POST, and the rest takes GET.",
            ),
            "/api/status" | "/healthz" if !self.access.may_read(request) => without_token(),
            "/api/status" => {
                let may_control = self.access.has_token(request);
                json_response(
                    StatusCode::OK,
                    &status::json(&rig.view(), &self.history.borrow(), may_control),
                )
            }
            "/healthz" => health(&rig.view()),
            "/" => file("index.html"),
            path => file(path.trim_start_matches('/')),
        }
    }

    fn control(&self, request: &Request, rig: &dyn Rig) -> Response {
        if !self.access.has_token(request) {
            return without_token();
        }
        // The parser's message may quote a password, so it is not passed on.
        let Ok(action) = serde_json::from_slice(request.body()) else {
            let why = "This is not one of the actions in adit's manual, with all of its fields";
            return refusal(StatusCode::BAD_REQUEST, why);
        };
        match rig.act(action) {
            Ok(()) => json_response(StatusCode::OK, &json!({})),
            Err(mistake) => json_response(StatusCode::UNPROCESSABLE_ENTITY, &json!(mistake)),
        }
    }
}

/// The demo is no work for a rig that has pools of its own.
fn health(view: &View) -> Response {
    let Headline { state, sentence } = Headline::of(view);
    let is_working = matches!(state, State::Mining | State::Resting)
        && (view.task == Task::Mine || view.pools.is_empty());
    plain(if is_working { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, &sentence)
}

fn file(name: &str) -> Response {
    match FILES.iter().find(|file| file.0 == name) {
        Some(&(_, contents)) => response(StatusCode::OK, http_server::content_type(name), contents),
        None => plain(StatusCode::NOT_FOUND, "There is no such page. The rig's page is at /."),
    }
}
