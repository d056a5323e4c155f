//! `bad-response`, and `slow` as measured by the direct calls.

use std::time::Duration;

use super::{Findings, Subject, reach};
use crate::facts::ReviewProbe;
use crate::reply::{MAX_REPLY_BYTES, Outcome};
use crate::report::{Finding, Id, Severity};

const CHECK: &str = "replies";
/// A webhook that never answers within this is slow. Most take a few milliseconds.
const SLOW: Duration = Duration::from_secs(1);

pub fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let Some(probe) = subject.probe else { return };
    let dry_runs = &subject.dry_runs;
    let refused = dry_runs.failure.is_some_and(|(_, error)| reach::is_about_the_reply(error));
    if refused && !findings.has_any(&[Id::ServiceMissing]) {
        bad_response(subject, findings).seen_all(dry_runs.lines());
    }
    if let Err(reason) = &probe.reviews {
        return findings.skip(CHECK, reason);
    }
    let contradicted = subject.reviews().iter().any(|review| {
        let first = review.plain.first().map(|first| &first.outcome);
        matches!(first, Some(Outcome::Malformed(_) | Outcome::TimedOut(_)))
            && dry_runs.succeeded_for(&review.request)
    });
    if contradicted {
        return findings.skip(CHECK, "it answers the API server, but not a direct call");
    }
    for review in subject.reviews() {
        check_first_reply(subject, review, findings);
        check_latency(subject, review, findings);
    }
}

fn check_first_reply(subject: &Subject<'_>, review: &ReviewProbe, findings: &mut Findings<'_>) {
    let asked = format!("asked alone about {}", review.request);
    match review.plain.first().map(|first| &first.outcome) {
        Some(Outcome::Malformed(reason)) if review.defaulted => {
            bad_response(subject, findings).seen(format!("{asked}: {reason}"));
        }
        Some(Outcome::Malformed(reason)) => {
            findings.skip(CHECK, format!("{asked}, {reason}; the made-up object may be at fault"));
        }
        Some(Outcome::Oversized) => {
            let limit = MAX_REPLY_BYTES >> 20;
            let seen = format!("{asked}, it sent over {limit} MiB; the API server buffers it all");
            bad_response(subject, findings).seen(seen);
        }
        Some(Outcome::TimedOut(waited)) => {
            let severity =
                if *waited > subject.webhook.timeout { Severity::Error } else { Severity::Warning };
            slow(subject, severity, findings)
                .seen(format!("{asked}, it gave no reply in {waited:?}"));
        }
        Some(Outcome::Inconclusive(reason)) => findings.skip(CHECK, format!("{asked}: {reason}")),
        Some(Outcome::Admitted(_) | Outcome::Denied(_) | Outcome::BadPatch { .. }) | None => {}
    }
}

/// Takes the faster of two calls, since either can be delayed by something else.
fn check_latency(subject: &Subject<'_>, review: &ReviewProbe, findings: &mut Findings<'_>) {
    let answered = review.plain.iter().filter(|exchange| exchange.outcome.is_verdict());
    let Some(fastest) = answered.map(|exchange| exchange.latency).min() else { return };
    if fastest >= SLOW {
        let too_late = fastest >= subject.webhook.timeout && !subject.dry_runs.succeeded;
        let severity = if too_late { Severity::Error } else { Severity::Warning };
        let seen = format!("asked alone about {}, it took {fastest:.1?} at best", review.request);
        slow(subject, severity, findings).seen(seen);
    }
}

fn bad_response<'n>(subject: &Subject<'_>, findings: &'n mut Findings<'_>) -> &'n mut Finding {
    let message = subject.broken("The API server cannot use its replies");
    let finding = findings.raise(Id::BadResponse, Severity::Error, message);
    finding.advise("Check the path in clientConfig. A reply must be a 200 with an AdmissionReview");
    finding.advise("that echoes the uid, and has patch and patchType together or not at all.");
    subject.commands.logs(finding);
    subject.commands.fail_open(finding);
    finding
}

pub fn slow<'n>(
    subject: &Subject<'_>,
    severity: Severity,
    findings: &'n mut Findings<'_>,
) -> &'n mut Finding {
    let timeout = subject.webhook.timeout;
    let message = match severity {
        Severity::Error => {
            subject.broken(&format!("It can be reached but takes over its {timeout:?}"))
        }
        _ => format!("It is slow, and every request that it matches waits, for up to {timeout:?}."),
    };
    let finding = findings.raise(Id::Slow, severity, message);
    finding.advise("Look for CPU throttling, and for calls to the API server on each request.");
    subject.commands.logs(finding);
    if severity == Severity::Error {
        subject.commands.fail_open(finding.seen_all(subject.dry_runs.lines()));
    }
    finding
}
