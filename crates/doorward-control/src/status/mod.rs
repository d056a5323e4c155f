//! The status of each policy, exception and library. There is no I/O here.

mod audited;
mod enforced;
pub(crate) mod exception;
mod files;
pub(crate) mod library;
mod placed;
pub(crate) mod serializable;
#[cfg(test)]
mod tests;
mod type_checked;

use std::collections::BTreeMap;

use doorward_core::Policy;
use doorward_plan::{Filter, MATCHES_NOTHING, PolicyId, TargetCluster, WEAKER_PROTECTIONS};
use jiff::Timestamp;

pub use self::audited::{Audit, Audits};
use self::enforced::enforced;
pub(crate) use self::enforced::{Called, PhaseStatus, Progress};
pub(crate) use self::files::FileStatuses;
pub use self::type_checked::{TypeCheck, TypeChecks};
use crate::crd::{LastGood, PolicyStatus, StatusCondition};
use crate::objects::{StoredObject, instance_of};
use crate::policies::{PolicyObject, PolicyVersion};
use crate::reachability::Reach;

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

    fn stored(&self, kind: &str, object: &StoredObject, now: Timestamp) -> StatusCondition {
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

/// `None` stands for a status of which too little is known to change it.
pub(crate) type Statuses = BTreeMap<PolicyId, Option<Status>>;

/// The status to write to an object, unless it has that one.
pub(crate) fn write_for(
    object: &PolicyObject,
    statuses: &Statuses,
    audits: Option<&Audits>,
    now: Timestamp,
) -> Option<PolicyStatus> {
    let status = match statuses.get(&object.id) {
        Some(status) => status.clone()?,
        None if object.good.is_some() => {
            Status::idle(Condition::no("Shadowed", "a policy of this name is loaded from a file"))
        }
        None => Status::idle(Condition::no("CompileError", "no version of it has compiled")),
    };
    Some(status.for_object(object, audits, now)).filter(|status| *status != object.observed.status)
}

/// The status for a policy that is now another instance's, which may not exist.
pub(crate) fn handed_over(object: &StoredObject, now: Timestamp) -> PolicyStatus {
    let instance = instance_of(&object.object);
    let pending = Condition::no("Pending", format!("the instance {instance} has yet to load it"));
    PolicyStatus {
        conditions: ["Ready", "Enforced"].map(|kind| pending.stored(kind, object, now)).to_vec(),
        placement: "None".to_owned(),
        violations: None,
        ..object.status.clone()
    }
}

/// The status of a policy, whether it is from a file or an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Status {
    pub(crate) placement: &'static str,
    pub(crate) enforced: Condition,
    pub(crate) placed: Option<Condition>,
    pub(crate) lookups: Option<Condition>,
    pub(crate) serializable: Option<Condition>,
    pub(crate) type_checked: Option<Condition>,
    safeguarded: Option<Condition>,
}

impl Status {
    pub(crate) const PLACEMENTS: [&str; 5] = ["Webhook", "Precheck", "APIServer", "Both", "None"];

    /// `was_enforced` tells whether an earlier leader has reported this version as enforced.
    pub(crate) fn of(
        phases: &[PhaseStatus],
        policy: &Policy,
        cluster: &TargetCluster,
        reach: &Reach,
        was_enforced: bool,
    ) -> Option<Self> {
        let Some((placement, placed)) = placed::of(phases, policy) else {
            return Some(Self::idle(Condition::no("MatchesNothing", MATCHES_NOTHING)));
        };
        let safeguarded = match cluster.filter {
            Filter::Conditions => {
                Condition::yes("MatchConditions", "exempt requests never leave the API server")
            }
            Filter::Rules(_) => Condition::no("NoMatchConditions", WEAKER_PROTECTIONS),
        };
        Some(Self {
            placement,
            enforced: enforced(phases, policy, cluster, reach, was_enforced)?,
            placed: Some(placed),
            lookups: None,
            serializable: None,
            type_checked: None,
            safeguarded: Some(safeguarded),
        })
    }

    /// A policy that runs nowhere.
    fn idle(enforced: Condition) -> Self {
        let (placed, lookups, serializable, type_checked, safeguarded) = Default::default();
        Self {
            placement: "None",
            enforced,
            placed,
            lookups,
            serializable,
            type_checked,
            safeguarded,
        }
    }

