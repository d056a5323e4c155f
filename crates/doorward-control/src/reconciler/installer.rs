//! Reads, writes and removes the admission policies of one phase.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_kube::{Mode, RequestError};
use doorward_plan::names::ADMISSION_GROUP;
use doorward_plan::{Instance, kind_prefix};
use futures::future::try_join;
use serde_json::Value;

use super::configurations::Read;
use super::round::{Round, SOON, lasting_problem};
use crate::api::{Api, Result, is_refusal};
use crate::canary;
use crate::placement::{Assignment, Placement, Refusals, Stored, Support, SupportProbe, Write};

/// How long a refusal stands before the write is tried again.
const RETRY_REFUSED: Duration = Duration::from_secs(300);

/// The resources of a phase's policies and of their bindings.
pub(super) fn resources(phase: Phase) -> [String; 2] {
    let prefix = kind_prefix(phase).to_lowercase();
    ["policies", "policybindings"].map(|it| format!("{prefix}admission{it}"))
}

pub(super) struct Installer {
    phase: Phase,
    /// The API version in which the cluster serves the phase's policies.
    version: &'static str,
    pub(super) support: Support,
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
        Self { phase, version, support: Support::default(), refused, problems, is_in_use: false }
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
        listed: Result<Stored>,
        switch: &Read,
    ) -> Option<Stored> {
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
        let placeable = all.iter().filter(|it| it.placed().is_some());
        let placeable = Vec::from_iter(placeable.map(|it| it.version.key.clone()));
        self.apply_refusals(all, round.api.now());
        let (stored, Some(switch)) = (round.check(listed)?, switch.found()) else { return None };
        let owner = switch.as_owner();
        self.check_support(round, &placeable, &stored, &owner).await;
        self.apply_refusals(all, round.api.now());

        let writes = all.iter().filter_map(|it| Some((it, stored.write_for(it.placed()?, &owner))));
        let writes = Vec::from_iter(writes);
        // Time under break-glass does not count towards a handover.
        let in_effect = writes.iter().filter(|(_, write)| write.is_none() && !switch.is_paused());
        placement.observe_placed(in_effect.map(|(it, _)| *it), round.api.now());
        self.is_in_use |= !writes.is_empty();
        for (it, write) in writes {
            let Some(write) = write.filter(|_| self.support.runs_policies()) else { continue };
            let key = &it.version.key;
            match self.write(round.api, &write).await {
                Ok(()) if switch.is_paused() => {}
                Ok(()) => placement.record_placed(it, round.api.now()),
                Err(error) if is_refusal(&error.cause) => {
                    self.refused.record(key, refusal(&error), round.api.now());
                }
                Err(error) => self.report(round, &error, [key]),
            }
        }
        self.apply_refusals(all, round.api.now());
        Some(stored)
    }

    pub(super) async fn remove(&self, api: &impl Api, name: &str, stored: &Stored) -> Result<()> {
        let [policies, bindings] = self.collections();
        for binding in stored.bindings_of(name) {
            api.delete(&format!("{bindings}/{binding}")).await?;
        }
        api.delete(&format!("{policies}/{name}")).await
    }

    fn apply_refusals(&mut self, all: &mut [Assignment<'_>], now: Instant) {
        self.refused.expire(now);
        for it in all {
            let reason = self.refused.reason(&it.version.key).or(self.support.obstacle());
            reason.inspect(|reason| it.unplace(reason));
        }
    }

    fn collections(&self) -> [String; 2] {
        resources(self.phase).map(|it| format!("/apis/{ADMISSION_GROUP}/{}/{it}", self.version))
    }

    pub(super) async fn list(&self, api: &impl Api, instance: &Instance) -> Result<Stored> {
        let [policies, bindings] = self.collections();
        let selector = &instance.selector();
        let (policies, bindings) =
            try_join(api.list(&policies, selector), api.list(&bindings, selector)).await?;
        Ok(Stored::new(policies, bindings, instance.canary_policy()))
    }

    /// Each object is tried in a dry run first. The binding's needs the policy to be stored, or else
    /// only a cluster admin may write it.
    async fn write(&self, api: &impl Api, write: &Write) -> Result<()> {
        let [policies, bindings] = &self.collections();
        let objects = write
            .policy
            .iter()
            .map(|it| (policies, it))
            .chain(write.bindings.iter().map(|it| (bindings, it)));
        for (collection, object) in objects {
            api.write(collection, object, Mode::DryRun).await?;
            api.write(collection, object, Mode::Store).await?;
        }
        for name in &write.obsolete {
            api.delete(&format!("{bindings}/{name}")).await?;
        }
        Ok(())
    }

    /// Reports a write that failed, and records it for the policies with these keys.
    fn report<'k>(
        &mut self,
        round: &mut Round<'_, impl Api>,
        error: &RequestError,
        keys: impl IntoIterator<Item = &'k String>,
    ) {
        round.report(error);
        let problem = |key: &String| Some((key.clone(), lasting_problem(error)?));
        self.problems.extend(keys.into_iter().filter_map(problem));
    }

    /// Takes the next step with the canary, and never waits for it.
    async fn check_support(
        &mut self,
        round: &mut Round<'_, impl Api>,
        placeable: &[String],
        stored: &Stored,
        owner: &Value,
    ) {
        if stored.names().next().is_some() {
            self.support.inherit();
        }
        if self.support.is_checking() && !stored.has_whole_canary() {
            self.support.check_again();
        }
        if self.support.is_checking() {
            let label = round.instance.label_value(self.phase.as_str());
            let result = canary::send(round.api, round.instance, &label).await;
            let probe = SupportProbe::of(result, self.phase, &stored.canary);
            self.support.record_probe(probe, round.api.now());
        } else if self.support.is_due(round.api.now()) && !placeable.is_empty() {
            let canary = canary::policy(round.instance, self.phase, self.version);
            let mut write = stored.write_for(&canary, owner).unwrap_or_default();
            // What an earlier try stored stays, so that each has less to do.
            write.policy.take_if(|_| stored.policies.contains_key(&stored.canary));
            match self.write(round.api, &write).await {
                Ok(()) => self.support.record_stored(round.api.now()),
                // The previous leader may have stored it since the list.
                Err(error) if is_refusal(&error.cause) && !error.cause.is(&[409]) => {
                    self.support.record_refused(refusal(&error), round.api.now());
                }
                Err(error) => {
                    let waiting = if self.support.runs_policies() { &[] } else { placeable };
                    return self.report(round, &error, waiting);
                }
            }
        }
        if self.support.is_checking() {
            round.requeue_within(SOON);
        } else if stored.has_canary() {
            let removed = self.remove(round.api, &stored.canary, stored).await;
            round.check(removed);
        }
    }
}

fn refusal(error: &RequestError) -> String {
    format!("the API server refused it: {}", error.cause.message())
}
