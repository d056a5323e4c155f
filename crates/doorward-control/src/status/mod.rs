//! The status of each policy, and the write that puts it in its object. There is no I/O here.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use doorward_core::Phase;
use doorward_core::spec::Placement;
use doorward_plan::{Filter, MATCHES_NOTHING, PolicyId, TargetCluster, WEAKER_PROTECTIONS};
use jiff::Timestamp;

use crate::crd::{PolicyStatus, StatusCondition};
use crate::placement::Actual;
use crate::policies::PolicyObject;

/// The API server's limit for a condition's message is 32 KiB.
const MAX_MESSAGE_CHARS: usize = 4096;

/// A condition, before it has a type and a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Condition {
    pub(crate) status: Option<bool>,
    pub(crate) reason: &'static str,
    pub(crate) message: String,
}

impl Condition {
    pub(crate) fn yes(reason: &'static str, message: impl Into<String>) -> Self {
        Self { status: Some(true), reason, message: message.into() }
    }

    pub(crate) fn no(reason: &'static str, message: impl Into<String>) -> Self {
        Self { status: Some(false), reason, message: message.into() }
    }

    pub(crate) fn unknown(reason: &'static str, message: impl Into<String>) -> Self {
        Self { status: None, reason, message: message.into() }
    }

    pub(crate) fn paused() -> Self {
        Self::no("Paused", "break-glass is in use: remove the label doorward.dev/paused to end it")
    }

    fn stored(&self, kind: &str, object: &PolicyObject, now: Timestamp) -> StatusCondition {
        let status = self.status.map_or("Unknown", |it| if it { "True" } else { "False" });
        let mut earlier = object.status.conditions.iter();
        let unchanged = earlier.find(|earlier| earlier.r#type == kind && earlier.status == status);
        let since = unchanged.map(|earlier| earlier.last_transition_time.clone());
        StatusCondition {
            r#type: kind.to_owned(),
            status: status.to_owned(),
            reason: self.reason.to_owned(),
            message: self.message.chars().take(MAX_MESSAGE_CHARS).collect(),
            observed_generation: object.generation,
            last_transition_time: since.unwrap_or_else(|| format!("{now:.0}")),
        }
    }
}

pub(crate) struct PhaseStatus {
    phase: Phase,
    pub(crate) actual: Actual,
    enforced: Condition,
}

impl PhaseStatus {
    /// `probation` is why nothing may depend on the webhook yet.
    pub(crate) fn new(
        phase: Phase,
        actual: Actual,
        paused: Paused,
        probation: Option<&str>,
    ) -> Self {
        let loading = "it is written, and the API servers are given time to load it";
        let enforced = match (&actual, probation) {
            (Actual::ApiServer { .. }, _) if paused.switch => Condition::paused(),
            (Actual::ApiServer { is_fresh: true }, _) => Condition::no("Pending", loading),
            (Actual::ApiServer { .. }, _) => Condition::yes("Placed", "the API server runs it"),
            _ if paused.entries => Condition::paused(),
            (_, Some(problem)) => Condition::no("Probation", problem),
            (_, None) => Condition::yes("Registered", "the API server calls Doorward for it"),
        };
        Self { phase, actual, enforced }
    }
}

/// Which of a phase's two configurations have the break-glass label.
#[derive(Clone, Copy, Default)]
pub(crate) struct Paused {
    pub(crate) switch: bool,
    pub(crate) entries: bool,
}

pub(crate) type Statuses = BTreeMap<PolicyId, Status>;

/// The status to write to an object, unless it has that one.
pub(crate) fn write_for(
    object: &PolicyObject,
    statuses: &Statuses,
    now: Timestamp,
) -> Option<PolicyStatus> {
    let status = match object.policy().map(|policy| statuses.get(&policy.member.id)) {
        Some(Some(status)) => status.clone(),
        Some(None) => {
            Status::idle(Condition::no("Shadowed", "a policy of this name is loaded from a file"))
        }
        None => Status::idle(Condition::no("CompileError", "no version of it has compiled")),
    };
    Some(status.for_object(object, now)).filter(|status| *status != object.status)
}

/// The status of a policy, whether it is from a file or an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    pub(crate) placement: &'static str,
    pub(crate) enforced: Condition,
    pub(crate) placed: Option<Condition>,
    pub(crate) lookups: Option<Condition>,
    safeguarded: Option<Condition>,
}

