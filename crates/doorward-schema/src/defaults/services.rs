//! The conditional defaults of Services.

use serde_json::json;

use crate::members::{Members, MembersExt};

pub(super) fn spec(spec: &mut Members) {
    session_affinity(spec);
    let kind = spec.text(&["type"]).to_owned();
    let has_external_ips = kind == "ClusterIP" && !spec.is_empty_at(&["externalIPs"]);
    if has_external_ips || kind == "NodePort" || kind == "LoadBalancer" {
        spec.fill(&["externalTrafficPolicy"], "Cluster");
    }
    if kind != "ExternalName" {
        spec.fill(&["internalTrafficPolicy"], "Cluster");
    }
    if kind == "LoadBalancer" {
        spec.fill(&["allocateLoadBalancerNodePorts"], true);
    }
}

fn session_affinity(spec: &mut Members) {
    const TIMEOUT: [&str; 3] = ["sessionAffinityConfig", "clientIP", "timeoutSeconds"];
    match spec.text(&["sessionAffinity"]) {
        "None" => drop(spec.remove("sessionAffinityConfig")),
        "ClientIP" if spec.at(&TIMEOUT).is_none() => {
            let config = json!({"clientIP": {"timeoutSeconds": 10_800}});
            spec.set(&["sessionAffinityConfig"], config);
        }
        _ => {}
    }
}

pub(super) fn target_port(port: &mut Members) {
    if port.at(&["targetPort"]).is_none_or(|it| it == 0 || it == "") {
        port.copy("targetPort", port.at(&["port"]).cloned().as_ref());
    }
}

pub(super) fn ingress_mode(service: &mut Members) {
    let is_balanced = service.text(&["spec", "type"]) == "LoadBalancer";
    let balancer = service.object_mut(&["status", "loadBalancer"]).filter(|_| is_balanced);
    for ingress in balancer.into_iter().flat_map(|it| it.objects_mut("ingress")) {
        if !ingress.text(&["ip"]).is_empty() {
            ingress.fill(&["ipMode"], "VIP");
        }
    }
}
