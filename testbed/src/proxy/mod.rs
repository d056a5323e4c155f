//! Proxies that can be made slow, silent or dead.

mod balancer;
mod link;
mod listener;
mod relay;
mod request;

use std::io;
use std::net::SocketAddr;

use tokio::net::TcpStream;

pub use self::balancer::Balancer;
pub use self::relay::Relay;
pub use self::request::Request;

/// Connects to the backend whose turn it is, or else to the next one that accepts.
async fn connect(backends: &[SocketAddr], turn: usize) -> io::Result<TcpStream> {
    let first = turn.checked_rem(backends.len()).unwrap_or_default();
    let mut backends = backends.to_vec();
    backends.rotate_left(first);
    let stream = TcpStream::connect(backends.as_slice()).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}
