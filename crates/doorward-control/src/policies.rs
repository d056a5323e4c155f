//! The desired state: the policies from files and the cluster's `AdmissionPolicy` objects, compiled.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use doorward_core::cluster::LookupError;
use doorward_core::formats::admission_policy;
use doorward_core::spec::API_VERSION;
use doorward_core::{BoundPolicy, KindRef, Record, Sources};
use doorward_manifest::Manifest;
use doorward_plan::names::short_digest;
use doorward_plan::{ActivePolicy, Member, PolicyId};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::crd::{LastGood, PolicyStatus};
use crate::json::{at, text};

/// What a replica's caches have to say about a policy's lookups.
pub trait Caches: Send + Sync {
    /// Why a kind's lookups cannot be answered from its cache.
    fn problem(&self, kind: &KindRef) -> Option<LookupError>;

    /// A sentence for each of the policy's indexes that leaves objects out.
    fn unindexed(&self, policy: &BoundPolicy) -> Vec<String>;
}

/// Everything that one replica has loaded at one moment.
#[derive(Clone, Default)]
pub struct Policies {
    /// Those from its files and packs.
    pub files: Vec<Arc<PolicyVersion>>,
    /// The objects, by name.
    pub objects: BTreeMap<String, Arc<PolicyObject>>,
}

impl Policies {
    /// Each policy from a file, and the last good version of each object.
    pub fn versions(&self) -> impl Iterator<Item = &Arc<PolicyVersion>> {
        self.files.iter().chain(self.objects.values().filter_map(|it| it.good.as_ref()))
    }

    /// What a replica publishes, so that the leader can tell what it has.
    pub(crate) fn keys(&self) -> BTreeSet<String> {
        let of_versions = self.versions().flat_map(|it| [it.member_key.clone(), it.key.clone()]);
        of_versions.chain(self.objects.values().filter_map(|it| it.key())).collect()
    }

    /// The key that a replica publishes once it answers for `version` as this one does. `None` if this
    /// one does not have the policy.
    pub(crate) fn key_of(&self, version: &PolicyVersion) -> Option<String> {
        match version.source {
            Source::File(_) => {
                let own = self.files.iter().find(|it| it.id() == version.id());
                Some(own?.member_key.clone())
            }
            Source::Object(_) => self.objects.get(&*version.id().name)?.key(),
        }
    }

    /// `files`, and the objects that none of them hides by having its name.
    pub fn in_force_with(&self, files: &[Arc<PolicyVersion>]) -> Vec<Arc<PolicyVersion>> {
        let standalone = files.iter().map(|it| it.id()).filter(|id| id.is_standalone());
        let taken: BTreeSet<&str> = standalone.map(|id| &*id.name).collect();
        let visible = self.objects.iter().filter(|(name, _)| !taken.contains(name.as_str()));
        files.iter().chain(visible.filter_map(|(_, it)| it.good.as_ref())).cloned().collect()
    }
}

/// One version of a policy, with one of its bindings.
pub struct PolicyVersion {
    /// The compiled form.
    pub active: Arc<ActivePolicy>,
    /// Stands for the member that entries name. A file's policy has the same in every version.
    pub(crate) member_key: String,
    /// Stands for this version alone.
    pub(crate) key: String,
    pub(crate) source: Source,
}

pub(crate) enum Source {
    File(Vec<Record>),
    Object(LastGood),
}

impl PolicyVersion {
    /// The policies that were loaded from files.
    pub fn from_files(sources: &Sources) -> Vec<Arc<Self>> {
        let version = |active: Arc<ActivePolicy>| {
            let records = sources.records(&active.policy, &active.binding);
            let member_key = short_digest(&active.member.to_string());
            let key = short_digest(&records.iter().map(|it| &*it.manifest).collect::<String>());
            Arc::new(Self { active, member_key, key, source: Source::File(records) })
        };
        ActivePolicy::from_files(&sources.policy_set()).into_iter().map(version).collect()
    }

    pub(crate) fn from_object(id: &PolicyId, record: LastGood) -> Result<Arc<Self>, String> {
        let bound = admission_policy::lower(&manifest(id, &record)).map_err(|it| it.to_string())?;
        let digest = Some(short_digest(&record.spec.to_string()).into());
        let member = Member { id: id.clone(), generation: record.generation, digest };
        let key = short_digest(&member.to_string());
        let binding = bound.bindings.first().ok_or("it has no binding")?;
        let active = ActivePolicy::new(member, &bound.policy, binding);
        Ok(Arc::new(Self { active, member_key: key.clone(), key, source: Source::Object(record) }))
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
        self.last_good().map(|record| manifest(self.id(), record))
    }

    pub(crate) fn records(&self) -> &[Record] {
        if let Source::File(records) = &self.source { records } else { &[] }
    }

    pub(crate) fn last_good(&self) -> Option<&LastGood> {
        if let Source::Object(record) = &self.source { Some(record) } else { None }
    }
}

