//! `drops-fields`, `overwrites-fields`, `rounds-integers`, `bad-patch` and `not-idempotent`.

use serde_json::json;

use super::{Findings, Subject, list_some};
use crate::changes::changed_paths;
use crate::facts::{DryRun, Exchange, Experiment, ReviewProbe};
use crate::loss::{LARGE_INTEGER, Loss, PLACEMENT_COLLECTIONS};
use crate::refusal::Refusal;
use crate::reply::Outcome;
use crate::report::{Finding, Id, Impact, Severity};
use crate::request::Request;
use crate::webhook::Webhook;

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    if !subject.webhook.mutates() {
        return;
    }
    for review in subject.reviews() {
        let request = &review.request;
        // The same patch would fail again, and only the first request has a dry run to confirm that.
        let is_repetition = subject.reviews().iter().any(|first| {
            let is_earlier = first.is_first
                && !review.is_first
                && first.request.resource.kind == request.resource.kind;
            is_earlier && matches!(first.outcome(), Some(Outcome::BadPatch { .. }))
        });
        if !is_repetition {
            check_patch(subject, review, findings);
        }
        match field_loss(review) {
            Ok(loss) if review.is_first || !findings.has_any(&[Id::DropsFields]) => {
                overwrites(subject, request, &loss, findings);
                rounds_integers(subject, request, &loss, findings);
                drops_fields(subject, request, loss, findings);
            }
            Err(reason) if review.is_first => findings.skip("field loss", reason),
            _ => {}
        }
        check_idempotence(subject, request, review.plain.get(1), findings);
        check_idempotence(subject, request, review.of(Experiment::EveryField).nth(1), findings);
    }
    // The API server does not say whose patch it was, so it must be the only mutator.
    let mutates = |it: &&(usize, _)| subject.facts.webhooks.get(it.0).is_some_and(Webhook::mutates);
    let is_alone = |run: &&DryRun| run.matched.iter().filter(mutates).count() == 1;
    for run in subject.dry_runs.all().filter(is_alone) {
        if let Some(Refusal::BadPatch(cause)) = run.refusal() {
            bad_patch(subject, Severity::Error, findings).seen(format!("{run}: {cause}"));
        }
    }
}

fn check_patch(subject: &Subject<'_>, review: &ReviewProbe, findings: &mut Findings) {
    let request = &review.request;
    let (severity, object, error, patch) =
        match (review.plain.first(), review.of(Experiment::EveryField).next()) {
            (Some(Exchange { outcome: Outcome::BadPatch { error, patch }, .. }), _) => {
                // A patch may count on a default that our object lacks. Metadata has no defaults.
                let may_be_probe_error =
                    !review.defaulted || subject.dry_runs.succeeded_for(request);
                if may_be_probe_error && !error.contains("/metadata/") {
                    let reason =
                        format!("its patch for {request} needs what the probe lacks: {error}");
                    return findings.skip("patches", reason);
                }
                (Severity::Error, "an ordinary object", error, patch)
            }
            (_, Some(Exchange { outcome: Outcome::BadPatch { error, patch }, .. })) => {
                (Severity::Warning, "an object with every field", error, patch)
            }
            _ => return,
        };
    bad_patch(subject, severity, findings)
        .seen(format!("asked alone about {request}, with {object}: {error}"))
        .seen(format!("its patch: {patch}"));
}

fn bad_patch<'n>(
    subject: &Subject<'_>,
    severity: Severity,
    findings: &'n mut Findings,
) -> &'n mut Finding {
    let message = "Its patch does not apply. The write then fails, even under Ignore, \
                   with an error that does not name it.";
    let finding = findings.raise(Id::BadPatch, severity, message);
    if severity == Severity::Error {
        finding.has(Impact::Blocked);
    }
    finding.advise(
        "It must add a missing map or list before adding to it, and write / in keys as ~1.",
    );
    subject.commands.bypass(finding);
    finding
}

fn field_loss(review: &ReviewProbe) -> Result<Loss, String> {
    use Experiment::{EveryField, LargeIntegers, UnknownFields, UserItems};
    let kind = &review.request.resource.kind;
    let experiments = review.experiments.as_ref()?;
    let sent = [EveryField, UserItems, UnknownFields].map(|it| review.of(it).next());
    let mut admitted = sent
        .into_iter()
        .flatten()
        .chain(review.of(LargeIntegers))
        .filter_map(Exchange::admitted)
        .peekable();
    match (admitted.peek(), review.outcome()) {
        (None, Some(Outcome::Denied(reason))) if !experiments.is_empty() => {
            Err(format!("it denies the probe {kind}: {reason}"))
        }
        (None, _) if !experiments.is_empty() => {
            Err(format!("it gave no usable reply about the probe {kind}"))
        }
        _ => {
            let mut loss = Loss::default();
            admitted.for_each(|(sent, returned)| loss.add(sent, returned));
            Ok(loss)
        }
    }
}

