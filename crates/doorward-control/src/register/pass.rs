//! One pass over the cluster, and what a leader remembers from one to the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use doorward_core::Phase;
use doorward_plan::{
    self as plan, CANARY_PATH, Entry, Filter, PolicyId, PolicyPhase, TargetCluster,
    WEAKER_PROTECTIONS,
};
use serde_json::Value;

use super::access::Access;
use super::installer::Installer;
use super::placement::{Place, Placement};
use super::report::{Reporter, Standings};
use super::status::{Aspect, Outcome, Standing};
use super::{Configuration, Registrar, Registration, Which, probation, survey};
use crate::api::{ApiError, items};
use crate::certificates::CaBundle;
use crate::home::Complaints;
use crate::policies::Loaded;

/// The time between passes when nothing is happening. It bounds how long drift lasts.
pub(super) const RESYNC: Duration = Duration::from_secs(10);

/// The time between passes while something is awaited.
const SOON: Duration = Duration::from_millis(500);

/// One replica's time as the leader.
pub(super) struct Term<'r> {
    registrar: &'r Registrar,
    mutating: Placement,
    validating: Placement,
    /// Conditions that this API server does not accept, such as an older one.
    refused_conditions: BTreeSet<String>,
    /// Whether the API server was seen to drop `matchConditions`, their feature gate being off.
    drops_conditions: bool,
    has_warned_of_age: bool,
    access: Access,
    reporter: Reporter,
    complaints: Complaints,
}

/// What is the same for both phases of a pass.
struct Context<'c> {
    cluster: TargetCluster,
    bundle: &'c CaBundle,
    switch: Configuration,
    /// Why nothing may depend on the webhook yet.
    probation: Option<String>,
}

impl<'r> Term<'r> {
    pub(super) fn new(registrar: &'r Registrar) -> Self {
        let delay = registrar.registration.handover_delay;
        Self {
            registrar,
            mutating: Placement::new(delay),
            validating: Placement::new(delay),
            refused_conditions: BTreeSet::new(),
            drops_conditions: false,
            has_warned_of_age: false,
            access: Access::new(),
            reporter: Reporter::default(),
            complaints: Complaints::default(),
        }
    }

    /// Makes a pass, and says when the next is due.
    pub(super) async fn pass(&mut self, loaded: &Arc<Loaded>, bundle: &CaBundle) -> Duration {
        let Registrar { api, metrics, .. } = self.registrar;
        let (standings, rest) = match self.converge(loaded, bundle).await {
            Ok(outcome) => outcome,
            Err(error) if error.is_conflict() => return SOON,
            Err(error) => {
                metrics.registration_failures.inc();
                self.complaints.warn("cannot bring the registration up to date", &error);
                let standing =
                    Standing::idle(Aspect::unknown("RegistrationFailed", error.to_string()));
                let all = loaded.in_force.iter().map(|it| (it.member.id.clone(), standing.clone()));
                (all.collect(), 4 * SOON)
            }
        };
        if let Err(error) = self.reporter.report(api, loaded, standings, metrics).await {
            metrics.registration_failures.inc();
            self.complaints.warn("cannot write a policy's status", &error);
        }
        rest
    }

    async fn converge(
        &mut self,
        loaded: &Arc<Loaded>,
        bundle: &CaBundle,
    ) -> Result<(Standings, Duration), ApiError> {
        let api = &self.registrar.api;
        let read = |which| Configuration::read_or_create(api, which);
        let cluster = self.survey().await?;
        translate(loaded).await;
        let mut mutating = read(Which::Entries(Phase::Mutate)).await?;
        let validating = read(Which::Entries(Phase::Validate)).await?;
        let mut switch = read(Which::Switch).await?;
        switch.update(api, switch.as_switch()).await?;
        let target = &self.registrar.registration.target;
        let is_proven = mutating.has_proof(target) || validating.has_proof(target);
        let probation = if is_proven { None } else { self.probe(&mut mutating, bundle).await? };

        let context = Context { cluster, bundle, switch, probation };
        let mut outcomes = BTreeMap::<PolicyId, Vec<Outcome>>::new();
        for (phase, configuration) in [(Phase::Validate, validating), (Phase::Mutate, mutating)] {
            for (id, outcome) in self.converge_phase(phase, configuration, loaded, &context).await?
            {
                outcomes.entry(id).or_default().push(outcome);
            }
        }
        let is_waiting =
            context.probation.is_some() || self.mutating.is_moving() || self.validating.is_moving();
        let standings = self.standings(loaded, &outcomes, &context.cluster).await?;
        Ok((standings, if is_waiting { SOON } else { RESYNC }))
    }

