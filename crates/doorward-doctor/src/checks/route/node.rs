//! Whether a pod cannot be reached because its node has stopped.

use jiff::SignedDuration;
use kube::ResourceExt;

use super::{Diagnosis, Hint, Subject, ruled_out};
use crate::facts::{Dial, PortForward, Replica};
use crate::report::{Finding, printable, word};

/// A kubelet renews its Lease every 10 s. Its node is marked only after 40 s or more.
const MISSED_HEARTBEATS: SignedDuration = SignedDuration::from_secs(22);

impl Diagnosis<'_> {
    fn node_name(&self) -> Option<&str> {
        self.pod.spec.as_ref()?.node_name.as_deref()
    }

    fn heartbeat_age(&self) -> Option<SignedDuration> {
        Some(self.network.read_at.duration_since(*self.network.heartbeats.get(self.node_name()?)?))
    }

    /// A pod counts as ready for a while after its node has stopped, and then no other cause matters.
    pub(super) fn explain_dead_node(&self, finding: &mut Finding) -> bool {
        let Some(name) =
            self.node_name().filter(|_| self.replica.port_forward != PortForward::Works)
        else {
            return false;
        };
        let node = self.network.nodes.iter().find(|node| node.name_any() == name);
        let conditions = node.and_then(|node| node.status.as_ref()?.conditions.as_ref());
        let mut conditions = conditions.into_iter().flatten();
        let unready = conditions.find(|it| it.type_ == "Ready" && it.status != "True");
        let silent = self.heartbeat_age().filter(|age| *age > MISSED_HEARTBEATS);
        if unready.is_none() && silent.is_none() {
            return false;
        }
        let effect = finding.message.split_once(", so ").map_or("calls fail.", |it| it.1);
        finding.message =
            printable(&format!("The node {name} of its pod does not answer, so {effect}"));
        finding
            .caused_by(format!("node {name}"))
            .seen_all(unready.map(|it| format!("the node's Ready condition is {}", it.status)))
            .seen_all(
                silent.map(|it| format!("its kubelet has sent no heartbeat for {}s", it.as_secs())),
            );
        self.fix_node(finding);
        true
    }

    pub(super) fn node_hints(&self) -> Vec<Hint> {
        let is_elsewhere = |replica: &Replica| {
            let node = replica.pod.as_ref().and_then(|pod| pod.spec.as_ref()?.node_name.as_deref());
            node != self.node_name()
        };
        let reached = self.all_replicas().filter(|it| it.from_api_server == Ok(Dial::Open));
        let (elsewhere, beside): (Vec<_>, Vec<_>) = reached.partition(|it| is_elsewhere(it));
        let is_alive = self.replica.port_forward == PortForward::Works
            || self.replica.reachable_port.is_some()
            || !beside.is_empty();
        match self.replica.port_forward {
            _ if self.node_name().is_none() => ruled_out("the pod has no node"),
            _ if is_alive => ruled_out("the node answers"),
            PortForward::TimedOut => {
                let others = elsewhere
                    .first()
                    .map(|it| (2, format!("{it} is on another node, and answers")));
                [(4, "its kubelet does not answer".to_owned())].into_iter().chain(others).collect()
            }
            _ if self.heartbeat_age().is_some() => ruled_out("its kubelet sends heartbeats"),
            _ => ruled_out("nothing says that the node is down"),
        }
    }

    pub(super) fn fix_node(&self, finding: &mut Finding) {
        let Subject { facts, commands, .. } = self.subject;
        let delete = format!("delete pod {} --wait=false", word(&self.pod.name_any()));
        finding
            .advise("Node: keep new pods off it, and take this one out of its Service:")
            .run(format!("{} cordon {}", facts.kubectl, word(self.node_name().unwrap_or_default())))
            .run(commands.in_namespace(self.service, &delete));
    }
}
