//! The conditional defaults of the kinds that make and scale pods.

use serde_json::json;

use crate::members::{Members, MembersExt};

const TEMPLATE_LABELS: [&str; 4] = ["spec", "template", "metadata", "labels"];

/// The annotation in which a DaemonSet counts the changes to its template.
pub(crate) const TEMPLATE_GENERATION: [&str; 3] =
    ["metadata", "annotations", "deprecated.daemonset.template.generation"];

pub(super) fn template_generation(daemon_set: &mut Members) {
    daemon_set.fill(&TEMPLATE_GENERATION, "0");
}

pub(super) fn claim_template_kinds(spec: &mut Members) {
    for claim in spec.objects_mut("volumeClaimTemplates") {
        claim.set(&["apiVersion"], "v1");
        claim.set(&["kind"], "PersistentVolumeClaim");
    }
}

pub(super) fn rolling_update(strategy: &mut Members) {
    if strategy.text(&["type"]) == "RollingUpdate" {
        strategy.fill(&["rollingUpdate"], Members::new());
    } else if let Some(unused) = strategy.object_mut(&["rollingUpdate"]) {
        ["maxSurge", "maxUnavailable"].into_iter().for_each(|key| unused.fill(&[key], 0));
    }
}

/// A StatefulSet that names the type gets no `rollingUpdate`.
pub(super) fn stateful_rolling_update(strategy: &mut Members) {
    if strategy.text(&["type"]).is_empty() {
        strategy.fill(&["type"], "RollingUpdate");
        strategy.fill(&["rollingUpdate"], Members::new());
    }
}

pub(super) fn replication_controller(controller: &mut Members) {
    copy_template_labels(controller, "metadata", "labels");
    copy_template_labels(controller, "spec", "selector");
}

fn copy_template_labels(object: &mut Members, parent: &str, key: &str) {
    let labels = object.at(&TEMPLATE_LABELS).filter(|_| !object.is_empty_at(&TEMPLATE_LABELS));
    if let Some(labels) = labels.filter(|_| object.is_empty_at(&[parent, key])).cloned() {
        object.set(&[parent, key], labels);
    }
}

/// A Job gets these, and a CronJob's template does not.
pub(super) fn job(job: &mut Members) {
    copy_template_labels(job, "metadata", "labels");
    let Some(spec) = job.object_mut(&["spec"]) else { return };
    if spec.at(&["parallelism"]).is_none() {
        spec.fill(&["completions"], 1);
        spec.fill(&["parallelism"], 1);
    }
    let is_limited_by_index = spec.at(&["backoffLimitPerIndex"]).is_some();
    spec.fill(&["backoffLimit"], if is_limited_by_index { i32::MAX } else { 6 });
    let has_policy = spec.at(&["podFailurePolicy"]).is_some();
    spec.fill(&["podReplacementPolicy"], if has_policy { "Failed" } else { "TerminatingOrFailed" });
}

pub(super) fn scaling_behavior(behavior: &mut Members) {
    let policy = |kind, value| json!({"type": kind, "value": value, "periodSeconds": 15});
    behavior.fill(&["scaleUp", "stabilizationWindowSeconds"], 0);
    behavior.fill(&["scaleUp", "policies"], json!([policy("Pods", 4), policy("Percent", 100)]));
    behavior.fill(&["scaleDown", "policies"], json!([policy("Percent", 100)]));
}
