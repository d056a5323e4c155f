//! `unreachable`, because a Service also selects pods that do not serve its webhook.

use doorward_x509::CaBundle;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use super::route::workload_of;
use super::{Findings, Subject, list_some};
use crate::facts::{Dial, Facts, Replica};
use crate::report::{Id, Severity, json_argument};
use crate::webhook::Webhook;

/// Parts of label keys that differ between the pods of one workload, or between its releases.
const VOLATILE: [&str; 7] =
    ["hash", "version", "revision", "pod-name", "pod-index", "chart", "topology"];

pub struct Strays<'a> {
    pods: Vec<&'a Pod>,
    /// A label that every pod which serves has, and none of these.
    label: (&'a String, &'a String),
    /// Whether they were dialled. Otherwise they only fail to declare the port.
    is_proven: bool,
}

impl<'a> Strays<'a> {
    pub fn find(facts: &'a Facts, webhook: &Webhook, dialled: &'a [Replica]) -> Option<Self> {
        let backend = facts.backend(webhook).filter(|it| it.spec.selector.is_some())?;
        let bundle = CaBundle::from_pem(&webhook.ca_bundle);
        let serves = |replica: &'a Replica| {
            let verdict = bundle.inspect(&replica.chain, &webhook.host, facts.now);
            let serves = match replica.from_api_server.as_ref().ok()? {
                Dial::Open => verdict.is_none_or(|it| it.has_name),
                Dial::Refused(_) | Dial::NotTls(_) => false,
                Dial::Dropped(_) | Dial::NoRoute(_) | Dial::Hung => return None,
            };
            Some((replica.pod.as_ref()?, serves))
        };
        let mut pods: Vec<_> = dialled.iter().filter_map(serves).collect();
        let is_proven = !pods.is_empty();
        if !is_proven {
            let ready = backend.behind(webhook.port)?.into_iter().filter(|it| it.ready);
            pods.extend(
                ready.filter_map(|it| backend.pod_of(it).map(|pod| (pod, declares(pod, it.port)))),
            );
        }
        let with = |wanted| pods.iter().filter(move |(_, serves)| *serves == wanted).map(|it| it.0);
        // One replica that is broken is no stray.
        let workloads: Vec<_> = with(true).filter_map(workload_of).collect();
        if with(false).filter_map(workload_of).any(|it| workloads.contains(&it)) {
            return None;
        }
        let tells_apart = |(key, value): &(&String, &String)| {
            !VOLATILE.iter().any(|part| key.contains(part))
                && pods
                    .iter()
                    .all(|(pod, serves)| *serves == (pod.labels().get(*key) == Some(value)))
        };
        let labels = with(true).next()?.labels().iter().filter(tells_apart);
        let label = labels.min_by_key(|(key, _)| !key.contains("component"))?;
        Some(Self { pods: with(false).collect(), label, is_proven })
            .filter(|it| !it.pods.is_empty())
    }

    pub fn includes(&self, replica: &Replica) -> bool {
        replica
            .pod
            .iter()
            .any(|own| self.pods.iter().any(|it| it.metadata.name == own.metadata.name))
    }
}

fn declares(pod: &Pod, port: u16) -> bool {
    let containers = pod.spec.iter().flat_map(|spec| &spec.containers);
    containers
        .flat_map(|it| it.ports.iter().flatten())
        .any(|it| it.container_port == i32::from(port))
}

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    let (Some(strays), Some(service)) = (&subject.strays, &subject.webhook.service) else { return };
    let fault = "Its Service also selects pods that do not serve it";
    let names = list_some(&Vec::from_iter(strays.pods.iter().map(|pod| pod.name_any())), 5);
    let finding = if strays.is_proven {
        let finding = findings.raise_failure(Id::Unreachable, fault);
        finding.message = format!("{fault}, so some calls fail.");
        finding
            .seen(format!("from the API server, other pods answer as the webhook, but not {names}"))
    } else {
        let finding =
            findings.raise(Id::Unreachable, Severity::Warning, format!("{fault}, it seems."));
        finding
            .caused_by(service)
            .seen(format!("other pods declare the target port, but not {names}"))
    };
    let (key, value) = strays.label;
    let patch = json_argument(&json!({"spec": {"selector": {key: value}}}));
    finding
        .seen(format!("only the others have the label {key}={value}"))
        .advise("Narrow the Service's selector:")
        .run(format!("{} -p {patch}", subject.commands.on_service("patch", service)));
}
