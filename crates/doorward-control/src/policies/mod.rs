//! The desired state: what the files hold and the cluster's own objects, compiled.

mod object;
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_core::cluster::{CacheKey, LookupError};
use doorward_core::formats::{exception, library};
use doorward_core::spec::OwnKind;
use doorward_core::{
    BoundPolicy, Exception, Libraries, Library, PolicySet, Record, Sources, Written,
};
use doorward_plan::PolicyId;
use doorward_plan::names::short_digest;
use serde_json::Value;

pub use self::object::PolicyObject;
pub use self::version::PolicyVersion;
pub(crate) use self::version::Source;
use crate::Exceptions;
use crate::json::at;
use crate::objects::{CompiledObject, CompiledObjects, Listed, OwnObjects};

/// What a replica's caches have to say about a policy's lookups.
pub trait Caches: Send + Sync {
    /// Why a kind's lookups cannot be answered from its cache.
    fn problem(&self, cache: &CacheKey) -> Option<LookupError>;

    /// A sentence for each of the policy's indexes that leaves objects out.
    fn unindexed(&self, policy: &BoundPolicy) -> Vec<String>;
}

/// What one replica's files and packs hold.
#[derive(Clone, Default)]
pub struct Files {
    /// The policies.
    pub policies: Vec<Arc<PolicyVersion>>,
    ids: Arc<BTreeSet<PolicyId>>,
    /// The edits that wait for their lookups, while `policies` has the earlier versions.
    pub(crate) held: Vec<BoundPolicy>,
    /// The libraries.
    pub libraries: Libraries,
    /// Each exception, with a key that stands for its version.
    exceptions: Vec<(String, Arc<Exception>)>,
    /// What the exceptions and the libraries were compiled from.
    pub(crate) shared_records: Vec<Record>,
}

impl Files {
    /// The edit that `in_force` stands in for.
    pub(crate) fn held_edit(&self, in_force: &PolicyVersion) -> Option<&BoundPolicy> {
        let id = in_force.id();
        self.held
            .iter()
            .find(|it| it.policy.name == id.name && id.is_standalone() && !id.is_object())
    }
}

impl From<&Sources> for Files {
    fn from(sources: &Sources) -> Self {
        let exceptions =
            sources.written().into_iter().filter_map(|(manifest, written)| match written {
                Written::Exception(it) => Some((short_digest(&manifest.value().to_string()), it)),
                _ => None,
            });
        let policies = PolicyVersion::from_files(sources);
        Self {
            exceptions: exceptions.collect(),
            ids: Arc::new(policies.iter().map(|it| it.id().clone()).collect()),
            policies,
            held: sources.held().to_vec(),
            libraries: sources.libraries(),
            shared_records: sources.shared_records(),
        }
    }
}

/// Everything that one replica has loaded at one moment.
#[derive(Clone, Default)]
pub struct Policies {
    /// What its files and packs hold.
    pub files: Files,
    /// The policies that are objects, by name.
    pub objects: BTreeMap<String, Arc<PolicyObject>>,
    pub(crate) exceptions: CompiledObjects<Exception>,
    pub(crate) libraries: CompiledObjects<Library>,
    /// The policies that were relabelled for another instance, and still have the status from this one.
    pub(crate) handed_over: Listed,
}

