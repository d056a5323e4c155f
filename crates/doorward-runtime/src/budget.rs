//! Bounds the memory of the objects that are kept from files.

use doorward_manifest::{Diagnostic, FieldPath, Manifest};
use serde_json::Value;

/// What an object takes in maps and indexes.
const OBJECT_BYTES: usize = 128;

/// What a key or a value takes beside its text.
const VALUE_BYTES: usize = 8;

/// How much the objects of one flag may take. Each is held a few times over, so that stays under 2 GiB.
pub struct Budget {
    flag: &'static str,
    limit: usize,
    spent: usize,
}

impl Budget {
    /// For the objects that lookups read.
    pub const STATE: Self = Self { flag: "--state", limit: 640 << 20, spent: 0 };
    /// For the stored objects that inputs update.
    pub const OLD: Self = Self { flag: "--old", limit: 640 << 20, spent: 0 };
    /// For inputs that are looked up, and checked too.
    pub const INPUTS: Self = Self { flag: "--with-inputs", limit: 320 << 20, spent: 0 };

    /// Counts an object that is to be kept.
    pub fn spend(&mut self, object: &Manifest) -> Result<(), Diagnostic> {
        self.spent += OBJECT_BYTES + size(object.value());
        if self.spent <= self.limit {
            return Ok(());
        }
        let message =
            format!("the objects of {} take more than {} MiB", self.flag, self.limit >> 20);
        let error = object.error_at(&FieldPath::root(), message);
        Err(error.with_help("leave out those that no policy reads"))
    }
}

fn size(value: &Value) -> usize {
    let within = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(members) => {
            members.iter().map(|(key, it)| VALUE_BYTES + key.len() + size(it)).sum()
        }
        _ => 0,
    };
    VALUE_BYTES + within
}

#[cfg(test)]
mod tests {
    use doorward_manifest::{Source, documents};

    use super::*;

    #[test]
    fn the_object_that_passes_the_limit_is_refused() {
        let source = Source::new("state.yaml", b"kind: [Pod]").unwrap();
        let object = documents(&source).next().unwrap().unwrap();
        let mut budget = Budget { limit: 2 * (128 + 4 * 8 + 7), ..Budget::STATE };
        assert!(budget.spend(&object).is_ok() && budget.spend(&object).is_ok());
        assert!(budget.spend(&object).unwrap_err().to_string().contains("--state take more than"));
    }
}
