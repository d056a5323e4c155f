//! `blocks-own-pods` and `blocks-each-other`: outages that cannot end by themselves.

use std::collections::{BTreeMap, VecDeque};

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use super::{Findings, Subject};
use crate::facts::{Backend, Facts};
use crate::matching::{KnownLabels, Match, Operation, Request, Resource};
use crate::report::{Id, Severity};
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

/// Which Services each webhook would keep from starting.
pub struct BlastRadius<'a>(Vec<BlockedService<'a>>);

impl<'a> BlastRadius<'a> {
    pub fn find(facts: &'a Facts) -> Self {
        let mut blocked = Vec::new();
        for (service, backend) in &facts.services {
            let Ok(Some(backend)) = backend else { continue };
            let requests = pod_startup_requests(facts, service, backend);
            blocked.extend(facts.webhooks.iter().enumerate().filter_map(|(index, webhook)| {
                let own_service = webhook.service.as_ref().filter(|_| webhook.fails_closed)?;
                let matches =
                    requests.iter().rev().map(|request| (webhook.matches(request), request));
                let (certainty, request) = matches.max_by_key(|&(certainty, _)| certainty)?;
                let request = (certainty != Match::No).then(|| request.clone())?;
                Some(BlockedService { index, webhook, own_service, service, request, certainty })
            }));
        }
        Self(blocked)
    }

    pub fn check(&self, subject: &Subject<'_>, findings: &mut Findings<'_>) {
        for blocked in self.0.iter().filter(|blocked| blocked.index == subject.index) {
            let service = blocked.service;
            let (id, fault) = if service == blocked.own_service {
                (Id::BlocksOwnPods, "Its own pods need its approval to start")
            } else {
                (Id::BlocksEachOther, "It and other webhooks approve each other's pods")
            };
            if let Some(cycle) = self.cycle_through(blocked, Match::Yes) {
                let message = format!("{fault}, so once all are down none can come back.");
                findings
                    .raise(id, Severity::Error, message)
                    .seen_all(cycle.into_iter().map(describe));
                findings.exemptions.insert((id, service.namespace.clone()));
            } else if self.cycle_through(blocked, Match::Maybe).is_some() {
                let unknown = "labels or permissions that are not known";
                findings.skip("deadlocks", format!("the start of {service} depends on {unknown}"));
            }
        }
    }

    /// The shortest chain by which the blocked Service in turn blocks the webhook's own.
    fn cycle_through<'s>(
        &'s self,
        start: &'s BlockedService<'a>,
        certainty: Match,
    ) -> Option<Vec<&'s BlockedService<'a>>> {
        let mut paths = BTreeMap::from([(start.service, vec![start])]);
        let mut queue =
            VecDeque::from_iter((start.certainty >= certainty).then_some(start.service));
        while let Some(service) = queue.pop_front() {
            let path = paths.get(service)?.clone();
            if service == start.own_service {
                return Some(path);
            }
            let blocked = self.0.iter().filter(|blocked| blocked.own_service == service);
            for next in blocked.filter(|blocked| blocked.certainty >= certainty) {
                paths.entry(next.service).or_insert_with(|| {
                    queue.push_back(next.service);
                    [&*path, &[next]].concat()
                });
            }
        }
        None
    }
}

fn describe(BlockedService { webhook, request, service, .. }: &BlockedService<'_>) -> String {
    format!("the pods of Service {service} need {request}, on which {webhook} fails closed")
}

/// The writes without which no pod of the Service becomes ready.
fn pod_startup_requests(facts: &Facts, service: &ServiceName, backend: &Backend) -> Vec<Request> {
    let pod = backend.pods.iter().flatten().next();
    let labels = match (pod, &backend.spec.selector) {
        (Some(pod), _) => KnownLabels::exactly(pod.labels().clone()),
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
    vec![
        pod_request(Operation::Create, Resource::pods(), &creator),
        request(Operation::Create, binding, "system:kube-scheduler"),
        pod_request(Operation::Update, Resource::v1("", "pods/status", "Pod"), "system:node:node"),
    ]
}

fn controller_of(pod: Option<&Pod>) -> &'static str {
    let owner = pod.and_then(|pod| pod.owner_references().first());
    match owner.map(|owner| &*owner.kind) {
        Some("DaemonSet") => "daemon-set-controller",
        Some("StatefulSet") => "statefulset-controller",
        _ => "replicaset-controller",
    }
}
