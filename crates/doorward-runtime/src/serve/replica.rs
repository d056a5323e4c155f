//! The tasks of a replica that registers itself, wired together.

use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_cluster::{Connection, Ledger};
use doorward_control::certificates::{ApiServer, BundleToRegister, Resolver, SharedCa};
use doorward_control::{
    Audits, Awaited, Files, Inputs, Membership, Metrics, Observed, Observer, Owner, Reconciler,
    Registration, Replicas, SILENCE, Snapshots, Target, TokenKey, TypeChecks, create_namespace,
    follow_owner, keep_token_key,
};
use doorward_core::spec::{API_VERSION, OwnKind};
use doorward_core::{KindRef, Sources};
use doorward_kube::{Endpoint, LeaderElector, reflect_checked_objects};
use doorward_plan::{Instance, Lifelines};
use futures::FutureExt;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::{sleep, timeout, timeout_at};

use super::auditor::{AuditOptions, Auditor};
use super::guard::Guard;
use super::loader::{Loader, Published};
use super::policy_review::PolicyReviewer;
use super::snapshotter::Snapshotter;
use super::supervisor::off_the_workers;
use super::type_checker::TypeChecker;
use super::{Apply, Router, Supervisor};

/// Clones share everything.
#[derive(Clone)]
pub(super) struct Replica {
    cluster: Arc<Connection>,
    reconciler: Reconciler,
    observer: Observer,
    elector: LeaderElector,
    ledger: Ledger,
    owner: watch::Sender<Owner>,
    key: watch::Sender<Option<TokenKey>>,
    loaded: Published,
    awaited: watch::Sender<Awaited>,
    /// Each tells a task to end, which drops its receiver once it has given up its Lease.
    step_down: watch::Sender<()>,
    leave: watch::Sender<()>,
}

impl Replica {
    /// Starts to watch the registration, and enters the election once that turns out to be ours.
    pub(super) fn join(
        cluster: Arc<Connection>,
        registration: Registration,
        lease_duration: Duration,
        tasks: &mut Supervisor,
        registry: &mut Registry,
    ) -> Self {
        let (client, instance) = (cluster.client.clone(), &registration.instance);
        let elector = LeaderElector::new(
            client.clone(),
            (&instance.namespace, &instance.name),
            instance.labels(),
            lease_duration,
        );
        let (ledger, keeper) = Ledger::new(
            &cluster,
            (&instance.namespace, &instance.ledger()),
            instance.labels(),
            registry,
        );
        let reconciler = Reconciler { client, registration, metrics: Metrics::register(registry) };
        let (observer, owner, key, loaded, awaited, step_down, leave) = Default::default();
        let this = Self {
            cluster,
            reconciler,
            observer,
            elector,
            ledger,
            owner,
            key,
            loaded,
            awaited,
            step_down,
            leave,
        };

        tasks.spawn("observer", this.clone(), |Self { observer, reconciler: it, .. }| {
            observer.run(&it.client, &it.registration, &it.metrics).boxed()
        });
        let state = (this.clone(), lease_duration, this.observer.observed.subscribe());
        tasks.spawn("owner", state, |(this, patience, observed)| {
            follow_owner(&this.cluster.client, (this.instance(), *patience), observed, &this.owner)
                .boxed()
        });
        tasks.spawn("namespace", this.clone(), |this| {
            let create =
                async { create_namespace(&this.cluster.client.retrying(), this.instance()).await };
            this.once_owner(create).boxed()
        });
        tasks.spawn("token-key", this.clone(), |this| {
            this.once_owner(keep_token_key(&this.cluster.client, this.instance(), &this.key))
                .boxed()
        });
        tasks.spawn("ledger", (this.clone(), keeper), |(this, keeper)| {
            // The owner is known only once the configurations have been read.
            let observed = this.observer.observed.subscribe();
            this.once_owner(keeper.run(move || observed.borrow().has_reserving_entry)).boxed()
        });
        let state = (this.clone(), this.step_down.subscribe());
        tasks.spawn("leader-election", state, |(this, ended)| this.run_election(ended).boxed());
        this
    }

    fn instance(&self) -> &Instance {
        &self.reconciler.registration.instance
    }

    /// Does `work`, which writes to the cluster, once it is known that no other Doorward owns that.
    pub(super) async fn once_owner(&self, work: impl Future<Output = ()>) {
        drop(self.owner.subscribe().wait_for(Owner::allows_writes).await);
        work.await;
    }

    /// Takes part in the election whenever this replica could do the leader's work.
    async fn run_election(&self, ended: &mut watch::Receiver<()>) {
        let mut has_ended = false;
        while !has_ended {
            tokio::select! {
                () = self.until_eligible(true) => {}
                _ = ended.changed() => return,
            }
            let leave = async {
                tokio::select! {
                    () = self.until_eligible(false) => {}
                    _ = ended.changed() => has_ended = true,
                }
            };
            self.elector.run(leave).await;
        }
    }

