//! From a review to a decision and a patch, without I/O.
//!
//! ```text
//! manifests → Sources → PolicySet ─┐
//! body → Review ───────────────────┴→ Admission ⇄ Cluster (at once) or Need (the caller fetches)
//!                                         └→ Decision → AdmissionReview response
//! ```
//!
//! Every kind of policy is lowered to one compiled [`Policy`], and one engine decides for `serve`,
//! `check` and `test`, so they cannot disagree.

mod answer;
pub mod cluster;
mod engine;
mod kind;
mod matching;
pub mod names;
mod policy;
mod policy_set;
mod review;
mod selector;
mod sources;
pub mod spec;
pub mod storage;

pub use answer::{
    Cause, Decision, Details, Fault, FaultKind, Finding, Outcome, Status, Unavailable, Verdict,
    Violation,
};
pub use engine::{Admission, Effort, ObjectHost, Phase, Step, TEMPLATE_COPIES, TemplateCopy};
pub use kind::KindRef;
pub use policy::{Binding, Policy, PolicyKind};
pub use policy_set::{BoundPolicy, PolicySet};
pub use review::{
    CONFIDENTIAL_RESOURCES, OfflineError, OfflineRequest, Operation, Request, Resource, Review,
    ReviewError, User,
};
pub use sources::{Sources, is_policy};
