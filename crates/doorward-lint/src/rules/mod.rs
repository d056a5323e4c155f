//! What a policy's resource rules match.

mod names;
mod reach;

use doorward_core::spec::{ResourceRule, RuleScope};
use doorward_core::{KindRef, Operation};
use doorward_manifest::Manifest;
use doorward_plan::rules::{is_wildcard, split};
use doorward_schema::{Kind, Subresource};
use serde::Deserialize;

pub(crate) use self::names::check_computed;
pub(crate) use self::reach::check_lifelines;
use crate::Served;
use crate::finding::Findings;
use crate::served::Group;
use crate::types::Resource;

/// A resource or a subresource that a rule matches.
pub(crate) struct Target {
    /// The group, version and plural, unless the rule matches resources that are not known.
    pub(crate) resource: Option<[String; 3]>,
    /// `None` if there may be any.
    pub(crate) subresource: Option<String>,
    pub(crate) objects: Resource,
    pub(crate) operations: Vec<Operation>,
}

impl Target {
    /// Stands for the resources of which nothing is known.
    pub(crate) fn any(operations: Vec<Operation>) -> Self {
        Self {
            resource: None,
            subresource: None,
            objects: Resource::new(None, Vec::new(), None),
            operations,
        }
    }
}

/// A served resource, or one of its subresources.
#[derive(Clone, Copy)]
struct Endpoint<'s> {
    kind: &'s Kind,
    subresource: Option<&'s Subresource>,
}

impl<'s> Endpoint<'s> {
    /// Those in a rule's groups that one of its `resources` names, in any version.
    fn named(rule: &ResourceRule, pattern: &str, served: &'s Served) -> Vec<Self> {
        let (resource, subresource) = split(pattern);
        let endpoints = |kind: &'s Kind| {
            let own = matches!(subresource, "" | "*").then_some(None);
            let others = kind.subresources.iter().filter(move |it| fits(subresource, &it.name));
            own.into_iter()
                .chain(others.map(Some))
                .map(move |subresource| Self { kind, subresource })
        };
        let kinds = kinds_in(&rule.api_groups, served).into_iter();
        kinds.filter(|kind| fits(resource, &kind.plural)).flat_map(endpoints).collect()
    }

    fn is_in_versions(&self, rule: &ResourceRule) -> bool {
        rule.api_versions.iter().any(|version| fits(version, &self.kind.version))
    }

    fn is_in_scope(&self, rule: &ResourceRule) -> bool {
        rule.scope == RuleScope::All
            || self.kind.namespaced == (rule.scope == RuleScope::Namespaced)
    }

    fn subresource_name(&self) -> &'s str {
        self.subresource.map_or("", |it| &it.name)
    }

    /// The operations that admission sees on it.
    fn operations(&self) -> &'static [Operation] {
        Operation::of_subresource(&self.kind.group, self.subresource_name())
    }

    fn target(&self, rule: &ResourceRule, served: &Served) -> Target {
        let Kind { group, version, plural, namespaced, .. } = self.kind;
        let kind = match self.subresource {
            Some(it) => KindRef::of(&it.group, &it.version, &it.kind),
            None => KindRef::of(group, version, &self.kind.kind),
        };
        Target {
            resource: Some([group, version, plural].map(String::clone)),
            subresource: Some(self.subresource_name().to_owned()),
            objects: served.resource(&kind, Some(*namespaced)),
            operations: covered(rule, self.operations()),
        }
    }
}

