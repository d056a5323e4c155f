//! `calls-failing`, `failing-open`, and `slow` as the API server has measured it.

use doorward_plan::names::{CANARY_ENTRY, is_entry};

use super::dry_runs::has_duplicate_name;
use super::{Findings, Subject, replies};
use crate::metrics::Traffic;
use crate::report::{Id, Impact, Severity};

const CHECK: &str = "latency and bypasses";
/// Fewer slow or failed calls than this may be a cold start.
const FEW: f64 = 3.0;
/// Bypasses rarer than this are what a restart now and then causes.
const RARE: f64 = 0.01;

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    // Its calls fail while a route is being set up, and let no write through.
    if is_entry(&subject.webhook.name, CANARY_ENTRY) {
        return;
    }
    let before = match &subject.facts.metrics {
        Ok(metrics) => metrics.of(subject.webhook),
        Err(reason) => return findings.skip_unread(CHECK, reason),
    };
    let after = subject.facts.probes.as_ref().and_then(|probes| probes.metrics_after.as_ref().ok());
    let after = after.map(|metrics| metrics.of(subject.webhook));
    let has_cause = findings.has_failure() || findings.has_any(&[Id::FailsOnRequest, Id::BadPatch]);
    // Where the cause is known, the doctor's own calls add nothing to it.
    let latest = after.filter(|_| subject.dry_runs.failed_open && !has_cause).unwrap_or(before);
    let slowness = slowness(&before).filter(|_| !findings.is_unreachable());
    let bypassed = latest.failed_open > 0.0 && !subject.webhook.fails_closed;
    // Doorward's own probes are more current than these counts.
    let is_mended = subject.dry_runs.succeeded || subject.commands.is_doorwards();
    let refused =
        before.failed_closed > 0.0 && subject.webhook.fails_closed && !has_cause && !is_mended;

    if (slowness.is_some() || bypassed || refused)
        && has_duplicate_name(subject.facts, subject.webhook)
    {
        return findings.skip(CHECK, "the metrics show trouble under a name that it shares");
    }
    if let Some(evidence) = slowness {
        replies::slow(subject, Severity::Warning, findings).seen(evidence);
    }
    if bypassed {
        failing_open(subject, &latest, findings);
    }
    if refused {
        calls_failing(subject, &before, findings);
    }
}

/// A call that timed out has failed, and may never have reached the handler. So none counts as slow.
fn slowness(traffic: &Traffic) -> Option<String> {
    let (Traffic { calls, seconds, .. }, failed) = (*traffic, traffic.failed());
    let answered = calls - failed;
    let over_one = answered - traffic.within_a_second;
    let over_half = answered - traffic.within_half_a_second;
    let often = over_one >= FEW.max(answered / 10.0) || over_half >= FEW.max(answered / 2.0);
    let always = over_one > 0.0 && over_one >= answered;
    (often || always).then(|| {
        let (mean, long) = (seconds / calls, calls - traffic.within_a_second);
        format!("the API server's {calls} calls took {mean:.1}s on average; {long} took over 1s, {failed} failed")
    })
}

fn calls_failing(subject: &Subject<'_>, traffic: &Traffic, findings: &mut Findings) {
    let Subject { facts, webhook, .. } = subject;
    let Traffic { calls, seconds, failed_closed: failed, .. } = *traffic;
    let recent = facts.later_metrics.as_ref().zip(facts.metrics.as_ref().ok());
    let recent = recent.and_then(|(later, earlier)| later.since(earlier, webhook));
    let recent = recent.filter(|it| it.calls > 0.0);
    let mostly_failed = failed >= FEW.max(calls / 2.0);
    let is_failing = recent
        .map_or(mostly_failed && subject.probe.is_none(), |it| it.failed_closed >= it.calls / 2.0);
    let finding = if is_failing {
        let finding = findings.raise_failure(Id::CallsFailing, "The API server's calls to it fail");
        if recent.is_none() {
            finding.message = "Most calls to it have failed, and took those requests with them. \
                               Nothing shows that it is mended."
                .to_owned();
        }
        finding
    } else {
        let severity = if failed < calls * RARE { Severity::Info } else { Severity::Warning };
        let message = "Some calls to it have failed, and took those requests with them.";
        findings.raise(Id::CallsFailing, severity, message).caused_by(webhook.server())
    };
    let timed_out = (seconds >= failed * webhook.timeout.as_secs_f64() * 0.9
        && failed >= calls / 2.0)
        .then(|| "they timed out: packets to it are dropped, or it hangs".to_owned());
    finding
        .seen(format!("since the API server started, {failed} of {calls} calls failed"))
        .seen_all(timed_out)
        .seen_all(
            recent.map(|it| format!("in the last seconds, {} of {}", it.failed_closed, it.calls)),
        )
        .advise(match subject.probe {
            None => "`doorward doctor --probe` tells whether they still fail, and why.",
            Some(_) => "The probes found no cause. The API server's log has the errors.",
        });
    if is_failing {
        subject.commands.fail_open(finding);
    }
}

fn failing_open(subject: &Subject<'_>, traffic: &Traffic, findings: &mut Findings) {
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
        .caused_by(subject.webhook.server())
        .has(Impact::Degraded)
        .seen(format!("since the API server started, {failed_open} of {calls} calls failed open"))
        .seen_all(subject.dry_runs.lines())
        .seen_all(by_elimination.then(|| hint.to_owned()))
        .advise("It never saw the objects written then. Fix the cause, and alert on this count.")
        .inspect(format!("{kubectl} get --raw /metrics | grep admission_webhook_fail_open_count"));
}
