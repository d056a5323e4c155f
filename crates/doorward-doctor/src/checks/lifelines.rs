//! `intercepts-lifeline`: writes that the cluster needs in order to keep running.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Findings, Subject, list_some};
use crate::facts::Facts;
use crate::matching::{Match, Operation, Request, Resource};
use crate::report::{Finding, Id, Severity};

const KUBELET: &str = "system:node:node";
const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
const SYSTEM_ACCOUNT: &str = "system:serviceaccount:kube-system:controller";

/// From this release on, kube-apiserver sends the reviews to no webhook.
const REVIEWS_EXEMPT_FROM: u32 = 37;
const MATCH_CONDITIONS_FROM: u32 = 28;

/// What networking, DNS and the other parts in kube-system are made of.
const SYSTEM_RESOURCES: [(&str, &str, &str); 12] = [
    ("", "pods", "Pod"),
    ("", "configmaps", "ConfigMap"),
    ("", "secrets", "Secret"),
    ("", "serviceaccounts", "ServiceAccount"),
    ("", "services", "Service"),
    ("", "endpoints", "Endpoints"),
    ("discovery.k8s.io", "endpointslices", "EndpointSlice"),
    ("apps", "daemonsets", "DaemonSet"),
    ("apps", "deployments", "Deployment"),
    ("apps", "replicasets", "ReplicaSet"),
    ("rbac.authorization.k8s.io", "roles", "Role"),
    ("rbac.authorization.k8s.io", "rolebindings", "RoleBinding"),
];

struct Lifeline {
    purpose: &'static str,
    /// Whether a running cluster suffers within minutes, and not only once something restarts.
    is_critical: bool,
    requests: Vec<Request>,
}

fn lifelines(facts: &Facts) -> [Lifeline; 5] {
    let writes = |resource: Resource, namespace: Option<&str>, user: &str| {
        let namespace = namespace.map(|name| facts.namespace(name));
        let request =
            |operation| Request::new(operation, resource.clone(), namespace.clone(), "name", user);
        vec![request(Operation::Update), request(Operation::Create)]
    };
    let leases = |namespace, user| {
        writes(Resource::v1("coordination.k8s.io", "leases", "Lease"), Some(namespace), user)
    };
    let nodes = |name| Resource::v1("", name, "Node").cluster_scoped();
    let mut node_writes = writes(nodes("nodes"), None, KUBELET);
    node_writes.push(Request::new(Operation::Update, nodes("nodes/status"), None, "node", KUBELET));

    let reviews = [
        Resource::v1("authentication.k8s.io", "tokenreviews", "TokenReview"),
        Resource::v1("authorization.k8s.io", "subjectaccessreviews", "SubjectAccessReview"),
    ]
    .into_iter()
    .filter(|_| facts.minor_version().is_none_or(|minor| minor < REVIEWS_EXEMPT_FROM))
    .map(|resource| Request::new(Operation::Create, resource.cluster_scoped(), None, "", KUBELET));

    let system = facts.namespace("kube-system");
    let namespaces = Resource::v1("", "namespaces", "Namespace").cluster_scoped();
    let (name, labels) = (system.name.clone(), system.labels.clone());
    let itself = Request::new(Operation::Update, namespaces, Some(system), &name, SYSTEM_ACCOUNT);
    let parts = SYSTEM_RESOURCES.iter().flat_map(|(group, name, kind)| {
        writes(Resource::v1(group, name, kind), Some("kube-system"), SYSTEM_ACCOUNT)
    });
    let repairs = parts.chain([itself.with_labels(labels)]).collect();
    let lifeline = |purpose, is_critical, requests| Lifeline { purpose, is_critical, requests };
    [
        lifeline("leader election", true, leases("kube-system", CONTROLLER_MANAGER)),
        lifeline("node heartbeats", true, leases("kube-node-lease", KUBELET)),
        lifeline("node registration and status", true, node_writes),
        lifeline("delegated authentication and authorization", true, reviews.collect()),
        lifeline("repairs to kube-system", false, repairs),
    ]
}

pub fn check(subject: &Subject<'_>, findings: &mut Findings<'_>) {
    let mut cluster_scoped = BTreeSet::new();
    for Lifeline { purpose, is_critical, requests } in lifelines(subject.facts) {
        let with =
            |certainty| requests.iter().filter(move |r| subject.webhook.matches(r) == certainty);
        let matched: Vec<_> = with(Match::Yes).collect();
        if matched.is_empty() {
            if let Some(request) = with(Match::Maybe).next() {
                let unknown = "labels, contents or permissions that are not known";
                let reason = format!("whether it matches {request} depends on {unknown}");
                findings.skip("lifelines", reason);
            }
            continue;
        }
        let (severity, message) = impact(subject.webhook.fails_closed, is_critical);
        let names: Vec<_> = matched.iter().map(ToString::to_string).collect();
        let finding = findings.raise(Id::InterceptsLifeline, severity, message);
        finding.seen(format!("{purpose}: it matches {}", list_some(&names, 3)));
        for Request { namespace, resource, .. } in matched {
            if let Some(namespace) = namespace {
                findings.exemptions.insert((Id::InterceptsLifeline, namespace.name.clone()));
            } else {
                cluster_scoped.insert(resource.name.trim_end_matches("/status").to_owned());
            }
        }
    }
    if let Some(finding) = findings.by_id.get_mut(&Id::InterceptsLifeline)
        && !cluster_scoped.is_empty()
    {
        exempt_resources(subject, &Vec::from_iter(cluster_scoped), finding);
    }
}

fn impact(fails_closed: bool, is_critical: bool) -> (Severity, &'static str) {
    match (fails_closed, is_critical) {
        (true, true) => {
            (Severity::Error, "While it is down, writes that keep the cluster alive fail.")
        }
        (true, false) => (Severity::Warning, "While it is down, kube-system cannot be repaired."),
        (false, _) => (
            Severity::Warning,
            "While it hangs, writes that the cluster needs wait for it, and those with a short \
             deadline fail despite Ignore.",
        ),
    }
}

fn exempt_resources(subject: &Subject<'_>, resources: &[String], finding: &mut Finding) {
    let names = resources.join(", ");
    finding.advise(format!("No namespaceSelector exempts {names}. Leave them out:"));
    let expression = format!("!(request.resource.resource in {})", json!(resources));
    let condition = json!({"name": "not-lifelines", "expression": expression});
    finding.run(match subject.facts.minor_version() {
        Some(..MATCH_CONDITIONS_FROM) => subject.commands.on_configuration("edit"),
        _ if subject.webhook.conditions.is_empty() => {
            subject.commands.set("matchConditions", json!([condition]))
        }
        _ => subject.commands.set("matchConditions/-", condition),
    });
}
