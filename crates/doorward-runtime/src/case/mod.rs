//! The cases of `doorward test`.

mod coverage;
mod expect;
mod object;
mod outages;

use std::path::PathBuf;

use anyhow::Result;
use doorward_cluster::Engine;
use doorward_core::cluster::MemoryCluster;
use doorward_core::{Defaults, Detail, OfflineRequest, OfflineReview};
use doorward_lint::{Finding, unknown_object};
use doorward_manifest::{Diagnostic, FieldPath, MAX_FILE_BYTES, Manifest};
use doorward_schema::Catalog;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

pub use self::coverage::{Coverage, Rule};
pub use self::expect::Differences;
use self::expect::Expectation;
pub use self::outages::{Outages, Untested};
use crate::{Loaded, SourcePaths, admit, files};

/// One request, and the answer that the policies must give.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// What the case shows.
    name: String,
    /// Objects that exist for this case only. Policies, bindings, exceptions and libraries among them
    /// are in force.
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
    /// What lint finds in its own policies and objects.
    pub findings: Vec<Finding>,
    /// The sources, with the case's own.
    loaded: Loaded,
    unavailable: Vec<String>,
    engine: Engine,
    review: OfflineReview,
    /// The same request without defaults.
    as_written: OfflineReview,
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
    files::each_in(files, MAX_FILE_BYTES, |documents| documents)
}

/// Checks a case, and builds its engine. `adjust` is as in [`Loaded::engine`]. An error in the case is a
/// `Diagnostic`, and any other is the cluster's.
pub async fn prepare(
    manifest: Manifest,
    loaded: &Loaded,
    adjust: fn(MemoryCluster) -> MemoryCluster,
) -> Result<Prepared> {
    let Case { name, state, unavailable, request, expect } = manifest.deserialize()?;
    expect.validate().map_err(|error| manifest.error_at(&"expect".into(), error))?;
    let mut loaded = loaded.clone();
    let path = |index| FieldPath::root().key("state").index(index);
    let listed = (0..state.len()).filter_map(|index| manifest.child(&path(index)));
    let own = listed.flat_map(Manifest::into_objects).collect::<Result<Vec<_>, _>>()?;
    loaded.sources.put(&own)?;
    let objects = ["object", "oldObject"]
        .map(|key| manifest.child(&FieldPath::root().key("request").key(key)));
    let subject = objects.into_iter().flatten().next();
    loaded.learn_kinds(subject.iter().map(crate::requests::kind_of)).await?;
    let state = &loaded.sources.state;
    let engine = loaded.engine(|files| adjust(files).with_unavailable(unavailable.clone()));
    let specs = engine.policies.cache_specs();
    let looked_up = || specs.iter().map(|spec| spec.kind.kind());
    let is_unknown = |kind: &str| !state.knows_kind(kind) && looked_up().all(|known| known != kind);
    if let Some((index, kind)) = unavailable.iter().enumerate().find(|(_, kind)| is_unknown(kind)) {
        let path = FieldPath::root().key("unavailable").index(index);
        let error = manifest.error_at(&path, format!("no policy looks up a kind called {kind:?}"));
        return Err(error.suggesting(kind, looked_up()).into());
    }
    let catalog = state.catalog.clone();
    let review = |defaults| {
        let review = request.clone().into_review(&catalog, defaults);
        review.map_err(|error| manifest.error_at(&"request".into(), error.to_string()))
    };
    let (review, as_written) = (review(state.defaults)?, review(Defaults::AsWritten)?);
    let mut findings =
        if own.is_empty() { Vec::new() } else { loaded.lint_only(Some(own)).await? };
    findings.extend(subject.and_then(|object| unknown_object(&object, &catalog)));
    findings.retain(Finding::is_above_info);
    Ok(Prepared {
        manifest,
        name,
        findings,
        loaded,
        unavailable,
        engine,
        review,
        as_written,
        expect,
        catalog,
    })
}

impl Prepared {
    /// Without any, every request is allowed.
    pub fn has_policies_in_force(&self) -> bool {
        !self.engine.policies.policies().is_empty()
    }

    /// How the answer differs from the expected one.
    pub async fn run(&self, coverage: &mut Coverage) -> Result<Differences> {
        let admitted = admit(&self.engine, self.review.clone(), Detail::Full).await?;
        coverage.add(&self.engine.policies, &admitted.results);
        let written = self.as_written.review.request().object.to_value();
        let object = admitted.with_mutations(&written);
        let lines = self.expect.differences(&admitted, &object, &self.engine.unindexed());
        let Some(expected) = self.expect.object.clone() else {
            return Ok(Differences { lines, objects: None });
        };
        let normalized =
            |it| object::normalized(it, written.pointer("/metadata/namespace"), &self.catalog);
        let (expected, actual) = (normalized(expected.into())?, normalized(object)?);
        // A mutation that sets a field to its default changes nothing, and a case may still name the field.
        let is_expected = expected == actual
            || object::are_same_with_defaults([&expected, &actual], &self.catalog) && {
                let without_defaults =
                    admit(&self.engine, self.as_written.clone(), Detail::Failures).await?;
                expected == normalized(without_defaults.with_mutations(&written))?
            };
        Ok(Differences { lines, objects: (!is_expected).then_some((expected, actual)) })
    }
}
