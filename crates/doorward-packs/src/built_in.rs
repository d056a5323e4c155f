//! The packs under `packs/`, whose files are in the binary.

use std::sync::Arc;

use doorward_manifest::{Diagnostic, Source};

use crate::Pack;

/// Every built-in pack, in name order.
pub static PACKS: &[BuiltIn] = include!(concat!(env!("OUT_DIR"), "/packs.rs"));

/// A pack that needs no folder.
pub struct BuiltIn {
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

impl BuiltIn {
    /// The pack of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        PACKS.iter().find(|pack| pack.name == name)
    }

    /// The name that `--pack` takes.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Its files.
    pub fn read(&self) -> Result<Pack, Diagnostic> {
        Ok(Pack {
            name: self.name.to_owned(),
            defaults: Some(self.defaults.source()?),
            types: self.types.as_ref().map(File::source).transpose()?,
            policies: self.policies.iter().map(File::source).collect::<Result<_, _>>()?,
        })
    }
}