    /// Adds what only an object has: lint's findings. `None` until the policy has been checked, so that
    /// one which matches nothing never shows as enforced.
    pub(crate) fn of_object(mut self, object: &PolicyObject, checks: &TypeChecks) -> Option<Self> {
        let in_force = object.good.as_ref()?;
        self.type_checked = Some(match object.error {
            Some(_) => Condition::unknown("CompileError", "this generation does not compile"),
            None => checks.get(object.held.as_ref().unwrap_or(in_force).key())?.condition(),
        });
        if let Some(enforced) = checks.get(in_force.key())?.matches_nothing() {
            self.enforced = enforced;
        }
        Some(self)
    }

    /// A lookup that is Serializable by name cannot be served without a ledger.
    pub(crate) fn add_serializable(&mut self, condition: Option<Condition>, policy: &Policy) {
        let is_required = policy.serializable_lookups().any(|it| it.is_explicit);
        if is_required && condition.as_ref().is_some_and(|it| it.reason == "NoLedger") {
            self.lookups.clone_from(&condition);
        }
        self.serializable = condition;
    }

    /// Says that an edit waits for its lookups, and which version stays `in_force` until then.
    pub(crate) fn holding_an_edit(mut self, in_force: &PolicyVersion) -> Self {
        let Some(lookups) = self.lookups.as_mut() else { return self };
        let stays = match in_force.last_good() {
            Some(record) => format!("generation {} stays in force", record.generation),
            None => "the earlier version stays in force".to_owned(),
        };
        if lookups.status == Some(true) {
            self.enforced =
                Condition::no("Pending", format!("{stays} until the edit's caches are warm"));
        } else {
            lookups.message = format!("{}; {stays}", lookups.message);
        }
        self
    }

    pub(crate) fn is_forbidden(&self) -> bool {
        [&self.enforced].into_iter().chain(&self.lookups).any(|it| it.reason == "Forbidden")
    }

    pub(crate) fn problem(&self) -> Option<&Condition> {
        [&self.enforced].into_iter().chain(&self.lookups).find(|it| it.status != Some(true))
    }

    fn for_object(
        &self,
        object: &PolicyObject,
        audits: Option<&Audits>,
        now: Timestamp,
    ) -> PolicyStatus {
        let last_good = object.good.as_ref().and_then(|good| good.last_good());
        let compiled = compiled(object.error.as_deref(), last_good);
        let audits = audits.filter(|_| self.enforced.reason != "Shadowed");
        let (audited, violations) = audits.and_then(|it| audited::of(object, it)).unzip();
        let ready =
            Some(&compiled).filter(|it| it.status != Some(true)).or(self.problem()).cloned();
        let ready = ready.unwrap_or_else(|| Condition::yes("Enforced", "the policy is in force"));
        let conditions = [
            ("Ready", Some(&ready)),
            ("Compiled", Some(&compiled)),
            ("Enforced", Some(&self.enforced)),
            ("Placed", self.placed.as_ref()),
            ("LookupsReady", self.lookups.as_ref()),
            ("Serializable", self.serializable.as_ref()),
            ("TypeChecked", self.type_checked.as_ref()),
            ("Safeguarded", self.safeguarded.as_ref()),
            ("Audited", audited.as_ref()),
        ];
        let conditions = conditions
            .into_iter()
            .filter_map(|(kind, it)| Some(it?.stored(kind, &object.observed, now)));
        PolicyStatus {
            observed_generation: object.observed.generation,
            violations: violations.flatten(),
            placement: self.placement.to_owned(),
            conditions: conditions.collect(),
            last_good: last_good.or(object.observed.status.last_good.as_ref()).cloned(),
        }
    }
}

fn compiled(error: Option<&str>, good: Option<&LastGood>) -> Condition {
    let Some(error) = error else {
        return Condition::yes("Compiled", "every expression compiled");
    };
    let Some(LastGood { generation, .. }) = good else {
        return Condition::no("CompileError", error);
    };
    Condition::no("CompileError", format!("{error}; generation {generation} stays in force"))
}