    async fn until_eligible(&self, wanted: bool) {
        let (mut owner, mut copy) = (self.owner.subscribe(), self.loaded.freshness.subscribe());
        loop {
            let (freshness, now) = (*copy.borrow_and_update(), Instant::now());
            let is_ours = owner.borrow_and_update().allows_writes();
            if (is_ours && freshness.is_younger_than(SILENCE, now)) == wanted {
                return;
            }
            let lapses = freshness
                .as_of
                .map(|it| it + SILENCE)
                .filter(|it| *it > now)
                .unwrap_or(now + SILENCE);
            tokio::select! {
                _ = owner.changed() => {}
                _ = timeout_at(lapses.into(), copy.changed()) => {}
            }
        }
    }

    pub(super) fn api_server(&self) -> ApiServer {
        let host = self.reconciler.registration.target.host();
        let Observer { hosts, bundle, .. } = &self.observer;
        ApiServer { host, other_hosts: hosts.subscribe(), registered: bundle.subscribe() }
    }

    pub(super) fn shared_ca(&self, resolver: Resolver) -> SharedCa {
        let client = self.cluster.client.retrying();
        SharedCa::new(client, self.instance(), self.elector.subscribe(), resolver)
    }

    pub(super) fn guard(&self) -> Guard {
        let (cluster, policies) = (Arc::clone(&self.cluster), self.loaded.policies.subscribe());
        Guard {
            policy_reviewer: PolicyReviewer {
                cluster,
                policies,
                instance: self.instance().clone(),
            },
            allows_direct_calls: self.reconciler.registration.allows_direct_calls,
            observed: self.observer.observed.subscribe(),
            key: self.key.subscribe(),
            freshness: self.loaded.freshness.subscribe(),
            awaited: self.awaited.subscribe(),
            ledger: self.ledger.clone(),
            lifelines: Lifelines::new(self.instance()),
        }
    }

    /// Serves the files' policies and the cluster's, and registers them under `bundle` while it leads.
    pub(super) fn start(
        &self,
        files: &Sources,
        router: Arc<Router>,
        bundle: BundleToRegister,
        errors: Gauge,
        audits: Option<AuditOptions>,
        tasks: &mut Supervisor,
    ) -> Apply {
        let (reloaded, files) = watch::channel(Files::from(files));
        let endpoint = |OwnKind { kind, plural }| {
            Endpoint::presumed(&self.cluster.client, KindRef::new(API_VERSION, kind), plural, None)
        };
        // A named instance may run on its files alone.
        let is_optional = !self.instance().is_default();
        let objects = reflect_checked_objects(endpoint(OwnKind::POLICY), is_optional);
        let inputs = Inputs {
            policies: self.loaded.policies.subscribe(),
            freshness: self.loaded.freshness.subscribe(),
            wanted: objects.wanted.clone(),
            caches: Arc::clone(&router) as _,
            type_checks: self.start_type_checker(tasks),
            audits: self.start_auditor(audits, &router, tasks),
            bundle,
            key: self.key.subscribe(),
            ledger: self.ledger.status(),
            snapshots: self.start_snapshotter(&router, tasks),
            observed: self.observer.observed.subscribe(),
            owner: self.owner.subscribe(),
            others: self.start_membership(objects.wanted.clone(), tasks),
        };
        let loader = Loader {
            cluster: Arc::clone(&self.cluster),
            instance: self.instance().clone(),
            router,
            files,
            exceptions: objects.and_optional(endpoint(OwnKind::EXCEPTION)),
            libraries: objects.and_optional(endpoint(OwnKind::LIBRARY)),
            objects,
            observed: self.observer.observed.subscribe(),
            published: self.loaded.clone(),
            ledger: self.ledger.clone(),
            errors,
            state: Default::default(),
        };
        tasks.spawn("loader", loader, |loader| off_the_workers(loader.run()).boxed());
        tasks.spawn("reconciler", (self.clone(), inputs), |(this, inputs)| {
            off_the_workers(this.reconciler.run(&this.elector, inputs)).boxed()
        });
        Box::new(move |loaded| drop(reloaded.send(Files::from(&loaded.sources))))
    }

    fn start_type_checker(&self, tasks: &mut Supervisor) -> watch::Receiver<Arc<TypeChecks>> {
        let (results, receiver) = watch::channel(Arc::default());
        tasks.spawn("type-checker", (self.clone(), results), |(this, results)| {
            async move {
                loop {
                    // What an earlier term found may be outdated.
                    results.send_replace(Arc::default());
                    let policies = this.loaded.policies.subscribe();
                    this.elector
                        .lead(|_| TypeChecker::new(&this.cluster, policies, results).run())
                        .await;
                }
            }
            .boxed()
        });
        receiver
    }

