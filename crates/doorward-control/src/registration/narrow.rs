//! Keeps a stored entry for only some of the policies that share it.

use std::collections::BTreeMap;

use doorward_plan::{PolicyPhase, Route};
use serde_json::Value;

use super::configuration::route_of;
use super::terms::TERMS;
use crate::json::{items, set, text};

/// Narrows an entry's selectors to the `kept` policies, and gives its route with only those. It is `None`
/// if the entry is of no use to them.
pub(super) fn narrow(webhook: &mut Value, kept: &BTreeMap<&str, &PolicyPhase>) -> Option<Route> {
    let mut route = route_of(webhook)?;
    let members = route.members.len();
    route.members.retain(|member| kept.contains_key(&*member.id.name));
    let phases =
        Vec::from_iter(route.members.iter().filter_map(|it| kept.get(&*it.id.name).copied()));
    let is_whole = phases.len() == members;
    (!phases.is_empty() && (is_whole || narrow_selectors(webhook, &phases))).then_some(route)
}

/// Takes the label values out of a shared entry that none of these policies selects, and tells whether
/// the entry can still match. Otherwise the writes of other tenants would wait on it.
fn narrow_selectors(webhook: &mut Value, policies: &[&PolicyPhase]) -> bool {
    let selectors = Vec::from_iter(policies.iter().map(|it| it.selectors()));
    for (side, pointer) in [TERMS, "/objectSelector/matchExpressions"].into_iter().enumerate() {
        let terms =
            webhook.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten();
        for term in terms.filter(|it| text(it, "/operator") == "In") {
            let is_selected = |value: &&Value| {
                let mut own = selectors.iter().filter_map(|both| both.get(side));
                own.any(|it| it.allows(text(term, "/key"), value.as_str().unwrap_or_default()))
            };
            let values = Vec::from_iter(items(term, "/values").iter().filter(is_selected).cloned());
            if values.is_empty() {
                return false;
            }
            set(term, &["values"], values.into());
        }
    }
    true
}
