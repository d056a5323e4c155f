//! What every replica needs to know of the stored configurations.

use std::collections::BTreeSet;
use std::time::Instant;

use doorward_plan::Member;
use doorward_x509::CaBundle;
use jiff::Timestamp;

use super::{Configuration, ConfigurationId, Registration};
use crate::TokenKey;
use crate::token::Paths;

/// A summary of the stored configurations.
#[derive(Debug, Default)]
pub struct Observed {
    /// The policies that their entries name.
    pub members: BTreeSet<Member>,
    /// Whether they have been read.
    pub is_synced: bool,
    /// Whether a leader has written them, or break-glass is in use.
    pub is_written: bool,
    /// Whether the entries for this address have yet to be written.
    pub is_on_probation: bool,
    /// Whether a Doorward in another namespace has its name on them.
    pub is_claimed_by_other: bool,
    /// Whether probation had ever ended when they were first read. An API server may then be calling
    /// entries that had gone before.
    pub was_in_use: bool,
    /// Whether an entry may reserve writes, which shows that there has been a ledger.
    pub has_reserving_entry: bool,
    pub(crate) owner: Option<String>,
    pub(crate) bundle: Option<CaBundle>,
    pub(crate) was_reached: bool,
    pub(crate) is_paused: bool,
    paths: Paths,
}

impl Observed {
    /// The summary that follows this one. `stored` is in the order of [`ConfigurationId::ALL`].
    pub(crate) fn after(
        &self,
        stored: &[Configuration],
        Registration { target, instance, .. }: &Registration,
        now: (Instant, Timestamp),
    ) -> Self {
        let namespace = &instance.namespace;
        let was_reached = stored.iter().any(|configuration| configuration.was_reached_at(target));
        let is_paused = stored.iter().any(Configuration::is_paused);
        let is_behind =
            |it: &Configuration| it.id != ConfigurationId::Switch && !it.was_reached_at(target);
        let is_on_probation = !is_paused && (!was_reached || stored.iter().any(is_behind));
        // On probation, the other entries call an earlier address.
        let canary = stored.iter().find_map(Configuration::canary_bundle).filter(|_| !was_reached);
        let bundle =
            canary.or_else(|| CaBundle::common(stored.iter().flat_map(Configuration::bundles)));
        let is_in_use = stored.iter().any(Configuration::was_ever_reached);
        Self {
            was_in_use: if self.is_synced { self.was_in_use } else { is_in_use },
            members: stored.iter().flat_map(Configuration::members).map(|it| it.0).collect(),
            is_written: bundle.is_some() || is_paused || is_in_use,
            is_on_probation,
            is_synced: true,
            has_reserving_entry: stored.iter().any(Configuration::has_reserving_entry),
            owner: stored.iter().find_map(|it| it.owner(namespace)).map(str::to_owned),
            is_claimed_by_other: stored
                .iter()
                .find_map(Configuration::claimed_by)
                .is_some_and(|it| it != namespace),
            bundle,
            was_reached,
            is_paused,
            paths: self.paths.after(stored.iter().flat_map(Configuration::paths), now),
        }
    }

    /// Whether a call with this path comes from the API server.
    pub fn accepts(&self, path: &str, key: Option<&TokenKey>, now: Instant) -> bool {
        self.paths.accepts(path, key, now)
    }
}
