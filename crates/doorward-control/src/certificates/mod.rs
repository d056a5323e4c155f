//! The certificate that a replica serves, and the `caBundle` that vouches for it.
//!
//! ```text
//! the Secret, or files ──► bundle ──► (registration writes it) ──► registered ─┐
//!          └──► Presenter: changes certificate only once the new one is trusted ◄┘ ──► Tls, trusted
//! ```

mod authority;
mod bundle;
mod files;
mod presenter;
mod rotation;
mod secret;
mod shared;

use std::sync::Arc;
use std::time::Duration;

use doorward_server::{ServingCertificate, Tls, TlsError};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub use self::bundle::{CaBundle, Distrust};
pub use self::files::{FileError, Files, follow_client_ca};
use self::presenter::Presenter;
pub use self::secret::{NAME as SECRET_NAME, ROTATE_ANNOTATION};

/// The `caBundle` that is really in the webhook configurations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Registered {
    /// They have not been read yet. No certificate counts as trusted, and no rotation advances.
    #[default]
    Unknown,
    /// No webhook is registered, so no call can fail. Every certificate counts as trusted.
    Nothing,
    /// What every entry trusts. See [`CaBundle::common`].
    Bundle(CaBundle),
}

/// The API server, as the one who has to trust the certificate.
#[derive(Clone)]
pub struct Audience {
    /// The name or address that it calls: `NAME.NAMESPACE.svc`, or the URL's host without brackets.
    pub host: String,
    /// What it trusts.
    pub registered: watch::Receiver<Registered>,
}

/// Where the replicas keep their CA.
#[derive(Clone)]
pub struct SharedCa {
    /// The cluster.
    pub client: kube::Client,
    /// Where the Secret is kept.
    pub namespace: String,
    /// What the Secret is deleted with.
    pub owner: Option<OwnerReference>,
    /// Whether this replica is the one that rotates.
    pub leader: watch::Receiver<bool>,
}

/// The waits of a rotation. Each is measured on the clock of the replica that waits.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How often the Secret is read.
    pub poll: Duration,
    /// How long a CA is in the `caBundle` before it is served under, for every API server to learn of it.
    pub settle: Duration,
    /// How long a replaced CA stays in the `caBundle`, for every replica to leave it.
    pub overlap: Duration,
}

impl Timing {
    /// The waits that go with an overlap. A short one shortens them all.
    pub fn with_overlap(overlap: Duration) -> Self {
        Self {
            poll: (overlap / 10).clamp(Duration::from_millis(50), Duration::from_secs(5)),
            settle: overlap.min(Duration::from_secs(30)),
            overlap,
        }
    }
}

/// Keeps a [`Tls`] supplied with a certificate, until it is dropped.
pub struct Certificates {
    /// The `caBundle` to register, once it is known.
    pub bundle: watch::Receiver<Option<CaBundle>>,
    /// Whether a certificate is served and the API server would accept it.
    pub trusted: watch::Receiver<bool>,
    _task: Option<AbortOnDropHandle<()>>,
}

impl Certificates {
    /// Serves under the CA in the Secret, making it if need be. Failures are logged and retried.
    pub fn shared(
        ca: SharedCa,
        audience: Audience,
        timing: Timing,
        tls: Arc<Tls>,
        registry: &mut Registry,
    ) -> Self {
        let presenter = Presenter::new(tls, Some(audience), timing, registry);
        let (bundle, trusted) = presenter.subscribe();
        Self { bundle, trusted, _task: spawn(shared::keep(ca, presenter)) }
    }

    /// Serves files, and reloads them as they change. They must be usable now.
    pub fn from_files(
        files: Files,
        audience: Option<Audience>,
        timing: Timing,
        tls: Arc<Tls>,
        registry: &mut Registry,
    ) -> Result<Self, FileError> {
        let presenter = Presenter::new(tls, audience, timing, registry);
        let (bundle, trusted) = presenter.subscribe();
        Ok(Self {
            bundle,
            trusted,
            _task: spawn(files::Follower::start(files, presenter)?.follow()),
        })
    }

    /// Serves one certificate for good, to callers who were told of it in some other way.
    pub fn fixed(
        certificate: &ServingCertificate,
        tls: Arc<Tls>,
        registry: &mut Registry,
    ) -> Result<Self, TlsError> {
        let mut presenter =
            Presenter::new(tls, None, Timing::with_overlap(Duration::ZERO), registry);
        presenter.offer(certificate)?;
        let (bundle, trusted) = presenter.subscribe();
        Ok(Self { bundle, trusted, _task: None })
    }
}

fn spawn(task: impl Future<Output = ()> + Send + 'static) -> Option<AbortOnDropHandle<()>> {
    Some(AbortOnDropHandle::new(tokio::spawn(task)))
}
