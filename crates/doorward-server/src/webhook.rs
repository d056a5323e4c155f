//! `POST /validate`, `POST /mutate` and the registered entries' paths: decode, decide, encode.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_cluster::{Panicked, Throttle, heavy_work};
use doorward_core::spec::FailurePolicy;
use doorward_core::{Decision, Detail, Details, Effort, Response, Review, ReviewError, Status};
use doorward_plan::{CANARY_ANSWER, CANARY_PATH};
use futures::future::BoxFuture;
use http::request::Parts;
use http::{Method, Request, StatusCode, Version, header};
use hyper::body::Incoming;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use crate::body::{self, BodyError, Room};
use crate::connections::{self, Handler};
use crate::metrics::Metrics;
use crate::reply::{self, Reply};
use crate::router::{Lacking, Target};
use crate::{Lifecycle, Router, Tls, deadline};

/// Parsing more than this takes a millisecond, so it is done away from the threads that serve sockets.
const HEAVY_BODY_BYTES: usize = 512 << 10;

/// The longest that a call waits for this replica to hear of a policy.
const CATCH_UP: Duration = Duration::from_secs(1);

/// The admission endpoint.
pub struct Webhook {
    router: Arc<Router>,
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
    /// Decides with whichever policies `router` holds when a call arrives.
    pub fn new(router: Arc<Router>, registry: &mut Registry) -> Self {
        Self {
            router,
            room: Room::default(),
            metrics: Metrics::register(registry),
            throttle: Throttle::default(),
        }
    }

    /// Serves HTTP/1.1 and HTTP/2 over TLS until the lifecycle stops.
    ///
    /// The box has the future compiled in this crate, which is optimised for speed, and not in the caller's.
    pub fn serve(
        self,
        socket: TcpListener,
        tls: Arc<Tls>,
        lifecycle: Lifecycle,
    ) -> BoxFuture<'static, ()> {
        Box::pin(connections::serve(socket, Some(tls), lifecycle, self))
    }

    async fn admit(&self, head: Parts, body: &mut Incoming) -> Result<Vec<u8>, Rejection> {
        let arrived = Instant::now();
        let deadline = arrived + deadline::budget(head.uri.query());
        let target = match head.uri.path() {
            CANARY_PATH => None,
            path => Some(self.target(path, arrived, deadline).await.ok_or(Rejection::Path)?),
        };
        if head.method != Method::POST {
            return Err(Rejection::Method);
        }
        let (body, _reservation) = self.room.read(body, deadline).await?;
        let effort = if body.len() > HEAVY_BODY_BYTES { Effort::Full } else { Effort::Brief };
        let review = match effort {
            Effort::Brief => Review::parse(&body)?,
            Effort::Full => heavy_work(deadline, move || Review::parse(&body))
                .await?
                .ok_or(BodyError::NoRoom)??,
        };
        let Some(target @ Target { phase, engine, lacking, .. }) = target.as_deref() else {
            return Ok(review
                .reply(&Response { status: Some(canary_answer()), ..Response::default() }, None));
        };
        if target.only_unnamed && !review.request().name.is_empty() {
            return Ok(review.reply(&Response::default(), None));
        }
        let (review, decision) =
            engine.decide(*phase, review, deadline, effort, Detail::Failures).await?;
        let mut response = decision.response(&review);
        self.log_faults(&decision);
        if let Some(status) = lacking.as_ref().and_then(|lacking| self.lack(lacking, &mut response))
        {
            self.metrics.unavailable(*phase);
            return Ok(
                review.reply(&Response { status: Some(status), ..Response::default() }, None)
            );
        }
        let reply = review.reply(&response, decision.object.as_ref());
        self.metrics.decided(target, &decision, arrived.elapsed());
        Ok(reply)
    }

    async fn target(&self, path: &str, arrived: Instant, deadline: Instant) -> Option<Arc<Target>> {
        let target = self.router.target(path)?;
        if !matches!(target.lacking, Some(Lacking { failure_policy: FailurePolicy::Fail, .. })) {
            return Some(target);
        }
        let until = arrived + CATCH_UP.min((deadline - arrived) / 2);
        Box::pin(self.router.complete_target(path, until)).await
    }

    /// A policy that this replica lacks is unavailable. Another policy's refusal stands.
    fn lack(&self, lacking: &Lacking, response: &mut Response) -> Option<Status> {
        let Lacking { policy, failure_policy } = lacking;
        self.metrics.lacked_policy();
        if let Some(suppressed) = self.throttle.admit("lacking a policy") {
            tracing::warn!(%policy, suppressed, "called for a policy that this replica does not have");
        }
        let message = format!("policy {policy} has not reached this replica of Doorward yet");
        if *failure_policy == FailurePolicy::Fail {
            return response.status.is_none().then(|| Status::unavailable(message));
        }
        response.audit_annotations.entry("failed-open".to_owned()).or_insert(message.clone());
        response.warnings.push(message);
        None
    }

    /// A fault's message may quote the object, so only its place is logged.
    fn log_faults(&self, decision: &Decision) {
        for (policy, fault) in
            decision.results.iter().filter_map(|it| Some((&it.policy.name, it.fault()?)))
        {
            if let Some(suppressed) = self.throttle.admit(policy) {
                tracing::warn!(%policy, place = fault.place, kind = ?fault.kind, suppressed, "a policy is at fault");
            }
        }
    }
}

/// Only a refusal finds its way back to the sender of the probe, whichever replica that is.
fn canary_answer() -> Status {
    let (message, details) = (CANARY_ANSWER.to_owned(), Details::default());
    Status { status: "Failure", message, reason: "BadRequest", code: 400, details }
}

impl Handler for Webhook {
    async fn handle(&self, request: Request<Incoming>) -> Reply {
        let (head, mut body) = request.into_parts();
        // HTTP/2 can stop a sender without losing the reply.
        let is_http1 = head.version < Version::HTTP_2;
        match self.admit(head, &mut body).await {
            Ok(review) => reply::ok("application/json", review),
            Err(rejection) => {
                if is_http1 && !matches!(rejection, Rejection::Body(BodyError::TooSlow)) {
                    tokio::spawn(body::discard(body));
                }
                let reply = rejection.reply();
                self.metrics.rejected(reply.status());
                reply
            }
        }
    }
}
