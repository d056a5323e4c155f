//! A proxy between a client and the API servers.
//!
//! The relay ends TLS with the API server's own certificate, so it sees each request line and can
//! treat watches apart. It speaks HTTP/1.1, where a connection carries one request at a time.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc;
use tokio_rustls::client::TlsStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};

use super::Request;
use super::link::{Chunk, Fault, Link, Traffic};
use super::listener::{Handler, Listener};
use crate::ApiServer;

/// A proxy between one client and the API servers. It runs on the runtime that made it.
pub struct Relay(Listener<Shared>);

struct Shared {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
    link: Link,
    routes: Mutex<Routes>,
    throttle: Mutex<Option<Throttle>>,
    request_delay: Mutex<Option<RequestDelay>>,
    requests: Mutex<Vec<Request>>,
}

struct Routes {
    watches: Vec<SocketAddr>,
    others: Vec<SocketAddr>,
}

struct Throttle {
    retry_after: Duration,
    picks: Box<dyn FnMut(&Request) -> bool + Send>,
}

type RequestDelay = Box<dyn FnMut(&Request) -> Duration + Send>;

impl Relay {
    pub(crate) fn start(
        upstream: SocketAddr,
        acceptor: TlsAcceptor,
        connector: TlsConnector,
    ) -> Result<Self> {
        let shared = Shared {
            acceptor,
            connector,
            link: Link::default(),
            routes: Mutex::new(Routes { watches: vec![upstream], others: vec![upstream] }),
            throttle: Mutex::default(),
            request_delay: Mutex::default(),
            requests: Mutex::default(),
        };
        Ok(Self(Listener::start(upstream.ip(), shared)?))
    }

    /// Where the relay listens.
    pub fn address(&self) -> SocketAddr {
        self.0.address
    }

    /// Gives connections to `servers` in turn, and skips one that is stopped.
    pub fn balance(&self, servers: &[ApiServer]) {
        let addresses: Vec<_> = servers.iter().map(ApiServer::address).collect();
        *self.0.handler.routes.lock() = Routes { watches: addresses.clone(), others: addresses };
    }

    /// Sends new watches to one server, and all other requests to another. Open watches stay.
    pub fn split(&self, watches: &ApiServer, others: &ApiServer) {
        *self.0.handler.routes.lock() =
            Routes { watches: vec![watches.address()], others: vec![others.address()] };
    }

    /// Answers the requests that `picks` chooses with 429 and `Retry-After`, in whole seconds.
    pub fn throttle(
        &self,
        retry_after: Duration,
        picks: impl FnMut(&Request) -> bool + Send + 'static,
    ) {
        *self.0.handler.throttle.lock() = Some(Throttle { retry_after, picks: Box::new(picks) });
    }

    /// Throttles every `nth` request.
    pub fn throttle_every(&self, nth: usize, retry_after: Duration) {
        let mut count = (1..=nth).cycle();
        self.throttle(retry_after, move |_| count.next() == Some(nth));
    }

    /// Holds back everything that the API server sends by `delay`.
    pub fn delay(&self, delay: Duration) {
        self.0.handler.link.set(Some(Fault::Delayed { replies: delay, watch_events: delay }));
    }

    /// Holds back each request for as long as `delay_of` says, as the queue of a busy API server would.
    pub fn delay_requests(&self, delay_of: impl FnMut(&Request) -> Duration + Send + 'static) {
        *self.0.handler.request_delay.lock() = Some(Box::new(delay_of));
    }

    /// Holds back watch events by `delay`, on open watches too. Other requests stay fast.
    pub fn delay_watches(&self, delay: Duration) {
        let fault = Fault::Delayed { replies: Duration::ZERO, watch_events: delay };
        self.0.handler.link.set(Some(fault));
    }

    /// Passes nothing on. Connections stay open, and new ones are accepted and never answered.
    pub fn freeze(&self) {
        self.0.handler.link.set(Some(Fault::Frozen));
    }

    /// Resets every open connection and refuses new ones.
    pub async fn cut(&self) {
        self.0.cut().await;
    }

