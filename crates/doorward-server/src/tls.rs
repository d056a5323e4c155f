//! The certificate that the server shows, which can change while it runs.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{VerifierBuilderError, WebPkiClientVerifier};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{RootCertStore, ServerConfig};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

/// Why a certificate cannot be served.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    /// The certificate is not PEM.
    #[error("the certificate is not usable PEM")]
    Certificate(#[source] pem::Error),
    /// The key is not PEM.
    #[error("the private key is not usable PEM")]
    Key(#[source] pem::Error),
    /// The two do not belong together, or are of a kind that is not supported.
    #[error("the certificate and the key cannot be served")]
    Unusable(#[from] rustls::Error),
    /// Callers cannot be checked against the CA.
    #[error("the CA is not usable")]
    ClientCa(#[from] VerifierBuilderError),
    /// No certificate could be made.
    #[error("cannot make a certificate")]
    Generate(#[from] rcgen::Error),
}

/// A certificate chain and its key, in PEM.
#[derive(Clone, PartialEq, Eq)]
pub struct ServingCertificate {
    /// The server's certificate first.
    pub chain: Vec<u8>,
    /// The private key.
    pub key: Vec<u8>,
}

impl ServingCertificate {
    /// A certificate for these names and addresses that is its own `caBundle`.
    pub fn self_signed(names: Vec<String>) -> Result<Self, TlsError> {
        let made = rcgen::generate_simple_self_signed(names)?;
        Ok(Self { chain: made.cert.pem().into(), key: made.signing_key.serialize_pem().into() })
    }

    /// Whether the two are whole, and belong together.
    pub fn check(&self) -> Result<(), TlsError> {
        self.parse().map(drop)
    }

    fn parse(&self) -> Result<CertifiedKey, TlsError> {
        let chain = certificates(&self.chain)?;
        let key = PrivateKeyDer::from_pem_slice(&self.key).map_err(TlsError::Key)?;
        Ok(CertifiedKey::from_der(chain, key, &provider())?)
    }
}

/// What new connections are greeted with. Open ones keep what they began with.
///
/// The default has no certificate yet, and makes handshakes wait for one.
#[derive(Default)]
pub struct Tls(watch::Sender<Greeting>);

#[derive(Clone, Default)]
struct Greeting {
    certificate: Option<Arc<CertifiedKey>>,
    clients: Option<Arc<dyn ClientCertVerifier>>,
    config: Option<Arc<ServerConfig>>,
}

impl Tls {
    /// Serves a certificate.
    pub fn new(certificate: &ServingCertificate) -> Result<Self, TlsError> {
        let tls = Self::default();
        tls.present(certificate)?;
        Ok(tls)
    }

    /// Serves another certificate. After an error, the last one stays.
    pub fn present(&self, certificate: &ServingCertificate) -> Result<(), TlsError> {
        let certificate = Arc::new(certificate.parse()?);
        self.change(|greeting| greeting.certificate = Some(certificate))
    }

    /// Admits only callers whose certificate a CA in `pem` signed.
    pub fn require_clients(&self, pem: &[u8]) -> Result<(), TlsError> {
        let mut roots = RootCertStore::empty();
        certificates(pem)?.into_iter().try_for_each(|root| roots.add(root))?;
        let clients =
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build()?;
        self.change(|greeting| greeting.clients = Some(clients))
    }

    fn change(&self, change: impl FnOnce(&mut Greeting)) -> Result<(), TlsError> {
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        self.0.send_modify(|greeting| {
            change(greeting);
            let Some(certificate) = greeting.certificate.clone() else { return };
            let clients =
                greeting.clients.clone().unwrap_or_else(WebPkiClientVerifier::no_client_auth);
            // A new configuration has a new session cache, so nobody resumes under the old rules.
            let mut config = builder
                .with_client_cert_verifier(clients)
                .with_cert_resolver(Arc::new(SingleCertAndKey::from(certificate)));
            config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
            greeting.config = Some(config.into());
        });
        Ok(())
    }

    /// Shakes hands with a caller.
    pub async fn accept(&self, stream: TcpStream) -> std::io::Result<TlsStream<TcpStream>> {
        let mut greeting = self.0.subscribe();
        let config = greeting
            .wait_for(|greeting| greeting.config.is_some())
            .await
            .ok()
            .and_then(|greeting| greeting.config.clone());
        TlsAcceptor::from(config.ok_or(std::io::ErrorKind::NotConnected)?).accept(stream).await
    }
}

fn certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(pem)
        .collect::<Result<_, _>>()
        .map_err(TlsError::Certificate)?;
    if found.is_empty() { Err(TlsError::Certificate(pem::Error::NoItemsFound)) } else { Ok(found) }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange; see docs/dependencies.md")]
fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
