//! `bad-response`, and `slow` as measured by the direct calls.

use std::time::Duration;

use super::{Case, Notes, reach};
use crate::facts::Interview;
use crate::reply::{MAX_REPLY_BYTES, Outcome};
use crate::report::{Finding, Id, Severity};

const CHECK: &str = "replies";
/// A webhook that never answers within this is slow. Most take a few milliseconds.
const SLOW: Duration = Duration::from_secs(1);

pub fn check(case: &Case<'_>, notes: &mut Notes<'_>) {
    let Some(visit) = case.visit else { return };
    let testimony = &case.testimony;
    let refused = testimony.failure.is_some_and(|(_, error)| reach::is_about_the_reply(error));
    if refused && !notes.has_any(&[Id::ServiceMissing]) {
        bad_response(case, notes).seen_all(testimony.lines());
    }
    if let Err(reason) = &visit.interviews {
        return notes.skip(CHECK, reason);
    }
    let contradicted = case.interviews().iter().any(|interview| {
        let first = interview.plain.first().map(|first| &first.outcome);
        matches!(first, Some(Outcome::Malformed(_) | Outcome::TimedOut(_)))
            && testimony.vouches_for(&interview.request)
    });
    if contradicted {
        return notes.skip(CHECK, "it answers the API server, but not a direct call");
    }
    for interview in case.interviews() {
        check_first_reply(case, interview, notes);
        check_latency(case, interview, notes);
    }
}

fn check_first_reply(case: &Case<'_>, interview: &Interview, notes: &mut Notes<'_>) {
    let asked = format!("asked alone about {}", interview.request);
    match interview.plain.first().map(|first| &first.outcome) {
        Some(Outcome::Malformed(reason)) if interview.defaulted => {
            bad_response(case, notes).seen(format!("{asked}: {reason}"));
        }
        Some(Outcome::Malformed(reason)) => {
            notes.skip(CHECK, format!("{asked}, {reason}; the made-up object may be at fault"));
        }
        Some(Outcome::Oversized) => {
            let limit = MAX_REPLY_BYTES >> 20;
            let seen = format!("{asked}, it sent over {limit} MiB; the API server buffers it all");
            bad_response(case, notes).seen(seen);
        }
        Some(Outcome::TimedOut(waited)) => {
            let severity =
                if *waited > case.webhook.timeout { Severity::Error } else { Severity::Warning };
            slow(case, severity, notes).seen(format!("{asked}, it gave no reply in {waited:?}"));
        }
        Some(Outcome::Inconclusive(reason)) => notes.skip(CHECK, format!("{asked}: {reason}")),
        Some(Outcome::Admitted(_) | Outcome::Denied(_) | Outcome::BadPatch { .. }) | None => {}
    }
}

/// Takes the faster of two calls, since either can be delayed by something else.
fn check_latency(case: &Case<'_>, interview: &Interview, notes: &mut Notes<'_>) {
    let answered = interview.plain.iter().filter(|exchange| exchange.outcome.is_verdict());
    let Some(fastest) = answered.map(|exchange| exchange.latency).min() else { return };
    if fastest >= SLOW {
        let too_late = fastest >= case.webhook.timeout && !case.testimony.succeeded;
        let severity = if too_late { Severity::Error } else { Severity::Warning };
        let seen =
            format!("asked alone about {}, it took {fastest:.1?} at best", interview.request);
        slow(case, severity, notes).seen(seen);
    }
}

fn bad_response<'n>(case: &Case<'_>, notes: &'n mut Notes<'_>) -> &'n mut Finding {
    let message = case.broken("The API server cannot use its replies");
    let finding = notes.raise(Id::BadResponse, Severity::Error, message);
    finding.advise("Check the path in clientConfig. A reply must be a 200 with an AdmissionReview");
    finding.advise("that echoes the uid, and has patch and patchType together or not at all.");
    case.commands.logs(finding);
    case.commands.stopgap(finding);
    finding
}

pub fn slow<'n>(case: &Case<'_>, severity: Severity, notes: &'n mut Notes<'_>) -> &'n mut Finding {
    let timeout = case.webhook.timeout;
    let message = match severity {
        Severity::Error => {
            case.broken(&format!("It can be reached but takes over its {timeout:?}"))
        }
        _ => format!("It is slow, and every request that it matches waits, for up to {timeout:?}."),
    };
    let finding = notes.raise(Id::Slow, severity, message);
    finding.advise("Look for CPU throttling, and for calls to the API server on each request.");
    case.commands.logs(finding);
    if severity == Severity::Error {
        case.commands.stopgap(finding.seen_all(case.testimony.lines()));
    }
    finding
}
