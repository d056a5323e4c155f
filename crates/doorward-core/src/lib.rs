//! From a review to a decision and a patch, without I/O.
//!
//! ```text
//! manifests → formats → PolicySet ─┐
//! body → Review ───────────────────┴→ Admission ⇄ Cluster (at once) or Need (the caller fetches)
//!                                         └→ Decision (results) → Response
//! ```
//!
//! Every policy format is lowered to one compiled [`Policy`], and one engine decides for `serve`,
//! `check` and `test`, so they cannot disagree.

pub mod cluster;
mod decision;
mod engine;
pub mod formats;
mod kind;
mod matching;
pub mod names;
mod policy;
mod policy_set;
mod review;
mod selector;
pub mod serializable;
mod sources;
pub mod spec;
pub mod storage;

pub use decision::{
    Cause, Decision, Detail, Details, EXCEPTIONS_KEY, Explanation, Failure, Fault, FaultKind,
    Finding, Named, Outcome, Response, ResultRecord, RuleResult, Skipped, Status, Trace, Violation,
};
pub use engine::{
    Admission, Effort, ObjectHost, Phase, Purpose, Step, TEMPLATE_COPIES, TemplateCopy,
};
pub use kind::{BUILT_IN_GROUPS, KindRef, is_kubernetes_group};
pub use policy::{
    Binding, Check, Exception, Libraries, Library, LookedUpKind, Lookup, NAMESPACE_OBJECT,
    PodTemplates, Policy, Subject, TemplateKind, Validation,
};
pub use policy_set::{BoundPolicy, PolicySet};
pub use review::{
    CLEANUP_KEYS, CONFIDENTIAL_RESOURCES, Defaults, MAX_CLEANUP_KEYS, MAX_CLEANUP_PAIRS,
    OfflineError, OfflineRequest, OfflineReview, Operation, Request, Resource, Review, ReviewError,
    User, is_empty_value,
};
pub use sources::{Compiled, Record, Sources, Written};
