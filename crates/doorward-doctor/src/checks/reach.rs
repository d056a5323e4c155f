//! `unreachable`: compares the API server's proxy, this machine's view and the dry run.

use super::{Findings, Subject, replies, route, tls};
use crate::facts::{Dial, Replica, Seen};
use crate::reply::Outcome;
use crate::report::{Id, Severity};

const CHECK: &str = "reachability";

pub fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    if subject.probe.is_none() {
        return not_probed(subject, findings);
    }
    if findings.is_unreachable() {
        return;
    }
    let dry_runs = &subject.dry_runs;
    let replicas = subject.replicas();
    let faulty: Vec<_> =
        replicas.iter().filter_map(|r| Some((r, fault(&r.from_api_server)?))).collect();
    if faulty.len() == replicas.len() && !faulty.is_empty() && dry_runs.succeeded {
        findings.skip(CHECK, "a dry run reached it, but the API server's proxy does not");
    } else if !faulty.is_empty() {
        for (replica, dial) in &faulty {
            pod_fault(subject, replica, dial, faulty.len(), findings);
        }
    } else if let Some((_, error)) = dry_runs.failure {
        call_failed(subject, error, findings);
    } else if !dry_runs.succeeded && !findings.has_any(&tls::FAULTS) {
        infer_cause(subject, findings);
    }
}

fn fault(dial: &Seen<Dial>) -> Option<&Dial> {
    dial.as_ref().ok().filter(|dial| **dial != Dial::Open)
}

fn pods_answer(subject: &Subject<'_>) -> bool {
    subject.replicas().iter().any(|replica| replica.from_api_server == Ok(Dial::Open))
}

fn not_probed(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let traffic = subject.facts.metrics.as_ref().map(|m| m.of(subject.webhook)).unwrap_or_default();
    let (failed, calls) = (traffic.failed_closed, traffic.calls);
    let mut reason = "these need calls to the webhook, which only --probe makes".to_owned();
    if failed > 0.0 {
        reason += &format!("; {failed} of the API server's {calls} calls have failed");
    }
    findings.skip("reachability, certificate and replies", reason);
}

/// The API server's proxy could not talk to a ready pod.
fn pod_fault(
    subject: &Subject<'_>,
    replica: &Replica,
    dial: &Dial,
    faulty: usize,
    findings: &mut Findings<'_>,
) {
    let all = subject.replicas().len();
    let (id, fault) = describe(dial, replica.port);
    let message = if faulty < all {
        format!("{fault} on {faulty} of {all} pods, so some calls fail.")
    } else {
        subject.broken(&fault)
    };
    let finding = findings.raise(id, Severity::Error, message);
    finding.seen(format!("{replica} is ready; from the API server: {dial}"));
    finding.seen_all(subject.dry_runs.lines());
    match (dial, &subject.webhook.service) {
        (Dial::Dropped(_) | Dial::NoRoute(_), _) => route::explain(subject, replica, dial, finding),
        (Dial::Refused(_), Some(service)) => {
            finding.advise("The route works. Make the targetPort the port that the server uses,");
            finding.advise("and make the server listen on every address, not on loopback alone:");
            finding.run(subject.commands.on_service("edit", service));
        }
        _ => subject.commands.logs(finding.advise(advice(dial))),
    }
    subject.commands.fail_open(finding);
}

fn describe(dial: &Dial, port: u16) -> (Id, String) {
    match dial {
        Dial::Refused(_) => (Id::Unreachable, format!("Nothing listens on its port {port}")),
        Dial::Hung => (Id::Slow, format!("Its port {port} takes connections but never answers")),
        Dial::NotTls(_) => (Id::TlsUntrusted, format!("Its port {port} does not speak TLS")),
        Dial::Open => (Id::BadResponse, "It hangs up on the API server".to_owned()),
        Dial::NoRoute(_) => {
            (Id::Unreachable, format!("The API server has no route to its port {port}"))
        }
        Dial::Dropped(_) => {
            (Id::Unreachable, format!("Packets from the API server to its port {port} are dropped"))
        }
    }
}

fn advice(dial: &Dial) -> &'static str {
    match dial {
        Dial::Refused(_) => "Start the server, or correct the port in clientConfig.",
        Dial::Hung => "The route works, but the process is frozen or starved of CPU. Restart it.",
        Dial::NotTls(_) => "Serve HTTPS on that port, or point the webhook at the port that does.",
        Dial::Open => "The route works. Look for a crash, or a demand for a client certificate.",
        Dial::Dropped(_) | Dial::NoRoute(_) => {
            "Check DNS, routes, firewalls and HTTPS_PROXY as the control plane sees them."
        }
    }
}

