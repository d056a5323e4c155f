//! The RBAC that a policy needs when it runs in the webhook, and when it is audited.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use doorward_cel::Program;
use doorward_core::cluster::CacheKey;
use doorward_core::{BoundPolicy, KindRef, Operation, Phase};
use doorward_schema::{Catalog, guess_plural};
use serde_json::{Value, json};

use crate::rules::split;
use crate::{PolicyPhase, TargetCluster, templates};

/// One rule of a ClusterRole or a Role.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Permission {
    /// The kind that it is for.
    pub kind: KindRef,
    /// The namespace of the Role, or `None` for a ClusterRole.
    pub namespace: Option<Arc<str>>,
    /// The kind's resource.
    pub resource: String,
    /// Whether the catalog has the kind. If not, `resource` is a guess.
    pub is_known: bool,
    /// What must be allowed.
    pub verbs: &'static [&'static str],
}

/// What the policies' lookups, selectors and `authorizer` need.
pub fn permissions(policies: &[BoundPolicy], catalog: &Catalog) -> Vec<Permission> {
    let mut verbs = BTreeMap::<CacheKey, &[&str]>::new();
    let specs = policies.iter().flat_map(BoundPolicy::cache_specs);
    for spec in specs.filter(|spec| !spec.kind.is_discovery()) {
        let verbs = verbs.entry(spec.key()).or_insert(&["get", "list"]);
        if spec.cached {
            *verbs = &["get", "list", "watch"];
        }
    }
    // A workload's owner reference is believed only if its author could act as a controller.
    let has_templates = policies.iter().any(|bound| bound.policy.pod_templates.is_some());
    if has_templates
        || policies.iter().flat_map(BoundPolicy::programs).any(Program::uses_authorizer)
    {
        let kind = KindRef::new("authorization.k8s.io/v1", "SubjectAccessReview");
        verbs.insert(CacheKey { kind, namespace: None }, &["create"]);
    }
    let permission = |(CacheKey { kind, namespace }, verbs)| {
        let known = catalog.kind(kind.group(), kind.version(), kind.kind());
        let resource = known.map_or_else(|| guess_plural(kind.kind()), |it| it.plural.clone());
        Permission { is_known: known.is_some(), resource, kind, namespace, verbs }
    };
    verbs.into_iter().map(permission).collect()
}

impl Permission {
    /// The rule as an entry of the chart's `rbac.lookups`.
    pub fn chart_entry(&self) -> String {
        match &self.namespace {
            Some(namespace) => format!("{{{}, namespaces: [{namespace:?}]}}", self.fields()),
            None => self.to_string(),
        }
    }

    /// The rule, for a role.
    pub fn to_rule(&self) -> Value {
        json!({"apiGroups": [self.kind.group()], "resources": [self.resource], "verbs": self.verbs})
    }

    fn fields(&self) -> String {
        let (group, resource, verbs) = (self.kind.group(), &self.resource, self.verbs.join(", "));
        format!("apiGroups: [{group:?}], resources: [{resource}], verbs: [{verbs}]")
    }
}

/// The rule as YAML on one line, to paste into a role.
impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{{{}}}", self.fields())
    }
}

/// The resources of one API group that an audit lists.
pub struct AuditRule {
    /// The group.
    pub group: String,
    /// The resources.
    pub resources: BTreeSet<String>,
}

impl AuditRule {
    /// The rule, for a ClusterRole.
    pub fn to_rule(&self) -> Value {
        json!({"apiGroups": [self.group], "resources": self.resources, "verbs": ["list"]})
    }
}

/// What audits of these policies list.
pub(crate) fn audit_rules(phases: &[&PolicyPhase], cluster: &TargetCluster) -> Vec<AuditRule> {
    let mut by_group = BTreeMap::<String, BTreeSet<String>>::new();
    let is_audited = |it: &&&PolicyPhase| it.phase == Phase::Validate && it.policy.is_audited();
    for phase in phases.iter().filter(is_audited) {
        let mut rules = phase.rules(cluster);
        rules.retain(|it| {
            it.covers_operation(Operation::Create) || it.covers_operation(Operation::Update)
        });
        for rule in rules.into_iter().chain(phase.workloads().iter().map(templates::rule)) {
            let whole = rule
                .resources
                .iter()
                .map(|it| split(it))
                .filter(|(_, part)| matches!(*part, "" | "*"));
            let whole = Vec::from_iter(whole.map(|(resource, _)| resource.to_owned()));
            for group in rule.api_groups.iter().filter(|_| !whole.is_empty()) {
                by_group.entry(group.clone()).or_default().extend(whole.clone());
            }
        }
    }
    by_group.into_iter().map(|(group, resources)| AuditRule { group, resources }).collect()
}

/// The rule as YAML on one line, to paste into a ClusterRole.
impl fmt::Display for AuditRule {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (group, resources) = (&self.group, Vec::from_iter(&self.resources));
        write!(formatter, "{{apiGroups: [{group:?}], resources: {resources:?}, verbs: [list]}}")
    }
}
