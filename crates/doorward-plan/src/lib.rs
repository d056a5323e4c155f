//! From policies to what the API server should be told. Nothing here does I/O.
//!
//! ```text
//! ActivePolicy ── PolicyPhase ── Location ──┬─ Placed: an admission policy and its bindings
//!                                           ├─ Entry: a webhook of its own, with a precheck
//!                                           └─ Entry: a webhook, shared with policies like it
//! ```

mod active;
mod cleanups;
mod conditions;
mod entries;
mod exceptions;
mod exemption;
mod fallback;
mod instance;
mod lifelines;
mod match_conditions;
mod mutations;
pub mod names;
mod order;
mod overrides;
mod permissions;
mod phase;
mod placed;
mod portable;
mod precheck;
mod rendered;
mod requests;
mod route;
pub mod rules;
mod summary;
mod templates;
mod tenants;

use doorward_core::Phase;

pub use self::active::ActivePolicy;
pub use self::entries::{Entry, entries, fallback_entries, precheck_entries, template_entries};
pub use self::exemption::{Exemption, Lifelines};
pub use self::instance::Instance;
pub use self::lifelines::{
    is_never_sent, namespace_names as lifeline_namespaces, namespaces_left_out,
    selects_only_lifelines,
};
pub use self::order::locations;
pub use self::permissions::{AuditRule, Permission, permissions};
pub use self::phase::PolicyPhase;
pub use self::placed::{Location, Placed};
pub use self::precheck::{PRECHECK, PrecheckCondition, SnapshotError};
pub use self::rendered::Renderer;
pub use self::route::{
    CANARY_ANSWER, CANARY_PATH, MAX_PATH_BYTES, Member, OWN_OBJECTS_PATH, PolicyId, Route,
};
pub use self::summary::{Plan, pruned};

/// The warning for a cluster that has no `matchConditions`.
pub const WEAKER_PROTECTIONS: &str = "this cluster has no webhook matchConditions (Kubernetes 1.28) \
    and no admission policies (1.30), so every policy needs a running replica; exempt callers, \
    excluded resources and the removal of finalizers wait on the webhook; so do the API server's \
    own writes, the deletion of the chart's objects, and Doorward's own writes under \
    includeLifelines; the entries for namespaces with generateName fail open; and a wildcard \
    covers a new API group only after some seconds";

/// Why a policy can run nowhere.
pub const MATCHES_NOTHING: &str = "no request is left for it: lifelines are left out unless \
    includeLifelines is true, doorward.dev and admissionregistration.k8s.io always are, and a \
    DELETE cannot be mutated";

/// The cluster that a plan is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetCluster {
    /// The Doorward that registers.
    pub instance: Instance,
    /// The other instances in the cluster. Only a named instance looks for them.
    pub other_instances: Vec<Instance>,
    /// The minor version of its Kubernetes, such as 34.
    pub minor: u32,
    /// The API groups that take writes and that another API server may serve, through aggregation.
    pub aggregated_groups: Vec<String>,
    /// How lifelines can be kept out of a wildcard.
    pub filter: Filter,
    /// The API version in which it serves ValidatingAdmissionPolicy.
    pub validating_policies: Option<&'static str>,
    /// The API version in which it serves MutatingAdmissionPolicy.
    pub mutating_policies: Option<&'static str>,
}

/// How finely a webhook's requests can be chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    /// By `matchConditions`.
    Conditions,
    /// By rules alone, so a wildcard is expanded to these API groups.
    Rules(Vec<String>),
}

impl TargetCluster {
    /// A cluster that has every feature.
    pub fn newest(instance: Instance) -> Self {
        Self {
            instance,
            other_instances: Vec::new(),
            minor: 34,
            aggregated_groups: Vec::new(),
            filter: Filter::Conditions,
            validating_policies: Some("v1"),
            mutating_policies: Some("v1beta1"),
        }
    }

    /// The API version in which it serves the admission policies of a phase.
    pub fn policy_version(&self, phase: Phase) -> Option<&'static str> {
        match phase {
            Phase::Mutate => self.mutating_policies,
            Phase::Validate => self.validating_policies,
        }
    }
}

/// `Mutating` or `Validating`, the prefix of Kubernetes' kinds for a phase.
pub fn kind_prefix(phase: Phase) -> &'static str {
    match phase {
        Phase::Mutate => "Mutating",
        Phase::Validate => "Validating",
    }
}
