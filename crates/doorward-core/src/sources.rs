//! Sorts manifests into policies, bindings, exceptions, libraries and state.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_manifest::{Diagnostic, Manifest};
use serde::{Deserialize, Serialize};

use crate::cluster::State;
use crate::formats::admission_policy::imported_names;
use crate::formats::{FRONT_ENDS, Lowered, front_end, unknown_policy};
use crate::spec::OwnKind;
use crate::{BoundPolicy, Exception, Libraries, Library, Policy, PolicySet};

/// A kind and a name.
type Key = (&'static str, Arc<str>);

/// A manifest as it was loaded, from which it can be compiled again.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Record {
    /// The file that it came from.
    pub file: Arc<str>,
    /// The manifest, as JSON.
    pub manifest: Arc<str>,
}

impl From<&Manifest> for Record {
    fn from(manifest: &Manifest) -> Self {
        Self { file: manifest.file().into(), manifest: manifest.value().to_string().into() }
    }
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
    /// An exception.
    Exception(Arc<Exception>),
    /// A library.
    Library(Arc<Library>),
}

/// A manifest, compiled unless it is an ordinary object.
pub struct Compiled {
    manifest: Manifest,
    lowered: Option<(&'static str, Lowered)>,
}

impl Compiled {
    /// Compiles a manifest, which may import `libraries`.
    pub fn new(manifest: Manifest, libraries: &Libraries) -> Result<Self, Diagnostic> {
        let lowered = match front_end(&manifest)? {
            Some(front_end) => Some((front_end.kind, (front_end.lower)(&manifest, libraries)?)),
            None => None,
        };
        Ok(Self { manifest, lowered })
    }

    /// Whether a manifest must wait until the libraries have been loaded.
    pub fn needs_libraries(manifest: &Manifest) -> bool {
        manifest.text("/kind") == OwnKind::POLICY.kind
            && imported_names(manifest.value()).next().is_some()
    }
}

/// Everything that was loaded. Clones share the compiled policies.
#[derive(Clone, Default)]
pub struct Sources {
    /// The policies, bindings, exceptions and libraries.
    lowered: BTreeMap<Key, (Lowered, Manifest)>,
    /// The edits for which an earlier version stands in `lowered`.
    held: Vec<BoundPolicy>,
    /// All other objects.
    pub state: State,
}

impl Sources {
    /// Adds a manifest, whose libraries must have been added. Two of one kind and name are an error, unless
    /// they are ordinary objects, and so is what looks like a policy and would not run.
    pub fn add(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        self.add_compiled(self.compile(manifest)?)
    }

