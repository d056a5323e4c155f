//! `service-missing` and `no-endpoints`.

use super::{Case, Notes, list_some};
use crate::facts::{Backend, Endpoint};
use crate::report::{Id, Severity};
use crate::webhook::ServiceName;

const CHECK: &str = "service";

pub fn check(case: &Case<'_>, notes: &mut Notes<'_>) {
    let Some(service) = &case.webhook.service else { return };
    match case.facts.services.get(service) {
        Some(Ok(None)) => missing(case, service, notes),
        Some(Ok(Some(backend))) if !is_routed_without_endpoints(service, backend) => {
            match (backend.behind(case.webhook.port), &backend.endpoints) {
                (None, _) => no_such_port(case, service, backend, notes),
                (_, Err(reason)) => notes.skip(CHECK, reason),
                (Some(endpoints), _) if endpoints.iter().any(|endpoint| endpoint.ready) => {}
                (Some(endpoints), _) => none_ready(case, service, backend, &endpoints, notes),
            }
        }
        Some(Err(reason)) => notes.skip(CHECK, reason),
        Some(Ok(Some(_))) | None => {}
    }
}

/// The API server resolves an ExternalName by DNS, and its own Service to itself.
fn is_routed_without_endpoints(service: &ServiceName, backend: &Backend) -> bool {
    backend.external_name().is_some() || service.to_string() == "default/kubernetes"
}

fn missing(case: &Case<'_>, service: &ServiceName, notes: &mut Notes<'_>) {
    let message = case.broken("Its Service does not exist");
    let finding = notes.raise(Id::ServiceMissing, Severity::Error, message);
    finding.seen(format!("there is no Service {service}"));
    let siblings = case.facts.webhooks.iter().filter(|other| {
        (other.phase, &other.configuration) == (case.webhook.phase, &case.webhook.configuration)
    });
    let mut services = siblings.map(|other| case.facts.services.get(other.service.as_ref()?));
    if services.all(|backend| matches!(backend, Some(Ok(None)))) {
        finding.advise("If its product was uninstalled, remove what it left behind:");
        finding.run(case.commands.on_configuration("delete"));
    } else {
        finding.advise("Restore the Service, or remove this webhook from its configuration:");
        finding.run(case.commands.on_configuration("edit"));
    }
}

fn no_such_port(case: &Case<'_>, service: &ServiceName, backend: &Backend, notes: &mut Notes<'_>) {
    let message = case.broken(&format!("Its Service has no port {}", case.webhook.port));
    let ports: Vec<_> = backend.spec.ports.iter().flatten().map(|each| each.port).collect();
    let finding = notes.raise(Id::NoEndpoints, Severity::Error, message);
    finding.seen(format!("the ports of Service {service} are {ports:?}"));
    finding.advise("Set clientConfig.service.port to a port that the Service has:");
    finding.run(match *ports {
        [only] => case.commands.set("clientConfig/service/port", only.into()),
        _ => case.commands.on_configuration("edit"),
    });
}

fn none_ready(
    case: &Case<'_>,
    service: &ServiceName,
    backend: &Backend,
    endpoints: &[&Endpoint],
    notes: &mut Notes<'_>,
) {
    let message = case.broken("Its Service has no ready endpoint");
    let finding = notes.raise(Id::NoEndpoints, Severity::Error, message);
    let unready: Vec<_> =
        endpoints.iter().map(|each| each.pod.as_ref().unwrap_or(&each.ip)).collect();
    finding.seen(match (&*unready, backend.pods.as_deref()) {
        ([], Ok([])) => format!("Service {service} selects no pod"),
        ([], _) => format!("nothing stands behind port {} of {service}", case.webhook.port),
        _ => format!("behind Service {service}, but not ready: {}", list_some(&unready, 5)),
    });
    finding.advise("See why no pod is ready, or whether the selector or the targetPort is wrong:");
    finding.run(case.commands.on_service("describe", service));
    finding.run(case.commands.near(service, "get pods --show-labels"));
    case.commands.stopgap(finding);
}
