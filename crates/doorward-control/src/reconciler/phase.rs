//! Brings one phase up to date.
//!
//! The order is to place, to register, and then to remove what has moved. So a reconcile that is cut
//! short leaves no policy unenforced.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::Phase;
use doorward_plan::{Location, PolicyId, TargetCluster};

use super::access::Access;
use super::configurations::Read;
use super::installer::Installer;
use super::round::{Round, SOON, lasting_problem};
use super::webhooks::{Request, Webhooks};
use crate::api::Api;
use crate::placement::{Assignment, CurrentSnapshots, Loading, Placement, Registered};
use crate::registration::{Configuration, Role, Writer};
use crate::status::{Called, PhaseStatus, Progress};
use crate::{Policies, PolicyVersion, Replicas};

/// What both phases are reconciled with.
pub(super) struct Context<'c> {
    pub(super) policies: &'c [Arc<PolicyVersion>],
    /// What the leader itself has.
    pub(super) loaded: &'c Policies,
    /// The keys of the versions from files that have been reported as ready.
    pub(super) ready_files: &'c BTreeSet<String>,
    pub(super) cluster: &'c TargetCluster,
    pub(super) others: &'c Replicas,
    pub(super) switch: &'c Read,
    pub(super) snapshots: &'c CurrentSnapshots,
    pub(super) writer: Writer<'c>,
}

impl Context<'_> {
    /// Why a policy must wait, unless every serving replica has it, the leader included.
    fn lacking(&self, it: &Assignment<'_>) -> Option<String> {
        match self.loaded.key_of(it.version) {
            Some(key) => self.others.lacking(&key),
            None => Some("the leader does not have it yet".to_owned()),
        }
    }
}

/// What a leader remembers of one phase.
pub(super) struct PhaseState {
    pub(super) phase: Phase,
    placement: Placement,
    /// `None` while the cluster does not serve the phase's admission policies.
    pub(super) installer: Option<Installer>,
    /// The names of the placed policies in the last list that worked.
    listed: BTreeSet<String>,
    pub(super) webhooks: Webhooks,
}

/// What has kept entries from being written in one reconcile.
#[derive(Default)]
struct Obstacles {
    /// By key, the new policies that get no entry until their permissions are known to be there.
    unpermitted: BTreeMap<String, Progress>,
    /// Why the configuration could not be written, if that is worth a status.
    problem: Option<String>,
}

impl PhaseState {
    pub(super) fn new(phase: Phase, delay: Duration) -> Self {
        let (placement, webhooks) = (Placement::new(delay), Webhooks::new(phase));
        Self { phase, placement, installer: None, listed: BTreeSet::new(), webhooks }
    }

    /// Forgets what a restart of the API server, or a restore of etcd, may have made untrue.
    pub(super) fn forget(&mut self, delay: Duration) {
        self.placement = Placement::new(delay);
        self.installer.iter_mut().for_each(|it| it.support.check_again());
    }

