//! What a new pod is given before validation.

use serde_json::{Value, json};

use crate::defaults::{containers, quantity};
use crate::members::{Members, MembersExt};

const APP_ARMOR: &str = "container.apparmor.security.beta.kubernetes.io/";

pub(super) fn create(pod: &mut Members) {
    let metadata = pod.get("metadata").and_then(Value::as_object).cloned().unwrap_or_default();
    let Some(spec) = pod.object_mut(&["spec"]) else { return };
    merge_label_keys(spec, &metadata);
    app_armor_from_annotations(spec, &metadata);
    let (class, is_gated) = (qos_class(spec), !spec.is_empty_at(&["schedulingGates"]));
    pod.set(&["status"], json!({"phase": "Pending", "qosClass": class}));
    if is_gated {
        let gated = json!({
            "type": "PodScheduled",
            "status": "False",
            "reason": "SchedulingGated",
            "message": "Scheduling is blocked due to non-empty scheduling gates",
            "lastProbeTime": null,
        });
        pod.set(&["status", "conditions"], json!([gated]));
    }
}

fn qos_class(spec: &Members) -> &'static str {
    let amount = |owner: &Members, key, name| {
        owner.at(&["resources", key, name]).and_then(quantity).filter(|it| it.is_positive())
    };
    let owners: Vec<&Members> = match spec.at(&["resources"]) {
        Some(_) => vec![spec],
        None => containers(spec, "containers").chain(containers(spec, "initContainers")).collect(),
    };
    let pairs = owners.into_iter().flat_map(|owner| {
        ["cpu", "memory"]
            .map(|name| (amount(owner, "requests", name), amount(owner, "limits", name)))
    });
    let (mut has_any, mut is_guaranteed) = (false, true);
    for (request, limit) in pairs {
        has_any |= request.is_some() || limit.is_some();
        is_guaranteed &= request.zip(limit).is_some_and(|(a, b)| a.compare(&b).is_eq());
    }
    match (has_any, is_guaranteed) {
        (false, _) => "BestEffort",
        (true, true) => "Guaranteed",
        (true, false) => "Burstable",
    }
}

/// Writes `matchLabelKeys` and `mismatchLabelKeys` out in the selectors, with the pod's own values.
fn merge_label_keys(spec: &mut Members, metadata: &Members) {
    let merge = |term: &mut Members| {
        let mut expressions = term.items(&["labelSelector", "matchExpressions"]).to_vec();
        for (list, operator) in [("matchLabelKeys", "In"), ("mismatchLabelKeys", "NotIn")] {
            for key in term.items(&[list]).iter().filter_map(Value::as_str) {
                let value = metadata.at(&["labels", key]);
                let added =
                    value.map(|it| json!({"key": key, "operator": operator, "values": [it]}));
                expressions.extend(added.filter(|added| !expressions.contains(added)));
            }
        }
        if term.contains_key("labelSelector") && !expressions.is_empty() {
            term.set(&["labelSelector", "matchExpressions"], expressions);
        }
    };
    spec.objects_mut("topologySpreadConstraints").for_each(merge);
    for key in ["podAffinity", "podAntiAffinity"] {
        let Some(affinity) = spec.object_mut(&["affinity", key]) else { continue };
        affinity.objects_mut("requiredDuringSchedulingIgnoredDuringExecution").for_each(merge);
        let preferred = affinity.objects_mut("preferredDuringSchedulingIgnoredDuringExecution");
        preferred.filter_map(|it| it.object_mut(&["podAffinityTerm"])).for_each(merge);
    }
}

fn app_armor_from_annotations(spec: &mut Members, metadata: &Members) {
    if spec.text(&["os", "name"]) == "windows" {
        return;
    }
    let of_pod = spec.at(&["securityContext", "appArmorProfile"]).cloned();
    for key in ["containers", "initContainers"] {
        for container in spec.objects_mut(key) {
            let annotation = format!("{APP_ARMOR}{}", container.text(&["name"]));
            let profile = match metadata.text(&["annotations", &annotation]) {
                "runtime/default" => json!({"type": "RuntimeDefault"}),
                "unconfined" => json!({"type": "Unconfined"}),
                other => match other.strip_prefix("localhost/") {
                    Some(name) => json!({"type": "Localhost", "localhostProfile": name}),
                    None => continue,
                },
            };
            if Some(&profile) != of_pod.as_ref() {
                container.fill(&["securityContext", "appArmorProfile"], profile);
            }
        }
    }
}
