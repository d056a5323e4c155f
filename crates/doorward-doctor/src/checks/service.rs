//! `service-missing` and `no-endpoints`.

use kube::ResourceExt;
use serde_json::json;

use super::{Findings, Subject, list_some};
use crate::facts::{Backend, Endpoint};
use crate::report::{Id, word};
use crate::webhook::{ServiceName, Webhook};

const CHECK: &str = "service";

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    let Some(service) = &subject.webhook.service else { return };
    match subject.facts.services.get(service) {
        Some(Ok(None)) => missing(subject, service, findings),
        Some(Ok(Some(backend))) if !is_routed_without_endpoints(service, backend) => {
            match (backend.behind(subject.webhook.port), &backend.endpoints) {
                (None, _) => no_such_port(subject, service, backend, findings),
                (_, Err(reason)) => findings.skip_unread(CHECK, reason),
                (Some(endpoints), _) if endpoints.iter().any(|endpoint| endpoint.ready) => {}
                (Some(endpoints), _) => none_ready(subject, service, backend, &endpoints, findings),
            }
        }
        Some(Err(reason)) => findings.skip_unread(CHECK, reason),
        Some(Ok(Some(_))) | None => {}
    }
}

/// The API server resolves an ExternalName by DNS, and its own Service to itself.
fn is_routed_without_endpoints(service: &ServiceName, backend: &Backend) -> bool {
    backend.external_name().is_some() || service.to_string() == "default/kubernetes"
}

fn missing(subject: &Subject<'_>, service: &ServiceName, findings: &mut Findings) {
    let Subject { facts, webhook, commands, .. } = subject;
    let finding = findings.raise_failure(Id::ServiceMissing, "Its Service does not exist");
    finding.seen(format!("there is no Service {service}"));
    let Webhook { phase, configuration, .. } = webhook;
    let siblings =
        facts.webhooks.iter().filter(|it| it.phase == *phase && it.configuration == *configuration);
    let mut services = siblings.map(|other| facts.services.get(other.service.as_ref()?));
    if webhook.conversion.is_some() {
        finding.advise("Restore the Service. Do not delete the CRD: that deletes all its objects.");
        commands.fail_open(finding);
    } else if commands.is_doorwards() {
        commands.fail_open(finding.advise("Restore the Service with `helm upgrade`."));
    } else if services.all(|backend| matches!(backend, Some(Ok(None)))) {
        finding.advise("If its product was uninstalled, remove what it left behind:");
        finding.run(commands.on_configuration("delete"));
    } else {
        let advice = "Restore the Service, or remove the webhook from its configuration:";
        commands.patch(finding, advice, json!({"$patch": "delete"}));
    }
}

fn no_such_port(
    subject: &Subject<'_>,
    service: &ServiceName,
    backend: &Backend,
    findings: &mut Findings,
) {
    let fault = format!("Its Service has no port {}", subject.webhook.port);
    let ports = || backend.spec.ports.iter().flatten();
    let numbers: Vec<_> = ports().map(|each| each.port).collect();
    let finding = findings.raise_failure(Id::NoEndpoints, &fault);
    finding.seen(format!("the ports of Service {service} are {numbers:?}"));
    let likely = ports().find(|each| {
        let name = each.name.as_deref().unwrap_or_default();
        let is_named = ["webhook", "https", "admission"].iter().any(|it| name.contains(it));
        numbers.len() == 1 || !name.contains("metrics") && (is_named || each.port % 1000 == 443)
    });
    match likely.filter(|_| !subject.commands.is_doorwards()) {
        Some(port) => {
            let fields = json!({"clientConfig": {"service": {"port": port.port}}});
            subject.commands.patch(finding, "Call a port that the Service has:", fields);
        }
        None => subject.commands.fail_open(finding.advise("Give the Service that port.")),
    }
}

fn none_ready(
    subject: &Subject<'_>,
    service: &ServiceName,
    backend: &Backend,
    endpoints: &[&Endpoint],
    findings: &mut Findings,
) {
    let commands = &subject.commands;
    let finding = findings.raise_failure(Id::NoEndpoints, "Its Service has no ready endpoint");
    let unready: Vec<_> =
        endpoints.iter().map(|each| each.pod.as_ref().unwrap_or(&each.ip)).collect();
    finding.seen(match (&*unready, backend.pods.as_deref()) {
        ([], Ok([])) => format!("Service {service} selects no pod"),
        ([], _) => format!("nothing stands behind port {} of {service}", subject.webhook.port),
        _ => format!("behind Service {service}, but not ready: {}", list_some(&unready, 5)),
    });
    let mut deployments = backend.deployments.iter();
    match deployments.find(|it| it.spec.as_ref().is_some_and(|spec| spec.replicas == Some(0))) {
        Some(deployment) => {
            let name = deployment.name_any();
            let scale = format!("scale deployment {} --replicas=1", word(&name));
            finding.seen(format!("Deployment {name} is scaled to zero"));
            finding.advise("Start it again:").run(commands.in_namespace(service, &scale))
        }
        None => finding.advise("See why no pod is ready, or whether the selector is wrong."),
    };
    finding.inspect(commands.on_service("describe", service));
    finding.inspect(commands.in_namespace(service, "get pods --show-labels"));
    commands.fail_open(finding);
}
