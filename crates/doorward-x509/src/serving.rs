//! A certificate with its key.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::VerifierBuilderError;
use rustls::sign::CertifiedKey;

/// Why a certificate cannot be served.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum TlsError {
    #[error("the certificate is not usable PEM")]
    Certificate(#[source] pem::Error),
    #[error("the private key is not usable PEM")]
    Key(#[source] pem::Error),
    #[error("the certificate and the key cannot be served")]
    Unusable(#[from] rustls::Error),
    #[error("the CA is not usable")]
    ClientCa(#[from] VerifierBuilderError),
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

    /// The pair as rustls serves it, if both are whole and belong together.
    pub fn parse(&self) -> Result<CertifiedKey, TlsError> {
        let chain = strict_certificates(&self.chain)?;
        let key = PrivateKeyDer::from_pem_slice(&self.key).map_err(TlsError::Key)?;
        Ok(CertifiedKey::from_der(chain, key, &provider())?)
    }
}

/// The certificates in PEM, which must be whole and hold at least one.
pub fn strict_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
    let found = found.map_err(TlsError::Certificate)?;
    if found.is_empty() { Err(TlsError::Certificate(pem::Error::NoItemsFound)) } else { Ok(found) }
}

/// The cryptography of every TLS connection.
#[expect(deprecated, reason = "ring has no post-quantum key exchange; see docs/dependencies.md")]
pub fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
