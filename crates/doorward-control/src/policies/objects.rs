//! The cluster's `AdmissionPolicy` objects, compiled.

use std::sync::Arc;

use doorward_core::formats::admission_policy;
use doorward_core::spec::API_VERSION;
use doorward_manifest::Manifest;
use doorward_plan::ActivePolicy;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{at, text};
use crate::crd::{LastGood, PolicyStatus};

/// One object, as last seen.
#[derive(Clone)]
pub(crate) struct PolicyObject {
    pub(crate) name: String,
    pub(crate) uid: String,
    pub(crate) generation: u64,
    pub(crate) resource_version: String,
    pub(crate) status: PolicyStatus,
    /// Why this generation does not compile.
    pub(crate) mistake: Option<String>,
    /// This generation if it compiles, else the last one that did.
    pub(crate) good: Option<Good>,
}

#[derive(Clone)]
pub(crate) struct Good {
    pub(crate) policy: Arc<ActivePolicy>,
    pub(crate) record: Arc<LastGood>,
}

impl PolicyObject {
    /// Compiles what has changed since `earlier`, the last object of this name.
    pub(super) fn read(object: &Value, earlier: Option<&Self>) -> Self {
        let mut this = Self {
            name: text(object, "/metadata/name").to_owned(),
            uid: text(object, "/metadata/uid").to_owned(),
            generation: at(object, "/metadata/generation").as_u64().unwrap_or_default(),
            resource_version: text(object, "/metadata/resourceVersion").to_owned(),
            status: PolicyStatus::deserialize(at(object, "/status")).unwrap_or_default(),
            mistake: None,
            good: None,
        };
        let earlier = earlier.filter(|earlier| earlier.uid == this.uid);
        this.good = earlier.and_then(|earlier| earlier.good.clone());
        match earlier {
            Some(earlier) if earlier.generation == this.generation => {
                this.mistake.clone_from(&earlier.mistake);
            }
            _ => {
                let spec = at(object, "/spec").clone();
                this.mistake = this.adopt(LastGood { generation: this.generation, spec }).err();
            }
        }
        // The leader may have seen a good version that this replica did not.
        let known = this.good.as_ref().map_or(0, |good| good.record.generation);
        if let Some(recorded) = this.status.last_good.clone().filter(|it| it.generation > known) {
            drop(this.adopt(recorded));
        }
        this
    }

    fn adopt(&mut self, record: LastGood) -> Result<(), String> {
        let object = json!({
            "apiVersion": API_VERSION,
            "kind": "AdmissionPolicy",
            "metadata": {"name": self.name},
            "spec": record.spec,
        });
        let policy = admission_policy::lower(&Manifest::from_value(&self.name, object));
        let policy = policy.map_err(|mistake| match mistake.help() {
            Some(help) => format!("{mistake} ({help})"),
            None => mistake.to_string(),
        })?;
        let policy = ActivePolicy::from_object(&policy, &self.uid, record.generation);
        self.good = policy.map(|policy| Good { policy, record: Arc::new(record) });
        Ok(())
    }
}
