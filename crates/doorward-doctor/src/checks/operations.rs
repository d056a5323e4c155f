//! `fails-on-request`: a webhook that works, but not for deletions, a subresource or a controller.

use std::collections::BTreeSet;

use super::dry_runs::{call_error, denial, is_from_handler};
use super::replies::is_hang_up_of_handler;
use super::{Findings, Subject};
use crate::facts::ReviewProbe;
use crate::refusal::is_decoding_error;
use crate::reply::Outcome;
use crate::report::{Id, Impact, Severity, word};
use crate::request::{Operation, Request, Resource, Variant};
use crate::sample::{self, MARK, MAX_KINDS, MIRROR_ANNOTATION, is_well_known};

/// How a webhook fails one request.
enum Failure<'a> {
    /// It denies it, which `Ignore` does not cover.
    Denial(&'a str),
    Call(String),
}

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    let is_down = findings.by_id.get(&Id::Slow).is_some_and(|it| it.severity == Severity::Error);
    if is_down || findings.is_unreachable() || findings.has_any(&[Id::BadResponse]) {
        return;
    }
    let is_named = |it: &&Resource| {
        sample::is_named(subject.webhook, it) && subject.webhook.has_any_rule_for(it)
    };
    let named = subject.facts.resources.iter().filter(is_named);
    let named: BTreeSet<_> = named.map(|it| (&it.group, &it.name)).collect();
    if subject.probe.is_some() && named.len() > MAX_KINDS {
        findings.skip("replies", format!("only {MAX_KINDS} of the kinds that it names are probed"));
    }
    let fails_on_deletion = |kind: &str| {
        let deletions =
            subject.reviews().iter().filter(|it| it.request.operation == Operation::Delete);
        let mut single = deletions.filter(|it| it.request.variant == Variant::Ordinary);
        single.any(|it| it.request.resource.kind == kind && failure(subject, it).is_some())
    };
    for review in subject.reviews() {
        let request = &review.request;
        if request.variant == Variant::Collection && fails_on_deletion(&request.resource.kind) {
            continue;
        }
        match (failure(subject, review), review.outcome()) {
            (Some(failure), _) => {
                raise(subject, request, format!("asked alone about {request}"), &failure, findings);
            }
            (None, Some(Outcome::Inconclusive(reason))) => {
                findings.skip("replies", format!("asked alone about {request}: {reason}"));
            }
            (None, _) => {}
        }
    }
    for run in subject.dry_runs.all().filter(|run| !run.request.is_ordinary()) {
        let error =
            call_error(subject.facts, run, subject.webhook).filter(|it| is_from_handler(it));
        let denial = denial(subject.facts, run, subject.webhook).filter(|it| is_decoding_error(it));
        // The API server may not pass on the text of an HTTP error.
        let is_for_want_of_the_object = subject.reviews().iter().any(|review| {
            review.request == run.request
                && matches!(review.outcome(), Some(Outcome::Malformed(_, why)) if is_not_found(why))
        });
        let error = error.filter(|it| !is_not_found(it) && !is_for_want_of_the_object);
        let failure = error.map(|it| Failure::Call(it.to_owned()));
        if let Some(failure) = failure.or(denial.map(Failure::Denial)) {
            raise(subject, &run.request, run.to_string(), &failure, findings);
        }
    }
}

/// A sound webhook may look up the made-up object or its owner, and fail for want of it.
fn is_not_found(error: &str) -> bool {
    error.contains(MARK) && error.to_lowercase().contains("not found")
}

fn failure<'a>(subject: &Subject<'_>, review: &'a ReviewProbe) -> Option<Failure<'a>> {
    let request = &review.request;
    let is_same_kind = |other: &&ReviewProbe| {
        other.is_first && !review.is_first && other.request.resource.kind == request.resource.kind
    };
    let first = subject.reviews().iter().find(is_same_kind).and_then(ReviewProbe::outcome);
    // Otherwise the made-up object may be at fault, and not the sort of request.
    let is_fair = match first {
        Some(Outcome::Denied(reason)) => {
            is_well_known(&request.resource) && !is_decoding_error(reason)
        }
        Some(other) => other.is_verdict(),
        None => review.defaulted && !request.is_ordinary(),
    };
    match review.outcome()? {
        Outcome::Denied(reason) if reason.contains("unknown field") => None,
        Outcome::Denied(reason) => {
            let needs_a_name = request.variant == Variant::Unnamed
                && request.resource.is("", "pods")
                && matches!(first, Some(Outcome::Admitted(_)));
            let is_about_a_value =
                reason.contains("doorward-value") || reason.contains("struct field");
            let is_unreadable = is_decoding_error(reason)
                && !is_not_found(reason)
                && (is_well_known(&request.resource)
                    || is_fair && (first.is_some() || !is_about_a_value));
            (needs_a_name || is_unreadable).then_some(Failure::Denial(reason))
        }
        _ if !is_fair || subject.dry_runs.succeeded_for(request) => None,
        Outcome::Malformed(_, reason) if !is_not_found(reason) => {
            Some(Failure::Call(reason.clone()))
        }
        Outcome::HungUp(error) if is_hang_up_of_handler(subject, error) => {
            Some(Failure::Call(format!("it hangs up: {error}")))
        }
        Outcome::TimedOut(waited) if *waited > subject.webhook.timeout => {
            Some(Failure::Call(format!("it gave no reply in {waited:?}")))
        }
        _ => None,
    }
}

