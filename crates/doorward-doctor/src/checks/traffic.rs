//! `failing-open`, and `slow` as the API server has measured it.

use doorward_core::names::CANARY;

use super::dry_runs::has_duplicate_name;
use super::{Findings, Subject, replies};
use crate::metrics::Traffic;
use crate::report::{Id, Severity};

const CHECK: &str = "latency and bypasses";
/// Fewer slow calls than this may be a cold start.
const FEW: f64 = 3.0;
/// Bypasses rarer than this are what a restart now and then causes.
const RARE: f64 = 0.01;

pub fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    // Its calls fail while a route is being set up, and let no write through.
    if subject.webhook.name == CANARY {
        return;
    }
    let before = match &subject.facts.metrics {
        Ok(metrics) => metrics.of(subject.webhook),
        Err(reason) => return findings.skip(CHECK, reason),
    };
    let after = subject.facts.probes.as_ref().and_then(|probes| probes.metrics_after.as_ref().ok());
    let after = after.map(|metrics| metrics.of(subject.webhook));
    let latest = after.filter(|_| subject.dry_runs.failed_open).unwrap_or(before);
    // Calls that time out for want of a route are no sign of a slow handler.
    let slowness =
        slowness(&before, subject.dry_runs.succeeded).filter(|_| !findings.is_unreachable());
    let bypassed = latest.failed_open > 0.0 && !subject.webhook.fails_closed;

    if (slowness.is_some() || bypassed) && has_duplicate_name(subject.facts, subject.webhook) {
        return findings.skip(CHECK, "the metrics show trouble under a name that it shares");
    }
    if let Some(evidence) = slowness {
        replies::slow(subject, Severity::Warning, findings).seen(evidence);
    }
    if bypassed {
        failing_open(subject, &latest, findings);
    }
}

/// If it answers now, calls that failed in the past are taken to be the ones that took long.
fn slowness(traffic: &Traffic, answers_now: bool) -> Option<String> {
    let Traffic { calls, seconds, failed_open, failed_closed, .. } = *traffic;
    let failed = failed_open + failed_closed;
    let discounted = if answers_now { failed } else { 0.0 };
    let over_one = calls - traffic.within_a_second - discounted;
    let over_half = calls - traffic.within_half_a_second - discounted;
    let often = over_one >= FEW.max(calls / 10.0) || over_half >= FEW.max(calls / 2.0);
    let always = over_one > 0.0 && over_one >= calls;
    (often || always).then(|| {
        let (mean, long) = (seconds / calls, calls - traffic.within_a_second);
        format!("the API server's {calls} calls took {mean:.1}s on average; {long} took over 1s, {failed} failed")
    })
}

fn failing_open(subject: &Subject<'_>, traffic: &Traffic, findings: &mut Findings<'_>) {
    let Traffic { calls, failed_open, .. } = *traffic;
    let harmless = !subject.dry_runs.failed_open && failed_open < calls * RARE;
    let severity = if harmless { Severity::Info } else { Severity::Warning };
    let message = "Calls to it have failed, and Ignore let those requests through without a word.";
    let kubectl = &subject.facts.kubectl;
    // The route works and the replies are good, which leaves little else.
    let by_elimination = subject.dry_runs.failed_open
        && findings.by_id.values().all(|finding| finding.severity < Severity::Error)
        && subject.exchanges().any(|exchange| exchange.outcome.is_verdict());
    let hint = "it answers calls that skip its Service and the certificate check: suspect those";
    findings
        .raise(Id::FailingOpen, severity, message)
        .seen(format!("since the API server started, {failed_open} of {calls} calls failed open"))
        .seen_all(subject.dry_runs.lines())
        .seen_all(by_elimination.then(|| hint.to_owned()).into_iter())
        .advise("It never saw the objects written then. Fix the cause, and alert on this count:")
        .run(format!("{kubectl} get --raw /metrics | grep admission_webhook_fail_open_count"));
}
