//! The condition `Serializable`, which is true only if racing writes cannot both pass the policy.

use std::collections::{BTreeMap, BTreeSet};

use doorward_core::serializable::LedgerStatus;
use doorward_core::spec::FailurePolicy;
use doorward_core::{BoundPolicy, KindRef, LookedUpKind, Lookup, Operation, Resource};
use doorward_plan::TargetCluster;
use doorward_schema::Catalog;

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

/// The writes that can change what a lookup finds of a kind, each an operation and a subresource.
fn writes(kind: &LookedUpKind) -> impl Iterator<Item = (Operation, &'static str)> {
    let keeps = |path: &[&str]| kind.fields.as_ref().is_none_or(|it| it.keeps_any_of(path));
    // A custom kind may have either subresource.
    let (catalog, named) = (Catalog::builtin(), &kind.kind);
    let built_in = catalog.kind(named.group(), named.version(), named.kind());
    let parts = [("status", keeps(&["status"])), ("scale", keeps(&["spec", "replicas"]))];
    let parts = parts.map(|(part, is_kept)| {
        (is_kept && built_in.is_none_or(|it| it.subresource(part).is_some()))
            .then_some((Operation::Update, part))
    });
    [Operation::Create, Operation::Update, Operation::Delete]
        .map(|it| (it, ""))
        .into_iter()
        .chain(parts.into_iter().flatten())
}

/// `None` if no lookup is Serializable in effect.
pub(crate) fn of(bound: &BoundPolicy, around: &Surroundings<'_>) -> Option<Condition> {
    let decides = |policy: &BoundPolicy, kind: &KindRef, (operation, part)| {
        let Some(resource) = around.resources.get(kind) else { return false };
        let resource = Resource { group: kind.group(), version: kind.version(), resource };
        policy.bindings.iter().any(|it| it.may_deny())
            && [true, false].into_iter().any(|it| policy.may_match(operation, resource, part, it))
    };
    let is_in_effect = |it: &&Lookup| {
        it.is_explicit
            || it.kinds.iter().any(|it| writes(it).any(|write| decides(bound, &it.kind, write)))
    };
    let lookups = Vec::from_iter(bound.policy.serializable_lookups().filter(is_in_effect));
    let names = Vec::from_iter(lookups.iter().map(|it| &*it.name)).join(", ");
    let (mut undecided, mut unmatched) = (BTreeMap::<_, BTreeSet<_>>::new(), None);
    for it in lookups.iter().flat_map(|it| &it.kinds) {
        let (decided, rest): (Vec<_>, Vec<_>) = writes(it).partition(|write| {
            around.policies.iter().any(|other| decides(other, &it.kind, *write))
        });
        unmatched = unmatched.or(decided.is_empty().then_some(&it.kind));
        undecided.entry(&it.kind).or_default().extend(rest.into_iter().map(|(operation, part)| {
            match part {
                "" => operation.as_str().to_owned(),
                _ => format!("{} of the {part}", operation.as_str()),
            }
        }));
    }
    let is_aggregated =
        |kind: &&&KindRef| around.cluster.aggregated_groups.iter().any(|it| it == kind.group());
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
        _ if let Some(kind) = unmatched => no(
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
                    Vec::from_iter(writes.iter().cloned()).join(" or ")
                );
            }
            if bound.policy.failure_policy == FailurePolicy::Ignore {
                message += "; a write that fails open is not ordered";
            }
            Condition::yes("Ledger", message)
        }
    })
}
