//! Why packets from the control plane may not reach a pod, the likeliest cause first.

mod node;

use std::cmp::Reverse;

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyIngressRule, NetworkPolicyPort,
};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::ResourceExt;
use serde_json::json;

use super::Subject;
use crate::facts::{Dial, Network, PortForward, Replica};
use crate::matching::{KnownLabels, Match};
use crate::report::{Finding, json_argument, word};
use crate::request::merge;
use crate::webhook::ServiceName;

/// The DaemonSets of network plugins that give pods addresses unknown to the cloud's network.
const OVERLAY_PLUGINS: [&str; 5] =
    ["calico-node", "cilium", "weave-net", "kube-flannel-ds", "canal"];

const KUBELET_PORT: u16 = 10250;
const OVERLAY: &str = "an overlay network";

/// An observation for or against a cause: its weight, and its text.
type Hint = (i32, String);

fn ruled_out(because: &str) -> Vec<Hint> {
    vec![(-1, format!("unlikely, as {because}"))]
}

fn weight(hints: &[Hint]) -> i32 {
    hints.iter().map(|(weight, _)| weight).sum()
}

struct Diagnosis<'a> {
    subject: &'a Subject<'a>,
    service: &'a ServiceName,
    network: &'a Network,
    replica: &'a Replica,
    pod: &'a Pod,
    dial: &'a Dial,
}

pub fn explain(subject: &Subject<'_>, replica: &Replica, dial: &Dial, finding: &mut Finding) {
    let (Some(probes), Some(pod)) = (&subject.facts.probes, &replica.pod) else { return };
    let Some(service) = &subject.webhook.service else { return };
    if !finding.fix.is_empty() {
        return; // It was explained for another of its pods.
    }
    let (service_port, port) = (subject.webhook.port, replica.port);
    if service_port != port {
        finding.seen(format!(
            "the Service's port is {service_port}, but firewalls see the pod's, {port}"
        ));
    }
    let works = match replica.port_forward {
        PortForward::Works => "works",
        PortForward::TimedOut => "gets no answer either",
        PortForward::Unavailable => "may well work",
    };
    finding
        .seen(format!("a port-forward {works}: it goes through the kubelet, not over this route"));

    let diagnosis = Diagnosis { subject, service, network: &probes.network, replica, pod, dial };
    if diagnosis.explain_dead_node(finding) {
        return;
    }
    let mut causes: [(_, _, fn(_, &mut Finding)); 4] = [
        ("a node that is frozen or cut off", diagnosis.node_hints(), Diagnosis::fix_node),
        ("a security group or firewall", diagnosis.firewall_hints(), Diagnosis::fix_firewall),
        (OVERLAY, diagnosis.overlay_hints(), Diagnosis::fix_overlay),
        ("a NetworkPolicy", diagnosis.policy_hints(), Diagnosis::fix_policy),
    ];
    causes.sort_by_key(|(_, hints, _)| Reverse(weight(hints)));
    if causes.first().is_some_and(|(name, hints, _)| *name == OVERLAY && weight(hints) > 1) {
        finding.caused_by(OVERLAY);
    }
    finding.seen("possible causes, the likeliest first:");
    for (rank, (name, hints, fix)) in (1..).zip(causes) {
        let reasons = hints.iter().map(|(_, reason)| &**reason).collect::<Vec<_>>().join("; ");
        let reasons = if hints.is_empty() { "no sign either way" } else { &reasons };
        finding.seen(format!("  {rank}. {name}: {reasons}"));
        if weight(&hints) >= 0 {
            fix(&diagnosis, finding);
        }
    }
}

