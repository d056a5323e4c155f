//! The kinds of finding, and those that a user accepts.

use std::str::FromStr;

use serde::de::IntoDeserializer;
use serde::de::value::Error;
use serde::{Deserialize, Serialize};

use super::Affected;

/// The kinds of finding. `docs/findings.md` explains each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each is documented for users under its id")]
pub enum Id {
    ServiceMissing,
    NoEndpoints,
    Unreachable,
    TlsUntrusted,
    TlsWrongName,
    TlsExpired,
    TlsExpiring,
    CallsFailing,
    BlocksOwnPods,
    BlocksEachOther,
    InterceptsLifeline,
    TimeoutBudget,
    Slow,
    FailingOpen,
    DropsFields,
    OverwritesFields,
    RoundsIntegers,
    BadPatch,
    BadResponse,
    FailsOnRequest,
    DeniesInOutage,
    StrictDecoding,
    RefusedAfterMutation,
    BreaksMirrorPods,
    RolloutLoop,
    NotIdempotent,
    MutatesPodUpdates,
    MissesSubresource,
    RuleMatchesNothing,
    ConditionFails,
    DryRunRefused,
    ParamMissing,
    BlocksLifeline,
    TypeWarnings,
    Paused,
    NotRunning,
}

/// One `--ignore ID[:WEBHOOK]`.
#[derive(Debug, Clone)]
pub struct Ignored {
    id: Id,
    /// A webhook, a configuration, or both with a `/` between.
    name: Option<String>,
}

impl FromStr for Ignored {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (id, name) = text.split_once(':').map_or((text, None), |(id, name)| (id, Some(name)));
        if name == Some("") {
            return Err("a webhook's name must follow the colon".to_owned());
        }
        let id = Id::deserialize(id.into_deserializer())
            .map_err(|error: Error| error.to_string().replace("variant", "finding"))?;
        Ok(Self { id, name: name.map(str::to_owned) })
    }
}

impl Ignored {
    pub(crate) fn covers(&self, id: Id, affected: &Affected) -> bool {
        let names = [&affected.webhook, &affected.configuration, &affected.to_string()];
        self.id == id && self.name.as_ref().is_none_or(|name| names.contains(&name))
    }
}
