//! `bad-response`, `denies-in-outage`, and `slow` as measured by the direct calls.

use std::time::Duration;

use serde_json::json;

use super::{Findings, Subject, reach};
use crate::facts::ReviewProbe;
use crate::refusal::is_outage;
use crate::reply::{Defect, MAX_REPLY_BYTES, Outcome};
use crate::report::{Finding, Id, Impact, Severity};
use crate::sample::REGISTRY;

const CHECK: &str = "replies";
/// A webhook that never answers within this is slow. Most take a few milliseconds.
const SLOW: Duration = Duration::from_secs(1);

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    let Some(probe) = subject.probe else { return };
    let dry_runs = &subject.dry_runs;
    let refusal = dry_runs.failure.filter(|(_, error)| reach::is_about_the_reply(error));
    let firsts = || subject.reviews().iter().filter(|review| review.is_first);
    let contradicted = firsts().any(|review| {
        let has_failed = matches!(
            review.outcome(),
            Some(Outcome::Malformed(..) | Outcome::HungUp(_) | Outcome::TimedOut(_))
        );
        has_failed && dry_runs.succeeded_for(&review.request)
    });
    match &probe.reviews {
        Err(reason) => findings.skip(CHECK, reason),
        Ok(_) if contradicted => {
            findings.skip(CHECK, "it answers the API server, but not a direct call")
        }
        Ok(_) => firsts().for_each(|review| {
            check_first_reply(subject, review, findings);
            check_latency(subject, review, findings);
        }),
    }
    if let Some((_, error)) = refusal.filter(|_| !findings.has_any(&[Id::ServiceMissing])) {
        bad_response(subject, Defect::in_error(error), findings).seen_all(dry_runs.lines());
    }
}

/// A failure that is particular to a deletion or a subresource is left to `operations`.
fn check_first_reply(subject: &Subject<'_>, review: &ReviewProbe, findings: &mut Findings) {
    let asked = format!("asked alone about {}", review.request);
    let is_ordinary = review.request.is_ordinary();
    let (defect, reason) = match review.outcome() {
        Some(Outcome::HungUp(error)) if !is_hang_up_of_handler(subject, error) => {
            return findings.skip(CHECK, format!("{asked}: {error}"));
        }
        Some(Outcome::Inconclusive(reason)) => {
            return findings.skip(CHECK, format!("{asked}: {reason}"));
        }
        Some(Outcome::Malformed(Defect::NoReview, _) | Outcome::HungUp(_)) if !is_ordinary => {
            return;
        }
        Some(Outcome::Malformed(_, reason) | Outcome::HungUp(reason)) if !review.defaulted => {
            return findings
                .skip(CHECK, format!("{asked}, {reason}; the made-up object may be at fault"));
        }
        Some(Outcome::Malformed(defect, reason)) => (*defect, reason.clone()),
        Some(Outcome::HungUp(error)) => (Defect::NoReview, format!("it hangs up: {error}")),
        Some(Outcome::Oversized) => {
            let limit = MAX_REPLY_BYTES >> 20;
            (Defect::NoReview, format!("it sent over {limit} MiB; the API server buffers it all"))
        }
        Some(Outcome::TimedOut(waited)) => {
            let severity =
                if *waited > subject.webhook.timeout { Severity::Error } else { Severity::Warning };
            slow(subject, severity, findings)
                .seen(format!("{asked}, it gave no reply in {waited:?}"));
            return;
        }
        // It may well fail to look up the made-up image.
        Some(Outcome::Denied(reason)) if is_outage(reason) && !reason.contains(REGISTRY) => {
            let message = "It denies requests because it cannot reach something itself. Ignore does not cover that.";
            let finding = findings.raise(Id::DeniesInOutage, Severity::Error, message);
            finding.has(Impact::Blocked).seen(format!("{asked}, it denies it: {reason}"));
            subject.commands.bypass(finding.advise("Mend what it depends on."));
            return subject.commands.logs(finding);
        }
        Some(Outcome::Admitted(_) | Outcome::Denied(_) | Outcome::BadPatch { .. }) | None => return,
    };
    bad_response(subject, defect, findings).seen(format!("{asked}: {reason}"));
}

