//! From policies to what the API server should be told. Nothing here does I/O.
//!
//! ```text
//! InForce ── Part, one for each phase ──┬─ placed: an admission policy and its binding
//!                                       └─ entries: grouped with its like into a webhook Entry
//! ```

mod conditions;
mod entries;
mod lifelines;
mod mutations;
mod part;
mod placed;
mod portable;
mod rights;
mod rules;

use doorward_core::Phase;

pub use self::entries::{Entry, entries};
pub(crate) use self::part::is_admission_policy;
pub use self::part::{InForce, Part};
pub use self::placed::Placed;
pub use self::rights::{Right, rights};

/// What is said of a cluster that has no `matchConditions`.
pub const WEAKER_PROTECTIONS: &str = "this cluster has no webhook matchConditions (Kubernetes 1.28) \
    and no admission policies (1.30), so every policy needs a running replica; exempt callers, \
    excluded resources and the removal of finalizers wait on the webhook; so do Doorward's own \
    writes under includeLifelines; and a wildcard covers a new API group only after some seconds";

/// Why a policy can run nowhere.
pub const MATCHES_NOTHING: &str = "no request is left for it: lifelines are left out unless \
    includeLifelines is true, doorward.dev always is, and a DELETE cannot be mutated";

/// The cluster that a plan is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// Doorward's namespace.
    pub namespace: String,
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
    /// By rules alone, so a wildcard is spelt out as these API groups.
    Rules(Vec<String>),
}

impl Site {
    /// A cluster that has every feature.
    pub fn newest(namespace: String) -> Self {
        Self {
            namespace,
            filter: Filter::Conditions,
            validating_policies: Some("v1"),
            mutating_policies: Some("v1beta1"),
        }
    }

    pub(crate) fn policy_version(&self, phase: Phase) -> Option<&'static str> {
        match phase {
            Phase::Mutate => self.mutating_policies,
            Phase::Validate => self.validating_policies,
        }
    }
}

/// How the names of Kubernetes' kinds for a phase begin.
pub fn kind_prefix(phase: Phase) -> &'static str {
    match phase {
        Phase::Mutate => "Mutating",
        Phase::Validate => "Validating",
    }
}
