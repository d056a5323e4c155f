//! The fields that a schema calls optional, and that every ordinary object has all the same: validation
//! demands them, the API server sets them, or their default depends on other fields.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::Resource;
use crate::check::ValueId;

/// By Go type and field.
const FIELDS: [(&str, &str); 12] = [
    ("Container", "image"),
    ("EphemeralContainer", "image"),
    ("CustomResourceConversion", "strategy"),
    ("HTTPIngressPath", "path"),
    ("JobSpec", "podReplacementPolicy"),
    ("LocalObjectReference", "name"),
    ("NetworkPolicySpec", "policyTypes"),
    ("PersistentVolumeClaimSpec", "accessModes"),
    ("PersistentVolumeSpec", "accessModes"),
    ("PersistentVolumeSpec", "capacity"),
    ("VolumeResourceRequirements", "requests"),
    ("ServiceSpec", "ipFamilyPolicy"),
];

/// By kind, where the empty one stands for all, and path.
const PATHS: [(&str, &[&str]); 13] = [
    ("", &["apiVersion", "kind", "metadata", "spec", "metadata.name", "metadata.uid"]),
    ("", &["metadata.creationTimestamp", "metadata.generation", "metadata.resourceVersion"]),
    ("Namespace", &["metadata.labels", "spec.finalizers", "status.phase"]),
    (
        "Node",
        &[
            "metadata.labels",
            "status.addresses",
            "status.allocatable",
            "status.capacity",
            "status.conditions",
        ],
    ),
    (
        "Pod",
        &[
            "spec.serviceAccount",
            "spec.serviceAccountName",
            "spec.preemptionPolicy",
            "spec.priority",
        ],
    ),
    ("Pod", &["spec.tolerations", "status.phase", "status.qosClass"]),
    ("PersistentVolumeClaim", &["spec.resources.requests.storage"]),
    ("PersistentVolume", &["spec.capacity.storage"]),
    ("Deployment", &["spec.template.metadata.labels"]),
    ("DaemonSet", &["spec.template.metadata.labels"]),
    ("ReplicaSet", &["spec.template.metadata.labels"]),
    ("StatefulSet", &["spec.template.metadata.labels"]),
    ("ReplicationController", &["spec.selector", "spec.template", "spec.template.metadata.labels"]),
];

/// The options of `kubectl exec` and its like, which every client sends.
const CONNECT_OPTIONS: [&str; 2] = ["command", "container"];

static PRESENT: LazyLock<HashSet<ValueId>> = LazyLock::new(|| {
    let id = |kind, path: &str| ValueId::ROOT.along(path.split('.')).member(kind);
    let name_label = ["metadata", "labels", doorward_core::names::NAMESPACE_NAME_LABEL];
    let listed = PATHS.iter().flat_map(|(kind, paths)| paths.iter().map(|path| id(kind, path)));
    listed.chain([ValueId::ROOT.along(name_label).member("Namespace")]).collect()
});

static NAMESPACE: LazyLock<ValueId> =
    LazyLock::new(|| ValueId::ROOT.along(["metadata", "namespace"]));

pub(super) fn has(resource: &Resource, path: ValueId, field @ (owner, name): (&str, &str)) -> bool {
    if path == *NAMESPACE {
        return resource.is_namespaced != Some(false);
    }
    FIELDS.contains(&field)
        || owner.ends_with("Options") && CONNECT_OPTIONS.contains(&name)
        || ["", resource.kind_name()].iter().any(|kind| PRESENT.contains(&path.member(kind)))
}
