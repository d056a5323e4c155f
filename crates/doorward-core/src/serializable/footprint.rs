//! What a decision has read of the Serializable lookups, and which policies rely on that.

use std::sync::Arc;

use super::Read;
use crate::decision::Effect;
use crate::spec::FailurePolicy;
use crate::{Binding, Decision, Failure, Finding, Policy, RuleResult};

/// It is empty unless the admission was [serialized](crate::Admission::serialized).
#[derive(Debug, Default)]
pub struct Footprint {
    /// The reads.
    pub reads: Vec<Read>,
    pub(crate) participants: Vec<Participant>,
}

/// A policy that has Serializable lookups, and could have denied the request.
#[derive(Debug)]
pub(crate) struct Participant {
    pub(crate) position: usize,
    pub(crate) policy: Arc<Policy>,
    pub(crate) binding: Arc<Binding>,
}

impl Footprint {
    /// Whether the verdict holds only once the ledger has confirmed it.
    pub fn needs_ledger(&self) -> bool {
        !self.participants.is_empty()
    }
}

impl Decision {
    /// Makes unavailable each policy whose verdict needed the ledger. `why` follows the policy's name.
    pub fn fail_for_ledger(&mut self, why: &str) {
        self.fail_participants(why, |_| true);
    }

    /// The same where there can be no ledger. A lookup that is Serializable only by default is then Cached.
    pub fn fail_without_ledger(&mut self, why: &str) {
        self.fail_participants(why, |it| it.serializable_lookups().any(|it| it.is_explicit));
    }

    fn fail_participants(&mut self, why: &str, fails: impl Fn(&Policy) -> bool) {
        let participants = std::mem::take(&mut self.footprint.participants);
        for Participant { position, policy, binding } in participants {
            if !fails(&policy) {
                continue;
            }
            let result = RuleResult {
                effect: match policy.failure_policy {
                    FailurePolicy::Fail => Effect::Refuse,
                    FailurePolicy::Ignore => Effect::Warn,
                },
                policy,
                binding,
                validation: None,
                finding: Finding::Failure(Failure::Unavailable(why.to_owned())),
                actions: Vec::new(),
            };
            for (_, outcome) in self.outcomes.iter_mut().filter(|it| it.0 == position) {
                *outcome = result.outcome().max(*outcome);
            }
            self.results.push(result);
        }
    }
}
