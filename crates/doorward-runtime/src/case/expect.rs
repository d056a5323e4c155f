//! What a case expects, and how an answer differs from it.

use std::fmt::Display;

use anyhow::Result;
use doorward_json::Document;
use doorward_schema::Catalog;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Admitted;

/// How an answer differs from the expected one.
pub struct Differences {
    /// One line for each difference outside the object. They may quote the request.
    pub lines: Vec<String>,
    /// The expected object and the actual one, if they differ.
    pub objects: Option<(Document, Document)>,
}

/// The answer. Only what is given is compared.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Expectation {
    /// Whether the request goes through. If it is left out, it follows from the other keys.
    allowed: Option<bool>,
    /// The HTTP code of the refusal.
    code: Option<u16>,
    /// The field of the refusal's first cause.
    field: Option<String>,
    /// A part of the refusal's message or, for an allowed request, of one of its warnings or of a
    /// warning that an index leaves objects out.
    message: Option<String>,
    /// The number of warnings.
    warnings: Option<usize>,
    /// The whole object after mutation.
    object: Option<Map<String, Value>>,
}

impl Expectation {
    /// An expectation is invalid if no answer could meet it, or every answer would.
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let has_message = self.message.as_ref().is_some_and(|message| !message.is_empty());
        match self.allowed() {
            Some(true) if self.describes_refusal() => {
                Err("an allowed request has no `code` or `field`")
            }
            None if !has_message => Err("nothing is expected; give `allowed`"),
            _ => Ok(()),
        }
    }

    fn describes_refusal(&self) -> bool {
        self.field.is_some() || self.code.is_some_and(|code| code != 200)
    }

    /// A refusal has an object and warnings too, but a case that names only those does not mean one.
    fn allowed(&self) -> Option<bool> {
        let describes_admission =
            self.code.is_some() || self.object.is_some() || self.warnings.is_some();
        self.allowed
            .or(self.describes_refusal().then_some(false))
            .or(describes_admission.then_some(true))
    }

    pub(super) fn differences(
        &self,
        admitted: &Admitted,
        unindexed: &[String],
        catalog: &Catalog,
    ) -> Result<Differences> {
        let status = admitted.refusal.as_ref();
        let message = status.map_or_else(
            || [&admitted.warnings, unindexed].concat().join("; "),
            |status| status.message.clone(),
        );
        let field = status.and_then(|status| status.details.causes.first()?.field.as_deref());
        let differences = [
            compare("allowed", self.allowed(), status.is_none()),
            compare("code", self.code, status.map_or(200, |status| status.code)),
            compare("field", self.field.as_deref(), field.unwrap_or_default()),
            compare("warnings", self.warnings, admitted.warnings.len()),
        ];
        let mut lines: Vec<String> = differences.into_iter().flatten().collect();
        if let Some(part) = self.message.as_ref().filter(|part| !message.contains(*part)) {
            lines.push(format!("message: expected to contain {part:?}, actual {message:?}"));
        } else if !lines.is_empty() && !message.is_empty() {
            lines.push(format!("the answer: {message}"));
        }
        let expected = self.object(admitted, catalog)?.filter(|it| it.root() != admitted.object());
        let objects = expected.map(|expected| (expected, Document::copy_of(admitted.object())));
        Ok(Differences { lines, objects })
    }

    /// The expected object, treated as the request's was: put in its namespace, and without null fields.
    fn object(&self, admitted: &Admitted, catalog: &Catalog) -> Result<Option<Document>> {
        let Some(mut object) = self.object.clone() else { return Ok(None) };
        if let (Some(Value::Object(metadata)), Some(namespace)) =
            (object.get_mut("metadata"), admitted.original().at(&["metadata", "namespace"]))
        {
            metadata.entry("namespace").or_insert_with(|| namespace.to_value());
        }
        Ok(Some(catalog.without_nulls(Document::from_value(&object.into())?.root()).freeze()?))
    }
}

fn compare<T: PartialEq + Display>(what: &str, expected: Option<T>, actual: T) -> Option<String> {
    let expected = expected.filter(|expected| *expected != actual)?;
    let actual = Some(actual.to_string()).filter(|actual| !actual.is_empty());
    Some(format!("{what}: expected {expected}, actual {}", actual.as_deref().unwrap_or("none")))
}
