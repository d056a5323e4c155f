//! Says how each policy stands: in its object's status, and in the log.

use doorward_core::Phase;
use doorward_core::spec::Placement;
use doorward_plan::{Filter, MATCHES_NOTHING, TargetCluster, WEAKER_PROTECTIONS};

use super::placement::Place;
use crate::crd::{Condition, PolicyStatus};
use crate::policies::PolicyObject;

/// The API server's limit for a condition's message is 32 KiB.
const MAX_MESSAGE_CHARS: usize = 4096;

/// A condition, before it has a type and a time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Aspect {
    pub(super) holds: Option<bool>,
    pub(super) reason: &'static str,
    pub(super) message: String,
}

impl Aspect {
    pub(super) fn yes(reason: &'static str, message: impl Into<String>) -> Self {
        Self { holds: Some(true), reason, message: message.into() }
    }

    pub(super) fn no(reason: &'static str, message: impl Into<String>) -> Self {
        Self { holds: Some(false), reason, message: message.into() }
    }

    pub(super) fn unknown(reason: &'static str, message: impl Into<String>) -> Self {
        Self { holds: None, reason, message: message.into() }
    }

    pub(super) fn paused() -> Self {
        Self::no("Paused", "the way out is in use: remove the label doorward.dev/paused to end it")
    }
}

/// How one part of a policy came out of a pass.
pub(super) struct Outcome {
    pub(super) phase: Phase,
    pub(super) place: Place,
    pub(super) enforced: Aspect,
}

/// How a policy that is in force stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Standing {
    pub(super) placement: &'static str,
    pub(super) enforced: Aspect,
    pub(super) placed: Option<Aspect>,
    pub(super) lookups: Option<Aspect>,
    safeguarded: Option<Aspect>,
}

impl Standing {
    pub(super) const PLACEMENTS: [&str; 4] = ["Webhook", "APIServer", "Both", "None"];

    pub(super) fn of(outcomes: &[Outcome], asked: Placement, cluster: &TargetCluster) -> Self {
        let any = |test: fn(&Place) -> bool| outcomes.iter().any(|outcome| test(&outcome.place));
        let in_webhook = any(|place| matches!(place, Place::Webhook(_)));
        let placement = match (in_webhook, any(|place| matches!(place, Place::ApiServer { .. }))) {
            (true, false) => "Webhook",
            (false, true) => "APIServer",
            (true, true) => "Both",
            (false, false) => return Self::idle(Aspect::no("MatchesNothing", MATCHES_NOTHING)),
        };
        let somewhere = || outcomes.iter().filter(|outcome| outcome.place != Place::Nowhere);
        let worst = somewhere().map(|it| &it.enforced).min_by_key(|it| it.holds == Some(true));
        let why = somewhere().filter_map(|Outcome { phase, place, .. }| {
            let Place::Webhook(reason) = place else { return None };
            let what = if *phase == Phase::Mutate { "mutations" } else { "validations" };
            Some(format!("its {what} run in the webhook, as {reason}"))
        });
        let placed = match (why.collect::<Vec<_>>().join("; "), asked) {
            (why, _) if why.is_empty() => Aspect::yes("Placed", "it holds with no replica running"),
            (why, Placement::ApiServer) => Aspect::no("CannotBePlaced", why),
            (why, _) => Aspect::no("Webhook", why),
        };
        let safeguarded = match cluster.filter {
            Filter::Conditions => {
                Aspect::yes("MatchConditions", "exempt requests never leave the API server")
            }
            Filter::Rules(_) => Aspect::no("NoMatchConditions", WEAKER_PROTECTIONS),
        };
        Self {
            placement,
            enforced: worst.cloned().unwrap_or_else(Aspect::paused),
            placed: Some(placed),
            lookups: None,
            safeguarded: Some(safeguarded),
        }
    }

    /// A policy that runs nowhere, or of which it is not known where.
    pub(super) fn idle(enforced: Aspect) -> Self {
        Self { placement: "None", enforced, placed: None, lookups: None, safeguarded: None }
    }

    /// The first thing that is wrong, if anything is.
    pub(super) fn problem(&self) -> Option<&Aspect> {
        [&self.enforced].into_iter().chain(&self.lookups).find(|it| it.holds != Some(true))
    }

    /// The status that an object with this standing should have.
    pub(super) fn status(&self, object: &PolicyObject) -> PolicyStatus {
        let compiled = compiled(object);
        let ready = Some(&compiled).filter(|it| it.holds != Some(true)).or(self.problem()).cloned();
        let ready = ready.unwrap_or_else(|| Aspect::yes("Enforced", "the policy is in force"));
        let aspects = [
            ("Ready", Some(&ready)),
            ("Compiled", Some(&compiled)),
            ("Enforced", Some(&self.enforced)),
            ("Placed", self.placed.as_ref()),
            ("LookupsReady", self.lookups.as_ref()),
            ("Safeguarded", self.safeguarded.as_ref()),
        ];
        let conditions =
            aspects.into_iter().filter_map(|(kind, it)| Some(condition(kind, it?, object)));
        let last_good = object.good.as_ref().map(|good| (*good.record).clone());
        PolicyStatus {
            observed_generation: object.generation,
            placement: self.placement.to_owned(),
            conditions: conditions.collect(),
            last_good: last_good.or_else(|| object.status.last_good.clone()),
        }
    }
}

pub(super) fn compiled(object: &PolicyObject) -> Aspect {
    match (&object.mistake, &object.good) {
        (None, _) => Aspect::yes("Compiled", "every expression compiled"),
        (Some(mistake), None) => Aspect::no("CompileError", mistake),
        (Some(mistake), Some(good)) => {
            let generation = good.record.generation;
            Aspect::no("CompileError", format!("{mistake}; generation {generation} stays in force"))
        }
    }
}

fn condition(kind: &str, aspect: &Aspect, object: &PolicyObject) -> Condition {
    let status = aspect.holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
    let mut earlier = object.status.conditions.iter();
    let unchanged = earlier.find(|earlier| earlier.r#type == kind && earlier.status == status);
    Condition {
        r#type: kind.to_owned(),
        status: status.to_owned(),
        reason: aspect.reason.to_owned(),
        message: aspect.message.chars().take(MAX_MESSAGE_CHARS).collect(),
        observed_generation: object.generation,
        last_transition_time: unchanged
            .map_or_else(super::now, |it| it.last_transition_time.clone()),
    }
}
