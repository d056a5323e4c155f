//! Reads, writes and removes the admission policies of one phase.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_kube::Mode;
use doorward_plan::kind_prefix;
use doorward_plan::names::{ADMISSION_GROUP, MANAGED_BY};
use futures::future::try_join;
use serde_json::Value;

use super::configurations::Read;
use super::round::{Round, SOON, lasting_problem};
use crate::api::{Api, Result, is_refusal};
use crate::canary;
use crate::json::text;
use crate::placement::{Assignment, CANARY, Placement, Refusals, Stored, Write};

/// How long a refusal stands before the write is tried again.
const RETRY_REFUSED: Duration = Duration::from_secs(300);

/// An API server compiles new policies once a second.
const CANARY_TIMEOUT: Duration = Duration::from_secs(15);

const NOT_RUN: &str = "the API server stores admission policies but does not run them; is its \
    feature gate or admission plugin off?";

/// The resources of a phase's policies and of their bindings.
pub(super) fn resources(phase: Phase) -> [String; 2] {
    let prefix = kind_prefix(phase).to_lowercase();
    ["policies", "policybindings"].map(|it| format!("{prefix}admission{it}"))
}

/// The label selector for what Doorward has placed.
pub(super) fn selector() -> String {
    format!("{}={}", MANAGED_BY.0, MANAGED_BY.1)
}

/// Whether a policy that is stored also takes effect. A cluster can serve the API with its feature
/// gate or its admission plugin off, and a policy placed there would silently not be enforced.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Support {
    Unknown,
    /// A canary was stored then, and has not refused its probe yet.
    Trying(Instant),
    Runs,
    DoesNotRun(Instant),
}

pub(super) struct Installer {
    phase: Phase,
    /// The API version in which the cluster serves the phase's policies.
    version: &'static str,
    support: Support,
    /// By the key of a policy's version.
    refused: Refusals,
    /// By the same key, the writes that failed in the last reconcile.
    pub(super) problems: BTreeMap<String, String>,
    /// Whether anything was placed, and so is worth watching.
    pub(super) is_in_use: bool,
}

impl Installer {
    pub(super) fn new(phase: Phase, version: &'static str) -> Self {
        let (refused, problems) = (Refusals::new(RETRY_REFUSED), BTreeMap::new());
        Self { phase, version, support: Support::Unknown, refused, problems, is_in_use: false }
    }

