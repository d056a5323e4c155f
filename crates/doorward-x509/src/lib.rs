//! Certificates as Go's `crypto/x509`, and so kube-apiserver, verifies them. There is no I/O here.

mod bundle;
mod serving;
mod signature;
mod verify;

pub use bundle::{CaBundle, certificates, parse};
pub use serving::{ServingCertificate, TlsError, provider, strict_certificates};
pub use verify::{TrustError, Validity, Verdict};
