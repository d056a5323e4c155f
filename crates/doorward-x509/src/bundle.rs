//! A set of trusted certificates.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::prelude::{FromDer, X509Certificate};

/// The certificates of a `caBundle`. Equal sets give equal bytes, so that no replica rewrites another's.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct CaBundle(Vec<CertificateDer<'static>>);

impl CaBundle {
    /// Reads PEM as the API server does: whatever is not a certificate is skipped.
    pub fn from_pem(pem: &[u8]) -> Self {
        Self::of(certificates(pem))
    }

    /// The bundle as a webhook configuration holds it.
    pub fn to_pem(&self) -> Vec<u8> {
        let mut pem = Vec::new();
        for certificate in &self.0 {
            pem.extend(b"-----BEGIN CERTIFICATE-----\n");
            for line in BASE64_STANDARD.encode(certificate).as_bytes().chunks(64) {
                pem.extend(line.iter().chain(b"\n"));
            }
            pem.extend(b"-----END CERTIFICATE-----\n");
        }
        pem
    }

    /// What all of the bundles trust, or `None` if there are none.
    pub fn common(bundles: impl IntoIterator<Item = Self>) -> Option<Self> {
        bundles.into_iter().reduce(|mut common, next| {
            common.0.retain(|certificate| next.0.contains(certificate));
            common
        })
    }

    /// How many certificates it holds.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether it trusts nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bundle that trusts a chain in PEM by its last certificate.
    pub fn top_of(chain: &[u8]) -> Self {
        Self::of(certificates(chain).pop())
    }

    /// The bundle of one certificate in DER.
    pub fn from_der(der: &[u8]) -> Self {
        Self::of(Some(CertificateDer::from(der.to_vec())))
    }

    /// What either bundle trusts.
    pub fn with(&self, other: &Self) -> Self {
        Self::of(self.0.iter().chain(&other.0).cloned())
    }

    /// Whether it has every certificate of `other`.
    pub fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|certificate| self.0.contains(certificate))
    }

    fn of(certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> Self {
        let mut certificates: Vec<_> = certificates.into_iter().collect();
        certificates.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
        certificates.dedup();
        Self(certificates)
    }

    pub(crate) fn roots(&self) -> Vec<X509Certificate<'_>> {
        self.0.iter().filter_map(|der| parse(der)).collect()
    }
}

impl fmt::Debug for CaBundle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subjects = self.roots().into_iter().map(|root| root.subject().to_string());
        formatter.debug_list().entries(subjects).finish()
    }
}

/// The certificates in PEM. As in Go, whatever else it holds is skipped.
pub fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().filter(|der| parse(der).is_some()).collect()
}

/// The fields of a certificate.
pub fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    X509Certificate::from_der(der).ok().map(|(_, certificate)| certificate)
}