/// A dry run failed on this webhook, although no dial through the proxy did.
fn call_failed(subject: &Subject<'_>, error: &str, findings: &mut Findings<'_>) {
    if tls::fault_in(error).is_some() || is_about_the_reply(error) {
        return;
    }
    match Dial::from_go_error(error) {
        Some(dial) => report(subject, &dial, findings),
        None if is_timeout(error) => timed_out(subject, findings),
        None => report(subject, &Dial::NoRoute(error.to_owned()), findings),
    }
}

fn is_timeout(error: &str) -> bool {
    ["deadline exceeded", "Client.Timeout", "request canceled"].iter().any(|p| error.contains(p))
}

/// The error of Go's HTTP client begins with the request if it got no response at all.
pub fn is_about_the_reply(error: &str) -> bool {
    !error.starts_with("Post \"") && !is_timeout(error) && tls::fault_in(error).is_none()
}

/// Go gives the same error for a lost packet and a slow handler. The direct calls tell them apart.
fn timed_out(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let is_hung = subject.replicas().iter().any(|replica| replica.from_here == Ok(Dial::Hung));
    let handler_is_slow = subject.exchanges().any(|exchange| {
        matches!(exchange.outcome, Outcome::TimedOut(_) | Outcome::Oversized)
            || exchange.latency > subject.webhook.timeout / 2
    });
    let answers_directly = subject.exchanges().any(|exchange| exchange.outcome.is_verdict());
    if is_hung {
        report(subject, &Dial::Hung, findings);
    } else if handler_is_slow || (pods_answer(subject) && !answers_directly) {
        replies::slow(subject, Severity::Error, findings);
    } else {
        report(subject, &Dial::Dropped(subject.webhook.timeout), findings);
    }
}

/// Under `Ignore`, or with no dry run, the API server names no cause.
fn infer_cause(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let dry_runs = &subject.dry_runs;
    let replicas = subject.replicas();
    let from_here = replicas.iter().filter(|r| r.pod.is_none()).find_map(|r| fault(&r.from_here));
    let has_failed = dry_runs.failed_open || dry_runs.stalled.is_some();
    match from_here {
        Some(dial @ (Dial::Hung | Dial::NotTls(_))) => report(subject, dial, findings),
        Some(dial) if has_failed => report(subject, dial, findings),
        None if dry_runs.stalled.is_some() => timed_out(subject, findings),
        Some(dial) => {
            let unknown = dry_runs.why_inconclusive();
            findings.skip(CHECK, format!("this machine cannot reach it ({dial}), and {unknown}"));
        }
        None => match replicas.iter().find_map(|replica| replica.from_api_server.as_ref().err()) {
            None if !replicas.is_empty() => {}
            Some(reason) if subject.webhook.service.is_some() => findings.skip(CHECK, reason),
            _ => findings.skip(CHECK, dry_runs.why_inconclusive()),
        },
    }
}

/// Reports a fault of the webhook as a whole, not of one pod.
fn report(subject: &Subject<'_>, dial: &Dial, findings: &mut Findings<'_>) {
    let replicas = subject.replicas();
    let port = replicas.first().map_or(subject.webhook.port, |replica| replica.port);
    let is_lost = matches!(dial, Dial::Dropped(_) | Dial::NoRoute(_));
    let service_is_broken = pods_answer(subject) && (is_lost || matches!(dial, Dial::Refused(_)));
    let (id, mut fault) = describe(dial, port);
    if service_is_broken {
        fault = "The API server reaches its pods, but not through its Service".to_owned();
    } else if matches!(dial, Dial::Dropped(_)) {
        fault = format!("The API server gets no answer from its port {port}");
    }
    let finding = findings.raise(id, Severity::Error, subject.broken(&fault));
    finding.seen_all(subject.dry_runs.lines());
    finding.seen_all(replicas.iter().map(|replica| {
        match (&replica.from_api_server, &replica.from_here) {
            (Ok(dial), _) => format!("{replica}, from the API server: {dial}"),
            (_, Ok(dial)) if replica.pod.is_none() => {
                format!("{replica}, from this machine: {dial}")
            }
            (Err(reason), _) => format!("{replica} could not be dialled: {reason}"),
        }
    }));
    if service_is_broken {
        finding
            .advise("The API server needs a route to cluster IPs, or --enable-aggregator-routing.");
        finding.advise("If it has HTTPS_PROXY set, its NO_PROXY must include .svc.");
    } else if is_lost && let Some(replica) = replicas.iter().find(|it| it.pod.is_some()) {
        route::explain(subject, replica, dial, finding);
    } else {
        subject.commands.logs(finding.advise(advice(dial)));
    }
    subject.commands.fail_open(finding);
}