    pub(super) fn version(&self) -> &'static str {
        self.version
    }

    /// Places what can be placed, and moves the rest to the webhook. Returns what was stored before,
    /// if that could be read.
    pub(super) async fn place(
        &mut self,
        round: &mut Round<'_, impl Api>,
        placement: &mut Placement,
        all: &mut [Assignment<'_>],
        switch: &Read,
    ) -> Option<Stored> {
        let listed = self.list(round.api).await;
        let obstacle = match (&listed, switch) {
            (Err(error), _) if error.cause.is(&[403]) => Some(error.cause.message()),
            (_, Read::Missing(reason)) => Some(reason.clone()),
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            let reason = format!("Doorward may not place it: {obstacle}");
            all.iter_mut().for_each(|it| it.unplace(&reason));
            placement.observe_placed([].into_iter(), round.api.now());
            return Some(listed.unwrap_or_default());
        }
        self.problems.clear();
        self.apply_refusals(all, round.api.now());
        let (stored, Some(switch)) = (round.check(listed)?, switch.found()) else { return None };
        let owner = switch.as_owner();
        self.check_support(round, all, &stored, &owner).await;
        self.apply_refusals(all, round.api.now());

        let writes = all.iter().filter_map(|it| Some((it, stored.write_for(it.placed()?, &owner))));
        let writes = Vec::from_iter(writes);
        // Time under break-glass does not count towards a handover.
        let in_effect = writes.iter().filter(|(_, write)| write.is_none() && !switch.is_paused());
        placement.observe_placed(in_effect.map(|(it, _)| *it), round.api.now());
        self.is_in_use |= !writes.is_empty();
        for (it, write) in writes {
            let Some(write) = write.filter(|_| self.support == Support::Runs) else { continue };
            if self.write(round, &write, [it]).await && !switch.is_paused() {
                placement.record_placed(it, round.api.now());
            }
        }
        self.apply_refusals(all, round.api.now());
        Some(stored)
    }

    pub(super) async fn remove(&self, api: &impl Api, name: &str) -> Result<()> {
        let [policies, bindings] = self.collections();
        api.delete(&format!("{bindings}/{name}")).await?;
        api.delete(&format!("{policies}/{name}")).await
    }

    fn apply_refusals(&mut self, all: &mut [Assignment<'_>], now: Instant) {
        self.refused.expire(now);
        if matches!(self.support, Support::DoesNotRun(since) if now - since >= RETRY_REFUSED) {
            self.support = Support::Unknown;
        }
        let not_run = matches!(self.support, Support::DoesNotRun(_)).then_some(NOT_RUN);
        for it in all {
            self.refused.reason(&it.version.key).or(not_run).inspect(|reason| it.unplace(reason));
        }
    }

    fn collections(&self) -> [String; 2] {
        resources(self.phase).map(|it| format!("/apis/{ADMISSION_GROUP}/{}/{it}", self.version))
    }

    async fn list(&self, api: &impl Api) -> Result<Stored> {
        let [policies, bindings] = self.collections();
        let named = |object: Value| (text(&object, "/metadata/name").to_owned(), object);
        let by_name = |objects: Vec<Value>| objects.into_iter().map(named).collect();
        let selector = &selector();
        let (policies, bindings) =
            try_join(api.list(&policies, selector), api.list(&bindings, selector)).await?;
        Ok(Stored { policies: by_name(policies), bindings: by_name(bindings) })
    }

    /// Tells whether the write was stored. If not, that is recorded for the policies that need it.
    ///
    /// Each object is tried in a dry run first. The binding's needs the policy to be stored, or else
    /// only a cluster admin may write it.
    async fn write<'a>(
        &mut self,
        round: &mut Round<'_, impl Api>,
        Write { policy, binding }: &Write,
        needed_by: impl IntoIterator<Item = &'a Assignment<'a>>,
    ) -> bool {
        let written = async {
            for (collection, object) in self.collections().iter().zip([policy, binding]) {
                let Some(object) = object else { continue };
                round.api.write(collection, object, Mode::DryRun).await?;
                round.api.write(collection, object, Mode::Store).await?;
            }
            Result::<()>::Ok(())
        };
        let Err(error) = written.await else { return true };
        let keys = needed_by.into_iter().map(|it| &it.version.key);
        if is_refusal(&error.cause) {
            let reason = format!("the API server refused it: {}", error.cause.message());
            keys.for_each(|key| _ = self.refused.record(key, reason.clone(), round.api.now()));
        } else {
            round.report(&error);
            self.problems
                .extend(keys.filter_map(|key| Some((key.clone(), lasting_problem(&error)?))));
        }
        false
    }

    /// Takes the next step with the canary, and never waits for it.
    async fn check_support(
        &mut self,
        round: &mut Round<'_, impl Api>,
        all: &[Assignment<'_>],
        stored: &Stored,
        owner: &Value,
    ) {
        let placeable = Vec::from_iter(all.iter().filter(|it| it.placed().is_some()));
        match self.support {
            // A policy that was placed before shows that the API server runs them.
            Support::Unknown if stored.names().next().is_some() => self.support = Support::Runs,
            Support::Unknown if !placeable.is_empty() => {
                let canary = canary::policy(CANARY, self.phase, self.version);
                let mut write = stored.write_for(&canary, owner).unwrap_or_default();
                // What an earlier try stored stays, so that each has less to do.
                write.policy.take_if(|_| stored.policies.contains_key(CANARY));
                if !self.write(round, &write, placeable).await {
                    return;
                }
                self.support = Support::Trying(round.api.now());
            }
            Support::Trying(since) => {
                match canary::send(round.api, round.namespace, self.phase.as_str()).await {
                    // If something else refuses the probe first, the policies are assumed to run.
                    Err(it)
                        if it.cause.message().contains(CANARY)
                            || it.cause.is(&[400, 403, 404, 422]) =>
                    {
                        self.support = Support::Runs;
                    }
                    Err(it) if it.cause.is(&[429]) => {}
                    _ if round.api.now() - since >= CANARY_TIMEOUT => {
                        self.support = Support::DoesNotRun(round.api.now());
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        if matches!(self.support, Support::Trying(_)) {
            round.requeue_within(SOON);
        } else if stored.has_canary() {
            let removed = self.remove(round.api, CANARY).await;
            round.check(removed);
        }
    }
}
