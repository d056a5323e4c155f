//! A control plane and two nodes, joined by a bridge in this process's own network namespace.
//!
//! ```text
//! the control plane (10.0.0.1) ── bridge ─┬─ node-1 (10.0.0.11) ─ pods (10.244.1.0/24)
//!                                         └─ node-2 (10.0.0.12) ─ pods (10.244.2.0/24)
//! ```

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use doorward_testbed::{Authority, Client, ControlPlane, Process, eventually_within};
use serde_json::Value;

use super::Machine;
use super::node::Node;

/// An emulated node on a busy machine takes minutes for what a real one does in seconds.
const WAIT_LIMIT: Duration = Duration::from_secs(400);

/// A gateway that does not exist, so that what is sent to it is lost in silence.
const NOWHERE: &str = "10.0.0.254";

/// How the API server reaches a webhook's Service.
#[derive(Clone, Copy)]
pub enum Routing {
    /// It dials the pods, as on EKS and GKE.
    Endpoints,
    /// It dials the ClusterIP, and a node's kube-proxy picks a pod, as with kubeadm.
    ClusterIp,
}

pub struct Cluster<'m> {
    pub nodes: [Node; 2],
    /// The controller manager and the scheduler.
    _controllers: [Process; 2],
    pub client: Client,
    pub plane: ControlPlane,
    pub machine: &'m Machine,
}

impl<'m> Cluster<'m> {
    /// Returns once both nodes are ready.
    pub async fn start(machine: &'m Machine, routing: Routing) -> Result<Self> {
        let clients = Authority::new()?;
        let plane = start_control_plane(machine, routing, &clients).await?;
        let manager = plane.start_controllers(&["*"])?.context("no kube-controller-manager")?;
        let mut scheduler = Command::new(plane.binaries().path("kube-scheduler"));
        scheduler.args(["--leader-elect=false", "--secure-port=0", "--kubeconfig"]);
        let _controllers = [manager, Process::spawn(scheduler.arg(plane.kubeconfig()))?];
        let nodes =
            [Node::new(1, machine, &plane, &clients)?, Node::new(2, machine, &plane, &clients)?];
        let mut cluster =
            Self { nodes, _controllers, client: Client::new(&plane)?, plane, machine };
        cluster.connect()?;
        cluster.power_on()?;
        cluster.nodes_ready().await?;
        Ok(cluster)
    }

    /// Starts each node that is off.
    pub fn power_on(&mut self) -> Result<()> {
        self.nodes.iter_mut().filter(|it| !it.is_on()).try_for_each(|it| it.power_on(self.machine))
    }

    /// Silently loses what the control plane sends to pods. It still reaches the nodes.
    pub fn cut_route_to_pods(&self) -> Result<()> {
        self.route_to_pods(|_| NOWHERE.to_owned())
    }

    pub fn restore_route_to_pods(&self) -> Result<()> {
        self.route_to_pods(Node::address)
    }

    /// The items of a list.
    pub async fn list(&self, path: &str) -> Result<Vec<Value>> {
        Ok(serde_json::from_value(self.client.get(path).await?["items"].take())?)
    }

    /// Saves the logs that help to explain a failure.
    pub async fn save_logs(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder)?;
        fs::write(folder.join("kube-apiserver.log"), self.plane.api_server_logs())?;
        for node in &self.nodes {
            fs::write(folder.join(format!("{}.log", node.name())), node.console())?;
        }
        let objects = ["get", "nodes,pods,events", "--all-namespaces", "--output=wide"];
        fs::write(folder.join("objects.txt"), self.plane.kubectl(&objects).await?.to_string())?;
        Ok(())
    }

    async fn nodes_ready(&self) -> Result<()> {
        let ready = wait("both nodes to be ready", || async {
            if let Some(node) = self.nodes.iter().find(|node| !node.is_on()) {
                return Ok(Err(node));
            }
            let nodes = self.list("/api/v1/nodes").await?;
            let is_usable = |node: &&Value| is_ready(node) && node["spec"]["taints"].is_null();
            ensure!(nodes.iter().filter(is_usable).count() == 2, "{}", self.nodes[0].console());
            Ok(Ok(()))
        });
        ready.await?.or_else(|node| bail!("{} has stopped: {}", node.name(), node.console()))
    }

    fn connect(&self) -> Result<()> {
        let ip = |args: &str| self.machine.network.ip(args);
        ip("link add nodes address 02:00:00:00:01:00 up type bridge")?;
        ip("address add 10.0.0.1/24 dev nodes")?;
        ip(&format!("neighbour add {NOWHERE} lladdr 02:00:00:00:01:fe dev nodes"))?;
        for tap in self.nodes.iter().map(Node::tap) {
            ip(&format!("tuntap add {tap} mode tap"))?;
            ip(&format!("link set {tap} master nodes up"))?;
        }
        ip(&format!("route add 10.96.0.0/16 via {}", self.nodes[0].address()))?;
        self.restore_route_to_pods()
    }

    fn route_to_pods(&self, gateway: impl Fn(&Node) -> String) -> Result<()> {
        self.nodes.iter().try_for_each(|node| {
            let route = format!("route replace {} via {}", node.pod_range(), gateway(node));
            self.machine.network.ip(&route)
        })
    }
}

impl Drop for Cluster<'_> {
    /// Leaves the namespace as the next cluster expects it.
    fn drop(&mut self) {
        self.nodes.iter_mut().for_each(Node::cut_power);
        for link in self.nodes.iter().map(Node::tap).chain(["nodes".to_owned()]) {
            drop(self.machine.network.ip(&format!("link delete {link}")));
        }
    }
}

async fn start_control_plane(
    machine: &Machine,
    routing: Routing,
    clients: &Authority,
) -> Result<ControlPlane> {
    let mut builder = machine.network.control_plane().for_kubelets(clients)?;
    if let Routing::ClusterIp = routing {
        builder = builder.flag("--enable-aggregator-routing=false");
    }
    builder.start().await
}

/// Whether a node or a pod has the condition `Ready`.
pub fn is_ready(object: &Value) -> bool {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

/// Waits for something that a node has to do.
pub async fn wait<T, F>(what: &str, attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    eventually_within(WAIT_LIMIT, what, attempt).await
}
