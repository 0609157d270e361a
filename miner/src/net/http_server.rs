//! Serves HTTP, with limits on the size, the time and the number of requests.

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{StatusCode, header};
use hyper_util::rt::TokioIo;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const MAX_CONNECTIONS: usize = 64;
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_BODY_BYTES: usize = 1 << 20;
/// A connection has one request, and this long for it and its response.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The pause after a failure to accept, such as for lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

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

/// Answers each request with `handle`, until it is dropped.
pub async fn serve(
    listener: TcpListener,
    handle: impl Fn(Request) -> Response + Send + Sync + 'static,
) -> Infallible {
    let (handle, slots) = (Arc::new(handle), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    loop {
        let slot = Arc::clone(&slots).acquire_owned().await;
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let handle = Arc::clone(&handle);
        tokio::spawn(async move {
            let service = service_fn(|request| answer(request, &*handle));
            let connection = http1::Builder::new()
                .keep_alive(false)
                .max_buf_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(stream), service);
            let _ = tokio::time::timeout(TIME_LIMIT, connection).await;
            drop(slot);
        });
    }
}

async fn answer(
    request: hyper::Request<Incoming>,
    handle: &impl Fn(Request) -> Response,
) -> Result<Response, Infallible> {
    let (head, body) = request.into_parts();
    Ok(match Limited::new(body, MAX_BODY_BYTES).collect().await {
        Ok(body) => handle(Request::from_parts(head, body.to_bytes())),
        Err(_) => plain(
            StatusCode::PAYLOAD_TOO_LARGE,
            "The request is cut short, or over the limit of 1 MiB.",
        ),
    })
}
