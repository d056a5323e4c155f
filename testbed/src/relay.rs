//! A link to the API server that can be made slow, silent or dead.
//!
//! The relay ends TLS with the API server's own certificate, so it sees each request line and can
//! treat watches apart. It speaks HTTP/1.1, where a connection carries one request at a time.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::{Instant, sleep_until};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// A request that passed through a [`Relay`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    /// The HTTP method.
    pub method: String,
    /// The path, without the query.
    pub path: String,
    /// The query, without the `?`.
    pub query: String,
}

impl Request {
    /// Whether this opens a watch.
    pub fn is_watch(&self) -> bool {
        self.query.split('&').any(|pair| matches!(pair, "watch=true" | "watch=1"))
    }

    /// Whether this lists a resource. A later page does not count, nor does a list of one name.
    pub fn begins_a_list_of(&self, plural: &str) -> bool {
        let is_partial =
            ["continue=", "fieldSelector=metadata.name"].map(|it| self.query.contains(it));
        self.path.rsplit('/').next() == Some(plural) && !self.is_watch() && is_partial == [false; 2]
    }

    fn starting(bytes: &[u8]) -> Option<Self> {
        let line = str::from_utf8(bytes.split(|&byte| byte == b'\r').next()?).ok()?;
        let (method, target) = line.strip_suffix(" HTTP/1.1")?.split_once(' ')?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Some(Self { method: method.into(), path: path.into(), query: query.into() })
    }
}

#[derive(Debug, Clone, Copy)]
enum Link {
    Open { delay: Duration, watch_delay: Duration },
    Frozen,
}

impl Link {
    const HEALTHY: Self = Self::Open { delay: Duration::ZERO, watch_delay: Duration::ZERO };
}

struct Shared {
    upstream: SocketAddr,
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    link: watch::Sender<Link>,
    connections: AtomicUsize,
    requests: Mutex<Vec<Request>>,
}

/// The task that accepts connections and owns them. Dropping `stop` ends it.
struct Listening {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

/// A relay between one client and the API server. It runs on the runtime that made it.
pub struct Relay {
    address: SocketAddr,
    shared: Arc<Shared>,
    listening: Mutex<Option<Listening>>,
    /// Bound but not listening: it keeps the port ours while connections are refused.
    _reservation: TcpSocket,
}

impl Relay {
    pub(crate) fn start(
        upstream: SocketAddr,
        acceptor: TlsAcceptor,
        connector: TlsConnector,
    ) -> Result<Self> {
        let reservation = bind(SocketAddr::new(upstream.ip(), 0))?;
        let shared = Arc::new(Shared {
            upstream,
            acceptor,
            connector,
            link: watch::Sender::new(Link::HEALTHY),
            connections: AtomicUsize::new(0),
            requests: Mutex::default(),
        });
        let address = reservation.local_addr()?;
        let relay =
            Self { address, shared, listening: Mutex::new(None), _reservation: reservation };
        relay.restore()?;
        Ok(relay)
    }

    /// Where the relay listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Holds back everything that the API server sends by `delay`.
    pub fn delay(&self, delay: Duration) {
        self.shared.link.send_replace(Link::Open { delay, watch_delay: delay });
    }

    /// Holds back watch events by `delay`, on open watches too. Other requests stay fast.
    pub fn delay_watches(&self, delay: Duration) {
        self.shared.link.send_replace(Link::Open { delay: Duration::ZERO, watch_delay: delay });
    }

    /// Passes nothing on. Connections stay open, and new ones are accepted and never answered.
    pub fn freeze(&self) {
        self.shared.link.send_replace(Link::Frozen);
    }

    /// Resets every open connection and refuses new ones.
    pub async fn cut(&self) {
        let listening = self.listening.lock().take();
        if let Some(Listening { stop, task }) = listening {
            drop(stop);
            let _ = task.await;
        }
    }

