//! Reads the three webhook configurations, and makes them this Doorward's.

use doorward_core::Phase;
use doorward_kube::Mode;
use futures::future::join_all;

use super::round::Round;
use crate::api::{Api, Result, is_refusal};
use crate::json::text;
use crate::registration::{Configuration, ConfigurationId};

/// What came of reading one configuration.
pub(super) enum Read {
    Found(Configuration),
    /// Doorward can neither read nor create it, for this reason.
    Missing(String),
    /// The API server did not say.
    Unknown,
}

impl Read {
    pub(super) fn found(&self) -> Option<&Configuration> {
        if let Self::Found(configuration) = self { Some(configuration) } else { None }
    }
}

pub(super) struct Configurations {
    pub(super) switch: Read,
    pub(super) validating: Read,
    pub(super) mutating: Read,
}

impl Configurations {
    /// `None` if they are another Doorward's, other than the one in the namespace `gone`, or may be.
    pub(super) async fn claim(round: &mut Round<'_, impl Api>, gone: Option<&str>) -> Option<Self> {
        let (api, instance) = (round.api, round.instance);
        let read = async |id: ConfigurationId| {
            let object = api.get(&id.path(instance)).await;
            (id, object.map(|it| it.map(|object| Configuration { id, object })))
        };
        let stored = join_all(ConfigurationId::ALL.map(read)).await;
        let owner = stored
            .iter()
            .find_map(|(_, it)| it.as_ref().ok()?.as_ref()?.owner(&instance.namespace));
        if owner.is_some_and(|owner| owner != instance.namespace && Some(owner) != gone) {
            return None;
        }
        let mut all = Vec::new();
        for (id, read) in stored {
            all.push(match read_or_create(round, id, read).await {
                Ok(configuration) => Read::Found(configuration),
                Err(error) => {
                    round.report(&error);
                    let is_missing = is_refusal(&error.cause) && !error.cause.is(&[409]);
                    if is_missing { Read::Missing(error.to_string()) } else { Read::Unknown }
                }
            });
        }
        let [mut switch, validating, mutating] = all.try_into().ok()?;
        if let Read::Found(stored) = &mut switch {
            let next = stored.clone().owned_by(instance);
            if let Err(error) = update(round.api, stored, next).await {
                round.report(&error);
                // Two Doorwards that start at once race for this write.
                if error.cause.is(&[409]) {
                    return None;
                }
                if !stored.is_switch(instance) {
                    switch = Read::Missing(error.to_string());
                }
            }
        }
        Some(Self { switch, validating, mutating })
    }

    /// Those that exist, of the two that hold entries.
    pub(super) fn with_entries(&self) -> impl Iterator<Item = &Configuration> {
        [&self.mutating, &self.validating].into_iter().filter_map(Read::found)
    }

    /// The uid of the switch, which is new in every installation.
    pub(super) fn installation(&self) -> Option<&str> {
        Some(text(&self.switch.found()?.object, "/metadata/uid"))
    }

    pub(super) fn is_any_unknown(&self) -> bool {
        [&self.mutating, &self.validating].iter().any(|it| matches!(it, Read::Unknown))
    }

    /// The phase whose configuration has the canary: the mutating one if it can, so that no
    /// validator's objection to the probe comes first.
    pub(super) fn canary_phase(&self) -> Option<Phase> {
        let is_usable = |read: &Read| match read {
            Read::Found(configuration) => !configuration.is_paused(),
            Read::Missing(_) => false,
            Read::Unknown => true,
        };
        let both = [(Phase::Mutate, &self.mutating), (Phase::Validate, &self.validating)];
        both.into_iter().find(|(_, read)| is_usable(read)).map(|(phase, _)| phase)
    }
}

/// Under the chart, creating is forbidden, so that nothing comes back after an uninstall.
async fn read_or_create(
    round: &Round<'_, impl Api>,
    id: ConfigurationId,
    read: Result<Option<Configuration>>,
) -> Result<Configuration> {
    if let Some(configuration) = read? {
        return Ok(configuration);
    }
    let empty = Configuration::empty(id, round.instance).owned_by(round.instance);
    let object = round.api.write(&id.collection(), &empty.object, Mode::Store).await?;
    Ok(Configuration { id, object })
}

/// Makes `stored` into `next`, unless they are equal.
pub(super) async fn update(
    api: &impl Api,
    stored: &mut Configuration,
    next: Configuration,
) -> Result<()> {
    let Some(Configuration { id, object }) = stored.change_to(next) else { return Ok(()) };
    stored.object = api.write(&id.collection(), &object, Mode::Store).await?;
    let (kind, name, entries) = (id.kind(), stored.name(), stored.webhooks().len());
    tracing::info!(kind, name, entries, "updated the registration");
    Ok(())
}
