//! The user's token and client certificate, renewed as client-go renews them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use http::HeaderValue;
use kube::config::AuthInfo;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;
use tower::BoxError;

use super::kubeconfig::{data_or_file, given};
use super::{ConnectError, exec};

/// Files are read again after this long, and a plugin runs this long before its credentials expire.
const RENEWAL: Duration = Duration::from_secs(60);

/// Credentials are read no more often, even if they are rejected or cannot be renewed.
const MIN_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Credentials {
    pub(super) authorization: Option<HeaderValue>,
    pub(super) identity: Option<Arc<CertifiedKey>>,
    /// `None` if they last until they are rejected.
    renew_at: Option<Instant>,
    is_rejected: AtomicBool,
}

pub(super) struct Provider(Arc<Mutex<State>>);

struct State {
    user: AuthInfo,
    current: Arc<Credentials>,
    last_read: Instant,
}

impl Provider {
    pub(super) async fn new(user: AuthInfo) -> Result<Self, ConnectError> {
        let current = Arc::new(Credentials::read(&user).await?);
        Ok(Self(Arc::new(Mutex::new(State { user, current, last_read: Instant::now() }))))
    }

    pub(super) async fn current(&self) -> Result<Arc<Credentials>, BoxError> {
        let mut state = Arc::clone(&self.0).lock_owned().await;
        if !state.current.need_renewal() || state.last_read.elapsed() < MIN_INTERVAL {
            return Ok(Arc::clone(&state.current));
        }
        // As a task, a slow plugin outlives the request that gives up on it.
        let renewal = tokio::spawn(async move {
            match Credentials::read(&state.user).await {
                Ok(new) => state.current = Arc::new(new),
                Err(error) => {
                    tracing::warn!(%error, "cannot renew the credentials, so the last ones are used")
                }
            }
            state.last_read = Instant::now();
            Arc::clone(&state.current)
        });
        Ok(renewal.await?)
    }
}

impl Credentials {
    pub(super) fn mark_rejected(&self) {
        self.is_rejected.store(true, Relaxed);
    }

    fn need_renewal(&self) -> bool {
        self.is_rejected.load(Relaxed) || self.renew_at.is_some_and(|at| at <= Instant::now())
    }

    async fn read(user: &AuthInfo) -> Result<Self, ConnectError> {
        let inline = given(user.token.as_ref().map(|it| it.expose_secret())).map(str::to_owned);
        let token = match data_or_file(None, user.token_file.as_deref()) {
            Ok(Some(file)) => Some(String::from_utf8_lossy(&file).into_owned()),
            Err(error) if inline.is_none() => return Err(error),
            _ => inline,
        };
        let chain = user.client_certificate_data.as_deref();
        let chain = data_or_file(chain, user.client_certificate.as_deref())?;
        let key = user.client_key_data.as_ref().map(|it| it.expose_secret());
        let key = data_or_file(key, user.client_key.as_deref())?;
        let Some(plugin) = user.exec.as_ref().filter(|_| token.is_none() && chain.is_none()) else {
            return Self::new(token, chain, key, Some(RENEWAL));
        };
        let status = exec::run(plugin).await?;
        let lasts = status.time_left().map(|left| left - RENEWAL.min(left / 2));
        let pem = |text: Option<String>| given(text.as_deref()).map(Vec::from);
        Self::new(
            status.token,
            pem(status.client_certificate_data),
            pem(status.client_key_data),
            lasts,
        )
    }

    fn new(
        token: Option<String>,
        chain: Option<Vec<u8>>,
        key: Option<Vec<u8>>,
        lasts: Option<Duration>,
    ) -> Result<Self, ConnectError> {
        Ok(Self {
            authorization: given(token.as_deref().map(str::trim)).map(bearer).transpose()?,
            identity: chain.map(|chain| identity(&chain, &key.unwrap_or_default())).transpose()?,
            renew_at: lasts.and_then(|lasts| Instant::now().checked_add(lasts)),
            is_rejected: AtomicBool::new(false),
        })
    }
}

fn bearer(token: &str) -> Result<HeaderValue, ConnectError> {
    let invalid =
        |_| ConnectError::Invalid("the token has characters that a header cannot hold".into());
    let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(invalid)?;
    value.set_sensitive(true);
    Ok(value)
}

/// The certificate is left for the API server to judge: rustls cannot parse X.509 version 1.
fn identity(chain: &[u8], key: &[u8]) -> Result<Arc<CertifiedKey>, ConnectError> {
    let invalid = |why: &str| ConnectError::Invalid(format!("the client {why}"));
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain).flatten().collect();
    if chain.is_empty() {
        return Err(invalid("certificate is not in PEM"));
    }
    let key =
        PrivateKeyDer::from_pem_slice(key).map_err(|_| invalid("key is missing, or not in PEM"))?;
    let key = rustls::crypto::ring::sign::any_supported_type(&key);
    let key = key
        .map_err(|_| invalid("key must be RSA of 2,048 to 4,096 bits, P-256, P-384 or Ed25519"))?;
    Ok(Arc::new(CertifiedKey::new(chain, key)))
}
