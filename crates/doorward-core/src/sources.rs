//! Sorts manifests into policies, bindings and state.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_manifest::{Diagnostic, Manifest};
use serde::{Deserialize, Serialize};

use crate::cluster::State;
use crate::formats::{Lowered, front_end, unknown_policy};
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

/// What a manifest was loaded as.
pub enum Written {
    /// A policy with its bindings, of which there may be none.
    Policy(BoundPolicy),
    /// A binding.
    Binding {
        /// Its `policyName`.
        policy_name: Arc<str>,
        /// That policy, if it was loaded.
        policy: Option<Arc<Policy>>,
    },
}

/// A manifest, compiled if it is a policy or a binding.
pub struct Compiled {
    manifest: Manifest,
    lowered: Option<(&'static str, Lowered)>,
}

impl Compiled {
    /// The error is in the policy or the binding.
    pub fn new(manifest: Manifest) -> Result<Self, Diagnostic> {
        let lowered = match front_end(&manifest)? {
            Some(front_end) => Some((front_end.kind, (front_end.lower)(&manifest)?)),
            None => None,
        };
        Ok(Self { manifest, lowered })
    }
}

/// Everything that was loaded. Clones share the compiled policies.
#[derive(Clone, Default)]
pub struct Sources {
    /// The policies and bindings.
    lowered: BTreeMap<Key, (Lowered, Manifest)>,
    /// The objects that are neither.
    pub state: State,
}

impl Sources {
    /// Adds a policy, a binding or another object. Two policies or bindings of one name are an error, and
    /// so is what looks like a policy and would not run.
    pub fn add(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        self.add_compiled(Compiled::new(manifest.clone())?)
    }

    /// The second half of [`add`](Self::add), for a manifest that was compiled on another thread.
    pub fn add_compiled(&mut self, compiled: Compiled) -> Result<(), Diagnostic> {
        let manifest = compiled.manifest.clone();
        if compiled.lowered.is_none() {
            unknown_policy(&manifest).map_or(Ok(()), Err)?;
        }
        if self.insert(compiled)? {
            let message = "another one of this kind has this name";
            return Err(manifest.error_at(&"metadata.name".into(), message));
        }
        Ok(())
    }

    /// Adds a manifest in place of any of the same name, and tells whether a policy or binding was replaced.
    pub fn put(&mut self, manifest: &Manifest) -> Result<bool, Diagnostic> {
        self.insert(Compiled::new(manifest.clone())?)
    }

    fn insert(&mut self, Compiled { manifest, lowered }: Compiled) -> Result<bool, Diagnostic> {
        let Some((kind, lowered)) = lowered else {
            return self.state.add(&manifest).map(|()| false);
        };
        let key = (kind, manifest.text("/metadata/name").into());
        Ok(self.lowered.insert(key, (lowered, manifest)).is_some())
    }

    /// Takes over the policies and bindings that `earlier` had and these lack, if `has_error` holds
    /// for the file that they came from. An error in a file must not delete what was in it.
    pub fn keep_last_good(&mut self, earlier: &Self, has_error: impl Fn(&str) -> bool) {
        for (key, lowered) in earlier.lowered.iter().filter(|(_, (_, it))| has_error(it.file())) {
            self.lowered.entry(key.clone()).or_insert_with(|| lowered.clone());
        }
    }

    /// Puts back the version in `earlier` of each policy for which `is_held` holds, given that version
    /// and the new one. Returns the new ones.
    pub fn hold_back(
        &mut self,
        earlier: &Self,
        is_held: impl Fn(&Policy, &Policy) -> bool,
    ) -> Vec<BoundPolicy> {
        let mut held = Vec::new();
        for (key, entry) in &mut self.lowered {
            if let (Some(old @ (Lowered::Policy(before), _)), Lowered::Policy(edit)) =
                (earlier.lowered.get(key), &entry.0)
                && is_held(&before.policy, &edit.policy)
            {
                held.push(edit.clone());
                entry.clone_from(old);
            }
        }
        held
    }

    /// What a policy and one of its bindings were compiled from.
    pub fn records(&self, policy: &Policy, binding: &Arc<Binding>) -> Vec<Record> {
        let of_policy = self.lowered.get(&(policy.kind, Arc::clone(&policy.name)));
        let is_binding = |(it, _): &&(Lowered, _)| matches!(it, Lowered::Binding(it, _) if Arc::ptr_eq(it, binding));
        let of_binding = self.lowered.values().find(is_binding);
        let record = |(_, it): &(_, Manifest)| Record {
            file: it.file().into(),
            manifest: it.value().to_string().into(),
        };
        of_policy.into_iter().chain(of_binding).map(record).collect()
    }

    /// Compiles a record again. Like [`put`](Self::put), it replaces any of the same name.
    pub fn restore(&mut self, Record { file, manifest }: &Record) -> Result<(), Diagnostic> {
        let unreadable = |error: serde_json::Error| Diagnostic::new(&**file, error.to_string());
        let value = serde_json::from_str(manifest).map_err(unreadable)?;
        self.put(&Manifest::from_value(&**file, value)).map(drop)
    }

    /// How many policies were loaded, in force or not.
    pub fn policy_count(&self) -> usize {
        self.lowered.values().filter(|(lowered, _)| matches!(lowered, Lowered::Policy(_))).count()
    }

    /// The policies that are in force.
    pub fn policy_set(&self) -> PolicySet {
        PolicySet::new(self.bind().into_values().filter(|it| !it.bindings.is_empty()).collect())
    }

    /// Every policy and binding, in force or not, with its manifest.
    pub fn written(&self) -> Vec<(&Manifest, Written)> {
        let bound = self.bind();
        let written = |key, lowered: &Lowered| match lowered {
            Lowered::Policy(_) => bound.get(key).cloned().map(Written::Policy),
            Lowered::Binding(_, key) => Some(Written::Binding {
                policy_name: Arc::clone(&key.1),
                policy: bound.get(key).map(|it| Arc::clone(&it.policy)),
            }),
        };
        self.lowered
            .iter()
            .filter_map(|(key, (it, manifest))| Some((manifest, written(key, it)?)))
            .collect()
    }

    /// The policies with their bindings.
    fn bind(&self) -> BTreeMap<&Key, BoundPolicy> {
        let mut policies = BTreeMap::new();
        for (key, (lowered, _)) in &self.lowered {
            if let Lowered::Policy(bound) = lowered {
                policies.insert(key, bound.clone());
            }
        }
        for (lowered, _) in self.lowered.values() {
            if let Lowered::Binding(binding, key) = lowered
                && let Some(bound) = policies.get_mut(key)
            {
                bound.bindings.push(Arc::clone(binding));
            }
        }
        policies
    }
}
