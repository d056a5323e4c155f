//! `service-missing` and `no-endpoints`.

use super::{Findings, Subject, list_some};
use crate::facts::{Backend, Endpoint};
use crate::report::{Id, Severity};
use crate::webhook::{ServiceName, Webhook};

const CHECK: &str = "service";

pub fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let Some(service) = &subject.webhook.service else { return };
    match subject.facts.services.get(service) {
        Some(Ok(None)) => missing(subject, service, findings),
        Some(Ok(Some(backend))) if !is_routed_without_endpoints(service, backend) => {
            match (backend.behind(subject.webhook.port), &backend.endpoints) {
                (None, _) => no_such_port(subject, service, backend, findings),
                (_, Err(reason)) => findings.skip(CHECK, reason),
                (Some(endpoints), _) if endpoints.iter().any(|endpoint| endpoint.ready) => {}
                (Some(endpoints), _) => none_ready(subject, service, backend, &endpoints, findings),
            }
        }
        Some(Err(reason)) => findings.skip(CHECK, reason),
        Some(Ok(Some(_))) | None => {}
    }
}

/// The API server resolves an ExternalName by DNS, and its own Service to itself.
fn is_routed_without_endpoints(service: &ServiceName, backend: &Backend) -> bool {
    backend.external_name().is_some() || service.to_string() == "default/kubernetes"
}

fn missing(subject: &Subject<'_>, service: &ServiceName, findings: &mut Findings<'_>) {
    let message = subject.broken("Its Service does not exist");
    let finding = findings.raise(Id::ServiceMissing, Severity::Error, message);
    finding.seen(format!("there is no Service {service}"));
    let Webhook { phase, configuration, .. } = subject.webhook;
    let webhooks = subject.facts.webhooks.iter();
    let siblings = webhooks.filter(|it| it.phase == *phase && it.configuration == *configuration);
    let mut services = siblings.map(|other| subject.facts.services.get(other.service.as_ref()?));
    if services.all(|backend| matches!(backend, Some(Ok(None)))) {
        finding.advise("If its product was uninstalled, remove what it left behind:");
        finding.run(subject.commands.on_configuration("delete"));
    } else {
        finding.advise("Restore the Service, or remove this webhook from its configuration:");
        finding.run(subject.commands.on_configuration("edit"));
    }
}

fn no_such_port(
    subject: &Subject<'_>,
    service: &ServiceName,
    backend: &Backend,
    findings: &mut Findings<'_>,
) {
    let message = subject.broken(&format!("Its Service has no port {}", subject.webhook.port));
    let ports: Vec<_> = backend.spec.ports.iter().flatten().map(|each| each.port).collect();
    let finding = findings.raise(Id::NoEndpoints, Severity::Error, message);
    finding.seen(format!("the ports of Service {service} are {ports:?}"));
    finding.advise("Set clientConfig.service.port to a port that the Service has:");
    finding.run(match *ports {
        [only] => subject.commands.set("clientConfig/service/port", only.into()),
        _ => subject.commands.on_configuration("edit"),
    });
}

fn none_ready(
    subject: &Subject<'_>,
    service: &ServiceName,
    backend: &Backend,
    endpoints: &[&Endpoint],
    findings: &mut Findings<'_>,
) {
    let message = subject.broken("Its Service has no ready endpoint");
    let finding = findings.raise(Id::NoEndpoints, Severity::Error, message);
    let unready: Vec<_> =
        endpoints.iter().map(|each| each.pod.as_ref().unwrap_or(&each.ip)).collect();
    finding.seen(match (&*unready, backend.pods.as_deref()) {
        ([], Ok([])) => format!("Service {service} selects no pod"),
        ([], _) => format!("nothing stands behind port {} of {service}", subject.webhook.port),
        _ => format!("behind Service {service}, but not ready: {}", list_some(&unready, 5)),
    });
    finding.advise("See why no pod is ready, or whether the selector or the targetPort is wrong:");
    finding.run(subject.commands.on_service("describe", service));
    finding.run(subject.commands.in_namespace(service, "get pods --show-labels"));
    subject.commands.fail_open(finding);
}
