//! What a cluster needs to stay up, and so must never wait on Doorward.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use doorward_core::names::NAMESPACE_NAME_LABEL;
use doorward_core::spec::{
    GROUP, ResourceRule, RuleOperation, RuleScope, SelectorOperator, SelectorTerm,
};
use doorward_core::{BUILT_IN_GROUPS, Policy};
use doorward_schema::Catalog;

use crate::names::ADMISSION_GROUP;
use crate::rules::{covers, intersection, is_wildcard, normalised, overlaps, rule, split};
use crate::{Filter, Instance, TargetCluster};

pub(crate) const REVIEW_GROUPS: [&str; 2] = ["authentication.k8s.io", "authorization.k8s.io"];

/// The resources that no entry and no placed policy may match.
pub(crate) fn resources(include_lifelines: bool) -> Vec<ResourceRule> {
    let mut rules = vec![rule(GROUP, &["*/*"])];
    if include_lifelines {
        // Doorward checks its permissions with these, for every policy's status.
        rules.push(rule("authorization.k8s.io", &["selfsubjectaccessreviews"]));
    } else {
        rules.push(rule("", &["events/*", "nodes/*"]));
        rules.extend(REVIEW_GROUPS.map(|group| rule(group, &["*/*"])));
        rules.extend(["coordination.k8s.io", "events.k8s.io"].map(|group| rule(group, &["*/*"])));
    }
    rules
}

/// The [`resources`], and those that the API server sends to no webhook and a placed policy leaves out.
pub(crate) fn never_sent(include_lifelines: bool) -> &'static [ResourceRule] {
    static BOTH: LazyLock<[Vec<ResourceRule>; 2]> = LazyLock::new(|| {
        [false, true].map(|it| [resources(it), vec![rule(ADMISSION_GROUP, &["*/*"])]].concat())
    });
    let [without, with] = &*BOTH;
    if include_lifelines { with } else { without }
}

/// Whether no request that an entry of `resources` names ever reaches a registered policy.
pub fn is_never_sent(group: &str, pattern: &str, include_lifelines: bool) -> bool {
    remove(&rule(group, &[pattern]), never_sent(include_lifelines), &Filter::Conditions).is_empty()
}

/// The user and the group under which the API server writes to itself.
pub(crate) const API_SERVER: [&str; 2] = ["system:apiserver", "system:masters"];

/// The one write that the API server makes on a user's behalf.
pub(crate) fn quota_updates() -> ResourceRule {
    only(RuleOperation::Update, rule("", &["resourcequotas/status"]))
}

fn only(operation: RuleOperation, rule: ResourceRule) -> ResourceRule {
    ResourceRule { operations: vec![operation], ..rule }
}

fn named(group: &str, resources: &[&str], names: impl IntoIterator<Item = String>) -> ResourceRule {
    ResourceRule { resource_names: Vec::from_iter(names), ..rule(group, resources) }
}

fn in_groups<'g>(groups: impl IntoIterator<Item = &'g str>, rule: ResourceRule) -> ResourceRule {
    ResourceRule { api_groups: groups.into_iter().map(str::to_owned).collect(), ..rule }
}

/// What Doorward and an uninstall write in Doorward's namespace, each with a prefix that the name must
/// have. They are matched by name and not by writer, so that no credentials exempt anything else.
pub(crate) fn own_writes(instance: &Instance) -> Vec<(ResourceRule, String)> {
    const CHART_GROUPS: [&str; 7] = [
        "",
        "apps",
        "batch",
        "cert-manager.io",
        "monitoring.coreos.com",
        "policy",
        "rbac.authorization.k8s.io",
    ];
    let suffixes = ["issuer", "packs", "policies", "self-signed", "wait"];
    let of_the_chart = suffixes.map(|it| instance.object(it)).into_iter();
    let of_the_chart = named("", &["*"], of_the_chart.chain([instance.name.clone()]));
    let by_name = [
        named("coordination.k8s.io", &["leases"], [instance.name.clone(), instance.ledger()]),
        named("", &["secrets"], [instance.ca_secret(), instance.token_secret()]),
        named("", &["configmaps"], [instance.probe(), instance.stored_files()]),
        only(RuleOperation::Delete, in_groups(CHART_GROUPS, of_the_chart)),
    ];
    let by_prefix = [
        (rule("coordination.k8s.io", &["leases"]), instance.replica_lease_prefix()),
        (rule("", &["secrets"]), "sh.helm.release.v1.".to_owned()),
        (only(RuleOperation::Delete, rule("", &["configmaps"])), instance.object("pack-")),
    ];
    by_name.map(|it| (it, String::new())).into_iter().chain(by_prefix).collect()
}

