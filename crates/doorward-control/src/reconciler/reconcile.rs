//! One reconcile: reads what is stored, asks the pure modules what to write, and writes it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_core::serializable::LedgerStatus;
use doorward_kube::Freshness;
use doorward_plan::{Filter, PolicyId, TargetCluster, WEAKER_PROTECTIONS};
use doorward_telemetry::ThrottledLogger;
use doorward_x509::CaBundle;

use super::access::Access;
use super::configurations::Configurations;
use super::files::FileAgreement;
use super::phase::{Context, PhaseState};
use super::report;
use super::round::{RESYNC, RETRY, Round, SOON};
use crate::api::Api;
use crate::placement::CurrentSnapshots;
use crate::reachability::{Probe, Reach, Reachability};
use crate::registration::{Configuration, Writer};
use crate::replicas::leases;
use crate::status::exception::Surroundings;
use crate::status::serializable;
use crate::status::{PhaseStatus, Status, Statuses};
use crate::{
    Audits, Caches, Metrics, Policies, PolicyVersion, Registration, Replicas, Snapshots, TokenKey,
    TypeChecks, canary, token,
};

/// What a reconcile works towards.
pub(crate) struct Desired<'d> {
    pub(crate) policies: &'d Policies,
    pub(crate) freshness: Freshness,
    pub(crate) caches: &'d dyn Caches,
    pub(crate) type_checks: &'d TypeChecks,
    /// `None` unless there are audits.
    pub(crate) audits: Option<&'d Audits>,
    pub(crate) ledger: &'d LedgerStatus,
    pub(crate) snapshots: &'d Arc<Snapshots>,
    pub(crate) bundle: &'d CaBundle,
    pub(crate) bundle_as_of: Option<Instant>,
    pub(crate) key: &'d TokenKey,
    /// The namespace of a Doorward that is gone, whose configurations may be taken over.
    pub(crate) gone: Option<&'d str>,
}

/// What a leader remembers from one reconcile to the next. It begins anew with each term.
pub(crate) struct Leader {
    began: Instant,
    /// When its watch of the policies last broke off.
    interrupted: Option<Instant>,
    registration: Registration,
    metrics: Metrics,
    cluster: Option<(TargetCluster, Instant)>,
    others: Replicas,
    files: FileAgreement,
    /// The policies as they were last planned, by key. To plan one again compiles it again.
    planned: BTreeMap<String, Arc<PolicyVersion>>,
    pub(super) phases: [PhaseState; 2],
    snapshots: CurrentSnapshots,
    reachability: Reachability,
    access: Access,
    statuses: Statuses,
    log: Arc<ThrottledLogger>,
}

impl Leader {
    pub(crate) fn new(
        registration: &Registration,
        metrics: &Metrics,
        others: Replicas,
        began: Instant,
    ) -> Self {
        let phase = |phase| PhaseState::new(phase, registration.handover_delay);
        Self {
            began,
            interrupted: None,
            registration: registration.clone(),
            metrics: metrics.clone(),
            cluster: None,
            others,
            files: FileAgreement::default(),
            planned: BTreeMap::new(),
            phases: [Phase::Validate, Phase::Mutate].map(phase),
            snapshots: CurrentSnapshots::default(),
            reachability: Reachability::default(),
            access: Access::default(),
            statuses: Statuses::new(),
            log: Arc::default(),
        }
    }

    /// Returns when the next reconcile is due.
    pub(crate) async fn reconcile(&mut self, api: &impl Api, desired: &Desired<'_>) -> Duration {
        // An older copy may lack what another leader registered, and acting on it would undo that.
        if !desired.freshness.is_current_as_of(self.began) {
            return SOON;
        }
        // After a restore of etcd, an object that looks the same may have been written a moment ago.
        if self.interrupted != desired.freshness.interrupted {
            self.interrupted = desired.freshness.interrupted;
            self.phases.iter_mut().for_each(|it| it.forget(self.registration.handover_delay));
        }
        let (metrics, log) = (&self.metrics.clone(), &*Arc::clone(&self.log));
        let instance = &self.registration.instance.clone();
        let mut round = Round { api, instance, metrics, log, requeue_after: RESYNC };
        self.run(&mut round, desired).await;
        tracing::debug!(requeue_after = ?round.requeue_after, "reconciled");
        round.requeue_after
    }

