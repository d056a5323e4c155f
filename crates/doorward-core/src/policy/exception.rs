//! A compiled `AdmissionException`.

use std::sync::Arc;

use doorward_cel::Variable;
use jiff::Timestamp;

use super::{Policy, Subject};
use crate::spec::{ExceptedPolicy, LabelSelector, RuleName};

/// An exception whose expressions all compiled. An empty list or selector is one that was not given.
#[derive(Debug)]
#[expect(missing_docs, reason = "the fields are those of `ExceptionSpec`")]
pub struct Exception {
    pub name: Arc<str>,
    pub policies: Vec<ExceptedPolicy>,
    pub namespaces: Vec<String>,
    pub names: Vec<String>,
    /// Even an empty one leaves cluster-scoped objects out.
    pub namespace_selector: Option<LabelSelector>,
    pub object_selector: LabelSelector,
    pub conditions: Vec<Variable>,
    pub expires: Option<Timestamp>,
    pub reason: String,
    /// What the conditions depend on.
    pub(crate) subject: Subject,
}

impl Exception {
    /// Whether it has ended by `now`.
    pub fn is_expired(&self, now: Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    /// Whether it spares objects from all of a policy, or from one of its rules.
    pub fn is_for(&self, policy: &Policy) -> bool {
        self.covers_whole(policy)
            || self.entries(policy).next().is_some()
                && (0..policy.validations.len()).any(|rule| self.covers(policy, rule))
    }

    /// Whether it spares objects from all of a policy, its mutations too.
    pub fn covers_whole(&self, policy: &Policy) -> bool {
        self.entries(policy).any(|entry| entry.rules.is_none())
    }

    /// Whether it spares objects from the validation at this position.
    pub fn covers(&self, policy: &Policy, rule: usize) -> bool {
        let is_named =
            |names: &Vec<RuleName>| names.iter().any(|name| policy.position_of(name) == Some(rule));
        self.entries(policy).any(|entry| entry.rules.as_ref().is_none_or(is_named))
    }

    fn entries(&self, policy: &Policy) -> impl Iterator<Item = &ExceptedPolicy> {
        self.policies.iter().filter(|entry| *entry.name == *policy.name)
    }
}
