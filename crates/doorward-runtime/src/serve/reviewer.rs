//! The server's handler: finds a call's policies, parses the review, decides it, and writes the reply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use doorward_cluster::heavy_work;
use doorward_core::spec::FailurePolicy;
use doorward_core::{Decision, Detail, Details, Effort, Request, Response, Review, Status};
use doorward_plan::{CANARY_ANSWER, CANARY_PATH};
use doorward_server::{Deadline, Handler, Lifecycle, Rejection, Tls, Webhook};
use doorward_telemetry::ThrottledLogger;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tracing::{Instrument, Level, Span, debug, debug_span};

use super::metrics::Metrics;
use super::router::{Router, Target, UnknownPolicy};

/// Parsing more than this takes a millisecond, so it is done away from the threads that serve sockets.
const HEAVY_BODY_BYTES: usize = 512 << 10;

/// The longest that a call waits for this replica to load a policy.
const CATCH_UP: Duration = Duration::from_secs(1);

/// Decides with whichever policies the router holds when a call arrives.
pub(super) struct Reviewer {
    router: Arc<Router>,
    metrics: Metrics,
    log: ThrottledLogger,
}

pub(super) enum Route {
    Canary,
    Policies(Arc<Target>),
}

impl Handler for Reviewer {
    type Route = Route;

    async fn route(&self, path: &str, Deadline { arrived, due }: Deadline) -> Option<Route> {
        if path == CANARY_PATH {
            return Some(Route::Canary);
        }
        let target = self.router.target(path)?;
        if target.unknown.as_ref().is_none_or(|it| it.failure_policy == FailurePolicy::Ignore) {
            return Some(Route::Policies(target));
        }
        let until = arrived + CATCH_UP.min((due - arrived) / 2);
        Box::pin(self.router.complete_target(path, until)).await.map(Route::Policies)
    }

    async fn review(
        &self,
        route: Route,
        body: Bytes,
        deadline: Deadline,
    ) -> Result<Vec<u8>, Rejection> {
        let effort = if body.len() > HEAVY_BODY_BYTES { Effort::Full } else { Effort::Brief };
        let review = parse(body, effort, deadline.due).await?;
        let Route::Policies(target) = route else { return Ok(refusal(&review, canary_answer())) };
        if target.only_unnamed && !review.request().name.is_empty() {
            return Ok(review.reply(&Response::default(), None));
        }
        let span = span(&target, &review);
        let decide =
            |detail| target.engine.decide(target.phase, review, deadline.due, effort, detail);
        let decided = match span.is_disabled() {
            true => decide(Detail::Failures).await,
            false => Box::pin(decide(Detail::Full).instrument(span.clone())).await,
        };
        let (review, decision) = decided.or(Err(Rejection::Panicked))?;
        let _entered = span.enter();
        self.log(&decision);
        let mut response = decision.response(&review);
        let unknown = target.unknown.as_ref();
        if let Some(status) = unknown.and_then(|policy| self.unknown(policy, &mut response)) {
            self.metrics.unavailable(target.phase);
            return Ok(refusal(&review, status));
        }
        let reply = review.reply(&response, decision.object.as_ref());
        self.metrics.decided(&target, &decision, deadline.arrived.elapsed());
        Ok(reply)
    }
}

impl Reviewer {
    pub(super) fn new(router: Arc<Router>, registry: &mut Registry) -> Self {
        Self { router, metrics: Metrics::register(registry), log: ThrottledLogger::default() }
    }

    /// Not being async, this has the server compiled in this crate, which is optimised for speed.
    pub(super) fn spawn(
        self,
        socket: TcpListener,
        tls: Arc<Tls>,
        lifecycle: Lifecycle,
        registry: &mut Registry,
    ) -> JoinHandle<()> {
        tokio::spawn(Webhook::new(self, registry).serve(socket, tls, lifecycle))
    }

    /// A policy that this replica does not have is unavailable. Another policy's refusal wins.
    fn unknown(&self, unknown: &UnknownPolicy, response: &mut Response) -> Option<Status> {
        let UnknownPolicy { policy, failure_policy } = unknown;
        self.metrics.unknown_policy_calls.inc();
        if let Some(suppressed) = self.log.admit("an unknown policy") {
            tracing::warn!(%policy, suppressed, "called for a policy that this replica does not have");
        }
        let message = format!("policy {policy} has not reached this replica of Doorward yet");
        debug!(?failure_policy, "{message}");
        if *failure_policy == FailurePolicy::Fail {
            return response.status.is_none().then(|| Status::unavailable(message));
        }
        response.audit_annotations.entry("failed-open".to_owned()).or_insert(message.clone());
        response.warnings.push(message);
        None
    }

    /// A result's message and field may quote the object, so neither is logged.
    fn log(&self, decision: &Decision) {
        let faults = decision.results.iter().filter_map(|it| Some((&it.policy.name, it.fault()?)));
        for (policy, fault) in faults {
            if let Some(suppressed) = self.log.admit(policy) {
                tracing::warn!(%policy, place = fault.place, kind = ?fault.kind, suppressed, "a policy is at fault");
            }
        }
        if !tracing::enabled!(Level::DEBUG) {
            return;
        }
        for (policy, reason) in &decision.unmatched {
            debug!(policy = &*policy.name, reason, "a policy does not apply");
        }
        for it in &decision.results {
            let (policy, rule, result) = (&*it.policy.name, it.rule(), it.result());
            debug!(policy, rule, result, actions = ?it.actions(), "a rule ran");
        }
        let (policy, rule) = decision.refusal().map(|it| (&*it.policy.name, it.rule())).unzip();
        let (verdict, mutated) = (decision.verdict().as_str(), decision.object.is_some());
        debug!(verdict, mutated, policy, rule = rule.flatten(), "decided");
    }
}

async fn parse(body: Bytes, effort: Effort, deadline: Instant) -> Result<Review, Rejection> {
    let parse = move || Review::parse(&body).map_err(|error| Rejection::NotAReview(error.into()));
    if effort == Effort::Brief {
        return parse();
    }
    let parsed = heavy_work(deadline, parse).await.or(Err(Rejection::Panicked))?;
    parsed.ok_or(Rejection::TooManyLarge)?
}

/// Says which request the debug lines are about. Below that level it costs one comparison.
fn span(target: &Target, review: &Review) -> Span {
    if !tracing::enabled!(Level::DEBUG) {
        return Span::none();
    }
    let (uid, phase, request) = (review.uid(), target.phase.as_str(), review.request());
    let Request { subresource, namespace, name: object, .. } = request;
    let (operation, resource) = (request.operation.as_str(), request.resource.resource);
    debug_span!("review", uid, phase, operation, resource, subresource, namespace, object)
}

fn refusal(review: &Review, status: Status) -> Vec<u8> {
    review.reply(&Response { status: Some(status), ..Response::default() }, None)
}

/// Only a refusal is returned to the sender of the probe, whichever replica that is.
fn canary_answer() -> Status {
    let (message, details) = (CANARY_ANSWER.to_owned(), Details::default());
    Status { status: "Failure", message, reason: "BadRequest", code: 400, details }
}
