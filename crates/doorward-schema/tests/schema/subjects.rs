//! The kinds that generated cases are drawn for. `doorward_testbed::template` explains the templates.

use serde_json::{Value, json};

pub struct Subject {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub template: Value,
    /// What an object needs in order to be valid, and a configuration could not set.
    pub complete: fn(&mut Value),
}

impl Subject {
    /// The path of the group's version, which is `v1` for all of them.
    pub fn api(&self) -> String {
        if self.group.is_empty() { "/api/v1".into() } else { format!("/apis/{}/v1", self.group) }
    }
}

pub fn all() -> [Subject; 4] {
    let subject = |group, kind, plural, spec: Value, complete| {
        let template = json!({"!metadata": metadata(), "!spec": spec});
        Subject { group, kind, plural, template, complete }
    };
    [
        subject("", "Pod", "pods", pod_spec(), |_| {}),
        subject("apps", "Deployment", "deployments", deployment_spec(), |object| {
            object["spec"]["selector"] = json!({"matchLabels": {"app": "web"}});
            object["spec"]["template"]["metadata"]["labels"]["app"] = "web".into();
        }),
        // A headless service gets no address, which would differ between dry runs.
        subject("", "Service", "services", service_spec(), |object| {
            object["spec"]["clusterIP"] = "None".into();
        }),
        subject("example.com", "Widget", "widgets", widget_spec(), |_| {}),
    ]
}

fn word() -> Value {
    json!({"$one": ["one", "two", "three"]})
}

fn words() -> Value {
    json!({"a": word(), "b": word(), "c": word()})
}

fn named(names: &str, each: Value) -> Value {
    json!({"$some": names.split(' ').map(|name| json!({"!name": name})).collect::<Vec<_>>(), "$each": each})
}

fn metadata() -> Value {
    json!({
        "labels": words(),
        "annotations": words(),
        "finalizers": {"$some": ["x.io/a", "x.io/b", "x.io/c", "x.io/d", "x.io/e"]},
        "~ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "1"}],
    })
}

fn pod_spec() -> Value {
    let container = json!({
        "!image": {"$one": ["app:1", "app:latest"]},
        "~args": {"$some": ["-a", "-b"]},
        "tty": {"$one": [true, false]},
        "env": named("A B C D", json!({"value": {"$one": ["", "1", "2"]}})),
        "ports": {"$some": [
            {"!containerPort": 80, "protocol": "TCP"},
            {"!containerPort": 80, "!protocol": "UDP"},
            {"!containerPort": 443, "protocol": "TCP"},
        ]},
        "resources": {"requests": {"cpu": {"$one": ["100m", 1, 0.5]}, "memory": "1Gi"}},
        "readinessProbe": {"!httpGet": {"!port": {"$one": [80, "http"]}, "path": "/ready"}},
        "securityContext": {"runAsUser": {"$one": [0, 1000]}, "capabilities": {"~drop": ["ALL"]}},
    });
    json!({
        "!containers": named("a b c d", container),
        "volumes": named("v w x y z", json!({"!emptyDir": {"medium": "Memory"}})),
        "imagePullSecrets": {"$one": [[], [], [], [], [], [], [], {"$some": [{"!name": "registry"}]}]},
        "hostAliases": {"$some": [{"!ip": "10.0.0.1"}, {"!ip": "10.0.0.2"}], "$each": {"~hostnames": ["h"]}},
        "~nodeSelector": words(),
        "hostname": word(),
        "terminationGracePeriodSeconds": {"$one": [0, 5]},
    })
}

fn deployment_spec() -> Value {
    json!({
        "replicas": {"$one": [0, 3]},
        "strategy": {"rollingUpdate": {"maxSurge": {"$one": [1, "50%"]}}},
        "!template": {"metadata": {"labels": words()}, "!spec": pod_spec()},
    })
}

