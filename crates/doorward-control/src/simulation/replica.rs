//! One replica: the tasks of `doorward serve`, around the same election, inventory and reconciler.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use doorward_core::BoundPolicy;
use doorward_core::cluster::{CacheKey, LookupError};
use doorward_kube::{Election, Freshness, Mode, Term};
use doorward_plan::Instance;
use doorward_plan::Member;
use doorward_x509::CaBundle;
use futures::FutureExt;
use futures::future::{LocalBoxFuture, select};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};

use super::api::Link;
use super::cluster::{Admission, Cluster, Objects};
use super::policies::{compile, denied_by_version, files};
use super::{Sabotage, TICK};
use crate::api::Api;
use crate::reconciler::{Desired, Leader};
use crate::replicas::{OwnLease, leases};
use crate::stored_files::StoredFiles;
use crate::{
    Answer, Answers, Awaited, Caches, Inventory, Metrics, Observed, Policies, PolicyObject,
    Registration, Replicas, SILENCE, Target, TokenKey, TypeCheck, is_current,
};

const LEASE_DURATION: Duration = Duration::from_secs(15);
const SECOND: Duration = Duration::from_secs(1);

/// How a replica answers one call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Allows,
    Fails,
    Denies,
}

pub(super) struct Replica {
    pub(super) state: Rc<State>,
    tasks: Vec<LocalBoxFuture<'static, ()>>,
    /// Leads, while a term lasts.
    leader: Option<(Term, LocalBoxFuture<'static, ()>)>,
}

pub(super) struct State {
    pub(super) name: String,
    pub(super) link: Link,
    pub(super) has_file: Cell<bool>,
    pub(super) is_ready: Cell<bool>,
    /// When it has drained, once it was told to stop.
    pub(super) stops: Cell<Option<Duration>>,
    pub(super) frozen_until: Cell<Duration>,
    /// Until then its watch of the policies delivers nothing, and its lists are throttled.
    pub(super) stalled_until: Cell<Duration>,
    /// How late its watch events are.
    pub(super) lag: Duration,
    pub(super) term: Cell<Option<Term>>,
    awaited: RefCell<Awaited>,
    registration: Registration,
    key: TokenKey,
    loaded: RefCell<Loaded>,
    others: RefCell<Replicas>,
}

#[derive(Default)]
struct Loaded {
    objects: Option<Rc<Objects>>,
    admission: Option<Rc<Admission>>,
    policies: Rc<Policies>,
    freshness: Freshness,
    observed: Observed,
    inventory: Inventory,
    answers: Answers,
    /// Since when it has had the policies of every entry.
    complete_since: Option<Duration>,
    /// Counts the changes that would wake the reconciler.
    changes: u64,
}

impl Replica {
    pub(super) fn start(cluster: &Rc<Cluster>, name: String, has_file: bool) -> Self {
        let (flaky_until, has_met_missing) = Default::default();
        let skew = cluster.seconds(0, 30);
        let state = Rc::new(State {
            link: Link { cluster: Rc::clone(cluster), flaky_until, has_met_missing, skew },
            has_file: has_file.into(),
            is_ready: false.into(),
            stops: None.into(),
            frozen_until: Cell::default(),
            stalled_until: Cell::default(),
            lag: if cluster.chance(30) { cluster.seconds(1, 3) } else { Duration::ZERO },
            term: None.into(),
            awaited: None.into(),
            registration: Registration {
                target: Target::url("https://doorward").unwrap(),
                instance: Instance::default(),
                handover_delay: 3 * SECOND,
                allows_direct_calls: false,
            },
            key: TokenKey::new(b"shared"),
            loaded: RefCell::default(),
            others: OwnLease::new(&Instance::default(), &name).others().into(),
            name,
        });
        let shared = || Rc::clone(&state);
        let tasks = vec![
            shared().load().boxed_local(),
            shared().keep_lease().boxed_local(),
            shared().run_election().boxed_local(),
        ];
        Self { state, tasks, leader: None }
    }

    /// Runs each task until it waits, and tells whether the replica still runs.
    pub(super) fn step(&mut self) -> bool {
        let (state, context) = (&self.state, &mut Context::from_waker(Waker::noop()));
        if state.is_frozen() {
            return true;
        }
        self.tasks.retain_mut(|task| task.poll_unpin(context).is_pending());
        let term = state.term.get().filter(|term| state.cluster().now() < term.ends);
        if term.map(|it| it.began) != self.leader.as_ref().map(|(it, _)| it.began) {
            state.cluster().log(format_args!("{} leads: {}", state.name, term.is_some()));
            self.leader = term.map(|term| (term, Rc::clone(state).lead(term).boxed_local()));
        }
        self.leader.iter_mut().for_each(|(_, lead)| _ = lead.poll_unpin(context));
        // Only the loader never ends by itself.
        self.tasks.len() > 1
    }
}

impl State {
    fn cluster(&self) -> &Cluster {
        &self.link.cluster
    }

