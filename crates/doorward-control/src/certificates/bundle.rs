//! A set of trusted certificates, and whether it vouches for a chain.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;
use x509_parser::prelude::{FromDer, X509Certificate};

/// Why the API server would refuse a certificate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Distrust {
    /// The chain does not lead to the bundle.
    #[error("no CA in the caBundle signed the certificate")]
    UnknownAuthority,
    /// A certificate of the chain, or its CA, is out of date.
    #[error("the certificate or its CA has expired, or is not valid yet")]
    OutOfDate,
    /// The certificate is for another host.
    #[error("the certificate does not name {0}")]
    WrongName(String),
}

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

    /// Whether a client with this bundle would accept the chain, leaf first, from `host`.
    pub fn verify(&self, chain: &[u8], host: &str) -> Result<(), Distrust> {
        let chain = certificates(chain);
        if !self.path(&chain)?.iter().all(|certificate| certificate.validity().is_valid()) {
            return Err(Distrust::OutOfDate);
        }
        let leaf = chain.first().and_then(|leaf| ParsedCertificate::try_from(leaf).ok());
        leaf.zip(ServerName::try_from(host).ok())
            .and_then(|(leaf, name)| rustls::client::verify_server_name(&leaf, &name).ok())
            .ok_or_else(|| Distrust::WrongName(host.to_owned()))
    }

    /// Whether the chain leads to this bundle, whatever its names and dates.
    pub(super) fn signed(&self, chain: &[u8]) -> bool {
        self.path(&certificates(chain)).is_ok()
    }

    /// The bundle that trusts a chain by its last certificate.
    pub(super) fn top_of(chain: &[u8]) -> Self {
        Self::of(certificates(chain).pop())
    }

    pub(super) fn with(&self, other: &Self) -> Self {
        Self::of(self.0.iter().chain(&other.0).cloned())
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        other.0.iter().all(|certificate| self.0.contains(certificate))
    }

    fn of(certificates: impl IntoIterator<Item = CertificateDer<'static>>) -> Self {
        let mut certificates: Vec<_> = certificates.into_iter().collect();
        certificates.sort_by(|a, b| a.as_ref().cmp(b.as_ref()));
        certificates.dedup();
        Self(certificates)
    }

    /// The certificates from the leaf up to one in the bundle.
    fn path<'a>(
        &'a self,
        chain: &'a [CertificateDer<'static>],
    ) -> Result<Vec<X509Certificate<'a>>, Distrust> {
        let mut path: Vec<X509Certificate<'_>> = Vec::new();
        for (der, link) in chain.iter().filter_map(|der| Some((der, parse(der)?))) {
            if path.last().is_some_and(|child| !issued(&link, child)) {
                continue;
            }
            let issuers = self.0.iter().filter_map(parse).filter(|root| issued(root, &link));
            // A CA that was renewed with its key may be there twice.
            let root = issuers.max_by_key(|root| root.validity().is_valid());
            path.push(link);
            if self.0.contains(der) {
                return Ok(path);
            }
            if let Some(root) = root {
                path.push(root);
                return Ok(path);
            }
        }
        Err(Distrust::UnknownAuthority)
    }
}

impl fmt::Debug for CaBundle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let subjects = self.0.iter().filter_map(parse).map(|root| root.subject().to_string());
        formatter.debug_list().entries(subjects).finish()
    }
}

/// When the first certificate of a chain expires, in seconds since 1970.
pub(super) fn expiry(chain: &[u8]) -> Option<i64> {
    let chain = certificates(chain);
    Some(parse(chain.first()?)?.validity().not_after.timestamp())
}

pub(super) fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().filter(|der| parse(der).is_some()).collect()
}

pub(super) fn parse<'a>(der: &'a CertificateDer<'static>) -> Option<X509Certificate<'a>> {
    X509Certificate::from_der(der).ok().map(|(_, certificate)| certificate)
}

fn issued(issuer: &X509Certificate<'_>, subject: &X509Certificate<'_>) -> bool {
    issuer.subject() == subject.issuer()
        && subject.verify_signature(Some(issuer.public_key())).is_ok()
}
