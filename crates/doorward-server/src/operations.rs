//! `/livez`, `/readyz` and `/metrics`, in plain HTTP.

use http::{Method, Request, StatusCode, header};
use hyper::body::Incoming;
use prometheus_client::encoding::text::encode;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::Lifecycle;
use crate::connections::{self, Handler};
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

impl Handler for Operations {
    async fn handle(&self, request: Request<Incoming>) -> Reply {
        let path = request.uri().path();
        if !matches!(path, "/livez" | "/readyz" | "/metrics") {
            return reply::text(
                StatusCode::NOT_FOUND,
                "the paths are /livez, /readyz and /metrics",
            );
        }
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return reply::with_header(
                reply::text(StatusCode::METHOD_NOT_ALLOWED, "use GET"),
                header::ALLOW,
                "GET, HEAD",
            );
        }
        match (path, self.lifecycle.stage()) {
            ("/livez", _) | ("/readyz", Stage::Ready) => reply::text(StatusCode::OK, "ok"),
            ("/readyz", Stage::Starting) => {
                reply::text(StatusCode::SERVICE_UNAVAILABLE, "starting")
            }
            ("/readyz", _) => reply::text(StatusCode::SERVICE_UNAVAILABLE, "shutting down"),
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