    fn freshness(&self) -> Freshness {
        self.loaded.borrow().freshness
    }

    fn freshness_as_leader(&self) -> Freshness {
        match self.cluster().sabotage {
            Sabotage::TrustsOldCopy if self.loaded.borrow().objects.is_some() => {
                Freshness { as_of: Some(self.cluster().now()), ..Freshness::default() }
            }
            _ => self.freshness(),
        }
    }

    fn is_frozen(&self) -> bool {
        self.cluster().elapsed() < self.frozen_until.get()
    }

    pub(super) fn is_serving(&self) -> bool {
        self.is_ready.get() && self.stops.get().is_none_or(|it| self.cluster().elapsed() < it)
    }

    /// The answer to the API server's call for an object with `label`.
    pub(super) fn review(&self, path: &str, members: &[Member], label: &str) -> Verdict {
        let (is_current, loaded) = (
            is_current(self.freshness(), &self.awaited.borrow(), self.link.now()),
            self.loaded.borrow(),
        );
        if self.is_frozen() || !loaded.observed.accepts(path, Some(&self.key), self.link.now()) {
            return Verdict::Fails;
        }
        let verdict = |answer| match answer {
            Answer::Unknown => Verdict::Fails,
            Answer::Exact(it) | Answer::Superseded { by: Some(it), .. }
                if denied_by_version(it) == label =>
            {
                Verdict::Denies
            }
            _ => Verdict::Allows,
        };
        let answers = members.iter().map(|member| loaded.answers.resolve(member));
        answers
            .map(|it| verdict(if is_current { it } else { it.if_stale() }))
            .max()
            .unwrap_or(Verdict::Allows)
    }

    /// The reflectors, the observer and the loader.
    async fn load(self: Rc<Self>) {
        let (cluster, started) = (self.cluster(), self.cluster().elapsed());
        let mut files_read = None;
        loop {
            let lacks_files = self.follow_watches(started);
            if lacks_files && files_read.is_none_or(|read| cluster.elapsed() >= read + SECOND) {
                if let Ok(stored) = StoredFiles::read(
                    &self.link,
                    &self.registration.instance,
                    &files(true).policies,
                )
                .await
                {
                    let loaded = &mut *self.loaded.borrow_mut();
                    loaded.inventory.adopt(&stored.versions, cluster.now());
                    loaded.admission = None;
                }
                files_read = Some(cluster.elapsed());
            }
            cluster.sleep(TICK).await;
        }
    }

    /// Tells whether an entry names a policy from another replica's files.
    fn follow_watches(&self, started: Duration) -> bool {
        let (cluster, loaded) = (self.cluster(), &mut *self.loaded.borrow_mut());
        let (elapsed, now) = (cluster.elapsed(), cluster.now());
        if !cluster.is_up() {
            loaded.freshness.interrupted = Some(now);
            return false;
        }
        if loaded.freshness.as_of < Some(cluster.instant(cluster.restarted.get())) {
            loaded.freshness.interrupted =
                loaded.freshness.as_of.and(Some(cluster.instant(cluster.restarted.get())));
        }
        // A list has the latest, and only events are late.
        let delivered = elapsed.saturating_sub(self.lag).max(started).max(cluster.restarted.get());
        let (changes, as_of) = (loaded.changes, loaded.freshness.as_of);
        let admission = cluster.admission.at(delivered);
        if !loaded.admission.as_ref().is_some_and(|it| Rc::ptr_eq(it, &admission)) {
            loaded.observed = loaded.observed.after(
                &admission.configurations,
                &self.registration,
                (now, self.link.timestamp()),
            );
            (loaded.admission, loaded.changes) = (Some(admission), loaded.changes + 1);
        }
        let mut objects = loaded.objects.clone();
        if elapsed >= self.stalled_until.get() {
            objects = Some(cluster.policies.at(delivered));
            // The freshness check takes its time.
            if as_of.is_none() || elapsed.subsec_millis() == 0 {
                loaded.freshness.as_of = Some(cluster.instant(delivered));
            }
        }
        let Some(objects) = objects else { return false };
        let is_same = loaded.objects.as_ref().is_some_and(|it| Rc::ptr_eq(it, &objects));
        if !is_same || self.has_file.get() == loaded.policies.files.policies.is_empty() {
            let read = |(name, object): (&String, _)| {
                (
                    name.clone(),
                    PolicyObject::read_with(
                        object,
                        loaded.policies.objects.get(name),
                        &Default::default(),
                        compile,
                    ),
                )
            };
            let (files, read) = (files(self.has_file.get()), objects.iter().map(read).collect());
            loaded.policies = Rc::new(Policies { files, objects: read, ..Policies::default() });
            (loaded.objects, loaded.changes) = (Some(objects), loaded.changes + 1);
        }
        if (changes, as_of) == (loaded.changes, loaded.freshness.as_of) {
            return false;
        }
        let Loaded { inventory, policies, freshness, observed, answers, complete_since, .. } =
            loaded;
        *answers = inventory.update(policies, freshness.as_of, &observed.members, now);
        let unknown = answers.unknown(&observed.members);
        *complete_since = unknown.is_empty().then(|| complete_since.unwrap_or(elapsed));
        let delay =
            if observed.was_in_use { self.registration.handover_delay } else { Duration::ZERO };
        let is_complete = complete_since.is_some_and(|since| elapsed >= since + delay);
        self.is_ready.set(self.is_ready.get() || observed.is_written && is_complete);
        unknown.iter().any(|id| !id.is_object())
    }

