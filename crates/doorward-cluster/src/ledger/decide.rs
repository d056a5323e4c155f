//! Decides a request, again and again if need be, until the ledger confirms the verdict.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::serializable::{Digest, Write};
use doorward_core::{Decision, Detail, Effort, Operation, Phase, Policy, Request, Review};
use tokio::sync::oneshot;
use tokio::time::{timeout, timeout_at};

use super::Ledger;
use super::claim::{Attempt, Claim, Outcome};
use super::tracker::Probed;
use crate::{Backend, Engine, Panicked, View, heavy_work};

/// A cache that takes longer than this to catch up is passed over.
const CACHE_WAIT: Duration = Duration::from_millis(25);
const TIMED_OUT: &str = "could not order the write before the request's deadline: it depends on another \
write that is not stored yet, or the ledger does not answer";

/// The policies in force for which the API server makes other calls, at the same time as this one.
///
/// They are asked before a write is reserved. If one of them refused it, the reservation would hold other
/// writes up until it expired. And if two calls each reserved for another write, both would wait.
pub struct OtherEntries<'o> {
    /// The policies that this call is not for.
    pub engine: &'o Engine,
    /// Whether some entry is for a policy.
    pub is_registered: &'o (dyn Fn(&Policy) -> bool + Sync),
}

/// What came of a request.
#[expect(
    clippy::large_enum_variant,
    reason = "it is returned once, and the large variant is the usual one"
)]
pub enum Serialized {
    /// The policies' decision.
    Decided(Decision),
    /// They allow a creation, but the name is taken. The API server would go on to say so, and no
    /// reservation would ever see the write stored.
    AlreadyExists,
}

impl Ledger {
    /// Like [`Engine::decide`] for validation, with the write ordered among all others.
    pub async fn decide(
        &self,
        engine: &Engine,
        others: OtherEntries<'_>,
        review: Review,
        deadline: Instant,
        effort: Effort,
        detail: Detail,
    ) -> Result<(Review, Serialized), Panicked> {
        let arrived = Instant::now();
        let (mut review, write) = write_of(engine, review, deadline, effort).await?;
        let (Some(write), Backend::Live(view)) = (write, &engine.backend) else {
            let (review, decision) =
                engine.decide(Phase::Validate, review, deadline, effort, detail).await?;
            return Ok((review, Serialized::Decided(decision)));
        };
        // The old object shows that earlier writes of it are over.
        self.sightings.record(review.request().old_object);
        // The answer has yet to be written and sent.
        let until = deadline - deadline.saturating_duration_since(arrived) / 20;
        let mut may_clash = write.changes.is_some() && is_plain_creation(&review.request());
        let (mut is_exact, mut is_name_in_doubt) = (false, may_clash && view.has_object(&write));
        loop {
            let (attempt, mut decision);
            attempt = Arc::new(Attempt::new(is_exact));
            (review, decision) = engine
                .evaluate(Phase::Validate, review, deadline, effort, detail, Some(&attempt))
                .await?;
            if decision.refusal().is_some() || !decision.footprint.needs_ledger() {
                return Ok((review, Serialized::Decided(decision)));
            }
            let mut reads = std::mem::take(&mut decision.footprint.reads);
            if write.changes.is_some() {
                let mut theirs;
                (review, theirs) = others.decide(review, until, effort, &attempt).await?;
                if theirs.refusal().is_some() {
                    return Ok((review, Serialized::Decided(theirs)));
                }
                reads.append(&mut theirs.footprint.reads);
            } else if reads.is_empty() {
                return Ok((review, Serialized::Decided(decision)));
            }
            if std::mem::take(&mut is_name_in_doubt) {
                if self.exists(&write, until).await {
                    return Ok((review, Serialized::AlreadyExists));
                }
                may_clash = false;
            }
            reads.sort_unstable();
            reads.dedup();
            let claim = Claim {
                write: write.clone(),
                reads,
                answers: attempt.answers(),
                arrived,
                may_clash,
            };
            let outcome = self.submit(claim, until).await;
            self.count(&outcome);
            match outcome {
                Outcome::Confirmed => {}
                Outcome::Unavailable(why) => decision.fail_for_ledger(&why),
                Outcome::NoLedger(why) => {
                    decision.fail_without_ledger(&format!("has no ledger: {why}"))
                }
                Outcome::NameClash => {
                    is_name_in_doubt = true;
                    continue;
                }
                Outcome::Outdated { kind, version } => {
                    is_exact =
                        timeout(CACHE_WAIT, self.reached(view, kind, version)).await.is_err();
                    continue;
                }
            }
            return Ok((review, Serialized::Decided(decision)));
        }
    }

