//! Whether kube-apiserver would accept a chain.
//!
//! rustls cannot do this: it refuses a CA certificate as the serving one, which many webhooks use.

use std::net::IpAddr;

use jiff::Timestamp;
use x509_parser::prelude::{GeneralName, X509Certificate, X509Version};

use crate::signature::is_signed;
use crate::{CaBundle, certificates, parse};

/// How many certificates of a presented chain are looked at.
const MAX_CHAIN: usize = 6;

/// The time in which a certificate is valid.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Validity {
    pub subject: String,
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    /// The dates of a certificate.
    pub fn of(certificate: &X509Certificate<'_>) -> Self {
        let time = |seconds| Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
        Self {
            subject: certificate.subject().to_string(),
            from: time(certificate.validity().not_before.timestamp()),
            until: time(certificate.validity().not_after.timestamp()),
        }
    }

    /// Whether the certificate is valid at `now`.
    pub fn is_valid_at(&self, now: Timestamp) -> bool {
        (self.from..=self.until).contains(&now)
    }

    /// Orders certificates by how long they will go on working.
    fn rank(&self, now: Timestamp) -> (bool, Timestamp) {
        (self.is_valid_at(now), self.until)
    }
}

/// Why the API server would refuse a certificate.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum TrustError {
    #[error("nothing in the caBundle signed it; its issuer is \"{0}\"")]
    UnknownAuthority(String),
    #[error("its extended key usage lacks serverAuth")]
    WrongUsage,
    #[error("the certificate or its CA has expired, or is not valid yet")]
    OutOfDate,
    #[error("the certificate does not name {0}")]
    WrongName(String),
}

/// What kube-apiserver would make of a presented chain.
#[derive(Debug)]
pub struct Verdict {
    /// Why it is not trusted, whatever its names and dates.
    pub trust_error: Option<TrustError>,
    /// Whether the leaf is its own issuer.
    pub self_signed: bool,
    /// The leaf's names and addresses.
    pub names: Vec<String>,
    /// Whether one of them is the host's.
    pub has_name: bool,
    /// The certificate that expires first on the best path to the bundle.
    pub earliest_expiry: Validity,
}

impl Verdict {
    /// Whether the chain would be accepted at this time.
    pub fn holds_at(&self, now: Timestamp) -> bool {
        self.trust_error.is_none() && self.has_name && self.earliest_expiry.is_valid_at(now)
    }
}

impl CaBundle {
    /// The authority that stays valid the longest: no chain can outlast it.
    pub fn longest_valid(&self, now: Timestamp) -> Option<Validity> {
        self.roots().iter().map(Validity::of).max_by_key(|validity| validity.rank(now))
    }

    /// Whether a chain in PEM, leaf first, leads to this bundle, whatever its names and dates.
    pub fn signed(&self, chain: &[u8]) -> bool {
        !matches!(self.verify(chain, ""), Err(TrustError::UnknownAuthority(_)))
    }

    /// Whether a client with this bundle would accept a chain in PEM from `host` now.
    pub fn verify(&self, chain: &[u8], host: &str) -> Result<(), TrustError> {
        let now = Timestamp::now();
        match self.inspect(&certificates(chain), host, now) {
            None => Err(TrustError::UnknownAuthority(String::new())),
            Some(Verdict { trust_error: Some(error), .. }) => Err(error),
            Some(verdict) if !verdict.earliest_expiry.is_valid_at(now) => {
                Err(TrustError::OutOfDate)
            }
            Some(verdict) if !verdict.has_name => Err(TrustError::WrongName(host.into())),
            Some(_) => Ok(()),
        }
    }

