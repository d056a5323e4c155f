//! Keeps the policies in force up to date, from files and from the cluster. Every replica does this.

mod objects;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use doorward_cluster::{Backend, Connection, Engine, View};
use doorward_core::{BoundPolicy, PolicySet};
use doorward_plan::{ActivePolicy, PolicyId};
use doorward_server::{Known, Router};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

pub(crate) use self::objects::PolicyObject;
use crate::follow::Copy;

/// How long an API server may still call an entry that has been removed.
const LAST_CALLS: Duration = Duration::from_secs(30);

/// Everything that is loaded at one moment.
pub(crate) struct Loaded {
    pub(crate) in_force: Vec<Arc<ActivePolicy>>,
    pub(crate) objects: BTreeMap<String, PolicyObject>,
    pub(crate) view: Arc<View>,
}

/// A policy that is no longer in force, while an entry may still name it.
struct Retired {
    policy: Arc<ActivePolicy>,
    last_named: Instant,
}

pub(crate) struct Loader {
    pub(crate) connection: Arc<Connection>,
    pub(crate) router: Arc<Router>,
    pub(crate) files: watch::Receiver<Arc<PolicySet>>,
    pub(crate) objects: watch::Receiver<Copy>,
    /// The policies that the webhook configurations name.
    pub(crate) registered: watch::Receiver<BTreeSet<PolicyId>>,
    /// `None` until the cluster's policies are known: acting on files alone would unregister them.
    pub(crate) loaded: watch::Sender<Option<Arc<Loaded>>>,
    pub(crate) mistakes: Gauge,
}

impl Loader {
    pub(crate) async fn run(mut self) {
        let mut from_files = ActivePolicy::from_files(&self.files.borrow_and_update());
        let (mut objects, mut in_force) = (BTreeMap::new(), Vec::new());
        let mut retired = BTreeMap::new();
        loop {
            let listed = self.objects.borrow_and_update().clone();
            let is_complete = listed.is_some();
            objects = compile(listed, objects).await;
            let broken = objects.values().filter(|object| object.mistake.is_some()).count();
            self.mistakes.set(broken.try_into().unwrap_or(i64::MAX));

            let before = std::mem::replace(&mut in_force, merge(&from_files, &objects));
            self.retire(&mut retired, before, &in_force);
            let view = self.serve(&in_force, &retired);
            if is_complete {
                let loaded = Loaded { in_force: in_force.clone(), objects: objects.clone(), view };
                self.loaded.send_replace(Some(Arc::new(loaded)));
            }
            tokio::select! {
                Ok(()) = self.files.changed() => {
                    from_files = ActivePolicy::from_files(&self.files.borrow_and_update());
                }
                Ok(()) = self.objects.changed() => {}
                () = sleep(LAST_CALLS / 3), if !retired.is_empty() => {}
                else => return,
            }
        }
    }

    fn retire(
        &self,
        retired: &mut BTreeMap<PolicyId, Retired>,
        before: Vec<Arc<ActivePolicy>>,
        now: &[Arc<ActivePolicy>],
    ) {
        let last_named = Instant::now();
        retired.extend(
            before.into_iter().map(|it| (it.member.id.clone(), Retired { policy: it, last_named })),
        );
        now.iter().for_each(|policy| drop(retired.remove(&policy.member.id)));
        let registered = self.registered.borrow();
        retired.retain(|id, retired| {
            if registered.contains(id) {
                retired.last_named = last_named;
            }
            retired.last_named.elapsed() < LAST_CALLS
        });
    }

    /// Hands the policies to the server. Caches that still fit are kept, and a new one's lookups go
    /// live until it is warm, so nothing waits.
    fn serve(
        &self,
        in_force: &[Arc<ActivePolicy>],
        retired: &BTreeMap<PolicyId, Retired>,
    ) -> Arc<View> {
        let current = in_force.iter().map(|it| {
            (
                it.member.id.clone(),
                Known { generation: it.member.generation, policy: Some(it.bound()) },
            )
        });
        let gone = retired.iter().map(|(id, Retired { policy, .. })| {
            (id.clone(), Known { generation: u64::MAX, policy: stand_in(policy, in_force) })
        });
        let known: Vec<(PolicyId, Known)> = current.chain(gone).collect();
        let callable = known.iter().filter_map(|(_, known)| known.policy.clone()).collect();
        let view = Arc::new(self.connection.view(&PolicySet::new(callable)));
        let policies = Arc::new(PolicySet::new(in_force.iter().map(|it| it.bound()).collect()));
        self.router.replace(Engine { policies, backend: Backend::Live(Arc::clone(&view)) }, known);
        view
    }
}

/// What runs when an entry still names a retired policy. A deleted object is gone at once. A file's
/// policy holds until the leader has lost it too, as its successor may not be registered before then.
fn stand_in(retired: &ActivePolicy, in_force: &[Arc<ActivePolicy>]) -> Option<BoundPolicy> {
    let is_ours = |it: &ActivePolicy| it.member.id.is_standalone();
    // Only the entry keeps lifelines from a policy, so it must be one that the namesake could have.
    let sees_lifelines = |it: &ActivePolicy| it.policy.include_lifelines;
    let namesake = in_force
        .iter()
        .find(|it| is_ours(it) && is_ours(retired) && it.policy.name == retired.policy.name)
        .filter(|it| sees_lifelines(it) || !sees_lifelines(retired));
    namesake
        .map(|it| it.bound())
        .or_else(|| (retired.member.generation == 0).then(|| retired.bound()))
}

async fn compile(
    listed: Copy,
    earlier: BTreeMap<String, PolicyObject>,
) -> BTreeMap<String, PolicyObject> {
    let unchanged = earlier.clone();
    let compile = move || {
        let read = |(name, object): (String, Arc<_>)| {
            let object = PolicyObject::read(&object, earlier.get(&name));
            (name, object)
        };
        doorward_cel::with_compiler_stack(|| listed.into_iter().flatten().map(read).collect())
    };
    if let Ok(Ok(objects)) = tokio::task::spawn_blocking(compile).await {
        return objects;
    }
    tracing::error!("cannot compile the cluster's policies; keeping those in force");
    unchanged
}

/// A file's policy hides an object of the same name.
fn merge(
    files: &[Arc<ActivePolicy>],
    objects: &BTreeMap<String, PolicyObject>,
) -> Vec<Arc<ActivePolicy>> {
    let ours = files.iter().filter(|it| it.member.id.is_standalone());
    let taken: BTreeSet<&str> = ours.map(|it| &*it.policy.name).collect();
    let visible = objects.values().filter(|object| !taken.contains(&*object.name));
    let from_objects = visible.filter_map(|object| Some(&object.good.as_ref()?.policy));
    files.iter().chain(from_objects).cloned().collect()
}
