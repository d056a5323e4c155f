//! Finds the names in a rule that are not served.
//!
//! A rule stands for every combination of its lists, and few of those exist. So an entry is wrong only if
//! it is part of none that does.

use std::collections::BTreeSet;

use doorward_core::spec::ResourceRule;
use doorward_manifest::nearest;
use doorward_plan::rules::{is_wildcard, split};
use doorward_schema::{Catalog, Kind};

use super::{Endpoint, fits, group_of, kinds_in, may_name_unknown, targets, written};
use crate::finding::{Findings, did_you_mean, listed};
use crate::served::{Group, group_name, written_group};
use crate::{Id, Served};

/// Returns whether nothing is wrong. An exclusion may name what this cluster lacks, so there only a
/// misspelling counts.
pub(super) fn check(
    rule: &ResourceRule,
    path: &str,
    is_exclusion: bool,
    served: &Served,
    findings: &mut Findings<'_>,
) -> bool {
    let mut errors = Vec::new();
    let mut has_unchecked = false;
    for (index, group) in rule.api_groups.iter().enumerate().filter(|(_, it)| *it != "*") {
        let at = format!("{path}.apiGroups[{index}]");
        match group_of(rule, group, served) {
            Group::Served => {}
            Group::Unchecked if is_exclusion => has_unchecked = true,
            Group::Unchecked => {
                has_unchecked = true;
                let message = format!("the resources of `{group}` are not checked");
                findings.at(Id::NoSchema, &at, message, served.crd_help());
            }
            Group::Unknown(meant) => {
                let help = meant.map(|meant| did_you_mean(written_group(&meant)));
                errors.push((at, format!("the API group `{group}` is not served"), help));
            }
        }
    }
    if errors.len() < rule.api_groups.len() {
        check_resources(rule, path, has_unchecked, served, &mut errors);
    }
    let is_sound = errors.is_empty();
    for (at, message, help) in
        errors.into_iter().filter(|(.., help)| !is_exclusion || help.is_some())
    {
        findings.at(
            Id::UnknownResource,
            &at,
            message,
            help.unwrap_or_else(|| served.crd_help().into()),
        );
    }
    is_sound
}

/// A path, a message, and a help if the right name can be told.
type Errors = Vec<(String, String, Option<String>)>;

fn check_resources(
    rule: &ResourceRule,
    path: &str,
    has_unchecked: bool,
    served: &Served,
    errors: &mut Errors,
) {
    let (mut all, mut is_open) = (Vec::new(), has_unchecked);
    for (index, pattern) in rule.resources.iter().enumerate() {
        let (at, found) =
            (format!("{path}.resources[{index}]"), Endpoint::named(rule, pattern, served));
        if may_name_unknown(rule, pattern, &found, served) {
            is_open = true;
        } else if found.is_empty() {
            let (message, help) = unknown_resource(rule, pattern, served);
            errors.push((at.clone(), message, help));
        }
        all.push((at, pattern, found));
    }
    let endpoints = || all.iter().flat_map(|(.., found)| found);
    if is_open || endpoints().next().is_none() {
        return;
    }
    let before = errors.len();
    for (index, version) in rule.api_versions.iter().enumerate() {
        if !endpoints().any(|it| fits(version, &it.kind.version)) {
            let resources = listed(all.iter().map(|(_, pattern, _)| format!("`{pattern}`")), "or");
            let message = format!("the version `{version}` has no {resources}");
            errors.push((format!("{path}.apiVersions[{index}]"), message, versions(endpoints())));
        }
    }
    let has_wrong_version = errors.len() > before;
    for (at, pattern, found) in
        all.iter().filter(|(.., found)| !found.is_empty() && !has_wrong_version)
    {
        if !found.iter().any(|it| it.is_in_versions(rule)) {
            let message =
                format!("`{pattern}` is not served in {}", listed(&rule.api_versions, "or"));
            errors.push((at.clone(), message, versions(found)));
        }
    }
}

fn versions<'e>(endpoints: impl IntoIterator<Item = &'e Endpoint<'e>>) -> Option<String> {
    let versions: BTreeSet<_> =
        endpoints.into_iter().map(|it| format!("`{}`", it.kind.version)).collect();
    Some(format!("did you mean {}?", listed(versions, "or")))
}

/// Whether `name` is the kind's name or its singular, or its plural in the wrong case.
pub(super) fn is_other_name(kind: &Kind, name: &str) -> bool {
    [&kind.plural, &kind.singular, &kind.kind].iter().any(|it| it.eq_ignore_ascii_case(name))
}

fn unknown_resource(
    rule: &ResourceRule,
    pattern: &str,
    served: &Served,
) -> (String, Option<String>) {
    let ((resource, subresource), kinds) = (split(pattern), kinds_in(&rule.api_groups, served));
    let parents: Vec<_> = kinds.iter().filter(|kind| fits(resource, &kind.plural)).collect();
    if !parents.is_empty() {
        let names = parents.iter().flat_map(|kind| &kind.subresources).map(|it| &*it.name);
        let names: BTreeSet<&str> = names.collect();
        let help = match nearest(subresource, names.iter().copied()) {
            Some(meant) => did_you_mean(&format!("{resource}/{meant}")),
            None if names.is_empty() => "it has no subresources".to_owned(),
            None => format!("it has {}", listed(names, "and")),
        };
        return (format!("`{resource}` has no subresource `{subresource}`"), Some(help));
    }
    let message = match &rule.api_groups[..] {
        groups if is_wildcard(groups) => format!("no group has a resource `{resource}`"),
        [group] => format!("{} has no resource `{resource}`", group_name(group)),
        _ => format!("none of these groups has a resource `{resource}`"),
    };
    let rest = pattern.strip_prefix(resource).unwrap_or_default();
    let meant = |plural: &str| did_you_mean(&format!("{plural}{rest}"));
    let here =
        kinds.iter().find(|kind| is_other_name(kind, resource)).map(|kind| meant(&kind.plural));
    let elsewhere = || {
        let kind = served.catalog.iter().find(|kind| is_other_name(kind, resource))?;
        Some(format!("`{}` is in the API group `{}`", kind.plural, written_group(&kind.group)))
    };
    let misspelt = || nearest(resource, kinds.iter().map(|kind| &*kind.plural)).map(meant);
    (message, here.or_else(elsewhere).or_else(misspelt))
}

/// Checks the rules that `kindsFrom` has yielded. Each names every plural that its kind may have.
pub(crate) fn check_computed(
    compiled: &[ResourceRule],
    served: &Served,
    findings: &mut Findings<'_>,
) {
    let written = written(findings.manifest, "spec.matchConstraints.resourceRules");
    let Some((path, _)) = written.iter().find(|(_, rule)| rule.kinds_from.is_some()) else {
        return;
    };
    let builtin = Catalog::builtin();
    for rule in compiled.iter().filter(|rule| written.iter().all(|(_, it)| it != *rule)) {
        let [group, version] = [&rule.api_groups, &rule.api_versions].map(|it| it.concat());
        if targets(std::slice::from_ref(rule), served).is_empty() {
            let resources = listed(rule.resources.iter().map(|it| format!("`{it}`")), "or");
            let message = format!("{} has no {resources} in {version}", group_name(&group));
            let plurals = served.catalog.in_group(&group).chain(builtin.in_group(&group));
            let meant = rule
                .resources
                .first()
                .and_then(|it| nearest(it, plurals.map(|kind| &*kind.plural)));
            let help = meant.map_or_else(|| served.crd_help().to_owned(), did_you_mean);
            findings.at(Id::UnknownResource, &format!("{path}.kindsFrom"), message, help);
        }
    }
}
