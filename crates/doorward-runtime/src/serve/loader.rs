//! Keeps the policies in force up to date, from files and from the cluster. Every replica does this.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use doorward_cluster::{Backend, Connection, Engine, View};
use doorward_control::{Observed, Policies, PolicyObject};
use doorward_core::spec::API_VERSION;
use doorward_core::{BoundPolicy, KindRef, PolicySet};
use doorward_kube::{Endpoint, Objects, reflect_objects};
use doorward_plan::{ActivePolicy, PolicyId};
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::router::{Known, Router};

/// How long an API server may still call an entry that has been removed.
const GRACE_PERIOD: Duration = Duration::from_secs(30);

pub(super) struct Loader {
    pub(super) cluster: Arc<Connection>,
    pub(super) router: Arc<Router>,
    pub(super) files: watch::Receiver<Arc<PolicySet>>,
    pub(super) observed: watch::Receiver<Observed>,
    /// `None` until the cluster's policies are known: acting on files alone would unregister them.
    pub(super) policies: watch::Sender<Option<Arc<Policies>>>,
    pub(super) errors: Gauge,
}

#[derive(Default)]
pub(super) struct State {
    objects: BTreeMap<String, PolicyObject>,
    in_force: Vec<Arc<ActivePolicy>>,
    /// The policies that are no longer in force, and when an entry last named each.
    retired: BTreeMap<PolicyId, (Arc<ActivePolicy>, Instant)>,
}

impl Loader {
    pub(super) async fn run(&mut self, state: &mut State) {
        let kind = KindRef::new(API_VERSION, "AdmissionPolicy");
        let endpoint = Endpoint::presumed(&self.cluster.client, kind, "admissionpolicies", None);
        let mut reflected = reflect_objects(endpoint);
        let mut from_files = ActivePolicy::from_files(&self.files.borrow_and_update());
        loop {
            let listed = reflected.borrow_and_update().clone();
            let is_complete = listed.is_some();
            if is_complete {
                state.objects = compile(listed, &state.objects).await;
            }
            self.errors.set(state.objects.values().filter(|it| it.error.is_some()).count() as i64);
            state.replace(merge(&from_files, &state.objects), &self.observed.borrow().policies);
            let view = self.serve(state);
            if is_complete {
                let (in_force, objects) = (state.in_force.clone(), state.objects.clone());
                let watch_error = Box::new(move |kind: &_| view.problem(kind));
                let policies = Policies { in_force, objects, watch_error };
                self.policies.send_replace(Some(policies.into()));
            }
            tokio::select! {
                Ok(()) = self.files.changed() => {
                    from_files = ActivePolicy::from_files(&self.files.borrow_and_update());
                }
                Ok(()) = reflected.changed() => {}
                () = sleep(GRACE_PERIOD / 3), if !state.retired.is_empty() => {}
                else => return,
            }
        }
    }

    /// Hands the policies to the server. Caches that still fit are kept, and a new one's lookups go
    /// live until it is warm, so nothing waits.
    fn serve(&self, State { in_force, retired, .. }: &State) -> Arc<View> {
        let known = |id: &PolicyId, generation, policy| (id.clone(), Known { generation, policy });
        let current =
            in_force.iter().map(|it| known(&it.member.id, it.member.generation, Some(it.bound())));
        let gone = retired.iter().map(|(id, (it, _))| known(id, u64::MAX, fallback(it, in_force)));
        let known: Vec<(PolicyId, Known)> = current.chain(gone).collect();
        let callable = known.iter().filter_map(|(_, known)| known.policy.clone()).collect();
        let view = Arc::new(self.cluster.view(&PolicySet::new(callable)));
        let policies = Arc::new(PolicySet::new(in_force.iter().map(|it| it.bound()).collect()));
        self.router.replace(Engine { policies, backend: Backend::Live(Arc::clone(&view)) }, known);
        view
    }
}

impl State {
    /// Puts other policies in force. One that leaves is remembered while an entry may still name it.
    fn replace(&mut self, in_force: Vec<Arc<ActivePolicy>>, registered: &BTreeSet<PolicyId>) {
        let (before, now) = (std::mem::replace(&mut self.in_force, in_force), Instant::now());
        self.retired.extend(before.into_iter().map(|it| (it.member.id.clone(), (it, now))));
        self.in_force.iter().for_each(|policy| drop(self.retired.remove(&policy.member.id)));
        self.retired.retain(|id, (_, last_named)| {
            if registered.contains(id) {
                *last_named = now;
            }
            now - *last_named < GRACE_PERIOD
        });
    }
}

/// What runs when an entry still names a retired policy. A deleted object is gone at once. A file's
/// policy holds until the leader has lost it too, as its successor may not be registered before then.
fn fallback(retired: &ActivePolicy, in_force: &[Arc<ActivePolicy>]) -> Option<BoundPolicy> {
    let is_standalone = |it: &ActivePolicy| it.member.id.is_standalone();
    // Only the entry keeps lifelines from a policy, so it must be one that the successor could have.
    let sees_lifelines = |it: &ActivePolicy| it.policy.include_lifelines;
    let is_successor =
        |it: &ActivePolicy| is_standalone(it) && it.policy.name == retired.policy.name;
    match in_force.iter().find(|it| is_standalone(retired) && is_successor(it)) {
        Some(it) if sees_lifelines(it) || !sees_lifelines(retired) => Some(it.bound()),
        _ => (retired.member.generation == 0).then(|| retired.bound()),
    }
}

async fn compile(
    listed: Objects,
    unchanged: &BTreeMap<String, PolicyObject>,
) -> BTreeMap<String, PolicyObject> {
    let earlier = unchanged.clone();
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
    unchanged.clone()
}

/// A file's policy hides an object of the same name.
fn merge(
    files: &[Arc<ActivePolicy>],
    objects: &BTreeMap<String, PolicyObject>,
) -> Vec<Arc<ActivePolicy>> {
    let ours = files.iter().filter(|it| it.member.id.is_standalone());
    let taken: BTreeSet<&str> = ours.map(|it| &*it.policy.name).collect();
    let visible = objects.iter().filter(|(name, _)| !taken.contains(name.as_str()));
    let from_objects = visible.filter_map(|(_, object)| object.policy());
    files.iter().chain(from_objects).cloned().collect()
}
