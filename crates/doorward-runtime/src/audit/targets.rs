//! Which kinds an audit lists, and which policies judge each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use doorward_core::cluster::State;
use doorward_core::spec::MatchPolicy;
use doorward_core::{BoundPolicy, KindRef, Operation, PolicySet, Resource};
use doorward_kube::{Client, Discovery};
use doorward_plan::is_never_sent;
use doorward_schema::{Kind, split_api_version};

use super::Unlisted;

/// One kind in one version, and the policies that judge its objects.
pub(super) struct Target {
    pub(super) kind: Kind,
    pub(super) kind_ref: KindRef,
    pub(super) by_operation: Vec<OperationPolicies>,
}

/// The policies that judge an object as one operation.
pub(super) struct OperationPolicies {
    pub(super) operation: Operation,
    pub(super) policies: Arc<PolicySet>,
    /// Those of them that have `includeLifelines`.
    pub(super) for_lifelines: Arc<PolicySet>,
}

impl Target {
    fn new(kind: Kind, judges: &[(&BoundPolicy, Operation)], whole: &Arc<PolicySet>) -> Arc<Self> {
        let pass = |operation| {
            let set = |for_lifelines: bool| {
                let own = judges.iter().filter(|(it, of)| {
                    *of == operation && (it.policy.include_lifelines || !for_lifelines)
                });
                Arc::new(
                    PolicySet::new(own.map(|(it, _)| BoundPolicy::clone(it)).collect())
                        .within(whole),
                )
            };
            Some(OperationPolicies { operation, policies: set(false), for_lifelines: set(true) })
                .filter(|it| !it.policies.policies().is_empty())
        };
        let by_operation =
            [Operation::Create, Operation::Update].into_iter().filter_map(pass).collect();
        Arc::new(Self {
            kind_ref: KindRef::new(&kind.api_version(), &kind.kind),
            kind,
            by_operation,
        })
    }

    pub(super) fn unlisted(&self, error: String) -> Unlisted {
        let policies = self.by_operation.iter().flat_map(|pass| pass.policies.policies());
        Unlisted {
            kind: self.kind_ref.clone(),
            policies: policies.map(|it| Arc::clone(&it.policy.name)).collect(),
            error,
        }
    }
}

/// How a policy judges the objects of a kind in this version: as their creation, or else as an update.
fn operation(bound: &BoundPolicy, kind: &Kind, version: &str) -> Option<Operation> {
    let (policy, resource) =
        (&bound.policy, Resource { group: &kind.group, version, resource: &kind.plural });
    let workload = policy.pod_templates.as_ref().and_then(|it| it.kind(&kind.group, &kind.kind));
    let matches = |operation: &Operation| {
        bound.may_match(*operation, resource, "", kind.namespaced)
            || *operation == Operation::Create
                && workload.is_some_and(|it| it.kind.version() == version)
    };
    let is_audited =
        policy.is_audited() && !is_never_sent(&kind.group, &kind.plural, policy.include_lifelines);
    [Operation::Create, Operation::Update].into_iter().find(matches).filter(|_| is_audited)
}

/// The targets in a cluster, and the APIs that might have more and are down.
pub(super) async fn in_cluster(
    client: &Client,
    policies: &Arc<PolicySet>,
    only_namespaced: bool,
) -> Result<(Vec<Arc<Target>>, Vec<Unlisted>)> {
    let client = client.retrying();
    let Discovery { mut kinds, unavailable } =
        client.all_kinds().await.context("cannot ask the cluster which kinds it serves")?;
    kinds.retain(|it| {
        (it.namespaced || !only_namespaced) && !unavailable.contains(&it.api_version())
    });
    let mut unlisted =
        Vec::from_iter(unavailable.iter().filter_map(|it| of_unavailable(it, policies)));
    // A policy sees each object once: in the most preferred of the versions that it names.
    let (mut judges, mut seen) = (BTreeMap::<_, BTreeMap<_, Vec<_>>>::new(), BTreeSet::new());
    for kind in kinds.iter().rev() {
        for (position, bound) in policies.policies().iter().enumerate() {
            let operation = operation(bound, kind, &kind.version)
                .filter(|_| seen.insert((&kind.group, &kind.plural, position)));
            if let Some(operation) = operation {
                judges
                    .entry(kind.api_version())
                    .or_default()
                    .entry(&kind.plural)
                    .or_default()
                    .push((bound, operation));
            }
        }
    }
    let mut targets = Vec::new();
    for (api_version, by_resource) in judges {
        // Reviews and metrics are not stored, and discovery of all kinds does not tell.
        match client.kinds(&api_version, &["list", "create"]).await {
            Ok(stored) => targets.extend(stored.into_iter().filter_map(|kind| {
                by_resource.get(&kind.plural).map(|judges| Target::new(kind, judges, policies))
            })),
            Err(_) => unlisted.extend(of_unavailable(&api_version, policies)),
        }
    }
    Ok((targets, unlisted))
}

/// What is missing because an API is down, unless no policy could match anything in it.
fn of_unavailable(api_version: &str, policies: &PolicySet) -> Option<Unlisted> {
    let (group, _) = split_api_version(api_version);
    let may_match = |bound: &&BoundPolicy| {
        let mut groups =
            bound.policy.constraints.resource_rules.iter().flat_map(|rule| &rule.api_groups);
        let mut workloads = bound.policy.pod_templates.iter().flat_map(|it| &it.kinds);
        bound.policy.is_audited()
            && (groups.any(|it| it == group || it == "*")
                || workloads.any(|it| it.kind.group() == group))
    };
    let policies = Vec::from_iter(
        policies.policies().iter().filter(may_match).map(|it| Arc::clone(&it.policy.name)),
    );
    // The metrics APIs, which are often down, store nothing.
    (!policies.is_empty() && !group.ends_with("metrics.k8s.io")).then(|| Unlisted {
        kind: KindRef::new(api_version, ""),
        policies,
        error: "the API is unavailable".to_owned(),
    })
}

/// The targets among objects from files. Those are not converted, so a rule for another version sees them
/// as they are written.
pub(super) fn in_files<'p>(
    files: &State,
    policies: &'p Arc<PolicySet>,
    only_namespaced: bool,
) -> Vec<Arc<Target>> {
    let target = |kind: Kind| {
        let judge = |bound: &'p BoundPolicy| {
            let policy = &bound.policy;
            let is_equivalent = policy.constraints.match_policy == MatchPolicy::Equivalent;
            let rules = policy.constraints.resource_rules.iter().filter(|_| is_equivalent);
            let mut versions =
                [&kind.version].into_iter().chain(rules.flat_map(|rule| &rule.api_versions));
            Some((bound, versions.find_map(|version| operation(bound, &kind, version))?))
        };
        let judges = Vec::from_iter(policies.policies().iter().filter_map(judge));
        (!judges.is_empty()).then(|| Target::new(kind, &judges, policies))
    };
    files.kinds().filter(|it| it.namespaced || !only_namespaced).filter_map(target).collect()
}
