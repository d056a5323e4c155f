//! Writes the entries of one phase, without those that the API server refuses.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_kube::{Mode, RequestError};
use doorward_plan::{Entry, SnapshotError, TargetCluster};
use doorward_telemetry::redact;

use super::configurations::update;
use crate::api::{Api, Result, is_refusal, is_too_large};
use crate::json::{items, text};
use crate::placement::{Claim, Refusals, Registered};
use crate::registration::{Candidate, Configuration, Writer, plan};

/// A platform's rule may be lifted at any time, and trying again costs a few dry runs.
const RETRY_REFUSED: Duration = Duration::from_secs(30);

/// The API server refuses an expression for as long as it has the same version.
const RETRY_CONDITION: Duration = Duration::from_secs(600);

/// etcd takes 1.5 MiB by default. The rest is for metadata, and for the entries that refused edits keep.
const MAX_BYTES: usize = 1400 << 10;

const FULL: &str = "the webhook configuration is full; policies share an entry if their selectors differ \
    only in the values of one label";

/// Why a configuration was not stored.
#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("it is too large")]
    TooLarge { limit: usize },
    #[error("{0}")]
    Invalid(String),
}

/// Remembers what the API server does not take.
pub(super) struct Webhooks {
    phase: Phase,
    /// By the key of a policy's version.
    pub(super) refused: Refusals,
    /// By expression. The handler decides these conditions alone.
    refused_conditions: Refusals,
    /// Why it last refused a configuration that it took without snapshots, and when.
    snapshots_refused: Option<(String, Instant)>,
    /// Whether it was seen to drop all conditions, their feature gate being off.
    pub(super) drops_conditions: bool,
}

/// The write of one configuration.
pub(super) struct Request<'r, A> {
    pub(super) api: &'r A,
    pub(super) writer: &'r Writer<'r>,
    pub(super) cluster: &'r TargetCluster,
    pub(super) stored: &'r mut Configuration,
}

impl Webhooks {
    pub(super) fn new(phase: Phase) -> Self {
        let [refused, refused_conditions] = [RETRY_REFUSED, RETRY_CONDITION].map(Refusals::new);
        Self {
            phase,
            refused,
            refused_conditions,
            snapshots_refused: None,
            drops_conditions: false,
        }
    }

    /// Why no snapshot is to be registered for now.
    pub(super) fn snapshots_refused(&self, now: Instant) -> Option<SnapshotError> {
        let (message, _) =
            self.snapshots_refused.as_ref().filter(|it| now - it.1 < RETRY_REFUSED)?;
        let why = format!("the API server refuses the configuration with snapshots: {message}");
        Some(SnapshotError::TooLarge(redact(&why)))
    }

