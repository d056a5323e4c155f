//! The Secret's layout: a stored format, which every later release must open. See docs/certificates.md.

use doorward_x509::CaBundle;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;

use super::authority::Authority;
use super::rotation::Authorities;

/// On the Secret, with any value, this asks for a rotation. It is removed when that begins.
pub(super) const ROTATE_ANNOTATION: &str = "doorward.dev/rotate";

const VERSION: u32 = 1;

const FORMAT: &str = "format";
const CURRENT: [&str; 2] = ["current.crt", "current.key"];
const NEXT: [&str; 2] = ["next.crt", "next.key"];
const PREVIOUS: &str = "previous.crt";

fn entry<'a>(secret: &'a Secret, key: &str) -> Option<&'a [u8]> {
    Some(&secret.data.as_ref()?.get(key)?.0)
}

/// `None` if the current CA is damaged. Nobody serves under the next, so a damaged one is ignored.
pub(super) fn read(secret: &Secret) -> Option<Authorities> {
    let authority = |[certificate, key]: [&str; 2]| {
        Authority::from_pem(entry(secret, certificate)?, entry(secret, key)?)
    };
    Some(Authorities {
        current: authority(CURRENT)?,
        next: authority(NEXT),
        previous: CaBundle::from_pem(entry(secret, PREVIOUS).unwrap_or_default()),
    })
}

/// Whether a later release wrote it. Then it may be read, but not written.
pub(super) fn is_newer(secret: &Secret) -> bool {
    let format = entry(secret, FORMAT).and_then(|format| str::from_utf8(format).ok());
    format.is_some_and(|format| format.trim().parse().is_ok_and(|it: u32| it > VERSION))
}

/// Leaves any other key as it is.
pub(super) fn write(secret: &mut Secret, authorities: &Authorities) {
    let data = secret.data.get_or_insert_default();
    let mut set = |key: &str, value: Option<Vec<u8>>| match value {
        Some(value) => data.insert(key.to_owned(), ByteString(value)),
        None => data.remove(key),
    };
    let Authorities { current, next, previous } = authorities;
    set(FORMAT, Some(VERSION.to_string().into()));
    set(PREVIOUS, (!previous.is_empty()).then(|| previous.to_pem()));
    for ([certificate, key], authority) in [(CURRENT, Some(current)), (NEXT, next.as_ref())] {
        set(certificate, authority.map(|authority| authority.certificate.clone().into()));
        set(key, authority.map(|authority| authority.key.clone().into()));
    }
}
