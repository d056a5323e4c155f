//! Searches for an order in which one evaluator, which knows nothing of the ledger, allows every write
//! that was stored.

use std::collections::BTreeSet;
use std::sync::Arc;

use doorward_core::cluster::Reading;
use doorward_core::{Admission, Detail, Effort, Phase, PolicySet, Step};

use super::etcd::Commit;
use super::objects::{Answering, State};

/// Gives the number of writes, or else those that the longest order could not go on with.
pub(super) fn find_serial_order(
    policies: &Arc<PolicySet>,
    commits: &[Commit],
) -> Result<usize, String> {
    let mut to_extend = vec![(Vec::from_iter(0..commits.len()), State::new(policies))];
    let mut tried = BTreeSet::new();
    while let Some((rest, state)) = to_extend.pop() {
        let Some(&first) = rest.first() else { return Ok(commits.len()) };
        // A write comes after all those that were stored before it began.
        let candidates = rest.iter().filter(|&&it| commits[it].began < commits[first].ended);
        for &next in candidates.rev() {
            let Commit { change, stored, .. } = &commits[next];
            let rest = Vec::from_iter(rest.iter().copied().filter(|it| *it != next));
            if state.objects.get(&change.key) == change.old.as_ref()
                && !tried.contains(&rest)
                && allows(policies, &state, &commits[next])
            {
                tried.insert(rest.clone());
                to_extend.push((rest, state.with(&change.key, stored.clone())));
            }
        }
    }
    let shortest = tried.iter().min_by_key(|it| it.len()).and_then(|it| it.first());
    let Commit { change, ended, .. } = &commits[shortest.copied().unwrap_or_default()];
    Err(format!("no serial order has the write of {:?} at {ended:?}", change.key))
}

fn allows(policies: &Arc<PolicySet>, state: &State, commit: &Commit) -> bool {
    let (policies, review) = (Arc::clone(policies), commit.change.review());
    let mut admission = Admission::new(policies, review, Phase::Validate, Detail::Failures, None);
    let cluster = Answering::new(|query| Reading::Exact(state.select(query)));
    matches!(admission.step(&cluster, Effort::Full), Step::Decided(it) if it.refusal().is_none())
}
