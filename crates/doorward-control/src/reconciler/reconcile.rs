//! One reconcile: reads what is stored, asks the pure modules what to write, and writes it.
//!
//! Within a phase the order is to place, to register, and then to remove what has moved. So a reconcile
//! that is cut short leaves no policy unenforced.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_kube::{Mode, RequestError};
use doorward_plan::{
    Entry, Filter, Location, PolicyId, PolicyPhase, TargetCluster, WEAKER_PROTECTIONS, entries,
};
use doorward_telemetry::ThrottledLogger;
use doorward_x509::CaBundle;
use jiff::Timestamp;

use super::access::Access;
use super::installer::Installer;
use super::{Reconciler, probation, report};
use crate::Policies;
use crate::capabilities::{by_rules, capabilities};
use crate::json::items;
use crate::placement::{Actual, Desired, Placement, Stored};
use crate::registration::{Configuration, Which};
use crate::status::{Condition, Paused, PhaseStatus, Status, Statuses};

type Result<T> = std::result::Result<T, RequestError>;

/// The time between reconciles when nothing is happening. It bounds how long drift lasts.
pub(super) const RESYNC: Duration = Duration::from_secs(10);

/// The time between reconciles while something is awaited.
const SOON: Duration = Duration::from_millis(500);

/// What a leader remembers from one reconcile to the next.
pub(super) struct State<'r> {
    reconciler: &'r Reconciler,
    mutating: Placement,
    validating: Placement,
    /// Conditions that this API server does not accept, perhaps because it is an older one.
    refused_conditions: BTreeSet<String>,
    /// Whether the API server was seen to drop `matchConditions`, their feature gate being off.
    drops_conditions: bool,
    has_warned_of_age: bool,
    access: Access,
    statuses: Statuses,
    log: ThrottledLogger,
}

/// What the phases of one reconcile share.
struct Context<'c> {
    policies: &'c Policies,
    bundle: &'c CaBundle,
    cluster: TargetCluster,
    switch: Configuration,
    /// Why nothing may depend on the webhook yet.
    probation: Option<String>,
    phases: BTreeMap<&'c PolicyId, Vec<PhaseStatus>>,
    is_moving: bool,
}

impl<'r> State<'r> {
    pub(super) fn new(reconciler: &'r Reconciler) -> Self {
        Self {
            reconciler,
            mutating: Placement::new(reconciler.registration.handover_delay),
            validating: Placement::new(reconciler.registration.handover_delay),
            refused_conditions: BTreeSet::new(),
            drops_conditions: false,
            has_warned_of_age: false,
            access: Access::new(),
            statuses: Statuses::new(),
            log: ThrottledLogger::default(),
        }
    }

    /// Returns when the next reconcile is due.
    pub(super) async fn reconcile(
        &mut self,
        policies: &Arc<Policies>,
        bundle: &CaBundle,
    ) -> Duration {
        let Reconciler { client, metrics, .. } = self.reconciler;
        let (statuses, requeue_after) = match self.converge(policies, bundle).await {
            Ok(converged) => converged,
            Err(error) if error.cause.is(&[409]) => return SOON,
            Err(error) => {
                metrics.failures.inc();
                self.log.warn("cannot bring the registration up to date", &error);
                let status =
                    Status::idle(Condition::unknown("RegistrationFailed", error.to_string()));
                let all = policies.in_force.iter().map(|it| (it.member.id.clone(), status.clone()));
                (all.collect(), 4 * SOON)
            }
        };
        report::log(&statuses, &self.statuses, metrics);
        self.statuses = statuses;
        if let Err(error) = report::write(client, policies, &self.statuses).await {
            metrics.failures.inc();
            self.log.warn("cannot write a policy's status", &error);
        }
        tracing::debug!(?requeue_after, "reconciled");
        requeue_after
    }

    async fn converge(
        &mut self,
        policies: &Arc<Policies>,
        bundle: &CaBundle,
    ) -> Result<(Statuses, Duration)> {
        let Reconciler { client, registration, .. } = self.reconciler;
        let mut cluster = capabilities(client, &registration.namespace).await?;
        if self.drops_conditions {
            cluster.filter = by_rules(client).await?;
        }
        if cluster.filter != Filter::Conditions && !self.has_warned_of_age {
            tracing::warn!("some protections are weaker: {WEAKER_PROTECTIONS}");
            self.has_warned_of_age = true;
        }
        translate(policies).await;
        let mut mutating = self.read_or_create(Which::Entries(Phase::Mutate)).await?;
        let validating = self.read_or_create(Which::Entries(Phase::Validate)).await?;
        let mut switch = self.read_or_create(Which::Switch).await?;
        self.update(&mut switch, Configuration::label_as_switch).await?;
        let is_proven =
            [&mutating, &validating].iter().any(|it| it.has_proof(&registration.target));
        let probation = if is_proven { None } else { self.probe(&mut mutating, bundle).await? };

        let (phases, is_moving) = (BTreeMap::new(), probation.is_some());
        let mut context =
            Context { policies, bundle, cluster, switch, probation, phases, is_moving };
        self.converge_phase(Phase::Validate, validating, &mut context).await?;
        self.converge_phase(Phase::Mutate, mutating, &mut context).await?;
        Ok((self.statuses(&context).await, if context.is_moving { SOON } else { RESYNC }))
    }

