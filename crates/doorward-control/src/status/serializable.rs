//! The condition `Serializable`, which is true only if racing writes cannot both pass the policy.

use std::collections::BTreeMap;

use doorward_core::serializable::LedgerStatus;
use doorward_core::spec::FailurePolicy;
use doorward_core::{BoundPolicy, KindRef, Lookup, Operation, Resource};
use doorward_plan::TargetCluster;

use super::Condition;

/// What the guarantee depends on, besides the policy.
pub(crate) struct Surroundings<'s> {
    /// The policies in force that have Serializable lookups.
    pub(crate) policies: &'s [BoundPolicy],
    /// The plural of each kind that the policy looks up, if the kind is served.
    pub(crate) resources: &'s BTreeMap<KindRef, String>,
    pub(crate) ledger: &'s LedgerStatus,
    /// A serving replica of a release that has no ledger.
    pub(crate) old_replica: Option<&'s str>,
    pub(crate) cluster: &'s TargetCluster,
}

const WRITES: [Operation; 3] = [Operation::Create, Operation::Update, Operation::Delete];

/// `None` if no lookup is Serializable in effect.
pub(crate) fn of(bound: &BoundPolicy, around: &Surroundings<'_>) -> Option<Condition> {
    let decides = |policy: &BoundPolicy, kind: &KindRef, operation| {
        let Some(resource) = around.resources.get(kind) else { return false };
        let resource = Resource { group: kind.group(), version: kind.version(), resource };
        let matches =
            |(part, is_namespaced)| policy.may_match(operation, resource, part, is_namespaced);
        policy.bindings.iter().any(|it| it.may_deny())
            && [("", true), ("", false), ("status", true), ("status", false)]
                .into_iter()
                .any(matches)
    };
    let is_in_effect = |it: &&Lookup| {
        it.is_explicit
            || it.kinds.iter().any(|it| WRITES.iter().any(|write| decides(bound, &it.kind, *write)))
    };
    let lookups = Vec::from_iter(bound.policy.serializable_lookups().filter(is_in_effect));
    let names = Vec::from_iter(lookups.iter().map(|it| &*it.name)).join(", ");
    let undecided: BTreeMap<&KindRef, Vec<&str>> = (lookups.iter().flat_map(|it| &it.kinds))
        .map(|it| {
            let is_undecided = |write: &Operation| {
                !around.policies.iter().any(|other| decides(other, &it.kind, *write))
            };
            (&it.kind, WRITES.into_iter().filter(is_undecided).map(Operation::as_str).collect())
        })
        .collect();
    let is_aggregated =
        |kind: &&&KindRef| around.cluster.aggregated_groups.iter().any(|it| it == kind.group());
    let unmatched = undecided.iter().find(|(_, writes)| writes.len() == WRITES.len());
    let no = |reason, why: String| {
        Condition::no(reason, format!("racing writes can both pass, as {why}"))
    };
    Some(match (around.ledger, around.old_replica) {
        _ if lookups.is_empty() => return None,
        _ if !bound.bindings.iter().any(|it| it.may_deny()) => {
            no("NeverDenies", "the policy denies nothing".to_owned())
        }
        (Some(Err(why)), _) if lookups.iter().any(|it| it.is_explicit) => Condition::no(
            "NoLedger",
            format!("the policy is unavailable, as there is no ledger: {why}"),
        ),
        (Some(Err(why)), _) => no(
            "NoLedger",
            format!("there is no ledger, and the lookups {names} stay Cached: {why}"),
        ),
        _ if let Some((kind, _)) = unmatched => no(
            "KindNotMatched",
            format!("no policy with a Serializable lookup decides the writes of {kind}"),
        ),
        _ if let Some(kind) = undecided.keys().find(is_aggregated) => Condition::unknown(
            "AggregatedAPI",
            format!(
                "another API server serves {kind}, and it may not admit and store objects as kube-apiserver does"
            ),
        ),
        (_, Some(replica)) => {
            no("Pending", format!("the replica {replica} is of a release that has no ledger"))
        }
        (None, _) => Condition::unknown("Pending", "the ledger has not been read yet"),
        (Some(Ok(())), None) => {
            let mut message = format!(
                "by the lookups {names}, racing writes get the verdicts that they would get one at a time"
            );
            for (kind, writes) in undecided.iter().filter(|(_, writes)| !writes.is_empty()) {
                message += &format!(
                    "; {} of {kind} is not matched, and so not ordered",
                    writes.join(" or ")
                );
            }
            if bound.policy.failure_policy == FailurePolicy::Ignore {
                message += "; a write that fails open is not ordered";
            }
            Condition::yes("Ledger", message)
        }
    })
}
