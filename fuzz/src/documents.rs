//! The JSON parser, the structured merge, JSON Patch and the YAML reader.

use doorward_json::{Document, Draft, Json, Operation, apply_patch, diff};
use doorward_manifest::{FieldPath, Source, documents, to_yaml};
use doorward_schema::{Catalog, Schema};

fn pair(input: &str) -> Option<(Document, Document)> {
    let (first, second) = input.split_once('\t')?;
    Document::parse(first.as_bytes()).ok().zip(Document::parse(second.as_bytes()).ok())
}

/// The parser takes the syntax that `serde_json` takes, and what it writes reads back the same.
/// Neither packing nor deferring changes a value.
pub fn json(input: &str) {
    let ours = Document::parse(input.as_bytes());
    // A raw value is checked for its syntax alone, as in Go.
    assert_eq!(ours.is_ok(), serde_json::from_str::<&serde_json::value::RawValue>(input).is_ok());
    if let Ok(ours) = ours {
        assert_eq!(Document::parse(ours.root().to_string().as_bytes()).unwrap(), ours);
        assert_eq!(ours.pack().unpack(), ours);
    }
    let start = r#"{"request":{"object":{"metadata":{"managedFields":["#;
    let review = format!(r#"{start}{input}]}}}},"padding":"{:64}"}}}}"#, "");
    let deferring = Document::parse_review(review.as_bytes());
    if let Ok(whole) = Document::parse(review.as_bytes()) {
        assert_eq!(deferring.unwrap(), whole);
    }
}

/// Merging a configuration a second time changes nothing.
pub fn merge(input: &str) {
    let Some((object, configuration)) = pair(input) else { return };
    for schema in [Catalog::builtin().schema("", "v1", "Pod").unwrap(), Schema::untyped()] {
        drop(schema.check_stored(doorward_json::Edit::new(object.root(), configuration.root())));
        for apply in [Schema::apply, Schema::apply_tolerantly] {
            let merge = |object: &Document| {
                apply(&schema, object.root(), configuration.root()).ok()?.freeze().ok()
            };
            if let Some(once) = merge(&object)
                && let Some(twice) = merge(&once)
            {
                assert_eq!(once, twice);
            }
        }
    }
}

/// The difference between two values turns one into the other, and no patch panics.
pub fn patch(input: &str) {
    let Some((old, new)) = pair(input) else { return };
    let changes = diff(old.root(), new.root()).into_iter().map(Operation::from);
    let mut patched = Draft::from(old.root());
    apply_patch(&mut patched, changes.collect()).unwrap();
    assert_eq!(patched.freeze_over(old.root()).unwrap(), new);

    let operations = new.root().items_at(&[]).filter_map(operation).collect();
    drop(apply_patch(&mut old.root().into(), operations));
}

fn operation(json: Json<'_>) -> Option<Operation<'_>> {
    let (path, from) = (json.text_at(&["path"]).into(), json.text_at(&["from"]).into());
    let value = json.into();
    Some(match json.text_at(&["op"]) {
        "add" => Operation::Add { path, value },
        "remove" => Operation::Remove { path },
        "replace" => Operation::Replace { path, value },
        "move" => Operation::Move { from, path },
        "copy" => Operation::Copy { from, path },
        "test" => Operation::Test { path, value },
        _ => return None,
    })
}

/// What was read can be written and read back, and every error can be shown.
pub fn yaml(input: &str) {
    let Ok(source) = Source::new("input", input.as_bytes()) else { return };
    for document in documents(&source) {
        let manifest = match document {
            Ok(manifest) => manifest,
            Err(error) => {
                error.render(false);
                continue;
            }
        };
        manifest.error_at(&FieldPath::from("a.b"), "here").render(false);
        let written = Source::new("written", to_yaml(manifest.value()).as_bytes()).unwrap();
        let read_back: Vec<_> =
            documents(&written).map(|again| again.unwrap().into_value()).collect();
        assert_eq!(read_back, [manifest.into_value()], "{}", written.text());
    }
}
