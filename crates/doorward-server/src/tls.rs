//! The certificate that the server shows, which can change while it runs.

use arc_swap::ArcSwap;
use rustls::ServerConfig;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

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
}

/// What new connections are greeted with.
pub struct Tls(ArcSwap<ServerConfig>);

impl Tls {
    /// Serves a certificate.
    pub fn new(certificate: &ServingCertificate) -> Result<Self, TlsError> {
        Ok(Self(ArcSwap::from_pointee(configure(certificate)?)))
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        self.0.load_full().into()
    }
}

fn configure(certificate: &ServingCertificate) -> Result<ServerConfig, TlsError> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&certificate.chain)
        .collect::<Result<_, _>>()
        .map_err(TlsError::Certificate)?;
    if chain.is_empty() {
        return Err(TlsError::Certificate(pem::Error::NoItemsFound));
    }
    let key = PrivateKeyDer::from_pem_slice(&certificate.key).map_err(TlsError::Key)?;
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange; see docs/dependencies.md"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?;
    let mut config = builder.with_no_client_auth().with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}
