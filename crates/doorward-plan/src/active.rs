//! A policy that is in force, and the name that webhook entries have for it.

use std::sync::{Arc, OnceLock};

use doorward_core::{Binding, BoundPolicy, Phase, Policy, PolicySet};

use crate::names::short_digest;
use crate::route::FILE;
use crate::{Member, PolicyId, PolicyPhase};

/// A policy with one of its bindings.
pub struct ActivePolicy {
    /// How entries' paths name it.
    pub member: Member,
    /// The policy.
    pub policy: Arc<Policy>,
    /// The binding.
    pub binding: Arc<Binding>,
    /// Only the leader needs these, and making them compiles every expression again.
    phases: OnceLock<Vec<PolicyPhase>>,
}

impl ActivePolicy {
    /// The policies that were loaded from files.
    pub fn from_files(policies: &PolicySet) -> Vec<Arc<Self>> {
        let mut all = Vec::new();
        for BoundPolicy { policy, bindings } in policies.policies() {
            all.extend(bindings.iter().map(|binding| {
                let origin = match &*binding.name {
                    "" => FILE.into(),
                    name => format!("{}-{}", binding.tag, short_digest(name)).into(),
                };
                let id = PolicyId { name: Arc::clone(&policy.name), origin };
                Self::new(Member { id, generation: 0, digest: None }, policy, binding)
            }));
        }
        all
    }

    /// A policy that entries name as `member`.
    pub fn new(member: Member, policy: &Arc<Policy>, binding: &Arc<Binding>) -> Arc<Self> {
        let (policy, binding) = (Arc::clone(policy), Arc::clone(binding));
        Arc::new(Self { member, policy, binding, phases: OnceLock::new() })
    }

    /// The form that the engine runs.
    pub fn bound(&self) -> BoundPolicy {
        BoundPolicy { policy: Arc::clone(&self.policy), bindings: vec![Arc::clone(&self.binding)] }
    }

    /// What it does in each phase in which it acts. The first call compiles, and so may block.
    pub fn phases(&self) -> &[PolicyPhase] {
        let phases = Phase::ALL.into_iter().filter(|&phase| self.policy.acts_in(phase));
        self.phases.get_or_init(|| phases.map(|phase| PolicyPhase::new(self, phase)).collect())
    }
}
