//! `condition-fails`: a `matchCondition` that reads what a request may lack.

use std::collections::BTreeMap;

use doorward_cel::Global;
use k8s_openapi::api::admissionregistration::v1::MatchCondition;
use regex::Regex;
use serde_json::json;

use super::{Findings, Subject};
use crate::conditions::{Condition, reads_only_metadata};
use crate::refusal::Refusal;
use crate::report::{Id, Severity};
use crate::request::{Operation, Request, Variant};
use crate::sample::{choose_by, user_items};
use crate::webhook::Webhook;

const OPTIONAL_TYPES_FROM: u32 = 29;

/// What the API server adds to an object, and a made-up one lacks.
const ASSIGNED: [&str; 5] =
    ["uid", "creationTimestamp", "generation", "managedFields", "resourceVersion"];

/// The reads that can fail, and the same with an empty value in place of what is absent.
const GUARDS: [(&str, &str); 6] = [
    (r"has\((\w+\.metadata)\.(labels|annotations)\.(\w+)\)", "$1.?$2.?$3.hasValue()"),
    (r"\.metadata\.(labels|annotations)\[([^\]?]+)\]", r#".metadata.?$1[?$2].orValue("")"#),
    (r"\.metadata\.(labels|annotations)\.(\w+)([^(\w]|$)", r#".metadata.?$1.?$2.orValue("")$3"#),
    (r"\bin (\w+\.metadata)\.(labels|annotations)\b", "in $1.?$2.orValue({})"),
    (r"\.metadata\.(name|generateName|namespace)\b", r#".metadata.?$1.orValue("")"#),
    (r"\brequest\.(name|namespace|subResource)\b", r#"request.?$1.orValue("")"#),
];
const NULL_GUARD: (&str, &str) = (r"\bobject\.", "(object == null ? oldObject : object).");

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    let webhook = subject.webhook;
    if webhook.conditions.is_empty() {
        return;
    }
    let requests = &requests(subject);
    let mut fixes = BTreeMap::new();
    let mut guard = |it: &Condition| {
        fixes.entry(it.name.clone()).or_insert_with(|| guarded(subject, it, requests)).clone()
    };
    for request in requests {
        for (condition, error) in webhook.conditions.failures(&webhook.review_of(request)) {
            if is_certain(condition, request, &error) {
                raise(
                    subject,
                    (condition, guard(condition)),
                    request,
                    format!("for {request}: {error}"),
                    findings,
                );
            }
        }
    }
    for run in subject.dry_runs.all().filter(|_| webhook.fails_closed) {
        let Some(Refusal::Condition(text)) = run.refusal() else { continue };
        for condition in webhook.conditions.0.iter().filter(|it| it.is_quoted_in(text)) {
            let evidence = format!("{run}: {}", run.message().unwrap_or_default());
            raise(subject, (condition, guard(condition)), &run.request, evidence, findings);
        }
    }
}

/// What its rules and selectors let through. A label or an annotation that is not the one it reads
/// gets past a `has()` of the map.
fn requests(subject: &Subject<'_>) -> Vec<Request> {
    let samples = choose_by(subject.facts, subject.webhook, Webhook::selects).unwrap_or_default();
    let firsts =
        samples.iter().filter_map(|sample| sample.first()).filter(|it| it.writes_its_object());
    let annotated: Vec<_> = firsts.map(|it| it.about(user_items(it))).collect();
    [samples.concat(), annotated].concat()
}

/// Whether a real request would fail too.
fn is_certain(condition: &Condition, request: &Request, error: &str) -> bool {
    let Some(program) = &condition.program else { return false };
    let key = error.rsplit(' ').next().unwrap_or_default();
    let reads_only_null = match request.operation {
        Operation::Delete => !program.reads(Global::OldObject),
        Operation::Create => !program.reads(Global::Object),
        Operation::Update | Operation::Connect => false,
    };
    !ASSIGNED.contains(&key)
        && (reads_only_null
            || reads_only_metadata(program, &[])
            || matches!(key, "labels" | "annotations"))
}

fn raise(
    subject: &Subject<'_>,
    (condition, guarded): (&Condition, Option<String>),
    request: &Request,
    evidence: String,
    findings: &mut Findings,
) {
    let Condition { name, expression, .. } = condition;
    let is_rare = matches!(request.variant, Variant::Unnamed | Variant::Collection)
        && !request.resource.is("", "pods");
    let fails_closed = subject.webhook.fails_closed;
    let severity = if fails_closed && !is_rare { Severity::Error } else { Severity::Warning };
    let effect = if fails_closed { "they are refused with 403" } else { "they skip it unnoticed" };
    let message = format!("Its matchCondition {name} fails on some requests, so {effect}.");
    let impact = findings.impact_of_failure();
    let finding = findings.raise(Id::ConditionFails, severity, message);
    finding.has(impact).seen(format!("{name} is: {expression}")).seen(evidence);
    match guarded {
        Some(expression) => {
            let fields = json!({"matchConditions": [{"name": name, "expression": expression}]});
            subject.commands.patch(finding, "Read what is absent as empty:", fields);
        }
        None => subject.commands.bypass(finding.advise("Test with has() for what it reads.")),
    }
}

/// The expression with its reads guarded, if it then fails on no sample.
fn guarded(subject: &Subject<'_>, condition: &Condition, requests: &[Request]) -> Option<String> {
    if subject.facts.minor_version().is_some_and(|minor| minor < OPTIONAL_TYPES_FROM) {
        return None;
    }
    let guard = |text: String, (pattern, replacement): &(&str, &str)| {
        Some(Regex::new(pattern).ok()?.replace_all(&text, *replacement).into_owned())
    };
    let guarded = GUARDS.iter().try_fold(condition.expression.clone(), guard)?;
    let candidates = [guarded.clone(), guard(guarded, &NULL_GUARD)?];
    candidates.into_iter().find(|expression| {
        let new =
            Condition::from(MatchCondition { name: String::new(), expression: expression.clone() });
        let mut reviews = requests.iter().map(|it| subject.webhook.review_of(it));
        new.program.is_some()
            && *expression != condition.expression
            && reviews.all(|it| new.evaluate(&it).is_ok())
    })
}
