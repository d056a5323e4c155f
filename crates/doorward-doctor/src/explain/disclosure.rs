//! What a report may show of the user's object. Reports end up in tickets.

use std::cmp::Reverse;

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_core::CONFIDENTIAL_RESOURCES;
use doorward_manifest::head;
use serde_json::Value;

use crate::changes::Change;
use crate::report::printable;
use crate::request::Request;

const MAX_CHANGES: usize = 50;
const MAX_VALUE_CHARS: usize = 120;

const HIDDEN: &str = "…";
/// A shorter value would hide parts of every word.
const MIN_SECRET_CHARS: usize = 3;

pub struct Disclosure {
    /// Whether the contents must be neither shown nor sent anywhere but to the API server.
    pub is_confidential: bool,
    /// A Secret's values, plain and in base64, the longest first.
    secrets: Vec<String>,
}

impl Disclosure {
    pub fn of(request: &Request) -> Self {
        let is_confidential =
            CONFIDENTIAL_RESOURCES.iter().any(|(group, name)| request.resource.is(group, name));
        let objects =
            request.old_object.iter().chain([&request.object]).filter(|_| is_confidential);
        let maps = objects
            .flat_map(|it| ["data", "stringData", "spec"].map(|key| it.get(key)?.as_object()));
        let values = maps.flatten().flat_map(|it| it.values()).filter_map(Value::as_str);
        let forms = values.flat_map(|value| {
            let plain =
                BASE64_STANDARD.decode(value).ok().and_then(|it| String::from_utf8(it).ok());
            [Some(value.to_owned()), plain.map(|it| it.trim().to_owned())]
        });
        let mut secrets: Vec<_> =
            forms.flatten().filter(|it| it.len() >= MIN_SECRET_CHARS).collect();
        secrets.sort_by_key(|it| Reverse(it.len()));
        Self { is_confidential, secrets }
    }

    /// A message of a webhook, a policy or the API server, which may quote a value.
    pub fn text(&self, text: &str) -> String {
        printable(&self.secrets.iter().fold(text.to_owned(), |text, it| text.replace(it, HIDDEN)))
    }

    pub fn changes(&self, changes: Vec<Change>) -> Vec<String> {
        let more =
            changes.len().checked_sub(MAX_CHANGES + 1).map(|it| format!("and {} more", it + 1));
        let lines =
            changes.into_iter().take(MAX_CHANGES).map(|Change { path, value }| match value {
                None => format!("remove {path}"),
                Some(_) if self.is_confidential => format!("set {path}"),
                Some(mut value) => {
                    hide_injected(&path, &mut value);
                    format!("set {path}: {}", head(&value.to_string(), MAX_VALUE_CHARS))
                }
            });
        lines.chain(more).map(|line| self.text(&line)).collect()
    }
}

/// Mutators put credentials into a ConfigMap's data and into environment variables.
fn hide_injected(path: &str, value: &mut Value) {
    let is_data = path.starts_with("/data/") || path.starts_with("/binaryData/");
    match value {
        Value::String(text) if is_data || path.contains("/env/") && path.ends_with("/value") => {
            HIDDEN.clone_into(text);
        }
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, it)| hide_injected(&format!("{path}/{key}"), it));
        }
        Value::Array(items) => {
            items.iter_mut().for_each(|it| hide_injected(&format!("{path}/-"), it))
        }
        _ => {}
    }
}

#[test]
fn what_a_mutator_may_have_fetched_from_a_vault_is_hidden() {
    let changes = [
        ("/data", serde_json::json!({"password": "hunter2"})),
        ("/spec/containers/1", serde_json::json!({"env": [{"name": "TOKEN", "value": "hunter2"}]})),
    ];
    let changes = changes.map(|(path, value)| Change { path: path.into(), value: Some(value) });
    let shown = Disclosure { is_confidential: false, secrets: Vec::new() }.changes(changes.into());
    assert_eq!(
        shown,
        [
            r#"set /data: {"password":"…"}"#,
            r#"set /spec/containers/1: {"env":[{"name":"TOKEN","value":"…"}]}"#
        ]
    );
}
