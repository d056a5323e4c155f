//! Reads and writes the webhook configurations.

use std::collections::BTreeSet;

use doorward_kube::Mode;
use doorward_plan::Entry;
use doorward_telemetry::ThrottledLogger;
use doorward_x509::CaBundle;
use jiff::Timestamp;

use super::{Reconciler, Result, probation};
use crate::json::items;
use crate::registration::{Configuration, ConfigurationId};
use crate::status::Condition;

/// Remembers which `matchConditions` the API server does not take.
pub(super) struct Webhooks<'r> {
    reconciler: &'r Reconciler,
    /// The expressions that it refused, perhaps because it is an older one.
    refused_conditions: BTreeSet<String>,
    /// Whether it was seen to drop them all, their feature gate being off.
    pub(super) drops_conditions: bool,
    log: ThrottledLogger,
}

impl<'r> Webhooks<'r> {
    pub(super) fn new(reconciler: &'r Reconciler) -> Self {
        let (refused_conditions, drops_conditions, log) = Default::default();
        Self { reconciler, refused_conditions, drops_conditions, log }
    }

    /// Registers the canary and calls it. The result is why probation goes on, if it does.
    pub(super) async fn probe(
        &self,
        mutating: &mut Configuration,
        bundle: &CaBundle,
    ) -> Result<Option<String>> {
        let Reconciler { client, registration, .. } = self.reconciler;
        if mutating.is_paused() {
            return Ok(Some(Condition::paused().message));
        }
        let state = match mutating.was_ever_reached() {
            true => "the entries still call the earlier address",
            false => "nothing is enforced by webhook",
        };
        self.update(mutating, |it| registration.add_canary(it, bundle)).await?;
        let Err(cause) = probation::verify(client, registration).await else {
            self.update(mutating, |it| registration.end_probation(it, Timestamp::now())).await?;
            tracing::info!("probation is over: a call from the API server has arrived");
            return Ok(None);
        };
        let problem = format!("{state}: {cause}. `doorward doctor --probe` can tell more");
        self.log.warn("on probation", &std::io::Error::other(problem.clone()));
        Ok(Some(problem))
    }

    /// One condition that the API server refuses must not keep the other policies from being registered.
    pub(super) async fn register(
        &mut self,
        stored: &mut Configuration,
        mut entries: Vec<Entry>,
        bundle: &CaBundle,
        is_on_probation: bool,
    ) -> Result<()> {
        let registration = &self.reconciler.registration;
        let is_registering = !is_on_probation && !stored.is_paused();
        let mut may_search = is_registering;
        loop {
            for entry in &mut entries {
                entry.drop_conditions(|condition| self.refused_conditions.contains(condition));
            }
            let now = Timestamp::now();
            let write =
                |it: &_| registration.set_entries(it, &entries, bundle, is_on_probation, now);
            match self.update(stored, write).await {
                Err(error) if may_search && error.cause.is(&[400, 422]) => may_search = false,
                written => break written?,
            }
            self.find_refused_conditions(stored, &entries, bundle).await?;
        }
        let kept = stored.webhooks().iter().map(|it| items(it, "/matchConditions").len());
        let has_lost_some = entries.iter().zip(kept).any(|(it, kept)| it.conditions.len() > kept);
        self.drops_conditions |= is_registering && has_lost_some;
        Ok(())
    }

    async fn find_refused_conditions(
        &mut self,
        stored: &Configuration,
        entries: &[Entry],
        bundle: &CaBundle,
    ) -> Result<()> {
        let Reconciler { client, registration, .. } = self.reconciler;
        for entry in entries {
            for condition in &entry.conditions {
                let mut alone = entry.clone();
                alone.conditions = vec![condition.clone()];
                let trial = stored.with_webhooks(&[registration.webhook(&alone, bundle)]);
                match client.write(&stored.id.collection(), &trial.object, Mode::DryRun).await {
                    Err(error) if error.cause.is(&[400, 422]) => {
                        let what = "the API server refuses a condition, so the webhook decides it";
                        tracing::warn!(entry = entry.name, name = condition.name, "{what}");
                        self.refused_conditions.insert(condition.expression.clone());
                    }
                    result => drop(result?),
                }
            }
        }
        Ok(())
    }

    /// Under the chart, creating is forbidden, so that nothing comes back after an uninstall.
    pub(super) async fn read_or_create(&self, id: ConfigurationId) -> Result<Configuration> {
        let (client, collection) = (&self.reconciler.client, id.collection());
        if let Some(object) = client.get_opt(&format!("{collection}/{}", id.name())).await? {
            return Ok(Configuration { id, object });
        }
        let object =
            client.write(&collection, &Configuration::empty(id).object, Mode::Store).await?;
        Ok(Configuration { id, object })
    }

    /// Writes the configuration that `decide` returns, if any.
    pub(super) async fn update(
        &self,
        stored: &mut Configuration,
        decide: impl FnOnce(&Configuration) -> Option<Configuration>,
    ) -> Result<()> {
        let Some(Configuration { id, object }) = decide(stored) else { return Ok(()) };
        stored.object =
            self.reconciler.client.write(&id.collection(), &object, Mode::Store).await?;
        let (kind, name, entries) = (id.kind(), id.name(), stored.webhooks().len());
        tracing::info!(kind, name, entries, "updated the registration");
        Ok(())
    }
}
