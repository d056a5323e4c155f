//! A lookup's `consistency`: where each may be named, and which one is the default.

use doorward_cel::LookupUses;

use super::kinds_from::plurals;
use crate::formats::common::{Checked, Checker};
use crate::serializable::lookup_id;
use crate::spec::{Consistency, LookupSpec};
use crate::{BUILT_IN_GROUPS, Binding, KindRef, Policy};

pub(super) fn check(check: Checker<'_>, spec: &LookupSpec, kind: &KindRef, path: &str) -> Checked {
    let problem = match spec.consistency {
        Some(Consistency::Snapshot | Consistency::Serializable) if kind.is_discovery() => {
            "API discovery is always read live, so it can be neither Snapshot nor Serializable"
        }
        Some(Consistency::Snapshot) if kind.is_secret() => {
            "Secrets cannot be a Snapshot, since whoever can read the webhook configuration sees the copy"
        }
        Some(Consistency::Snapshot) if spec.fields.is_none() => {
            "a Snapshot needs `fields`, which say what may be copied into the webhook configuration"
        }
        Some(Consistency::Snapshot) if spec.optional == Some(true) => {
            "an optional lookup cannot be a Snapshot, since the copy would outlast its kind"
        }
        _ => return Ok(()),
    };
    check.require(false, &format!("{path}.consistency"), problem)
}

/// Completes the lookups with what only the policy's expressions tell.
pub(super) fn resolve(policy: &mut Policy, binding: &Binding) {
    let mut lookups = std::mem::take(&mut policy.lookups);
    for (position, lookup) in lookups.iter_mut().enumerate() {
        lookup.uses = LookupUses::of(position, policy.deciding_programs(), &policy.variables);
        lookup.is_listed_by_label =
            LookupUses::of(position, policy.programs(), &policy.variables).lists_by_label;
        let can_race = lookup.uses.searches()
            && binding.may_deny()
            && !policy.validations.is_empty()
            && lookup.kinds.iter().any(|it| may_match(policy, &it.kind));
        if can_race && !lookup.is_explicit {
            lookup.consistency = Consistency::Serializable;
        }
        for kind in &mut lookup.kinds {
            kind.id = lookup_id(kind, &lookup.namespaces, &lookup.uses);
        }
    }
    policy.lookups = lookups;
}

/// A custom kind can have any plural, so every rule for its group counts. That does no harm: by default,
/// only a write that changes a lookup's results goes to the ledger.
fn may_match(policy: &Policy, kind: &KindRef) -> bool {
    let is_custom = !BUILT_IN_GROUPS.contains(kind.group());
    let names = plurals(kind, None);
    let is_for_kind = |pattern: &String| {
        let resource = pattern.split('/').next().unwrap_or_default();
        is_custom || resource == "*" || names.iter().any(|name| name == resource)
    };
    !kind.is_discovery()
        && policy.constraints.resource_rules.iter().any(|rule| {
            rule.api_groups.iter().any(|group| group == "*" || group == kind.group())
                && rule.resources.iter().any(is_for_kind)
        })
}
