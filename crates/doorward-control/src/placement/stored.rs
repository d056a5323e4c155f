//! The admission policies and bindings that Doorward has stored for one phase.

use std::collections::{BTreeMap, BTreeSet};

use doorward_plan::{Placed, pruned};
use serde_json::{Value, json};

use crate::json::{at, set, text};

/// The objects by name, as they were listed.
#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) policies: BTreeMap<String, Value>,
    pub(crate) bindings: BTreeMap<String, Value>,
    /// The name of the policy that shows whether the API server runs policies at all.
    pub(crate) canary: String,
}

/// The writes for one placed policy, in their order.
#[derive(Debug, Default)]
pub(crate) struct Write {
    pub(crate) policy: Option<Value>,
    pub(crate) bindings: Vec<Value>,
    /// The names of the bindings that those replace.
    pub(crate) obsolete: Vec<String>,
}

impl Stored {
    /// The names of the policies that were listed, or that a binding is for, but for the canary's.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let bound = self.bindings.values().map(policy_name);
        let all = BTreeSet::from_iter(self.policies.keys().map(String::as_str).chain(bound));
        all.into_iter().filter(|name| *name != self.canary)
    }

    /// The names of a policy's bindings.
    pub(crate) fn bindings_of(&self, policy: &str) -> impl Iterator<Item = &String> {
        self.bindings
            .iter()
            .filter(move |(_, binding)| policy_name(binding) == policy)
            .map(|(name, _)| name)
    }

    pub(crate) fn has_canary(&self) -> bool {
        self.policies.contains_key(&self.canary) || self.bindings.contains_key(&self.canary)
    }

    pub(crate) fn has_whole_canary(&self) -> bool {
        self.policies.contains_key(&self.canary) && self.bindings.contains_key(&self.canary)
    }

    /// What to write so that the stored objects are as planned, if they are not.
    pub(crate) fn write_for(&self, placed: &Placed, owner: &Value) -> Option<Write> {
        let policy = change(&self.policies, &placed.policy, owner);
        let bindings = Vec::from_iter(
            placed.bindings.iter().filter_map(|it| change(&self.bindings, it, owner)),
        );
        let is_planned =
            |name: &str| placed.bindings.iter().any(|it| text(it, "/metadata/name") == name);
        let obsolete =
            Vec::from_iter(self.bindings_of(&placed.name).filter(|it| !is_planned(it)).cloned());
        (policy.is_some() || bindings.len() + obsolete.len() > 0).then_some(Write {
            policy,
            bindings,
            obsolete,
        })
    }
}

fn policy_name(binding: &Value) -> &str {
    binding.get("spec").and_then(|it| it.get("policyName")?.as_str()).unwrap_or_default()
}

fn change(stored: &BTreeMap<String, Value>, desired: &Value, owner: &Value) -> Option<Value> {
    let (mut next, owners) = (pruned(desired), json!([owner]));
    if let Some(stored) = stored.get(text(desired, "/metadata/name")) {
        let is_owned = *at(stored, "/metadata/ownerReferences") == owners;
        if is_owned && pruned(at(stored, "/spec")) == *at(&next, "/spec") {
            return None;
        }
        set(&mut next, &["metadata"], at(stored, "/metadata").clone());
    }
    set(&mut next, &["metadata", "ownerReferences"], owners);
    Some(next)
}
