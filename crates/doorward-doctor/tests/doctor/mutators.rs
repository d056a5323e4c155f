//! Mutating webhooks, sound and otherwise.

use doorward_json::{Document, diff};
use doorward_testbed::Reply;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};

/// Replies with the difference that `change` makes to the object.
pub fn editing(request: &Value, change: impl Fn(&mut Value)) -> Reply {
    let mut object = request["object"].clone();
    change(&mut object);
    let [old, new] = [&request["object"], &object].map(|each| Document::from_value(each).unwrap());
    Reply::patch(request, &json!(diff(old.root(), new.root())))
}

fn through_pod_type(object: &mut Value) {
    *object = json!(serde_json::from_value::<Pod>(object.take()).unwrap());
}

pub fn forget(value: &mut Value, field: &str) {
    match value {
        Value::Object(fields) => {
            fields.remove(field);
            fields.values_mut().for_each(|value| forget(value, field));
        }
        Value::Array(items) => items.iter_mut().for_each(|item| forget(item, field)),
        _ => {}
    }
}

/// Adds a readiness gate to a pod decoded into a type from before gRPC probes.
pub fn with_old_types(request: &Value) -> Reply {
    editing(request, |pod| {
        through_pod_type(pod);
        forget(pod, "grpc");
        pod["spec"]["readinessGates"] = json!([{"conditionType": "example.com/registered"}]);
    })
}

pub fn with_current_types(request: &Value) -> Reply {
    editing(request, through_pod_type)
}

/// Removes, overwrites and prepends, all on purpose, and only once.
pub fn deliberate(request: &Value) -> Reply {
    editing(request, |pod| {
        let spec = &mut pod["spec"];
        spec.as_object_mut().unwrap().remove("hostNetwork");
        spec["securityContext"] = json!({"runAsNonRoot": true});
        let containers = spec["containers"].as_array_mut().unwrap();
        if containers[0]["name"] != "proxy" {
            containers.insert(0, json!({"name": "proxy", "image": "proxy"}));
        }
    })
}

pub fn always_appending(request: &Value) -> Reply {
    let toleration = json!({"key": "spot", "operator": "Exists"});
    Reply::patch(
        request,
        &json!([{"op": "add", "path": "/spec/tolerations/-", "value": toleration}]),
    )
}

pub fn assuming_annotations(request: &Value) -> Reply {
    Reply::patch(
        request,
        &json!([{"op": "add", "path": "/metadata/annotations/seen", "value": "yes"}]),
    )
}

pub fn annotating(request: &Value) -> Reply {
    editing(request, |object| object["metadata"]["annotations"]["seen"] = json!("yes"))
}

pub fn with_a_wrong_type(request: &Value) -> Reply {
    editing(request, |pod| pod["spec"]["priority"] = json!("high"))
}

/// Counts on what the API server defaults, and on its `replace` adding a missing key.
pub fn relying_on_defaults(request: &Value) -> Reply {
    let patch = json!([
        {"op": "add", "path": "/spec/containers/0/resources/limits", "value": {"cpu": "1"}},
        {"op": "replace", "path": "/spec/securityContext/fsGroup", "value": 7},
    ]);
    Reply::patch(request, &patch)
}

/// Counts on what the Priority plugin sets, which no made-up pod has.
pub fn relying_on_a_plugin(request: &Value) -> Reply {
    let copy =
        json!({"op": "copy", "from": "/spec/preemptionPolicy", "path": "/spec/preemptionPolicy"});
    Reply::patch(request, &json!([copy]))
}

pub fn setting_the_scheduler(request: &Value) -> Reply {
    editing(request, |pod| pod["spec"]["schedulerName"] = json!("batch"))
}

/// Knows only the `size` of a Widget.
pub fn with_an_old_widget(request: &Value) -> Reply {
    editing(request, |widget| widget["spec"] = json!({"size": widget["spec"]["size"]}))
}