    /// Registers the canary and calls it. The result is why probation goes on, if it does.
    async fn probe(
        &self,
        mutating: &mut Configuration,
        bundle: &CaBundle,
    ) -> Result<Option<String>> {
        let Reconciler { client, registration, .. } = self.reconciler;
        if mutating.is_paused() {
            return Ok(Some(Condition::paused().message));
        }
        let state = match mutating.has_any_proof() {
            true => "the entries still call the earlier address",
            false => "nothing is enforced by webhook",
        };
        self.update(mutating, |it| registration.add_canary(it, bundle)).await?;
        let Err(cause) =
            probation::prove(client, &registration.namespace, &registration.target).await
        else {
            self.update(mutating, |it| registration.end_probation(it, Timestamp::now())).await?;
            tracing::info!("probation is over: a call from the API server has arrived");
            return Ok(None);
        };
        let problem = format!("{state}: {cause}. `doorward doctor --probe` can tell more");
        self.log.warn("on probation", &std::io::Error::other(problem.clone()));
        Ok(Some(problem))
    }

    fn placement(&mut self, phase: Phase) -> &mut Placement {
        if phase == Phase::Mutate { &mut self.mutating } else { &mut self.validating }
    }

    async fn converge_phase(
        &mut self,
        phase: Phase,
        mut configuration: Configuration,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let Context { policies, cluster, switch, .. } = &*context;
        let all = policies.in_force.iter().flat_map(|policy| policy.phases());
        let policies: Vec<&PolicyPhase> = all.filter(|it| it.phase == phase).collect();
        let mut desired: Vec<_> =
            policies.iter().map(|it| (&it.member.id, it.location(cluster))).collect();
        let client = &self.reconciler.client;
        let installer =
            cluster.policy_version(phase).map(|version| Installer { client, phase, version });

        let placement = self.placement(phase);
        placement.observe_entries(&configuration, Instant::now());
        let stored = match &installer {
            Some(installer) => place(placement, installer, &mut desired, cluster, switch).await?,
            None => Stored::default(),
        };
        let actual = placement.resolve(&desired, switch.is_paused(), Instant::now());

        let needs_entry =
            actual.iter().map(|(id, it)| placement.needs_entry(id, it, Instant::now()));
        let called =
            policies.iter().zip(needs_entry).filter_map(|(it, needs)| needs.then_some(*it));
        let entries = entries(called, phase, cluster);
        self.register(&mut configuration, entries, context).await?;

        let placement = self.placement(phase);
        placement.observe_entries(&configuration, Instant::now());
        let (removals, is_moving) = placement.removals(&actual, &stored, Instant::now());
        for (name, installer) in removals.into_iter().zip(installer.iter().cycle()) {
            installer.remove(name).await?;
            tracing::info!(name, "removed an admission policy");
        }

        let paused = Paused { switch: switch.is_paused(), entries: configuration.is_paused() };
        for (id, actual) in actual {
            let status = PhaseStatus::new(phase, actual, paused, context.probation.as_deref());
            context.phases.entry(id).or_default().push(status);
        }
        context.is_moving |= is_moving;
        Ok(())
    }

    /// One condition that the API server refuses must not keep the other policies from being registered.
    async fn register(
        &mut self,
        stored: &mut Configuration,
        mut entries: Vec<Entry>,
        context: &Context<'_>,
    ) -> Result<()> {
        let is_registering = context.probation.is_none() && !stored.is_paused();
        match self.write_entries(stored, &mut entries, context).await {
            Err(error) if is_registering && error.cause.is(&[400, 422]) => {
                self.find_refused_conditions(stored, &entries, context.bundle).await?;
                self.write_entries(stored, &mut entries, context).await?;
            }
            written => written?,
        }
        let kept = stored.webhooks().iter().map(|it| items(it, "/matchConditions").len());
        let has_lost_some = entries.iter().zip(kept).any(|(it, kept)| it.conditions.len() > kept);
        self.drops_conditions |= is_registering && has_lost_some;
        Ok(())
    }

