//! The conditional defaults of pods and pod templates.

use serde_json::{Value, json};

use super::resources;
use crate::members::{Members, MembersExt};

/// A pod gets these, and a template does not.
pub(super) fn pod(pod: &mut Members) {
    let Some(spec) = pod.object_mut(&["spec"]) else { return };
    let has_host_network = spec.at(&["hostNetwork"]) == Some(&json!(true));
    for key in ["containers", "initContainers"] {
        for container in spec.objects_mut(key) {
            requests_from_limits(container);
            if has_host_network {
                container.objects_mut("ports").for_each(host_port);
            }
        }
    }
    resources::pod_level(spec);
    if spec.at(&["terminationGracePeriodSeconds"]).and_then(Value::as_i64).is_some_and(|it| it < 0)
    {
        spec.set(&["terminationGracePeriodSeconds"], 1);
    }
}

fn requests_from_limits(container: &mut Members) {
    let limits = container.at(&["resources", "limits"]).and_then(Value::as_object).cloned();
    for (name, limit) in limits.into_iter().flatten() {
        container.fill(&["resources", "requests", &name], limit);
    }
}

fn host_port(port: &mut Members) {
    if port.at(&["hostPort"]).is_none_or(|it| it == 0) {
        port.copy("hostPort", port.at(&["containerPort"]).filter(|it| *it != 0).cloned().as_ref());
    }
}

pub(super) fn service_account_alias(spec: &mut Members) {
    if let Some(name) = spec.at(&["serviceAccountName"]).or(spec.at(&["serviceAccount"])).cloned() {
        spec.set(&["serviceAccount"], name.clone());
        spec.set(&["serviceAccountName"], name);
    }
}

pub(super) fn container_pull_policy(container: &mut Members) {
    let policy = if is_latest(container.text(&["image"])) { "Always" } else { "IfNotPresent" };
    container.fill(&["imagePullPolicy"], policy);
}

/// Whether an image has the tag `latest`, or neither a tag nor a digest. One that does not parse has no tag.
fn is_latest(image: &str) -> bool {
    let (tagged, digest) = image.split_once('@').map_or((image, None), |(a, b)| (a, Some(b)));
    let (name, tag) = match tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')) {
        Some((name, tag)) => (name, Some(tag)),
        None => (tagged, None),
    };
    let path = match name.split_once('/') {
        Some((host, path)) if host.contains(['.', ':']) || host != host.to_lowercase() => path,
        _ => name,
    };
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_component = |part: &str| {
        part.starts_with(is_word)
            && part.ends_with(is_word)
            && part.chars().all(|c| is_word(c) || "._-".contains(c))
    };
    let is_digest = |digest: &str| {
        let hex = digest.split_once(':').map_or("", |(_, hex)| hex);
        matches!(hex.len(), 64 | 96 | 128) && hex.bytes().all(|it| it.is_ascii_hexdigit())
    };
    path.split('/').all(is_component)
        && digest.is_none_or(is_digest)
        && tag.map_or(digest.is_none(), |tag| tag == "latest")
}

/// A volume with no source is an `emptyDir`.
pub(super) fn empty_dir(volume: &mut Members) {
    if volume.keys().all(|key| key == "name") {
        volume.fill(&["emptyDir"], Members::new());
    }
}

/// The first of a pod's addresses is written twice.
pub(super) fn addresses(status: &mut Members) {
    let first = status.items(&["podIPs"]).first().and_then(|it| it.get("ip")).cloned();
    match (status.at(&["podIP"]).cloned(), first) {
        (Some(only), first) if Some(&only) != first.as_ref() => {
            status.set(&["podIPs"], json!([{"ip": only}]));
        }
        (None, Some(first)) if first != "" => status.fill(&["podIP"], first),
        _ => {}
    }
}
