//! An `AdmissionPolicy` in the cluster, with the version that is in force for it.

use std::sync::Arc;

use doorward_core::formats::admission_policy;
use doorward_core::{Libraries, Library};
use doorward_plan::PolicyId;
use doorward_plan::names::short_digest;
use serde_json::Value;

use super::PolicyVersion;
use crate::crd::LastGood;
use crate::json::at;
use crate::objects::StoredObject;

/// One object, as last seen.
#[derive(Clone)]
pub struct PolicyObject {
    pub(crate) observed: StoredObject,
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
        let mut observed = StoredObject::new(object);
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
                match previous.filter(|it| must_warm(it, &latest) && !is_unregistered(&observed)) {
                    Some(previous) => (Some(previous), Some(latest), None),
                    None => (Some(latest), None, None),
                }
            }
        };
        // The record in the status is nearly always that of the version in force, so one copy will do.
        if let Some((recorded, in_force)) =
            observed.status.last_good.as_mut().zip(good.as_ref().and_then(|it| it.last_good()))
            && recorded == in_force
        {
            recorded.clone_from(in_force);
        }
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
    pub(super) fn key(&self) -> Option<String> {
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
        let StoredObject { status, generation, .. } = &self.observed;
        let mut conditions = status.conditions.iter();
        status.observed_generation == *generation
            && self.good.as_ref().and_then(|it| it.last_good()) == status.last_good.as_ref()
            && conditions.any(|it| it.r#type == "Enforced" && it.status == "True")
    }
}

/// A policy that waits for a permission has no version in force that could stand in for an edit.
fn is_unregistered(object: &StoredObject) -> bool {
    object.status.conditions.iter().any(|it| it.r#type == "Enforced" && it.reason == "Forbidden")
}

fn must_warm(in_force: &PolicyVersion, edit: &PolicyVersion) -> bool {
    let (in_force, edit) = (&in_force.active, &edit.active);
    in_force.member.generation < edit.member.generation
        && !edit.policy.lookups_added_since(&in_force.policy).is_empty()
}