/// The deletions of the chart's objects outside its namespace, which Helm 3 makes while the webhook
/// configurations still exist.
pub(crate) fn uninstall(instance: &Instance) -> [ResourceRule; 3] {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let roles = ["aggregated", "lookups", "pack-aws-lbc", "pack-hnc", "pack-kubeslice"];
    let roles = [instance.name.clone()].into_iter().chain(roles.map(|it| instance.object(it)));
    [
        named(RBAC, &["clusterrolebindings", "clusterroles"], roles),
        named(RBAC, &["rolebindings", "roles"], [instance.object("lookups")]),
        named("scheduling.k8s.io", &["priorityclasses"], [instance.name.clone()]),
    ]
    .map(|rule| only(RuleOperation::Delete, rule))
}

/// The kinds that are lifelines in a named instance's own namespace: those that its pods need to start.
/// The rest is judged, since the operator's objects often live there.
pub(crate) static OWN_KINDS: LazyLock<ResourceRule> = LazyLock::new(|| {
    let cert_manager = ["acme.cert-manager.io", "cert-manager.io"];
    in_groups(BUILT_IN_GROUPS.iter().map(String::as_str).chain(cert_manager), rule("", &["*/*"]))
});

/// The creation of a pod.
pub(crate) fn pod_creations() -> ResourceRule {
    only(RuleOperation::Create, rule("", &["pods"]))
}

/// Who empties a terminating namespace, with an account for each controller and without.
pub(crate) const NAMESPACE_CONTROLLER: [&str; 2] =
    ["system:kube-controller-manager", "system:serviceaccount:kube-system:namespace-controller"];

/// Who creates the pods of a Deployment, likewise.
pub(crate) const REPLICA_SET_CONTROLLER: [&str; 2] =
    ["system:kube-controller-manager", "system:serviceaccount:kube-system:replicaset-controller"];

pub(crate) const SYSTEM_NAMESPACES: [&str; 2] = ["kube-node-lease", "kube-system"];

/// The system's namespaces and Doorward's, in name order.
pub fn namespace_names(own: &str) -> Vec<String> {
    let names = BTreeSet::from_iter(SYSTEM_NAMESPACES.into_iter().chain([own]));
    names.into_iter().map(str::to_owned).collect()
}

/// The namespaces in which nothing that `rules` match is judged, unless a policy includes lifelines.
fn wholly_left_out(rules: &[ResourceRule], instance: &Instance, filter: &Filter) -> Vec<String> {
    let is_own = |group: &String| OWN_KINDS.api_groups.contains(group);
    let has_own = instance.is_default()
        || match filter {
            Filter::Conditions => rules.iter().flat_map(|it| &it.api_groups).all(is_own),
            // Only a selector can keep the pods' kinds out.
            Filter::Rules(_) => overlaps(&OWN_KINDS, rules),
        };
    match has_own {
        true => namespace_names(&instance.namespace),
        false => SYSTEM_NAMESPACES.map(str::to_owned).to_vec(),
    }
}

/// In words, the namespaces in which a policy without `includeLifelines` does not apply.
pub fn namespaces_left_out(policy: &Policy, cluster: &TargetCluster) -> String {
    let (rules, own) = (&policy.constraints.resource_rules, &cluster.instance.namespace);
    let names = wholly_left_out(rules, &cluster.instance, &cluster.filter);
    match !names.contains(own) && overlaps(&OWN_KINDS, rules) {
        true => format!("{}, and {own} for built-in kinds and cert-manager's", names.join(", ")),
        false => names.join(", "),
    }
}

/// Whether a policy's `namespaceSelector` leaves it nothing but the namespaces that are lifelines.
pub fn selects_only_lifelines(policy: &Policy, cluster: &TargetCluster) -> bool {
    let (selector, rules) =
        (&policy.constraints.namespace_selector, &policy.constraints.resource_rules);
    let left_out = wholly_left_out(rules, &cluster.instance, &cluster.filter);
    let mut terms = selector.match_expressions.iter();
    let is_by_name =
        |it: &&SelectorTerm| it.key == NAMESPACE_NAME_LABEL && it.operator == SelectorOperator::In;
    let by_label = selector.match_labels.get(NAMESPACE_NAME_LABEL).map(std::slice::from_ref);
    let names = by_label.or_else(|| Some(&terms.find(is_by_name)?.values));
    // No selector applies to a cluster-scoped object, other than a Namespace.
    let ignores_selector = |ours: &ResourceRule| {
        let catalog = Catalog::builtin();
        let mut kinds = catalog.iter().filter(|it| !it.namespaced && it.plural != "namespaces");
        ours.scope != RuleScope::Namespaced
            && kinds.any(|kind| overlaps(&rule(&kind.group, &[&kind.plural]), [ours]))
    };
    !policy.include_lifelines
        && names.is_some_and(|names| names.iter().all(|name| left_out.contains(name)))
        && !rules.iter().any(ignores_selector)
}