    async fn submit(&self, claim: Claim, until: Instant) -> Outcome {
        let (ticket, mut answer) = oneshot::channel();
        let timed_out = || Outcome::Unavailable(TIMED_OUT.to_owned());
        if Instant::now() >= until || self.claims.send((claim, ticket)).is_err() {
            return timed_out();
        }
        if let Ok(outcome) = timeout_at(until.into(), &mut answer).await {
            return outcome.unwrap_or_else(|_| timed_out());
        }
        // A confirmation that was sent has a reservation behind it, which only a failed send withdraws.
        answer.close();
        answer.try_recv().unwrap_or_else(|_| timed_out())
    }

    async fn exists(&self, write: &Write, until: Instant) -> bool {
        let until = until - until.saturating_duration_since(Instant::now()) / 2;
        let probed = timeout_at(until.into(), self.lease.probe(write)).await;
        matches!(probed, Ok(Ok(Probed::Listed { object: Some(_), .. })))
    }

    async fn reached(&self, view: &View, kind: Digest, version: u64) {
        let mut events = self.sightings.subscribe();
        while !view.has_reached(kind, version) && events.changed().await.is_ok() {}
    }

    fn count(&self, outcome: &Outcome) {
        let result = match outcome {
            Outcome::Confirmed => "confirmed",
            Outcome::Outdated { .. } | Outcome::NameClash => "repeated",
            Outcome::Unavailable(_) => "unavailable",
            Outcome::NoLedger(_) => "no_ledger",
        };
        tracing::debug!(result, "checked the verdict against the ledger");
        self.results.get_or_create(&[("result", result)]).inc();
    }
}

impl OtherEntries<'_> {
    /// Their decision, with only the refusals that their own calls are sure to end in.
    async fn decide(
        &self,
        review: Review,
        until: Instant,
        effort: Effort,
        attempt: &Arc<Attempt>,
    ) -> Result<(Review, Decision), Panicked> {
        let deadline = until - until.saturating_duration_since(Instant::now()) / 4;
        let (review, Decision { mut results, footprint, .. }) = self
            .engine
            .evaluate(Phase::Validate, review, deadline, effort, Detail::Failures, Some(attempt))
            .await?;
        let request = review.request();
        results.retain(|it| {
            it.refuses()
                && !it.depends_on_a_failed_lookup()
                && (self.is_registered)(&it.policy)
                && gets_same_object(&it.policy, &request)
        });
        Ok((review, Decision { results, footprint, ..Decision::default() }))
    }
}

/// Whether the API server would send the policy's entry the object in the version that this call has.
fn gets_same_object(policy: &Policy, request: &Request<'_>) -> bool {
    let Request { operation, resource, requested, subresource, .. } = *request;
    let mut rules = policy.constraints.resource_rules.iter();
    resource == requested
        && (policy.pod_templates.is_some()
            || rules.any(|it| it.covers(operation, resource, subresource, request.is_namespaced())))
}

/// Whether the API server refuses the request if its name is taken. An apply becomes an update instead.
fn is_plain_creation(request: &Request<'_>) -> bool {
    let mut managers = request.object.items_at(&["metadata", "managedFields"]);
    request.operation == Operation::Create
        && !managers.any(|it| it.text_at(&["operation"]) == "Apply")
}

/// Index expressions run on the objects, which for large ones is heavy work. If there is no time for that,
/// there is none to allow the request either.
async fn write_of(
    engine: &Engine,
    review: Review,
    deadline: Instant,
    effort: Effort,
) -> Result<(Review, Option<Write>), Panicked> {
    if effort == Effort::Brief {
        let write = Write::of(&review.request(), &engine.policies);
        return Ok((review, write));
    }
    let (copy, policies) = (review.clone(), Arc::clone(&engine.policies));
    let write = heavy_work(deadline, move || Write::of(&copy.request(), &policies)).await?;
    Ok((review, write.flatten()))
}
