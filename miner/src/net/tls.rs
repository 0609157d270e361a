//! TLS. A certificate is always checked: against authorities, or against pinned fingerprints.

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use std::io;
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_rustls::{TlsConnector, client};

/// By default, the authorities that Mozilla trusts.
#[derive(Clone, Default)]
pub struct Trust {
    more_authorities: Vec<CertificateDer<'static>>,
    /// With any of these, a certificate passes if and only if its SHA-256 is among them.
    pub pins: Vec<[u8; 32]>,
}

impl Trust {
    /// Adds the certificates of a PEM file.
    pub fn add_authorities(&mut self, pem: &str) -> Result<()> {
        let found: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
            .collect::<Result<_, _>>()
            .context("it is not PEM")?;
        ensure!(
            RootCertStore::empty().add_parsable_certificates(found.clone()).0 > 0,
            "it holds no certificate"
        );
        self.more_authorities.extend(found);
        Ok(())
    }

    pub(super) async fn secure(
        &self,
        host: &str,
        stream: TcpStream,
    ) -> io::Result<client::TlsStream<TcpStream>> {
        let mut roots = RootCertStore::from_iter(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        roots.add_parsable_certificates(self.more_authorities.clone());
        #[allow(deprecated, reason = "ring lacks post-quantum keys, but needs only a C compiler")]
        let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
        let standard = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .map_err(io::Error::other)?;
        let verifier = Arc::new(Verifier { standard, pins: self.pins.clone() });
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(verifier)
            .with_no_client_auth();
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let secured = TlsConnector::from(Arc::new(config)).connect(name, stream).await;
        secured.map_err(|error| match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(Error::General(why)) => io::Error::other(adit_common::text::printable(why)),
            _ => io::Error::other(format!("TLS failed: {error}")),
        })
    }
}

#[derive(Debug)]
struct Verifier {
    standard: Arc<WebPkiServerVerifier>,
    pins: Vec<[u8; 32]>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let fingerprint: [u8; 32] = Sha256::digest(certificate).into();
        let verdict = match &self.pins[..] {
            [] => self
                .standard
                .verify_server_cert(certificate, chain, name, ocsp, now)
                .map_err(|error| error.to_string()),
            pins if pins.contains(&fingerprint) => Ok(ServerCertVerified::assertion()),
            _ => Err("it is not the pinned one".into()),
        };
        verdict.map_err(|why| {
            let fingerprint = hex::encode(fingerprint);
            Error::General(format!(
                "its certificate, {fingerprint}, is not trusted ({why}). If the pool \
                 publishes that fingerprint, pin it with --tls-fingerprint"
            ))
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.standard.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}