fn overwrites(subject: &Subject<'_>, request: &Request, loss: &Loss, findings: &mut Findings) {
    if loss.overwritten.is_empty() {
        return;
    }
    let paths: Vec<_> = loss.overwritten.iter().map(|(path, _)| path).collect();
    let (paths, kind) = (list_some(&paths, 3), &request.resource.kind);
    let message =
        format!("It replaces {paths} whole, so each {kind} loses what its author put there.");
    let may_be_meant = |path: &str| PLACEMENT_COLLECTIONS.iter().any(|end| path.ends_with(end));
    let is_doubtful = loss.overwritten.iter().all(|(path, _)| may_be_meant(path));
    let severity = if is_doubtful { Severity::Warning } else { Severity::Error };
    let lost = loss.overwritten.iter().map(|(path, name)| {
        format!("asked alone about {request}, it added to {path}, and {name} was lost from it")
    });
    let finding = findings.raise(Id::OverwritesFields, severity, message);
    finding.has(Impact::Degraded).seen_all(lost);
    finding.advise(
        "It must patch its own key or item, and add the map or list only if there is none.",
    );
    subject.commands.bypass(finding);
}

fn rounds_integers(subject: &Subject<'_>, request: &Request, loss: &Loss, findings: &mut Findings) {
    if loss.rounded.is_empty() {
        return;
    }
    let (fields, kind) = (list_some(&loss.rounded, 3), &request.resource.kind);
    let message = format!("It rounds integers above 2^53 in each {kind}: {fields}.");
    let finding = findings.raise(Id::RoundsIntegers, Severity::Warning, message);
    finding
        .has(Impact::Degraded)
        .seen(format!("asked alone about {request}, it rounded {LARGE_INTEGER} in these fields:"))
        .seen_all(loss.rounded.iter().map(|field| format!("  {field}")))
        .advise(
            "It reads numbers as floats. It must keep them exact, or patch only what it changes.",
        );
    subject.commands.bypass(finding);
}

fn drops_fields(subject: &Subject<'_>, request: &Request, mut loss: Loss, findings: &mut Findings) {
    if !loss.drops_unknown && loss.fields.is_empty() {
        return;
    }
    // What a pod's own containers lose matters more than the same loss in the other lists.
    loss.fields.sort_by_key(|field| !field.contains(".containers[]"));
    let kind = &request.resource.kind;
    let removes = "It removes fields that it does not know";
    let (severity, message) = if !loss.fields.is_empty() {
        let fields = list_some(&loss.fields, 3);
        (Severity::Error, format!("It silently removes fields from each {kind}: {fields}."))
    } else if request.resource.is_custom() {
        (Severity::Info, format!("{removes}, so it must be upgraded with the {kind} CRD."))
    } else {
        (Severity::Warning, format!("{removes}, and so any that Kubernetes adds to {kind}."))
    };
    let finding = findings.raise(Id::DropsFields, severity, message);
    let removed = match (loss.drops_unknown, loss.fields.is_empty()) {
        (true, true) => "an invented field, as no policy would",
        (true, false) => "an invented field, as no policy would, and with it these:",
        (false, _) => "these fields, which old types lack:",
    };
    finding.seen(format!("asked alone about {request}, it removed {removed}"));
    finding.seen_all(loss.fields.iter().map(|field| format!("  {field}")));
    finding.advise("Upgrade it. It decodes objects into types and patches away what they lack.");
    finding.advise("The fix is to patch only the paths that it means to change.");
    if severity == Severity::Error {
        subject.commands.bypass(finding.has(Impact::Degraded));
    }
}

fn check_idempotence(
    subject: &Subject<'_>,
    request: &Request,
    second: Option<&Exchange>,
    findings: &mut Findings,
) {
    let Some(Exchange { sent, outcome, .. }) = second else { return };
    let seen = match outcome {
        Outcome::Admitted(twice) if twice != sent => {
            format!("it changed {}", list_some(&changed_paths(sent, twice), 5))
        }
        Outcome::BadPatch { error, .. } => format!("its patch did not apply: {error}"),
        Outcome::Admitted(_) | Outcome::Denied(_) => return,
        _ => return findings.skip("idempotence", "it gave no usable reply to a second call"),
    };
    let message = "It changes an object that it has already mutated, as it is asked to on a retry \
                   or a reinvocation.";
    let finding = findings.raise(Id::NotIdempotent, Severity::Warning, message);
    finding.seen(format!("given its own result for {request}, {seen}"));
    finding.advise("It must look for its change before making it.");
    if subject.webhook.is_reinvoked {
        let advice = "Until then, do not have it called twice for one write:";
        subject.commands.patch(finding, advice, json!({"reinvocationPolicy": "Never"}));
    }
}
