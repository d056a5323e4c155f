//! Keeps the policies in force up to date, from files and from the cluster. Every replica does this.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_cluster::{Backend, Connection, Engine, Ledger};
use doorward_control::{
    Answers, Files, Inventory, Observed, OwnObjects, Policies, PolicyObject, read_versions,
};
use doorward_core::PolicySet;
use doorward_kube::{CheckedObjects, Freshness, request_check};
use doorward_plan::Instance;
use doorward_telemetry::ThrottledLogger;
use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;
use tokio::time::sleep;

use super::router::Router;

/// How often the stored files are read while an entry names a policy that this replica lacks.
const STORED_FILES_POLL: Duration = Duration::from_secs(1);

/// How often the caches of an edit that is held back are looked at.
const WARM_POLL: Duration = Duration::from_millis(100);

/// Among so many policies, a load that takes longer is followed by a pause. Among fewer it was slow for
/// want of CPU, and a pause would only hold back the calls that wait for a policy.
const MANY_POLICIES: usize = 500;
const QUICK_LOAD: Duration = Duration::from_millis(25);
const BATCH_PAUSE: Duration = Duration::from_millis(300);

/// How often policies that nothing names any more are looked for.
const SWEEP: Duration = Duration::from_secs(10);

/// What the loader publishes.
#[derive(Clone, Default)]
pub(super) struct Published {
    /// `None` until the cluster's policies are known: acting on files alone would unregister them.
    pub(super) policies: watch::Sender<Option<Arc<Policies>>>,
    /// How current `policies` and the router are.
    pub(super) freshness: watch::Sender<Freshness>,
    /// Whether the router can answer for every registered policy.
    pub(super) is_complete: watch::Sender<bool>,
}

pub(super) struct Loader {
    pub(super) cluster: Arc<Connection>,
    pub(super) instance: Instance,
    pub(super) router: Arc<Router>,
    pub(super) files: watch::Receiver<Files>,
    pub(super) objects: CheckedObjects,
    pub(super) exceptions: CheckedObjects,
    pub(super) libraries: CheckedObjects,
    pub(super) observed: watch::Receiver<Observed>,
    pub(super) published: Published,
    pub(super) ledger: Ledger,
    pub(super) errors: Gauge,
    pub(super) state: State,
}

#[derive(Default)]
pub(super) struct State {
    policies: Arc<Policies>,
    /// Whether `policies` has all three of the cluster's lists.
    is_listed: bool,
    /// The policies that the router has.
    routed: Arc<Policies>,
    inventory: Inventory,
    answers: Option<Answers>,
    /// When `answers` were made.
    served: Option<Instant>,
    files_read: Option<Instant>,
    log: ThrottledLogger,
}

impl Loader {
    pub(super) async fn run(&mut self) {
        self.files.mark_changed();
        self.objects.objects.mark_changed();
        loop {
            // Read first, so that the objects are no older.
            let [policies, exceptions, libraries] =
                self.lists().map(|it| *it.freshness.borrow_and_update());
            let mut freshness = policies.and(exceptions).and(libraries);
            let began = Instant::now();
            let has_loaded = self.load().await;
            let has_changed = has_loaded | self.release_edits(has_loaded);
            freshness.as_of.take_if(|_| !self.state.is_listed);
            let lacks_files =
                (has_changed || !self.is_settled()) && self.serve(freshness.as_of, has_changed);
            if has_changed && self.state.is_listed {
                self.published.policies.send_replace(Some(Arc::clone(&self.state.policies)));
            }
            self.published.freshness.send_replace(freshness);
            if lacks_files && self.adopt_stored_files().await {
                continue;
            }
            // While thousands of policies or statuses arrive, they are taken in batches.
            let are_many = self.state.policies.objects.len() > MANY_POLICIES;
            if has_loaded && are_many && began.elapsed() > QUICK_LOAD {
                sleep(BATCH_PAUSE).await;
            }
            let pause = if lacks_files { STORED_FILES_POLL } else { SWEEP };
            let pause = if self.holds_edits() { WARM_POLL } else { pause };
            tokio::select! {
                Ok(()) = self.files.changed() => self.files.mark_changed(),
                Ok(()) = self.objects.objects.changed() => self.objects.objects.mark_changed(),
                Ok(()) = self.exceptions.objects.changed() => self.exceptions.objects.mark_changed(),
                Ok(()) = self.libraries.objects.changed() => self.libraries.objects.mark_changed(),
                Ok(()) = self.objects.freshness.changed() => {}
                Ok(()) = self.exceptions.freshness.changed() => {}
                Ok(()) = self.libraries.freshness.changed() => {}
                Ok(()) = self.observed.changed() => self.observed.mark_changed(),
                () = sleep(pause) => {}
            }
        }
    }

    fn lists(&mut self) -> [&mut CheckedObjects; 3] {
        [&mut self.objects, &mut self.exceptions, &mut self.libraries]
    }

