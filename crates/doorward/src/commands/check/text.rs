//! What `check` prints for people.

use std::io::{self, Write};

use doorward_core::spec::ValidationAction;
use doorward_core::{RuleResult, Status};
use doorward_json::Document;
use doorward_manifest::Manifest;
use doorward_runtime::files::position;
use doorward_runtime::{Admitted, is_review};

use super::explain;
use crate::terminal::{self, BAD, CAUTION, GOOD, NOTE, count, paint, plain};

#[derive(Default)]
pub struct Tally {
    allowed: usize,
    refused: usize,
    mutated: usize,
    audited: usize,
}

impl Tally {
    pub fn add(&mut self, admitted: &Admitted) {
        *if admitted.refusal.is_some() { &mut self.refused } else { &mut self.allowed } += 1;
        self.mutated += usize::from(admitted.mutated.is_some());
        self.audited += usize::from(admitted.results.iter().any(is_only_audited));
    }

    pub fn is_empty(&self) -> bool {
        self.allowed + self.refused == 0
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { allowed, refused, mutated, audited } = *self;
        let all = count(allowed + refused, "object");
        let audited = if audited > 0 { format!(", {audited} audited") } else { String::new() };
        let summary =
            format!("{all}: {allowed} allowed, {refused} refused, {mutated} mutated{audited}");
        writeln!(out, "{}", paint(if refused > 0 { BAD } else { GOOD }, summary))
    }
}

/// The client of a cluster would see no sign of it.
fn is_only_audited(result: &RuleResult) -> bool {
    result.actions() == [ValidationAction::Audit]
}

/// The path in an input of a field of its object.
pub fn path_in(input: &Manifest, field: Option<&str>) -> String {
    let prefix = if is_review(input) { "request.object." } else { "" };
    field.map(|field| format!("{prefix}{field}")).unwrap_or_default()
}

pub fn write(out: &mut impl Write, input: &Manifest, admitted: &Admitted) -> io::Result<()> {
    let mut line = |field: Option<&str>, style, word: &str, message: &str| {
        let at = position(input, &path_in(input, field));
        let field = field.map(|field| format!("{field}: ")).unwrap_or_default();
        let (at, word, message) = (plain(at), paint(style, word), plain(field + message));
        writeln!(out, "{at}: {word}: {}: {message}", plain(admitted.subject()))
    };
    for result in admitted.results.iter().filter(|result| is_only_audited(result)) {
        line(result.field(), CAUTION, "audited", &result.describe().unwrap_or_default())?;
    }
    let excepted = admitted.results.iter().filter(|it| it.exception().is_some());
    let mut excepted = Vec::from_iter(excepted.filter_map(describe_skip));
    excepted.dedup();
    excepted.iter().try_for_each(|text| line(None, NOTE, "skipped", text))?;
    admitted.warnings.iter().try_for_each(|warning| line(None, CAUTION, "warning", warning))?;
    match &admitted.refusal {
        Some(Status { details, code, message, .. }) if details.causes.is_empty() => {
            line(None, BAD, if *code == 503 { "unavailable" } else { "error" }, message)?;
        }
        Some(status) => {
            for cause in &status.details.causes {
                line(cause.field.as_deref(), BAD, "denied", &cause.message)?;
            }
        }
        None => {}
    }
    if let Some(mutated) = admitted.mutated.as_ref().map(Document::root) {
        let mutators: Vec<_> = admitted.mutators.iter().map(String::as_str).collect();
        let by =
            if mutators.is_empty() { "a policy that then failed" } else { &mutators.join(", ") };
        line(None, NOTE, "mutated", &format!("by {by}"))?;
        let diff = match is_review(input) {
            true => terminal::diff(&admitted.original().to_value(), &mutated.to_value()),
            false => terminal::diff(input.value(), &admitted.with_mutations(input.value())),
        };
        diff.iter().try_for_each(|line| writeln!(out, "    {line}"))?;
    }
    explain::write(out, input, admitted)
}

/// Names the rule, unless the exception is from the whole policy.
fn describe_skip(result: &RuleResult) -> Option<String> {
    let rule = result
        .rule()
        .filter(|_| !result.exception().is_some_and(|it| it.covers_whole(&result.policy)));
    Some(format!(
        "{}{}",
        rule.map(|it| format!("rule {it} is ")).unwrap_or_default(),
        result.describe()?
    ))
}
