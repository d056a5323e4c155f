//! What Doorward writes to a cluster: registration, placement, certificates and status.
//!
//! ```text
//! files, AdmissionPolicy objects ─► policies ─► the server's Router              every replica
//!                                      │
//!                                      └─► plan (pure) ─► register ─► the cluster   the leader
//!                     certificates ──── caBundle ────────────┘            │
//!                           └──────────────── observer ◄──────────────────┘     every replica
//! ```

mod api;
pub mod certificates;
pub mod crd;
mod follow;
mod home;
pub mod lease;
mod metrics;
mod observer;
mod policies;
mod register;
mod replica;

pub use api::ApiError;
pub use register::{Registration, Target, survey};
pub use replica::{Replica, Wiring};
