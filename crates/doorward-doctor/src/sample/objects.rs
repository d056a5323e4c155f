//! Valid objects of the common kinds, with the defaults that a webhook may rely on.

use serde_json::{Value, json};

use super::NAME;
use crate::matching::{Operation, Request, Resource, merge};

/// The kinds that [`body`] knows, by group and resource, the most useful for a probe first.
pub const WELL_KNOWN: [(&str, &str); 10] = [
    ("", "pods"),
    ("apps", "deployments"),
    ("", "services"),
    ("", "configmaps"),
    ("", "namespaces"),
    ("apps", "statefulsets"),
    ("apps", "daemonsets"),
    ("apps", "replicasets"),
    ("batch", "jobs"),
    ("networking.k8s.io", "ingresses"),
];

pub fn is_well_known(resource: &Resource) -> bool {
    resource.version == "v1" && WELL_KNOWN.iter().any(|(group, name)| resource.is(group, name))
}

/// What the request's object needs besides its kind and metadata.
pub(super) fn body(request: &Request) -> Value {
    if !is_well_known(&request.resource) {
        return json!({});
    }
    let mut pod = pod_spec(request);
    let template = |spec| json!({"metadata": {"labels": {"app": NAME}}, "spec": spec});
    let workload = |spec, mut more: Value| {
        let selector = json!({"matchLabels": {"app": NAME}});
        merge(&mut more, json!({"selector": selector, "template": template(spec)}));
        more
    };
    let spec = match &*request.resource.name {
        "pods" => {
            merge(&mut pod, admitted_pod_defaults());
            pod
        }
        "deployments" => workload(pod, json!({"replicas": 1, "strategy": {"type": "Recreate"}})),
        "statefulsets" => {
            workload(pod, json!({"replicas": 1, "updateStrategy": {"type": "OnDelete"}}))
        }
        "daemonsets" => workload(pod, json!({"updateStrategy": {"type": "OnDelete"}})),
        "replicasets" => workload(pod, json!({"replicas": 1})),
        "jobs" => {
            merge(&mut pod, json!({"restartPolicy": "Never"}));
            json!({"completions": 1, "parallelism": 1, "backoffLimit": 6, "template": template(pod)})
        }
        "services" => json!({
            "type": "ClusterIP", "sessionAffinity": "None", "selector": {"app": NAME},
            "ports": [{"name": "http", "port": 80, "targetPort": 80, "protocol": "TCP"}],
        }),
        "ingresses" => {
            json!({"defaultBackend": {"service": {"name": NAME, "port": {"number": 80}}}})
        }
        "configmaps" => return json!({"data": {"key": "doorward-value"}}),
        _ => json!({}),
    };
    json!({"spec": spec, "status": {}})
}

fn pod_spec(request: &Request) -> Value {
    let mut spec = json!({
        "containers": [{
            "name": "doorward-app", "image": "registry.invalid/doorward-doctor:1",
            "imagePullPolicy": "IfNotPresent", "resources": {},
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        }],
        "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
        "securityContext": {}, "terminationGracePeriodSeconds": 30,
    });
    // Pod Security would refuse the dry run before any validating webhook saw it.
    let labels = request.namespace.as_ref().map(|namespace| &namespace.labels.labels);
    let level = labels.and_then(|labels| labels.get("pod-security.kubernetes.io/enforce"));
    if level.is_some_and(|level| level == "restricted") {
        let context = json!({
            "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
            "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"},
        });
        merge(&mut spec, json!({"containers": [{"securityContext": context}]}));
    }
    spec
}

/// What the built-in admission plugins add before any webhook is called.
fn admitted_pod_defaults() -> Value {
    let tolerations = ["not-ready", "unreachable"].map(|taint| {
        json!({
            "key": format!("node.kubernetes.io/{taint}"), "operator": "Exists",
            "effect": "NoExecute", "tolerationSeconds": 300,
        })
    });
    json!({"enableServiceLinks": true, "serviceAccountName": "default", "tolerations": tolerations})
}

/// The update by which a controller removes a terminating object's last finalizer.
pub fn finalizer_removal(request: &Request) -> Request {
    let mut object = request.object.clone();
    merge(&mut object, json!({"metadata": {"deletionTimestamp": "2020-01-01T00:00:00Z"}}));
    let mut old = object.clone();
    merge(&mut old, json!({"metadata": {"finalizers": ["batch.kubernetes.io/job-tracking"]}}));
    Request { operation: Operation::Update, object, old_object: Some(old), ..request.clone() }
}
