//! `compare --browser`: serves the WebGPU page on loopback, and takes the results that it sends back.

use super::row::{Row, WEBGPU};
use super::trial::Verdict;
use crate::commands::kernels::{Folder, page};
use crate::net::http_server::{self, Limits, Request, Response, plain, response};
use adit_common::stop::Stop;
use adit_common::text::printable;
use anyhow::{Context, Result};
use hyper::{Method, StatusCode, header};
use serde::Deserialize;
use std::collections::HashMap;
use std::net::{Ipv4Addr, TcpListener};
use std::pin::pin;
use std::time::Duration;
use tokio::sync::mpsc::{self, Sender};
use tracing::info;

/// The page sends its results only where this attribute tells it to.
const SENDS_NOWHERE: &str = r#"data-send-to="""#;
const SENDS_HERE: &str = r#"data-send-to="results""#;
/// How often the wait looks whether the program is stopping. The page's last request ends within it too.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

const LIMITS: Limits =
    Limits { head_bytes: 64 << 10, body_bytes: 1 << 20, time: Duration::from_secs(30) };

pub fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .with_context(|| format!("cannot listen on 127.0.0.1:{port}"))
}

/// Serves `folder` until one browser has sent its results, or until `stop` is set.
pub fn verdicts(listener: TcpListener, folder: Folder, stop: &Stop) -> Result<Vec<Verdict>> {
    let (address, (sender, mut results)) = (listener.local_addr()?, mpsc::channel(1));
    let forms = folder
        .manifest
        .forms
        .iter()
        .map(|form| (form.algorithm.clone(), form.form.to_string()))
        .collect();
    let mut files: HashMap<_, _> = folder.into_files().into_iter().collect();
    let index = String::from_utf8_lossy(&files[page::INDEX]).replace(SENDS_NOWHERE, SENDS_HERE);
    files.insert(page::INDEX.into(), index.into());
    let site = Site { files, forms, results: sender };

    listener.set_nonblocking(true)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let rows = runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let mut serving =
            pin!(http_server::serve(&listener, LIMITS, |request| site.answer(&request)));
        info!(
            "Open http://{address}/ in a browser, and press the button there. Ctrl-C ends the wait"
        );
        loop {
            let rows = results.try_recv().ok();
            let _ = tokio::time::timeout(POLL_INTERVAL, &mut serving).await;
            if rows.is_some() || stop.is_set() {
                return anyhow::Ok(rows.unwrap_or_default());
            }
        }
    })?;
    Ok(rows.into_iter().map(verdict).collect())
}

fn verdict(row: Row) -> Verdict {
    let row = Row { device: None, backend: WEBGPU.into(), ..row.tidied() };
    let side = |name: &str| {
        printable(
            row.mismatch
                .as_ref()
                .and_then(|mismatch| mismatch[name]["output"].as_str())
                .unwrap_or_default(),
        )
    };
    let differs = |stage| {
        format!(
            "the first stage that differs is {stage}.\n  expected {}\n  actual   {}",
            side("expected"),
            side("actual")
        )
    };
    let explanation = row
        .has_failed()
        .then(|| row.stage().map(differs).or(row.error.clone()).unwrap_or_default());
    Verdict { row, explanation, report: None }
}

struct Site {
    files: HashMap<String, Vec<u8>>,
    /// The hash and the form of each row that the page has to send.
    forms: Vec<(String, String)>,
    results: Sender<Vec<Row>>,
}

impl Site {
    fn answer(&self, request: &Request) -> Response {
        let header =
            |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        // Any port will do, since a tunnel to a phone or to another machine may change it.
        let host = header(header::HOST).unwrap_or_default();
        let is_loopback = matches!(host.split(':').next(), Some("127.0.0.1" | "localhost"));
        if !is_loopback
            || header(header::ORIGIN).is_some_and(|origin| origin != format!("http://{host}"))
        {
            return plain(StatusCode::FORBIDDEN, "This page is only for 127.0.0.1.");
        }
        match (request.method(), request.uri().path().trim_start_matches('/')) {
            (&Method::POST, "results") => self.take(request.body()),
            (&Method::GET | &Method::HEAD, "") => self.file(page::INDEX),
            (&Method::GET | &Method::HEAD, name) => self.file(name),
            _ => plain(StatusCode::METHOD_NOT_ALLOWED, "This page takes no such request."),
        }
    }

    fn file(&self, name: &str) -> Response {
        let Some(contents) = self.files.get(name) else {
            return plain(StatusCode::NOT_FOUND, "There is no such file.");
        };
        response(StatusCode::OK, http_server::content_type(name), contents.clone())
    }

    fn take(&self, body: &[u8]) -> Response {
        #[derive(Deserialize)]
        struct Sent {
            results: Vec<Row>,
        }
        let is_whole = |sent: &Sent| {
            sent.results
                .iter()
                .map(|row| (&row.algorithm, &row.form))
                .eq(self.forms.iter().map(|(algorithm, form)| (algorithm, form)))
        };
        let Some(Sent { results }) = serde_json::from_slice(body).ok().filter(is_whole) else {
            return plain(
                StatusCode::BAD_REQUEST,
                "These are not the results of this page. Load it again.",
            );
        };
        match self.results.try_send(results) {
            Ok(()) => plain(StatusCode::OK, "adit has the results."),
            Err(_) => plain(StatusCode::CONFLICT, "adit already has a browser's results."),
        }
    }
}