    /// The same for a pack, which may hold no ordinary object. That would be in the state of its tests
    /// and in no cluster.
    pub fn add_from_pack(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        let compiled = self.compile(manifest)?;
        if compiled.lowered.is_some() {
            return self.add_compiled(compiled);
        }
        let message = "a pack holds only policies, bindings, libraries and exceptions";
        Err(unknown_policy(manifest).unwrap_or_else(|| manifest.error_at(&"kind".into(), message)))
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

    /// Adds manifests in place of any of the same names. The policies that import a library which is
    /// replaced are compiled again.
    pub fn put(&mut self, manifests: &[Manifest]) -> Result<(), Diagnostic> {
        let (importers, others): (Vec<_>, Vec<_>) =
            manifests.iter().cloned().partition(Compiled::needs_libraries);
        others.iter().try_for_each(|manifest| self.replace(manifest))?;
        let is_put = |name| {
            others.iter().any(|it| {
                it.text("/kind") == OwnKind::LIBRARY.kind && it.text("/metadata/name") == name
            })
        };
        let is_replaced = |old: &Manifest| {
            importers.iter().any(|it| it.text("/metadata/name") == old.text("/metadata/name"))
        };
        let loaded = self.lowered.values().map(|(_, manifest)| manifest);
        let outdated: Vec<_> = loaded
            .filter(|it| imported_names(it.value()).any(is_put) && !is_replaced(it))
            .cloned()
            .collect();
        outdated.iter().chain(&importers).try_for_each(|manifest| self.replace(manifest))
    }

    fn replace(&mut self, manifest: &Manifest) -> Result<(), Diagnostic> {
        self.insert(self.compile(manifest)?).map(drop)
    }

    fn compile(&self, manifest: &Manifest) -> Result<Compiled, Diagnostic> {
        let libraries = Compiled::needs_libraries(manifest).then(|| self.libraries());
        Compiled::new(manifest.clone(), &libraries.unwrap_or_default())
    }

    /// Tells whether something was replaced that is no ordinary object.
    fn insert(&mut self, Compiled { manifest, lowered }: Compiled) -> Result<bool, Diagnostic> {
        let Some((kind, lowered)) = lowered else {
            return self.state.add(&manifest).map(|()| false);
        };
        let key = (kind, manifest.text("/metadata/name").into());
        Ok(self.lowered.insert(key, (lowered, manifest)).is_some())
    }

    /// Takes over what `earlier` had and these lack, other than ordinary objects, if `has_error` holds
    /// for the file that they came from. An error in a file must not delete what was in it.
    pub fn keep_last_good(&mut self, earlier: &Self, has_error: impl Fn(&str) -> bool) {
        for (key, lowered) in earlier.lowered.iter().filter(|(_, (_, it))| has_error(it.file())) {
            self.lowered.entry(key.clone()).or_insert_with(|| lowered.clone());
        }
    }

    /// Puts back the version in `earlier` of each policy for which `is_held` holds, given that version
    /// and the new one.
    pub fn hold_back(&mut self, earlier: &Self, is_held: impl Fn(&Policy, &Policy) -> bool) {
        for (key, entry) in &mut self.lowered {
            if let (Some(old @ (Lowered::Policy(before), _)), Lowered::Policy(edit)) =
                (earlier.lowered.get(key), &entry.0)
                && is_held(&before.policy, &edit.policy)
            {
                self.held.push(edit.clone());
                entry.clone_from(old);
            }
        }
    }

    /// The new versions that [`Self::hold_back`] has taken out.
    pub fn held(&self) -> &[BoundPolicy] {
        &self.held
    }

    /// What a policy, one of its bindings, its libraries and its exceptions were compiled from. The
    /// libraries come first.
    pub fn records(&self, bound: &BoundPolicy) -> Vec<Record> {
        let BoundPolicy { policy, bindings, exceptions, .. } = bound;
        let named = |kind, name: &Arc<str>| self.lowered.get(&(kind, Arc::clone(name)));
        let binding = bindings.first().and_then(|own| {
            let mut named = FRONT_ENDS.iter().filter_map(|it| named(it.kind, &own.name));
            named.find(|(it, _)| matches!(it, Lowered::Binding(it, _) if Arc::ptr_eq(it, own)))
        });
        let own = (named(policy.kind, &policy.name).into_iter())
            .chain(binding)
            .chain(exceptions.iter().filter_map(|it| named(OwnKind::EXCEPTION.kind, &it.name)));
        let libraries = policy.imports.iter().map(|(_, library)| &library.manifest);
        libraries.chain(own.map(|(_, manifest)| manifest)).map(Record::from).collect()
    }

    /// What the exceptions and the libraries were compiled from. Policies in the cluster can use them too.
    pub fn shared_records(&self) -> Vec<Record> {
        let shared = self
            .lowered
            .values()
            .filter(|(it, _)| matches!(it, Lowered::Exception(_) | Lowered::Library(_)));
        shared.map(|(_, manifest)| Record::from(manifest)).collect()
    }

    /// Compiles a record again. It replaces any of the same name.
    pub fn restore(&mut self, Record { file, manifest }: &Record) -> Result<(), Diagnostic> {
        let unreadable = |error: serde_json::Error| Diagnostic::new(&**file, error.to_string());
        let value = serde_json::from_str(manifest).map_err(unreadable)?;
        self.replace(&Manifest::from_value(&**file, value))
    }

    /// How many policies were loaded, in force or not.
    pub fn policy_count(&self) -> usize {
        self.lowered.values().filter(|(lowered, _)| matches!(lowered, Lowered::Policy(_))).count()
    }

    /// The libraries.
    pub fn libraries(&self) -> Libraries {
        let libraries = self.lowered.values().filter_map(|(lowered, _)| match lowered {
            Lowered::Library(it) => Some((it.name().to_owned(), Arc::clone(it))),
            _ => None,
        });
        libraries.collect()
    }

    /// The exceptions in name order, expired ones too.
    pub fn exceptions(&self) -> Vec<Arc<Exception>> {
        let exceptions = self.lowered.values().filter_map(|(lowered, _)| match lowered {
            Lowered::Exception(it) => Some(Arc::clone(it)),
            _ => None,
        });
        exceptions.collect()
    }

    /// The policies that are in force.
    pub fn policy_set(&self) -> PolicySet {
        PolicySet::new(self.bind().into_values().filter(|it| !it.bindings.is_empty()).collect())
    }

    /// All but the ordinary objects, in force or not, each with its manifest.
    pub fn written(&self) -> Vec<(&Manifest, Written)> {
        let bound = self.bind();
        let written = |key, lowered: &Lowered| match lowered {
            Lowered::Policy(_) => bound.get(key).cloned().map(Written::Policy),
            Lowered::Binding(_, key) => Some(Written::Binding {
                policy_name: Arc::clone(&key.1),
                policy: bound.get(key).map(|it| Arc::clone(&it.policy)),
            }),
            Lowered::Exception(it) => Some(Written::Exception(Arc::clone(it))),
            Lowered::Library(it) => Some(Written::Library(Arc::clone(it))),
        };
        self.lowered
            .iter()
            .filter_map(|(key, (it, manifest))| Some((manifest, written(key, it)?)))
            .collect()
    }

    /// The policies with their bindings and exceptions.
    fn bind(&self) -> BTreeMap<&Key, BoundPolicy> {
        let (mut policies, exceptions) = (BTreeMap::new(), self.exceptions());
        for (key, (lowered, _)) in &self.lowered {
            if let Lowered::Policy(bound) = lowered {
                policies.insert(key, bound.clone().with_exceptions(&exceptions));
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
