//! `tls-untrusted`, `tls-wrong-name`, `tls-expired` and `tls-expiring`.

use std::net::Ipv4Addr;

use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_x509::{CaBundle, Validity, Verdict};
use jiff::SignedDuration;
use serde_json::json;

use super::{Findings, Subject, list_some};
use crate::facts::{Dial, PortForward, Replica};
use crate::report::{Finding, Id, Severity, word};

const CHECK: &str = "certificate";
const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);
const URGENT: SignedDuration = SignedDuration::from_hours(7 * 24);

pub const FAULTS: [Id; 3] = [Id::TlsUntrusted, Id::TlsWrongName, Id::TlsExpired];

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    let bundle = CaBundle::from_pem(&subject.webhook.ca_bundle);
    check_bundle(subject, &bundle, findings);
    let mut seen = 0;
    for replica in &subject.replicas {
        let verdict = bundle.inspect(&replica.chain, &subject.webhook.host, subject.facts.now);
        if let Some(verdict) = verdict.filter(|it| is_from_webhook(subject, replica, it)) {
            seen += 1;
            check_served(subject, replica, &verdict, findings);
        }
    }
    if let Some(id) = subject.dry_runs.failure.and_then(|(_, error)| fault_in(error)) {
        raise(subject, id, findings).seen_all(subject.dry_runs.lines());
    }
    let saw_all = seen >= subject.replicas.len().max(1);
    if subject.probe.is_some() && !saw_all && !findings.has_any(&FAULTS) {
        let reason = if subject.dry_runs.succeeded {
            "the API server accepts it today, but this machine cannot see when it expires"
        } else {
            "this machine cannot see it, by port-forward or directly"
        };
        findings.skip(CHECK, reason);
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

fn check_bundle(subject: &Subject<'_>, bundle: &CaBundle, findings: &mut Findings) {
    let Subject { webhook, dry_runs, .. } = subject;
    if let Some(ca) = bundle.longest_valid(subject.facts.now) {
        check_dates(subject, &ca, "the caBundle holds nothing that outlasts", findings);
    } else if !webhook.ca_bundle.is_empty() {
        raise(subject, Id::TlsUntrusted, findings).seen("the caBundle holds no PEM certificate");
    } else if webhook.service.is_some() && !dry_runs.succeeded && !findings.is_unreachable() {
        // Only a warning: the API server's machine might trust a private authority.
        let message = "It has no caBundle, and no public authority signs a Service's name.";
        let finding = findings.raise(Id::TlsUntrusted, Severity::Warning, message);
        finding.caused_by(subject.webhook.server());
        advise(subject, Id::TlsUntrusted, finding.seen("clientConfig.caBundle is empty"));
    }
}

/// From this machine, an address may lead somewhere else than it does from the API server.
fn is_from_webhook(subject: &Subject<'_>, replica: &Replica, verdict: &Verdict) -> bool {
    let dry_runs = &subject.dry_runs;
    let trusted = verdict.trust_error.is_none();
    if replica.pod.is_none() {
        let is_valid = verdict.has_name && (trusted || subject.webhook.ca_bundle.is_empty());
        return is_valid || !dry_runs.succeeded;
    }
    let fails_though_reachable = dry_runs.failed_open && replica.from_api_server == Ok(Dial::Open);
    replica.port_forward == PortForward::Works
        || verdict.has_name
        || trusted
        || fails_though_reachable
}

fn check_served(
    subject: &Subject<'_>,
    replica: &Replica,
    verdict: &Verdict,
    findings: &mut Findings,
) {
    let dry_runs = &subject.dry_runs;
    let source = format!("the certificate at {replica}");
    if !verdict.has_name {
        let names = list_some(&verdict.names, 5);
        raise(subject, Id::TlsWrongName, findings).seen(format!("{source} is for [{names}]"));
    }
    let fails_at_private_host = dry_runs.failed_open && is_private(&subject.webhook.host);
    match &verdict.trust_error {
        Some(reason) if !subject.webhook.ca_bundle.is_empty() => {
            raise(subject, Id::TlsUntrusted, findings).seen(format!("{source}: {reason}"));
        }
        Some(_) if dry_runs.succeeded || dry_runs.failure.is_some() => {}
        Some(_) if verdict.self_signed || fails_at_private_host => {
            let reason = "no public authority signed it, and there is no caBundle";
            raise(subject, Id::TlsUntrusted, findings).seen(format!("{source}: {reason}"));
        }
        Some(_) => {
            findings.skip(CHECK, "without a caBundle, only the API server knows whom it trusts");
        }
        None => {}
    }
    check_dates(subject, &verdict.earliest_expiry, &format!("{replica} depends on"), findings);
}

/// Whether no public authority would sign this name.
fn is_private(host: &str) -> bool {
    let private_ip = host.parse().is_ok_and(|ip: Ipv4Addr| ip.is_private() || ip.is_loopback());
    private_ip || host == "localhost" || host.ends_with(".svc")
}

fn check_dates(subject: &Subject<'_>, validity: &Validity, prefix: &str, findings: &mut Findings) {
    let Validity { subject: name, from, until } = validity;
    let evidence = format!("{prefix} \"{name}\", valid from {from} until {until}");
    let left = until.duration_since(subject.facts.now);
    if !validity.is_valid_at(subject.facts.now) {
        raise(subject, Id::TlsExpired, findings).seen(evidence);
    } else if left < NOTICE {
        // A controller that renews certificates does so before the last quarter of their life.
        let overdue = left < until.duration_since(*from) / 4;
        let severity = if overdue || left < URGENT { Severity::Warning } else { Severity::Info };
        let hours = left.as_hours();
        let span = if hours < 48 { format!("{hours} h") } else { format!("{} days", hours / 24) };
        let message =
            format!("Its certificate expires in {span}. Unless renewed, every call then fails.");
        let finding = findings.raise(Id::TlsExpiring, severity, message);
        advise(
            subject,
            Id::TlsExpiring,
            finding.caused_by(subject.webhook.server()).seen(evidence),
        );
    }
}

fn raise<'n>(subject: &Subject<'_>, id: Id, findings: &'n mut Findings) -> &'n mut Finding {
    let fault = match id {
        Id::TlsWrongName => format!("Its certificate is not for {}", subject.webhook.host),
        Id::TlsExpired => "Its certificate has expired or is not valid yet".to_owned(),
        _ => "The API server does not trust its certificate".to_owned(),
    };
    let finding = findings.raise_failure(id, &fault);
    advise(subject, id, finding);
    match bundle_that_trusts(subject).filter(|_| id == Id::TlsUntrusted) {
        Some(bundle) => {
            let advice =
                "If the certificate that it serves now is the right one, trust that meanwhile:";
            let bundle = BASE64_STANDARD.encode(bundle.to_pem());
            subject.commands.patch(finding, advice, json!({"clientConfig": {"caBundle": bundle}}));
        }
        None => subject.commands.fail_open(finding),
    }
    finding
}

/// The `caBundle` with the last certificate of each replica's chain, if that is all that calls need.
fn bundle_that_trusts(subject: &Subject<'_>) -> Option<CaBundle> {
    let Subject { webhook, replicas, facts, commands, .. } = subject;
    let mut bundle = CaBundle::from_pem(&webhook.ca_bundle);
    for replica in replicas {
        bundle = bundle.with(&CaBundle::from_der(replica.chain.last()?));
        bundle
            .inspect(&replica.chain, &webhook.host, facts.now)
            .filter(|it| it.holds_at(facts.now))?;
    }
    (!replicas.is_empty() && !commands.is_doorwards()).then_some(bundle)
}

fn advise(subject: &Subject<'_>, id: Id, finding: &mut Finding) {
    match id {
        Id::TlsWrongName => {
            let host = word(&subject.webhook.host);
            finding.advise(format!("Reissue it with {host} among its subject alternative names."))
        }
        Id::TlsUntrusted => finding
            .advise("Put the authority that signed it, as base64 of PEM, in clientConfig.caBundle.")
            .advise("All replicas must use one authority, and any CA injector must be running."),
        _ => finding.advise("Renew it. If that was done, restart the server so that it loads it."),
    };
    let Subject { webhook, commands, .. } = subject;
    finding.inspect(match &webhook.service {
        Some(service) => {
            commands.in_namespace(service, "get secrets --field-selector type=kubernetes.io/tls")
        }
        None => commands.on_configuration("describe"),
    });
}
