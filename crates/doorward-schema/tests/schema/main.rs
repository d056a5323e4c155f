//! The catalog, the merge and the decoding check, alone and against a real API server.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a failed test should panic"
)]

mod catalog;
mod check;
mod defaults;
mod differential;
mod generate;
mod merge;
mod sample;
mod settle;
mod subjects;

use doorward_json::Document;
use doorward_schema::{Catalog, MergeError, Schema};
use serde_json::Value;

fn document(value: &Value) -> Document {
    Document::from_value(value).unwrap()
}

/// The built-in kinds and `Widget`.
fn catalog() -> Catalog {
    let mut catalog = Catalog::builtin();
    catalog.add_crd(document(&subjects::widget_crd()).root()).unwrap();
    catalog
}

fn apply(schema: &Schema, object: &Value, configuration: &Value) -> Result<Value, MergeError> {
    let (object, configuration) = (document(object), document(configuration));
    Ok(schema.apply(object.root(), configuration.root())?.freeze().unwrap().root().to_value())
}
