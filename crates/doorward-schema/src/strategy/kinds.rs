//! What the strategies of the built-in kinds do beyond resetting `status`.

use serde_json::{Value, json};

use super::pods;
use crate::defaults::{TEMPLATE_GENERATION, namespace_name_label};
use crate::members::{Members, MembersExt};
use crate::split_api_version;

/// The group and the kind.
pub(super) fn identify(object: &Members) -> (&str, &str) {
    (split_api_version(object.text(&["apiVersion"])).0, object.text(&["kind"]))
}

pub(super) fn counts_generations(object: &Members) -> bool {
    matches!(
        identify(object),
        ("", "Pod" | "PodTemplate" | "ReplicationController")
            | ("apps", "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet")
            | ("networking.k8s.io", "Ingress" | "IngressClass" | "NetworkPolicy")
            | ("policy", "PodDisruptionBudget")
            | ("resource.k8s.io", "DeviceClass" | "ResourceSlice")
            | (
                "admissionregistration.k8s.io"
                    | "apiextensions.k8s.io"
                    | "batch"
                    | "discovery.k8s.io"
                    | "flowcontrol.apiserver.k8s.io"
                    | "scheduling.k8s.io",
                _
            )
    )
}

pub(super) fn create(object: &mut Members) {
    match identify(object) {
        ("", "Pod") => pods::create(object),
        ("", "Namespace") => namespace(object),
        ("", "Service") => service_addresses(object),
        ("", "PersistentVolume") => object.set(&["status", "phase"], "Pending"),
        ("", "PersistentVolumeClaim") => data_source(object),
        ("", "ServiceAccount") => secret_names(object),
        ("apps", "DaemonSet") => {
            object.set(&TEMPLATE_GENERATION, template_generation(object).max(1).to_string())
        }
        ("batch", "Job") => job_name_labels(object),
        ("discovery.k8s.io", _) => deprecated_topology(object),
        ("apiextensions.k8s.io", _) => stored_versions(object),
        _ => {}
    }
}

/// Copies from `old` what the API server has assigned outside `metadata` and `status`.
pub(super) fn inherit(object: &mut Members, old: &Members) {
    let assigned: &[&[&str]] = match identify(object) {
        ("", "Namespace") => &[&["spec"]],
        ("", "Service") if object.text(&["spec", "type"]) != "ExternalName" => &[
            &["spec", "clusterIP"],
            &["spec", "clusterIPs"],
            &["spec", "ipFamilies"],
            &["spec", "ipFamilyPolicy"],
        ],
        ("apps", "DaemonSet") => &[&TEMPLATE_GENERATION],
        ("batch", "Job") => &[
            &["spec", "selector"],
            &["spec", "template", "metadata", "labels", "controller-uid"],
            &["spec", "template", "metadata", "labels", "job-name"],
            &["spec", "template", "metadata", "labels", "batch.kubernetes.io/controller-uid"],
            &["spec", "template", "metadata", "labels", "batch.kubernetes.io/job-name"],
        ],
        _ => &[],
    };
    for path in assigned {
        if let Some(value) = old.at(path) {
            object.fill(path, value.clone());
        }
    }
    if identify(object) == ("", "Service") {
        node_ports(object, old);
    }
}

/// A port keeps the node port that the old one of its name had.
fn node_ports(service: &mut Members, old: &Members) {
    let Some(spec) = service.object_mut(&["spec"]) else { return };
    if spec.text(&["type"]) == "LoadBalancer"
        && spec.text(&["externalTrafficPolicy"]) == "Local"
        && let Some(port) = old.at(&["spec", "healthCheckNodePort"])
    {
        spec.fill(&["healthCheckNodePort"], port.clone());
    }
    let allocates = spec.at(&["allocateLoadBalancerNodePorts"]) != Some(&json!(false));
    if !allocates || !matches!(spec.text(&["type"]), "NodePort" | "LoadBalancer") {
        return;
    }
    for port in spec.objects_mut("ports") {
        let mut earlier = old.items(&["spec", "ports"]).iter().filter_map(Value::as_object);
        let same = earlier.find(|it| it.text(&["name"]) == port.text(&["name"]));
        if let Some(number) = same.and_then(|it| it.at(&["nodePort"])) {
            port.fill(&["nodePort"], number.clone());
        }
    }
}

