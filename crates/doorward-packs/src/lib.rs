//! The policy packs under `packs/`, built into the binary. `docs/packs.md` describes their layout.

mod params;
mod types;

use std::sync::Arc;

use doorward_manifest::{Diagnostic, Manifest, Source, objects};
use serde_json::Value;

use crate::params::Params;

/// Every pack, in name order.
pub static PACKS: &[Pack] = include!(concat!(env!("OUT_DIR"), "/packs.rs"));

/// A set of policies that share their parameters.
pub struct Pack {
    name: &'static str,
    defaults: File,
    types: Option<File>,
    policies: &'static [File],
}

struct File {
    path: &'static str,
    text: &'static str,
}

impl File {
    fn source(&self) -> Result<Arc<Source>, Diagnostic> {
        Source::new(self.path, self.text.as_bytes())
    }
}

impl Pack {
    /// The pack of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        PACKS.iter().find(|pack| pack.name == name)
    }

    /// The name that `--pack` takes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The libraries, and then the policies, each with the pack's parameters as its `params`: those in `given`, and the defaults
    /// for the rest. Like any compilation, this needs [`doorward_cel::with_compiler_stack`].
    pub fn manifests(&self, given: Option<&Arc<Source>>) -> Result<Vec<Manifest>, Diagnostic> {
        let types = self.types.as_ref().map(File::source).transpose()?;
        let mut params = Params::new(self.name, &self.defaults.source()?, types.as_ref())?;
        given.map(|given| params.set(given)).transpose()?;
        let params = Value::Object(params.values);

        let mut manifests = Vec::new();
        for file in self.policies {
            for policy in objects(&file.source()?) {
                manifests.push(policy?.edited(|policy| {
                    let is_policy =
                        policy.get("kind").is_some_and(|kind| kind == "AdmissionPolicy");
                    if let Some(Value::Object(spec)) = policy.get_mut("spec").filter(|_| is_policy)
                    {
                        spec.insert("params".to_owned(), params.clone());
                    }
                }));
            }
        }
        manifests.sort_by_key(|it| it.text("/kind") != "AdmissionLibrary");
        Ok(manifests)
    }
}
