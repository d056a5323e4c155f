//! A test case.

use std::sync::Arc;

use anyhow::Result;
use doorward_cluster::{Connection, Engine};
use doorward_core::{OfflineRequest, Review, Sources};
use doorward_manifest::{Diagnostic, FieldPath, Manifest};
use doorward_schema::Catalog;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::expect::Expectation;
use crate::admit::admit;
use crate::sources;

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

/// A case that is free of mistakes.
pub struct Prepared {
    pub manifest: Manifest,
    pub name: String,
    engine: Engine,
    review: Review,
    expect: Expectation,
    catalog: Catalog,
}

pub fn prepare(
    manifest: Manifest,
    sources: &Sources,
    cluster: Option<&Arc<Connection>>,
) -> Result<Prepared, Diagnostic> {
    let Case { name, state, unavailable, request, expect } = manifest.deserialize()?;
    expect.flaw().map_or(Ok(()), |mistake| Err(manifest.error_at(&"expect".into(), mistake)))?;
    let mut sources = sources.clone();
    let listed = (0..state.len())
        .filter_map(|index| manifest.child(&FieldPath::root().key("state").index(index)));
    listed
        .flat_map(Manifest::into_objects)
        .try_for_each(|object| sources.put(&object?).map(drop))?;
    if cluster.is_some() && !(sources.state.is_empty() && unavailable.is_empty()) {
        return Err(manifest.error_at(
            &"state".into(),
            "with --kubeconfig, a case can add no objects and make none unavailable",
        ));
    }
    let engine = sources::engine(&sources, cluster, |files| {
        sources::for_terminal(files).with_unavailable(unavailable.clone())
    });
    let specs = engine.policies.cache_specs();
    let looked_up = || specs.iter().map(|spec| spec.kind.kind());
    let is_unknown =
        |kind: &str| !sources.state.knows_kind(kind) && looked_up().all(|known| known != kind);
    if let Some((index, kind)) = unavailable.iter().enumerate().find(|(_, kind)| is_unknown(kind)) {
        let mistake = manifest.error_at(
            &FieldPath::root().key("unavailable").index(index),
            format!("no policy looks up a kind called {kind:?}"),
        );
        return Err(mistake.suggesting(kind, looked_up()));
    }
    let review = request
        .into_review(sources.state.catalog())
        .map_err(|error| manifest.error_at(&"request".into(), error.to_string()))?;
    Ok(Prepared {
        manifest,
        name,
        engine,
        review,
        expect,
        catalog: sources.state.catalog().clone(),
    })
}

impl Prepared {
    pub fn has_policies_in_force(&self) -> bool {
        !self.engine.policies.policies().is_empty()
    }

    /// How the answer differs from the expected one.
    pub async fn run(&self) -> Result<Vec<String>> {
        self.expect.differences(&admit(&self.engine, self.review.clone()).await?, &self.catalog)
    }
}
