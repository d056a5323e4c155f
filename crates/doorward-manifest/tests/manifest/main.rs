//! The reader, alone and against the real kubectl.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::string_slice,
    reason = "a failed test should panic"
)]

mod diagnostics;
mod kubectl;
mod limits;
mod typed;

use doorward_manifest::{Diagnostic, Manifest, Source, documents, objects};

fn read_objects(bytes: impl AsRef<[u8]>) -> Result<Vec<Manifest>, Diagnostic> {
    objects(&Source::new("f.yaml", bytes.as_ref())?).collect()
}

fn first_document(text: &str) -> Result<Manifest, Diagnostic> {
    documents(&Source::new("f.yaml", text.as_bytes())?).next().unwrap()
}