/// A server that wants a client certificate also hangs up on a direct call, but before it reads it.
pub fn is_hang_up_of_handler(subject: &Subject<'_>, error: &str) -> bool {
    let is_abrupt = ["tls:", "alert", "reset", "roken pipe"].iter().any(|it| error.contains(it));
    !is_abrupt || subject.reviews().iter().any(|it| it.outcome().is_some_and(Outcome::is_verdict))
}

/// Takes the faster of two calls, since either can be delayed by something else.
fn check_latency(subject: &Subject<'_>, review: &ReviewProbe, findings: &mut Findings) {
    let answered = review.plain.iter().filter(|exchange| exchange.outcome.is_verdict());
    let Some(fastest) = answered.map(|exchange| exchange.latency).min() else { return };
    if fastest >= SLOW {
        let too_late = fastest >= subject.webhook.timeout && !subject.dry_runs.succeeded;
        let severity = if too_late { Severity::Error } else { Severity::Warning };
        let seen = format!("asked alone about {}, it took {fastest:.1?} at best", review.request);
        slow(subject, severity, findings).seen(seen);
    }
}

/// The first defect that is seen decides the message and the fix.
fn bad_response<'n>(
    subject: &Subject<'_>,
    defect: Defect,
    findings: &'n mut Findings,
) -> &'n mut Finding {
    let (fault, advice) = match defect {
        _ if subject.webhook.conversion.is_some() => (
            "The API server cannot use its replies",
            "Check the path in clientConfig. A reply must be a 200 with a ConversionReview.",
        ),
        Defect::NoReview => (
            "The API server cannot use its replies",
            "Check the path in clientConfig. A reply must be a 200 with an AdmissionReview.",
        ),
        Defect::Uid => (
            "Its replies lack the request's uid",
            "Make it copy request.uid to response.uid, in denials and errors too.",
        ),
        Defect::Untyped => (
            "It is registered for v1, but its replies lack that apiVersion and kind",
            "Make it reply with apiVersion: admission.k8s.io/v1 and kind: AdmissionReview.",
        ),
        Defect::PatchType => (
            "Its replies have a wrong patch or patchType",
            "A mutator sends a base64 patch with patchType JSONPatch, or neither. A validator sends neither.",
        ),
    };
    if findings.has_any(&[Id::BadResponse]) {
        return findings.raise(Id::BadResponse, Severity::Error, fault);
    }
    let finding = findings.raise_failure(Id::BadResponse, fault).advise(advice);
    if defect == Defect::Untyped {
        let advice = "Or register it for v1beta1, in which a reply needs neither:";
        subject.commands.patch(finding, advice, json!({"admissionReviewVersions": ["v1beta1"]}));
    } else {
        subject.commands.fail_open(finding);
        subject.commands.logs(finding);
    }
    finding
}

pub fn slow<'n>(
    subject: &Subject<'_>,
    severity: Severity,
    findings: &'n mut Findings,
) -> &'n mut Finding {
    let (timeout, server) = (subject.webhook.timeout, subject.webhook.server());
    let finding = if severity == Severity::Error {
        let fault = format!("It can be reached but takes over its {timeout:?}");
        findings.raise_failure(Id::Slow, &fault).seen_all(subject.dry_runs.lines())
    } else {
        let message =
            format!("It is slow, and every request that it matches waits, for up to {timeout:?}.");
        findings.raise(Id::Slow, severity, message).has(Impact::Degraded)
    };
    finding.caused_by(format!("{server} {}", finding.severity));
    finding.advise("Look for CPU throttling, and for calls to the API server on each request.");
    subject.commands.logs(finding);
    if severity == Severity::Error {
        subject.commands.fail_open(finding);
    }
    finding
}
