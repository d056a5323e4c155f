//! Writes the entries of one phase, without those that the API server refuses.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_kube::{Mode, RequestError};
use doorward_plan::{Entry, SnapshotError, TargetCluster};
use doorward_telemetry::redact;

use super::configurations::update;
use crate::api::{Api, Result, is_refusal};
use crate::json::{items, text};
use crate::placement::Refusals;
use crate::registration::{Candidate, Configuration, Writer, plan};

/// A platform's rule may be lifted at any time, and trying again costs a few dry runs.
const RETRY_REFUSED: Duration = Duration::from_secs(30);

/// The API server refuses an expression for as long as it has the same version.
const RETRY_CONDITION: Duration = Duration::from_secs(600);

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
        let error = match self.write(request, &accepted, &refused).await {
            Err(error) if is_refusal(&error.cause) && !request.stored.is_paused() => error,
            written => return written,
        };
        // Snapshots give way to everything else. One whose own condition is refused is found below.
        if accepted.iter().any(Candidate::has_snapshot)
            && !error.cause.message().contains("].matchConditions[")
        {
            let without = Vec::from_iter(accepted.iter().map(Candidate::without_snapshot));
            if self.write(request, &without, &refused).await.is_ok() {
                self.snapshots_refused = Some((error.cause.message(), request.api.now()));
                return Ok(());
            }
            accepted = without;
        }
        self.find_refused(request, accepted).await?;
        let (accepted, refused) = self.split(candidates);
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

    async fn write(
        &mut self,
        Request { api, writer, cluster, stored }: &mut Request<'_, impl Api>,
        candidates: &[Candidate<'_>],
        kept: &[Candidate<'_>],
    ) -> Result<()> {
        let kept = kept.iter().map(|it| &*it.member.id.name).collect();
        let next = writer.configuration(stored, &self.entries(candidates, cluster), &kept);
        let conditions = |it: &Configuration| {
            it.webhooks().iter().map(|it| items(it, "/matchConditions").len()).sum::<usize>()
        };
        let sent = conditions(&next);
        update(*api, stored, next).await?;
        self.drops_conditions |= sent > 0 && conditions(stored) == 0;
        Ok(())
    }

    /// Finds, by bisecting with dry runs, the policies without which the configuration is accepted.
    /// Those that are registered already are tried first, so that a newcomer never displaces them.
    async fn find_refused(
        &mut self,
        Request { api, writer, cluster, stored }: &Request<'_, impl Api>,
        candidates: Vec<Candidate<'_>>,
    ) -> Result<()> {
        let registered = Vec::from_iter(stored.members().map(|(member, _)| member));
        let is_registered = |it: &Candidate<'_>| registered.iter().any(|old| old.names(&it.member));
        let (old, new) = candidates.into_iter().partition(is_registered);
        let (mut accepted, mut untried) = (Vec::new(), vec![new, old, Vec::new()]);
        while let Some(mut group) = untried.pop() {
            let entries = self.entries(&[&accepted[..], &group].concat(), cluster);
            let trial = writer.configuration(stored, &entries, &BTreeSet::new());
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
