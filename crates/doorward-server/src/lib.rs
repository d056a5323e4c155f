//! The HTTPS server: limits, deadlines, draining and health. It knows a [`Handler`], and nothing of
//! clusters or policies.

mod body;
mod connections;
mod deadline;
mod lifecycle;
mod limiter;
mod linger;
mod operations;
mod rejection;
mod reply;
mod tls;
mod webhook;

pub use connections::listen;
pub use deadline::Deadline;
pub use lifecycle::Lifecycle;
pub use operations::Operations;
pub use rejection::Rejection;
pub use tls::Tls;
pub use webhook::{Handler, Webhook};
