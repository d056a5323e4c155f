//! What a case expects, and how an answer differs from it.

use std::fmt::Display;

use doorward_core::RuleResult;
use doorward_core::spec::RuleName;
use doorward_json::Document;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::object::first_missing;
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
#[serde(deny_unknown_fields, rename_all = "camelCase")]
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
    /// A policy that refuses the request or, if that is allowed, one that it breaks or is mutated by.
    policy: Option<String>,
    /// Likewise a rule: its name, or else its position.
    rule: Option<RuleName>,
    /// How many times a rule is broken, whatever its actions, or true for at least once. A fault or an
    /// outage fails a case that has this.
    violations: Option<Count>,
    /// The whole object as it is written, with the mutations.
    pub(super) object: Option<Map<String, Value>>,
    /// A part of the object after mutation. An item may be anywhere in its list, and null stands for an
    /// absent field.
    object_contains: Option<Map<String, Value>>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a count, or true")]
enum Count {
    Exactly(usize),
    Any(bool),
}

impl Expectation {
    /// An expectation is invalid if no answer could meet it, or every answer would.
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let has_message = self.message.as_ref().is_some_and(|message| !message.is_empty());
        match self.allowed() {
            Some(true) if self.describes_refusal() => {
                Err("an allowed request has no `code` or `field`")
            }
            _ if self.object_contains.as_ref().is_some_and(Map::is_empty) => {
                Err("every object contains an empty `objectContains`")
            }
            None if !(has_message || self.describes_results()) => {
                Err("nothing is expected; give `allowed`")
            }
            _ => Ok(()),
        }
    }

    fn describes_refusal(&self) -> bool {
        self.field.is_some() || self.code.is_some_and(|code| code != 200)
    }

    fn describes_results(&self) -> bool {
        self.policy.is_some() || self.rule.is_some() || self.violations.is_some()
    }

    /// A refusal has an object and warnings too, but a case that names only those does not mean one.
    fn allowed(&self) -> Option<bool> {
        let describes_admission = self.code.is_some()
            || self.object.is_some()
            || self.object_contains.is_some()
            || self.warnings.is_some();
        self.allowed
            .or(self.describes_refusal().then_some(false))
            .or(describes_admission.then_some(true))
    }

    /// All differences but that of the whole `object`, which is the written one with the mutations.
    pub(super) fn differences(
        &self,
        admitted: &Admitted,
        object: &Value,
        unindexed: &[String],
    ) -> Vec<String> {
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
            self.compare_violations(admitted),
            self.compare_culprit(admitted),
            self.compare_part(admitted, object),
        ];
        let mut lines: Vec<String> = differences.into_iter().flatten().collect();
        if let Some(part) = self.message.as_ref().filter(|part| !message.contains(*part)) {
            lines.push(format!("message: expected to contain {part:?}, actual {message:?}"));
        } else if !lines.is_empty() && !message.is_empty() {
            lines.push(format!("the answer: {message}"));
        }
        lines
    }

    fn compare_violations(&self, admitted: &Admitted) -> Option<String> {
        let (expected, actual) = (self.violations?, admitted.violations().count());
        if let Some(error) = admitted.results.iter().find(|it| it.result() == "error") {
            return Some(format!("violations: cannot be counted, since {}", error.message()?));
        }
        match expected {
            Count::Any(true) => (actual == 0).then(|| "violations: expected some, actual 0".into()),
            Count::Any(false) => compare("violations", Some(0), actual),
            Count::Exactly(count) => compare("violations", Some(count), actual),
        }
    }

    fn compare_culprit(&self, admitted: &Admitted) -> Option<String> {
        let is_refused = admitted.refusal.is_some();
        let counts =
            |it: &&RuleResult| if is_refused { it.refuses() } else { it.violation().is_some() };
        let culprits: Vec<_> = admitted.results.iter().filter(counts).collect();
        let is_rule = |result: &RuleResult| match &self.rule {
            Some(RuleName::Name(name)) => result.rule() == Some(name),
            Some(RuleName::Position(position)) => result.validation == Some(*position),
            None => true,
        };
        let is_policy = |name: &str| self.policy.as_ref().is_none_or(|expected| expected == name);
        let is_mutator =
            !is_refused && self.rule.is_none() && admitted.mutators.iter().any(|it| is_policy(it));
        let is_met =
            is_mutator || culprits.iter().any(|it| is_policy(&it.policy.name) && is_rule(it));
        let rule = self.rule.as_ref().map(|rule| format!("rule {rule}"));
        let expected: Vec<_> =
            self.policy.iter().map(|name| format!("policy {name}")).chain(rule).collect();
        let name = |it: &&RuleResult| {
            format!("policy {}, rule {}", it.policy.name, it.rule().unwrap_or_default())
        };
        let mut actual: Vec<_> = culprits.iter().map(name).collect();
        actual.dedup();
        let key = if self.policy.is_some() { "policy" } else { "rule" };
        compare(
            key,
            Some(expected.join(", ")).filter(|it| !is_met && !it.is_empty()),
            actual.join("; "),
        )
    }

    /// A part may be of the object as it is written, or as validation saw it.
    fn compare_part(&self, admitted: &Admitted, object: &Value) -> Option<String> {
        let part = Value::Object(self.object_contains.clone()?);
        first_missing(&part, Some(&admitted.effective_object().to_value()), "")?;
        first_missing(&part, Some(object), "objectContains")
    }
}

fn compare<T: PartialEq + Display>(what: &str, expected: Option<T>, actual: T) -> Option<String> {
    let expected = expected.filter(|expected| *expected != actual)?;
    let actual = Some(actual.to_string()).filter(|actual| !actual.is_empty());
    Some(format!("{what}: expected {expected}, actual {}", actual.as_deref().unwrap_or("none")))
}