impl Status {
    pub(crate) const PLACEMENTS: [&str; 4] = ["Webhook", "APIServer", "Both", "None"];

    pub(crate) fn of(
        phases: &[PhaseStatus],
        requested: Placement,
        cluster: &TargetCluster,
    ) -> Self {
        let in_webhook = phases.iter().any(|it| matches!(it.actual, Actual::Webhook(_)));
        let in_api_server = phases.iter().any(|it| matches!(it.actual, Actual::ApiServer { .. }));
        let placement = match (in_webhook, in_api_server) {
            (true, false) => "Webhook",
            (false, true) => "APIServer",
            (true, true) => "Both",
            (false, false) => return Self::idle(Condition::no("MatchesNothing", MATCHES_NOTHING)),
        };
        let somewhere = || phases.iter().filter(|phase| phase.actual != Actual::Nowhere);
        let worst = somewhere().map(|it| &it.enforced).min_by_key(|it| it.status == Some(true));
        let why = somewhere().filter_map(|PhaseStatus { phase, actual, .. }| {
            let Actual::Webhook(reason) = actual else { return None };
            let what = if *phase == Phase::Mutate { "mutations" } else { "validations" };
            Some(format!("its {what} run in the webhook, as {reason}"))
        });
        let why = why.collect::<Vec<_>>().join("; ");
        let placed = match requested {
            _ if why.is_empty() => Condition::yes("Placed", "it holds with no replica running"),
            Placement::ApiServer => Condition::no("CannotBePlaced", why),
            _ => Condition::no("Webhook", why),
        };
        let safeguarded = match cluster.filter {
            Filter::Conditions => {
                Condition::yes("MatchConditions", "exempt requests never leave the API server")
            }
            Filter::Rules(_) => Condition::no("NoMatchConditions", WEAKER_PROTECTIONS),
        };
        Self {
            placement,
            enforced: worst.cloned().unwrap_or_else(Condition::paused),
            placed: Some(placed),
            lookups: None,
            safeguarded: Some(safeguarded),
        }
    }

    /// A policy that runs nowhere, or whose placement is unknown.
    pub(crate) fn idle(enforced: Condition) -> Self {
        Self { placement: "None", enforced, placed: None, lookups: None, safeguarded: None }
    }

    pub(crate) fn problem(&self) -> Option<&Condition> {
        [&self.enforced].into_iter().chain(&self.lookups).find(|it| it.status != Some(true))
    }

    fn for_object(&self, object: &PolicyObject, now: Timestamp) -> PolicyStatus {
        let compiled = compiled(object);
        let ready =
            Some(&compiled).filter(|it| it.status != Some(true)).or(self.problem()).cloned();
        let ready = ready.unwrap_or_else(|| Condition::yes("Enforced", "the policy is in force"));
        let conditions = [
            ("Ready", Some(&ready)),
            ("Compiled", Some(&compiled)),
            ("Enforced", Some(&self.enforced)),
            ("Placed", self.placed.as_ref()),
            ("LookupsReady", self.lookups.as_ref()),
            ("Safeguarded", self.safeguarded.as_ref()),
        ];
        let conditions =
            conditions.into_iter().filter_map(|(kind, it)| Some(it?.stored(kind, object, now)));
        let last_good = object.good.as_ref().map(|good| (*good.record).clone());
        PolicyStatus {
            observed_generation: object.generation,
            placement: self.placement.to_owned(),
            conditions: conditions.collect(),
            last_good: last_good.or_else(|| object.status.last_good.clone()),
        }
    }
}

pub(crate) fn compiled(object: &PolicyObject) -> Condition {
    let Some(error) = &object.error else {
        return Condition::yes("Compiled", "every expression compiled");
    };
    let Some(good) = &object.good else { return Condition::no("CompileError", error) };
    let generation = good.record.generation;
    Condition::no("CompileError", format!("{error}; generation {generation} stays in force"))
}
