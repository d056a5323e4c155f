//! The reconcilers: registration, placement, certificates and status.
//!
//! `registration`, `placement` and `status` are pure: they turn desired state, observed state and the
//! time into writes. `reconciler` does the reading and writing around them, on the leader.
//!
//! ```text
//! Policies ─► Reconciler ─► the cluster ─► Observer ─► certificates ─► caBundle ─► Reconciler
//! ```

mod capabilities;
pub mod certificates;
pub mod crd;
mod json;
mod metrics;
mod observer;
mod placement;
mod policies;
mod reconciler;
mod registration;
mod status;

pub use capabilities::capabilities;
pub use metrics::Metrics;
pub use observer::Observer;
pub use policies::{Policies, PolicyObject};
pub use reconciler::{Inputs, Reconciler, create_namespace};
pub use registration::{Observed, Registration, Target};
