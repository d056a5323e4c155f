//! `drops-fields`, `bad-patch` and `not-idempotent`.

use doorward_json::{Change, Document, diff};
use serde_json::Value;

use super::{Findings, Subject, list_some};
use crate::facts::{Exchange, ReviewProbe};
use crate::loss::Loss;
use crate::matching::Request;
use crate::reply::Outcome;
use crate::report::{Finding, Id, Severity};

pub fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    if !subject.webhook.mutates() {
        return;
    }
    for review in subject.reviews() {
        let full = review.full.as_deref().unwrap_or_default();
        check_patch(subject, review, full, findings);
        match field_loss(review) {
            Ok(loss) => drops_fields(subject, &review.request, loss, findings),
            Err(reason) => findings.skip("field loss", reason),
        }
        for exchanges in [&*review.plain, full] {
            check_idempotence(subject, &review.request, exchanges, findings);
        }
    }
    // The API server does not say whose patch it was, so it must be the only mutator.
    for (run, error) in subject.dry_runs.refusals_as_sole_mutator(subject.facts) {
        let cause = error.strip_prefix("Internal error occurred: ").unwrap_or_default();
        let is_patch_error =
            cause.contains(" operation does not apply") || cause.contains("cannot unmarshal");
        if is_patch_error && !cause.starts_with("failed calling") {
            bad_patch(subject, Severity::Error, findings)
                .seen(format!("dry run of {}: {cause}", run.request));
        }
    }
}

fn check_patch(
    subject: &Subject<'_>,
    review: &ReviewProbe,
    full: &[Exchange],
    findings: &mut Findings<'_>,
) {
    let request = &review.request;
    let (severity, object, error, patch) = match (review.plain.first(), full.first()) {
        (Some(Exchange { outcome: Outcome::BadPatch { error, patch }, .. }), _) => {
            // A patch may count on a default that our object lacks. Metadata has no defaults.
            let may_be_probe_error = !review.defaulted || subject.dry_runs.succeeded_for(request);
            if may_be_probe_error && !error.contains("/metadata/") {
                let reason = format!("its patch for {request} needs what the probe lacks: {error}");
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
    findings: &'n mut Findings<'_>,
) -> &'n mut Finding {
    let message = "Its patch does not apply. The write then fails, even under Ignore, \
                   with an error that does not name it.";
    let finding = findings.raise(Id::BadPatch, severity, message);
    finding.advise(
        "It must add a missing map or list before adding to it, and write / in keys as ~1.",
    );
    subject.commands.bypass(finding);
    finding
}

fn field_loss(review: &ReviewProbe) -> Result<Loss, String> {
    let kind = &review.request.resource.kind;
    let Some(Exchange { sent, outcome, .. }) = review.full.as_ref()?.first() else {
        return Ok(Loss::default());
    };
    match outcome {
        Outcome::Admitted(returned) => Ok(Loss::between(sent, returned)),
        Outcome::Denied(reason) => Err(format!("it denies the probe {kind}: {reason}")),
        _ => Err(format!("it gave no usable reply about the probe {kind}")),
    }
}

fn drops_fields(
    subject: &Subject<'_>,
    request: &Request,
    mut loss: Loss,
    findings: &mut Findings<'_>,
) {
    if !loss.drops_unknown {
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
    finding.seen(format!(
        "asked alone about {request}, it removed an invented field, as no policy would"
    ));
    if !loss.fields.is_empty() {
        finding.seen(format!("with it went these fields of {kind}:"));
    }
    finding.seen_all(loss.fields.iter().map(|field| format!("  {field}")));
    finding.advise("Upgrade it. It decodes objects into types and patches away what they lack.");
    finding.advise("The fix is to patch only the paths that it means to change.");
    if severity == Severity::Error {
        subject.commands.bypass(finding);
    } else {
        finding.run(subject.commands.on_configuration("describe"));
    }
}

fn check_idempotence(
    subject: &Subject<'_>,
    request: &Request,
    exchanges: &[Exchange],
    findings: &mut Findings<'_>,
) {
    let [_, Exchange { sent, outcome, .. }] = exchanges else { return };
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
    finding.advise("It must look for its change before making it. This makes second calls rarer:");
    finding.run(subject.commands.set("reinvocationPolicy", "Never".into()));
}

/// The JSON Pointers at which two objects differ.
pub fn changed_paths(before: &Value, after: &Value) -> Vec<String> {
    let (Ok(before), Ok(after)) = (Document::from_value(before), Document::from_value(after))
    else {
        return Vec::new();
    };
    let path = |change| match change {
        Change::Add { path, .. } | Change::Remove { path } | Change::Replace { path, .. } => path,
    };
    diff(before.root(), after.root()).into_iter().map(path).collect()
}