    async fn run(&mut self, round: &mut Round<'_, impl Api>, desired: &Desired<'_>) -> Option<()> {
        let cluster = self.capabilities(round).await?;
        let mut stored = Configurations::claim(round, desired.gone).await?;
        self.refresh_replicas(round).await;
        let files = self.files.agreed(round, desired, &self.others).await;
        let policies = self.with_exceptions(round, desired.policies, &files);
        self.files.store(round, &files, &desired.policies.files, &stored).await;
        let untranslated = policies.clone();
        round
            .api
            .compile(move || untranslated.iter().for_each(|it| _ = it.active.phases()))
            .await?;

        self.snapshots
            .update(desired.snapshots, round.api.now())
            .inspect(|it| round.requeue_within(*it));
        let target = &self.registration.target;
        self.reachability.was_reached |= stored.with_entries().any(|it| it.was_reached_at(target));
        let has_moved = stored.with_entries().any(Configuration::was_ever_reached);
        let paths = stored.with_entries().flat_map(Configuration::paths);
        let (now, canary) = (round.api.timestamp(), stored.canary_phase());
        let writer = Writer {
            registration: &self.registration,
            bundle: &self.bundle(round, desired, &stored),
            key: desired.key,
            issued: token::issue_time(paths.filter_map(|it| token::split(it).1).max(), now),
            now,
            canary,
            was_reached: self.reachability.was_reached,
            has_conditions: cluster.filter == Filter::Conditions,
            has_ledger: *desired.ledger == Some(Ok(())),
        };
        let (loaded, others, switch) = (desired.policies, &self.others, &stored.switch);
        let ready_files = &self.files.ready(&stored);
        let context = Context {
            ready_files,
            policies: &policies,
            loaded,
            cluster: &cluster,
            others,
            switch,
            snapshots: &self.snapshots,
            writer,
        };
        let mut phases = BTreeMap::<_, Vec<_>>::new();
        for (state, read) in
            self.phases.iter_mut().zip([&mut stored.validating, &mut stored.mutating])
        {
            for (id, status) in state.reconcile(round, &context, &mut self.access, read).await {
                phases.entry(id.clone()).or_default().push(status);
            }
        }

        self.snapshots.record_written(round.api.now());
        let has_canary = stored.with_entries().any(|it| it.canary_bundle().is_some());
        let reach = self.probe(round, has_canary, has_moved).await;
        let statuses =
            self.report(round, desired, (&policies, &phases), ready_files, &cluster, &reach).await;
        self.files.report(round, &files, &statuses, ready_files, &stored).await;
        self.statuses = report::log(statuses, &self.statuses, &self.metrics);
        Some(())
    }

    /// The policies in force, each with the exceptions that have not expired.
    fn with_exceptions(
        &mut self,
        round: &mut Round<'_, impl Api>,
        loaded: &Policies,
        files: &[Arc<PolicyVersion>],
    ) -> Vec<Arc<PolicyVersion>> {
        let (exceptions, now) = (loaded.exceptions(), round.api.timestamp());
        if let Some(expiry) = exceptions.next_expiry(now) {
            round.requeue_within(expiry.duration_since(now).unsigned_abs());
        }
        let plan = |version: &Arc<PolicyVersion>| {
            let mut unexpired = exceptions.around(version);
            unexpired.retain(|it| !it.is_expired(now));
            let earlier = self
                .planned
                .get(&version.key)
                .filter(|it| Arc::ptr_eq(&it.active.policy, &version.active.policy));
            earlier.unwrap_or(version).with_exceptions(&unexpired)
        };
        let policies = Vec::from_iter(loaded.in_force_with(files).iter().map(plan));
        self.planned = policies.iter().map(|it| (it.key.clone(), Arc::clone(it))).collect();
        policies
    }

    /// Until this term has read the CA, the registered one stands: a rotation may have been missed.
    fn bundle(
        &self,
        round: &mut Round<'_, impl Api>,
        desired: &Desired<'_>,
        stored: &Configurations,
    ) -> CaBundle {
        let registered = CaBundle::common(stored.with_entries().flat_map(Configuration::bundles));
        let is_in_doubt =
            |it: &CaBundle| it != desired.bundle && desired.bundle_as_of < Some(self.began);
        let registered = registered.filter(is_in_doubt).inspect(|_| round.requeue_within(SOON));
        registered.unwrap_or_else(|| desired.bundle.clone())
    }

    /// The last that could be read serves while they cannot be.
    async fn capabilities(&mut self, round: &mut Round<'_, impl Api>) -> Option<TargetCluster> {
        let drops_conditions = self.phases.iter().any(|it| it.webhooks.drops_conditions);
        let is_current = self.cluster.as_ref().is_some_and(|(cluster, since)| {
            round.api.now() - *since < RESYNC
                && !(drops_conditions && cluster.filter == Filter::Conditions)
        });
        if !is_current {
            let read = round.api.capabilities(round.instance, drops_conditions).await;
            if let Some(cluster) = round.check(read) {
                let is_old = |cluster: &TargetCluster| cluster.filter != Filter::Conditions;
                if is_old(&cluster) && !self.cluster.iter().any(|(earlier, _)| is_old(earlier)) {
                    tracing::warn!("some protections are weaker: {WEAKER_PROTECTIONS}");
                }
                self.cluster = Some((cluster, round.api.now()));
            }
        }
        Some(self.cluster.as_ref()?.0.clone())
    }

