//! The admission policies and bindings that Doorward has stored for one phase.

use std::collections::BTreeMap;

use doorward_plan::{Placed, pruned};
use serde_json::{Value, json};

use crate::json::{at, set, text};

/// The name of the policy that shows whether the API server runs policies at all.
pub(crate) const CANARY_POLICY: &str = "doorward.canary";

/// The objects by name, as they were listed.
#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) policies: BTreeMap<String, Value>,
    pub(crate) bindings: BTreeMap<String, Value>,
}

/// The objects to write for one placed policy. The policy goes first.
#[derive(Debug, Default)]
pub(crate) struct Write {
    pub(crate) policy: Option<Value>,
    pub(crate) binding: Option<Value>,
}

impl Stored {
    /// The names under which a policy or a binding was listed, but for the canary's.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let orphans = self.bindings.keys().filter(|name| !self.policies.contains_key(*name));
        self.policies
            .keys()
            .chain(orphans)
            .map(String::as_str)
            .filter(|name| *name != CANARY_POLICY)
    }

    pub(crate) fn has_canary(&self) -> bool {
        self.policies.contains_key(CANARY_POLICY) || self.bindings.contains_key(CANARY_POLICY)
    }

    pub(crate) fn has_whole_canary(&self) -> bool {
        self.policies.contains_key(CANARY_POLICY) && self.bindings.contains_key(CANARY_POLICY)
    }

    /// What to write so that the stored objects are as planned, if they are not.
    pub(crate) fn write_for(&self, placed: &Placed, owner: &Value) -> Option<Write> {
        let policy = change(&self.policies, &placed.policy, owner);
        let binding = change(&self.bindings, &placed.binding, owner);
        (policy.is_some() || binding.is_some()).then_some(Write { policy, binding })
    }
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