/// The selector term that leaves out the namespaces in which all that `rules` match is a lifeline.
pub(crate) fn namespaces(rules: &[ResourceRule], cluster: &TargetCluster) -> SelectorTerm {
    let values = wholly_left_out(rules, &cluster.instance, &cluster.filter);
    SelectorTerm { key: NAMESPACE_NAME_LABEL.to_owned(), operator: SelectorOperator::NotIn, values }
}

/// The namespaces that selectors leave out by a name label which a user can spoof.
///
/// A Namespace with `generateName` reaches mutation with whichever name label its author wrote.
pub(crate) struct Spoofable {
    /// The creations of namespaces among the rules.
    pub(crate) rules: Vec<ResourceRule>,
    pub(crate) names: Vec<String>,
    pub(crate) other_terms: Vec<SelectorTerm>,
}

pub(crate) fn spoofable(rules: &[ResourceRule], terms: &[SelectorTerm]) -> Option<Spoofable> {
    let creations = ResourceRule {
        operations: vec![RuleOperation::Create],
        scope: RuleScope::Cluster,
        ..rule("", &["namespaces"])
    };
    let mut rules: Vec<_> =
        rules.iter().filter_map(|rule| intersection(rule, &creations)).collect();
    rules.dedup();
    let (by_name, other_terms): (Vec<_>, _) = terms.iter().cloned().partition(|term| {
        term.key == NAMESPACE_NAME_LABEL && term.operator == SelectorOperator::NotIn
    });
    let names: BTreeSet<String> = by_name.into_iter().flat_map(|term| term.values).collect();
    let names = Vec::from_iter(names);
    (!rules.is_empty() && !names.is_empty()).then_some(Spoofable { rules, names, other_terms })
}

/// Takes the `lifelines` out of a rule. Where conditions can do the rest, a wildcard is kept, so that
/// it goes on matching kinds that are added later.
pub(crate) fn remove(
    rule: &ResourceRule,
    lifelines: &[ResourceRule],
    filter: &Filter,
) -> Vec<ResourceRule> {
    if !overlaps(rule, lifelines) {
        return vec![rule.clone()];
    }
    let groups = match filter {
        Filter::Rules(served) if is_wildcard(&rule.api_groups) => served,
        _ => &rule.api_groups,
    };
    let mut rules: Vec<ResourceRule> = Vec::new();
    for group in groups {
        let in_group = lifelines.iter().filter(|lifeline| lifeline.api_groups.contains(group));
        let banned: Vec<&String> = in_group.flat_map(|lifeline| &lifeline.resources).collect();
        let expand = group.is_empty() && !banned.is_empty() && *filter != Filter::Conditions;
        let mut resources = if expand { core_resources(rule) } else { rule.resources.clone() };
        resources.retain(|pattern| !banned.iter().any(|banned| covers(banned, pattern)));
        match rules.iter_mut().find(|rule| rule.resources == resources) {
            Some(alike) => alike.api_groups.push(group.clone()),
            None if resources.is_empty() => {}
            None => {
                let api_groups = vec![group.clone()];
                rules.push(ResourceRule { api_groups, resources, ..rule.clone() });
            }
        }
    }
    rules.into_iter().map(normalised).collect()
}

/// A rule's resources, with `*` replaced by those of the core group.
fn core_resources(rule: &ResourceRule) -> Vec<String> {
    let catalog = Catalog::builtin();
    let core = || catalog.iter().filter(|kind| kind.group.is_empty()).map(|kind| &kind.plural);
    let expand = |pattern: &String| match split(pattern) {
        ("*", "") => core().cloned().collect(),
        ("*", subresource) => core().map(|plural| format!("{plural}/{subresource}")).collect(),
        _ => vec![pattern.clone()],
    };
    rule.resources.iter().flat_map(expand).collect()
}
