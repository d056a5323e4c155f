//! Sorts manifests into policies, bindings and state.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_manifest::{Diagnostic, Manifest};
use serde::{Deserialize, Serialize};

use crate::cluster::State;
use crate::formats::{Lowered, front_end};
use crate::{Binding, BoundPolicy, Policy, PolicySet};

/// A kind and a name.
type Key = (&'static str, Arc<str>);

/// A policy or a binding as it was loaded, from which it can be compiled again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The file that it came from.
    pub file: Arc<str>,
    /// The manifest, as JSON.
    pub manifest: Arc<str>,
}

/// Everything that was loaded. Clones share the compiled policies.
#[derive(Clone, Default)]
pub struct Sources {
    /// The policies and bindings.
    lowered: BTreeMap<Key, (Lowered, Record)>,
    /// Fields that the API server requires, and whose documented defaults were assumed.
    assumed: Vec<String>,
    /// The objects that are neither.
    pub state: State,
}

impl Sources {
    /// Adds a policy, a binding or another object. Two policies or bindings of one name are an error.
    pub fn add(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        if self.put(manifest)? {
            let message = "another one of this kind has this name";
            return Err(manifest.error_at(&"metadata.name".into(), message));
        }
        Ok(())
    }

    /// Adds a manifest in place of any of the same name, and tells whether a policy or binding was replaced.
    pub fn put(&mut self, manifest: &Manifest) -> Result<bool, Diagnostic> {
        let Some(front_end) = front_end(manifest)? else {
            return self.state.add(manifest).map(|()| false);
        };
        self.assumed.extend(front_end.assumed.and_then(|field| assumption(manifest, field)));
        let (file, json) = (manifest.file().into(), manifest.value().to_string());
        let lowered = ((front_end.lower)(manifest)?, Record { file, manifest: json.into() });
        let key = (front_end.kind, manifest.text("/metadata/name").into());
        Ok(self.lowered.insert(key, lowered).is_some())
    }

    /// Takes over the policies and bindings that `earlier` had and these lack, if `has_error` holds
    /// for the file that they came from. An error in a file must not delete what was in it.
    pub fn keep_last_good(&mut self, earlier: &Self, has_error: impl Fn(&str) -> bool) {
        for (key, lowered) in earlier.lowered.iter().filter(|(_, (_, it))| has_error(&it.file)) {
            self.lowered.entry(key.clone()).or_insert_with(|| lowered.clone());
        }
    }

    /// What a policy and one of its bindings were compiled from.
    pub fn records(&self, policy: &Policy, binding: &Arc<Binding>) -> Vec<Record> {
        let of_policy = self.lowered.get(&(policy.kind, Arc::clone(&policy.name)));
        let is_binding = |(it, _): &&(Lowered, _)| matches!(it, Lowered::Binding(it, _) if Arc::ptr_eq(it, binding));
        let of_binding = self.lowered.values().find(is_binding);
        of_policy.into_iter().chain(of_binding).map(|(_, record)| record.clone()).collect()
    }

    /// Compiles a record again. Like [`put`](Self::put), it replaces any of the same name.
    pub fn restore(&mut self, Record { file, manifest }: &Record) -> Result<(), Diagnostic> {
        let unreadable = |error: serde_json::Error| Diagnostic::new(&**file, error.to_string());
        let value = serde_json::from_str(manifest).map_err(unreadable)?;
        self.put(&Manifest::from_value(&**file, value)).map(drop)
    }

    /// Whether any policy was loaded, in force or not.
    pub fn has_policies(&self) -> bool {
        self.lowered.values().any(|(lowered, _)| matches!(lowered, Lowered::Policy(_)))
    }

    /// The policies that are in force.
    pub fn policy_set(&self) -> PolicySet {
        PolicySet::new(self.bind().0.into_values().filter(|it| !it.bindings.is_empty()).collect())
    }

    /// What was loaded to no effect, which is seldom meant, and what a cluster would want spelt out.
    pub fn warnings(&self) -> Vec<String> {
        let (policies, dangling) = self.bind();
        let unbound = policies.into_values().filter(|bound| bound.bindings.is_empty());
        let unbound =
            unbound.map(|it| format!("{:?} has no binding, so it is not in force", it.policy));
        unbound.chain(dangling).chain(self.assumed.iter().cloned()).collect()
    }

    /// The policies with their bindings, and a warning for each binding whose policy is missing.
    fn bind(&self) -> (BTreeMap<&Key, BoundPolicy>, Vec<String>) {
        let (mut policies, mut dangling) = (BTreeMap::new(), Vec::new());
        for (key, (lowered, _)) in &self.lowered {
            if let Lowered::Policy(bound) = lowered {
                policies.insert(key, bound.clone());
            }
        }
        for ((kind, name), (lowered, _)) in &self.lowered {
            let Lowered::Binding(binding, policy) = lowered else { continue };
            match policies.get_mut(policy) {
                Some(bound) => bound.bindings.push(Arc::clone(binding)),
                None => dangling
                    .push(format!("{kind} {name:?} is for {:?}, which is not loaded", policy.1)),
            }
        }
        (policies, dangling)
    }
}

fn assumption(manifest: &Manifest, [parent, key, default]: [&str; 3]) -> Option<String> {
    let is_absent = !manifest.value().pointer(parent)?.as_object()?.contains_key(key);
    let place = || format!("{}:{}", manifest.file(), manifest.line().unwrap_or(1));
    is_absent.then(|| format!("{}: a cluster requires `{key}`; {default} is assumed", place()))
}
