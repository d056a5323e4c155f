//! One CA: its certificate and its key.

use std::time::{Duration, SystemTime};

use doorward_x509::{CaBundle, ServingCertificate, certificates, parse};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

const LIFETIME: Duration = DAY.saturating_mul(3 * 365);

/// A CA that is known to be able to sign.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Authority {
    pub(super) certificate: String,
    pub(super) key: String,
    not_before: SystemTime,
    not_after: SystemTime,
}

impl Authority {
    pub(super) fn generate(now: SystemTime) -> Result<Self, rcgen::Error> {
        // Backdated, for an API server whose clock is behind.
        let (not_before, not_after) = (now - DAY, now + LIFETIME);
        let mut params = CertificateParams::default();
        let name = format!("doorward-ca-{:08x}", fastrand::u32(..));
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        (params.not_before, params.not_after) = (not_before.into(), not_after.into());
        let key = KeyPair::generate()?;
        Self::from_pem(params.self_signed(&key)?.pem().as_bytes(), key.serialize_pem().as_bytes())
            .ok_or(rcgen::Error::CouldNotParseCertificate)
    }

    /// `None` unless the certificate is a CA's and the key is its own.
    pub(super) fn from_pem(certificate: &[u8], key: &[u8]) -> Option<Self> {
        let (certificate, key) = (str::from_utf8(certificate).ok()?, str::from_utf8(key).ok()?);
        let (der, pair) = (certificates(certificate.as_bytes()), KeyPair::from_pem(key).ok()?);
        let parsed = parse(der.first()?)?;
        let is_own_key = *parsed.public_key().subject_public_key.data == *pair.der_bytes();
        let can_sign = parsed.is_ca() && Issuer::from_ca_cert_pem(certificate, pair).is_ok();
        (is_own_key && can_sign).then(|| Self {
            certificate: certificate.to_owned(),
            key: key.to_owned(),
            not_before: parsed.validity().not_before.to_datetime().into(),
            not_after: parsed.validity().not_after.to_datetime().into(),
        })
    }

    pub(super) fn bundle(&self) -> CaBundle {
        CaBundle::from_pem(self.certificate.as_bytes())
    }

    /// Whether less than a third of its life is left.
    pub(super) fn is_due(&self, now: SystemTime) -> bool {
        let left = |from| self.not_after.duration_since(from).unwrap_or_default();
        left(now) <= left(self.not_before) / 3
    }

    /// A certificate with a key that never leaves this process. It lasts as long as the CA does.
    pub(super) fn issue<'h>(
        &self,
        hosts: impl IntoIterator<Item = &'h str>,
    ) -> Result<ServingCertificate, rcgen::Error> {
        let names = hosts.into_iter().flat_map(|host| {
            let qualified = host.ends_with(".svc").then(|| format!("{host}.cluster.local"));
            [host.to_owned()].into_iter().chain(qualified)
        });
        let mut params = CertificateParams::new(Vec::from_iter(names))?;
        params.distinguished_name.push(DnType::CommonName, "doorward");
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        (params.not_before, params.not_after) = (self.not_before.into(), self.not_after.into());
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        let key = KeyPair::generate()?;
        let chain = params.signed_by(&key, &issuer)?.pem();
        Ok(ServingCertificate { chain: chain.into(), key: key.serialize_pem().into() })
    }
}

#[cfg(test)]
mod tests {
    use doorward_x509::TrustError;

    use super::*;

    #[test]
    fn a_certificate_is_trusted_only_by_its_ca_for_its_host_and_in_its_time() {
        let now = SystemTime::now();
        let [ca, other, old] =
            [now, now, now - LIFETIME - DAY].map(|at| Authority::generate(at).unwrap());
        for host in ["doorward.doorward.svc", "10.0.0.1", "::1"] {
            let chain = ca.issue([host]).unwrap().chain;
            assert_eq!(ca.bundle().with(&other.bundle()).verify(&chain, host), Ok(()));
            let unknown = other.bundle().verify(&chain, host);
            assert!(matches!(unknown, Err(TrustError::UnknownAuthority(_))), "{unknown:?}");
            assert_eq!(
                ca.bundle().verify(&chain, "a.svc"),
                Err(TrustError::WrongName("a.svc".into()))
            );
        }
        let expired = old.issue(["a.svc"]).unwrap().chain;
        assert_eq!(old.bundle().verify(&expired, "a.svc"), Err(TrustError::OutOfDate));
    }

    #[test]
    fn a_ca_needs_its_own_key() {
        let [ca, other] = [(); 2].map(|()| Authority::generate(SystemTime::now()).unwrap());
        assert!(Authority::from_pem(ca.certificate.as_bytes(), other.key.as_bytes()).is_none());
        let leaf = ca.issue(["a.svc"]).unwrap();
        assert!(Authority::from_pem(&leaf.chain, &leaf.key).is_none());
    }

    #[test]
    fn it_is_due_after_two_years() {
        let now = SystemTime::now();
        let ca = Authority::generate(now).unwrap();
        assert_eq!(
            [0, 729, 730, 5000].map(|days| ca.is_due(now + DAY * days)),
            [false, false, true, true]
        );
    }
}
