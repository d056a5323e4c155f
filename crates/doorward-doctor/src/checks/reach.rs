//! `unreachable`: compares the API server's proxy, this machine's view and the dry run.

use super::{Case, Notes, replies, route, tls};
use crate::facts::{Dial, Replica, Seen};
use crate::reply::Outcome;
use crate::report::{Id, Severity};

const CHECK: &str = "reachability";

pub fn check(case: &Case<'_>, notes: &mut Notes<'_>) {
    if case.visit.is_none() {
        return not_probed(case, notes);
    }
    if notes.is_cut_off() {
        return;
    }
    let testimony = &case.testimony;
    let replicas = case.replicas();
    let faulty: Vec<_> =
        replicas.iter().filter_map(|r| Some((r, fault(&r.from_api_server)?))).collect();
    if faulty.len() == replicas.len() && !faulty.is_empty() && testimony.succeeded {
        notes.skip(CHECK, "a dry run reached it, but the API server's proxy does not");
    } else if !faulty.is_empty() {
        for (replica, dial) in &faulty {
            pod_fault(case, replica, dial, faulty.len(), notes);
        }
    } else if let Some((_, error)) = testimony.failure {
        call_failed(case, error, notes);
    } else if !testimony.succeeded && !notes.has_any(&tls::FAULTS) {
        without_the_api_servers_word(case, notes);
    }
}

fn fault(dial: &Seen<Dial>) -> Option<&Dial> {
    dial.as_ref().ok().filter(|dial| **dial != Dial::Open)
}

fn pods_answer(case: &Case<'_>) -> bool {
    case.replicas().iter().any(|replica| replica.from_api_server == Ok(Dial::Open))
}

fn not_probed(case: &Case<'_>, notes: &mut Notes<'_>) {
    let traffic = case.facts.metrics.as_ref().map(|m| m.of(case.webhook)).unwrap_or_default();
    let (failed, calls) = (traffic.failed_closed, traffic.calls);
    let mut reason = "these need calls to the webhook, which only --probe makes".to_owned();
    if failed > 0.0 {
        reason += &format!("; {failed} of the API server's {calls} calls have failed");
    }
    notes.skip("reachability, certificate and replies", reason);
}

/// The API server's proxy could not talk to a ready pod.
fn pod_fault(
    case: &Case<'_>,
    replica: &Replica,
    dial: &Dial,
    faulty: usize,
    notes: &mut Notes<'_>,
) {
    let all = case.replicas().len();
    let (id, fault) = describe(dial, replica.port);
    let message = if faulty < all {
        format!("{fault} on {faulty} of {all} pods, so some calls fail.")
    } else {
        case.broken(&fault)
    };
    let finding = notes.raise(id, Severity::Error, message);
    finding.seen(format!("{replica} is ready; from the API server: {dial}"));
    finding.seen_all(case.testimony.lines());
    match (dial, &case.webhook.service) {
        (Dial::Dropped(_) | Dial::NoRoute(_), _) => route::explain(case, replica, dial, finding),
        (Dial::Refused(_), Some(service)) => {
            finding.advise("The route works. Make the targetPort the port that the server uses,");
            finding.advise("and make the server listen on every address, not on loopback alone:");
            finding.run(case.commands.on_service("edit", service));
        }
        _ => case.commands.logs(finding.advise(advice(dial))),
    }
    case.commands.stopgap(finding);
}

fn describe(dial: &Dial, port: u16) -> (Id, String) {
    match dial {
        Dial::Refused(_) => (Id::Unreachable, format!("Nothing listens on its port {port}")),
        Dial::Mute => (Id::Slow, format!("Its port {port} takes connections but never answers")),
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
        Dial::Mute => "The route works, but the process is frozen or starved of CPU. Restart it.",
        Dial::NotTls(_) => "Serve HTTPS on that port, or point the webhook at the port that does.",
        Dial::Open => "The route works. Look for a crash, or a demand for a client certificate.",
        Dial::Dropped(_) | Dial::NoRoute(_) => {
            "Check DNS, routes, firewalls and HTTPS_PROXY as the control plane sees them."
        }
    }
}

/// A dry run failed on this webhook, and the proxy had no fault to show.
fn call_failed(case: &Case<'_>, error: &str, notes: &mut Notes<'_>) {
    if tls::fault_in(error).is_some() || is_about_the_reply(error) {
        return;
    }
    match Dial::from_go_error(error) {
        Some(dial) => report(case, &dial, notes),
        None if is_timeout(error) => timed_out(case, notes),
        None => report(case, &Dial::NoRoute(error.to_owned()), notes),
    }
}

