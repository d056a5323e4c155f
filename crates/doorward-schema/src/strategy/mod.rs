//! What the API server does to an object between mutation and validation. Its source calls this the
//! resource's strategy. What only a server can assign, such as a uid or a cluster IP, is left out.

mod kinds;
mod pods;

use serde_json::Value;

use crate::defaults::Defaulter;
use crate::members::{Members, MembersExt};
use crate::{Catalog, Schema, split_api_version};

/// Stands for the five random characters of a generated name.
const NAME_SUFFIX: &str = "xxxxx";
const MAX_NAME_PREFIX: usize = 58;

const GENERATION: [&str; 2] = ["metadata", "generation"];

/// The metadata that the API server sets, and that an update therefore need not repeat.
const STORED_METADATA: [&str; 7] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "uid",
];

impl Catalog {
    /// Makes of a new object, which has its defaults, what validation sees.
    pub fn prepare_for_create(&self, object: &mut Members) {
        generate_name(object);
        let schema = self.schema_of(object);
        if self.has_status_subresource(object) && kinds::identify(object) != ("", "Node") {
            object.copy("status", zero_status(&schema).as_ref());
        }
        if self.counts_generations(object, &schema) {
            object.set(&GENERATION, 1);
        }
        if schema.is_go_struct() {
            kinds::create(object);
        }
    }

    /// Makes of a manifest the object that a cluster would have: it gets what a new object does, and
    /// keeps the `status` and `generation` that it has.
    pub fn prepare_stored(&self, object: &mut Members) {
        let is_namespace = kinds::identify(object) == ("", "Namespace");
        let written = ["status"].into_iter().chain(is_namespace.then_some("spec"));
        let written: Vec<_> = written.filter(|key| object.at(&[key]).is_some()).collect();
        self.apply_defaults(object);
        let kept: Vec<_> = written.into_iter().map(|key| (key, object.remove(key))).collect();
        let generation = object.at(&GENERATION).cloned();
        self.prepare_for_create(object);
        kept.iter().for_each(|(key, value)| object.copy(key, value.as_ref()));
        if let Some(generation) = generation {
            object.set(&GENERATION, generation);
        }
    }

    /// Gives an update what it leaves out and the API server keeps, as a patch of `old` would have it.
    pub fn inherit(&self, object: &mut Members, old: &Members, subresource: &str) {
        for key in STORED_METADATA {
            if let Some(stored) = old.at(&["metadata", key]) {
                object.fill(&["metadata", key], stored.clone());
            }
        }
        if !subresource.is_empty() {
            return;
        }
        if let Some(status) = old.at(&["status"]).filter(|_| self.has_status_subresource(object)) {
            object.fill(&["status"], status.clone());
        }
        kinds::inherit(object, old);
    }

    /// Makes of an updated object, which has its defaults, what validation sees.
    pub fn prepare_for_update(&self, object: &mut Members, old: &Members, subresource: &str) {
        if subresource == "status" && old.contains_key("spec") {
            object.copy("spec", old.get("spec"));
        }
        if !subresource.is_empty() {
            return;
        }
        if self.has_status_subresource(object) {
            object.copy("status", old.get("status"));
        }
        let is_changed = kinds::update(object, old);
        let generation = old.at(&GENERATION).and_then(Value::as_i64);
        if kinds::identify(object) == ("storage.k8s.io", "CSIDriver") && is_changed {
            // It alone begins to count with its first change.
            object.set(&GENERATION, generation.unwrap_or_default().saturating_add(1));
        } else if let Some(generation) = generation {
            let counts = is_changed && self.counts_generations(object, &self.schema_of(object));
            object.set(&GENERATION, generation.saturating_add(counts.into()));
        }
    }

    fn has_status_subresource(&self, object: &Members) -> bool {
        self.kind_of(object).is_some_and(|kind| kind.subresource("status").is_some())
    }

    /// A kind that is not known may be an aggregated API's, which does as it likes.
    fn counts_generations(&self, object: &Members, schema: &Schema) -> bool {
        let is_custom = !schema.is_go_struct() && self.kind_of(object).is_some();
        is_custom || kinds::counts_generations(object)
    }

    fn kind_of(&self, object: &Members) -> Option<&crate::Kind> {
        let (group, version) = split_api_version(object.text(&["apiVersion"]));
        self.kind(group, version, object.text(&["kind"]))
    }
}

fn zero_status(schema: &Schema) -> Option<Value> {
    schema.is_go_struct().then(|| Defaulter::zero_status(schema))?
}

fn generate_name(object: &mut Members) {
    let Some(metadata) = object.object_mut(&["metadata"]) else { return };
    let prefix: String = metadata.text(&["generateName"]).chars().take(MAX_NAME_PREFIX).collect();
    if !prefix.is_empty() {
        metadata.fill(&["name"], prefix + NAME_SUFFIX);
    }
}
