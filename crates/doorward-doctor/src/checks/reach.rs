//! `unreachable`: compares the API server's proxy, this machine's view and the dry run.

use serde_json::json;

use super::{Findings, Subject, replies, route, tls};
use crate::facts::{Dial, DryRunEnd, Replica, Seen};
use crate::refusal::Refusal;
use crate::reply::Outcome;
use crate::report::{Finding, Id, Severity, json_argument};
use crate::webhook::ServiceName;

const CHECK: &str = "reachability";

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    if subject.probe.is_none() {
        let reason = "these need calls to the webhook, which only --probe makes";
        return findings.skip("reachability, certificate and replies", reason);
    }
    if findings.is_unreachable() {
        return;
    }
    let dry_runs = &subject.dry_runs;
    let replicas = &subject.replicas;
    let faulty: Vec<_> =
        replicas.iter().filter_map(|&r| Some((r, fault(&r.from_api_server)?))).collect();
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
    subject.replicas.iter().any(|replica| replica.from_api_server == Ok(Dial::Open))
}

/// The API server's proxy could not talk to a ready pod.
fn pod_fault(
    subject: &Subject<'_>,
    replica: &Replica,
    dial: &Dial,
    faulty: usize,
    findings: &mut Findings,
) {
    let all = subject.replicas.len();
    let (id, fault) = describe(dial, replica.port);
    let finding = findings.raise_failure(id, &fault);
    if faulty < all {
        finding.message = format!("{fault} on {faulty} of {all} pods, so some calls fail.");
    }
    finding.seen(format!("{replica} is ready; from the API server: {dial}"));
    finding.seen_all(subject.dry_runs.lines());
    match (dial, &subject.webhook.service) {
        (Dial::Dropped(_) | Dial::NoRoute(_), _) => route::explain(subject, replica, dial, finding),
        (Dial::Refused(_), Some(service)) if faulty == all => {
            closed_port(subject, replica, service, finding);
        }
        (Dial::Refused(_), _) => {
            finding
                .advise("The route works. These pods are broken, or are not the webhook's at all.");
            subject.commands.logs(finding);
        }
        _ => subject.commands.logs(finding.advise(advice(dial))),
    }
    subject.commands.fail_open(finding);
}

fn closed_port(
    subject: &Subject<'_>,
    replica: &Replica,
    service: &ServiceName,
    finding: &mut Finding,
) {
    let Some(port) = replica.reachable_port else {
        finding.advise("The route works. Make the targetPort the port that the server uses,");
        finding.advise("and make the server listen on every address, not on loopback alone.");
        finding.inspect(subject.commands.on_service("describe", service));
        return;
    };
    let patch = json!({"spec": {"ports": [{"port": subject.webhook.port, "targetPort": port}]}});
    finding
        .seen(format!("its port {port} does speak TLS"))
        .advise("If that is the webhook's port, make it the Service's targetPort:")
        .run(format!(
            "{} -p {}",
            subject.commands.on_service("patch", service),
            json_argument(&patch)
        ));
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

/// What the error of a failed call means, and what to try.
pub fn meaning_of(error: &str) -> &'static str {
    match (tls::fault_in(error), Dial::from_go_error(error)) {
        (Some(Id::TlsExpired), _) => "Its certificate has expired or is not valid yet.",
        (Some(Id::TlsWrongName), _) => "Its certificate is for another name.",
        (Some(_), _) => "Nothing in its caBundle signed its certificate.",
        _ if error.contains("no endpoints available") => "Its Service has no ready endpoint.",
        _ if error.contains("service ") && error.contains("not found") => {
            "Its Service does not exist."
        }
        (_, Some(Dial::Refused(_))) => "Nothing listens on its port.",
        (_, Some(Dial::Hung)) => "It takes connections but does not answer.",
        (_, Some(Dial::NotTls(_))) => "Its port does not speak TLS.",
        (_, Some(Dial::Open)) => "It closed the connection without a reply.",
        (_, Some(_)) => "The API server has no route to it.",
        _ if is_timeout(error) => "It is slow, or packets to it are dropped.",
        _ => "The API server cannot use its reply.",
    }
}

