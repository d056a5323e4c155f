//! Turns `validationActionOverrides`, of which the first match wins, into selectors that never overlap.
//!
//! A webhook entry has one failure policy, and a binding one list of actions. So each set of namespaces
//! gets an entry or a binding of its own, and every request must match exactly one.

use std::collections::{BTreeMap, BTreeSet};

use doorward_core::Binding;
use doorward_core::names::NAMESPACE_NAME_LABEL;
use doorward_core::spec::{
    ResourceRule, RuleScope, SelectorOperator, SelectorTerm, ValidationAction,
};

use crate::phase::terms;
use crate::rules::rule;

/// The namespaces that one selector matches, which all have the same actions.
pub(crate) struct NamespaceSet<'b> {
    pub(crate) terms: Vec<SelectorTerm>,
    pub(crate) actions: &'b [ValidationAction],
    /// Every selector matches a cluster-scoped object, so the rules of all sets but one must leave those out.
    pub(crate) has_cluster_scoped: bool,
}

/// The sets of a binding. Actions for which `class` gives the same are not told apart where that saves a set.
pub(crate) fn partition<'b, C: PartialEq>(
    binding: &'b Binding,
    are_namespaced: bool,
    class: impl Fn(&'b [ValidationAction]) -> C,
) -> Vec<NamespaceSet<'b>> {
    let differs = |actions| class(actions) != class(&binding.actions);
    let needed = binding.overrides.iter().rposition(|it| differs(&it.validation_actions));
    let (mut sets, mut rest) = (Vec::new(), vec![Vec::new()]);
    let set = |terms, actions| NamespaceSet { terms, actions, has_cluster_scoped: are_namespaced };
    for it in binding.overrides.iter().take(needed.map_or(0, |last| last + 1)) {
        for mut matched in std::mem::take(&mut rest) {
            for term in terms(&it.namespace_selector) {
                rest.extend(simplified(&[&matched[..], &[negated(&term)]].concat()));
                matched.push(term);
            }
            sets.extend(simplified(&matched).map(|terms| set(terms, &it.validation_actions[..])));
        }
    }
    if rest.is_empty() && !are_namespaced {
        let (key, operator) = (NAMESPACE_NAME_LABEL.to_owned(), SelectorOperator::DoesNotExist);
        rest.push(vec![SelectorTerm { key, operator, values: Vec::new() }]);
    }
    sets.extend(rest.into_iter().map(|terms| set(terms, &binding.actions)));
    if let Some(last) = sets.last_mut() {
        last.has_cluster_scoped = true;
    }
    sets
}

/// Rules for all that has a namespace, or is one.
pub(crate) fn with_a_namespace() -> [ResourceRule; 2] {
    [
        ResourceRule { scope: RuleScope::Namespaced, ..rule("*", &["*/*"]) },
        rule("", &["namespaces/*"]),
    ]
}

fn negated(term: &SelectorTerm) -> SelectorTerm {
    let operator = match term.operator {
        SelectorOperator::In => SelectorOperator::NotIn,
        SelectorOperator::NotIn => SelectorOperator::In,
        SelectorOperator::Exists => SelectorOperator::DoesNotExist,
        SelectorOperator::DoesNotExist => SelectorOperator::Exists,
    };
    SelectorTerm { operator, ..term.clone() }
}

/// What some terms demand of one label.
#[derive(Default)]
struct Demands<'t> {
    one_of: Option<BTreeSet<&'t String>>,
    none_of: BTreeSet<&'t String>,
    must_exist: bool,
    must_not_exist: bool,
}

