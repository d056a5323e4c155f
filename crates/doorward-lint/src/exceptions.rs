//! Checks an exception against the policies that it names.

use doorward_core::formats::admission_policy;
use doorward_core::spec::{ExceptedPolicy, ResourceRule, RuleName};
use doorward_core::{Exception, Libraries, Policy};
use doorward_manifest::{Manifest, nearest};
use jiff::Timestamp;
use serde_json::json;

use crate::finding::{Findings, did_you_mean, listed};
use crate::{Finding, Id, Served, lint_policy};

/// The findings in an exception, which was compiled from `manifest`, given the policies that are loaded.
/// It needs a [deep stack](doorward_cel::with_compiler_stack).
pub fn lint_exception(
    manifest: &Manifest,
    exception: &Exception,
    policies: &[&Policy],
    served: &Served,
    now: Timestamp,
) -> Vec<Finding> {
    let mut findings = Findings::new(manifest, &exception.name);
    if let Some(time) = exception.expires.filter(|_| exception.is_expired(now)) {
        let message =
            format!("the exception {} expired at {time}, and spares nothing", exception.name);
        findings.at(Id::Expired, "spec.expires", message, "delete it, or give it a later time");
    }
    for (index, ExceptedPolicy { name, rules }) in exception.policies.iter().enumerate() {
        let path = format!("spec.policies[{index}]");
        let named: Vec<_> = policies.iter().filter(|it| *it.name == **name).collect();
        if named.is_empty() {
            let message = format!(
                "the exception {} is for the policy {name:?}, which is not loaded",
                exception.name
            );
            findings.at(
                Id::UnknownPolicy,
                &format!("{path}.name"),
                message,
                how_to_load(name, policies, "the exception takes effect once it is"),
            );
            continue;
        }
        let is_unknown = |rule: &RuleName| named.iter().all(|it| it.position_of(rule).is_none());
        for (index, rule) in rules.iter().flatten().enumerate().filter(|(_, rule)| is_unknown(rule))
        {
            let known = || named.iter().flat_map(|it| &it.validations).map(|it| it.name.as_str());
            let all = || match known().next() {
                Some(_) => format!("its rules are {}", listed(known(), "and")),
                None => {
                    "it has only mutations, which an exception without `rules` covers".to_owned()
                }
            };
            let help = nearest(&rule.to_string(), known()).map_or_else(all, did_you_mean);
            findings.at(
                Id::UnknownPolicy,
                &format!("{path}.rules[{index}]"),
                format!("the policy {name} has no rule `{rule}`"),
                help,
            );
        }
    }
    let excepted =
        policies.iter().filter(|it| exception.is_for(it) && !exception.conditions.is_empty());
    let rules: Vec<_> = excepted.flat_map(|it| &it.constraints.resource_rules).collect();
    [findings.finish(), check_conditions(manifest, &rules, served)].concat()
}

/// Checks the types in the conditions, as those of a policy with these rules.
fn check_conditions(manifest: &Manifest, rules: &[&ResourceRule], served: &Served) -> Vec<Finding> {
    let as_policy = manifest.clone().edited(|object| {
        let spec = json!({
            "matchConstraints": {"resourceRules": rules},
            "matchConditions": object.pointer("/spec/matchConditions"),
            "validations": [{"expression": "true"}],
        });
        object.as_object_mut().map(|object| object.insert("spec".to_owned(), spec));
    });
    let Ok(bound) = admission_policy::lower(&as_policy, &Libraries::new()) else {
        return Vec::new();
    };
    let mut findings = lint_policy(&as_policy, &bound, served).findings;
    findings.retain(|it| {
        let is_in_conditions = it
            .diagnostic
            .field()
            .is_some_and(|it| it.to_string().starts_with("spec.matchConditions"));
        is_in_conditions && matches!(it.id, Id::UnknownField | Id::TypeMismatch)
    });
    findings
}

/// The help for a name that no loaded policy has.
pub(crate) fn how_to_load(name: &str, policies: &[&Policy], otherwise: &str) -> String {
    nearest(name, policies.iter().map(|it| &*it.name)).map_or(otherwise.to_owned(), did_you_mean)
}
