//! One reconcile: reads what is stored, asks the pure modules what to write, and writes it.
//!
//! Within a phase the order is to place, to register, and then to remove what has moved. So a reconcile
//! that is cut short leaves no policy unenforced.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_kube::RequestError;
use doorward_plan::{Filter, PolicyId, PolicyPhase, TargetCluster, WEAKER_PROTECTIONS, entries};
use doorward_telemetry::ThrottledLogger;
use doorward_x509::CaBundle;

use super::access::Access;
use super::installer::Installer;
use super::webhooks::Webhooks;
use super::{Reconciler, Result, report};
use crate::Policies;
use crate::capabilities::{capabilities, rules_filter};
use crate::placement::{Actual, Placement, Stored};
use crate::registration::{Configuration, ConfigurationId};
use crate::status::{Condition, Paused, PhaseStatus, Status, Statuses};

/// The time between reconciles when nothing is happening. It bounds how long drift lasts.
pub(super) const RESYNC: Duration = Duration::from_secs(10);

/// The time between reconciles while something is awaited.
const SOON: Duration = Duration::from_millis(500);

/// What a leader remembers from one reconcile to the next.
pub(super) struct State<'r> {
    reconciler: &'r Reconciler,
    mutating: Placement,
    validating: Placement,
    webhooks: Webhooks<'r>,
    has_warned_of_old_cluster: bool,
    access: Access,
    statuses: Statuses,
    log: ThrottledLogger,
}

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
            webhooks: Webhooks::new(reconciler),
            has_warned_of_old_cluster: false,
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
        if self.webhooks.drops_conditions {
            cluster.filter = rules_filter(client).await?;
        }
        if cluster.filter != Filter::Conditions && !self.has_warned_of_old_cluster {
            tracing::warn!("some protections are weaker: {WEAKER_PROTECTIONS}");
            self.has_warned_of_old_cluster = true;
        }
        translate(policies).await;
        let webhooks = &self.webhooks;
        let mut mutating = webhooks.read_or_create(ConfigurationId::Entries(Phase::Mutate)).await?;
        let validating = webhooks.read_or_create(ConfigurationId::Entries(Phase::Validate)).await?;
        let mut switch = webhooks.read_or_create(ConfigurationId::Switch).await?;
        webhooks.update(&mut switch, Configuration::label_as_switch).await?;
        let was_reached =
            [&mutating, &validating].iter().any(|it| it.was_reached_at(&registration.target));
        let probation =
            if was_reached { None } else { webhooks.probe(&mut mutating, bundle).await? };

        let (phases, is_moving) = (BTreeMap::new(), probation.is_some());
        let mut context =
            Context { policies, bundle, cluster, switch, probation, phases, is_moving };
        self.converge_phase(Phase::Validate, validating, &mut context).await?;
        self.converge_phase(Phase::Mutate, mutating, &mut context).await?;
        Ok((self.statuses(&context).await, if context.is_moving { SOON } else { RESYNC }))
    }

    async fn converge_phase(
        &mut self,
        phase: Phase,
        mut configuration: Configuration,
        context: &mut Context<'_>,
    ) -> Result<()> {
        let Context { policies, bundle, cluster, switch, probation, phases, .. } = context;
        let all = policies.in_force.iter().flat_map(|policy| policy.phases());
        let all: Vec<&PolicyPhase> = all.filter(|it| it.phase == phase).collect();
        let mut desired =
            Vec::from_iter(all.iter().map(|it| (&it.member.id, it.location(cluster))));
        let (client, version) = (&self.reconciler.client, cluster.policy_version(phase));
        let installer = version.map(|version| Installer { client, phase, version });
        let placement =
            if phase == Phase::Mutate { &mut self.mutating } else { &mut self.validating };

        placement.observe_entries(&configuration, Instant::now());
        let stored = match &installer {
            Some(it) => it.place(placement, &mut desired, &cluster.namespace, switch).await?,
            None => Stored::default(),
        };
        let now = Instant::now();
        let actual = placement.resolve(&desired, switch.is_paused(), now);

        let called =
            all.iter().zip(&actual).filter(|(_, (id, it))| placement.needs_entry(id, it, now));
        let entries = entries(called.map(|(policy, _)| *policy), phase, cluster);
        self.webhooks.register(&mut configuration, entries, bundle, probation.is_some()).await?;

        placement.observe_entries(&configuration, Instant::now());
        let (removals, is_moving) = placement.removals(&actual, &stored, Instant::now());
        if let Some(installer) = &installer {
            for name in removals {
                installer.remove(name).await?;
                tracing::info!(name, "removed an admission policy");
            }
        }

        let paused = Paused { switch: switch.is_paused(), entries: configuration.is_paused() };
        for (id, actual) in actual {
            let status = PhaseStatus::new(phase, actual, paused, probation.as_deref());
            phases.entry(id).or_default().push(status);
        }
        context.is_moving |= is_moving;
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
                let check = self.access.check(&self.reconciler.client, policy.bound(), policies);
                let unknown =
                    |error: RequestError| Condition::unknown("CheckFailed", error.to_string());
                status.lookups = Some(check.await.unwrap_or_else(unknown));
            }
            statuses.insert(policy.member.id.clone(), status);
        }
        statuses
    }
}

/// Compiles the policies' expressions for the API server, away from the threads that serve sockets.
async fn translate(policies: &Arc<Policies>) {
    let policies = Arc::clone(policies);
    let translate = move || policies.in_force.iter().for_each(|policy| _ = policy.phases());
    drop(tokio::task::spawn_blocking(|| doorward_cel::with_compiler_stack(translate)).await);
}
