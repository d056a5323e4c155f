//! `/livez`, `/readyz` and `/metrics`, in plain HTTP.

use http::{Method, Request, StatusCode, header};
use hyper::body::Incoming;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::Lifecycle;
use crate::connections::{self, Service};
use crate::lifecycle::Stage;
use crate::reply::{self, Reply};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The endpoint for the kubelet and Prometheus.
pub struct Operations {
    /// What `/metrics` shows.
    pub registry: Registry,
    /// What `/readyz` shows.
    pub lifecycle: Lifecycle,
}

impl Operations {
    /// Serves until the lifecycle stops.
    pub async fn serve(self, socket: TcpListener) {
        connections::serve(socket, None, self.lifecycle.clone(), self).await;
    }
}

impl Service for Operations {
    async fn call(&self, request: Request<Incoming>) -> Reply {
        let unavailable = |why| reply::text(StatusCode::SERVICE_UNAVAILABLE, why);
        match (request.uri().path(), self.lifecycle.stage()) {
            (path, _) if !matches!(path, "/livez" | "/readyz" | "/metrics") => {
                reply::text(StatusCode::NOT_FOUND, "the paths are /livez, /readyz and /metrics")
            }
            _ if !matches!(*request.method(), Method::GET | Method::HEAD) => {
                let reply = reply::text(StatusCode::METHOD_NOT_ALLOWED, "use GET");
                reply::with_header(reply, header::ALLOW, "GET, HEAD")
            }
            ("/livez", _) | ("/readyz", Stage::Ready) => reply::text(StatusCode::OK, "ok"),
            ("/readyz", Stage::Starting) => unavailable("starting"),
            ("/readyz", _) => unavailable("shutting down"),
            _ => {
                let mut metrics = String::new();
                match encode(&mut metrics, &self.registry) {
                    Ok(()) => reply::ok(OPEN_METRICS, metrics),
                    Err(error) => reply::text(StatusCode::INTERNAL_SERVER_ERROR, error),
                }
            }
        }
    }
}
