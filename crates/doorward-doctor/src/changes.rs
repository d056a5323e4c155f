//! What a mutator did to an object.

use doorward_json::{Document, diff};
use serde_json::Value;

/// One difference between two objects.
pub struct Change {
    /// A JSON Pointer.
    pub path: String,
    /// `None` if it was removed.
    pub value: Option<Value>,
}

pub fn changes(before: &Value, after: &Value) -> Vec<Change> {
    use doorward_json::Change::{Add, Remove, Replace};
    let (Ok(before), Ok(after)) = (Document::from_value(before), Document::from_value(after))
    else {
        return Vec::new();
    };
    let change = |change| match change {
        Add { path, value } | Replace { path, value } => {
            Change { path, value: Some(value.to_value()) }
        }
        Remove { path } => Change { path, value: None },
    };
    diff(before.root(), after.root()).into_iter().map(change).collect()
}

/// The JSON Pointers at which two objects differ.
pub fn changed_paths(before: &Value, after: &Value) -> Vec<String> {
    changes(before, after).into_iter().map(|change| change.path).collect()
}