    /// Compiles what has changed, and tells whether anything has.
    async fn load(&mut self) -> bool {
        let of_files = self.files.has_changed();
        let mut lists = self.lists().map(|it| &mut it.objects);
        let changes = lists.iter().map(|it| it.has_changed()).chain([of_files]);
        if !changes.into_iter().any(|changed| changed.unwrap_or(false)) {
            return false;
        }
        // A policy without its exceptions would deny what it must not, so it waits for them.
        let listed = match lists.each_mut().map(|it| it.borrow_and_update().clone()) {
            [Some(policies), Some(exceptions), Some(libraries)] => {
                let all = OwnObjects { policies, exceptions, libraries, ..OwnObjects::default() };
                Some(all.of(&self.instance))
            }
            _ => None,
        };
        let (is_listed, files) = (listed.is_some(), self.files.borrow_and_update().clone());
        let compiled = compile(files, listed.unwrap_or_default(), &self.state.policies).await;
        let Some(policies) = compiled else { return false };
        (self.state.is_listed, self.state.policies) = (is_listed, policies);
        self.errors.set(self.state.policies.errors().count() as i64);
        true
    }

    /// Whether a mere freshness check can change no answer.
    fn is_settled(&self) -> bool {
        *self.published.is_complete.borrow()
            && !self.observed.has_changed().unwrap_or(false)
            && self.state.served.is_some_and(|it| it.elapsed() < SWEEP)
    }

    fn holds_edits(&self) -> bool {
        self.state.policies.objects.values().any(|object| object.held.is_some())
    }

    /// Puts the edits in force whose lookups can be served, and tells whether there were any. One that an
    /// entry names is in force already, on the replicas that the leader awaited. The view is not yet that of
    /// an edit which `has_loaded` just now, so its caches say nothing.
    fn release_edits(&mut self, has_loaded: bool) -> bool {
        let Some(view) = self.router.view().filter(|_| self.holds_edits()) else { return false };
        let observed = self.observed.borrow();
        let is_ready = |object: &PolicyObject| {
            let (in_force, edit) = (&object.good.as_ref()?.active, &object.held.as_ref()?.active);
            let is_registered = observed.members.iter().any(|member| member.names(&edit.member));
            Some(
                is_registered
                    || !has_loaded && view.can_replace(&in_force.policy, &edit.policy)?.is_ok(),
            )
        };
        let objects = self.state.policies.objects.iter();
        let ready = objects.filter(|(_, object)| is_ready(object) == Some(true));
        let released: Vec<_> =
            ready.map(|(name, object)| (name.clone(), object.released())).collect();
        let is_any = !released.is_empty();
        if is_any {
            Arc::make_mut(&mut self.state.policies).objects.extend(released);
        }
        is_any
    }

    /// Hands the policies to the server, and tells whether an entry names one from another replica's
    /// files. Caches that still fit are kept, so nothing waits.
    fn serve(&mut self, as_of: Option<Instant>, has_changed: bool) -> bool {
        self.state.served = Some(Instant::now());
        let State { policies, inventory, answers: served, routed, .. } = &mut self.state;
        let (members, is_synced) = {
            let observed = self.observed.borrow_and_update();
            (observed.members.clone(), observed.is_synced)
        };
        let answers = inventory.update(policies, as_of, &members, Instant::now());
        if has_changed && !policies.run_as(routed) || served.as_ref() != Some(&answers) {
            *routed = Arc::clone(policies);
            let held = policies.objects.values().filter_map(|object| object.held.as_ref());
            let exceptions = policies.exceptions();
            let callable = answers.versions().chain(held).map(|it| exceptions.bind(it)).collect();
            let callable = PolicySet::new(callable);
            if callable.is_serializable() {
                self.ledger.start();
            }
            let backend = Backend::Live(Arc::new(self.cluster.view(&callable)));
            let engine = Engine { policies: Arc::new(policies.policy_set()), backend };
            self.router.replace(engine, answers.clone(), exceptions);
        }
        let unknown = served.insert(answers).unknown(&members);
        self.published.is_complete.send_replace(is_synced && unknown.is_empty());
        if unknown.iter().any(|id| id.is_object()) {
            // One check is enough: a policy that this release cannot compile stays unknown after any number.
            inventory.last_registration().inspect(|it| request_check(&self.objects.wanted, *it));
        }
        unknown.iter().any(|id| !id.is_object())
    }

    /// Tells whether they were read.
    async fn adopt_stored_files(&mut self) -> bool {
        let State { policies, inventory, files_read, log, .. } = &mut self.state;
        if files_read.is_some_and(|read| read.elapsed() < STORED_FILES_POLL) {
            return false;
        }
        let (client, known) = (&self.cluster.client, &policies.files.policies);
        let result = read_versions(client, &self.instance, known).await;
        *files_read = Some(Instant::now());
        match result {
            Ok(stored) => inventory.adopt(&stored, Instant::now()),
            Err(error) => log.warn("cannot read the stored policy files", &error),
        }
        true
    }
}

async fn compile(
    files: Files,
    listed: OwnObjects,
    in_force: &Arc<Policies>,
) -> Option<Arc<Policies>> {
    let earlier = Arc::clone(in_force);
    let compile = move || doorward_cel::with_compiler_stack(|| earlier.updated(files, &listed));
    if let Ok(Ok(policies)) = tokio::task::spawn_blocking(compile).await {
        return Some(Arc::new(policies));
    }
    tracing::error!("cannot compile the cluster's policies; keeping those in force");
    None
}
