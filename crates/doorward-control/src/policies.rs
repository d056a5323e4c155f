//! The desired state: what the files hold and the cluster's own objects, compiled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_core::cluster::{CacheKey, LookupError};
use doorward_core::formats::{admission_policy, exception, library};
use doorward_core::spec::OwnKind;
use doorward_core::{
    BoundPolicy, Exception, Libraries, Library, PolicySet, Record, Sources, Written,
};
use doorward_manifest::Manifest;
use doorward_plan::names::short_digest;
use doorward_plan::{ActivePolicy, Member, PolicyId};
use serde_json::Value;

use crate::Exceptions;
use crate::crd::LastGood;
use crate::json::at;
use crate::objects::{CompiledObject, CompiledObjects, Listed, Observed};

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
    /// The libraries.
    pub libraries: Libraries,
    /// Each exception, with a key that stands for its version.
    exceptions: Vec<(String, Arc<Exception>)>,
    /// What the exceptions and the libraries were compiled from.
    pub(crate) shared_records: Vec<Record>,
}

impl From<&Sources> for Files {
    fn from(sources: &Sources) -> Self {
        let exceptions =
            sources.written().into_iter().filter_map(|(manifest, written)| match written {
                Written::Exception(it) => Some((short_digest(&manifest.value().to_string()), it)),
                _ => None,
            });
        Self {
            exceptions: exceptions.collect(),
            policies: PolicyVersion::from_files(sources),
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
}

impl Policies {
    /// Compiles what has changed since these were loaded. The lists are in the order of [`OwnKind::ALL`].
    /// It needs a [deep stack](doorward_cel::with_compiler_stack).
    #[must_use]
    pub fn updated(&self, files: Files, [policies, exceptions, libraries]: &[Listed; 3]) -> Self {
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
        Self { objects: policies.iter().map(read).collect(), files, exceptions, libraries }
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
                let own = self.files.policies.iter().find(|it| it.id() == version.id());
                Some(own?.member_key.clone())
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

/// One version of a policy, with one of its bindings.
#[derive(Clone)]
pub struct PolicyVersion {
    /// The compiled form.
    pub active: Arc<ActivePolicy>,
    /// Stands for the member that entries name. A file's policy has the same in every version.
    pub(crate) member_key: String,
    /// Stands for this version alone.
    pub(crate) key: String,
    pub(crate) source: Source,
}

#[derive(Clone)]
pub(crate) enum Source {
    File(Vec<Record>),
    Object(LastGood),
}

impl PolicyVersion {
    /// The policies that were loaded from files.
    pub fn from_files(sources: &Sources) -> Vec<Arc<Self>> {
        let version = |active: Arc<ActivePolicy>| {
            let records = sources.records(&active.bound());
            let member_key = short_digest(&active.member.to_string());
            let key = short_digest(&records.iter().map(|it| &*it.manifest).collect::<String>());
            Arc::new(Self { active, member_key, key, source: Source::File(records) })
        };
        ActivePolicy::from_files(&sources.policy_set()).into_iter().map(version).collect()
    }

    /// Those of `known` that are the same as the record's libraries are not compiled again.
    pub(crate) fn from_object(
        id: &PolicyId,
        record: LastGood,
        known: &Libraries,
    ) -> Result<Arc<Self>, String> {
        let library = |(name, spec): (&String, &Value)| {
            let same =
                known.get(name).filter(|it| at(it.manifest.value(), "/spec") == spec).cloned();
            Ok((
                name.clone(),
                same.map_or_else(|| library::lower(&OwnKind::LIBRARY.manifest(name, spec)), Ok)?,
            ))
        };
        let bound = record
            .libraries
            .iter()
            .map(library)
            .collect::<Result<_, _>>()
            .and_then(|libraries| {
                admission_policy::lower(
                    &OwnKind::POLICY.manifest(&id.name, &record.spec),
                    &libraries,
                )
            })
            .map_err(|error| error.to_string())?;
        let libraries = record.libraries.values().map(Value::to_string);
        let digest = short_digest(
            &[record.spec.to_string()].into_iter().chain(libraries).collect::<String>(),
        );
        let member =
            Member { id: id.clone(), generation: record.generation, digest: Some(digest.into()) };
        let key = short_digest(&member.to_string());
        let binding = bound.bindings.first().ok_or("it has no binding")?;
        let active = ActivePolicy::new(member, &bound.policy, binding, Vec::new());
        Ok(Arc::new(Self { active, member_key: key.clone(), key, source: Source::Object(record) }))
    }

    /// The same version, to be planned with those of `exceptions` that are for it.
    pub(crate) fn with_exceptions(self: &Arc<Self>, exceptions: &[Arc<Exception>]) -> Arc<Self> {
        match self.active.with_exceptions(exceptions) {
            same if Arc::ptr_eq(&same, &self.active) => Arc::clone(self),
            active => Arc::new(Self { active, ..Self::clone(self) }),
        }
    }

    /// Which policy it is a version of.
    pub fn id(&self) -> &PolicyId {
        &self.active.member.id
    }

    /// Stands for this version alone.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// What it was compiled from, if it is an object.
    pub fn manifest(&self) -> Option<Manifest> {
        self.last_good().map(|record| OwnKind::POLICY.manifest(&self.id().name, &record.spec))
    }

    pub(crate) fn records(&self) -> &[Record] {
        if let Source::File(records) = &self.source { records } else { &[] }
    }

    pub(crate) fn last_good(&self) -> Option<&LastGood> {
        if let Source::Object(record) = &self.source { Some(record) } else { None }
    }
}

/// One object, as last seen.
#[derive(Clone)]
pub struct PolicyObject {
    pub(crate) observed: Observed,
    pub(crate) id: PolicyId,
    /// Those of the libraries that this generation imports which there were.
    imported: Vec<Arc<Library>>,
    /// Why this generation does not compile.
    pub error: Option<String>,
    /// The version in force: this generation, unless it does not compile or is held back.
    pub good: Option<Arc<PolicyVersion>>,
    /// This generation, while it is not known that its new lookups can be served.
    pub held: Option<Arc<PolicyVersion>>,
}

impl PolicyObject {
    /// Compiles what has changed since `earlier`, the last object of this name.
    pub(crate) fn read(
        object: &Arc<Value>,
        earlier: Option<&Arc<Self>>,
        libraries: &Libraries,
    ) -> Arc<Self> {
        Self::read_with(object, earlier, libraries, |id, record| {
            PolicyVersion::from_object(id, record, libraries)
        })
    }

    /// Neither a uid with a generation nor a resourceVersion tells versions apart, since a restore of
    /// etcd or of a backup hands them out again. Only the contents do.
    pub(crate) fn read_with(
        object: &Arc<Value>,
        earlier: Option<&Arc<Self>>,
        libraries: &Libraries,
        compile: impl Fn(&PolicyId, LastGood) -> Result<Arc<PolicyVersion>, String>,
    ) -> Arc<Self> {
        let imported = Vec::from_iter(
            admission_policy::imported_names(object).filter_map(|it| libraries.get(it)).cloned(),
        );
        let is_same = |it: &&Arc<Self>| {
            it.observed.object == *object
                && it.imported.iter().map(Arc::as_ptr).eq(imported.iter().map(Arc::as_ptr))
        };
        if let Some(same) = earlier.filter(is_same) {
            return Arc::clone(same);
        }
        let observed = Observed::new(object);
        let id = PolicyId {
            name: observed.metadata("name").into(),
            origin: short_digest(observed.metadata("uid")).into(),
        };
        let spec_of =
            |it: &Arc<Library>| (it.name().to_owned(), at(it.manifest.value(), "/spec").clone());
        let latest =
            LastGood { libraries: imported.iter().map(spec_of).collect(), ..observed.latest() };
        let earlier = earlier.filter(|it| it.id == id);
        let compile = |record: LastGood| {
            let mut known = earlier.into_iter().flat_map(|it| it.versions());
            known
                .find(|it| it.last_good() == Some(&record))
                .cloned()
                .map_or_else(|| compile(&id, record), Ok)
        };
        let in_force = earlier.and_then(|it| it.good.as_ref());
        let previous = || {
            observed
                .fallback(in_force.and_then(|it| it.last_good()))
                .and_then(|it| compile(it).ok())
        };
        let (good, held, error) = match compile(latest) {
            Err(error) => (previous(), None, Some(error)),
            Ok(latest) if in_force.is_some_and(|it| Arc::ptr_eq(it, &latest)) => {
                (Some(latest), None, None)
            }
            Ok(latest) => {
                // Each replica warms its own caches, though the leader may have moved on.
                let is_held = earlier
                    .and_then(|it| it.held.as_ref())
                    .is_some_and(|it| Arc::ptr_eq(it, &latest));
                let has_moved_on = observed.status.last_good.as_ref() == latest.last_good();
                let previous = if is_held && has_moved_on { in_force.cloned() } else { previous() };
                match previous.filter(|it| must_warm(it, &latest)) {
                    Some(previous) => (Some(previous), Some(latest), None),
                    None => (Some(latest), None, None),
                }
            }
        };
        Arc::new(Self { observed, id, imported, error, good, held })
    }

    /// The version in force, and the one that is held back.
    pub fn versions(&self) -> impl Iterator<Item = &Arc<PolicyVersion>> {
        self.good.iter().chain(&self.held)
    }

    /// The same object, with the version that was held back in force.
    pub fn released(&self) -> Arc<Self> {
        Arc::new(Self { good: self.versions().last().cloned(), held: None, ..self.clone() })
    }

    /// Stands for this generation with the version that runs for it. A replica that has only that
    /// version may be behind, and yet to pass through a later one.
    fn key(&self) -> Option<String> {
        let key = &self.good.as_ref()?.key;
        let with_generation = || short_digest(&format!("{key}.{}", self.observed.generation));
        Some(if self.error.is_some() || self.held.is_some() {
            with_generation()
        } else {
            key.clone()
        })
    }

    /// Whether its status says that this generation is enforced.
    pub(crate) fn is_reported_enforced(&self) -> bool {
        let Observed { status, generation, .. } = &self.observed;
        let mut conditions = status.conditions.iter();
        status.observed_generation == *generation
            && self.good.as_ref().and_then(|it| it.last_good()) == status.last_good.as_ref()
            && conditions.any(|it| it.r#type == "Enforced" && it.status == "True")
    }
}

fn must_warm(in_force: &PolicyVersion, edit: &PolicyVersion) -> bool {
    let (in_force, edit) = (&in_force.active, &edit.active);
    in_force.member.generation < edit.member.generation
        && !edit.policy.lookups_added_since(&in_force.policy).is_empty()
}
