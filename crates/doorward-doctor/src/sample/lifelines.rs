//! The writes that a cluster needs in order to keep running.

use serde_json::json;

use super::NAME;
use super::objects::{self, as_registered};
use crate::facts::Facts;
use crate::matching::{KnownLabels, Labels};
use crate::report::Activity;
use crate::request::{API_SERVER, KUBELET, Operation, Request, Resource};

const CONTROLLER_MANAGER: &str = "system:kube-controller-manager";
const SYSTEM_ACCOUNT: &str = "system:serviceaccount:kube-system:controller";

/// From this release on, kube-apiserver sends the reviews to no webhook.
const REVIEWS_EXEMPT_FROM: u32 = 37;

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

#[derive(Clone)]
pub struct Lifeline {
    pub activity: Activity,
    pub purpose: &'static str,
    pub requests: Vec<Request>,
}

impl Lifeline {
    /// Whether a cluster suffers without it, and not only once something else is broken.
    pub fn is_critical(&self) -> bool {
        self.activity != Activity::KubeSystem
    }
}

pub struct Lifelines {
    /// All of them, to see what a webhook matches.
    pub matched: Vec<Lifeline>,
    /// Those whose objects are real enough to be judged too.
    pub judged: Vec<Lifeline>,
}

impl Lifelines {
    pub fn of(facts: &Facts) -> Self {
        let matched = Vec::from(lifelines(facts));
        Self { judged: judged(facts, matched.clone()), matched }
    }
}

fn lifelines(facts: &Facts) -> [Lifeline; 6] {
    let writes = |resource: Resource, namespace: Option<&str>, name: &str, user: &str| {
        let namespace = namespace.map(|name| facts.namespace(name));
        let request =
            |operation| Request::new(operation, resource.clone(), namespace.clone(), name, user);
        vec![request(Operation::Update), request(Operation::Create)]
    };
    let leases = |namespace, name, user| {
        let resource = Resource::v1("coordination.k8s.io", "leases", "Lease");
        let spec = json!({"spec": {"holderIdentity": name, "leaseDurationSeconds": 40}});
        let writes = writes(resource, Some(namespace), name, user);
        writes.into_iter().map(|request| request.with(spec.clone())).collect()
    };
    let nodes = |name| Resource::v1("", name, "Node").cluster_scoped();
    let mut node_writes = writes(nodes("nodes"), None, "node", KUBELET);
    node_writes.push(Request::new(Operation::Update, nodes("nodes/status"), None, "node", KUBELET));
    let node_writes = node_writes.into_iter().map(as_registered).collect();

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
        writes(Resource::v1(group, name, kind), Some("kube-system"), "name", SYSTEM_ACCOUNT)
    });
    let repairs = parts.chain([itself.with_labels(labels)]).collect();
    let leaders = leases("kube-system", "kube-controller-manager", CONTROLLER_MANAGER);
    [
        (Activity::ApiServerStart, "the API server's start and upgrade", own_writes(facts)),
        (Activity::LeaderElection, "leader election", leaders),
        (Activity::NodeHeartbeats, "node heartbeats", leases("kube-node-lease", "node", KUBELET)),
        (Activity::NodeRegistration, "node registration and status", node_writes),
        (Activity::Authentication, "delegated authentication and authorization", reviews.collect()),
        (Activity::KubeSystem, "repairs to kube-system", repairs),
    ]
    .map(|(activity, purpose, requests)| Lifeline { activity, purpose, requests })
}

/// An API server exits if it cannot write its default roles, and is no endpoint until it has said so.
fn own_writes(facts: &Facts) -> Vec<Request> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    const ROLE: &str = "system:controller:example-controller";
    let labelled = |request: Request, key: &str, value: &str| {
        request.with_labels(KnownLabels::exactly(Labels::from([(key.into(), value.into())])))
    };
    let rules =
        json!({"rules": [{"apiGroups": [""], "resources": ["events"], "verbs": ["create"]}]});
    let binding = json!({
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": ROLE},
        "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": "example-controller"}],
    });
    let roles = [
        ("clusterroles", "ClusterRole", rules),
        ("clusterrolebindings", "ClusterRoleBinding", binding),
    ];
    let roles = roles.into_iter().flat_map(|(name, kind, fields)| {
        [Operation::Create, Operation::Update].map(|operation| {
            let resource = Resource::v1(RBAC, name, kind).cluster_scoped();
            let request = Request::new(operation, resource, None, ROLE, API_SERVER);
            labelled(request.with(fields.clone()), "kubernetes.io/bootstrapping", "rbac-defaults")
        })
    });
    let endpoints = [
        (
            Resource::v1("", "endpoints", "Endpoints"),
            "endpointslice.kubernetes.io/skip-mirror",
            "true",
        ),
        (
            Resource::v1("discovery.k8s.io", "endpointslices", "EndpointSlice"),
            "kubernetes.io/service-name",
            "kubernetes",
        ),
    ];
    let endpoints = endpoints.map(|(resource, key, value)| {
        let default = Some(facts.namespace("default"));
        labelled(
            Request::new(Operation::Update, resource, default, "kubernetes", API_SERVER),
            key,
            value,
        )
    });
    roles.chain(endpoints).collect()
}

fn judged(facts: &Facts, mut all: Vec<Lifeline>) -> Vec<Lifeline> {
    all.retain(|it| it.activity != Activity::Authentication);
    for lifeline in all.iter_mut().filter(|it| it.activity == Activity::KubeSystem) {
        let namespace = Some(facts.namespace("kube-system"));
        let pod =
            Request::new(Operation::Create, Resource::pods(), namespace, NAME, SYSTEM_ACCOUNT);
        lifeline.requests = vec![objects::with_body(pod)];
    }
    all
}