/// A dry run failed on this webhook, although no dial through the proxy did.
fn call_failed(subject: &Subject<'_>, error: &str, findings: &mut Findings) {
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
fn timed_out(subject: &Subject<'_>, findings: &mut Findings) {
    let is_hung = subject.replicas.iter().any(|replica| replica.from_here == Ok(Dial::Hung));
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
fn infer_cause(subject: &Subject<'_>, findings: &mut Findings) {
    let dry_runs = &subject.dry_runs;
    let replicas = &subject.replicas;
    let from_here = replicas.iter().filter(|r| r.pod.is_none()).find_map(|r| fault(&r.from_here));
    let has_failed = dry_runs.failed_open || dry_runs.stalled.is_some();
    match from_here {
        Some(dial @ (Dial::Hung | Dial::NotTls(_))) => report(subject, dial, findings),
        Some(dial) if has_failed => report(subject, dial, findings),
        None if dry_runs.stalled.is_some() => timed_out(subject, findings),
        Some(dial) => {
            let unknown = why_inconclusive(subject, findings);
            findings.skip(CHECK, format!("this machine cannot reach it ({dial}), and {unknown}"));
        }
        None => match replicas.iter().find_map(|replica| replica.from_api_server.as_ref().err()) {
            None if !replicas.is_empty() => {}
            Some(reason) if subject.webhook.service.is_some() => findings.skip(CHECK, reason),
            _ => {
                let unknown = why_inconclusive(subject, findings);
                findings.skip(CHECK, unknown);
            }
        },
    }
}

/// Why no dry run shows whether the API server reaches it. A refusal that no other finding accounts
/// for is worth a note: users' writes may meet it too.
fn why_inconclusive(subject: &Subject<'_>, findings: &mut Findings) -> String {
    let Some(run) = subject.dry_runs.first() else {
        return "no dry run could be made for it".to_owned();
    };
    match (run.message().zip(run.refusal()), &run.end) {
        (Some((message, Refusal::NotAuthorized)), _) => format!("no dry run is allowed: {message}"),
        (Some((message, Refusal::Other | Refusal::Denied { .. } | Refusal::Policy { .. })), _) => {
            let text =
                "The doctor's dry run was refused before it could show whether calls arrive.";
            findings
                .raise(Id::DryRunRefused, Severity::Info, text)
                .caused_by(message)
                .seen(format!("{run}: {message}"))
                .advise(
                    "Give `doorward doctor --explain FILE` an object that this cluster accepts.",
                );
            "no dry run is known to have got as far as it".to_owned()
        }
        (Some(_), _) => "another finding's fault stops the dry run first".to_owned(),
        (None, DryRunEnd::Abandoned) => "the dry run did not end in time".to_owned(),
        (None, _) => "the dry run does not show that it was called".to_owned(),
    }
}

/// Reports a fault of the webhook as a whole, not of one pod.
fn report(subject: &Subject<'_>, dial: &Dial, findings: &mut Findings) {
    let replicas = &subject.replicas;
    let port = replicas.first().map_or(subject.webhook.port, |replica| replica.port);
    let is_lost = matches!(dial, Dial::Dropped(_) | Dial::NoRoute(_));
    let service_is_broken = pods_answer(subject) && (is_lost || matches!(dial, Dial::Refused(_)));
    let (id, mut fault) = describe(dial, port);
    if service_is_broken {
        fault = "The API server reaches its pods, but not through its Service".to_owned();
    } else if matches!(dial, Dial::Dropped(_)) {
        fault = format!("The API server gets no answer from its port {port}");
    }
    let finding = findings.raise_failure(id, &fault);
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
