//! On the leader, keeps the objects of `Snapshot` lookups written into their policies' prechecks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_cel::Snapshot;
use doorward_cluster::{LookupCaches, View};
use doorward_control::{Policies, PolicyVersion, Snapshots};
use doorward_core::Lookup;
use doorward_core::spec::Consistency;
use doorward_plan::SnapshotError;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::router::Router;

/// How often the caches are looked at, while some policy has a snapshot.
const POLL: Duration = Duration::from_millis(250);
/// The names of so many could not fit, so they are not gone through.
const MAX_OBJECTS: usize = 20_000;

pub(super) struct Snapshotter {
    pub(super) router: Arc<Router>,
    pub(super) policies: watch::Receiver<Option<Arc<Policies>>>,
    pub(super) results: watch::Sender<Arc<Snapshots>>,
}

/// By the key of a policy's version, the versions of its caches and the precheck that was made from them.
type Taken = BTreeMap<String, (Vec<u64>, Result<Arc<str>, SnapshotError>)>;

impl Snapshotter {
    /// Runs for a term that began at `began`. A cache from before that may be older than the copy that
    /// another leader registered. If a cache fails, its last copy stays.
    pub(super) async fn run(&self, began: Instant) {
        let (mut policies, mut taken) = (self.policies.clone(), Taken::new());
        loop {
            let loaded = policies.borrow_and_update().clone();
            let has_snapshots = |it: &Arc<PolicyVersion>| {
                it.active.policy.lookups.iter().any(|it| it.consistency == Consistency::Snapshot)
            };
            let versions =
                Vec::from_iter(loaded.iter().flat_map(|it| it.in_force()).filter(has_snapshots));
            let pause = if versions.is_empty() { Duration::MAX } else { POLL };
            if let Some(view) =
                self.router.view().filter(|_| !(versions.is_empty() && taken.is_empty()))
            {
                let earlier = taken.clone();
                // Planning a policy for the first time compiles it.
                let take = move || {
                    doorward_cel::with_compiler_stack(|| take_all(&view, &versions, earlier, began))
                };
                taken = spawn_blocking(take).await.ok().and_then(Result::ok).unwrap_or(taken);
            }
            let results =
                Snapshots::from_iter(taken.iter().map(|(key, (_, it))| (key.clone(), it.clone())));
            self.results.send_if_modified(|old| {
                (**old != results).then(|| *old = Arc::new(results)).is_some()
            });
            drop(timeout(pause, policies.changed()).await);
        }
    }
}

fn take_all(
    view: &View,
    policies: &[Arc<PolicyVersion>],
    mut earlier: Taken,
    began: Instant,
) -> Taken {
    let take = |it: &Arc<PolicyVersion>| {
        let (lookups, earlier) = (&it.active.policy.lookups, earlier.remove(it.key()));
        let phase = it.active.phases().iter().find(|phase| phase.needs_snapshot())?;
        let newer = || {
            let caches: Vec<_> =
                lookups.iter().map(|it| view.caches_of(it, began)).collect::<Option<_>>()?;
            let versions = Vec::from_iter(caches.iter().flat_map(LookupCaches::versions));
            if versions.contains(&0) || earlier.as_ref().is_some_and(|it| it.0 == versions) {
                return None;
            }
            let snapshots =
                lookups.iter().zip(&caches).map(|(lookup, caches)| snapshot(lookup, caches));
            let snapshots = snapshots.collect::<Option<Result<Vec<_>, _>>>()?;
            Some((versions, snapshots.and_then(|it| phase.precheck_with(&it))))
        };
        Some((it.key().to_owned(), newer().or(earlier)?))
    };
    policies.iter().filter_map(take).collect()
}

/// `None` if a cache has just been emptied.
fn snapshot(lookup: &Lookup, caches: &LookupCaches) -> Option<Result<Snapshot, SnapshotError>> {
    let (name, count) = (&lookup.name, caches.object_count());
    if count > MAX_OBJECTS {
        return Some(Err(SnapshotError::TooLarge(format!(
            "its lookup {name} has more than {MAX_OBJECTS} objects"
        ))));
    }
    let contents = caches.contents()?;
    let scope = contents.first().map(|(_, scope, _)| *scope);
    if contents.iter().any(|(_, other, _)| Some(*other) != scope) {
        return Some(Err(SnapshotError::Unusable(format!(
            "only some kinds of its lookup {name} are namespaced"
        ))));
    }
    let objects = contents
        .into_iter()
        .flat_map(|(kind, _, objects)| objects.into_iter().map(move |it| (kind, it)));
    Some(lookup.snapshot(scope, objects.collect()).map_err(SnapshotError::Unusable))
}
