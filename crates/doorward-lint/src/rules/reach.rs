//! Finds the rules that name served resources, and still match no request.

use doorward_core::spec::ResourceRule;
use doorward_core::{Operation, Phase, Policy};
use doorward_plan::names::DEFAULT_NAMESPACE;
use doorward_plan::rules::split;
use doorward_plan::{
    Instance, TargetCluster, is_never_sent, lifeline_namespaces, selects_only_lifelines,
};

use super::{Endpoint, covered, written};
use crate::finding::{Findings, listed};
use crate::{Id, Served};

pub(super) fn check(rule: &ResourceRule, path: &str, served: &Served, findings: &mut Findings<'_>) {
    for (index, name) in rule.resource_names.iter().enumerate().filter(|(_, it)| it.contains('*')) {
        let message =
            format!("a name is no pattern, so this matches only an object called {name:?}");
        let help = "use a matchCondition, such as `request.name.startsWith(…)`";
        findings.at(Id::MatchesNothing, &format!("{path}.resourceNames[{index}]"), message, help);
    }
    for (index, pattern) in rule.resources.iter().enumerate().filter(|(_, it)| !it.contains('*')) {
        let (at, found) =
            (format!("{path}.resources[{index}]"), Endpoint::named(rule, pattern, served));
        let Some(first) = found.first() else { continue };
        if !found.iter().any(|it| it.is_in_scope(rule)) {
            let scope = if first.kind.namespaced { "namespaced" } else { "cluster-scoped" };
            let message = format!("`{pattern}` is {scope}, so the rule's `scope` leaves it out");
            findings.at(Id::MatchesNothing, &at, message, "remove `scope`");
        } else if found.iter().all(|it| covered(rule, it.operations()).is_empty()) {
            let message = format!("none of the rule's operations is ever made on `{pattern}`");
            let help = match first.operations() {
                [] => "admission never sees reads".to_owned(),
                all => format!("it takes {}", listed(all.iter().map(|it| it.as_str()), "and")),
            };
            findings.at(Id::MatchesNothing, &at, message, help);
        }
    }
}

/// Finds what Doorward's registration leaves out of a policy. Offline, such a policy seems to work.
pub(crate) fn check_lifelines(policy: &Policy, findings: &mut Findings<'_>) {
    const INCLUDE: &str = "set `includeLifelines: true`, if an outage of Doorward may block these";
    for (path, rule) in written(findings.manifest, "spec.matchConstraints.resourceRules") {
        for (index, pattern) in rule.resources.iter().enumerate() {
            let is_left_out = |include_lifelines| {
                let is_in = |group: &String| is_never_sent(group, pattern, include_lifelines);
                split(pattern).0 != "*" && rule.api_groups.iter().all(is_in)
            };
            if is_left_out(policy.include_lifelines) {
                let message = format!("in a cluster, `{pattern}` is left out of this policy");
                let help =
                    if is_left_out(true) { "no AdmissionPolicy can match it" } else { INCLUDE };
                findings.at(
                    Id::MatchesNothing,
                    &format!("{path}.resources[{index}]"),
                    message,
                    help,
                );
            }
        }
        let only_deletes = covered(&rule, &Operation::ALL) == [Operation::Delete];
        if only_deletes && !policy.acts_in(Phase::Validate) {
            let message = "a DELETE has no object to mutate";
            findings.at(
                Id::MatchesNothing,
                &format!("{path}.operations"),
                message,
                "use CREATE or UPDATE",
            );
        }
    }
    if selects_only_lifelines(policy, &TargetCluster::newest(Instance::default())) {
        let names = listed(lifeline_namespaces(DEFAULT_NAMESPACE), "and");
        let message =
            format!("in a cluster, the namespaces {names} are left out, and it selects no other");
        findings.at(
            Id::MatchesNothing,
            "spec.matchConstraints.namespaceSelector",
            message,
            INCLUDE,
        );
    }
}
