//! TLS and SOCKS5, as relays in front of the mock pool.

use crate::mock_pool::Pool;
use crate::program::Adit;
use sha2::{Digest, Sha256};
use std::sync::Arc;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

/// Passes on to `pool` each connection that `open` lets in, and gives its own port.
fn relay<S: AsyncRead + AsyncWrite + Unpin>(
    pool: &Pool,
    open: impl AsyncFn(TcpStream) -> Option<S> + Send + 'static,
) -> u16 {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, behind) = (listener.local_addr().unwrap().port(), pool.port());
    listener.set_nonblocking(true).unwrap();
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(
            async {
                let listener = TcpListener::from_std(listener).unwrap();
                while let Ok((stream, _)) = listener.accept().await {
                    let Some(mut miner) = open(stream).await else { continue };
                    let mut pool = TcpStream::connect(("127.0.0.1", behind)).await.unwrap();
                    let _ = tokio::io::copy_bidirectional(&mut miner, &mut pool).await;
                }
            },
        );
    });
    port
}

fn mines(adit: &Adit, pool: &Pool, flags: &str) {
    let process = adit.start(flags);
    let mut miner = pool.start("aa", 0.01);
    miner.accept_shares(2);
    process.stop().exits(0);
}

#[test]
fn a_certificate_has_to_be_trusted_for_its_name_or_pinned() {
    for name in ["127.0.0.1", "pool.example"] {
        let made = rcgen::generate_simple_self_signed([name.into()]).unwrap();
        let key = made.signing_key.serialize_der().try_into().unwrap();
        #[allow(deprecated, reason = "the program has only this provider")]
        let config = ServerConfig::builder().with_no_client_auth();
        let config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
        let (pool, adit, acceptor) =
            (Pool::new(), Adit::new(), TlsAcceptor::from(Arc::new(config)));
        let port = relay(&pool, async move |stream| acceptor.accept(stream).await.ok());
        let flags =
            |more| format!("-o stratum+ssl://127.0.0.1:{port} -u worker -G -t 1 -r 0 {more}");
        let fingerprint = hex::encode(Sha256::digest(made.cert.der()));
        adit.write("pool.pem", &made.cert.pem());

        adit.run(&flags(String::new())).exits(1).logs("is not trusted").logs(&fingerprint);
        let wrong_pin = format!("--cert pool.pem --tls-fingerprint {}", "ab".repeat(32));
        adit.run(&flags(wrong_pin)).exits(1).logs("not the pinned one");
        mines(&adit, &pool, &flags(format!("--tls-fingerprint {fingerprint}")));
        if name == "127.0.0.1" {
            mines(&adit, &pool, &flags("--cert pool.pem".into()));
        } else {
            adit.run(&flags("--cert pool.pem".into())).exits(1).logs("not valid for name");
        }
    }
}

#[test]
fn a_socks_proxy_is_given_the_name_of_the_pool() {
    let pool = Pool::new();
    let port = relay(&pool, async |mut stream| {
        let (mut greeting, mut request) = ([0; 3], [0; 16]);
        stream.read_exact(&mut greeting).await.ok()?;
        stream.write_all(&[5, 0]).await.ok()?;
        stream.read_exact(&mut request).await.ok()?;
        stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await.ok()?;
        (&request == b"\x05\x01\x00\x03\x09localhost\x00\x01").then_some(stream)
    });
    mines(
        &Adit::new(),
        &pool,
        &format!("-o localhost:1 -u worker -x 127.0.0.1:{port} -G -t 1 -r 0"),
    );
}