    /// Returns the status of each policy that acts in the phase.
    pub(super) async fn reconcile<'c>(
        &mut self,
        round: &mut Round<'_, impl Api>,
        context: &Context<'c>,
        access: &mut Access,
        configuration: &mut Read,
    ) -> Vec<(&'c PolicyId, PhaseStatus)> {
        let Context { policies, cluster, switch, .. } = *context;
        let version = cluster.policy_version(self.phase);
        if self.installer.as_ref().map(Installer::version) != version {
            self.installer = version.map(|version| Installer::new(self.phase, version));
        }
        let listed = match &self.installer {
            Some(installer) => Some(installer.list(round.api, round.instance).await),
            None => None,
        };
        if let Some(Ok(listed)) = &listed {
            self.listed = listed.policies.keys().cloned().collect();
        }
        let mut all = Assignment::all(policies, self.phase, cluster, &self.listed);
        context.snapshots.fill(&mut all, configuration.found());
        self.drop_refused_snapshots(&mut all, round.api.now());
        let stored = match self.installer.as_mut().zip(listed) {
            Some((it, listed)) => {
                it.place(round, &mut self.placement, &mut all, listed, switch).await
            }
            None => None,
        };

        let obstacles = match configuration {
            Read::Found(stored) => self.register(round, context, access, &all, stored).await,
            Read::Missing(reason) => {
                self.placement.observe_entries(&all, &Registered::default(), round.api.now());
                Obstacles { problem: Some(reason.clone()), ..Obstacles::default() }
            }
            Read::Unknown => Obstacles::default(),
        };

        if let (Some(installer), Some(stored)) = (&self.installer, &stored) {
            for name in self.placement.removals(&all, stored, round.instance, round.api.now()) {
                let removed = installer.remove(round.api, name, stored).await;
                round
                    .check(removed)
                    .inspect(|()| tracing::info!(name, "removed an admission policy"));
            }
        }

        let now = round.api.now();
        self.drop_refused_snapshots(&mut all, now);
        self.placement.next_due(now).inspect(|due| round.requeue_within(*due));
        let mut foreign_terms =
            configuration.found().map(Configuration::foreign_terms).unwrap_or_default();
        let status = |it: Assignment<'c>| {
            let status = PhaseStatus {
                phase: self.phase,
                placed: self.placed(&it, switch, stored.is_some(), now),
                entry: self.entry(&it, context, configuration, &obstacles, now),
                foreign_terms: foreign_terms.remove(it.version.id()).unwrap_or_default(),
                in_webhook: called(&it, configuration.found()),
            };
            (it.version.id(), status)
        };
        all.into_iter().map(status).collect()
    }

    fn drop_refused_snapshots(&self, all: &mut [Assignment<'_>], now: Instant) {
        let Some(error) = self.webhooks.snapshots_refused(now) else { return };
        let has_snapshot = |it: &&mut Assignment<'_>| {
            matches!(it.location, Location::Precheck(_)) && it.phase.needs_snapshot()
        };
        all.iter_mut().filter(has_snapshot).for_each(|it| it.drop_snapshot(error.clone()));
    }

    async fn register(
        &mut self,
        round: &mut Round<'_, impl Api>,
        context @ Context { cluster, writer, .. }: &Context<'_>,
        access: &mut Access,
        all: &[Assignment<'_>],
        stored: &mut Configuration,
    ) -> Obstacles {
        let (before, mut unpermitted) = (&Registered::of(stored), BTreeMap::new());
        for it in all.iter().filter(|it| before.is_new(it)) {
            let progress = access.before_registering(round, &it.version.active.bound()).await;
            unpermitted.extend(progress.map(|why| (it.version.key.clone(), why)));
        }
        let now = round.api.now();
        self.placement.observe_entries(all, before, now);
        let is_awaited = |it: &Assignment<'_>| context.lacking(it).is_some();
        let candidate = |it| self.placement.candidate(it, before, is_awaited(it), now);
        let mut candidates = Vec::from_iter(all.iter().filter_map(candidate));
        candidates.retain(|it| !unpermitted.contains_key(it.key));
        // On probation only fallback entries are registered, since a placed policy passes their requests.
        if !(writer.was_reached || writer.has_moved(stored)) {
            candidates.retain(|it| it.role == Role::Partial && it.phase.has_fallback());
        }
        if all.iter().any(|it| it.needs_entry() && is_awaited(it)) {
            round.requeue_within(SOON);
        }
        let is_moving = writer.is_moving(stored);
        let mut request = Request { api: round.api, writer, cluster, stored };
        let written = self.webhooks.register(&mut request, &candidates).await;
        self.placement.observe_entries(all, &Registered::of(stored), round.api.now());
        let is_unwritten = |it: &&Assignment<'_>| {
            let key = &it.version.key;
            (written.is_err() || self.webhooks.refused.reason(key).is_some())
                && !it.version.id().is_object()
                && !context.ready_files.contains(key)
        };
        for it in all.iter().filter(is_unwritten) {
            self.placement.record_unwritten(it, round.api.now());
        }
        if is_moving {
            self.placement.record_moved(round.api.now());
        }
        let error = written.inspect_err(|error| round.report(error)).err();
        Obstacles { unpermitted, problem: error.as_ref().and_then(lasting_problem) }
    }

    fn placed(
        &self,
        it: &Assignment<'_>,
        switch: &Read,
        is_read: bool,
        now: Instant,
    ) -> Option<Progress> {
        let [loading, _] = self.placement.loading(it, now);
        let problem = self.installer.as_ref().and_then(|ours| ours.problems.get(&it.version.key));
        Some(match (loading?, problem) {
            _ if switch.found().is_some_and(Configuration::is_paused) => Progress::Paused,
            _ if !is_read => Progress::Unknown,
            (_, Some(problem)) => Progress::Failed(problem.clone()),
            (loading, None) => Progress::Loading(loading),
        })
    }

    fn entry(
        &self,
        it: &Assignment<'_>,
        context: &Context<'_>,
        configuration: &Read,
        Obstacles { unpermitted, problem }: &Obstacles,
        now: Instant,
    ) -> Option<Progress> {
        let [_, loading] = self.placement.loading(it, now);
        let refusal = self.webhooks.refused.reason(&it.version.key);
        let lacking = context.lacking(it);
        Some(match (loading?, configuration, refusal, lacking, problem) {
            (_, Read::Unknown, ..) => Progress::Unknown,
            (_, Read::Found(it), ..) if it.is_paused() => Progress::Paused,
            _ if let Some(progress) = unpermitted.get(&it.version.key) => progress.clone(),
            (Loading::Absent, _, Some(refusal), ..) => Progress::Failed(refusal.to_owned()),
            (Loading::Absent, _, _, _, Some(problem)) => Progress::Failed(problem.to_owned()),
            (Loading::Absent, _, _, Some(reason), _) => Progress::Awaiting(reason),
            (Loading::Done | Loading::Inherited, _, _, Some(reason), _) => {
                Progress::Lagging(reason)
            }
            (loading, ..) => Progress::Loading(loading),
        })
    }
}

/// For which requests the webhook is called. A precheck counts unless the stored entry lacks it.
fn called(it: &Assignment<'_>, stored: Option<&Configuration>) -> Option<Called> {
    let lacks_precheck =
        || stored.and_then(|stored| stored.precheck_of(&it.phase.member)) == Some(None);
    Some(match &it.location {
        Location::Precheck(_) if lacks_precheck() => {
            Called::Always("the API server has not accepted its precheck".to_owned())
        }
        Location::Precheck(_) => Called::AfterPrecheck,
        Location::Webhook(why) if it.is_too_large => Called::WithoutSnapshot(why.clone()),
        Location::Webhook(why) => Called::Always(why.clone()),
        Location::ApiServer(_) | Location::Nowhere => return None,
    })
}
