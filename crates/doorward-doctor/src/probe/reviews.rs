//! The reviews that one webhook is sent. Each is marked as a dry run.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use super::proxy::Proxy;
use super::webhook::network_path;
use super::{Answer, Session, direct, timed};
use crate::facts::{Dial, Exchange, Replica, ReviewProbe, Seen};
use crate::matching::Match;
use crate::reply::{MAX_REPLY_BYTES, Outcome, SentReview};
use crate::request::{Operation, Request, Resource, Variant, merge};
use crate::sample::{Sample, is_well_known};
use crate::webhook::Webhook;

/// The longest wait for one reply, whatever the webhook's `timeoutSeconds`.
const REPLY_TIME: Duration = Duration::from_secs(10);
/// Added to that, for the round trip.
const SLACK: Duration = Duration::from_secs(2);
/// No call to a webhook lasts beyond this, counted from the first.
const PROBE_TIME: Duration = Duration::from_secs(25);
const PARALLEL_CALLS: usize = 4;

pub enum NetworkPath<'a> {
    Proxy(Proxy<'a>, u16),
    Direct(&'a str, u16),
}

pub struct Prober<'a> {
    pub(super) session: &'a Session<'a>,
    index: usize,
    pub(super) webhook: &'a Webhook,
    network_path: NetworkPath<'a>,
    deadline: Instant,
    permits: Semaphore,
}

impl<'a> Prober<'a> {
    /// A prober of the webhook at `index`, or the reason why it cannot be called.
    pub fn new(
        session: &'a Session<'a>,
        index: usize,
        replicas: &'a [Replica],
        started: Instant,
    ) -> Seen<Self> {
        let webhook = session.facts.webhooks.get(index).filter(|it| it.takes_dry_runs);
        let webhook = webhook.ok_or("it declares side effects on dry runs")?;
        let network_path = network_path(session, webhook, replicas)?;
        let (deadline, permits) = (started + PROBE_TIME, Semaphore::new(PARALLEL_CALLS));
        Ok(Self { session, index, webhook, network_path, deadline, permits })
    }

    pub(super) async fn probe_all(&self, samples: &[Sample]) -> Vec<ReviewProbe> {
        let firsts = || samples.iter().filter_map(|sample| sample.first());
        // Only the API server can convert an object, so that version's own sample stands in.
        let is_redundant = |request: &Request| {
            let Resource { group, name, .. } = &request.resource;
            self.is_converted(request)
                && firsts().any(|it| it.resource.is(group, name) && !self.is_converted(it))
        };
        let samples = samples.iter().filter_map(|sample| sample.split_first());
        let probes = samples.filter(|(first, _)| !is_redundant(first)).map(|it| self.probe(it));
        join_all(probes).await.into_iter().flatten().collect()
    }

    async fn probe(&self, (first, others): (&Request, &[Request])) -> Vec<ReviewProbe> {
        let plain = self.send_twice(first.clone()).await;
        let is_pointless = plain.first().is_none_or(|first| {
            matches!(
                first.outcome,
                Outcome::TimedOut(_) | Outcome::Oversized | Outcome::Inconclusive(_)
            )
        });
        let others = others.iter().filter(|_| !is_pointless).map(async |request| {
            let request = self.after_its_owner(request).await;
            let plain = vec![self.send(request.clone()).await];
            self.complete(request, plain, false).await
        });
        let (first, others) =
            tokio::join!(self.complete(first.clone(), plain, true), join_all(others));
        [first].into_iter().chain(others).collect()
    }

    async fn complete(
        &self,
        request: Request,
        plain: Vec<Exchange>,
        is_first: bool,
    ) -> ReviewProbe {
        let outcome = plain.first().map(|first| &first.outcome);
        let answers =
            outcome.is_some_and(|o| o.is_verdict() || matches!(o, Outcome::BadPatch { .. }));
        let experiments = match (request.writes_its_object(), answers) {
            (false, _) => Ok(Vec::new()),
            (true, false) => Err("it gave no usable reply about an ordinary object".to_owned()),
            (true, true) => Ok(self.experiment(&request, is_first).await),
        };
        // A CRD's defaults are in its schema.
        let has_schema = request.resource.is_custom() && !self.is_converted(&request);
        let defaulted = has_schema || is_well_known(&request.resource);
        ReviewProbe { request, is_first, defaulted, plain, experiments }
    }

    /// A Deployment's ReplicaSet has the template that this webhook has made of the Deployment's.
    async fn after_its_owner(&self, request: &Request) -> Request {
        if request.variant != Variant::Controlled || !request.resource.is("apps", "replicasets") {
            return request.clone();
        }
        let resource = Resource::v1("apps", "deployments", "Deployment");
        let mut owner = Request { resource, variant: Variant::Ordinary, ..request.clone() }
            .with(json!({"kind": "Deployment", "spec": {"strategy": {"type": "Recreate"}}}));
        if let Some(Value::Object(metadata)) = owner.object.get_mut("metadata") {
            metadata.remove("ownerReferences");
        }
        let mut request = request.clone();
        if self.webhook.mutates()
            && self.webhook.matches(&owner) != Match::No
            && let Outcome::Admitted(owner) = self.send(owner).await.outcome
            && let (Some(own), Some(mutated)) =
                (request.object.pointer_mut("/spec/template"), owner.pointer("/spec/template"))
        {
            own.clone_from(mutated);
        }
        request
    }

