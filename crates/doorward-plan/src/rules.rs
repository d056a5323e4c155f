//! Resource rules as sets of requests.

use doorward_core::spec::{ResourceRule, RuleOperation, RuleScope};

/// A rule for every operation on these resources.
pub(crate) fn rule(group: &str, resources: &[&str]) -> ResourceRule {
    ResourceRule {
        api_groups: vec![group.to_owned()],
        api_versions: vec!["*".to_owned()],
        operations: vec![RuleOperation::All],
        resources: resources.iter().map(|&resource| resource.to_owned()).collect(),
        ..ResourceRule::default()
    }
}

/// Whether a list of groups or versions stands for all.
pub fn is_wildcard(list: &[String]) -> bool {
    list.iter().any(|item| item == "*")
}

/// The resource and the subresource of a pattern.
pub fn split(pattern: &str) -> (&str, &str) {
    pattern.split_once('/').unwrap_or((pattern, ""))
}

/// Whether everything that `inner` matches is matched by `outer`.
pub(crate) fn covers(outer: &str, inner: &str) -> bool {
    let (outer, inner) = (split(outer), split(inner));
    (outer.0 == "*" || outer.0 == inner.0) && (outer.1 == "*" || outer.1 == inner.1)
}

/// The same rule without duplicates. The API server refuses a wildcard beside what it covers,
/// and one such rule would keep every policy from being registered.
pub(crate) fn normalised(mut rule: ResourceRule) -> ResourceRule {
    fn deduplicate<T: Ord>(list: &mut Vec<T>, wildcard: Option<T>) {
        if let Some(wildcard) = wildcard.filter(|wildcard| list.contains(wildcard)) {
            *list = vec![wildcard];
        }
        list.sort();
        list.dedup();
    }
    deduplicate(&mut rule.api_groups, Some("*".to_owned()));
    deduplicate(&mut rule.api_versions, Some("*".to_owned()));
    deduplicate(&mut rule.operations, Some(RuleOperation::All));
    deduplicate(&mut rule.resource_names, None);
    for pattern in &mut rule.resources {
        pattern.truncate(pattern.trim_end_matches('/').len());
    }
    deduplicate(&mut rule.resources, None);
    let all = rule.resources.clone();
    rule.resources.retain(|inner| !all.iter().any(|outer| outer != inner && covers(outer, inner)));
    rule
}

/// What both rules match, in the versions of the first: under `Equivalent`, rules for two versions
/// match the same requests.
pub(crate) fn intersection(ours: &ResourceRule, theirs: &ResourceRule) -> Option<ResourceRule> {
    let all = "*".to_owned();
    let api_groups = common(&ours.api_groups, &theirs.api_groups, &all)?;
    let pairs = ours.resources.iter().flat_map(|a| theirs.resources.iter().map(move |b| (a, b)));
    let resources: Vec<String> = pairs.filter_map(|(a, b)| common_pattern(a, b)).collect();
    let resource_names = match (&ours.resource_names[..], &theirs.resource_names[..]) {
        ([], names) | (names, []) => names.to_vec(),
        (ours, theirs) => common(ours, theirs, &String::new())?,
    };
    let rule = ResourceRule {
        api_groups,
        api_versions: ours.api_versions.clone(),
        operations: common(&ours.operations, &theirs.operations, &RuleOperation::All)?,
        resources,
        resource_names,
        kinds_from: None,
        scope: narrower(ours.scope, theirs.scope, RuleScope::All)?,
    };
    (!rule.resources.is_empty()).then(|| normalised(rule))
}

/// Whether some request may match both `rule` and one of `others`.
pub(crate) fn overlaps<'r>(
    rule: &ResourceRule,
    others: impl IntoIterator<Item = &'r ResourceRule>,
) -> bool {
    others.into_iter().any(|other| intersects(rule, other))
}

