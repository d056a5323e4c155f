//! A TCP proxy that knows nothing of what it carries.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::net::TcpStream;

use super::link::{Fault, Link, Traffic};
use super::listener::{Handler, Listener};

/// Gives connections to its backends in turn, and skips one that refuses. It listens on loopback, and
/// runs on the runtime that made it.
#[derive(Debug)]
pub struct Balancer(Listener<Shared>);

#[derive(Debug)]
struct Shared {
    backends: Mutex<Vec<SocketAddr>>,
    link: Link,
}

impl Balancer {
    /// Listens on a free port.
    pub fn start(backends: &[SocketAddr]) -> Result<Self> {
        let shared = Shared { backends: Mutex::new(backends.to_vec()), link: Link::default() };
        Ok(Self(Listener::start(Ipv4Addr::LOCALHOST.into(), shared)?))
    }

    /// Where the balancer listens.
    pub fn address(&self) -> SocketAddr {
        self.0.address
    }

    /// Chooses the backends of new connections. As with a Service, open ones stay where they are.
    pub fn set_backends(&self, backends: &[SocketAddr]) {
        *self.0.handler.backends.lock() = backends.to_vec();
    }

    /// Holds back everything that the backends send by `delay`.
    pub fn delay(&self, delay: Duration) {
        self.0.handler.link.set(Some(Fault::Delayed { replies: delay, watch_events: delay }));
    }

    /// Passes nothing on. Connections stay open, and new ones are accepted and never answered.
    pub fn freeze(&self) {
        self.0.handler.link.set(Some(Fault::Frozen));
    }

    /// Resets every open connection and refuses new ones.
    pub async fn cut(&self) {
        self.0.cut().await;
    }

    /// Ends any fault. What was held back is delivered at once.
    pub fn restore(&self) -> Result<()> {
        self.0.handler.link.set(None);
        Ok(self.0.listen()?)
    }
}

impl Handler for Shared {
    async fn serve(&self, client: &mut TcpStream, turn: usize) -> io::Result<()> {
        self.link.open().await;
        let backends = self.backends.lock().clone();
        let (from_server, to_server) = super::connect(&backends, turn).await?.into_split();
        let (from_client, to_client) = client.split();
        // Each direction ends by itself, so that one side can still read after the other has closed.
        let (requests, replies) = tokio::join!(
            self.link.copy(from_client, to_server, Traffic::Request),
            self.link.copy(from_server, to_client, Traffic::Reply),
        );
        requests.and(replies)
    }
}