/// What the rules match. One target stands for all the resources of which nothing is known.
pub(crate) fn targets(rules: &[ResourceRule], served: &Served) -> Vec<Target> {
    let mut targets: Vec<Target> = Vec::new();
    for rule in rules {
        let mut found = Vec::new();
        for pattern in &rule.resources {
            let is_any = is_wildcard(&rule.api_groups) && matches!(split(pattern), ("*", "" | "*"));
            let mut endpoints =
                if is_any { Vec::new() } else { Endpoint::named(rule, pattern, served) };
            if is_any || may_name_unknown(rule, pattern, &endpoints, served) {
                let mut operations = covered(rule, &Operation::ALL);
                // Few subresources take a CONNECT, so `*` is not held to it.
                operations.retain(|it| {
                    *it != Operation::Connect || !rule.covers_operation(Operation::Create)
                });
                found.push(Target::any(operations));
            }
            endpoints.retain(|it| it.is_in_versions(rule) && it.is_in_scope(rule));
            found.extend(endpoints.iter().map(|endpoint| endpoint.target(rule, served)));
        }
        for new in found.into_iter().filter(|target| !target.operations.is_empty()) {
            let is_same = |it: &&mut Target| {
                (&it.resource, &it.subresource) == (&new.resource, &new.subresource)
            };
            match targets.iter_mut().find(is_same) {
                Some(known) => {
                    let more: Vec<_> =
                        new.operations.iter().filter(|it| !known.operations.contains(it)).collect();
                    known.operations.extend(more);
                }
                None => targets.push(new),
            }
        }
    }
    targets
}

/// Checks the rules as they are written under `path`, which is a `matchConstraints` or a `matchResources`.
pub(crate) fn check(path: &str, served: &Served, findings: &mut Findings<'_>) {
    for key in ["resourceRules", "excludeResourceRules"] {
        for (path, rule) in written(findings.manifest, &format!("{path}.{key}")) {
            let is_exclusion = key != "resourceRules";
            if rule.kinds_from.is_none()
                && names::check(&rule, &path, is_exclusion, served, findings)
                && !is_exclusion
            {
                reach::check(&rule, &path, served, findings);
            }
        }
    }
}

/// Whether a policy takes some of its rules' kinds from its `params`.
pub(crate) fn computes_kinds(manifest: &Manifest) -> bool {
    written(manifest, "spec.matchConstraints.resourceRules")
        .iter()
        .any(|(_, rule)| rule.kinds_from.is_some())
}

/// Each rule in the list at `path`, with its own path.
pub(crate) fn written(manifest: &Manifest, path: &str) -> Vec<(String, ResourceRule)> {
    let list = manifest.value().pointer(&format!("/{}", path.replace('.', "/")));
    let rules = list.and_then(|list| Vec::<ResourceRule>::deserialize(list).ok());
    let rules = rules.unwrap_or_default().into_iter().enumerate();
    rules.map(|(index, rule)| (format!("{path}[{index}]"), rule)).collect()
}

/// Whether an entry of `resources` may stand for a resource in a group that cannot be checked.
fn may_name_unknown(
    rule: &ResourceRule,
    pattern: &str,
    known: &[Endpoint<'_>],
    served: &Served,
) -> bool {
    let resource = split(pattern).0;
    let may_be_anywhere = || {
        let is_open = !served.is_complete || !served.unavailable.is_empty();
        is_open
            && known.is_empty()
            && !served.catalog.iter().any(|kind| names::is_other_name(kind, resource))
    };
    let is_unchecked = |group: &String| match &**group {
        "*" => may_be_anywhere(),
        group => matches!(group_of(rule, group, served), Group::Unchecked),
    };
    !resource.contains(char::is_uppercase) && rule.api_groups.iter().any(is_unchecked)
}

fn group_of(rule: &ResourceRule, group: &str, served: &Served) -> Group {
    served.group(group, |kind| rule.resources.iter().any(|it| split(it).0 == kind.plural))
}

fn kinds_in<'s>(groups: &[String], served: &'s Served) -> Vec<&'s Kind> {
    match is_wildcard(groups) {
        true => served.catalog.iter().collect(),
        false => groups.iter().flat_map(|group| served.catalog.in_group(group)).collect(),
    }
}

fn covered(rule: &ResourceRule, operations: &[Operation]) -> Vec<Operation> {
    operations.iter().copied().filter(|operation| rule.covers_operation(*operation)).collect()
}

fn fits(pattern: &str, name: &str) -> bool {
    pattern == "*" || pattern == name
}