    async fn keep_lease(self: Rc<Self>) {
        let (cluster, mut lease) =
            (self.cluster(), OwnLease::new(&self.registration.instance, &self.name));
        let has_stopped = || self.stops.get().is_some_and(|stops| cluster.elapsed() >= stops);
        while !has_stopped() {
            let policies = Rc::clone(&self.loaded.borrow().policies);
            drop(lease.renew(&self.link, &policies, self.freshness()).await);
            self.awaited.replace(lease.awaited.clone());
            let mut others = self.others.borrow().clone();
            drop(others.refresh(&self.link, &self.registration.instance).await);
            self.others.replace(others);
            let due = cluster.elapsed() + OwnLease::RENEWAL;
            let has_changed = || !Rc::ptr_eq(&policies, &self.loaded.borrow().policies);
            cluster.until(|| cluster.elapsed() >= due || has_changed() || has_stopped()).await;
        }
        drop(lease.delete(&self.link).await);
    }

    async fn run_election(self: Rc<Self>) {
        let (cluster, collection) = (self.cluster(), leases(&self.registration.instance.namespace));
        let path = format!("{collection}/doorward");
        let is_eligible = || {
            self.stops.get().is_none()
                && self.freshness_as_leader().is_younger_than(SILENCE, cluster.now())
        };
        while self.stops.get().is_none() {
            cluster.until(|| is_eligible() || self.stops.get().is_some()).await;
            let mut election = Election::new(self.name.clone(), LEASE_DURATION);
            while is_eligible() {
                let sent = cluster.now();
                if let Ok(stored) = self.link.get(&path).await {
                    let stored =
                        stored.unwrap_or_else(|| json!({"metadata": {"name": "doorward"}}));
                    match election.claim(serde_json::from_value(stored).unwrap(), cluster.now()) {
                        None => self.term.set(None),
                        Some(claim) => {
                            if self
                                .link
                                .write(&collection, &json!(claim), Mode::Store)
                                .await
                                .is_ok()
                            {
                                self.term.set(Some(election.won(
                                    self.term.get(),
                                    sent,
                                    cluster.now(),
                                )));
                            }
                        }
                    }
                }
                let due = cluster.elapsed() + LEASE_DURATION * 2 / 15;
                cluster.until(|| cluster.elapsed() >= due || !is_eligible()).await;
            }
            self.term.set(None);
            let stored = self.link.get(&path).await.ok().flatten();
            if let Some(mut lease) = stored.filter(|it| it["spec"]["holderIdentity"] == *self.name)
            {
                lease["spec"]["holderIdentity"] = Value::Null;
                drop(self.link.write(&collection, &lease, Mode::Store).await);
            }
        }
    }

    async fn lead(self: Rc<Self>, Term { began, .. }: Term) {
        let (cluster, metrics) = (self.cluster(), Metrics::register(&mut Registry::default()));
        let mut leader =
            Leader::new(&self.registration, &metrics, self.others.borrow().clone(), began);
        loop {
            let (freshness, changes) = (self.freshness_as_leader(), self.loaded.borrow().changes);
            let (policies, bundle) =
                (&*Rc::clone(&self.loaded.borrow().policies), &CaBundle::default());
            let clean = |key: &str| (key.to_owned(), TypeCheck::Done(Default::default()));
            let type_checks = &policies.versions().map(|it| clean(it.key())).collect();
            let desired = Desired {
                type_checks,
                audits: None,
                ledger: &None,
                snapshots: &Default::default(),
                policies,
                freshness,
                caches: &NoCaches,
                bundle,
                bundle_as_of: None,
                key: &self.key,
                gone: None,
            };
            let reconcile = leader.reconcile(&self.link, &desired).boxed_local();
            let stopped = cluster.until(|| self.link.has_met_missing.get()).map(|()| SECOND);
            let (requeue_after, _) = select(reconcile, stopped.boxed_local()).await.factor_first();
            self.link.has_met_missing.set(false);
            let due = cluster.elapsed() + requeue_after;
            cluster.sleep(TICK).await;
            cluster
                .until(|| cluster.elapsed() >= due || self.loaded.borrow().changes != changes)
                .await;
        }
    }
}

/// The simulated policies look nothing up.
struct NoCaches;

impl Caches for NoCaches {
    fn problem(&self, _: &CacheKey) -> Option<LookupError> {
        None
    }

    fn unindexed(&self, _: &BoundPolicy) -> Vec<String> {
        Vec::new()
    }
}