    /// Ends any fault. What was held back is delivered at once.
    pub fn restore(&self) -> Result<()> {
        self.shared.link.send_replace(Link::HEALTHY);
        let mut listening = self.listening.lock();
        if listening.is_none() {
            let listener = bind(self.address)?.listen(1024)?;
            let (stop, stopped) = oneshot::channel();
            let task = tokio::spawn(accept(listener, Arc::clone(&self.shared), stopped));
            *listening = Some(Listening { stop, task });
        }
        Ok(())
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }

    /// Every request seen so far, in order.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().clone()
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseport(true)?;
    socket.bind(address)?;
    Ok(socket)
}

async fn accept(listener: TcpListener, shared: Arc<Shared>, mut stopped: oneshot::Receiver<()>) {
    let (reset, _) = watch::channel(());
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            _ = &mut stopped => break,
            Some(_) = connections.join_next() => {}
            Ok((mut client, _)) = listener.accept() => {
                shared.connections.fetch_add(1, SeqCst);
                let (shared, mut reset) = (Arc::clone(&shared), reset.subscribe());
                connections.spawn(async move {
                    tokio::select! {
                        _ = shared.carry(&mut client) => {}
                        _ = reset.changed() => drop(client.set_zero_linger()),
                    }
                });
            }
        }
    }
    drop((listener, reset));
    connections.join_all().await;
}

impl Shared {
    async fn carry(&self, client: &mut TcpStream) -> io::Result<()> {
        self.hold(Instant::now(), Traffic::Request).await;
        client.set_nodelay(true)?;
        let server = TcpStream::connect(self.upstream).await?;
        server.set_nodelay(true)?;
        let server = self.connector.connect(self.upstream.ip().into(), server).await?;
        let (from_server, to_server) = tokio::io::split(server);
        let (from_client, to_client) = tokio::io::split(self.acceptor.accept(client).await?);

        let watching = AtomicBool::new(false);
        let note_request = |bytes: &[u8]| {
            if let Some(request) = Request::starting(bytes) {
                watching.store(request.is_watch(), SeqCst);
                self.requests.lock().push(request);
            }
            Traffic::Request
        };
        let classify_reply =
            |_: &[u8]| if watching.load(SeqCst) { Traffic::WatchEvent } else { Traffic::Reply };
        tokio::select! {
            outcome = self.pump(from_client, to_server, note_request) => outcome,
            outcome = self.pump(from_server, to_client, classify_reply) => outcome,
        }
    }

    /// Copies one direction. It reads ahead, so that delays do not add up from chunk to chunk.
    async fn pump(
        &self,
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        classify: impl Fn(&[u8]) -> Traffic,
    ) -> io::Result<()> {
        let (queue, mut queued) = mpsc::unbounded_channel();
        let read = async move {
            loop {
                let mut chunk = Vec::with_capacity(16 * 1024);
                // The end of the stream travels as an empty chunk, held back like any other.
                let ended = !matches!(from.read_buf(&mut chunk).await, Ok(1..));
                if queue.send((Instant::now(), classify(&chunk), chunk)).is_err() || ended {
                    return Ok(());
                }
            }
        };
        let write = async {
            while let Some((arrived, traffic, chunk)) = queued.recv().await {
                self.hold(arrived, traffic).await;
                to.write_all(&chunk).await?;
                to.flush().await?;
            }
            to.shutdown().await
        };
        tokio::try_join!(read, write).map(drop)
    }

    /// Waits until the link lets through what arrived at `arrived`.
    async fn hold(&self, arrived: Instant, traffic: Traffic) {
        let mut link = self.link.subscribe();
        loop {
            let delay = match (*link.borrow_and_update(), traffic) {
                (Link::Frozen, _) => None,
                (Link::Open { .. }, Traffic::Request) => Some(Duration::ZERO),
                (Link::Open { delay, .. }, Traffic::Reply) => Some(delay),
                (Link::Open { watch_delay, .. }, Traffic::WatchEvent) => Some(watch_delay),
            };
            if delay.is_some_and(|delay| arrived.elapsed() >= delay) {
                return;
            }
            tokio::select! {
                () = sleep_until(arrived + delay.unwrap_or_default()), if delay.is_some() => {}
                _ = link.changed() => {}
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
enum Traffic {
    Request,
    Reply,
    WatchEvent,
}
