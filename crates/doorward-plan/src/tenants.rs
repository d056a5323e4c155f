//! Finds the policies of tenants that are too many to be placed one by one.

use doorward_core::Phase;
use doorward_core::spec::Placement;

use crate::entries::sharing_counts;
use crate::{PolicyId, PolicyPhase, TargetCluster};

/// The API server matches every write against each placed policy, and a precheck or a placed policy's
/// cleanups take an entry each. So `Auto` does that for no more tenants' policies than this, in one phase.
pub(crate) const MAX_AUTO: usize = 200;

/// So many policies that differ in a label's values are taken to be those of tenants.
const MIN_TENANTS: usize = 8;

/// The tenants' policies that `Auto` could place or precheck in a phase, if they are too many.
pub(crate) fn numerous<'p>(
    all: &[&'p PolicyPhase],
    phase: Phase,
    cluster: &TargetCluster,
) -> Vec<(Phase, &'p PolicyId)> {
    let is_eligible = |it: &&PolicyPhase| {
        (it.phase, it.policy.placement) == (phase, Placement::Auto)
            && (it.body.is_ok() || matches!(it.precheck, Some(Ok(_))))
    };
    let eligible = Vec::from_iter(all.iter().copied().filter(is_eligible));
    if eligible.len() <= MAX_AUTO {
        return Vec::new();
    }
    let counted = eligible.iter().zip(sharing_counts(&eligible, cluster));
    let tenants = counted.filter(|(_, count)| *count >= MIN_TENANTS);
    let tenants = Vec::from_iter(tenants.map(|(it, _)| (phase, &it.member.id)));
    if tenants.len() > MAX_AUTO { tenants } else { Vec::new() }
}