    async fn survey(&mut self) -> Result<TargetCluster, ApiError> {
        let Registrar { api, registration, .. } = self.registrar;
        let mut cluster = survey(&api.0, &registration.namespace).await?;
        if self.drops_conditions {
            cluster.filter = survey::by_rules(api).await?;
        }
        if cluster.filter != Filter::Conditions
            && !std::mem::replace(&mut self.has_warned_of_age, true)
        {
            tracing::warn!("some protections are weaker: {WEAKER_PROTECTIONS}");
        }
        Ok(cluster)
    }

    /// Registers the canary and calls it. The result is why probation goes on, if it does.
    async fn probe(
        &self,
        mutating: &mut Configuration,
        bundle: &CaBundle,
    ) -> Result<Option<String>, ApiError> {
        let Registrar { api, registration: Registration { target, namespace, .. }, .. } =
            self.registrar;
        if mutating.is_paused() {
            return Ok(Some(Aspect::paused().message));
        }
        let has_moved = mutating.has_any_proof();
        let canary = probation::canary(target.client_config(CANARY_PATH, bundle), namespace);
        mutating.update(api, mutating.with_canary(canary)).await?;
        let Err(cause) = probation::prove(api, namespace, target).await else {
            mutating.update(api, mutating.clone().with_proof(target)).await?;
            tracing::info!("probation is over: a call from the API server has arrived");
            return Ok(None);
        };
        let state = if has_moved {
            "the entries still call the earlier address"
        } else {
            "nothing is enforced by webhook"
        };
        let problem = format!("{state}: {cause}. `doorward doctor --probe` can tell more");
        self.complaints.warn("on probation", &std::io::Error::other(problem.clone()));
        Ok(Some(problem))
    }

    fn placement(&mut self, phase: Phase) -> &mut Placement {
        if phase == Phase::Mutate { &mut self.mutating } else { &mut self.validating }
    }

    async fn converge_phase(
        &mut self,
        phase: Phase,
        mut configuration: Configuration,
        loaded: &Loaded,
        context: &Context<'_>,
    ) -> Result<Vec<(PolicyId, Outcome)>, ApiError> {
        let Context { cluster, switch, .. } = context;
        let parts = loaded.in_force.iter().flat_map(|policy| policy.phases());
        let parts: Vec<&PolicyPhase> = parts.filter(|part| part.phase == phase).collect();
        let installer = match cluster.policy_version(phase) {
            None => Err(String::new()),
            Some(version) => match Installer::list(&self.registrar.api, phase, version).await {
                Err(error) if error.is_forbidden() => {
                    Err(format!("Doorward may not place it: {}", error.message))
                }
                listed => Ok(listed?),
            },
        };
        let placement = self.placement(phase);
        placement.observe(&configuration);
        let places = placement.place(&parts, cluster, installer.as_ref(), switch).await?;
        let parts: Vec<(&PolicyPhase, Place)> = parts.into_iter().zip(places).collect();

        let called = parts.iter().filter(|(part, place)| placement.needs_entry(part, place));
        let entries = plan::entries(called.map(|(part, _)| *part), phase, cluster);
        if configuration.is_paused() {
            configuration.update(&self.registrar.api, configuration.with_webhooks(&[])).await?;
        } else if context.probation.is_none() {
            self.register(&mut configuration, entries, context.bundle).await?;
        }

        let placement = self.placement(phase);
        placement.observe(&configuration);
        if let Ok(installer) = &installer {
            placement.sweep(&parts, installer).await?;
        }
        let outcome = |(part, place): (&PolicyPhase, Place)| {
            let enforced = context.enforcement(&place, &configuration);
            (part.member.id.clone(), Outcome { phase, place, enforced })
        };
        Ok(parts.into_iter().map(outcome).collect())
    }

