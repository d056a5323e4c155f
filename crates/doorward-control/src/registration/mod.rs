//! The desired webhook configurations, given the stored ones. There is no I/O here.

pub(crate) mod canary;
mod configuration;
mod target;
#[cfg(test)]
pub(crate) mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use doorward_plan::{CANARY_PATH, Entry, PolicyId};
use doorward_x509::CaBundle;
use jiff::Timestamp;
use serde_json::Value;

pub(crate) use self::configuration::{Configuration, ConfigurationId};
pub use self::target::Target;

/// How to register.
#[derive(Clone, Debug)]
pub struct Registration {
    /// Where the API server finds Doorward.
    pub target: Target,
    /// Where the Secret and the Lease are kept. It is a lifeline.
    pub namespace: String,
    /// How long a policy that moves runs in both places.
    pub handover_delay: Duration,
}

/// Each method returns the write that is due, if one is.
impl Registration {
    /// Puts the canary in, to begin probation.
    pub(crate) fn add_canary(
        &self,
        stored: &Configuration,
        bundle: &CaBundle,
    ) -> Option<Configuration> {
        let canary =
            canary::webhook(self.target.client_config(CANARY_PATH, bundle), &self.namespace);
        stored.change_to(stored.with_canary(canary))
    }

    /// Records that the canary's call has arrived.
    pub(crate) fn end_probation(
        &self,
        stored: &Configuration,
        now: Timestamp,
    ) -> Option<Configuration> {
        stored.change_to(stored.clone().mark_reached(&self.target, now))
    }

    /// Registers `entries`. Break-glass empties the configuration, and probation leaves it alone.
    pub(crate) fn set_entries(
        &self,
        stored: &Configuration,
        entries: &[Entry],
        bundle: &CaBundle,
        is_on_probation: bool,
        now: Timestamp,
    ) -> Option<Configuration> {
        if stored.is_paused() {
            return stored.change_to(stored.with_webhooks(&[]));
        }
        if is_on_probation {
            return None;
        }
        let webhooks: Vec<Value> = entries.iter().map(|it| self.webhook(it, bundle)).collect();
        let next = stored.with_webhooks(&webhooks).mark_reached(&self.target, now);
        stored.change_to(next)
    }

    pub(crate) fn webhook(&self, entry: &Entry, bundle: &CaBundle) -> Value {
        entry.to_webhook(self.target.client_config(&entry.route.to_string(), bundle))
    }
}

/// A summary of the stored configurations.
#[derive(Debug, Default)]
pub struct Observed {
    /// The policies that their entries name.
    pub policies: BTreeSet<PolicyId>,
    /// Whether a leader has written them, or break-glass is in use.
    pub is_written: bool,
    /// Whether the real entries have yet to replace the canary.
    pub is_on_probation: bool,
    pub(crate) bundle: Option<CaBundle>,
    pub(crate) was_reached: bool,
    pub(crate) is_paused: bool,
}

impl Observed {
    pub(crate) fn of(stored: &[Configuration], target: &Target) -> Self {
        let was_reached = stored.iter().any(|configuration| configuration.was_reached_at(target));
        let is_paused = stored.iter().any(Configuration::is_paused);
        // Beside a canary, any other entry calls an earlier address.
        let canary = stored.iter().find_map(Configuration::canary_bundle);
        let is_on_probation = !is_paused && (canary.is_some() || !was_reached);
        let bundle =
            canary.or_else(|| CaBundle::common(stored.iter().flat_map(Configuration::bundles)));
        let is_written =
            bundle.is_some() || is_paused || stored.iter().any(Configuration::was_ever_reached);
        let members = stored.iter().flat_map(Configuration::routes).flat_map(|route| route.members);
        let policies = members.map(|member| member.id).collect();
        Self { policies, is_written, is_on_probation, bundle, was_reached, is_paused }
    }
}