    /// Whether the API server would convert the object for this webhook.
    pub fn is_converted(&self, request: &Request) -> bool {
        self.version(request) != request.resource.version
    }

    fn version<'r>(&self, request: &'r Request) -> &'r str {
        let Request { operation, resource, .. } = request;
        self.webhook.version_for(*operation, resource).unwrap_or(&resource.version)
    }

    /// Sends the request, and then the resulting object, as a reinvocation or a retried write would.
    pub(super) async fn send_twice(&self, request: Request) -> Vec<Exchange> {
        let first = self.send(request.clone()).await;
        let object = match &first.outcome {
            Outcome::Admitted(object) => object.clone(),
            Outcome::Denied(_) => request.object.clone(),
            _ => return vec![first],
        };
        vec![first, self.send(Request { object, ..request }).await]
    }

    /// A connection can close by chance, so that counts only if it happens twice.
    pub async fn send(&self, request: Request) -> Exchange {
        let _permit = self.permits.acquire().await;
        let (mut outcome, mut latency) = self.attempt(&request).await;
        if matches!(outcome, Outcome::HungUp(_)) {
            (outcome, latency) = self.attempt(&request).await;
        }
        if outcome == Outcome::Oversized {
            self.session.oversized.lock().insert(self.index);
        }
        Exchange { sent: request.object, outcome, latency }
    }

    async fn attempt(&self, request: &Request) -> (Outcome, Duration) {
        let (webhook, uid, version) = (self.webhook, &new_uid(), self.version(request));
        let call = self.call(self.review(request, uid));
        let outcome = match timeout_at(self.deadline, call).await {
            Err(_) => Outcome::Inconclusive("the time for probing it ran out".to_owned()),
            Ok(Err(outcome)) => outcome,
            Ok(Ok((answer, took))) => {
                let schema = self.session.schemas.of(request).ok();
                return (
                    SentReview { webhook, request, version, uid, schema }.outcome(&answer),
                    took,
                );
            }
        };
        (outcome, Duration::ZERO)
    }

    async fn call(&self, review: Value) -> Result<(Answer, Duration), Outcome> {
        let path = format!("{}?timeout={}s", self.webhook.path, self.webhook.timeout.as_secs());
        let body = review.to_string().into_bytes();
        let limit = self.webhook.timeout.min(REPLY_TIME) + SLACK;
        match self.network_path {
            NetworkPath::Proxy(ref proxy, port) => {
                let post = proxy.timeout(limit, proxy.post(port, &path, body, MAX_REPLY_BYTES));
                let in_time = post.await.map_err(Outcome::Inconclusive)?;
                let (answer, took) = in_time.ok_or(Outcome::TimedOut(limit))?;
                let answer = answer.map_err(|error| match Dial::from_go_error(&error) {
                    Some(Dial::Open) => Outcome::HungUp(error),
                    _ => Outcome::Inconclusive(error),
                });
                Ok((answer?, took))
            }
            NetworkPath::Direct(host, port) => {
                let post = timeout(limit, self.post_from_here((host, port), &path, body));
                post.await.map_err(|_| Outcome::TimedOut(limit))?
            }
        }
    }

    async fn post_from_here(
        &self,
        address: (&str, u16),
        path: &str,
        body: Vec<u8>,
    ) -> Result<(Answer, Duration), Outcome> {
        // The handshake shows how far away the webhook is, and how busy this machine.
        let open = direct::open(self.webhook, address, self.session.objects);
        let (stream, overhead) = timed(open).await;
        let stream = stream.map_err(Outcome::Inconclusive)?;
        let post = direct::post(stream, self.webhook, path, body, MAX_REPLY_BYTES);
        let (answer, took) = timed(post).await;
        // rustls adds a link to its manual.
        let brief = |error: String| error.split(": https://").take(1).collect();
        Ok((answer.map_err(brief).map_err(Outcome::HungUp)?, took.saturating_sub(overhead / 2)))
    }

    fn review(&self, request: &Request, uid: &str) -> Value {
        let mut json = request.to_json(uid, self.version(request));
        merge(&mut json, json!({"dryRun": true}));
        if request.operation != Operation::Connect {
            merge(&mut json, json!({"options": {"dryRun": ["All"]}}));
        }
        let version = format!("admission.k8s.io/{}", self.webhook.review_version);
        json!({"apiVersion": version, "kind": "AdmissionReview", "request": json})
    }
}

/// Shaped like a UUID, since some webhooks parse it.
fn new_uid() -> String {
    format!("00000000-0000-4000-8000-{:012x}", fastrand::u64(..) >> 16)
}
