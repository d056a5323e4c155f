//! A manifest that is kept among many.

use doorward_json::{Document, Packed};
use doorward_manifest::Manifest;
use serde_json::Value;

/// A manifest in a tenth of the memory.
pub struct PackedManifest {
    place: Manifest,
    value: Packed,
}

impl PackedManifest {
    /// Packs a copy of a manifest.
    pub fn new(manifest: &Manifest) -> Self {
        // A manifest's limits are lower than a document's.
        let value = Document::from_value(manifest.value()).unwrap_or_default().pack();
        Self { place: manifest.with_value(Value::Null), value }
    }

    /// The manifest as it was.
    pub fn unpack(&self) -> Manifest {
        self.place.with_value(self.value.unpack().root().to_value())
    }
}