    /// Ends any fault, throttling included. Replies that were held back are delivered at once.
    pub fn restore(&self) -> Result<()> {
        self.0.handler.link.set(None);
        self.0.handler.throttle.lock().take();
        self.0.handler.request_delay.lock().take();
        Ok(self.0.listen()?)
    }

    /// How many connections have been accepted.
    pub fn connections(&self) -> usize {
        self.0.accepted()
    }

    /// Every request seen so far, in order, throttled or not.
    pub fn requests(&self) -> Vec<Request> {
        self.0.handler.requests.lock().clone()
    }
}

impl Handler for Shared {
    async fn serve(&self, client: &mut TcpStream, turn: usize) -> io::Result<()> {
        self.link.open().await;
        let server = self.connect(&self.servers(Traffic::Reply), turn).await?;
        let (from_client, to_client) = tokio::io::split(self.acceptor.accept(client).await?);
        let (replies, queued) = mpsc::unbounded_channel();
        tokio::select! {
            outcome = self.forward(from_client, server, turn, &replies) => outcome,
            outcome = self.link.deliver(queued, to_client) => outcome,
        }
    }
}

impl Shared {
    /// Sends each request where it belongs, and queues the replies, until the client leaves.
    async fn forward(
        &self,
        mut client: impl AsyncRead + Unpin,
        mut server: TlsStream<TcpStream>,
        turn: usize,
        replies: &mpsc::UnboundedSender<Chunk>,
    ) -> io::Result<()> {
        let (mut expected, mut is_throttled) = (Traffic::Reply, false);
        loop {
            let chunk = tokio::select! {
                chunk = Chunk::read(&mut client, Traffic::Request) => chunk,
                reply = Chunk::read(&mut server, expected) => {
                    let ended = reply.bytes.is_empty();
                    let _ = replies.send(reply);
                    if ended {
                        // The connection ends once all that is queued has been delivered.
                        std::future::pending::<()>().await;
                    }
                    continue;
                }
            };
            let request = Request::starting(&chunk.bytes);
            self.requests.lock().extend(request.clone());
            self.link.open().await;
            if chunk.bytes.is_empty() {
                return server.shutdown().await;
            }
            if let Some(request) = request {
                let delay = self.request_delay.lock().as_mut().map(|delay_of| delay_of(&request));
                if let Some(delay) = delay {
                    tokio::time::sleep(delay).await;
                }
                expected = if request.is_watch() { Traffic::WatchEvent } else { Traffic::Reply };
                let (servers, refusal) = (self.servers(expected), self.refusal(&request));
                is_throttled = refusal.is_some();
                if let Some(refusal) = refusal {
                    let _ = replies.send(Chunk::new(Traffic::Reply, refusal.into_bytes()));
                } else if !servers.contains(&server.get_ref().0.peer_addr()?) {
                    server = self.connect(&servers, turn).await?;
                }
            }
            if !is_throttled {
                server.write_all(&chunk.bytes).await?;
                server.flush().await?;
            }
        }
    }

    fn servers(&self, traffic: Traffic) -> Vec<SocketAddr> {
        let routes = self.routes.lock();
        match traffic {
            Traffic::WatchEvent => routes.watches.clone(),
            Traffic::Request | Traffic::Reply => routes.others.clone(),
        }
    }

    async fn connect(
        &self,
        servers: &[SocketAddr],
        turn: usize,
    ) -> io::Result<TlsStream<TcpStream>> {
        let stream = super::connect(servers, turn).await?;
        self.connector.connect(stream.peer_addr()?.ip().into(), stream).await
    }

    /// The whole reply, if the request is to be throttled.
    fn refusal(&self, request: &Request) -> Option<String> {
        let mut throttle = self.throttle.lock();
        let Throttle { retry_after, picks } = throttle.as_mut()?;
        let seconds = picks(request).then_some(retry_after.as_secs())?;
        let status = json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": 429,
            "reason": "TooManyRequests", "message": "Too many requests, please try again later.",
            "details": {"retryAfterSeconds": seconds},
        })
        .to_string();
        Some(format!(
            "HTTP/1.1 429 Too Many Requests\r\nRetry-After: {seconds}\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{status}",
            status.len()
        ))
    }
}
