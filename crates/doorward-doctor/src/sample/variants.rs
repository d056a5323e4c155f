//! The other requests in an object's life, as controllers, kubelets and kubectl send them.

use serde_json::{Value, json};

use super::{CONTAINER, NAME, objects};
use crate::matching::{KnownLabels, Namespace};
use crate::request::{KUBELET, Operation, Request, Variant};
use crate::webhook::Webhook;

pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

const UID: &str = "00000000-0000-4000-8000-000000000000";
const TIME: &str = "2020-01-01T00:00:00Z";
const TEMPLATE_HASH: &str = "5d4f8c7b9";

/// `creation` and what follows it, the most ordinary first. `namespaces` are those that `webhook` selects.
pub fn of(creation: &Request, webhook: &Webhook, namespaces: &[Namespace]) -> Vec<Request> {
    let resource = &creation.resource;
    let update = stored(creation);
    let deletion = Request { operation: Operation::Delete, ..update.clone() };
    let mut all = vec![creation.clone(), update.clone()];
    all.extend(resource.subresources.iter().filter_map(|name| subresource(&update, name, webhook)));
    all.sort_by_key(|request| !request.writes_its_object());
    if resource.is("", "namespaces") {
        // A selector can prescribe the name of a real one, which a webhook might then clean up.
        all.extend((creation.name() == Some(NAME)).then_some(deletion));
        return all;
    }
    all.extend([deletion.clone(), Request { variant: Variant::Collection, ..deletion }]);
    // A validating webhook is called once the name has been generated.
    if webhook.mutates() {
        all.push(unnamed(creation.clone(), Variant::Unnamed));
    }
    if resource.is("", "pods") {
        all.extend([of_replica_set(creation, webhook), mirror(creation)]);
        all.extend(restricted(creation, namespaces).into_iter().filter(|_| webhook.mutates()));
    } else if resource.is("apps", "replicasets") {
        all.push(of_deployment(creation));
    }
    all
}

/// An update that changes nothing in the stored object.
fn stored(creation: &Request) -> Request {
    let metadata = json!({
        "uid": UID, "resourceVersion": "1", "generation": 1, "creationTimestamp": TIME,
        "managedFields": [{
            "manager": NAME, "operation": "Update", "apiVersion": creation.resource.api_version(),
            "time": TIME, "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {}},
        }],
    });
    Request { operation: Operation::Update, ..creation.clone() }.with(json!({"metadata": metadata}))
}

/// The update by which a controller removes a terminating object's last finalizer.
pub fn finalizer_removal(creation: &Request) -> Request {
    let update = stored(creation).with(json!({"metadata": {"deletionTimestamp": TIME}}));
    let finalizers = json!({"metadata": {"finalizers": ["batch.kubernetes.io/job-tracking"]}});
    Request { old_object: Some(update.clone().with(finalizers).object), ..update }
}

fn subresource(update: &Request, name: &str, webhook: &Webhook) -> Option<Request> {
    let same = Request { resource: update.resource.subresource(name), ..update.clone() };
    let other = |operation, api_version: &str, kind: &str, fields: Value| {
        let metadata = json!({"name": update.name(), "namespace": update.namespace_name()});
        let mut request = same.about(json!({"apiVersion": api_version, "kind": kind}));
        if operation != Operation::Connect {
            request = request.with(json!({"metadata": metadata}));
        }
        // Such objects seldom have labels, so only a rule that asks for them gets any.
        let mut named = webhook.rules.iter().flat_map(|rule| &rule.resources);
        if operation == Operation::Create && named.any(|it| *it == same.resource.name) {
            request = request.with_labels(update.labels.clone());
        }
        Request { operation, ..request }.with(fields)
    };
    Some(match (update.resource.is("", "pods"), name) {
        (_, "status") => same.with(json!({
            "metadata": {"managedFields": [{"subresource": "status"}]}, "status": {},
        })),
        (_, "scale") => {
            let fields = json!({"spec": {"replicas": 1}, "status": {"replicas": 1}});
            other(Operation::Update, "autoscaling/v1", "Scale", fields)
        }
        (true, "eviction") => other(Operation::Create, "policy/v1", "Eviction", json!({})),
        (true, "binding") => {
            let fields = json!({"target": {"kind": "Node", "name": "node"}});
            let binding = other(Operation::Create, "v1", "Binding", fields);
            Request { user: "system:kube-scheduler".to_owned(), ..binding }
        }
        (true, "exec") => {
            let fields = json!({"container": CONTAINER, "command": ["true"], "stdout": true});
            other(Operation::Connect, "v1", "PodExecOptions", fields)
        }
        (true, "ephemeralcontainers") => {
            let mut debugger = update.object.pointer("/spec/containers/0")?.clone();
            *debugger.get_mut("name")? = json!("doorward-debugger");
            Request { old_object: Some(update.object.clone()), ..same }
                .with(json!({"spec": {"ephemeralContainers": [debugger]}}))
        }
        (true, "resize") => same,
        _ => return None,
    })
}

