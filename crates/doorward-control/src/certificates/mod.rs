//! The certificate that a replica serves, and the `caBundle` that verifies it.
//!
//! ```text
//! SharedCa or FileReloader ──► bundle ──► (registration writes it) ──► registered ─┐
//!        └──► Resolver: changes the certificate only once the new one is trusted ◄─┘
//! ```

mod authority;
mod files;
mod resolver;
mod rotation;
mod secret;
mod shared;

use std::collections::BTreeSet;
use std::time::Duration;

use doorward_x509::CaBundle;
use tokio::sync::watch;

pub use self::files::{ClientCaReloader, FileError, FileReloader, TlsFiles};
pub use self::resolver::{BundleToRegister, Resolver};
pub use self::shared::SharedCa;

/// The `caBundle` that is really in the webhook configurations.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum RegisteredBundle {
    /// They have not been read yet. No certificate counts as trusted, and no rotation advances.
    #[default]
    Unknown,
    /// No webhook is registered, so no call can fail. Every certificate counts as trusted.
    Nothing,
    /// What every entry trusts. See [`CaBundle::common`].
    Bundle(CaBundle),
}

/// The API server, as the client that must trust the certificate.
#[derive(Clone)]
pub struct ApiServer {
    /// The name or address that it calls: `NAME.NAMESPACE.svc`, or the URL's host without brackets.
    pub host: String,
    /// What else it calls, or did, because the address has changed. Any replica may get those calls.
    pub other_hosts: watch::Receiver<BTreeSet<String>>,
    /// What it trusts.
    pub registered: watch::Receiver<RegisteredBundle>,
}

/// The waits of a rotation. Each is measured on the clock of the replica that waits.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How often the Secret is read.
    pub poll: Duration,
    /// How long every API server gets to load a new CA before its certificates are served.
    pub settle: Duration,
    /// How long a replaced CA stays in the `caBundle`, so that every replica stops using it.
    pub overlap: Duration,
}

impl Timing {
    /// The timing for an overlap. A short one shortens them all.
    pub fn with_overlap(overlap: Duration) -> Self {
        Self {
            poll: (overlap / 10).clamp(Duration::from_millis(50), Duration::from_secs(5)),
            settle: overlap.min(Duration::from_secs(30)),
            overlap,
        }
    }
}
