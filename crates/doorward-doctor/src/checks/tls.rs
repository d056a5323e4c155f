//! `tls-untrusted`, `tls-wrong-name`, `tls-expired` and `tls-expiring`.

use std::net::Ipv4Addr;

use jiff::SignedDuration;

use super::{Case, Notes, list_some};
use crate::certificate::{Bundle, Validity, Verdict};
use crate::facts::{Dial, Replica};
use crate::report::{Finding, Id, Severity, word};

const CHECK: &str = "certificate";
const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);
const URGENT: SignedDuration = SignedDuration::from_hours(7 * 24);

pub const FAULTS: [Id; 3] = [Id::TlsUntrusted, Id::TlsWrongName, Id::TlsExpired];

pub fn check(case: &Case<'_>, notes: &mut Notes<'_>) {
    let bundle = Bundle::parse(&case.webhook.ca_bundle);
    check_bundle(case, &bundle, notes);
    let mut seen = 0;
    for replica in case.replicas() {
        let verdict = bundle.judge(&replica.chain, &case.webhook.host, case.facts.now);
        if let Some(verdict) = verdict.filter(|verdict| is_the_webhooks(case, replica, verdict)) {
            seen += 1;
            check_served(case, replica, &verdict, notes);
        }
    }
    if let Some(id) = case.testimony.failure.and_then(|(_, error)| fault_in(error)) {
        raise(case, id, notes).seen_all(case.testimony.lines());
    }
    if case.visit.is_some() && seen < case.replicas().len().max(1) && !notes.has_any(&FAULTS) {
        let reason = if case.testimony.succeeded {
            "the API server accepts it today, but this machine cannot see when it expires"
        } else {
            "this machine cannot see it, by port-forward or directly"
        };
        notes.skip(CHECK, reason);
    }
}

/// The finding that one of Go's error messages calls for.
pub fn fault_in(error: &str) -> Option<Id> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| error.contains(phrase));
    if says(&["x509: certificate has expired or is not yet valid"]) {
        Some(Id::TlsExpired)
    } else if says(&[
        "x509: certificate is valid for",
        "x509: certificate is not valid for",
        "x509: certificate relies on legacy Common Name",
        "x509: cannot validate certificate for",
    ]) {
        Some(Id::TlsWrongName)
    } else {
        says(&["x509: ", "unable to load root certificates"]).then_some(Id::TlsUntrusted)
    }
}

fn check_bundle(case: &Case<'_>, bundle: &Bundle, notes: &mut Notes<'_>) {
    let webhook = case.webhook;
    if let Some(strongest) = bundle.strongest(case.facts.now) {
        check_dates(case, &strongest, "the caBundle holds nothing that outlasts", notes);
    } else if !webhook.ca_bundle.is_empty() {
        raise(case, Id::TlsUntrusted, notes).seen("the caBundle holds no PEM certificate");
    } else if webhook.service.is_some() && !case.testimony.succeeded && !notes.is_cut_off() {
        // Only a warning: the API server's machine might trust a private authority.
        let message = "It has no caBundle, and no public authority signs a Service's name.";
        let finding = notes.raise(Id::TlsUntrusted, Severity::Warning, message);
        advise(case, Id::TlsUntrusted, finding.seen("clientConfig.caBundle is empty"));
    }
}

/// From this machine, an address may lead somewhere else than it does from the API server.
fn is_the_webhooks(case: &Case<'_>, replica: &Replica, verdict: &Verdict) -> bool {
    let testimony = &case.testimony;
    let trusted = verdict.distrust.is_none();
    if replica.pod.is_none() {
        let sound = verdict.has_name && (trusted || case.webhook.ca_bundle.is_empty());
        return sound || !testimony.succeeded;
    }
    let fails_though_reachable = testimony.failed_open && replica.from_api_server == Ok(Dial::Open);
    replica.forwarded || verdict.has_name || trusted || fails_though_reachable
}

