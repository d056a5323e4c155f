//! The JSON Schemas for editors.

use std::fs;

use doorward_manifest::{Source, documents};
use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use crate::{WorkDir, project};

fn committed(format: &str) -> String {
    fs::read_to_string(project().join(format!("schemas/{format}.schema.json"))).unwrap()
}

#[test]
fn the_committed_schemas_are_current() {
    for format in ["policy", "case"] {
        let command = format!("doorward schema {format}");
        let is_current = WorkDir::new().run(&command).stdout == committed(format);
        assert!(is_current, "run `{command} > schemas/{format}.schema.json`");
    }
}

#[test]
fn they_accept_the_projects_own_files_and_no_unknown_key() {
    let folders = [
        "packs",
        "examples",
        "crates/doorward-packs/scaffold",
        "crates/doorward/tests/cli/semantics",
    ];
    let is_plain = |entry: &DirEntry| entry.file_name() != "templates";
    let files = folders
        .iter()
        .flat_map(|folder| WalkDir::new(project().join(folder)).into_iter().filter_entry(is_plain))
        .map(|entry| entry.unwrap().into_path());
    let files = files.filter(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    let all = files.flat_map(|path| {
        documents(&Source::new(path.display().to_string(), &fs::read(&path).unwrap()).unwrap())
    });
    let all: Vec<_> = all.map(Result::unwrap).collect();
    for (format, part) in [("policy", "spec"), ("case", "expect")] {
        let schema: Value = serde_json::from_str(&committed(format)).unwrap();
        let is_own = |value: &Value| {
            value.get(part).is_some() && (format == "case" || value["kind"] == "AdmissionPolicy")
        };
        let own: Vec<_> = all.iter().filter(|document| is_own(document.value())).collect();
        assert!(!own.is_empty());
        for document in own {
            let mut value = document.value().clone();
            assert!(accepts(&schema, &schema, &value), "{}:{:?}", document.file(), document.line());
            value[part]["misspelt"] = json!(1);
            assert!(!accepts(&schema, &schema, &value));
        }
    }
}

/// Draft 7, as far as these schemas use it.
fn accepts(root: &Value, schema: &Value, value: &Value) -> bool {
    let Some(keywords) = schema.as_object() else { return schema == true };
    let many = |list: &Value| list.as_array().cloned().unwrap_or(vec![list.clone()]).into_iter();
    let members = || value.as_object().into_iter().flatten();
    keywords.iter().all(|(keyword, given)| {
        let accepting = || many(given).filter(|schema| accepts(root, schema, value)).count();
        match keyword.as_str() {
            "$ref" => accepts(
                root,
                root.pointer(given.as_str().unwrap().trim_start_matches('#')).unwrap(),
                value,
            ),
            "allOf" => accepting() == many(given).len(),
            "anyOf" => accepting() > 0,
            "oneOf" => accepting() == 1,
            "const" | "enum" => many(given).any(|allowed| allowed == *value),
            "type" => many(given).any(|name| name == type_name(value)),
            "required" => {
                !value.is_object()
                    || many(given).all(|key| value.get(key.as_str().unwrap()).is_some())
            }
            "properties" => members().all(|(key, member)| {
                given.get(key).is_none_or(|schema| accepts(root, schema, member))
            }),
            "additionalProperties" => members().all(|(key, member)| {
                schema["properties"].get(key).is_some() || accepts(root, given, member)
            }),
            "items" => {
                value.as_array().into_iter().flatten().all(|item| accepts(root, given, item))
            }
            "minimum" => value.as_f64().is_none_or(|number| Some(number) >= given.as_f64()),
            "maximum" => value.as_f64().is_none_or(|number| Some(number) <= given.as_f64()),
            "$schema" | "definitions" | "title" | "description" | "default" | "format" => true,
            other => panic!("this test does not know the keyword {other}"),
        }
    })
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
