//! `failing-open`, and `slow` as the API server has measured it.

use super::testimony::has_namesake;
use super::{Case, Notes, replies};
use crate::metrics::Traffic;
use crate::report::{Id, Severity};

const CHECK: &str = "latency and bypasses";
/// Fewer slow calls than this may be a cold start.
const FEW: f64 = 3.0;
/// Bypasses rarer than this are what a restart now and then causes.
const RARE: f64 = 0.01;

pub fn check(case: &Case<'_>, notes: &mut Notes<'_>) {
    let before = match &case.facts.metrics {
        Ok(metrics) => metrics.of(case.webhook),
        Err(reason) => return notes.skip(CHECK, reason),
    };
    let after = case.facts.probes.as_ref().and_then(|probes| probes.metrics_after.as_ref().ok());
    let after = after.map(|metrics| metrics.of(case.webhook));
    let latest = after.filter(|_| case.testimony.failed_open).unwrap_or(before);
    // Calls that time out for want of a route are no sign of a slow handler.
    let slowness = slowness(&before, case.testimony.succeeded).filter(|_| !notes.is_cut_off());
    let bypassed = latest.failed_open > 0.0 && !case.webhook.fails_closed;

    if (slowness.is_some() || bypassed) && has_namesake(case.facts, case.webhook) {
        return notes.skip(CHECK, "the metrics show trouble under a name that it shares");
    }
    if let Some(evidence) = slowness {
        replies::slow(case, Severity::Warning, notes).seen(evidence);
    }
    if bypassed {
        failing_open(case, &latest, notes);
    }
}

/// If it answers now, calls that failed in the past are taken to be the ones that took long.
fn slowness(traffic: &Traffic, answers_now: bool) -> Option<String> {
    let Traffic { calls, seconds, failed_open, failed_closed, .. } = *traffic;
    let failed = failed_open + failed_closed;
    let excused = if answers_now { failed } else { 0.0 };
    let over_one = calls - traffic.within_a_second - excused;
    let over_half = calls - traffic.within_half_a_second - excused;
    let often = over_one >= FEW.max(calls / 10.0) || over_half >= FEW.max(calls / 2.0);
    let always = over_one > 0.0 && over_one >= calls;
    (often || always).then(|| {
        let (mean, long) = (seconds / calls, calls - traffic.within_a_second);
        format!("the API server's {calls} calls took {mean:.1}s on average; {long} took over 1s, {failed} failed")
    })
}

fn failing_open(case: &Case<'_>, traffic: &Traffic, notes: &mut Notes<'_>) {
    let Traffic { calls, failed_open, .. } = *traffic;
    let harmless = !case.testimony.failed_open && failed_open < calls * RARE;
    let severity = if harmless { Severity::Info } else { Severity::Warning };
    let message = "Calls to it have failed, and Ignore let those requests through without a word.";
    let kubectl = &case.facts.kubectl;
    // The route works and the replies are good, which leaves little else.
    let by_elimination = case.testimony.failed_open
        && notes.findings.values().all(|finding| finding.severity < Severity::Error)
        && case.exchanges().any(|exchange| exchange.outcome.is_verdict());
    let hint = "it answers calls that skip its Service and the certificate check: suspect those";
    notes
        .raise(Id::FailingOpen, severity, message)
        .seen(format!("since the API server started, {failed_open} of {calls} calls failed open"))
        .seen_all(case.testimony.lines())
        .seen_all(by_elimination.then(|| hint.to_owned()).into_iter())
        .advise("It never saw the objects written then. Mend the cause, and alert on this count:")
        .run(format!("{kubectl} get --raw /metrics | grep admission_webhook_fail_open_count"));
}
