//! What a registered replica checks before it runs any policy: who calls, and for which request.

use std::time::Instant;

use super::policy_review::PolicyReviewer;
use doorward_cluster::Ledger;
use doorward_control::{Awaited, Observed, TokenKey, is_current};
use doorward_core::Policy;
use doorward_kube::Freshness;
use doorward_plan::Lifelines;
use tokio::sync::watch;
use tokio::time::timeout_at;

pub(super) struct Guard {
    pub(super) policy_reviewer: PolicyReviewer,
    pub(super) allows_direct_calls: bool,
    pub(super) observed: watch::Receiver<Observed>,
    pub(super) key: watch::Receiver<Option<TokenKey>>,
    /// How current the replica's copy of the cluster's policies is.
    pub(super) freshness: watch::Receiver<Freshness>,
    pub(super) awaited: watch::Receiver<Awaited>,
    pub(super) ledger: Ledger,
    pub(super) lifelines: Lifelines,
}

impl Guard {
    /// Whether a call to `path` is known to come from the API server, or need not.
    pub(super) fn accepts(&self, path: &str, now: Instant) -> bool {
        self.allows_direct_calls
            || self.observed.borrow().accepts(path, self.key.borrow().as_ref(), now)
    }

    /// The API server may see a new path a moment before this replica does.
    pub(super) async fn accepts_by(&self, path: &str, until: Instant) -> bool {
        let mut observed = self.observed.clone();
        observed.mark_unchanged();
        while !self.accepts(path, Instant::now()) {
            if !matches!(timeout_at(until.into(), observed.changed()).await, Ok(Ok(()))) {
                return false;
            }
        }
        true
    }

    /// Whether some entry is for a policy of this name.
    pub(super) fn is_registered(&self, policy: &Policy) -> bool {
        self.observed.borrow().members.iter().any(|member| member.id.name == policy.name)
    }

    pub(super) fn has_current_policies(&self, now: Instant) -> bool {
        is_current(*self.freshness.borrow(), &self.awaited.borrow(), now)
    }

    /// A watch that has broken off is usually back in a moment, on another API server.
    pub(super) async fn wait_for_current_policies(&self, until: Instant) {
        let (mut freshness, mut awaited) = (self.freshness.clone(), self.awaited.clone());
        let wait = async {
            while !self.has_current_policies(Instant::now()) {
                tokio::select! {
                    Ok(()) = freshness.changed() => {}
                    Ok(()) = awaited.changed() => {}
                    else => return,
                }
            }
        };
        drop(timeout_at(until.into(), wait).await);
    }
}
