//! Policies and objects that several scenarios use.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{Client, POLICIES};

/// A rule for one resource at `v1`, or in every version if the group is `*`.
pub fn rule(group: &str, resource: &str, operations: &[&str]) -> Value {
    let version = if group == "*" { "*" } else { "v1" };
    json!({"apiGroups": [group], "apiVersions": [version], "operations": operations, "resources": [resource]})
}

/// An `AdmissionPolicy` on ConfigMaps, unless `spec` says otherwise.
pub fn policy(name: &str, mut spec: Value) -> Value {
    let rules = json!({"resourceRules": [rule("", "configmaps", &["CREATE", "UPDATE"])]});
    spec.as_object_mut().map(|spec| spec.entry("matchConstraints").or_insert(rules));
    json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": name}, "spec": spec})
}

/// An `AdmissionException`, with a reason unless `spec` has one.
pub fn exception(name: &str, mut spec: Value) -> Value {
    spec.as_object_mut().map(|spec| spec.entry("reason").or_insert("a test".into()));
    json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionException", "metadata": {"name": name}, "spec": spec})
}

/// An `AdmissionLibrary`. Each function is its name, its parameters and its expression.
pub fn library(name: &str, functions: &[(&str, &[&str], &str)]) -> Value {
    let functions = functions.iter().map(|(name, parameters, expression)| json!({"name": name, "parameters": parameters, "expression": expression}));
    let spec = json!({"functions": Value::from_iter(functions)});
    json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionLibrary", "metadata": {"name": name}, "spec": spec})
}

/// A ValidatingAdmissionPolicy, and a binding that denies by it.
pub fn kubernetes_policy(name: &str, spec: Value, param_ref: Value) -> [Value; 2] {
    let binding = json!({"policyName": name, "validationActions": ["Deny"], "paramRef": param_ref});
    [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", binding)].map(|(kind, spec)| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    })
}

/// The validations that refuse a label.
pub fn forbidding(label: &str) -> Value {
    let expression =
        format!("!has(object.metadata.labels) || !('{label}' in object.metadata.labels)");
    json!([{"expression": expression, "message": format!("no {label} here")}])
}

/// A policy that refuses ConfigMaps that are labelled with its name.
pub fn forbid(name: &str, placement: &str) -> Value {
    policy(name, json!({"placement": placement, "validations": forbidding(name)}))
}

/// A policy that refuses every request there is.
pub fn deny_all(name: &str, placement: &str, include_lifelines: bool) -> Value {
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule("*", "*/*", &["*"])]},
        "placement": placement,
        "includeLifelines": include_lifelines,
        "validations": [{"expression": "false", "message": "nothing is allowed"}],
    });
    policy(name, spec)
}

/// A `List` of the objects, as JSON.
pub fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// An object with a name and one label.
pub fn labelled(name: &str, label: &str) -> Value {
    json!({"metadata": {"name": name, "labels": {label: "yes"}}})
}

/// A RoleBinding of a ClusterRole to a user.
pub fn binding(user: &str, cluster_role: &str) -> Value {
    json!({
        "metadata": {"name": user},
        "subjects": [{"kind": "User", "name": user}],
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": cluster_role},
    })
}

/// A selector for one namespace.
pub fn in_namespace(name: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": name}})
}

/// The part of `matchConstraints` that selects the namespaces of some tenants, by the label `tenant`.
pub fn for_tenants<'t>(tenants: impl IntoIterator<Item = &'t str>) -> Value {
    let term = json!({"key": "tenant", "operator": "In", "values": Vec::from_iter(tenants)});
    json!({"namespaceSelector": {"matchExpressions": [term]}})
}

/// A mutation by JSON Patch.
pub fn json_patch(expression: &str) -> Value {
    json!({"patchType": "JSONPatch", "jsonPatch": {"expression": expression}})
}

/// A mutation by apply configuration.
pub fn apply_configuration(expression: &str) -> Value {
    json!({"patchType": "ApplyConfiguration", "applyConfiguration": {"expression": expression}})
}

/// The smallest valid pod.
pub fn pod(name: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"containers": [{"name": "main", "image": "main"}]}})
}

/// An Ingress for one host.
pub fn ingress(name: &str, host: &str) -> Value {
    json!({"metadata": {"name": name}, "spec": {"rules": [{"host": host}]}})
}

/// The patch of a Deployment's status with which its controller ends a rollout.
pub fn rolled_out(deployment: &Value) -> Value {
    let count = deployment.pointer("/spec/replicas");
    json!({"status": {
        "observedGeneration": deployment.pointer("/metadata/generation"),
        "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
        "conditions": [
            {"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"},
            {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"},
        ],
    }})
}

/// Makes every kind of request that a cluster needs to stay up, and fails if one is refused.
pub async fn use_lifelines(client: &Client) -> Result<()> {
    let named = labelled("lifeline", "any");
    let event =
        json!({"metadata": {"name": "lifeline"}, "involvedObject": {"namespace": "default"}});
    let access =
        json!({"spec": {"user": "a", "resourceAttributes": {"verb": "get", "resource": "pods"}}});
    for (path, object) in [
        ("/apis/coordination.k8s.io/v1/namespaces/default/leases", &named),
        ("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", &named),
        ("/api/v1/nodes", &named),
        ("/api/v1/namespaces/default/events", &event),
        ("/api/v1/namespaces/kube-system/pods", &pod("network-plugin")),
        ("/api/v1/namespaces/doorward/pods", &pod("replacement")),
        ("/apis/authentication.k8s.io/v1/tokenreviews", &json!({"spec": {"token": "a"}})),
        ("/apis/authorization.k8s.io/v1/subjectaccessreviews", &access),
        (POLICIES, &forbid("repair", "Auto")),
    ] {
        client.post(&format!("{path}?dryRun=All"), object).await?.admitted().context(path)?;
    }
    let relabel = labelled("kube-system", "any");
    client.patch("/api/v1/namespaces/kube-system?dryRun=All", &relabel).await?.admitted().map(drop)
}