impl Policies {
    /// Compiles what has changed since these were loaded.
    /// It needs a [deep stack](doorward_cel::with_compiler_stack).
    #[must_use]
    pub fn updated(&self, files: Files, listed: &OwnObjects) -> Self {
        let OwnObjects { policies, exceptions, libraries, of_others } = listed;
        let has_our_status = |(name, now): &(&String, &Arc<Value>)| {
            let served = self.objects.get(*name).map(|it| &it.observed.object);
            let before = served.or(self.handed_over.get(*name));
            before.is_some_and(|it| at(it, "/status") == at(now, "/status"))
        };
        let handed_over = of_others.iter().filter(has_our_status);
        let handed_over = handed_over.map(|(name, it)| (name.clone(), Arc::clone(it))).collect();
        let exceptions = CompiledObject::read_all(
            OwnKind::EXCEPTION,
            exception::lower,
            exceptions,
            &self.exceptions,
        );
        let libraries =
            CompiledObject::read_all(OwnKind::LIBRARY, library::lower, libraries, &self.libraries);
        let in_force = libraries
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), Arc::clone(it.in_force()?))));
        let importable: Libraries = in_force.chain(files.libraries.clone()).collect();
        let read = |(name, object): (&String, _)| {
            (name.clone(), PolicyObject::read(object, self.objects.get(name), &importable))
        };
        Self {
            objects: policies.iter().map(read).collect(),
            files,
            exceptions,
            libraries,
            handed_over,
        }
    }

    /// Why each object that does not compile does not, with its kind and its name.
    pub fn errors(&self) -> impl Iterator<Item = (OwnKind, &str, &str)> {
        let policies = self.objects.iter().map(|(name, it)| (OwnKind::POLICY, name, &it.error));
        let exceptions =
            self.exceptions.iter().map(|(name, it)| (OwnKind::EXCEPTION, name, &it.error));
        let libraries = self.libraries.iter().map(|(name, it)| (OwnKind::LIBRARY, name, &it.error));
        policies
            .chain(exceptions)
            .chain(libraries)
            .filter_map(|(kind, name, error)| Some((kind, &**name, &**error.as_ref()?)))
    }

    /// The exceptions in force, expired ones too.
    pub fn exceptions(&self) -> Exceptions {
        let visible = self.exceptions.iter().filter(|(name, _)| !self.has_file_exception(name));
        Exceptions {
            files: self.files.exceptions.iter().map(|(_, it)| Arc::clone(it)).collect(),
            objects: visible.filter_map(|(_, it)| it.in_force().cloned()).collect(),
        }
    }

    pub(crate) fn has_file_exception(&self, name: &str) -> bool {
        self.files.exceptions.iter().any(|(_, it)| *it.name == *name)
    }

    /// The policies that are in force on this replica.
    pub fn in_force(&self) -> Vec<Arc<PolicyVersion>> {
        self.in_force_with(&self.files.policies)
    }

    /// The same with their exceptions, for the engine.
    pub fn policy_set(&self) -> PolicySet {
        let exceptions = self.exceptions();
        PolicySet::new(self.in_force().iter().map(|it| exceptions.bind(it)).collect())
    }

    /// Each policy from a file, and the last good version of each object.
    pub fn versions(&self) -> impl Iterator<Item = &Arc<PolicyVersion>> {
        self.files.policies.iter().chain(self.objects.values().filter_map(|it| it.good.as_ref()))
    }

    /// Whether an engine for `other` would do for these, as when only statuses have changed.
    pub fn run_as(&self, other: &Self) -> bool {
        let versions = |it: &Self| {
            let of_objects = it.objects.values().flat_map(|it| [&it.good, &it.held]);
            let all = it.files.policies.iter().map(Some).chain(of_objects.map(Option::as_ref));
            Vec::from_iter(all.map(|it| it.map(Arc::as_ptr)))
        };
        let exceptions = |it: &Self| {
            let Exceptions { files, objects } = it.exceptions();
            [files, objects].map(|all| Vec::from_iter(all.iter().map(Arc::as_ptr)))
        };
        versions(self) == versions(other) && exceptions(self) == exceptions(other)
    }

    /// What a replica publishes, so that the leader can tell what it has.
    pub fn keys(&self) -> BTreeSet<String> {
        let of_versions = self.versions().flat_map(|it| [it.member_key.clone(), it.key.clone()]);
        let of_exceptions = self.exceptions.values().filter_map(|it| it.key());
        let of_exceptions =
            of_exceptions.chain(self.files.exceptions.iter().map(|(key, _)| key.clone()));
        of_versions
            .chain(self.objects.values().filter_map(|it| it.key()))
            .chain(of_exceptions)
            .collect()
    }

    /// The key that a replica publishes once it answers for `version` as this one does. `None` if this
    /// one does not have the policy.
    pub(crate) fn key_of(&self, version: &PolicyVersion) -> Option<String> {
        match version.source {
            Source::File(_) => {
                self.files.ids.contains(version.id()).then(|| version.member_key.clone())
            }
            Source::Object(_) => self.objects.get(&*version.id().name)?.key(),
        }
    }

    /// `files`, and the objects that none of them hides by having its name.
    pub(crate) fn in_force_with(&self, files: &[Arc<PolicyVersion>]) -> Vec<Arc<PolicyVersion>> {
        let standalone = files.iter().map(|it| it.id()).filter(|id| id.is_standalone());
        let taken: BTreeSet<&str> = standalone.map(|id| &*id.name).collect();
        let visible = self.objects.iter().filter(|(name, _)| !taken.contains(name.as_str()));
        files.iter().chain(visible.filter_map(|(_, it)| it.good.as_ref())).cloned().collect()
    }
}
