//! The desired state: the policies in force, and the cluster's `AdmissionPolicy` objects, compiled.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_core::KindRef;
use doorward_core::cluster::LookupError;
use doorward_core::formats::admission_policy;
use doorward_core::spec::API_VERSION;
use doorward_manifest::Manifest;
use doorward_plan::ActivePolicy;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::crd::{LastGood, PolicyStatus};
use crate::json::{at, text};

type WatchError = Box<dyn Fn(&KindRef) -> Option<LookupError> + Send + Sync>;

/// Everything that is loaded at one moment.
pub struct Policies {
    /// Those from files, and the last good version of each object that none of them hides.
    pub in_force: Vec<Arc<ActivePolicy>>,
    /// The objects, by name.
    pub objects: BTreeMap<String, PolicyObject>,
    /// Tells why a kind that they look up cannot be watched.
    pub watch_error: WatchError,
}

/// One object, as last seen.
#[derive(Clone)]
pub struct PolicyObject {
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) generation: u64,
    pub(crate) resource_version: String,
    pub(crate) status: PolicyStatus,
    /// Why this generation does not compile.
    pub error: Option<String>,
    /// This generation if it compiles, else the last one that did.
    pub(crate) good: Option<Compiled>,
}

#[derive(Clone)]
pub(crate) struct Compiled {
    pub(crate) policy: Arc<ActivePolicy>,
    pub(crate) record: Arc<LastGood>,
}

impl PolicyObject {
    /// Compiles what has changed since `earlier`, the last object of this name.
    pub fn read(object: &Value, earlier: Option<&Self>) -> Self {
        let mut this = Self {
            name: text(object, "/metadata/name").to_owned(),
            uid: text(object, "/metadata/uid").to_owned(),
            generation: at(object, "/metadata/generation").as_u64().unwrap_or_default(),
            resource_version: text(object, "/metadata/resourceVersion").to_owned(),
            status: PolicyStatus::deserialize(at(object, "/status")).unwrap_or_default(),
            error: None,
            good: None,
        };
        let earlier = earlier.filter(|earlier| earlier.uid == this.uid);
        this.good = earlier.and_then(|earlier| earlier.good.clone());
        match earlier {
            Some(earlier) if earlier.generation == this.generation => {
                this.error.clone_from(&earlier.error);
            }
            _ => {
                let spec = at(object, "/spec").clone();
                this.error = this.compile(LastGood { generation: this.generation, spec }).err();
            }
        }
        // The leader may have seen a good version that this replica did not.
        let known = this.good.as_ref().map_or(0, |good| good.record.generation);
        if let Some(recorded) = this.status.last_good.clone().filter(|it| it.generation > known) {
            drop(this.compile(recorded));
        }
        this
    }

    /// The last version that compiled.
    pub fn policy(&self) -> Option<&Arc<ActivePolicy>> {
        Some(&self.good.as_ref()?.policy)
    }

    fn compile(&mut self, record: LastGood) -> Result<(), String> {
        let object = json!({
            "apiVersion": API_VERSION,
            "kind": "AdmissionPolicy",
            "metadata": {"name": self.name},
            "spec": record.spec,
        });
        let policy = admission_policy::lower(&Manifest::from_value(&self.name, object));
        let policy = policy.map_err(|error| match error.help() {
            Some(help) => format!("{error} ({help})"),
            None => error.to_string(),
        })?;
        let policy = ActivePolicy::from_object(&policy, &self.uid, record.generation);
        self.good = policy.map(|policy| Compiled { policy, record: Arc::new(record) });
        Ok(())
    }
}
