//! `blocks-own-pods` and `blocks-each-other`: outages that cannot end by themselves.

use std::collections::BTreeMap;

use doorward_schema::guess_plural;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::json;

use super::{Findings, Subject};
use crate::facts::{Backend, Facts};
use crate::matching::{KnownLabels, Match};
use crate::references::{Reference, references};
use crate::report::{Id, Impact, Severity};
use crate::request::{KUBELET, Operation, Request, Resource};
use crate::sample::NAME;
use crate::webhook::{ServiceName, Webhook};

/// While the fail-closed `webhook` is down, the pods of `service` cannot start.
struct BlockedService<'a> {
    index: usize,
    webhook: &'a Webhook,
    /// The webhook's own Service.
    own_service: &'a ServiceName,
    service: &'a ServiceName,
    request: Request,
    certainty: Match,
}

/// How many cycles a finding spells out.
const MAX_CYCLES: usize = 3;

/// For each Service, the Services that its webhooks would keep from starting.
pub struct Dependencies<'a>(BTreeMap<&'a ServiceName, Vec<BlockedService<'a>>>);

impl<'a> Dependencies<'a> {
    pub fn find(facts: &'a Facts) -> Self {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (service, backend) in &facts.services {
            let Ok(Some(backend)) = backend else { continue };
            let requests = pod_startup_requests(facts, service, backend);
            let blocked = facts.webhooks.iter().enumerate().filter_map(|(index, webhook)| {
                let own_service = webhook.service.as_ref().filter(|_| webhook.fails_closed)?;
                let matches =
                    requests.iter().rev().map(|request| (webhook.matches(request), request));
                let (certainty, request) = matches.max_by_key(|&(certainty, _)| certainty)?;
                let request = (certainty != Match::No).then(|| request.clone())?;
                Some(BlockedService { index, webhook, own_service, service, request, certainty })
            });
            blocked.for_each(|it| all.entry(it.own_service).or_default().push(it));
        }
        Self(all)
    }

    pub fn check(&self, subject: &Subject<'_>, findings: &mut Findings) {
        let Some(own) = &subject.webhook.service else { return };
        let [certain, possible] = [Match::Yes, Match::Maybe].map(|it| self.paths_to(own, it));
        let mut cycles = 0;
        for blocked in self.0.get(own).into_iter().flatten().filter(|it| it.index == subject.index)
        {
            let service = blocked.service;
            let Some(back) = certain.get(service).filter(|_| blocked.certainty == Match::Yes)
            else {
                if possible.contains_key(service) {
                    let unknown = "labels or permissions that are not known";
                    findings
                        .skip("deadlocks", format!("the start of {service} depends on {unknown}"));
                }
                continue;
            };
            let (id, fault) = if service == own {
                (Id::BlocksOwnPods, "Its own pods need its approval to start")
            } else {
                (Id::BlocksEachOther, "It and other webhooks approve each other's pods")
            };
            let cycle = || [blocked].into_iter().chain(back.iter().copied());
            let is_down = |it: &BlockedService<'_>| {
                subject.facts.backend(it.webhook).is_some_and(|own| !own.has_ready_endpoint())
            };
            let is_first = !findings.has_any(&[id]);
            let message = format!("{fault}, so once all are down none can come back.");
            let finding = findings.raise(id, Severity::Error, message);
            finding.has(if cycle().all(is_down) { Impact::Blocked } else { Impact::AtRisk });
            if is_first {
                // Services that all block each other are one cause, known by the first of them.
                let is_mutual =
                    |it: &&&ServiceName| self.paths_to(it, Match::Yes).contains_key(own);
                let first = certain.keys().find(is_mutual).filter(|_| service != own);
                finding.caused_by(first.copied().unwrap_or(own));
            }
            if is_first || cycles < MAX_CYCLES {
                cycles += 1;
                finding.seen_all(cycle().map(describe));
            }
            findings.exemptions.insert((id, service.namespace.clone()));
        }
        mounted_secrets(subject, findings);
    }

    /// The shortest chain by which each Service blocks `target`. Its own is empty.
    fn paths_to<'s>(
        &'s self,
        target: &'s ServiceName,
        certainty: Match,
    ) -> BTreeMap<&'s ServiceName, Vec<&'s BlockedService<'a>>> {
        let mut paths = BTreeMap::from([(target, Vec::new())]);
        loop {
            let unknown = self.0.iter().filter(|(service, _)| !paths.contains_key(**service));
            let next = unknown.filter_map(|(service, blocked)| {
                let mut links = blocked.iter().filter(|it| it.certainty >= certainty);
                links.find_map(|it| Some((*service, [&[it], &**paths.get(it.service)?].concat())))
            });
            let next: Vec<_> = next.collect();
            if next.is_empty() {
                return paths;
            }
            paths.extend(next);
        }
    }
}

