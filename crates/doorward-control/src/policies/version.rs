//! One version of a policy, from a file or from an object.

use std::sync::Arc;

use doorward_core::formats::{admission_policy, library};
use doorward_core::spec::OwnKind;
use doorward_core::{Exception, Libraries, Record, Sources};
use doorward_manifest::Manifest;
use doorward_plan::names::short_digest;
use doorward_plan::{ActivePolicy, Member, PolicyId};
use serde_json::Value;

use crate::crd::LastGood;
use crate::json::at;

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
