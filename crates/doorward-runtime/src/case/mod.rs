//! The cases of `doorward test`.

mod expect;

use std::path::PathBuf;

use anyhow::Result;
use doorward_cluster::Engine;
use doorward_core::cluster::MemoryCluster;
use doorward_core::{OfflineRequest, Review};
use doorward_manifest::{Diagnostic, FieldPath, Manifest};
use doorward_schema::Catalog;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::expect::Differences;
use self::expect::Expectation;
use crate::{Loaded, SourcePaths, admit, files};

/// One request, and the answer that the policies must give.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// What the case shows.
    name: String,
    /// Objects that exist for this case only. Policies and bindings among them are in force.
    #[serde(default)]
    state: Vec<Map<String, Value>>,
    /// Kinds whose lookups fail, as in an outage. SubjectAccessReview makes `authorizer` fail.
    #[serde(default)]
    unavailable: Vec<String>,
    /// What is asked.
    request: OfflineRequest,
    /// What must be answered.
    expect: Expectation,
}

/// A case that is free of errors.
pub struct Prepared {
    /// Where it is written.
    pub manifest: Manifest,
    /// What it shows.
    pub name: String,
    engine: Engine,
    review: Review,
    expect: Expectation,
    catalog: Catalog,
}

/// The documents in files and folders. A folder may hold the sources beside their cases.
pub fn find(
    cases: &[PathBuf],
    sources: &SourcePaths,
) -> impl Iterator<Item = Result<Manifest, Diagnostic>> {
    let sources = sources.all();
    let sources: Vec<_> =
        files::expand(&sources).filter_map(|it| it.ok()?.canonicalize().ok()).collect();
    let is_source = move |file: &PathBuf| {
        !cases.contains(file) && file.canonicalize().is_ok_and(|file| sources.contains(&file))
    };
    let files = files::expand(cases).filter(move |file| !file.as_ref().is_ok_and(&is_source));
    files::each_in(files, doorward_manifest::documents)
}

/// Checks a case, and builds its engine. `adjust` is as in [`Loaded::engine`].
pub fn prepare(
    manifest: Manifest,
    loaded: &Loaded,
    adjust: fn(MemoryCluster) -> MemoryCluster,
) -> Result<Prepared, Diagnostic> {
    let Case { name, state, unavailable, request, expect } = manifest.deserialize()?;
    expect.validate().map_err(|error| manifest.error_at(&"expect".into(), error))?;
    let mut loaded = loaded.clone();
    let path = |index| FieldPath::root().key("state").index(index);
    let listed = (0..state.len()).filter_map(|index| manifest.child(&path(index)));
    for object in listed.flat_map(Manifest::into_objects) {
        loaded.sources.put(&object?)?;
    }
    let state = &loaded.sources.state;
    if loaded.cluster.is_some() && !(state.is_empty() && unavailable.is_empty()) {
        let message = "with --kubeconfig, a case can add no objects and make none unavailable";
        return Err(manifest.error_at(&"state".into(), message));
    }
    let engine = loaded.engine(|files| adjust(files).with_unavailable(unavailable.clone()));
    let specs = engine.policies.cache_specs();
    let looked_up = || specs.iter().map(|spec| spec.kind.kind());
    let is_unknown = |kind: &str| !state.knows_kind(kind) && looked_up().all(|known| known != kind);
    if let Some((index, kind)) = unavailable.iter().enumerate().find(|(_, kind)| is_unknown(kind)) {
        let path = FieldPath::root().key("unavailable").index(index);
        let error = manifest.error_at(&path, format!("no policy looks up a kind called {kind:?}"));
        return Err(error.suggesting(kind, looked_up()));
    }
    let catalog = state.catalog().clone();
    let review = request.into_review(&catalog);
    let review = review.map_err(|error| manifest.error_at(&"request".into(), error.to_string()))?;
    Ok(Prepared { manifest, name, engine, review, expect, catalog })
}

impl Prepared {
    /// Without any, every request is allowed.
    pub fn has_policies_in_force(&self) -> bool {
        !self.engine.policies.policies().is_empty()
    }

    /// How the answer differs from the expected one.
    pub async fn run(&self) -> Result<Differences> {
        let admitted = admit(&self.engine, self.review.clone()).await?;
        self.expect.differences(&admitted, &self.engine.unindexed(), &self.catalog)
    }
}
