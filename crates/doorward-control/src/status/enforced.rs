//! The condition `Enforced`, which is true only if no API server can admit what the policy denies.

use std::collections::BTreeSet;

use doorward_core::{Phase, Policy};
use doorward_plan::{TargetCluster, namespaces_left_out, selects_only_lifelines};

use super::Condition;
use crate::placement::Loading;
use crate::reachability::Reach;

/// How far a placed policy or an entry has got.
#[derive(Clone, Debug)]
pub(crate) enum Progress {
    /// What is stored could not be read.
    Unknown,
    Paused,
    /// It cannot be written, for this reason.
    Failed(String),
    /// It is not written until Doorward may make its lookups.
    Forbidden(String),
    /// It is not written until every replica has the policy.
    Awaiting(String),
    /// It is written, but a replica may run another version.
    Lagging(String),
    Loading(Loading),
}

/// For which of a policy's requests the API server calls the webhook.
#[derive(PartialEq)]
pub(crate) enum Called {
    /// For those that its precheck does not pass.
    AfterPrecheck,
    /// For all, since its snapshot does not fit, for this reason.
    WithoutSnapshot(String),
    /// For all, for this reason.
    Always(String),
}

/// What a reconcile found of one phase of a policy.
pub(crate) struct PhaseStatus {
    pub(crate) phase: Phase,
    /// `None` unless it runs in the webhook.
    pub(crate) in_webhook: Option<Called>,
    pub(crate) placed: Option<Progress>,
    /// For a placed policy, the entry for what it leaves to the webhook, or for its pod templates.
    pub(crate) entry: Option<Progress>,
    /// The selectors that a platform has added to its entries.
    pub(crate) foreign_terms: BTreeSet<String>,
}

/// What one part of a policy has to say against its being enforced.
enum Objection {
    /// Nothing definite, so the status stays as it is.
    Doubt,
    Stated(Condition),
}

/// `None` if too little is known to change the condition.
pub(super) fn enforced(
    phases: &[PhaseStatus],
    policy: &Policy,
    cluster: &TargetCluster,
    reach: &Reach,
    was_enforced: bool,
) -> Option<Condition> {
    let left_out = namespaces_left_out(policy, cluster);
    if selects_only_lifelines(policy, cluster) {
        let message = format!(
            "it selects only namespaces that are left out ({left_out}); set includeLifelines to match them"
        );
        return Some(Condition::no("MatchesNothing", message));
    }
    let objections = phases.iter().flat_map(|phase| phase.objections(reach, was_enforced));
    match objections.flatten().min_by_key(|it| matches!(it, Objection::Doubt)) {
        Some(Objection::Stated(condition)) => return Some(condition),
        Some(Objection::Doubt) => return None,
        None => {}
    }
    let (reason, mut message) = match phases.iter().any(|phase| phase.in_webhook.is_some()) {
        true => ("Registered", "the API server calls Doorward for it".to_owned()),
        false => ("Placed", "the API server runs it".to_owned()),
    };
    if !policy.include_lifelines {
        message += &format!(", except in the namespaces {left_out}");
    }
    let called = phases.iter().filter(|phase| phase.in_webhook.is_some());
    for terms in BTreeSet::from_iter(called.flat_map(|phase| &phase.foreign_terms)) {
        message += &format!("; the platform limits it to namespaces whose labels match `{terms}`");
    }
    Some(Condition::yes(reason, message))
}

impl PhaseStatus {
    fn objections(&self, reach: &Reach, was_enforced: bool) -> [Option<Objection>; 2] {
        let stated =
            |reason, message: &str| Some(Objection::Stated(Condition::no(reason, message)));
        let of = |progress: &Option<Progress>| progress.as_ref()?.objection(was_enforced);
        let of_entry = match (&self.entry, reach) {
            (Some(Progress::Paused), _) if self.in_webhook.is_none() => None,
            _ if self.in_webhook.is_none() => of(&self.entry),
            (Some(Progress::Paused | Progress::Failed(_) | Progress::Forbidden(_)), _) => {
                of(&self.entry)
            }
            (_, Reach::Probation(problem)) => stated("Probation", problem),
            (_, Reach::Unreachable(problem)) => stated("Unreachable", problem),
            (_, Reach::Doubtful) => of(&self.entry).or(Some(Objection::Doubt)),
            (_, Reach::Reached) => of(&self.entry),
        };
        [of(&self.placed), of_entry]
    }
}

impl Progress {
    fn objection(&self, was_enforced: bool) -> Option<Objection> {
        let pending = |message| Condition::no("Pending", message);
        Some(Objection::Stated(match self {
            Self::Loading(Loading::Done) => return None,
            Self::Loading(Loading::Inherited) | Self::Lagging(_) if was_enforced => return None,
            Self::Unknown => return Some(Objection::Doubt),
            Self::Paused => Condition::no(
                "Paused",
                "break-glass is in use: remove the label doorward.dev/paused to end it",
            ),
            Self::Failed(problem) => Condition::no("RegistrationFailed", problem),
            Self::Forbidden(problem) => Condition::no("Forbidden", problem),
            Self::Awaiting(reason) | Self::Lagging(reason) => pending(reason.clone()),
            Self::Loading(_) => pending("the API servers are given time to load it".to_owned()),
        }))
    }
}