    async fn write_entries(
        &self,
        stored: &mut Configuration,
        entries: &mut [Entry],
        context: &Context<'_>,
    ) -> Result<()> {
        for entry in &mut *entries {
            entry.drop_conditions(|condition| self.refused_conditions.contains(condition));
        }
        let (registration, on_probation) =
            (&self.reconciler.registration, context.probation.is_some());
        let write = |it: &_| {
            registration.set_entries(it, entries, context.bundle, on_probation, Timestamp::now())
        };
        self.update(stored, write).await
    }

    async fn find_refused_conditions(
        &mut self,
        stored: &Configuration,
        entries: &[Entry],
        bundle: &CaBundle,
    ) -> Result<()> {
        let Reconciler { client, registration, .. } = self.reconciler;
        for entry in entries {
            for condition in &entry.conditions {
                let mut alone = entry.clone();
                alone.conditions = vec![condition.clone()];
                let trial = stored.with_webhooks(&[registration.webhook(&alone, bundle)]);
                match client.write(&stored.which.collection(), &trial.object, Mode::DryRun).await {
                    Err(error) if error.cause.is(&[400, 422]) => {
                        let (entry, name) = (&entry.name, &condition.name);
                        tracing::warn!(
                            entry,
                            name,
                            "the API server refuses a condition, so the webhook decides it"
                        );
                        self.refused_conditions.insert(condition.expression.clone());
                    }
                    result => drop(result?),
                }
            }
        }
        Ok(())
    }

    async fn statuses(&mut self, context: &Context<'_>) -> Statuses {
        let Context { policies, cluster, .. } = context;
        self.access.forget_problems(policies);
        let mut statuses = Statuses::new();
        for policy in &policies.in_force {
            let phases = context.phases.get(&policy.member.id).map_or(&[][..], Vec::as_slice);
            let mut status = Status::of(phases, policy.policy.placement, cluster);
            if phases.iter().any(|phase| matches!(phase.actual, Actual::Webhook(_))) {
                let lookups =
                    self.access.check(&self.reconciler.client, policy.bound(), policies).await;
                let unknown =
                    |error: RequestError| Condition::unknown("CheckFailed", error.to_string());
                status.lookups = Some(lookups.unwrap_or_else(unknown));
            }
            statuses.insert(policy.member.id.clone(), status);
        }
        statuses
    }

    /// Under the chart, creating is forbidden, so that nothing comes back after an uninstall.
    async fn read_or_create(&self, which: Which) -> Result<Configuration> {
        let (client, collection) = (&self.reconciler.client, which.collection());
        let object = match client.get_opt(&format!("{collection}/{}", which.name())).await? {
            Some(object) => object,
            None => {
                client.write(&collection, &Configuration::empty(which).object, Mode::Store).await?
            }
        };
        Ok(Configuration { which, object })
    }

    /// Makes the write that `decide` asks for, if it asks for one.
    async fn update(
        &self,
        stored: &mut Configuration,
        decide: impl FnOnce(&Configuration) -> Option<Configuration>,
    ) -> Result<()> {
        let Some(Configuration { which, object }) = decide(stored) else { return Ok(()) };
        stored.object =
            self.reconciler.client.write(&which.collection(), &object, Mode::Store).await?;
        let (kind, name, entries) = (which.kind(), which.name(), stored.webhooks().len());
        tracing::info!(kind, name, entries, "updated the registration");
        Ok(())
    }
}

/// Installs the policies that can run in the API server, and returns what was stored before.
async fn place(
    placement: &mut Placement,
    installer: &Installer<'_>,
    desired: &mut [Desired<'_>],
    cluster: &TargetCluster,
    switch: &Configuration,
) -> Result<Stored> {
    let stored = match installer.list().await {
        Err(error) if error.cause.is(&[403]) => {
            let reason = format!("Doorward may not place it: {}", error.cause.message());
            for (_, location) in
                desired.iter_mut().filter(|it| matches!(it.1, Location::ApiServer(_)))
            {
                *location = Location::Webhook(reason.clone());
            }
            return Ok(Stored::default());
        }
        listed => listed?,
    };
    let owner = switch.as_owner();
    placement.observe_stored(&stored, Instant::now());
    if placement.needs_canary(desired) {
        let answer = installer.try_canary(&stored, &cluster.namespace, &owner).await?;
        placement.record_canary(answer, Instant::now());
    }
    for (placed, write) in placement.writes(desired, &stored, &owner) {
        placement.record_write(placed, installer.write(&write).await?, Instant::now());
    }
    Ok(stored)
}

/// Compiles the policies' expressions for the API server, away from the threads that serve sockets.
async fn translate(policies: &Arc<Policies>) {
    let policies = Arc::clone(policies);
    let translate = move || policies.in_force.iter().for_each(|policy| _ = policy.phases());
    drop(tokio::task::spawn_blocking(|| doorward_cel::with_compiler_stack(translate)).await);
}