fn unnamed(mut request: Request, variant: Variant) -> Request {
    if let Some(Value::Object(metadata)) = request.object.get_mut("metadata") {
        metadata.remove("name");
    }
    Request { variant, ..request }.with(json!({"metadata": {"generateName": format!("{NAME}-")}}))
}

fn controlled(creation: &Request, kind: &str, controller: &str) -> Request {
    let owner = json!({
        "apiVersion": "apps/v1", "kind": kind, "name": NAME, "uid": UID,
        "controller": true, "blockOwnerDeletion": true,
    });
    let mut labels = creation.labels.labels.clone();
    labels.insert("pod-template-hash".to_owned(), TEMPLATE_HASH.to_owned());
    let user = format!("system:serviceaccount:kube-system:{controller}-controller");
    Request { variant: Variant::Controlled, user, ..creation.clone() }
        .with_labels(KnownLabels::exactly(labels))
        .with(json!({"metadata": {"ownerReferences": [owner]}}))
}

fn of_replica_set(creation: &Request, webhook: &Webhook) -> Request {
    let pod = unnamed(controlled(creation, "ReplicaSet", "replicaset"), Variant::Controlled);
    if webhook.mutates() {
        return pod;
    }
    pod.with(json!({"metadata": {"name": format!("{NAME}-x7k2p")}}))
}

fn of_deployment(creation: &Request) -> Request {
    let hash = json!({"pod-template-hash": TEMPLATE_HASH});
    controlled(creation, "Deployment", "deployment").with(json!({
        "spec": {"selector": {"matchLabels": hash}, "template": {"metadata": {"labels": hash}}},
    }))
}

/// Like the control plane's own, it is on the host's network, which makes meshes leave it alone.
fn mirror(creation: &Request) -> Request {
    let owner =
        json!({"apiVersion": "v1", "kind": "Node", "name": "node", "uid": UID, "controller": true});
    let annotations = json!({
        MIRROR_ANNOTATION: TEMPLATE_HASH, "kubernetes.io/config.hash": TEMPLATE_HASH,
        "kubernetes.io/config.source": "file",
    });
    let mut pod =
        Request { variant: Variant::Mirror, user: KUBELET.to_owned(), ..creation.clone() }.with(
            json!({
                "metadata": {"annotations": annotations, "ownerReferences": [owner]},
                "spec": {"nodeName": "node", "hostNetwork": true},
            }),
        );
    if let Some(Value::Object(spec)) = pod.object.get_mut("spec") {
        spec.remove("serviceAccountName");
        spec.remove("serviceAccount");
    }
    pod
}

/// A pod that Pod Security admits anywhere, in one namespace for each level that is enforced.
fn restricted(creation: &Request, namespaces: &[Namespace]) -> Vec<Request> {
    let pod = Request { variant: Variant::Restricted, ..creation.clone() }
        .with(json!({"spec": objects::restricted()}));
    let at = |level| namespaces.iter().find(|it| it.pod_security() == Some(level));
    let moved: Vec<_> = ["restricted", "baseline"]
        .into_iter()
        .filter_map(at)
        .map(|it| pod.clone().moved_to(it))
        .collect();
    // The cluster can enforce a level by default.
    if moved.is_empty() { vec![pod] } else { moved }
}