    /// One condition that the API server refuses must not keep the other policies from being registered.
    async fn register(
        &mut self,
        configuration: &mut Configuration,
        mut entries: Vec<Entry>,
        bundle: &CaBundle,
    ) -> Result<(), ApiError> {
        match self.write_entries(configuration, &mut entries, bundle).await {
            Err(error) if error.is_invalid() => {
                self.find_refused_conditions(configuration, &entries, bundle).await?;
                self.write_entries(configuration, &mut entries, bundle).await?;
            }
            written => written?,
        }
        let stored = configuration.webhooks().iter().map(|it| items(it, "/matchConditions").len());
        self.drops_conditions |= entries.iter().zip(stored).any(|(it, n)| it.conditions.len() > n);
        Ok(())
    }

    async fn write_entries(
        &self,
        configuration: &mut Configuration,
        entries: &mut [Entry],
        bundle: &CaBundle,
    ) -> Result<(), ApiError> {
        let Registrar { api, registration, .. } = self.registrar;
        for entry in &mut *entries {
            entry.drop_conditions(|condition| self.refused_conditions.contains(condition));
        }
        let webhooks: Vec<Value> = entries.iter().map(|it| self.webhook(it, bundle)).collect();
        let next = configuration.with_webhooks(&webhooks).with_proof(&registration.target);
        configuration.update(api, next).await
    }

    async fn find_refused_conditions(
        &mut self,
        configuration: &Configuration,
        entries: &[Entry],
        bundle: &CaBundle,
    ) -> Result<(), ApiError> {
        for entry in entries {
            for condition in &entry.conditions {
                let mut alone = entry.clone();
                alone.conditions = vec![condition.clone()];
                if !configuration.accepts(&self.registrar.api, self.webhook(&alone, bundle)).await?
                {
                    let (entry, name) = (&entry.name, &condition.name);
                    tracing::warn!(
                        entry,
                        name,
                        "the API server refuses a condition, so the webhook decides it"
                    );
                    self.refused_conditions.insert(condition.expression.clone());
                }
            }
        }
        Ok(())
    }

    fn webhook(&self, entry: &Entry, bundle: &CaBundle) -> Value {
        let target = &self.registrar.registration.target;
        entry.to_webhook(target.client_config(&entry.route.to_string(), bundle))
    }

    async fn standings(
        &mut self,
        loaded: &Loaded,
        outcomes: &BTreeMap<PolicyId, Vec<Outcome>>,
        cluster: &TargetCluster,
    ) -> Result<Standings, ApiError> {
        let Registrar { api, connection, .. } = self.registrar;
        self.access.forget_problems(&loaded.view);
        let mut standings = Standings::new();
        for policy in &loaded.in_force {
            let outcomes = outcomes.get(&policy.member.id).map_or(&[][..], Vec::as_slice);
            let mut standing = Standing::of(outcomes, policy.policy.placement, cluster);
            if outcomes.iter().any(|outcome| matches!(outcome.place, Place::Webhook(_))) {
                let lookups =
                    self.access.check(policy.bound(), api, connection, &loaded.view).await;
                let unknown = |error: ApiError| Aspect::unknown("CheckFailed", error.to_string());
                standing.lookups = Some(lookups.unwrap_or_else(unknown));
            }
            standings.insert(policy.member.id.clone(), standing);
        }
        Ok(standings)
    }
}

impl Context<'_> {
    fn enforcement(&self, place: &Place, configuration: &Configuration) -> Aspect {
        match (place, &self.probation) {
            (Place::ApiServer { .. }, _) if self.switch.is_paused() => Aspect::paused(),
            (Place::ApiServer { is_fresh: true }, _) => Aspect::no(
                "Pending",
                "it is written, and the API servers are given time to load it",
            ),
            (Place::ApiServer { .. }, _) => Aspect::yes("Placed", "the API server runs it"),
            _ if configuration.is_paused() => Aspect::paused(),
            (_, Some(problem)) => Aspect::no("Probation", problem),
            (_, None) => Aspect::yes("Registered", "the API server calls Doorward for it"),
        }
    }
}

/// Compiles the policies' expressions for the API server, away from the threads that serve sockets.
async fn translate(loaded: &Arc<Loaded>) {
    let loaded = Arc::clone(loaded);
    let translate = move || loaded.in_force.iter().for_each(|policy| _ = policy.phases());
    drop(tokio::task::spawn_blocking(|| doorward_cel::with_compiler_stack(translate)).await);
}
