//! Valid objects of the common kinds, with the defaults that a webhook may rely on.

use serde_json::{Value, json};

use super::NAME;
use crate::matching::{KnownLabels, Namespace};
use crate::request::{Request, Resource, defaulted, merge};

/// Where the image of a probe pod is said to come from.
pub const REGISTRY: &str = "registry.invalid";
/// The name of a probe pod's container.
pub const CONTAINER: &str = "doorward-app";

/// The kinds that [`body`] knows, by group and resource, the most useful for a probe first.
pub const WELL_KNOWN: [(&str, &str); 15] = [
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
    ("batch", "cronjobs"),
    ("autoscaling", "horizontalpodautoscalers"),
    ("", "persistentvolumeclaims"),
    ("", "serviceaccounts"),
    ("", "secrets"),
];

pub fn is_well_known(resource: &Resource) -> bool {
    matches!(&*resource.version, "v1" | "v2")
        && WELL_KNOWN.contains(&(&resource.group, resource.split().0))
}

/// The request with a valid object, if its kind is well known.
pub(super) fn with_body(request: Request) -> Request {
    if !is_well_known(&request.resource) {
        return request;
    }
    let body = body(&request);
    let request = request.with(body);
    Request { object: defaulted(request.object), ..request }
}

/// What the request's object needs besides its kind and metadata.
fn body(request: &Request) -> Value {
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
        "cronjobs" => {
            merge(&mut pod, json!({"restartPolicy": "Never"}));
            json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": {"template": template(pod)}}})
        }
        "horizontalpodautoscalers" => json!({
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": NAME},
            "maxReplicas": 2,
        }),
        "persistentvolumeclaims" => {
            json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
        }
        "serviceaccounts" | "secrets" => return json!({}),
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
            "name": CONTAINER, "image": format!("{REGISTRY}/{NAME}:1"),
            "imagePullPolicy": "IfNotPresent", "resources": {},
            "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
        }],
        "dnsPolicy": "ClusterFirst", "restartPolicy": "Always", "schedulerName": "default-scheduler",
        "securityContext": {}, "terminationGracePeriodSeconds": 30,
    });
    // Pod Security would refuse the dry run before any validating webhook saw it.
    if request.namespace.as_ref().and_then(Namespace::pod_security) == Some("restricted") {
        merge(&mut spec, restricted());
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

/// What Pod Security's restricted level asks of a pod's spec.
pub(super) fn restricted() -> Value {
    let context = json!({
        "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"},
    });
    json!({"containers": [{"securityContext": context}]})
}

/// The request's object with more of what users write. It stays valid, so that no webhook has a reason
/// to refuse it, or to leave it alone.
pub fn user_items(request: &Request) -> Value {
    let entries = json!({"doorward-key": "doorward-value"});
    let metadata = json!({"labels": entries, "annotations": entries});
    let probe = json!({
        "grpc": {"port": 9090, "service": "doorward-health"},
        "failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1,
    });
    let container = json!({
        "env": [{"name": "doorward_variable", "value": "doorward-value"}],
        "volumeMounts": [{"name": "doorward-volume", "mountPath": "/data"}],
        "livenessProbe": probe, "readinessProbe": probe,
    });
    let mut object = request.object.clone();
    merge(&mut object, json!({"metadata": metadata}));
    let pod = match &*request.resource.kind {
        _ if !is_well_known(&request.resource) => None,
        "Pod" => Some(&mut object),
        _ => object.pointer_mut("/spec/template"),
    };
    if let Some(pod) = pod {
        let mut sidecar = pod.pointer("/spec/containers/0").cloned().unwrap_or_default();
        merge(&mut sidecar, json!({"name": "doorward-init", "restartPolicy": "Always"}));
        let spec = json!({
            "containers": [container], "initContainers": [sidecar],
            "volumes": [{"name": "doorward-volume", "emptyDir": {}}],
            "imagePullSecrets": [{"name": "doorward-registry"}],
            "nodeSelector": entries, "tolerations": [{"key": "doorward-key", "operator": "Exists"}],
        });
        merge(pod, json!({"metadata": metadata, "spec": spec}));
    }
    object
}

/// A request about a Node, with the metadata that every kubelet gives one.
pub fn as_registered(request: Request) -> Request {
    let name = request.name().unwrap_or_default().to_owned();
    let own = [("hostname", &*name), ("os", "linux"), ("arch", "amd64")];
    let mut labels = request.labels.labels.clone();
    for (key, value) in own {
        labels.entry(format!("kubernetes.io/{key}")).or_insert_with(|| value.to_owned());
    }
    let annotations = json!({"volumes.kubernetes.io/controller-managed-attach-detach": "true"});
    request
        .with_labels(KnownLabels::exactly(labels))
        .with(json!({"metadata": {"annotations": annotations}}))
}