impl Diagnosis<'_> {
    fn all_replicas(&self) -> impl Iterator<Item = &Replica> {
        let webhooks = self.subject.facts.probes.iter().flat_map(|probes| &probes.webhooks);
        webhooks.flat_map(|probe| &probe.replicas)
    }

    fn overlay_hints(&self) -> Vec<Hint> {
        if on_host_network(self.pod) {
            return ruled_out("the pod is on the host's network");
        }
        if self.replica.reachable_port.is_some() || self.reached_pod(false).is_some() {
            return ruled_out("the pod network can be reached");
        }
        let mut hints = Vec::new();
        if matches!(self.dial, Dial::NoRoute(error) if error.contains("Address is not allowed")) {
            hints.push((9, "EKS refuses addresses outside the VPC with these words".to_owned()));
        }
        let runs = |name: &str| self.network.daemon_sets.contains(name);
        // Beside the AWS plugin, these usually only enforce policies.
        let plugin = OVERLAY_PLUGINS.into_iter().find(|&name| runs(name) && !runs("aws-node"));
        if let Some(plugin) = plugin {
            hints.push((1, format!("the cluster runs {plugin}")));
            if self.is_hosted_on("-eks-", "aws:") {
                hints.push((4, "EKS has no route into it".to_owned()));
            }
        }
        let statuses = self.network.nodes.iter().filter_map(|node| node.status.as_ref());
        let addresses = statuses.flat_map(|status| status.addresses.iter().flatten());
        let mut addresses = addresses.filter(|each| each.type_ == "InternalIP").peekable();
        let same_subnet =
            |address: &str| address.split('.').take(2).eq(self.replica.host.split('.').take(2));
        if addresses.peek().is_some() && !addresses.any(|each| same_subnet(&each.address)) {
            hints.push((1, "the pod is outside the nodes' /16".to_owned()));
        }
        if let Some(other) = self.reached_pod(true) {
            hints.push((2, format!("{other}, on the host's network, can be reached")));
        }
        hints
    }

    fn firewall_hints(&self) -> Vec<Hint> {
        let mut hints = Vec::new();
        if let Some(port) = self.replica.reachable_port {
            hints.push((3, format!("port {port} of the same pod can be reached")));
        } else if let Some(other) = self.reached_pod(false) {
            hints.push((2, format!("{other} can be reached")));
        }
        if self.is_hosted_on("-gke.", "gce:") && !matches!(self.replica.port, 443 | 10250) {
            hints.push((3, "private GKE clusters open only 443 and 10250".to_owned()));
        }
        hints
    }

    fn policy_hints(&self) -> Vec<Hint> {
        let Some(policies) = &self.network.policies else {
            return vec![(0, "they could not be listed".to_owned())];
        };
        let selecting: Vec<_> =
            policies.iter().filter(|policy| self.is_isolated_by(policy)).collect();
        let mut rules =
            selecting.iter().filter_map(|p| p.spec.as_ref()?.ingress.as_ref()).flatten();
        match selecting.first().and_then(|policy| policy.metadata.name.as_ref()) {
            None => ruled_out("none selects the pod"),
            Some(_) if on_host_network(self.pod) => ruled_out("the pod is on the host's network"),
            Some(_) if rules.any(|rule| self.is_open_to_all(rule)) => {
                ruled_out("one opens the port to all")
            }
            Some(name) => {
                vec![(5, format!("{name} selects the pod, and none opens the port to all"))]
            }
        }
    }

    fn is_isolated_by(&self, policy: &NetworkPolicy) -> bool {
        let Some(spec) = &policy.spec else { return false };
        let labels = KnownLabels::exactly(self.pod.labels().clone());
        policy.metadata.namespace == self.pod.metadata.namespace
            && spec.policy_types.as_ref().is_none_or(|types| types.iter().any(|t| t == "Ingress"))
            && labels.selected_by(&spec.pod_selector.clone().unwrap_or_default()) == Match::Yes
    }

    fn is_open_to_all(&self, rule: &NetworkPolicyIngressRule) -> bool {
        let peers = rule.from.as_deref().unwrap_or_default();
        let ports = rule.ports.as_deref().unwrap_or_default();
        let mut blocks = peers.iter().filter_map(|peer| peer.ip_block.as_ref());
        (peers.is_empty() || blocks.any(|block| block.cidr.ends_with("/0")))
            && (ports.is_empty() || ports.iter().any(|port| self.is_our_port(port)))
    }

    fn is_our_port(&self, allowed: &NetworkPolicyPort) -> bool {
        let ours = i32::from(self.replica.port);
        let containers = self.pod.spec.iter().flat_map(|spec| &spec.containers);
        let mut declared = containers.flat_map(|container| container.ports.iter().flatten());
        allowed.protocol.as_deref().is_none_or(|protocol| protocol == "TCP")
            && match &allowed.port {
                None => true,
                Some(IntOrString::Int(first)) => {
                    (*first..=allowed.end_port.unwrap_or(*first)).contains(&ours)
                }
                Some(IntOrString::String(name)) => declared
                    .any(|port| port.name.as_ref() == Some(name) && port.container_port == ours),
            }
    }

    /// Any webhook's pod that the API server does reach, on the host's network or off it.
    fn reached_pod(&self, host_network: bool) -> Option<&Replica> {
        self.all_replicas().find(|replica| {
            replica.from_api_server == Ok(Dial::Open)
                && replica.pod.as_ref().is_some_and(|pod| on_host_network(pod) == host_network)
        })
    }

    fn is_hosted_on(&self, version_mark: &str, provider: &str) -> bool {
        let mut ids =
            self.network.nodes.iter().filter_map(|n| n.spec.as_ref()?.provider_id.as_ref());
        self.subject.facts.version.contains(version_mark) || ids.any(|id| id.starts_with(provider))
    }

    fn fix_firewall(&self, finding: &mut Finding) {
        let port = self.replica.port;
        finding.advise(format!("Firewall: allow TCP {port} from the control plane to the nodes."));
    }

    fn fix_overlay(&self, finding: &mut Finding) {
        let port = self.replica.port;
        let Subject { facts, commands, .. } = self.subject;
        if port == KUBELET_PORT {
            finding.advise("Overlay: use hostNetwork, on another port than the kubelet's 10250.");
            return;
        }
        let namespace = &self.service.namespace;
        if facts.namespace(namespace).pod_security().is_some_and(|level| level != "privileged") {
            let label = "pod-security.kubernetes.io/enforce=privileged --overwrite";
            finding
                .advise("Overlay: Pod Security must first allow hostNetwork in its namespace:")
                .run(format!("{} label namespace {} {label}", facts.kubectl, word(namespace)));
        }
        if commands.is_doorwards() {
            finding.advise(
                "Set hostNetwork: true in the chart's values too, or an upgrade undoes this.",
            );
        }
        finding
            .advise(format!("Overlay: use hostNetwork, with {port} free and open on the nodes."));
        let Some((kind, name)) = workload_of(self.pod) else { return };
        let pod = json!({"hostNetwork": true, "dnsPolicy": "ClusterFirstWithHostNet"});
        // An extra pod would wait forever for a node on which the port is free.
        let no_surge = json!({"maxSurge": 0, "maxUnavailable": 1});
        let mut spec = match &*kind {
            "deployment" => {
                json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": no_surge}})
            }
            "daemonset" => json!({"updateStrategy": {"rollingUpdate": no_surge}}),
            _ => json!({}),
        };
        merge(&mut spec, json!({"template": {"spec": pod}}));
        let patch = json_argument(&json!({"spec": spec}));
        let arguments = format!("patch {} {} -p {patch}", word(&kind), word(name));
        finding.run(commands.in_namespace(self.service, &arguments));
    }

    fn fix_policy(&self, finding: &mut Finding) {
        let Subject { facts, webhook, commands, .. } = self.subject;
        let port = self.replica.port;
        let fix = format!("NetworkPolicy: open {port} to all, as the API server is no pod.");
        finding.advise(fix);
        // On a pod that no policy isolates yet, this one would close every other port.
        if self.network.policies.is_none() {
            return;
        }
        let selector = facts.backend(webhook).and_then(|it| it.spec.selector.as_ref());
        let labels = selector.or(self.pod.metadata.labels.as_ref());
        let ingress = json!([{"ports": [{"port": port}]}]);
        let policy = json!({
            "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
            "metadata": {"name": format!("{}-ingress", word(&self.service.name))},
            "spec": {"podSelector": {"matchLabels": labels}, "ingress": ingress},
        });
        let create = commands.in_namespace(self.service, "create -f -");
        finding.run(format!("printf %s {} | {create}", json_argument(&policy)));
    }
}

fn on_host_network(pod: &Pod) -> bool {
    pod.spec.as_ref().and_then(|spec| spec.host_network) == Some(true)
}

/// The kind and name of the workload that holds the pod's template.
pub fn workload_of(pod: &Pod) -> Option<(String, &str)> {
    let owner = pod.owner_references().first()?;
    let hash = pod.labels().get("pod-template-hash");
    match hash.and_then(|hash| owner.name.strip_suffix(hash)?.strip_suffix('-')) {
        Some(deployment) => Some(("deployment".to_owned(), deployment)),
        None => Some((owner.kind.to_lowercase(), &owner.name)),
    }
}
