//! Whether one certificate signed another.

use x509_parser::error::X509Error;
use x509_parser::oid_registry::{
    OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA, OID_SIG_ECDSA_WITH_SHA256, OID_SIG_ECDSA_WITH_SHA384,
    OID_SIG_ECDSA_WITH_SHA512,
};
use x509_parser::prelude::{ParsedExtension, X509Certificate};
use x509_parser::public_key::PublicKey;

/// Go verifies more than ring does: ECDSA with SHA-512 or P-521, and RSA keys of any usual size. For
/// those the key identifiers decide. That is safe, since this only predicts the API server's own check.
pub(crate) fn is_signed(child: &X509Certificate<'_>, parent: &X509Certificate<'_>) -> bool {
    // Go refuses SHA-1.
    if [OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA].contains(&child.signature_algorithm.algorithm) {
        return false;
    }
    let key = parent.public_key();
    let Err(error) = child.verify_signature(Some(key)) else { return true };
    let is_ecdsa =
        [OID_SIG_ECDSA_WITH_SHA256, OID_SIG_ECDSA_WITH_SHA384, OID_SIG_ECDSA_WITH_SHA512]
            .contains(&child.signature_algorithm.algorithm);
    let is_supported = error != X509Error::SignatureUnsupportedAlgorithm;
    let only_go_can_tell = match key.parsed() {
        Ok(PublicKey::EC(_)) => is_ecdsa && !is_supported,
        Ok(PublicKey::RSA(key)) => is_supported && !(2040..=8192).contains(&key.key_size()),
        _ => false,
    };
    only_go_can_tell && !names_another_key(child, parent)
}

fn names_another_key(child: &X509Certificate<'_>, parent: &X509Certificate<'_>) -> bool {
    let named = child.iter_extensions().find_map(|it| match it.parsed_extension() {
        ParsedExtension::AuthorityKeyIdentifier(authority) => authority.key_identifier.as_ref(),
        _ => None,
    });
    let own = parent.iter_extensions().find_map(|it| match it.parsed_extension() {
        ParsedExtension::SubjectKeyIdentifier(identifier) => Some(identifier),
        _ => None,
    });
    named.zip(own).is_some_and(|(named, own)| named != own)
}
