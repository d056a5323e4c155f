//! The admission endpoint: reads a call within the limits, and passes it to a [`Handler`].

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytes::Bytes;
use doorward_telemetry::register;
use futures::FutureExt;
use http::request::Parts;
use http::{Method, Request, Version};
use hyper::body::Incoming;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::body::{self, BodyLimiter};
use crate::connections::{self, Service};
use crate::reply::{self, Reply};
use crate::{Deadline, Lifecycle, Rejection, Tls};

/// What answers AdmissionReviews.
pub trait Handler: Send + Sync + 'static {
    /// What a path resolves to.
    type Route: Send;

    /// Looks a path up before any of the body is read.
    fn route(
        &self,
        path: &str,
        deadline: Deadline,
    ) -> impl Future<Output = Result<Self::Route, Rejection>> + Send;

    /// Turns the body of a call into the body of its reply.
    fn review(
        &self,
        route: Self::Route,
        body: Bytes,
        deadline: Deadline,
    ) -> impl Future<Output = Result<Vec<u8>, Rejection>> + Send;
}

/// A handler behind the server's limits.
pub struct Webhook<H> {
    handler: H,
    bodies: BodyLimiter,
    rejected: Family<[(&'static str, u16); 1], Counter>,
}

impl<H: Handler> Webhook<H> {
    /// Also adds the metric of rejected calls.
    pub fn new(handler: H, registry: &mut Registry) -> Self {
        let help = "Calls answered with an HTTP error instead of a review";
        let rejected: Family<_, Counter> = register(registry, "rejected_requests", help);
        // A series that begins at 1 shows Prometheus no increase, and so raises no alert.
        Rejection::CODES.iter().for_each(|&code| drop(rejected.get_or_create(&[("code", code)])));
        Self { handler, bodies: BodyLimiter::default(), rejected }
    }

    /// Serves HTTP/1.1 and HTTP/2 over TLS until the lifecycle stops.
    pub async fn serve(self, socket: TcpListener, tls: Arc<Tls>, lifecycle: Lifecycle) {
        connections::serve(socket, Some(tls), lifecycle, self).await;
    }

    async fn review(&self, head: Parts, body: &mut Incoming) -> Result<Vec<u8>, Rejection> {
        let deadline = Deadline::of(head.uri.query());
        let route = self.handler.route(head.uri.path(), deadline).await?;
        if head.method != Method::POST {
            return Err(Rejection::Method);
        }
        let (body, _reservation) = self.bodies.read(body, deadline.due).await?;
        self.handler.review(route, body, deadline).await
    }
}

impl<H: Handler> Service for Webhook<H> {
    async fn call(&self, request: Request<Incoming>) -> Reply {
        let (head, mut body) = request.into_parts();
        // HTTP/2 can stop a sender without losing the reply.
        let is_http1 = head.version < Version::HTTP_2;
        // A panic is caught here too, so that it is counted.
        let reviewed = AssertUnwindSafe(self.review(head, &mut body)).catch_unwind().await;
        match reviewed.unwrap_or(Err(Rejection::Panicked)) {
            Ok(review) => reply::ok("application/json", review),
            Err(rejection) => {
                if is_http1 && !matches!(rejection, Rejection::TooSlow) {
                    tokio::spawn(body::discard(body));
                }
                let reply = rejection.reply();
                self.rejected.get_or_create(&[("code", reply.status().as_u16())]).inc();
                reply
            }
        }
    }
}