fn service_spec() -> Value {
    json!({
        "ports": {
            "$some": [
                {"!name": "http", "!port": 80, "protocol": "TCP"},
                {"!name": "quic", "!port": 80, "!protocol": "UDP"},
                {"!name": "https", "!port": 443, "protocol": "TCP"},
                {"!name": "dns", "!port": 53, "!protocol": "UDP"},
            ],
            "$each": {"targetPort": {"$one": [8080, "web"]}, "appProtocol": word()},
        },
        "~selector": words(),
        "~externalIPs": ["192.0.2.1"],
        "publishNotReadyAddresses": {"$one": [true, false]},
    })
}

fn widget_spec() -> Value {
    let letters = json!({"$some": ["a", "b", "c", "d", "e", "f", "g"]});
    let anything =
        json!({"$one": [1, "text", letters, words(), {"deep": words(), "list": letters}]});
    json!({
        "size": {"$one": [1, 9_007_199_254_740_993_i64]},
        "ratio": {"$one": [2, 0.5]},
        "port": {"$one": [80, "http"]},
        "tags": letters,
        "numbers": {"$some": [1, 2, 3, 4]},
        "~plain": letters,
        "routes": {
            "$some": [{"!host": "a", "port": 80}, {"!host": "a", "!port": 443}, {"!host": "b", "port": 80}, {"!host": "c"}],
            "$each": {"weight": {"$one": [1, 2]}, "tags": letters},
        },
        "options": words(),
        "~frozen": words(),
        "~point": {"x": 1, "z": 2},
        "listsByName": {"a": letters, "b": letters},
        "pointsByName": {"a": {"x": 1, "z": 2}},
        "any": {"$one": [1, "text", words(), {"a": anything}]},
        "free": {"a": anything, "b": anything},
        "partly": {"known": {"tags": letters, "extra": anything}, "extra": anything},
        "embedded": {"!apiVersion": "v1", "!kind": "Thing", "metadata": metadata(), "data": anything},
    })
}

/// A kind with every type of list and map.
pub fn widget_crd() -> Value {
    let (string, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let plain = json!({"type": "array", "items": string});
    let set =
        |items: &Value| json!({"type": "array", "items": items, "x-kubernetes-list-type": "set"});
    let map = |values: &Value| json!({"type": "object", "additionalProperties": values});
    let object = |properties: Value| json!({"type": "object", "properties": properties});
    let with = |mut schema: Value, key: &str, value: Value| {
        schema[key] = value;
        schema
    };
    let atomic = |schema| with(schema, "x-kubernetes-map-type", "atomic".into());
    let preserving = |schema| with(schema, "x-kubernetes-preserve-unknown-fields", true.into());
    let point = atomic(object(json!({"x": integer, "z": integer})));
    let route = object(json!({
        "host": string, "port": {"type": "integer", "default": 80}, "weight": integer, "tags": set(&string),
    }));
    let spec = object(json!({
        "size": integer,
        "ratio": {"type": "number"},
        "port": {"x-kubernetes-int-or-string": true},
        "tags": set(&string),
        "numbers": set(&integer),
        "plain": plain,
        "routes": {
            "type": "array",
            "items": with(route, "required", json!(["host"])),
            "x-kubernetes-list-type": "map",
            "x-kubernetes-list-map-keys": ["port", "host"],
        },
        "options": map(&string),
        "frozen": atomic(map(&string)),
        "point": point,
        "listsByName": map(&plain),
        "pointsByName": map(&point),
        "any": preserving(json!({})),
        "free": preserving(json!({"type": "object"})),
        "partly": preserving(object(json!({"known": object(json!({"tags": set(&string)}))}))),
        "embedded": preserving(json!({"type": "object", "x-kubernetes-embedded-resource": true})),
    }));
    let version = |name: &str, served: bool| {
        json!({
            "name": name, "served": served, "storage": name == "v1",
            "schema": {"openAPIV3Schema": object(json!({"spec": spec}))},
            "subresources": {
                "status": {},
                "scale": {"specReplicasPath": ".spec.size", "statusReplicasPath": ".status.size"},
            },
        })
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "widgets.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [version("v1", true), version("v2", true), version("v1alpha1", false)],
        },
    })
}