fn check_served(case: &Case<'_>, replica: &Replica, verdict: &Verdict, notes: &mut Notes<'_>) {
    let testimony = &case.testimony;
    let source = format!("the certificate at {replica}");
    if !verdict.has_name {
        let names = list_some(&verdict.names, 5);
        raise(case, Id::TlsWrongName, notes).seen(format!("{source} is for [{names}]"));
    }
    match &verdict.distrust {
        Some(reason) if !case.webhook.ca_bundle.is_empty() => {
            raise(case, Id::TlsUntrusted, notes).seen(format!("{source}: {reason}"));
        }
        Some(_) if testimony.succeeded || testimony.failure.is_some() => {}
        Some(_)
            if verdict.self_signed || (testimony.failed_open && is_private(&case.webhook.host)) =>
        {
            let reason = "no public authority signed it, and there is no caBundle";
            raise(case, Id::TlsUntrusted, notes).seen(format!("{source}: {reason}"));
        }
        Some(_) => {
            notes.skip(CHECK, "without a caBundle, only the API server knows whom it trusts");
        }
        None => {}
    }
    check_dates(case, &verdict.weakest, &format!("{replica} depends on"), notes);
}

/// Whether no public authority would sign this name.
fn is_private(host: &str) -> bool {
    let private_ip = host.parse().is_ok_and(|ip: Ipv4Addr| ip.is_private() || ip.is_loopback());
    private_ip || host == "localhost" || host.ends_with(".svc")
}

fn check_dates(case: &Case<'_>, validity: &Validity, lead: &str, notes: &mut Notes<'_>) {
    let Validity { subject, from, until } = validity;
    let evidence = format!("{lead} \"{subject}\", valid from {from} until {until}");
    let left = until.duration_since(case.facts.now);
    if !validity.holds_at(case.facts.now) {
        raise(case, Id::TlsExpired, notes).seen(evidence);
    } else if left < NOTICE {
        // Whatever renews certificates has done so before the last quarter of their life.
        let overdue = left < until.duration_since(*from) / 4;
        let severity = if overdue || left < URGENT { Severity::Warning } else { Severity::Info };
        let hours = left.as_hours();
        let span = if hours < 48 { format!("{hours} h") } else { format!("{} days", hours / 24) };
        let message =
            format!("Its certificate expires in {span}. Unless renewed, every call then fails.");
        advise(
            case,
            Id::TlsExpiring,
            notes.raise(Id::TlsExpiring, severity, message).seen(evidence),
        );
    }
}

fn raise<'n>(case: &Case<'_>, id: Id, notes: &'n mut Notes<'_>) -> &'n mut Finding {
    let fault = match id {
        Id::TlsWrongName => format!("Its certificate is not for {}", case.webhook.host),
        Id::TlsExpired => "Its certificate has expired or is not valid yet".to_owned(),
        _ => "The API server does not trust its certificate".to_owned(),
    };
    let finding = notes.raise(id, Severity::Error, case.broken(&fault));
    advise(case, id, finding);
    case.commands.stopgap(finding);
    finding
}

fn advise(case: &Case<'_>, id: Id, finding: &mut Finding) {
    match id {
        Id::TlsWrongName => {
            let host = word(&case.webhook.host);
            finding.advise(format!("Reissue it with {host} among its subject alternative names."))
        }
        Id::TlsUntrusted => finding
            .advise("Put the authority that signed it, as base64 of PEM, in clientConfig.caBundle.")
            .advise("All replicas must use one authority, and any CA injector must be running."),
        _ => finding.advise("Renew it. If that was done, restart the server so that it loads it."),
    };
    finding.run(match &case.webhook.service {
        _ if id == Id::TlsUntrusted => case.commands.on_configuration("edit"),
        Some(service) => {
            case.commands.near(service, "get secrets --field-selector type=kubernetes.io/tls")
        }
        None => case.commands.on_configuration("describe"),
    });
}
