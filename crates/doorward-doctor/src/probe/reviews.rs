//! The reviews that one webhook is sent. Each is marked as a dry run.

use std::time::Duration;

use doorward_schema::Fields;
use futures::future::OptionFuture;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout, timeout_at};

use super::proxy::Proxy;
use super::{Answer, Session, direct};
use crate::facts::{Exchange, ReviewProbe, Seen};
use crate::matching::{Match, Operation, Request, merge};
use crate::reply::{MAX_REPLY_BYTES, Outcome, SentReview};
use crate::sample::{INVENTED_FIELD, filled, finalizer_removal, is_well_known};
use crate::webhook::Webhook;

/// The longest wait for one reply, whatever the webhook's `timeoutSeconds`.
const REPLY_TIME: Duration = Duration::from_secs(10);
/// Added to that, for the round trip.
const SLACK: Duration = Duration::from_secs(2);

pub enum NetworkPath<'a> {
    Proxy(Proxy<'a>, u16),
    Direct(&'a str, u16),
}

pub struct Prober<'a> {
    pub session: &'a Session<'a>,
    pub index: usize,
    pub webhook: &'a Webhook,
    pub network_path: NetworkPath<'a>,
    pub deadline: Instant,
}

impl Prober<'_> {
    pub async fn probe(&self, request: &Request) -> ReviewProbe {
        let plain = self.send_twice(request.clone()).await;
        let first = plain.first().map(|first| &first.outcome);
        let answers =
            first.is_some_and(|o| o.is_verdict() || matches!(o, Outcome::BadPatch { .. }));
        let can_mutate = self.webhook.mutates() && request.operation != Operation::Delete;
        let full = match (can_mutate, answers) {
            (false, _) => Ok(Vec::new()),
            (true, false) => Err("it gave no usable reply about an ordinary object".to_owned()),
            (true, true) => self.send_every_field(request).await,
        };
        let removal = finalizer_removal(request);
        let on_pod_updates =
            request.resource.is("", "pods") && self.webhook.matches(&removal) != Match::No;
        let removal = (can_mutate && answers && on_pod_updates).then(|| self.send(removal));
        let finalizer = OptionFuture::from(removal).await;
        // A CRD's defaults are in its schema.
        let defaulted = request.resource.is_custom() || is_well_known(&request.resource);
        ReviewProbe { request: request.clone(), defaulted, plain, full, finalizer }
    }

    /// A webhook may refuse an object with every field set at once. The ordinary object with
    /// invented fields then still shows whether unknown fields survive.
    async fn send_every_field(&self, request: &Request) -> Seen<Vec<Exchange>> {
        let schema = self.session.schemas.of(&request.resource)?;
        let mut exchanges = Vec::new();
        for mut object in [filled(&request.object, schema, Fields::All), request.object.clone()] {
            schema.add_to_every_struct(&mut object, INVENTED_FIELD);
            exchanges = self.send_twice(Request { object, ..request.clone() }).await;
            let first = exchanges.first().map(|first| &first.outcome);
            if matches!(first, Some(Outcome::Admitted(_) | Outcome::BadPatch { .. })) {
                break;
            }
        }
        Ok(exchanges)
    }

    /// Sends the request, and then the resulting object, as a reinvocation or a retried write would.
    async fn send_twice(&self, request: Request) -> Vec<Exchange> {
        let first = self.send(request.clone()).await;
        let object = match &first.outcome {
            Outcome::Admitted(object) => object.clone(),
            Outcome::Denied(_) => request.object.clone(),
            _ => return vec![first],
        };
        vec![first, self.send(Request { object, ..request }).await]
    }

    async fn send(&self, request: Request) -> Exchange {
        let uid = new_uid();
        let limit = self.webhook.timeout.min(REPLY_TIME) + SLACK;
        let call = timeout(limit, self.call(self.review(&request, &uid)));
        let mut latency = Duration::ZERO;
        let outcome = match timeout_at(self.deadline, call).await {
            Err(_) => Outcome::Inconclusive("the time for probing it ran out".to_owned()),
            Ok(Err(_)) => Outcome::TimedOut(limit),
            Ok(Ok(Err(reason))) => Outcome::Inconclusive(reason),
            Ok(Ok(Ok((answer, took)))) => {
                latency = took;
                let schema = self.session.schemas.of(&request.resource).ok();
                SentReview { webhook: self.webhook, request: &request, uid: &uid, schema }
                    .outcome(&answer)
            }
        };
        if outcome == Outcome::Oversized {
            self.session.oversized.lock().insert(self.index);
        }
        Exchange { sent: request.object, outcome, latency }
    }

    async fn call(&self, review: Value) -> Seen<(Answer, Duration)> {
        let path = format!("{}?timeout={}s", self.webhook.path, self.webhook.timeout.as_secs());
        let body = review.to_string().into_bytes();
        match self.network_path {
            NetworkPath::Proxy(ref proxy, port) => {
                let post = timed(proxy.post(port, &path, body, MAX_REPLY_BYTES));
                let ((answer, took), overhead) = tokio::join!(post, proxy.overhead());
                Ok((answer?, took.saturating_sub(overhead?)))
            }
            NetworkPath::Direct(host, port) => {
                // The handshake shows how far away the webhook is, and how busy this machine.
                let (stream, overhead) = timed(direct::open(self.webhook, host, port)).await;
                let post = direct::post(stream?, self.webhook, &path, body, MAX_REPLY_BYTES);
                let (answer, took) = timed(post).await;
                Ok((answer?, took.saturating_sub(overhead / 2)))
            }
        }
    }

    fn review(&self, request: &Request, uid: &str) -> Value {
        let mut request = request.to_json(uid);
        merge(&mut request, json!({"dryRun": true, "options": {"dryRun": ["All"]}}));
        let version = format!("admission.k8s.io/{}", self.webhook.review_version);
        json!({"apiVersion": version, "kind": "AdmissionReview", "request": request})
    }
}

async fn timed<T>(work: impl Future<Output = T>) -> (T, Duration) {
    let started = Instant::now();
    (work.await, started.elapsed())
}

/// Shaped like a UUID, since some webhooks parse it.
fn new_uid() -> String {
    format!("00000000-0000-4000-8000-{:012x}", fastrand::u64(..) >> 16)
}