/// Returns whether the update counts as a new generation.
pub(super) fn update(object: &mut Members, old: &Members) -> bool {
    let differs = |object: &Members, path: &[&str]| object.at(path) != old.at(path);
    match identify(object) {
        ("", "Namespace") => object.copy("spec", old.get("spec")),
        ("", "Service") => service_addresses(object),
        ("", "PersistentVolumeClaim") => data_source(object),
        ("", "ServiceAccount") => secret_names(object),
        ("apps", "Deployment") if differs(object, &["metadata", "annotations"]) => return true,
        ("apps", "DaemonSet") => {
            let step = differs(object, &["spec", "template"]).into();
            let generation = template_generation(old).saturating_add(step);
            object.set(&TEMPLATE_GENERATION, generation.to_string());
        }
        ("discovery.k8s.io", _) => {
            let is_changed =
                differs(object, &["metadata", "labels"]) || differs(object, &["endpoints"]);
            deprecated_topology(object);
            if is_changed {
                return true;
            }
        }
        ("scheduling.k8s.io", _) => return false,
        _ => {}
    }
    object.keys().chain(old.keys()).any(|key| key != "metadata" && differs(object, &[key]))
}

fn namespace(namespace: &mut Members) {
    namespace_name_label(namespace);
    namespace.set(&["status"], json!({"phase": "Active"}));
    let mut finalizers = namespace.items(&["spec", "finalizers"]).to_vec();
    if !finalizers.contains(&json!("kubernetes")) {
        finalizers.push("kubernetes".into());
        namespace.set(&["spec", "finalizers"], finalizers);
    }
}

fn service_addresses(service: &mut Members) {
    let Some(spec) = service.object_mut(&["spec"]) else { return };
    if spec.text(&["type"]) == "ExternalName" {
        return;
    }
    if let Some(address) = spec.at(&["clusterIP"]).cloned() {
        spec.fill(&["clusterIPs"], json!([address]));
    }
    let needs_no_address = spec.text(&["clusterIP"]) == "None" && spec.is_empty_at(&["selector"]);
    spec.fill(
        &["ipFamilyPolicy"],
        if needs_no_address { "RequireDualStack" } else { "SingleStack" },
    );
}

/// Each of a claim's two fields for its source is filled in from the other. The older one names only two kinds.
fn data_source(claim: &mut Members) {
    let Some(spec) = claim.object_mut(&["spec"]) else { return };
    let is_local = spec.at(&["dataSourceRef", "namespace"]).is_none();
    let source = (spec.text(&["dataSource", "apiGroup"]), spec.text(&["dataSource", "kind"]));
    let is_known = matches!(
        source,
        ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot")
    );
    if !is_known && spec.at(&["dataSourceRef"]).is_none() {
        spec.remove("dataSource");
    }
    match (spec.at(&["dataSource"]).cloned(), spec.at(&["dataSourceRef"]).cloned()) {
        (Some(source), None) => spec.fill(&["dataSourceRef"], source),
        (None, Some(source)) if is_local => spec.fill(&["dataSource"], source),
        _ => {}
    }
}

fn deprecated_topology(slice: &mut Members) {
    slice.objects_mut("endpoints").for_each(|endpoint| drop(endpoint.remove("deprecatedTopology")));
}

fn secret_names(account: &mut Members) {
    account.objects_mut("secrets").for_each(|secret| secret.retain(|key, _| key == "name"));
}

fn template_generation(daemon_set: &Members) -> i64 {
    daemon_set.text(&TEMPLATE_GENERATION).parse().unwrap_or_default()
}

fn job_name_labels(job: &mut Members) {
    let is_manual = job.at(&["spec", "manualSelector"]) == Some(&json!(true));
    let Some(name) = job.at(&["metadata", "name"]).filter(|_| !is_manual).cloned() else { return };
    // In Go, a Job that took its labels from its template shares the map with it.
    let template_labels = ["spec", "template", "metadata", "labels"];
    let own = job.at(&["metadata", "labels"]);
    let shares_labels = own.is_some() && own == job.at(&template_labels);
    let paths = [&template_labels[..], &["metadata", "labels"]];
    for path in paths.into_iter().take(1 + usize::from(shares_labels)) {
        for key in ["job-name", "batch.kubernetes.io/job-name"] {
            job.fill(&[path, &[key]].concat(), name.clone());
        }
    }
}

fn stored_versions(crd: &mut Members) {
    let versions = crd.items(&["spec", "versions"]).iter();
    let stored = versions.filter(|it| it.get("storage") == Some(&json!(true))).take(1);
    let names: Value = stored.filter_map(|it| it.get("name").cloned()).collect();
    crd.set(&["status", "storedVersions"], names);
}