    async fn refresh_replicas(&mut self, round: &mut Round<'_, impl Api>) {
        let listed = self.others.refresh(round.api, round.instance).await;
        round.check(listed);
        for name in self.others.expired() {
            let deleted =
                round.api.delete(&format!("{}/{name}", leases(&round.instance.namespace))).await;
            round.check(deleted);
        }
    }

    async fn probe(
        &mut self,
        round: &mut Round<'_, impl Api>,
        has_canary: bool,
        has_moved: bool,
    ) -> Reach {
        let (sent, was_reached) = (round.api.now(), self.reachability.was_reached);
        if has_canary && self.reachability.is_due(sent) {
            let target = &self.registration.target;
            let result = canary::send(round.api, round.instance, &canary::label_for(target)).await;
            let probe = Probe::of(result, round.api.now() - sent);
            self.reachability.record(probe, target, round.api.now());
        }
        let reach = self.reachability.reach(has_canary, has_moved);
        self.metrics.unreachable.set(matches!(reach, Reach::Unreachable(_)).into());
        let warn = |what, problem: &str| round.log.warn(what, &std::io::Error::other(problem));
        match &reach {
            _ if !has_canary => {}
            Reach::Reached if was_reached => {}
            Reach::Reached => {
                tracing::info!("probation is over: a call from the API server has arrived");
                round.requeue_within(Duration::ZERO);
            }
            Reach::Probation(problem) => {
                warn("on probation", problem);
                round.requeue_within(SOON);
            }
            Reach::Doubtful => round.requeue_within(SOON),
            Reach::Unreachable(problem) => {
                warn("the API server cannot reach Doorward", problem);
                round.requeue_within(RETRY);
            }
        }
        reach
    }

    /// A policy of which too little is known keeps the status that it has.
    async fn report(
        &mut self,
        round: &mut Round<'_, impl Api>,
        desired: &Desired<'_>,
        (policies, phases): (&[Arc<PolicyVersion>], &BTreeMap<PolicyId, Vec<PhaseStatus>>),
        ready_files: &BTreeSet<String>,
        cluster: &TargetCluster,
        reach: &Reach,
    ) -> Statuses {
        let mut statuses = Statuses::new();
        let is_serializable =
            |it: &&Arc<PolicyVersion>| it.active.policy.serializable_lookups().next().is_some();
        let ordered =
            Vec::from_iter(policies.iter().filter(is_serializable).map(|it| it.active.bound()));
        for version in policies {
            let (id, policy) = (version.id(), &version.active.policy);
            let object = desired.policies.objects.get(&*id.name).filter(|it| it.id == *id);
            let was_enforced = match object {
                Some(object) => object.is_reported_enforced(),
                None => ready_files.contains(&version.key),
            };
            let phases = phases.get(id).map_or(&[][..], Vec::as_slice);
            let mut status = Status::of(phases, policy, cluster, reach, was_enforced);
            let edit = match object {
                Some(object) => object.held.as_ref().map(|it| it.active.bound()),
                None => desired.policies.files.held_edit(version).cloned(),
            };
            let is_called = phases.iter().any(|it| it.in_webhook.is_some());
            if let Some(known) = status.as_mut().filter(|_| is_called || edit.is_some()) {
                let latest = edit.clone().unwrap_or_else(|| version.active.bound());
                known.lookups = self.access.check(round, latest, desired.caches).await;
                if is_serializable(&version) {
                    let bound = version.active.bound();
                    let (resources, old_replica) =
                        (&self.access.resources(&bound), self.others.without_ledger());
                    let around = serializable::Surroundings {
                        policies: &ordered,
                        resources,
                        ledger: desired.ledger,
                        old_replica,
                        cluster,
                    };
                    known.add_serializable(serializable::of(&bound, &around), policy);
                }
                status = status.filter(|it| it.lookups.is_some());
            }
            if let Some(object) = object {
                status = status.and_then(|it| it.of_object(object, desired.type_checks));
            }
            if edit.is_some() {
                status = status.map(|it| it.holding_an_edit(version));
            }
            statuses.insert(id.clone(), status);
        }
        let (others, now) = (&self.others, round.api.timestamp());
        report::write(
            round,
            desired,
            &Surroundings { in_force: policies, statuses: &statuses, others, now },
        )
        .await;
        statuses
    }
}
