//! A policy that is in force, and the name that webhook entries have for it.

use std::sync::{Arc, OnceLock};

use doorward_core::{Binding, BoundPolicy, Exception, Phase, Policy, PolicySet};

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
    /// The exceptions that it is planned with.
    pub exceptions: Vec<Arc<Exception>>,
    /// Only the leader needs these, and making them compiles every expression again.
    phases: OnceLock<Vec<PolicyPhase>>,
}

impl ActivePolicy {
    /// The policies that were loaded from files.
    pub fn from_files(policies: &PolicySet) -> Vec<Arc<Self>> {
        let mut all = Vec::new();
        for BoundPolicy { policy, bindings, exceptions, .. } in policies.policies() {
            all.extend(bindings.iter().map(|binding| {
                let origin = match &*binding.name {
                    "" => FILE.into(),
                    name => format!("{}-{}", binding.tag, short_digest(name)).into(),
                };
                let id = PolicyId { name: Arc::clone(&policy.name), origin };
                Self::new(
                    Member { id, generation: 0, digest: None },
                    policy,
                    binding,
                    exceptions.clone(),
                )
            }));
        }
        all
    }

    /// A policy that entries name as `member`.
    pub fn new(
        member: Member,
        policy: &Arc<Policy>,
        binding: &Arc<Binding>,
        exceptions: Vec<Arc<Exception>>,
    ) -> Arc<Self> {
        let (policy, binding) = (Arc::clone(policy), Arc::clone(binding));
        Arc::new(Self { member, policy, binding, exceptions, phases: OnceLock::new() })
    }

    /// The form that the engine runs.
    pub fn bound(&self) -> BoundPolicy {
        let bound = BoundPolicy::new(Arc::clone(&self.policy), vec![Arc::clone(&self.binding)]);
        BoundPolicy { exceptions: self.exceptions.clone(), ..bound }
    }

    /// The same policy, with those of `all` that are for it in place of its exceptions.
    pub fn with_exceptions(self: &Arc<Self>, all: &[Arc<Exception>]) -> Arc<Self> {
        let exceptions = self.bound().with_exceptions(all).exceptions;
        match exceptions.iter().map(Arc::as_ptr).eq(self.exceptions.iter().map(Arc::as_ptr)) {
            true => Arc::clone(self),
            false => Self::new(self.member.clone(), &self.policy, &self.binding, exceptions),
        }
    }

    /// What it does in each phase in which it acts. The first call compiles, and so may block.
    pub fn phases(&self) -> &[PolicyPhase] {
        let phases = Phase::ALL.into_iter().filter(|&phase| self.policy.acts_in(phase));
        self.phases.get_or_init(|| phases.map(|phase| PolicyPhase::new(self, phase)).collect())
    }
}
