//! Accepts connections, and serves each until it closes.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use doorward_telemetry::ThrottledLogger;
use futures::FutureExt;
use http::{Request, Version, header};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::TaskTracker;

use crate::lifecycle::Stage;
use crate::limiter::ConnectionLimiter;
use crate::linger::Lingering;
use crate::reply::{self, Reply};
use crate::{Lifecycle, Rejection, Tls};

/// How often a connection is checked for being idle. Near the limit, once is enough to close it.
const IDLE_CHECK: Duration = Duration::from_secs(2);

/// The calls on one HTTP/2 connection, and what each may send ahead. The connection's window holds all
/// of theirs, or bodies that wait for memory would stall those that have it.
const HTTP2_STREAMS: u32 = 100;
const HTTP2_STREAM_WINDOW: u32 = 64 << 10;

/// The time for a handshake, and then for the first request's head.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// Longer than the API server's own 90 s, so that it is the one to close: it would not repeat a call
/// that met a closing connection.
const IDLE_TIMEOUT: Duration = Duration::from_secs(100);

/// How long a new connection outlives a shutdown. The API server opens one for a call that is waiting,
/// and fails that call if the connection closes before it is sent.
const FIRST_CALL_GRACE: Duration = Duration::from_secs(2);

/// Time for the longest call to finish.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(30);

/// What answers requests.
pub(crate) trait Service: Send + Sync + 'static {
    fn call(&self, request: Request<Incoming>) -> impl Future<Output = Reply> + Send;
}

struct Listener<S> {
    service: S,
    tls: Option<Arc<Tls>>,
    lifecycle: Lifecycle,
    limiter: ConnectionLimiter,
    log: ThrottledLogger,
}

/// Binds a socket.
pub fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    // The API server opens a connection for each call in a burst, and a dropped SYN costs it a second.
    const BACKLOG: u32 = 4096;
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Serves until the lifecycle stops and every connection has closed.
pub(crate) async fn serve(
    socket: TcpListener,
    tls: Option<Arc<Tls>>,
    lifecycle: Lifecycle,
    service: impl Service,
) {
    let (limiter, log) = (ConnectionLimiter::new(), ThrottledLogger::default());
    let listener = Arc::new(Listener { service, tls, lifecycle, limiter, log });
    let connections = TaskTracker::new();
    let accept = async {
        while let Some(permit) = listener.limiter.acquire().await {
            match socket.accept().await {
                Ok((stream, _)) => {
                    let connection = Arc::clone(&listener).handshake(stream);
                    connections.spawn(connection.map(|()| drop(permit)));
                }
                Err(error) => {
                    listener.log.warn("cannot accept a connection", &error);
                    sleep(Duration::from_millis(50)).await;
                }
            }
        }
    };
    tokio::select! {
        // Closing the socket resets the connections that wait to be accepted.
        biased;
        () = accept => {}
        () = listener.lifecycle.reached(Stage::Stopping) => {}
    }
    drop(socket);
    connections.close();
    connections.wait().await;
}

impl<S: Service> Listener<S> {
    async fn handshake(self: Arc<Self>, stream: TcpStream) {
        drop(stream.set_nodelay(true));
        let Some(tls) = &self.tls else { return Box::pin(self.serve_http(stream, false)).await };
        let handshake = tokio::select! {
            handshake = timeout(HANDSHAKE_TIMEOUT, Box::pin(tls.accept(stream))) => handshake,
            () = self.wait_until_closing(Stage::Stopping) => return,
            () = self.wait_until_nearly_full() => return,
        };
        match handshake {
            Ok(Ok(stream)) => {
                let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
                Box::pin(self.serve_http(Lingering::new(stream), is_http2)).await;
            }
            // A TCP health check.
            Ok(Err(error)) if error.kind() == std::io::ErrorKind::UnexpectedEof => {}
            Ok(Err(error)) => self.log.warn(
                "a TLS handshake failed; does the caBundle match the certificate, and the caller --client-ca?",
                &error,
            ),
            Err(error) => self.log.warn("a TLS handshake stalled", &error),
        }
    }

