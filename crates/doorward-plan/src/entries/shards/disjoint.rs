//! Keeps a request from matching the shards of several families, each of which would be a call.

use std::collections::{BTreeSet, HashMap};

use doorward_core::Phase;
use doorward_core::spec::{SelectorOperator, SelectorTerm};

use super::{Family, Label, Shard};
use crate::entries::group::MAX_MEMBERS_BYTES;

/// What the configuration may grow by, for entries that are made disjoint.
const MAX_REPEATED_BYTES: usize = 256 << 10;

/// About what a term takes beside its values.
const TERM_BYTES: usize = 64;

/// Makes the families of each shape disjoint, as far as there is room. `by_family` has their positions.
pub(super) fn separate(
    shards: &mut [Shard<'_>],
    by_family: HashMap<Family, Vec<usize>>,
    phase: Phase,
) {
    let mut by_shape = HashMap::<usize, Vec<Vec<usize>>>::new();
    for (family, indexes) in by_family {
        if !matches!(family.label, Some(Label::Object(_))) {
            by_shape.entry(family.shape).or_default().push(indexes);
        }
    }
    let mut related = Vec::from_iter(by_shape.into_values().filter(|it| it.len() > 1));
    related.sort_by_key(|families| families.iter().flatten().min().copied());
    let mut budget = MAX_REPEATED_BYTES;
    for families in related {
        make_disjoint(shards, families, phase, &mut budget);
    }
}

/// Makes a request match one shard at most among some `families` of one shape, so that it costs one call.
///
/// Each family's shards also run the policies of the smaller families, whose own shards then leave its
/// namespaces out. Policies that require no label come last.
fn make_disjoint(
    shards: &mut [Shard<'_>],
    mut families: Vec<Vec<usize>>,
    phase: Phase,
    budget: &mut usize,
) {
    let of = |family: &[usize]| Vec::from_iter(family.iter().filter_map(|&it| shards.get(it)));
    families.sort_by_cached_key(|family| {
        let (all, first) = (of(family), family.first().copied());
        let bytes: usize = all.iter().map(|it| it.group.path_bytes).sum();
        (all.iter().any(|it| it.family.label.is_none()), usize::MAX - bytes, first)
    });
    // Validations have no order, so the largest family may stay as it is.
    let attempts = if phase == Phase::Validate { 0..2 } else { 0..1 };
    let chosen = attempts.filter_map(|skipped| families.get(skipped..)).find_map(|families| {
        let chain = Vec::from_iter(families.iter().map(|it| of(it)));
        let is_own = |index: &usize| families.iter().any(|it| it.contains(index));
        let mut others = shards.iter().enumerate().filter(|(index, _)| !is_own(index));
        let first = chain.first()?.first()?;
        let keeps_order =
            phase == Phase::Validate || others.all(|(_, it)| !it.group.overlaps(&first.group));
        Some((families, repeated_bytes(&chain).filter(|it| it <= budget && keeps_order)?))
    });
    let Some((families, bytes)) = chosen else { return };
    *budget -= bytes;
    let originals = Vec::from_iter(families.iter().map(|family| {
        let (all, operator) = (of(family), SelectorOperator::NotIn);
        let values = all.iter().flat_map(|it| it.values.iter().cloned()).collect();
        let left_out = match all.first().and_then(|it| it.family.label.clone()) {
            Some(Label::Namespace(key)) => Some(SelectorTerm { key, operator, values }),
            _ => None,
        };
        (left_out, Vec::from_iter(all.iter().flat_map(|it| it.group.members.clone())))
    }));
    for (position, family) in families.iter().enumerate() {
        for &index in family {
            let Some(Shard { group, .. }) = shards.get_mut(index) else { continue };
            let (earlier, later) =
                (originals.iter().take(position), originals.iter().skip(position + 1));
            group.settings.namespace_terms.extend(earlier.filter_map(|it| it.0.clone()));
            group.members.extend(later.flat_map(|it| it.1.clone()));
            group.members.sort_by_key(|it| (it.phase.policy.order(), &it.phase.binding.name));
        }
    }
}

/// What [`make_disjoint`] would add to these families, or `None` if it cannot be done.
fn repeated_bytes(chain: &[Vec<&Shard<'_>>]) -> Option<usize> {
    let (mut total, mut later_paths, mut later_shards) = (0, 0, 0);
    for family in chain.iter().rev() {
        let values = || family.iter().flat_map(|it| &it.values);
        let fits = |it: &&Shard<'_>| {
            // Every namespace selector matches a cluster-scoped object.
            it.is_namespaced
                && !it.group.is_reinvoked()
                && it.group.path_bytes + later_paths <= MAX_MEMBERS_BYTES
                && (it.family.label.is_some() || family.len() == 1)
        };
        if !family.iter().all(fits) || BTreeSet::from_iter(values()).len() < values().count() {
            return None;
        }
        let left_out = TERM_BYTES + values().map(|it| it.len() + 2).sum::<usize>();
        total += family.len() * later_paths + later_shards * left_out;
        later_paths += family.iter().map(|it| it.group.path_bytes).sum::<usize>();
        later_shards += family.len();
    }
    Some(total)
}
