//! The defaults that depend on other fields, by the Go type that has them.

use super::{others, pods, services, workloads};
use crate::members::Members;

#[derive(Clone, Copy)]
pub(super) struct Rule {
    /// It runs once the struct has its constant defaults, and before the structs inside it have theirs.
    pub(super) apply: fn(&mut Members),
    /// The fields that do not get the table's default, which is right only for an empty struct.
    pub(super) decides: &'static [&'static str],
}

/// `name` is as in the built-in table, such as `core.v1.Pod`.
pub(super) fn for_type(name: &str) -> Option<Rule> {
    let (group, rest) = name.split_once('.')?;
    let (version, name) = rest.split_once('.')?;
    let rule = |apply, decides| Some(Rule { apply, decides });
    match (group, name) {
        ("core", "Pod") => rule(pods::pod, &[]),
        ("core", "PodSpec") => rule(pods::service_account_alias, &[]),
        ("core", "Container" | "EphemeralContainer") => {
            rule(pods::container_pull_policy, &["imagePullPolicy"])
        }
        ("core", "Volume") => rule(pods::empty_dir, &["emptyDir"]),
        ("core", "Service") => rule(services::ingress_mode, &[]),
        ("core", "ServiceSpec") => rule(services::spec, &["internalTrafficPolicy"]),
        ("core", "ServicePort") => rule(services::target_port, &[]),
        ("core", "ReplicationController") => rule(workloads::replication_controller, &[]),
        ("core", "Secret") => rule(others::string_data, &[]),
        ("core", "Namespace") => rule(others::namespace_name_label, &[]),
        ("core", "NodeSpec") => rule(others::pod_cidrs, &[]),
        ("core", "NodeStatus") => rule(others::allocatable, &[]),
        ("core", "LimitRangeItem") => rule(others::container_limits, &[]),
        ("core", "PodStatus") => rule(pods::addresses, &[]),
        ("apps", "DaemonSet") => rule(workloads::template_generation, &[]),
        ("apps", "StatefulSetSpec") => rule(workloads::claim_template_kinds, &[]),
        ("apps", "DeploymentStrategy" | "DaemonSetUpdateStrategy") => {
            rule(workloads::rolling_update, &["rollingUpdate"])
        }
        ("apps", "StatefulSetUpdateStrategy") => {
            rule(workloads::stateful_rolling_update, &["type", "rollingUpdate"])
        }
        ("batch", "Job") => rule(workloads::job, &[]),
        ("batch", "JobSpec") => rule(|_| {}, &["completions", "parallelism", "backoffLimit"]),
        ("autoscaling", "HorizontalPodAutoscalerBehavior") if version == "v2" => {
            rule(workloads::scaling_behavior, &[])
        }
        ("networking", "NetworkPolicySpec") => rule(others::policy_types, &[]),
        ("rbac", "Subject") => rule(others::subject_group, &[]),
        ("apiextensions", "CustomResourceDefinition") => rule(others::crd, &[]),
        ("resource", "ExactDeviceRequest" | "DeviceSubRequest") => {
            rule(others::device_count, &["count"])
        }
        _ => None,
    }
}