    /// Registers the candidates. One that is refused keeps the entries that it has, if it can.
    pub(super) async fn register(
        &mut self,
        request: &mut Request<'_, impl Api>,
        candidates: &[Candidate<'_>],
    ) -> Result<()> {
        self.refused.expire(request.api.now());
        self.refused_conditions.expire(request.api.now());
        if request.writer.has_moved(request.stored) {
            return self.write(request, &[], candidates).await;
        }
        let (mut accepted, refused) = self.split(candidates);
        let Some(mut refusal) = self.write_if_it_fits(request, &accepted, &refused).await? else {
            return Ok(());
        };
        // Snapshots give way to everything else. One whose own condition is refused is found below.
        let message = refusal.to_string();
        if accepted.iter().any(Candidate::has_snapshot) && !message.contains("].matchConditions[") {
            accepted = Vec::from_iter(accepted.iter().map(Candidate::without_snapshot));
            refusal = match self.write_if_it_fits(request, &accepted, &refused).await? {
                Some(refusal) => refusal,
                None => {
                    self.snapshots_refused = Some((message, request.api.now()));
                    return Ok(());
                }
            };
        }
        match refusal {
            Refusal::TooLarge { limit } => {
                self.find_unfitting(request, accepted, limit);
                if candidates.iter().any(Candidate::has_snapshot) {
                    self.snapshots_refused = Some((message, request.api.now()));
                }
            }
            Refusal::Invalid(_) => self.find_refused(request, accepted).await?,
        }
        let (mut accepted, refused) = self.split(candidates);
        if self.snapshots_refused(request.api.now()).is_some() {
            accepted = Vec::from_iter(accepted.iter().map(Candidate::without_snapshot));
        }
        match self.write(request, &accepted, &refused).await {
            Err(error) if is_refusal(&error.cause) => self.write(request, &accepted, &[]).await,
            written => written,
        }
    }

    fn split<'p>(&self, all: &[Candidate<'p>]) -> (Vec<Candidate<'p>>, Vec<Candidate<'p>>) {
        all.iter().cloned().partition(|it| self.refused.reason(it.key).is_none())
    }

    fn entries(&self, candidates: &[Candidate<'_>], cluster: &TargetCluster) -> Vec<Entry> {
        let mut entries = plan(candidates, self.phase, cluster);
        for entry in &mut entries {
            entry.drop_conditions(|it| self.refused_conditions.reason(it).is_some());
        }
        entries
    }

    /// The configuration for `candidates`, with the entries that the `kept` policies have.
    fn next(
        &self,
        Request { writer, cluster, stored, .. }: &Request<'_, impl Api>,
        candidates: &[Candidate<'_>],
        kept: &[Candidate<'_>],
    ) -> Configuration {
        writer.configuration(stored, &self.entries(candidates, cluster), kept)
    }

    async fn write(
        &mut self,
        request: &mut Request<'_, impl Api>,
        candidates: &[Candidate<'_>],
        kept: &[Candidate<'_>],
    ) -> Result<()> {
        self.store(request, self.next(request, candidates, kept)).await
    }

    /// One that does not grow is always tried, so that nothing holds back a removal or a new CA.
    async fn write_if_it_fits(
        &mut self,
        request: &mut Request<'_, impl Api>,
        candidates: &[Candidate<'_>],
        kept: &[Candidate<'_>],
    ) -> Result<Option<Refusal>> {
        let next = self.next(request, candidates, kept);
        let (bytes, limit) = (next.stored_bytes(), MAX_BYTES.max(request.stored.stored_bytes()));
        if bytes > limit {
            return Ok(Some(Refusal::TooLarge { limit }));
        }
        match self.store(request, next).await {
            Ok(()) => Ok(None),
            Err(error) if !is_refusal(&error.cause) || request.stored.is_paused() => Err(error),
            // This etcd has a lower limit, which it does not tell. Growth displaces nobody, but a new CA may.
            Err(error) if is_too_large(&error.cause) => {
                let taken = Some(request.stored.stored_bytes()).filter(|it| *it < bytes);
                Ok(Some(Refusal::TooLarge { limit: (bytes - bytes / 8).max(taken.unwrap_or(0)) }))
            }
            Err(error) => Ok(Some(Refusal::Invalid(error.cause.message()))),
        }
    }

    async fn store(
        &mut self,
        Request { api, stored, .. }: &mut Request<'_, impl Api>,
        next: Configuration,
    ) -> Result<()> {
        let conditions = |it: &Configuration| {
            it.webhooks().iter().map(|it| items(it, "/matchConditions").len()).sum::<usize>()
        };
        let sent = conditions(&next);
        update(*api, stored, next).await?;
        self.drops_conditions |= sent > 0 && conditions(stored) == 0;
        Ok(())
    }

    /// Finds the policies for which there is no room. Those that are registered keep theirs, edits come
    /// next, and within each of these the smallest come first.
    fn find_unfitting(
        &mut self,
        request: &Request<'_, impl Api>,
        candidates: Vec<Candidate<'_>>,
        limit: usize,
    ) {
        let (registered, mut accepted) = (Registered::of(request.stored), Vec::new());
        let mut by_claim = BTreeMap::<_, Vec<_>>::new();
        for it in candidates {
            by_claim.entry(registered.claim_of(&it.member)).or_default().push(it);
        }
        for mut group in by_claim.into_values() {
            group.sort_by_cached_key(Candidate::own_bytes);
            let fits = |count: &usize| {
                let trial =
                    Vec::from_iter(accepted.iter().chain(group.iter().take(*count)).cloned());
                self.next(request, &trial, &[]).stored_bytes() <= limit
            };
            let fitting = Vec::from_iter(1..=group.len()).partition_point(fits);
            for it in group.split_off(fitting) {
                self.refused.record(it.key, FULL.to_owned(), request.api.now());
            }
            accepted.append(&mut group);
        }
    }

    /// Finds, by bisecting with dry runs, the policies without which the configuration is accepted.
    /// Those that are registered already are tried first, so that a newcomer never displaces them.
    async fn find_refused(
        &mut self,
        Request { api, writer, cluster, stored }: &Request<'_, impl Api>,
        candidates: Vec<Candidate<'_>>,
    ) -> Result<()> {
        let registered = Registered::of(stored);
        let is_registered =
            |it: &Candidate<'_>| registered.claim_of(&it.member) == Claim::Registered;
        let (old, new) = candidates.into_iter().partition(is_registered);
        let (mut accepted, mut untried) = (Vec::new(), vec![new, old, Vec::new()]);
        while let Some(mut group) = untried.pop() {
            let entries = self.entries(&[&accepted[..], &group].concat(), cluster);
            let trial = writer.configuration(stored, &entries, &[]);
            let error = match api.write(&stored.id.collection(), &trial.object, Mode::DryRun).await
            {
                Ok(_) => {
                    accepted.append(&mut group);
                    continue;
                }
                // It would be refused whatever it held.
                Err(error) if group.is_empty() || !is_refusal(&error.cause) => return Err(error),
                Err(error) => error,
            };
            let reason =
                redact(&format!("the API server refused its entry: {}", without_data(&error)));
            let condition = invalid_condition(&trial, &error);
            if condition
                .is_some_and(|it| self.refused_conditions.record(it, String::new(), api.now()))
            {
                tracing::warn!(
                    reason,
                    "the API server refuses a condition, so the webhook decides it"
                );
                untried.push(group);
            } else if let [only] = &group[..] {
                self.refused.record(only.key, reason, api.now());
            } else {
                untried.extend([group.split_off(group.len() / 2), group]);
            }
        }
        Ok(())
    }
}

/// The API server quotes a condition that it refuses, which may hold a snapshot of stored objects.
fn without_data(error: &RequestError) -> String {
    let message = error.cause.message();
    match message.split_once("].matchConditions[").filter(|_| message.contains(".all(snapshot_")) {
        Some((before, _)) => format!("{before}] has a precheck that is not valid"),
        None => message,
    }
}

/// The expression that the API server's validation names, as in `webhooks[2].matchConditions[0]`.
fn invalid_condition<'c>(trial: &'c Configuration, error: &RequestError) -> Option<&'c str> {
    let message = error.cause.message();
    let (before, after) = message.split_once("].matchConditions[")?;
    let webhook: usize = before.rsplit_once("webhooks[")?.1.parse().ok()?;
    let condition: usize = after.split_once(']')?.0.parse().ok()?;
    let condition = items(trial.webhooks().get(webhook)?, "/matchConditions").get(condition)?;
    Some(text(condition, "/expression"))
}
