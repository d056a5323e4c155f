//! `rule-matches-nothing`: a rule that misses what it was written for.
//!
//! A rule for an add-on that is not installed matches nothing too. So a rule is wrong only if this
//! cluster serves something that it must have meant.

use doorward_core::is_kubernetes_group;
use doorward_core::spec::{ResourceRule, RuleOperation, RuleScope};
use doorward_manifest::nearest;
use doorward_plan::rules::split;
use serde_json::json;

use super::{Findings, Subject};
use crate::report::{Id, Impact, Severity};
use crate::request::{Operation, Resource};

/// A resource that a rule misses, and why.
type Miss = (Resource, String);

pub fn check(subject: &Subject<'_>, findings: &mut Findings) {
    let Subject { facts, webhook, .. } = subject;
    let is_unknown = |group: &String| {
        let mut unknown = facts.unknown_groups.iter();
        unknown.any(|it| it == group || it == "*" || group == "*")
    };
    for (index, rule) in webhook.rules.iter().enumerate() {
        if subject.commands.is_doorwards() || rule.api_groups.iter().any(is_unknown) {
            continue;
        }
        for (meant, why) in rule.resources.iter().filter_map(|it| miss(subject, rule, it)) {
            let operations = match operation_of(&meant) {
                Some(operation) => vec![operation],
                None => {
                    Operation::ALL.into_iter().filter(|it| rule.covers_operation(*it)).collect()
                }
            };
            // A rule for an older cluster often stands beside one for this.
            let mut siblings = facts.webhooks.iter().filter(|it| {
                it.configuration == webhook.configuration && it.phase == webhook.phase
            });
            if siblings.any(|it| operations.iter().any(|&op| it.has_rule_for(op, &meant))) {
                continue;
            }
            let message =
                format!("A rule matches nothing, so it is never called for {}.", meant.name);
            let finding = findings.raise(Id::RuleMatchesNothing, Severity::Warning, message);
            finding.has(Impact::Degraded).seen(format!("rules[{index}]: {why}"));
            let operations = if rule.operations == [RuleOperation::All] {
                json!(["*"])
            } else {
                json!(operations)
            };
            let rule = json!({
                "apiGroups": [meant.group], "apiVersions": [meant.version],
                "operations": operations, "resources": [meant.name],
            });
            let advice = "If it is ready for those requests, add the rule that was meant:";
            subject.commands.set(finding, advice, "rules/-", rule);
        }
    }
}

/// The only operation that a subresource has.
fn operation_of(resource: &Resource) -> Option<Operation> {
    match Operation::of_subresource(&resource.group, resource.split().1) {
        &[only] => Some(only),
        _ => None,
    }
}

fn miss(subject: &Subject<'_>, rule: &ResourceRule, pattern: &str) -> Option<Miss> {
    let (name, subresource) = split(pattern);
    let is_listed = |group: &str| rule.api_groups.iter().any(|it| it == "*" || it == group);
    let all = || subject.facts.resources.iter();
    let named: Vec<_> =
        all().filter(|it| is_listed(&it.group) && (name == "*" || it.name == name)).collect();
    let with_subresource = |it: &Resource, subresource: &str| match subresource {
        "" | "*" => Some(it.clone()),
        _ => it
            .subresources
            .iter()
            .any(|own| own == subresource)
            .then(|| it.subresource(subresource)),
    };
    let Some(&parent) = named.first() else {
        let (meant, why) = misnamed(subject, rule, name)?;
        return Some((with_subresource(&meant, subresource)?, why));
    };
    let Some(meant) = named.iter().find_map(|it| with_subresource(it, subresource)) else {
        let near = nearest(subresource, parent.subresources.iter().map(String::as_str))?;
        return Some((
            parent.subresource(near),
            format!("{name} has no subresource {subresource}, but {near}"),
        ));
    };
    let has_version = |it: &&Resource| {
        let equivalents = it.versions.iter().filter(|_| subject.webhook.matches_equivalents);
        let mut versions = equivalents.chain([&it.version]);
        versions.any(|own| rule.api_versions.iter().any(|listed| listed == "*" || listed == own))
    };
    let is_in_scope = |it: &&Resource| {
        rule.scope == RuleScope::All || it.namespaced == (rule.scope == RuleScope::Namespaced)
    };
    // In a rule with several resources, an operation or a scope may be meant for the others.
    let is_alone = rule.resources.len() == 1;
    let why = if !named.iter().any(has_version) {
        format!(
            "{name} is served in {}, and not in {}",
            meant.version,
            rule.api_versions.join(" or ")
        )
    } else if is_alone && !named.iter().any(is_in_scope) {
        format!("its scope is {:?}, which {name} is not", rule.scope)
    } else {
        let operation =
            operation_of(&meant).filter(|it| is_alone && !rule.covers_operation(*it))?;
        format!("the only operation of {pattern} is {}", operation.as_str())
    };
    Some((meant, why))
}

/// The resource that was meant, if no listed group has one of this name.
fn misnamed(subject: &Subject<'_>, rule: &ResourceRule, name: &str) -> Option<Miss> {
    let all = || subject.facts.resources.iter();
    let is_other_name =
        |it: &&Resource| [&it.name, &it.kind].iter().any(|own| own.eq_ignore_ascii_case(name));
    let in_group = rule.api_groups.iter().find_map(|written| {
        let group = match written.split('/').next().unwrap_or_default() {
            "core" | "v1" => "",
            group => group,
        };
        let own = || all().filter(|it| group == "*" || it.group == group);
        // The oldest groups have long had all their resources, so a near name there is a misspelling.
        let near = nearest(name, own().map(|it| &*it.name)).filter(|_| !group.contains(['.', '*']));
        let meant = own()
            .find(is_other_name)
            .or_else(|| own().find(|it| name == "*" || Some(&*it.name) == near))?;
        let why = if group == written {
            format!("a rule takes the plural in lower case: {}, and not {name}", meant.name)
        } else {
            format!("apiGroups takes a group alone: \"{group}\", and not \"{written}\"")
        };
        let meant = if name == "*" {
            Resource { name: name.to_owned(), ..meant.clone() }
        } else {
            meant.clone()
        };
        Some((meant, why))
    });
    in_group.or_else(|| {
        let meant = all().find(|it| it.name == name && is_kubernetes_group(&it.group))?;
        let why = format!("{name} is in the API group \"{}\"", meant.group);
        rule.api_groups.iter().all(|it| is_kubernetes_group(it)).then(|| (meant.clone(), why))
    })
}