/// The fewest terms that match the same, or `None` if nothing matches.
fn simplified(terms: &[SelectorTerm]) -> Option<Vec<SelectorTerm>> {
    let mut by_key = BTreeMap::<_, Demands<'_>>::new();
    for SelectorTerm { key, operator, values } in terms {
        let demands = by_key.entry(key).or_default();
        match operator {
            SelectorOperator::In => {
                demands
                    .one_of
                    .get_or_insert_with(|| values.iter().collect())
                    .retain(|it| values.contains(it));
            }
            SelectorOperator::NotIn => demands.none_of.extend(values),
            SelectorOperator::Exists => demands.must_exist = true,
            SelectorOperator::DoesNotExist => demands.must_not_exist = true,
        }
    }
    let mut simple = Vec::new();
    for (key, Demands { one_of, none_of, must_exist, must_not_exist }) in by_key {
        let term = |operator, values: BTreeSet<&String>| SelectorTerm {
            key: key.clone(),
            operator,
            values: values.into_iter().cloned().collect(),
        };
        match one_of.map(|values| &values - &none_of) {
            Some(values) if values.is_empty() || must_not_exist => return None,
            Some(values) => simple.push(term(SelectorOperator::In, values)),
            None if must_not_exist && must_exist => return None,
            None if must_not_exist => {
                simple.push(term(SelectorOperator::DoesNotExist, BTreeSet::new()))
            }
            None => {
                simple.extend(must_exist.then(|| term(SelectorOperator::Exists, BTreeSet::new())));
                simple
                    .extend((!none_of.is_empty()).then(|| term(SelectorOperator::NotIn, none_of)));
            }
        }
    }
    Some(simple)
}

#[cfg(test)]
mod tests {
    use doorward_core::spec::{ActionOverride, LabelSelector};

    use super::*;

    fn selector(random: &mut fastrand::Rng) -> LabelSelector {
        use SelectorOperator::{DoesNotExist, Exists, In, NotIn};
        let count = random.usize(..4);
        let term = |_| {
            let operator = [In, NotIn, Exists, DoesNotExist][random.usize(..4)];
            let values = [&["x"][..], &["y"], &["x", "y"]][random.usize(..3)].iter();
            let values = values.filter(|_| matches!(operator, In | NotIn)).map(ToString::to_string);
            SelectorTerm {
                key: ["a", "b"][random.usize(..2)].into(),
                operator,
                values: values.collect(),
            }
        };
        LabelSelector {
            match_expressions: (0..count).map(term).collect(),
            ..LabelSelector::default()
        }
    }

    #[test]
    fn every_namespace_is_in_one_set_which_has_the_actions_of_its_first_override() {
        use ValidationAction::{Audit, Deny, Warn};
        let random = &mut fastrand::Rng::with_seed(14);
        let values = [None, Some("x"), Some("y"), Some("z")];
        for _ in 0..500 {
            let (count, actions) =
                (random.usize(..4), |index: usize| vec![[Deny, Warn, Audit][index]]);
            let mut binding = Binding::default();
            binding.actions = actions(random.usize(..3));
            binding.overrides = Vec::from_iter((0..count).map(|_| ActionOverride {
                namespace_selector: selector(random),
                validation_actions: actions(random.usize(..3)),
            }));
            let sets = partition(&binding, false, |actions| actions);
            let for_cluster =
                sets.iter().filter(|set| set.has_cluster_scoped).map(|set| set.actions);
            assert_eq!(Vec::from_iter(for_cluster), [&binding.actions]);
            for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
                let label = |key: &str| {
                    [("a", a), ("b", b)]
                        .into_iter()
                        .find(|it| it.0 == key)
                        .map_or(Some("name"), |it| it.1)
                };
                let first =
                    binding.overrides.iter().find(|it| it.namespace_selector.matches(label));
                let is_in = |set: &&NamespaceSet<'_>| {
                    LabelSelector { match_expressions: set.terms.clone(), ..Default::default() }
                        .matches(label)
                };
                let found = Vec::from_iter(sets.iter().filter(is_in).map(|set| set.actions));
                assert_eq!(
                    found,
                    [first.map_or(&binding.actions, |it| &it.validation_actions)],
                    "{binding:?}"
                );
            }
        }
    }
}
