//! A compiled `AdmissionLibrary`.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_cel::Functions;
use doorward_manifest::Manifest;

/// A library whose functions all compiled.
pub struct Library {
    /// What it was compiled from.
    pub manifest: Manifest,
    /// Its functions.
    pub functions: Functions,
}

/// The libraries that a policy may import, by name.
pub type Libraries = BTreeMap<String, Arc<Library>>;

impl Library {
    /// What policies import it by.
    pub fn name(&self) -> &str {
        self.manifest.text("/metadata/name")
    }
}