    /// Checks a chain in DER, leaf first. `None` if there is no leaf that can be read.
    pub fn inspect(
        &self,
        chain: &[impl AsRef<[u8]>],
        host: &str,
        now: Timestamp,
    ) -> Option<Verdict> {
        let (leaf, others) = chain.split_first()?;
        let leaf = parse(leaf.as_ref())?;
        let others: Vec<_> =
            others.iter().take(MAX_CHAIN).filter_map(|it| parse(it.as_ref())).collect();
        let path = best_path(&leaf, &others.iter().collect::<Vec<_>>(), &self.roots(), now);
        let unknown =
            path.is_none().then(|| TrustError::UnknownAuthority(leaf.issuer().to_string()));
        let names = names(&leaf);
        Some(Verdict {
            trust_error: unknown.or((!may_serve(&leaf)).then_some(TrustError::WrongUsage)),
            self_signed: leaf.issuer().as_raw() == leaf.subject().as_raw(),
            has_name: names.iter().any(|name| name.covers(host)),
            names: names.into_iter().map(Name::into_text).collect(),
            earliest_expiry: path.unwrap_or_else(|| Validity::of(&leaf)),
        })
    }
}

/// The certificate that expires first on the best path from `child` to a root, if there is a path.
fn best_path(
    child: &X509Certificate<'_>,
    intermediates: &[&X509Certificate<'_>],
    roots: &[X509Certificate<'_>],
    now: Timestamp,
) -> Option<Validity> {
    let own = Validity::of(child);
    if roots.iter().any(|root| root.as_raw() == child.as_raw()) {
        return Some(own);
    }
    let is_parent = |it: &X509Certificate<'_>| may_issue(it, child) && is_signed(child, it);
    let by_root = roots.iter().filter(|root| is_parent(root)).map(Validity::of);
    // Only a root may be of version 1.
    let parents = intermediates.iter().filter(|it| it.is_ca() && is_parent(it));
    let by_intermediate = parents.filter_map(|parent| {
        let rest = intermediates.iter().copied().filter(|c| c.as_raw() != parent.as_raw());
        best_path(parent, &rest.collect::<Vec<_>>(), roots, now)
    });
    let above = by_root.chain(by_intermediate).max_by_key(|validity| validity.rank(now))?;
    Some(std::cmp::min_by_key(own, above, |validity| validity.rank(now)))
}

fn may_issue(parent: &X509Certificate<'_>, child: &X509Certificate<'_>) -> bool {
    child.issuer().as_raw() == parent.subject().as_raw()
        && (parent.is_ca() || parent.version() == X509Version::V1)
        && parent.key_usage().ok().flatten().is_none_or(|usage| usage.value.key_cert_sign())
}

fn may_serve(leaf: &X509Certificate<'_>) -> bool {
    let usage = leaf.extended_key_usage().ok().flatten();
    usage.is_none_or(|usage| usage.value.any || usage.value.server_auth)
}

enum Name {
    Dns(String),
    Ip(IpAddr),
}

impl Name {
    fn covers(&self, host: &str) -> bool {
        match (self, host.parse::<IpAddr>()) {
            (Self::Ip(ip), Ok(host)) => ip.to_canonical() == host.to_canonical(),
            (Self::Dns(name), Err(_)) => {
                let host = host.trim_end_matches('.');
                match (name.strip_prefix("*."), host.split_once('.')) {
                    (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest),
                    _ => name.eq_ignore_ascii_case(host),
                }
            }
            _ => false,
        }
    }

    fn into_text(self) -> String {
        match self {
            Self::Dns(name) => name,
            Self::Ip(ip) => ip.to_string(),
        }
    }
}

/// The subject alternative names. Go ignores the common name.
fn names(leaf: &X509Certificate<'_>) -> Vec<Name> {
    let extension = leaf.subject_alternative_name().ok().flatten();
    let names = extension.iter().flat_map(|extension| &extension.value.general_names);
    names
        .filter_map(|name| match *name {
            GeneralName::DNSName(name) => Some(Name::Dns(name.to_owned())),
            GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(bytes)
                .map(IpAddr::from)
                .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
                .ok()
                .map(Name::Ip),
            _ => None,
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use rcgen::{
        BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose,
        IsCa, KeyPair, date_time_ymd,
    };

    use super::*;

    type Issued = CertifiedIssuer<'static, KeyPair>;
    const HOST: &str = "hook.team.svc";

    fn issue(name: &str, by: Option<&Issued>, change: impl Fn(&mut CertificateParams)) -> Issued {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.distinguished_name.push(DnType::CommonName, name);
        change(&mut params);
        let key = KeyPair::generate().unwrap();
        match by {
            Some(issuer) => CertifiedIssuer::signed_by(params, key, issuer).unwrap(),
            None => CertifiedIssuer::self_signed(params, key).unwrap(),
        }
    }

    fn authority(params: &mut CertificateParams) {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }

    fn inspect(bundle: &[&Issued], chain: &[&Issued]) -> Verdict {
        let pem: String = bundle.iter().map(|root| format!("# a note\r\n{}", root.pem())).collect();
        let chain: Vec<_> = chain.iter().map(|certificate| certificate.der().to_vec()).collect();
        CaBundle::from_pem(pem.as_bytes()).inspect(&chain, HOST, Timestamp::now()).unwrap()
    }

    #[test]
    fn a_certificate_in_the_bundle_may_serve_whether_or_not_it_is_an_authority() {
        for own in [issue(HOST, None, authority), issue(HOST, None, |_| {})] {
            let verdict = inspect(&[&own], &[&own]);
            assert!(verdict.trust_error.is_none() && verdict.has_name, "{verdict:?}");
        }
    }

    #[test]
    fn a_chain_needs_its_intermediate_and_the_very_key_that_signed_it() {
        let root = issue("root", None, authority);
        let middle = issue("middle", Some(&root), authority);
        let leaf = issue(HOST, Some(&middle), |_| {});
        assert_eq!(inspect(&[&root], &[&leaf, &middle, &root]).trust_error, None);
        assert_eq!(inspect(&[&middle], &[&leaf]).trust_error, None);
        assert!(inspect(&[&root], &[&leaf]).trust_error.is_some());
        let same_name = issue("root", None, authority);
        assert!(inspect(&[&same_name], &[&leaf, &middle, &root]).trust_error.is_some());
    }

    #[test]
    fn only_an_authority_signs_and_only_a_server_serves() {
        let plain = issue("plain", None, |_| {});
        assert!(inspect(&[&plain], &[&issue(HOST, Some(&plain), |_| {})]).trust_error.is_some());
        let client = issue(HOST, None, |params| {
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        });
        assert!(
            inspect(&[&client], &[&client]).trust_error.unwrap().to_string().contains("serverAuth")
        );
    }

    #[test]
    fn an_expired_authority_matters_only_if_it_is_on_the_path() {
        let old = issue("old", None, |params| {
            authority(params);
            params.not_after = date_time_ymd(2020, 1, 1);
        });
        let new = issue("new", None, authority);
        let valid = |signer| {
            let leaf = issue(HOST, Some(signer), |_| {});
            inspect(&[&old, &new], &[&leaf]).earliest_expiry.is_valid_at(Timestamp::now())
        };
        assert!(valid(&new));
        assert!(!valid(&old));
    }

    #[test]
    fn a_key_of_another_type_cannot_have_signed() {
        let leaf = issue(HOST, Some(&issue("root", None, authority)), |_| {});
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "root");
        authority(&mut params);
        let key = KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap();
        let other_key_type = CertifiedIssuer::self_signed(params, key).unwrap();
        assert!(inspect(&[&other_key_type], &[&leaf]).trust_error.is_some());
        assert!(!CaBundle::from_pem(other_key_type.pem().as_bytes()).signed(leaf.pem().as_bytes()));
    }

    #[test]
    fn neither_sha_1_nor_an_intermediate_of_version_1_is_trusted() {
        let bundle = CaBundle::from_pem(include_bytes!("../testdata/root.pem"));
        assert!(bundle.signed(include_bytes!("../testdata/sha256.pem")));
        assert!(!bundle.signed(include_bytes!("../testdata/sha1.pem")));
        assert!(!bundle.signed(include_bytes!("../testdata/by-version-1.pem")));
    }

    #[test]
    fn a_wildcard_stands_for_one_label() {
        let covers = |name: &str| Name::Dns(name.to_owned()).covers(HOST);
        assert!(covers("*.team.svc") && covers("HOOK.team.svc"));
        assert!(!covers("*.svc") && !covers("hook.team.svc.cluster.local"));
        assert!(!Name::Dns("127.0.0.1".to_owned()).covers("127.0.0.1"));
    }
}
