//! `POST /validate` and `POST /mutate`: decode, decide, encode.

use std::sync::Arc;
use std::time::Instant;

use arc_swap::ArcSwap;
use doorward_cluster::{Engine, Panicked, Throttle, heavy_work};
use doorward_core::{Decision, Effort, Phase, Review, ReviewError};
use http::{Method, Request, StatusCode, header};
use hyper::body::Incoming;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::body::{BodyError, Room};
use crate::connections::{self, Handler};
use crate::metrics::Metrics;
use crate::reply::{self, Reply};
use crate::{Lifecycle, Tls, deadline};

/// Parsing more than this takes a millisecond, so it is done away from the threads that serve sockets.
const HEAVY_BODY_BYTES: usize = 512 << 10;

/// The admission endpoint.
pub struct Webhook {
    engine: Arc<ArcSwap<Engine>>,
    room: Room,
    metrics: Metrics,
    throttle: Throttle,
}

/// Why a call gets no AdmissionReview back.
#[derive(Debug, thiserror::Error)]
enum Rejection {
    #[error("the paths are /validate and /mutate")]
    Path,
    #[error("an AdmissionReview is sent with POST")]
    Method,
    #[error(transparent)]
    Body(#[from] BodyError),
    #[error(transparent)]
    Review(#[from] ReviewError),
    #[error(transparent)]
    Panicked(#[from] Panicked),
}

impl Rejection {
    fn reply(&self) -> Reply {
        match self {
            Self::Path => reply::text(StatusCode::NOT_FOUND, self),
            Self::Method => reply::with_header(
                reply::text(StatusCode::METHOD_NOT_ALLOWED, self),
                header::ALLOW,
                "POST",
            ),
            Self::Body(error) => reply::text(error.code(), self),
            Self::Review(_) => reply::text(StatusCode::BAD_REQUEST, self),
            Self::Panicked(_) => reply::text(StatusCode::INTERNAL_SERVER_ERROR, self),
        }
    }
}

impl Webhook {
    /// Decides with whichever engine `engine` holds when a call arrives.
    pub fn new(engine: Arc<ArcSwap<Engine>>, registry: &mut Registry) -> Self {
        Self {
            engine,
            room: Room::default(),
            metrics: Metrics::register(registry),
            throttle: Throttle::default(),
        }
    }

    /// Serves HTTP/1.1 and HTTP/2 over TLS until the lifecycle stops.
    pub async fn serve(self, socket: TcpListener, tls: Arc<Tls>, lifecycle: Lifecycle) {
        connections::serve(socket, Some(tls), lifecycle, self).await;
    }

    async fn admit(&self, request: Request<Incoming>) -> Result<Vec<u8>, Rejection> {
        let arrived = Instant::now();
        let phase = match request.uri().path() {
            "/validate" => Phase::Validate,
            "/mutate" => Phase::Mutate,
            _ => return Err(Rejection::Path),
        };
        if request.method() != Method::POST {
            return Err(Rejection::Method);
        }
        let deadline = arrived + deadline::budget(request.uri().query());
        let (body, _reservation) = self.room.read(request.into_body(), deadline).await?;
        let effort = if body.len() > HEAVY_BODY_BYTES { Effort::Full } else { Effort::Brief };
        let review = match effort {
            Effort::Brief => Review::parse(&body)?,
            Effort::Full => heavy_work(deadline, move || Review::parse(&body))
                .await?
                .ok_or(BodyError::NoRoom)??,
        };
        let (review, decision) =
            self.engine.load_full().decide(phase, review, deadline, effort).await?;
        let reply = review.reply(&decision);
        self.metrics.decided(phase, &decision, arrived.elapsed());
        self.log_faults(&decision);
        Ok(reply)
    }

    /// A fault's message may quote the object, so only its place is logged.
    fn log_faults(&self, decision: &Decision) {
        for fault in &decision.faults {
            if let Some(suppressed) = self.throttle.admit(fault.policy.name()) {
                tracing::warn!(policy = %fault.policy.name(), place = fault.what.place, kind = ?fault.what.kind, suppressed, "a policy is at fault");
            }
        }
    }
}

impl Handler for Webhook {
    async fn handle(&self, request: Request<Incoming>) -> Reply {
        match self.admit(request).await {
            Ok(review) => reply::ok("application/json", review),
            Err(rejection) => {
                let reply = rejection.reply();
                self.metrics.rejected(reply.status());
                reply
            }
        }
    }
}