/// Whether there is an [`intersection`], which this does not build.
fn intersects(ours: &ResourceRule, theirs: &ResourceRule) -> bool {
    fn any_pair<T>(ours: &[T], theirs: &[T], meet: impl Fn(&T, &T) -> bool) -> bool {
        ours.iter().any(|a| theirs.iter().any(|b| meet(a, b)))
    }
    let names_meet = |a: &str, b: &str| narrower(a, b, "*").is_some();
    let (our_names, their_names) = (&ours.resource_names, &theirs.resource_names);
    any_pair(&ours.api_groups, &theirs.api_groups, |a, b| names_meet(a, b))
        && any_pair(&ours.resources, &theirs.resources, |a, b| {
            let (a, b) = (split(a), split(b));
            names_meet(a.0, b.0) && names_meet(a.1, b.1)
        })
        && any_pair(&ours.operations, &theirs.operations, |a, b| {
            narrower(*a, *b, RuleOperation::All).is_some()
        })
        && narrower(ours.scope, theirs.scope, RuleScope::All).is_some()
        && (our_names.is_empty()
            || their_names.is_empty()
            || any_pair(our_names, their_names, |a, b| narrower(&**a, b, "").is_some()))
}

/// The rule without DELETE, on which there is nothing to mutate.
pub(crate) fn without_delete(rule: ResourceRule) -> Option<ResourceRule> {
    let with_object = [RuleOperation::Create, RuleOperation::Update, RuleOperation::Connect];
    let operations = common(&rule.operations, &with_object, &RuleOperation::All)?;
    Some(ResourceRule { operations, ..rule })
}

/// The rule for its updates alone, if it has any.
pub(crate) fn only_updates(rule: &ResourceRule) -> Option<ResourceRule> {
    only(RuleOperation::Update, rule)
}

/// The rule for its deletions alone, if it has any.
pub(crate) fn only_deletions(rule: &ResourceRule) -> Option<ResourceRule> {
    only(RuleOperation::Delete, rule)
}

fn only(operation: RuleOperation, rule: &ResourceRule) -> Option<ResourceRule> {
    let operations = common(&rule.operations, &[operation], &RuleOperation::All)?;
    Some(ResourceRule { operations, ..rule.clone() })
}

/// The rule without the `resourceNames` that a webhook's cannot have.
pub(crate) fn without_names(rule: &ResourceRule) -> ResourceRule {
    ResourceRule { resource_names: Vec::new(), ..rule.clone() }
}

fn narrower<T: PartialEq>(a: T, b: T, wildcard: T) -> Option<T> {
    if a == wildcard { Some(b) } else { (b == wildcard || a == b).then_some(a) }
}

fn common<T: Clone + PartialEq>(ours: &[T], theirs: &[T], wildcard: &T) -> Option<Vec<T>> {
    let pairs = ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b)));
    let both: Vec<T> = pairs.filter_map(|(a, b)| narrower(a, b, wildcard)).cloned().collect();
    (!both.is_empty()).then_some(both)
}

fn common_pattern(a: &str, b: &str) -> Option<String> {
    let (a, b) = (split(a), split(b));
    Some(match (narrower(a.0, b.0, "*")?, narrower(a.1, b.1, "*")?) {
        (resource, "") => resource.to_owned(),
        (resource, subresource) => format!("{resource}/{subresource}"),
    })
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn random_rule(random: &mut Rng) -> ResourceRule {
        let mut some = |all: &[&str]| {
            let count = random.usize(..3);
            random.choose_multiple(all.iter().map(|&it| it.to_owned()), count)
        };
        ResourceRule {
            api_groups: some(&["", "apps", "*"]),
            resources: some(&["pods", "jobs", "*", "pods/exec", "pods/*", "*/exec", "*/*"]),
            resource_names: some(&["a", "b", "c", ""]),
            operations: random.choose_multiple(
                [RuleOperation::Create, RuleOperation::Delete, RuleOperation::All],
                1,
            ),
            scope: [RuleScope::All, RuleScope::Cluster, RuleScope::Namespaced][random.usize(..3)],
            ..rule("", &[])
        }
    }

    #[test]
    fn rules_overlap_if_and_only_if_they_have_an_intersection() {
        let (mut random, mut overlapping) = (Rng::with_seed(1), 0);
        for _ in 0..10_000 {
            let (ours, theirs) = (random_rule(&mut random), random_rule(&mut random));
            let expected = intersection(&ours, &theirs).is_some();
            assert_eq!(overlaps(&ours, [&theirs]), expected, "{ours:?} and {theirs:?}");
            overlapping += usize::from(expected);
        }
        assert!((100..9900).contains(&overlapping), "{overlapping}");
    }
}
