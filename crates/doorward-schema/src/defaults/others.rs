//! The conditional defaults of the remaining kinds.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::members::{Members, MembersExt};

pub(super) fn string_data(secret: &mut Members) {
    let Some(Value::Object(strings)) = secret.remove("stringData") else { return };
    for (key, text) in strings {
        let encoded = text.as_str().map(|text| BASE64_STANDARD.encode(text).into());
        secret.set(&["data", &key], encoded.unwrap_or(text));
    }
}

pub(crate) fn namespace_name_label(namespace: &mut Members) {
    if let Some(name) = namespace.at(&["metadata", "name"]).filter(|it| *it != "").cloned() {
        namespace.set(&["metadata", "labels", "kubernetes.io/metadata.name"], name);
    }
}

/// The first of a Node's ranges is written twice.
pub(super) fn pod_cidrs(spec: &mut Members) {
    match (spec.at(&["podCIDR"]).cloned(), spec.items(&["podCIDRs"]).first().cloned()) {
        (Some(only), first) if Some(&only) != first.as_ref() => {
            spec.set(&["podCIDRs"], json!([only]));
        }
        (None, Some(first)) if first != "" => spec.fill(&["podCIDR"], first),
        _ => {}
    }
}

pub(super) fn allocatable(status: &mut Members) {
    if let Some(capacity) = status.at(&["capacity"]).cloned() {
        status.fill(&["allocatable"], capacity);
    }
}

pub(super) fn container_limits(item: &mut Members) {
    if item.text(&["type"]) != "Container" {
        return;
    }
    for (to, from) in [("default", "max"), ("defaultRequest", "default"), ("defaultRequest", "min")]
    {
        let source = item.at(&[from]).and_then(Value::as_object).cloned();
        for (name, amount) in source.into_iter().flatten() {
            item.fill(&[to, &name], amount);
        }
    }
}

pub(super) fn policy_types(spec: &mut Members) {
    let has_egress = !spec.is_empty_at(&["egress"]);
    spec.fill(
        &["policyTypes"],
        if has_egress { vec!["Ingress", "Egress"] } else { vec!["Ingress"] },
    );
}

pub(super) fn subject_group(subject: &mut Members) {
    if matches!(subject.text(&["kind"]), "User" | "Group") {
        subject.fill(&["apiGroup"], "rbac.authorization.k8s.io");
    }
}

pub(super) fn device_count(request: &mut Members) {
    if request.text(&["allocationMode"]) == "ExactCount" {
        request.fill(&["count"], 1);
    }
}

pub(super) fn crd(crd: &mut Members) {
    let kind = crd.text(&["spec", "names", "kind"]).to_owned();
    if let Some(names) = crd.object_mut(&["spec", "names"]).filter(|_| !kind.is_empty()) {
        names.retain(|_, name| name != "");
        names.fill(&["singular"], kind.to_lowercase());
        names.fill(&["listKind"], kind + "List");
    }
    crd.fill(&["spec", "conversion"], json!({"strategy": "None"}));
    let mut versions = crd.items(&["spec", "versions"]).iter();
    let stored = versions.find(|it| it.get("storage") == Some(&json!(true)));
    if let Some(name) = stored.map(|it| it.get("name").cloned().unwrap_or_default())
        && crd.is_empty_at(&["status", "storedVersions"])
    {
        crd.set(&["status", "storedVersions"], json!([name]));
    }
}
