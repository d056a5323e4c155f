//! The HTTPS edge: limits, deadlines, draining and metrics.

mod body;
mod connections;
mod deadline;
mod lifecycle;
mod metrics;
mod operations;
mod places;
mod reply;
mod router;
mod tls;
mod webhook;

pub use body::MAX_BODY_BYTES;
pub use lifecycle::Lifecycle;
pub use operations::Operations;
pub use router::{Known, Router};
pub use tls::{ServingCertificate, Tls, TlsError};
pub use webhook::Webhook;