    fn start_snapshotter(
        &self,
        router: &Arc<Router>,
        tasks: &mut Supervisor,
    ) -> watch::Receiver<Arc<Snapshots>> {
        let (results, receiver) = watch::channel(Arc::default());
        let (router, policies) = (Arc::clone(router), self.loaded.policies.subscribe());
        let state = (Snapshotter { router, policies, results }, self.elector.clone());
        tasks.spawn("snapshotter", state, |(snapshotter, elector)| {
            async move {
                loop {
                    // Another leader may register newer ones.
                    snapshotter.results.send_replace(Arc::default());
                    elector.lead(|began| snapshotter.run(began)).await;
                }
            }
            .boxed()
        });
        receiver
    }

    fn start_auditor(
        &self,
        options: Option<AuditOptions>,
        router: &Arc<Router>,
        tasks: &mut Supervisor,
    ) -> watch::Receiver<Option<Arc<Audits>>> {
        let (results, receiver) = watch::channel(options.as_ref().map(|_| Arc::default()));
        if let Some(options) = options {
            let auditor = Auditor {
                client: self.cluster.client.clone(),
                instance: self.instance().clone(),
                router: Arc::clone(router),
                loaded: self.loaded.clone(),
                options,
                results,
            };
            tasks.spawn("auditor", (auditor, self.elector.clone()), |(auditor, elector)| {
                auditor.run(elector).boxed()
            });
        }
        receiver
    }

    fn start_membership(
        &self,
        wanted: watch::Sender<Option<Instant>>,
        tasks: &mut Supervisor,
    ) -> watch::Receiver<Replicas> {
        let membership = Membership::new(
            &self.cluster.client,
            self.instance(),
            &self.elector.identity,
            self.awaited.clone(),
        );
        let others = membership.others.subscribe();
        let state = (self.clone(), membership, wanted, self.leave.subscribe());
        tasks.spawn("membership", state, |(this, membership, wanted, left)| {
            let (mut policies, freshness) =
                (this.loaded.policies.subscribe(), this.loaded.freshness.subscribe());
            async move {
                tokio::select! {
                    () = this.once_owner(membership.run(&mut policies, &freshness, wanted)) => {}
                    _ = left.changed() => {}
                }
                membership.leave().await;
            }
            .boxed()
        });
        others
    }

    /// Ends once the configurations are ours and have been written, the policies that they name are
    /// loaded, and their caches are warm or have failed.
    ///
    /// Behind a Service, probation is not awaited: the canary's call needs a ready endpoint. Behind a
    /// URL it is, but not for long, since a load balancer may need one too.
    pub(super) async fn wait_ready(&self, router: &Router) {
        const PROBATION_WAIT: Duration = Duration::from_secs(8);
        // A policy that no copy holds is unregistered by a new leader, which may need this rollout to go on.
        const POLICY_WAIT: Duration = Duration::from_secs(15);
        // The key is read only once no other Doorward is known to own the configurations.
        drop(self.key.subscribe().wait_for(Option::is_some).await);
        drop(self.loaded.policies.subscribe().wait_for(Option::is_some).await);
        let mut observed = self.observer.observed.subscribe();
        let is_ours = |it: &Observed| it.is_written && !it.is_claimed_by_other;
        let state = observed.wait_for(is_ours).await.map(|it| (it.is_on_probation, it.was_in_use));
        let (is_on_probation, was_in_use) = state.unwrap_or_default();
        let Registration { target, handover_delay, .. } = &self.reconciler.registration;
        let delay = if was_in_use { *handover_delay } else { Duration::ZERO };
        drop(timeout(POLICY_WAIT + delay, self.until_complete_for(delay)).await);
        router.warm().await;
        if (is_on_probation || !was_in_use) && matches!(target, Target::Url(_)) {
            let end = observed.wait_for(|it| !it.is_on_probation).map(drop);
            if timeout(PROBATION_WAIT, end).await.is_ok() {
                sleep(*handover_delay).await;
            }
        }
    }

    /// An API server calls an entry for up to `delay` after it has gone, so the replica must have had
    /// every entry's policies for that long.
    async fn until_complete_for(&self, delay: Duration) {
        let mut is_complete = self.loaded.is_complete.subscribe();
        while is_complete.wait_for(|it| *it).await.is_ok()
            && timeout(delay, is_complete.wait_for(|it| !*it)).await.is_ok()
        {}
    }

    /// Releases the Lease of the election, and goes on serving and following the policies.
    pub(super) async fn step_down(&self) {
        self.step_down.send_replace(());
        self.step_down.closed().await;
    }

    /// Tells the leader that this replica no longer serves.
    pub(super) async fn leave(&self) {
        self.leave.send_replace(());
        self.leave.closed().await;
    }
}
