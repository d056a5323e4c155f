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
    /// The names of the bindings, by that of their policy.
    bound: BTreeMap<String, Vec<String>>,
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
    pub(crate) fn new(policies: Vec<Value>, bindings: Vec<Value>, canary: String) -> Self {
        let name = |object: &Value| text(object, "/metadata/name").to_owned();
        let mut bound = BTreeMap::<_, Vec<_>>::new();
        for it in &bindings {
            bound.entry(text(it, "/spec/policyName").to_owned()).or_default().push(name(it));
        }
        let [policies, bindings] =
            [policies, bindings].map(|all| all.into_iter().map(|it| (name(&it), it)).collect());
        Self { policies, bindings, canary, bound }
    }

    /// The names of the policies that were listed, or that a binding is for, but for the canary's.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let all = BTreeSet::from_iter(self.policies.keys().chain(self.bound.keys()));
        all.into_iter().map(String::as_str).filter(|name| *name != self.canary)
    }

    /// The names of a policy's bindings.
    pub(crate) fn bindings_of(&self, policy: &str) -> impl Iterator<Item = &String> {
        self.bound.get(policy).into_iter().flatten()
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
