//! Serves HTTP, with limits on the size, the time and the number of requests.

use adit_common::text;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{StatusCode, header};
use hyper_util::rt::TokioIo;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::task::Poll;
use std::time::Duration;
use tokio::net::{TcpListener, TcpStream};

/// With more than this many, the oldest is dropped, so that idle connections never keep out a real client.
const MAX_CONNECTIONS: usize = 64;
/// The pause after a failure to accept, such as for lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// What one connection may take. It has one request.
#[derive(Clone, Copy)]
pub struct Limits {
    /// For the request line and the headers. It is 8 KiB or more.
    pub head_bytes: usize,
    pub body_bytes: usize,
    /// For the request and its response.
    pub time: Duration,
}

pub type Request = hyper::Request<Bytes>;
pub type Response = hyper::Response<Full<Bytes>>;

/// A response that no browser caches, or takes for another type than `content_type`.
pub fn response(status: StatusCode, content_type: &str, body: impl Into<Bytes>) -> Response {
    hyper::Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, content_type)
        .header(header::CACHE_CONTROL, "no-store")
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::X_FRAME_OPTIONS, "DENY")
        .body(Full::new(body.into()))
        .expect("the headers are plain text")
}

pub fn plain(status: StatusCode, text: &str) -> Response {
    response(status, "text/plain; charset=utf-8", format!("{text}\n"))
}

/// The type of a page's file, by the end of its name.
pub fn content_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}

/// Answers each request with `handle`, until it is dropped. It starts no task, so `handle` may borrow.
pub async fn serve(
    listener: &TcpListener,
    limits: Limits,
    handle: impl Fn(Request) -> Response,
) -> Infallible {
    let mut open = VecDeque::new();
    loop {
        let accept = async {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => break stream,
                    Err(_) => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            }
        };
        let converse_with_all = std::future::poll_fn(|context| {
            open.retain_mut(|talk| Future::poll(std::pin::Pin::as_mut(talk), context).is_pending());
            Poll::Pending
        });
        let stream = tokio::select! {
            biased;
            never = converse_with_all => return never,
            stream = accept => stream,
        };
        open.push_back(Box::pin(converse(stream, limits, &handle)));
        open.drain(..open.len().saturating_sub(MAX_CONNECTIONS));
        // A request that has come is read before a burst of new connections can push it out.
        tokio::task::yield_now().await;
    }
}

async fn converse(stream: TcpStream, limits: Limits, handle: &impl Fn(Request) -> Response) {
    let service = service_fn(|request| answer(request, limits.body_bytes, handle));
    let connection = http1::Builder::new()
        .keep_alive(false)
        .half_close(true)
        .max_buf_size(limits.head_bytes)
        .serve_connection(TokioIo::new(stream), service);
    let _ = tokio::time::timeout(limits.time, connection).await;
}

async fn answer(
    request: hyper::Request<Incoming>,
    max_bytes: usize,
    handle: &impl Fn(Request) -> Response,
) -> Result<Response, Infallible> {
    let (head, body) = request.into_parts();
    let is_too_long = hyper::body::Body::size_hint(&body).lower() > max_bytes as u64;
    if !is_too_long && let Ok(body) = Limited::new(body, max_bytes).collect().await {
        return Ok(handle(Request::from_parts(head, body.to_bytes())));
    }
    let limit = text::bytes(max_bytes as u64);
    let complaint = format!("The request is cut short, or over the limit of {limit}.");
    Ok(plain(StatusCode::PAYLOAD_TOO_LARGE, &complaint))
}