fn describe(BlockedService { webhook, request, service, .. }: &BlockedService<'_>) -> String {
    let need = match (&*request.resource.kind, request.name()) {
        (kind @ ("Secret" | "ConfigMap"), Some(name)) => {
            format!("the {kind} {name}, and so {request}")
        }
        _ => request.to_string(),
    };
    format!("the pods of Service {service} need {need}, on which {webhook} fails closed")
}

/// A Secret that its pods have today may have to be written again, as when a certificate expires.
fn mounted_secrets(subject: &Subject<'_>, findings: &mut Findings) {
    let Subject { facts, webhook, .. } = subject;
    let (Some(service), Some(backend)) = (&webhook.service, facts.backend(webhook)) else { return };
    let mut secrets =
        mounts(facts, service, backend).into_iter().filter(|it| it.resource.kind == "Secret");
    if webhook.fails_closed
        && !findings.has_any(&[Id::BlocksOwnPods])
        && let Some(request) = secrets.find(|it| webhook.matches(it) == Match::Yes)
    {
        let name = request.name().unwrap_or_default();
        let message =
            format!("Its pods need the Secret {name}, which cannot be restored while it is down.");
        findings.raise(Id::BlocksOwnPods, Severity::Warning, message).seen(format!(
            "the pods of Service {service} mount it, and it fails closed on {request}"
        ));
        findings.exemptions.insert((Id::BlocksOwnPods, service.namespace.clone()));
    }
}

/// The creation of each Secret and ConfigMap that the Service's pods cannot start without.
fn mounts(facts: &Facts, service: &ServiceName, backend: &Backend) -> Vec<Request> {
    let of_pods = backend.pods.iter().flatten().map(|pod| &pod.spec);
    let of_templates =
        backend.deployments.iter().filter_map(|it| Some(&it.spec.as_ref()?.template.spec));
    let needed = references(&json!(of_pods.chain(of_templates).next())).into_iter();
    // Kubernetes puts this one in every namespace, and in every pod.
    let needed = needed.filter(|it| it.is_required && it.name != "kube-root-ca.crt");
    let creation = |it: Reference| {
        let resource = Resource::v1("", &guess_plural(it.kind), it.kind);
        let namespace = Some(facts.namespace(&service.namespace));
        Request::new(Operation::Create, resource, namespace, &it.name, NAME)
            .with_labels(KnownLabels { partial: true, ..KnownLabels::default() })
    };
    needed.map(creation).collect()
}

/// Whether a container of the Service has run, so that what it mounts exists.
fn has_started(backend: &Backend) -> bool {
    let statuses = backend
        .pods
        .iter()
        .flatten()
        .filter_map(|it| it.status.as_ref()?.container_statuses.as_ref());
    backend.has_ready_endpoint()
        || statuses
            .flatten()
            .any(|it| it.restart_count > 0 || it.state.iter().any(|it| it.waiting.is_none()))
}

/// The writes without which no pod of the Service becomes ready.
fn pod_startup_requests(facts: &Facts, service: &ServiceName, backend: &Backend) -> Vec<Request> {
    let pod = backend.pods.iter().flatten().next();
    let template =
        backend.deployments.first().and_then(|it| it.spec.as_ref()?.template.metadata.as_ref());
    let labels = match (pod.map(|pod| &pod.metadata).or(template), &backend.spec.selector) {
        (Some(own), _) => KnownLabels::exactly(own.labels.clone().unwrap_or_default()),
        (None, Some(selector)) => KnownLabels { labels: selector.clone(), partial: true },
        (None, None) => return Vec::new(),
    };
    let name = pod.and_then(|pod| pod.metadata.name.as_deref()).unwrap_or(&service.name);
    let request = |operation, resource, user: &str| {
        Request::new(operation, resource, Some(facts.namespace(&service.namespace)), name, user)
    };
    let pod_request = |operation, resource, user: &str| {
        let mut request = request(operation, resource, user).with_labels(labels.clone());
        if let Some(object) = pod.and_then(|pod| serde_json::to_value(pod).ok()) {
            request.object = object;
        }
        request
    };
    let creator = format!("system:serviceaccount:kube-system:{}", controller_of(pod));
    let binding = Resource::v1("", "pods/binding", "Binding");
    let slices = Resource::v1("discovery.k8s.io", "endpointslices", "EndpointSlice");
    let mut requests =
        if has_started(backend) { Vec::new() } else { mounts(facts, service, backend) };
    requests.extend([
        pod_request(Operation::Create, Resource::pods(), &creator),
        request(Operation::Create, binding, "system:kube-scheduler"),
        pod_request(Operation::Update, Resource::v1("", "pods/status", "Pod"), KUBELET),
        request(
            Operation::Update,
            slices,
            "system:serviceaccount:kube-system:endpointslice-controller",
        ),
    ]);
    requests
}

fn controller_of(pod: Option<&Pod>) -> &'static str {
    let owner = pod.and_then(|pod| pod.owner_references().first());
    match owner.map(|owner| &*owner.kind) {
        Some("DaemonSet") => "daemon-set-controller",
        Some("StatefulSet") => "statefulset-controller",
        _ => "replicaset-controller",
    }
}
