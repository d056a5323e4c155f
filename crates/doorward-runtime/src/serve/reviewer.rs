//! The server's handler: finds a call's policies, parses the review, decides it, and writes the reply.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use doorward_cluster::{OtherEntries, Panicked, Serialized, heavy_work};
use doorward_control::without_token;
use doorward_core::spec::FailurePolicy;
use doorward_core::{Decision, Detail, Details, Effort, Request, Response, Review, Status};
use doorward_plan::{CANARY_ANSWER, CANARY_PATH, Exemption, OWN_OBJECTS_PATH};
use doorward_server::{Deadline, Handler, Lifecycle, Rejection, Tls, Webhook};
use doorward_telemetry::ThrottledLogger;
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use tracing::{Instrument, Level, Span, debug, debug_span};

use super::guard::Guard;
use super::metrics::Metrics;
use super::policy_review::PolicyReviewer;
use super::router::{Router, Target, UnknownPolicy};
use crate::audit::Load;

/// Parsing more than this takes a millisecond, so it is done away from the threads that serve sockets.
const HEAVY_BODY_BYTES: usize = 512 << 10;

/// The longest that a call waits for this replica to see its path, or to load a policy.
const CATCH_UP: Duration = Duration::from_secs(1);

/// Decides with whichever policies the router holds when a call arrives.
pub(super) struct Reviewer {
    router: Arc<Router>,
    /// `None` without a registration, when anybody may call.
    guard: Option<Guard>,
    metrics: Metrics,
    log: ThrottledLogger,
}

pub(super) enum Route {
    Canary,
    /// One of Doorward's own objects is being applied.
    OwnObject(PolicyReviewer),
    Policies(Arc<Target>),
}

impl Handler for Reviewer {
    type Route = Route;

    async fn route(
        &self,
        path: &str,
        Deadline { arrived, due }: Deadline,
    ) -> Result<Route, Rejection> {
        let until = || arrived + CATCH_UP.min((due - arrived) / 2);
        if let Some(guard) = self.guard.as_ref().filter(|guard| !guard.accepts(path, arrived)) {
            let is_direct = matches!(path, "/validate" | "/mutate");
            if is_direct || !Box::pin(guard.accepts_by(path, until())).await {
                return Err(Rejection::Caller);
            }
        }
        let path = if self.guard.is_some() { without_token(path) } else { path };
        if path == CANARY_PATH {
            return Ok(Route::Canary);
        }
        if let Some(guard) = self.guard.as_ref().filter(|_| path == OWN_OBJECTS_PATH) {
            return Ok(Route::OwnObject(guard.policy_reviewer.clone()));
        }
        let mut target = self.router.target(path).ok_or(Rejection::Path)?;
        let is_stale = |_: &_| self.guard.iter().any(|it| !it.has_current_policies(Instant::now()));
        if target.unknown.is_some() || target.if_stale.as_ref().is_some_and(is_stale) {
            target = Box::pin(self.catch_up(path, until())).await.ok_or(Rejection::Path)?;
        }
        Ok(Route::Policies(target.if_stale.clone().filter(is_stale).unwrap_or(target)))
    }

    async fn review(
        &self,
        route: Route,
        body: Bytes,
        deadline: Deadline,
    ) -> Result<Vec<u8>, Rejection> {
        let effort = if body.len() > HEAVY_BODY_BYTES { Effort::Full } else { Effort::Brief };
        let review = parse(body, effort, deadline.due).await?;
        let target = match route {
            Route::Policies(target) => target,
            Route::Canary => return Ok(refusal(&review, canary_answer())),
            Route::OwnObject(reviewer) => {
                let response = Box::pin(reviewer.review(&review, deadline.due)).await;
                return Ok(review.reply(&response, None));
            }
        };
        let Some(target) = self.narrow(target, &review) else {
            return Ok(review.reply(&Response::default(), None));
        };
        let span = span(&target, &review);
        let decided = match span.is_disabled() && target.others.is_none() {
            true => {
                let decide = target.engine.decide(
                    target.phase,
                    review,
                    deadline.due,
                    effort,
                    Detail::Failures,
                );
                decide.await.map(|(review, decision)| (review, Serialized::Decided(decision)))
            }
            false => {
                Box::pin(
                    self.decide(&target, review, deadline.due, effort).instrument(span.clone()),
                )
                .await
            }
        };
        let (review, decision) = match decided.or(Err(Rejection::Panicked))? {
            (review, Serialized::Decided(decision)) => (review, decision),
            (review, Serialized::AlreadyExists) => {
                return Ok(refusal(&review, Status::already_exists(&review.request())));
            }
        };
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
    pub(super) fn new(router: Arc<Router>, guard: Option<Guard>, registry: &mut Registry) -> Self {
        let (metrics, log) = (Metrics::register(registry), ThrottledLogger::default());
        Self { router, guard, metrics, log }
    }

    pub(super) fn load(&self) -> Load {
        self.metrics.load()
    }

    /// Decides a call that goes through the ledger, or that is logged in detail.
    async fn decide(
        &self,
        target: &Target,
        review: Review,
        deadline: Instant,
        effort: Effort,
    ) -> Result<(Review, Serialized), Panicked> {
        let detail = if tracing::enabled!(Level::DEBUG) { Detail::Full } else { Detail::Failures };
        let Some((guard, others)) = self.guard.as_ref().zip(target.others.as_ref()) else {
            let decided =
                target.engine.decide(target.phase, review, deadline, effort, detail).await;
            return decided.map(|(review, decision)| (review, Serialized::Decided(decision)));
        };
        let others = OtherEntries {
            engine: others.beside(&target.engine),
            is_registered: &|it| guard.is_registered(it),
        };
        guard.ledger.decide(&target.engine, others, review, deadline, effort, detail).await
    }

    /// Waits for what this replica lacks to answer for `path`.
    async fn catch_up(&self, path: &str, until: Instant) -> Option<Arc<Target>> {
        let target = self.router.complete_target(path, until).await?;
        if let Some(guard) = self.guard.as_ref().filter(|_| target.if_stale.is_some()) {
            guard.wait_for_current_policies(until).await;
        }
        self.router.complete_target(path, until).await
    }

    /// The part of an entry's policies that a request is not exempt from, if there is any.
    fn narrow(&self, target: Arc<Target>, review: &Review) -> Option<Arc<Target>> {
        let (Some(guard), Some(for_lifelines)) = (&self.guard, &target.for_lifelines) else {
            return Some(target);
        };
        let request = review.request();
        match guard.lifelines.exemption(&request) {
            _ if target.only_unnamed && !request.name.is_empty() => None,
            Exemption::None => Some(target),
            Exemption::Default => Some(Arc::clone(for_lifelines)),
            Exemption::All => None,
        }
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