    /// Waits for a stage of the shutdown, but leaves a new connection time for its first call.
    async fn wait_until_closing(&self, stage: Stage) {
        let earliest = Instant::now() + FIRST_CALL_GRACE;
        self.lifecycle.reached(stage).await;
        sleep_until(earliest).await;
    }

    async fn wait_until_nearly_full(&self) {
        sleep(IDLE_CHECK).await;
        while !self.limiter.is_nearly_full() {
            sleep(IDLE_CHECK).await;
        }
    }

    async fn serve_http(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        is_http2: bool,
    ) {
        let called = AtomicBool::new(false);
        let service = service_fn(|request| {
            called.store(true, Ordering::Relaxed);
            Box::pin(Arc::clone(&self).respond(request))
        });
        let mut builder = auto::Builder::new(TokioExecutor::new());
        builder.http1().max_buf_size(64 << 10);
        builder
            .http2()
            .max_concurrent_streams(HTTP2_STREAMS)
            .initial_stream_window_size(HTTP2_STREAM_WINDOW)
            .initial_connection_window_size(HTTP2_STREAMS * HTTP2_STREAM_WINDOW);
        let builder = if is_http2 { builder.http2_only() } else { builder.http1_only() };
        let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
        // HTTP/2 can say "no more calls" without a race. HTTP/1.1 says it with its next reply.
        let mut shutdown =
            pin!(self.wait_until_closing(if is_http2 { Stage::Draining } else { Stage::Stopping }));
        let (mut idle_limit, mut idle) = (HANDSHAKE_TIMEOUT, Duration::ZERO);
        loop {
            tokio::select! {
                biased;
                _ = &mut connection => return,
                () = &mut shutdown => break,
                () = sleep(IDLE_CHECK) => match called.swap(false, Ordering::Relaxed) {
                    true => (idle_limit, idle) = (IDLE_TIMEOUT, Duration::ZERO),
                    false if idle + IDLE_CHECK >= idle_limit => return,
                    false if self.limiter.is_nearly_full() => break,
                    false => idle += IDLE_CHECK,
                },
            }
        }
        connection.as_mut().graceful_shutdown();
        // A client that never calls may never close either. A first call can still be on its way.
        let is_open = timeout(Duration::from_secs(1), &mut connection).await.is_err();
        if is_open && (idle_limit == IDLE_TIMEOUT || called.load(Ordering::Relaxed)) {
            drop(timeout(CLOSING_TIMEOUT, connection).await);
        }
    }

    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Reply, Infallible> {
        let is_http1 = request.version() < Version::HTTP_2;
        let reply = AssertUnwindSafe(self.service.call(request)).catch_unwind().await;
        let reply = reply.unwrap_or_else(|_| Rejection::Panicked.reply());
        Ok(if is_http1 && self.lifecycle.stage() >= Stage::Draining {
            reply::with_header(reply, header::CONNECTION, "close")
        } else {
            reply
        })
    }
}

#[cfg(test)]
mod tests {
    use http::StatusCode;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    struct Fragile;

    impl Service for Fragile {
        async fn call(&self, request: Request<Incoming>) -> Reply {
            assert_ne!(request.uri().path(), "/panic");
            reply::text(StatusCode::OK, "fine")
        }
    }

    #[tokio::test]
    async fn a_panic_costs_one_request_and_not_even_its_connection() {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(socket.local_addr().unwrap()).await.unwrap();
        tokio::spawn(serve(socket, None, Lifecycle::default(), Fragile));
        client
            .write_all(b"GET /panic HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\nconnection: close\r\n\r\n")
            .await
            .unwrap();
        let mut replies = String::new();
        client.read_to_string(&mut replies).await.unwrap();
        let codes: Vec<_> = replies.lines().filter(|line| line.starts_with("HTTP/1.1")).collect();
        assert_eq!(codes, ["HTTP/1.1 500 Internal Server Error", "HTTP/1.1 200 OK"]);
    }
}