fn manifest(id: &PolicyId, record: &LastGood) -> Manifest {
    let object = json!({
        "apiVersion": API_VERSION,
        "kind": "AdmissionPolicy",
        "metadata": {"name": id.name},
        "spec": record.spec,
    });
    Manifest::from_value(&*id.name, object)
}

/// One object, as last seen.
#[derive(Clone)]
pub struct PolicyObject {
    object: Arc<Value>,
    pub(crate) id: PolicyId,
    pub(crate) generation: u64,
    pub(crate) status: PolicyStatus,
    /// Why this generation does not compile.
    pub error: Option<String>,
    /// The version in force: this generation, unless it does not compile or is held back.
    pub good: Option<Arc<PolicyVersion>>,
    /// This generation, while it is not known that its new lookups can be served.
    pub held: Option<Arc<PolicyVersion>>,
}

impl PolicyObject {
    /// Compiles what has changed since `earlier`, the last object of this name.
    pub fn read(object: &Arc<Value>, earlier: Option<&Arc<Self>>) -> Arc<Self> {
        Self::read_with(object, earlier, PolicyVersion::from_object)
    }

    /// Neither a uid with a generation nor a resourceVersion tells versions apart, since a restore of
    /// etcd or of a backup hands them out again. Only the contents do.
    pub(crate) fn read_with(
        object: &Arc<Value>,
        earlier: Option<&Arc<Self>>,
        compile: impl Fn(&PolicyId, LastGood) -> Result<Arc<PolicyVersion>, String>,
    ) -> Arc<Self> {
        if let Some(same) = earlier.filter(|earlier| earlier.object == *object) {
            return Arc::clone(same);
        }
        let origin = short_digest(text(object, "/metadata/uid")).into();
        let id = PolicyId { name: text(object, "/metadata/name").into(), origin };
        let generation = at(object, "/metadata/generation").as_u64().unwrap_or_default();
        let status = PolicyStatus::deserialize(at(object, "/status")).unwrap_or_default();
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
            fallback(in_force.and_then(|it| it.last_good()), &status, generation)
                .and_then(|it| compile(it).ok())
        };
        let (good, held, error) =
            match compile(LastGood { generation, spec: at(object, "/spec").clone() }) {
                Err(error) => (previous(), None, Some(error)),
                Ok(latest) if in_force.is_some_and(|it| Arc::ptr_eq(it, &latest)) => {
                    (Some(latest), None, None)
                }
                Ok(latest) => {
                    // Each replica warms its own caches, though the leader may have moved on.
                    let is_held = earlier
                        .and_then(|it| it.held.as_ref())
                        .is_some_and(|it| Arc::ptr_eq(it, &latest));
                    let has_moved_on = status.last_good.as_ref() == latest.last_good();
                    let previous =
                        if is_held && has_moved_on { in_force.cloned() } else { previous() };
                    match previous.filter(|it| must_warm(it, &latest)) {
                        Some(previous) => (Some(previous), Some(latest), None),
                        None => (Some(latest), None, None),
                    }
                }
            };
        Arc::new(Self { object: Arc::clone(object), id, generation, status, error, good, held })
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
        let with_generation = || short_digest(&format!("{key}.{}", self.generation));
        Some(if self.error.is_some() || self.held.is_some() {
            with_generation()
        } else {
            key.clone()
        })
    }

    /// Whether its status says that this generation is enforced.
    pub(crate) fn is_reported_enforced(&self) -> bool {
        let mut conditions = self.status.conditions.iter();
        self.status.observed_generation == self.generation
            && self.good.as_ref().and_then(|it| it.last_good()) == self.status.last_good.as_ref()
            && conditions.any(|it| it.r#type == "Enforced" && it.status == "True")
    }

    pub(crate) fn resource_version(&self) -> &str {
        text(&self.object, "/metadata/resourceVersion")
    }
}

fn must_warm(in_force: &PolicyVersion, edit: &PolicyVersion) -> bool {
    let (in_force, edit) = (&in_force.active, &edit.active);
    in_force.member.generation < edit.member.generation
        && !edit.policy.lookups_added_since(&in_force.policy).is_empty()
}

/// The version to run while `generation` cannot. Once the leader has recorded its choice,
/// every replica follows that. Until then the later of the two is the better guess.
fn fallback(known: Option<&LastGood>, status: &PolicyStatus, generation: u64) -> Option<LastGood> {
    let known = known.filter(|known| known.generation < generation);
    let chosen = match (known, &status.last_good) {
        (known, None) => known,
        (Some(known), Some(recorded))
            if status.observed_generation != generation
                && known.generation > recorded.generation =>
        {
            Some(known)
        }
        (_, Some(recorded)) => Some(recorded),
    }?;
    // A status from a backup may be ahead of the object that was made anew.
    Some(LastGood { generation: chosen.generation.min(generation), spec: chosen.spec.clone() })
}