fn raise(
    subject: &Subject<'_>,
    request: &Request,
    how: String,
    failure: &Failure<'_>,
    findings: &mut Findings,
) {
    let (impact, evidence) = match failure {
        Failure::Denial(reason) => (Impact::Blocked, format!("{how}, it denies it: {reason}")),
        Failure::Call(error) => (findings.impact_of_failure(), format!("{how}: {error}")),
    };
    let Sort { name, what, harm, condition } = Sort::of(request);
    let harm = if impact == Impact::Blocked { harm } else { "those pass without it" };
    // Few objects but pods are ever created with a generateName.
    let is_rare = request.variant == Variant::Unnamed && !request.resource.is("", "pods");
    let severity = if is_rare { Severity::Warning } else { Severity::Error };
    let finding =
        findings.raise(Id::FailsOnRequest, severity, format!("It fails on {what}, so {harm}."));
    if !finding.message.contains(&what) && !is_rare && finding.message.len() < 200 {
        finding.message += &format!(" It fails on {what} too.");
    }
    finding
        .has(impact)
        .seen(evidence)
        .advise("Upgrade it, or register it only for what it can read.");

    let works_for = |other: &ReviewProbe| {
        Sort::of(&other.request).name == name
            && other.request.resource.kind != request.resource.kind
            && matches!(other.outcome(), Some(Outcome::Admitted(_)))
    };
    let (name, condition) = if subject.reviews().iter().any(works_for) {
        let resource = word(request.resource.split().0);
        let condition = format!(r#"request.resource.resource == "{resource}" && {condition}"#);
        (format!("not-{name}-of-{resource}"), condition)
    } else {
        (format!("not-{name}"), condition)
    };
    let advice = "To let those requests through meanwhile, unchecked:";
    subject.commands.leave_out(finding, advice, name.get(..63).unwrap_or(&name), &condition);
    subject.commands.logs(finding);
}

/// A sort of request, and what a cluster cannot do without it.
struct Sort {
    name: String,
    what: String,
    harm: &'static str,
    /// In CEL.
    condition: String,
}

impl Sort {
    fn of(request: &Request) -> Self {
        let (operation, resource) = (request.operation.as_str(), &request.resource.name);
        let subresource = word(request.subresource());
        let is_generated =
            "has(object.metadata.generateName) || has(object.metadata.ownerReferences)";
        let (name, what, condition) = match request.variant {
            Variant::Unnamed | Variant::Controlled => (
                "generated".to_owned(),
                format!("{resource} that have only a generateName or come from a controller"),
                format!(r#"request.operation == "CREATE" && ({is_generated})"#),
            ),
            Variant::Mirror => {
                ("mirror-pods".to_owned(), "mirror pods".to_owned(), is_mirror_pod())
            }
            Variant::Collection => (
                "collection".to_owned(),
                format!("DELETE of a collection of {resource}"),
                r#"request.operation == "DELETE" && !has(request.name)"#.to_owned(),
            ),
            _ if request.subresource().is_empty() => (
                operation.to_lowercase(),
                format!("{operation} of {resource}"),
                format!(r#"request.operation == "{operation}""#),
            ),
            _ => (
                subresource.to_owned(),
                resource.clone(),
                format!(r#"has(request.subResource) && request.subResource == "{subresource}""#),
            ),
        };
        let harm = match (request.variant, request.operation, request.subresource()) {
            (Variant::Unnamed | Variant::Controlled, ..) => "controllers cannot create any",
            (Variant::Mirror, ..) => "static pods do not show in the API",
            (Variant::Collection, ..) => "namespaces that hold any cannot be deleted",
            (_, Operation::Delete, _) => "none can be deleted",
            (_, _, "eviction") => "no node with a pod that it matches can be drained",
            (_, _, "binding") => "pods cannot be scheduled",
            (_, _, "status") => "controllers cannot write a status",
            (_, _, "scale") => "kubectl scale and autoscalers fail",
            _ => "those requests are refused",
        };
        Self { name, what, harm, condition }
    }
}

/// In CEL.
pub fn is_mirror_pod() -> String {
    let annotations = "object.metadata.annotations";
    let is_pod = r#"request.kind.kind == "Pod" && object != null"#;
    format!(r#"{is_pod} && has({annotations}) && "{MIRROR_ANNOTATION}" in {annotations}"#)
}