fn is_timeout(error: &str) -> bool {
    ["deadline exceeded", "Client.Timeout", "request canceled"].iter().any(|p| error.contains(p))
}

/// Go's HTTP client begins with the request whenever it got no response at all.
pub fn is_about_the_reply(error: &str) -> bool {
    !error.starts_with("Post \"") && !is_timeout(error) && tls::fault_in(error).is_none()
}

/// Go words a lost packet and a slow handler alike. The direct calls tell them apart.
fn timed_out(case: &Case<'_>, notes: &mut Notes<'_>) {
    let is_mute = case.replicas().iter().any(|replica| replica.from_here == Ok(Dial::Mute));
    let handler_is_slow = case.exchanges().any(|exchange| {
        matches!(exchange.outcome, Outcome::TimedOut(_) | Outcome::Oversized)
            || exchange.latency > case.webhook.timeout / 2
    });
    let answers_directly = case.exchanges().any(|exchange| exchange.outcome.is_verdict());
    if is_mute {
        report(case, &Dial::Mute, notes);
    } else if handler_is_slow || (pods_answer(case) && !answers_directly) {
        replies::slow(case, Severity::Error, notes);
    } else {
        report(case, &Dial::Dropped(case.webhook.timeout), notes);
    }
}

/// Under `Ignore`, or with no dry run, the API server names no cause.
fn without_the_api_servers_word(case: &Case<'_>, notes: &mut Notes<'_>) {
    let testimony = &case.testimony;
    let replicas = case.replicas();
    let from_here = replicas.iter().filter(|r| r.pod.is_none()).find_map(|r| fault(&r.from_here));
    match from_here {
        Some(dial @ (Dial::Mute | Dial::NotTls(_))) => report(case, dial, notes),
        Some(dial) if testimony.failed_open || testimony.stalled.is_some() => {
            report(case, dial, notes);
        }
        None if testimony.stalled.is_some() => timed_out(case, notes),
        Some(dial) => {
            let unknown = testimony.obstacle();
            notes.skip(CHECK, format!("this machine cannot reach it ({dial}), and {unknown}"));
        }
        None => {
            match replicas.iter().map(|replica| &replica.from_api_server).find(|d| d.is_err()) {
                None if !replicas.is_empty() => {}
                Some(Err(reason)) if case.webhook.service.is_some() => notes.skip(CHECK, reason),
                _ => notes.skip(CHECK, testimony.obstacle()),
            }
        }
    }
}

/// Reports a fault of the webhook as a whole, not of one pod.
fn report(case: &Case<'_>, dial: &Dial, notes: &mut Notes<'_>) {
    let replicas = case.replicas();
    let port = replicas.first().map_or(case.webhook.port, |replica| replica.port);
    let is_lost = matches!(dial, Dial::Dropped(_) | Dial::NoRoute(_));
    let service_is_broken = pods_answer(case) && (is_lost || matches!(dial, Dial::Refused(_)));
    let (id, mut fault) = describe(dial, port);
    if service_is_broken {
        fault = "The API server reaches its pods, but not through its Service".to_owned();
    } else if matches!(dial, Dial::Dropped(_)) {
        fault = format!("The API server gets no answer from its port {port}");
    }
    let finding = notes.raise(id, Severity::Error, case.broken(&fault));
    finding.seen_all(case.testimony.lines());
    finding.seen_all(replicas.iter().map(|replica| {
        match (&replica.from_api_server, &replica.from_here) {
            (Ok(dial), _) => format!("{replica}, from the API server: {dial}"),
            (_, Ok(dial)) if replica.pod.is_none() => {
                format!("{replica}, from this machine: {dial}")
            }
            (Err(reason), _) => format!("{replica} could not be dialled: {reason}"),
        }
    }));
    match replicas.iter().find(|replica| replica.pod.is_some()) {
        _ if service_is_broken => {
            finding.advise(
                "The API server needs a route to cluster IPs, or --enable-aggregator-routing.",
            );
            finding.advise("If it has HTTPS_PROXY set, its NO_PROXY must include .svc.");
        }
        Some(replica) if is_lost => route::explain(case, replica, dial, finding),
        _ => case.commands.logs(finding.advise(advice(dial))),
    }
    case.commands.stopgap(finding);
}
