//! A network namespace that stands in for a pod.

use std::ffi::OsStr;
use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsFd;
use std::process::Command;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use tokio::net::TcpListener;

use super::ip;
use crate::Process;

/// A hardware address that no interface has: frames sent to it vanish without an error.
const NOWHERE: &str = "02:00:00:00:00:00";

/// A pod's network: one address, which the test and the API server can reach.
#[derive(Debug)]
pub struct Pod {
    name: String,
    number: u8,
    dropped_ports: Mutex<Vec<u16>>,
    /// Keeps the namespace alive, like a pod's pause container.
    pause: Process,
}

impl Pod {
    pub(super) async fn new(name: &str, number: u8) -> Result<Self> {
        let script = "echo unshared; exec sleep infinity";
        let pause = Process::spawn(Command::new("unshare").args(["--net", "sh", "-c", script]))?;
        pause.wait_for_log("unshared").await?;
        let pod = Self { name: name.to_owned(), number, dropped_ports: Mutex::default(), pause };
        let (link, gateway, holder) = (pod.link(), pod.gateway(), pod.pause.id());
        outside(&format!("link add name {link} type veth peer name eth0 netns {holder}"))?;
        outside(&format!("address add {gateway}/24 dev {link}"))?;
        outside(&format!("link set {link} up"))?;
        pod.inside("link set lo up")?;
        pod.inside(&format!("address add {}/24 dev eth0", pod.ip()))?;
        pod.inside("link set eth0 up")?;
        pod.inside(&format!("route add default via {gateway}"))?;
        Ok(pod)
    }

    /// The name of the Pod object.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The pod's address.
    pub fn ip(&self) -> Ipv4Addr {
        Ipv4Addr::new(10, 244, self.number, 2)
    }

    /// A command that runs `program` in the pod, as the very process that is spawned.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net={}", self.namespace_file())).arg(program);
        command
    }

    /// Listens inside the pod, for a server that runs in the test itself.
    pub fn listen(&self, port: u16) -> Result<TcpListener> {
        let namespace = File::open(self.namespace_file())?;
        let address = SocketAddr::from((self.ip(), port));
        // A socket stays in the namespace of the thread that made it.
        let bind = std::thread::spawn(move || {
            move_into_link_name_space(namespace.as_fd(), Some(LinkNameSpaceType::Network))?;
            std::net::TcpListener::bind(address)
        });
        let listener = bind.join().map_err(|_| anyhow!("binding {address} panicked"))??;
        listener.set_nonblocking(true)?;
        Ok(TcpListener::from_std(listener)?)
    }

    /// Silently loses every packet to and from the pod.
    pub fn drop_packets(&self) -> Result<()> {
        let nowhere = format!("lladdr {NOWHERE} nud permanent");
        outside(&format!("neighbour replace {} dev {} {nowhere}", self.ip(), self.link()))?;
        self.inside(&format!("neighbour replace {} dev eth0 {nowhere}", self.gateway()))
    }

    /// Silences one of the pod's ports, as a firewall does. The pod still reaches the API server.
    pub fn drop_port(&self, port: u16) -> Result<()> {
        self.inside(&format!("rule add ipproto tcp sport {port} blackhole"))?;
        self.dropped_ports.lock().push(port);
        Ok(())
    }

    /// Lets all packets through again.
    pub fn restore(&self) -> Result<()> {
        for port in self.dropped_ports.lock().drain(..) {
            self.inside(&format!("rule delete ipproto tcp sport {port} blackhole"))?;
        }
        outside(&format!("neighbour flush dev {} nud all", self.link()))?;
        self.inside("neighbour flush dev eth0 nud all")
    }

    fn gateway(&self) -> Ipv4Addr {
        Ipv4Addr::new(10, 244, self.number, 1)
    }

    fn link(&self) -> String {
        format!("pod{}", self.number)
    }

    fn namespace_file(&self) -> String {
        format!("/proc/{}/ns/net", self.pause.id())
    }

    fn inside(&self, args: &str) -> Result<()> {
        ip(self.command("ip"), args)
    }
}

fn outside(args: &str) -> Result<()> {
    ip(Command::new("ip"), args)
}
