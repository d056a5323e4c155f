//! Packs: policies that share typed parameters. `docs/packs.md` describes their layout.

mod built_in;
mod params;
mod scaffold;
mod types;

use std::sync::Arc;

use doorward_manifest::{Diagnostic, Manifest, Source, objects};
use serde_json::Value;

pub use crate::built_in::{BuiltIn, PACKS};
use crate::params::Params;
pub use crate::scaffold::scaffold;

/// The files of a pack, whether it is built in or in a folder.
pub struct Pack {
    /// The name of its folder.
    pub name: String,
    /// `params.yaml`.
    pub defaults: Option<Arc<Source>>,
    /// `types.yaml`.
    pub types: Option<Arc<Source>>,
    /// The files in `policies/`.
    pub policies: Vec<Arc<Source>>,
}

impl Pack {
    /// The libraries, and then the policies. Each policy has the pack's parameters as its `params`: those
    /// in `given`, and the defaults for the rest. This needs [`doorward_cel::with_compiler_stack`].
    pub fn manifests(&self, given: Option<&Arc<Source>>) -> Result<Vec<Manifest>, Diagnostic> {
        let mut params = Params::new(&self.name, self.defaults.as_ref(), self.types.as_ref())?;
        given.map(|given| params.set(given)).transpose()?;
        let params = Value::Object(params.values);
        let manifests = self.policies.iter().flat_map(objects).map(|it| with_params(it?, &params));
        let mut manifests = manifests.collect::<Result<Vec<_>, _>>()?;
        manifests.sort_by_key(|it| it.text("/kind") != "AdmissionLibrary");
        Ok(manifests)
    }
}

fn with_params(manifest: Manifest, params: &Value) -> Result<Manifest, Diagnostic> {
    if manifest.text("/kind") != "AdmissionPolicy" {
        return Ok(manifest);
    }
    let path = "spec.params".into();
    if manifest.get(&path).is_some_and(|it| !it.is_null()) {
        let error = manifest.error_at_key(&path, "a policy in a pack gets the pack's parameters");
        return Err(error.with_help("move these to the pack's params.yaml"));
    }
    Ok(manifest.edited(|policy| {
        if let Some(Value::Object(spec)) = policy.get_mut("spec") {
            spec.insert("params".to_owned(), params.clone());
        }
    }))
}
