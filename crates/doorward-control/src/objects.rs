//! The cluster's `AdmissionException` and `AdmissionLibrary` objects, compiled.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_core::spec::OwnKind;
use doorward_kube::{Client, RequestError};
use doorward_manifest::{Diagnostic, Manifest};
use doorward_plan::Instance;
use doorward_plan::names::{DEFAULT_INSTANCE, INSTANCE_LABEL, short_digest};
use serde::Deserialize;
use serde_json::Value;

use crate::crd::{LastGood, PolicyStatus};
use crate::json::{at, label, text};

/// The objects of one kind as the API server has listed them, by name.
pub type Listed = BTreeMap<String, Arc<Value>>;

/// The objects of one of Doorward's kinds that match a label selector. Without the CRD there are none.
pub async fn list_own(
    client: &Client,
    kind: OwnKind,
    selector: &str,
) -> Result<Listed, RequestError> {
    let found: Vec<Value> = match client.list(&kind.collection(), selector, usize::MAX).await {
        Err(error) if error.cause.is(&[404]) => Vec::new(),
        found => found?,
    };
    Ok(found.into_iter().map(|it| (text(&it, "/metadata/name").to_owned(), it.into())).collect())
}

/// The name of the instance that serves one of those objects.
pub fn instance_of(object: &Value) -> &str {
    label(object, INSTANCE_LABEL).unwrap_or(DEFAULT_INSTANCE)
}

/// Doorward's own objects, as the API server has listed them.
#[derive(Default)]
#[expect(missing_docs, reason = "the names are those of the kinds")]
pub struct OwnObjects {
    pub policies: Listed,
    pub exceptions: Listed,
    pub libraries: Listed,
    /// The policies that other instances serve.
    pub of_others: Listed,
}

impl OwnObjects {
    /// Those that `instance` serves.
    #[must_use]
    pub fn of(mut self, instance: &Instance) -> Self {
        let is_ours = |object: &Value| instance_of(object) == instance.name;
        self.of_others.extend(self.policies.extract_if(.., |_, it| !is_ours(it)));
        self.exceptions.retain(|_, it| is_ours(it));
        self.libraries.retain(|_, it| is_ours(it));
        self
    }
}

/// What each of Doorward's own objects has, as last seen.
#[derive(Clone)]
pub(crate) struct StoredObject {
    pub(crate) object: Arc<Value>,
    pub(crate) generation: u64,
    /// The other kinds' statuses have a part of these fields.
    pub(crate) status: PolicyStatus,
}

impl StoredObject {
    pub(crate) fn new(object: &Arc<Value>) -> Self {
        Self {
            object: Arc::clone(object),
            generation: at(object, "/metadata/generation").as_u64().unwrap_or_default(),
            status: PolicyStatus::deserialize(at(object, "/status")).unwrap_or_default(),
        }
    }

    pub(crate) fn metadata(&self, key: &str) -> &str {
        text(at(&self.object, "/metadata"), &format!("/{key}"))
    }

    /// This generation, if it should turn out to compile.
    pub(crate) fn latest(&self) -> LastGood {
        LastGood {
            generation: self.generation,
            spec: at(&self.object, "/spec").clone().into(),
            libraries: BTreeMap::new(),
        }
    }

    /// The version to run while this generation cannot, given the one that is `known` to run. Once the
    /// leader has recorded its choice, every replica follows that. Until then the later is the better guess.
    pub(crate) fn fallback(&self, known: Option<&LastGood>) -> Option<LastGood> {
        let Self { generation, status, object } = self;
        // A generation that did compile can stop doing so, by a change of its libraries.
        let is_this =
            |it: &LastGood| it.generation == *generation && *it.spec == *at(object, "/spec");
        let known = known.filter(|known| known.generation < *generation || is_this(known));
        let chosen = match (known, &status.last_good) {
            (known, None) => known,
            (Some(known), Some(recorded))
                if status.observed_generation != *generation
                    && known.generation > recorded.generation =>
            {
                Some(known)
            }
            (_, Some(recorded)) => Some(recorded),
        }?;
        // A status from a backup may be ahead of the object that was made anew.
        Some(LastGood { generation: chosen.generation.min(*generation), ..chosen.clone() })
    }
}

/// An exception or a library.
pub(crate) struct CompiledObject<T> {
    pub(crate) observed: StoredObject,
    /// Why this generation does not compile.
    pub(crate) error: Option<String>,
    /// The version in force: this generation, unless it does not compile.
    pub(crate) good: Option<(LastGood, Arc<T>)>,
}

/// The objects of one kind, by name.
pub(crate) type CompiledObjects<T> = BTreeMap<String, Arc<CompiledObject<T>>>;

type Lower<T> = fn(&Manifest) -> Result<Arc<T>, Diagnostic>;

impl<T> CompiledObject<T> {
    /// Compiles what has changed since the `earlier` list.
    pub(crate) fn read_all(
        kind: OwnKind,
        lower: Lower<T>,
        listed: &Listed,
        earlier: &CompiledObjects<T>,
    ) -> CompiledObjects<T> {
        let read = |(name, object): (&String, _)| {
            let compile =
                |spec: &Value| lower(&kind.manifest(name, spec)).map_err(|it| it.to_string());
            (name.clone(), Self::read(object, earlier.get(name), compile))
        };
        listed.iter().map(read).collect()
    }

    fn read(
        object: &Arc<Value>,
        earlier: Option<&Arc<Self>>,
        compile: impl Fn(&Value) -> Result<Arc<T>, String>,
    ) -> Arc<Self> {
        if let Some(same) = earlier.filter(|it| it.observed.object == *object) {
            return Arc::clone(same);
        }
        let observed = StoredObject::new(object);
        let earlier = earlier.filter(|it| it.observed.metadata("uid") == observed.metadata("uid"));
        let known = earlier.and_then(|it| it.good.as_ref());
        let compile = |record: LastGood| match known.filter(|(known, _)| known.spec == record.spec)
        {
            Some((_, compiled)) => Ok((record, Arc::clone(compiled))),
            None => compile(&record.spec).map(|compiled| (record, compiled)),
        };
        let (good, error) = match compile(observed.latest()) {
            Ok(latest) => (Some(latest), None),
            Err(error) => (
                observed.fallback(known.map(|(record, _)| record)).and_then(|it| compile(it).ok()),
                Some(error),
            ),
        };
        Arc::new(Self { observed, error, good })
    }

    pub(crate) fn in_force(&self) -> Option<&Arc<T>> {
        self.good.as_ref().map(|(_, compiled)| compiled)
    }

    /// What a replica publishes once it has the version in force.
    pub(crate) fn key(&self) -> Option<String> {
        Some(short_digest(&format!(
            "{}{}",
            self.observed.metadata("uid"),
            self.good.as_ref()?.0.spec
        )))
    }
}
