//! What keeps a cluster in line with the policies: registration, placement, certificates and status.
//!
//! Every decision is a pure function of desired state, observed state and the time. `reconciler` puts
//! them in order on the leader, and reaches the cluster only through `Api`, so that the simulation
//! runs the same code.
//!
//! ```text
//! Policies ─► Reconciler ─► the cluster ─► Observer ─► certificates ─► caBundle ─► Reconciler
//!    └──► Membership ─► a Lease for each replica ─► Reconciler
//! ```

mod api;
mod canary;
mod capabilities;
pub mod certificates;
pub mod crd;
mod exceptions;
mod inventory;
mod json;
mod metrics;
mod objects;
mod observer;
mod ownership;
mod placement;
mod policies;
mod reachability;
mod reconciler;
mod registration;
mod replicas;
#[cfg(test)]
mod simulation;
mod status;
mod stored_files;
mod token;
mod wait;

pub use capabilities::capabilities;
pub use exceptions::Exceptions;
pub use inventory::{Answer, Answers, Inventory};
pub use metrics::Metrics;
pub use objects::{Listed, OwnObjects, instance_of, list_own};
pub use observer::Observer;
pub use ownership::{Owner, follow_owner};
pub use placement::Snapshots;
pub use policies::{Caches, Files, Policies, PolicyObject, PolicyVersion};
pub use reconciler::{Inputs, Reconciler, create_namespace, missing_permission};
pub use registration::{Observed, Registration, Target};
pub use replicas::{Awaited, Membership, Replicas, SILENCE, is_current};
pub use status::{Audit, Audits, TypeCheck, TypeChecks};
pub use stored_files::{STORED_FILES_TIMEOUT, read_sources, read_versions};
pub use token::{TokenKey, keep_token_key, without_token};
pub use wait::AwaitedPolicies;
