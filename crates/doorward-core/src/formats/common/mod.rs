//! What `AdmissionPolicy` shares with Kubernetes' own policies, whose fields it extends.

mod checks;
mod compile;

use doorward_manifest::{Diagnostic, Manifest};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub(super) use self::checks::{Checked, Checker};
pub(super) use self::compile::{Compiler, each};
use crate::names::is_subdomain;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(dead_code, reason = "the other keys are named so that a misspelt one is refused")]
struct Envelope<Spec> {
    api_version: String,
    kind: String,
    metadata: Metadata,
    spec: Spec,
    status: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
}

/// The name and the spec of a manifest.
pub(super) fn read<S: DeserializeOwned>(manifest: &Manifest) -> Result<(String, S), Diagnostic> {
    let Envelope { metadata: Metadata { name }, spec, .. } = manifest.deserialize()?;
    let message = "a name is made of lower-case letters, digits, `-` and `.`";
    Checker(manifest).require(is_subdomain(&name), "metadata.name", message)?;
    Ok((name, spec))
}
