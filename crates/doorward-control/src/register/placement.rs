//! Decides where each part of one phase runs, and moves it without a moment in neither place.
//!
//! A part that moves is first put in its new place. It leaves the old one only when it has been in
//! the new one for the handover delay, by which every API server has heard of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use doorward_plan::{Location, Placed, PolicyPhase, TargetCluster, names};
use serde_json::Value;
use tokio::time::Instant;

use super::configuration::Configuration;
use super::installer::Installer;
use crate::api::ApiError;

/// How long a refusal is believed before the API server is asked again.
const REFUSAL_KEPT: Duration = Duration::from_secs(300);

/// Where a part is meant to run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// In the API server, which may not have compiled it yet.
    ApiServer { is_fresh: bool },
    /// In the webhook, for this reason.
    Webhook(String),
    /// Nowhere, as it matches only lifelines.
    Nowhere,
}

#[derive(Clone, Copy)]
struct Installed {
    /// When this leader wrote it, or first saw it.
    since: Instant,
    by_this_leader: bool,
}

/// What a leader remembers of one phase. A new leader starts every wait again.
pub(super) struct Placement {
    delay: Duration,
    installed: BTreeMap<Arc<str>, Installed>,
    registered: BTreeMap<Arc<str>, Instant>,
    refusals: BTreeMap<String, Refusal>,
    obeyed: Option<(bool, Instant)>,
    is_moving: bool,
}

struct Refusal {
    policy: Value,
    reason: String,
    at: Instant,
}

impl Placement {
    pub(super) fn new(delay: Duration) -> Self {
        Self {
            delay,
            installed: BTreeMap::new(),
            registered: BTreeMap::new(),
            refusals: BTreeMap::new(),
            obeyed: None,
            is_moving: false,
        }
    }

    /// Whether something waits for the handover delay to pass.
    pub(super) fn is_moving(&self) -> bool {
        self.is_moving
    }

    /// Installs the parts that can run in the API server. `installer` is the reason if none can.
    pub(super) async fn place(
        &mut self,
        parts: &[&PolicyPhase],
        cluster: &TargetCluster,
        installer: Result<&Installer<'_>, &String>,
        switch: &Configuration,
    ) -> Result<Vec<Place>, ApiError> {
        self.refusals.retain(|_, refusal| refusal.at.elapsed() < REFUSAL_KEPT);
        self.obeyed =
            self.obeyed.filter(|&(is_obeyed, at)| is_obeyed || at.elapsed() < REFUSAL_KEPT);
        let (mut places, mut installed) = (Vec::new(), BTreeSet::new());
        for part in parts {
            let place = match (part.location(cluster), installer) {
                (Location::Nowhere, _) => Place::Nowhere,
                (Location::Webhook(reason), _) => Place::Webhook(reason),
                (Location::ApiServer(_), Err(reason)) => Place::Webhook(reason.clone()),
                (Location::ApiServer(placed), Ok(installer)) => {
                    self.install(part, &placed, cluster, installer, &switch.as_owner()).await?
                }
            };
            if matches!(place, Place::ApiServer { .. }) && !switch.is_paused() {
                installed.insert(&part.member.id.name);
            }
            places.push(place);
        }
        self.installed.retain(|name, _| installed.contains(name));
        self.is_moving = self.installed.values().any(|it| it.since.elapsed() < self.delay);
        Ok(places)
    }

    async fn install(
        &mut self,
        part: &PolicyPhase,
        placed: &Placed,
        cluster: &TargetCluster,
        installer: &Installer<'_>,
        owner: &Value,
    ) -> Result<Place, ApiError> {
        if let Some(known) = self.refusals.get(&placed.name).filter(|it| it.policy == placed.policy)
        {
            return Ok(Place::Webhook(known.reason.clone()));
        }
        let wrote = match self.is_obeyed(cluster, installer, owner).await {
            Ok(true) => installer.install(placed, owner).await,
            Ok(false) => return Ok(Place::Webhook(NOT_OBEYED.to_owned())),
            Err(error) => Err(error),
        };
        let wrote = match wrote {
            Ok(wrote) => wrote,
            Err(error) if is_refusal(&error) => {
                let reason = format!("the API server refused it: {}", error.message);
                let (policy, at) = (placed.policy.clone(), Instant::now());
                let refusal = Refusal { policy, reason: reason.clone(), at };
                self.refusals.insert(placed.name.clone(), refusal);
                return Ok(Place::Webhook(reason));
            }
            Err(error) => return Err(error),
        };
        let now = Installed { since: Instant::now(), by_this_leader: wrote };
        let installed = self.installed.entry(Arc::clone(&part.member.id.name)).or_insert(now);
        if wrote {
            *installed = now;
        }
        let is_fresh = installed.by_this_leader && installed.since.elapsed() < self.delay;
        Ok(Place::ApiServer { is_fresh })
    }

    async fn is_obeyed(
        &mut self,
        cluster: &TargetCluster,
        installer: &Installer<'_>,
        owner: &Value,
    ) -> Result<bool, ApiError> {
        if let Some((is_obeyed, _)) = self.obeyed {
            return Ok(is_obeyed);
        }
        let is_obeyed =
            installer.is_in_use() || installer.is_obeyed(&cluster.namespace, owner).await?;
        self.obeyed = Some((is_obeyed, Instant::now()));
        Ok(is_obeyed)
    }

    /// Takes note of the policies that the webhook's entries name.
    pub(super) fn observe(&mut self, configuration: &Configuration) {
        let members = configuration.routes().flat_map(|route| route.members);
        let ours = members.filter(|member| member.id.is_standalone());
        let since = |name: Arc<str>| {
            let since = self.registered.get(&name).copied().unwrap_or_else(Instant::now);
            (name, since)
        };
        self.registered = ours.map(|member| since(member.id.name)).collect();
    }

    /// Whether the part needs an entry: to run there, or until the API server has taken over.
    pub(super) fn needs_entry(&self, part: &PolicyPhase, place: &Place) -> bool {
        let name = &part.member.id.name;
        let has_settled =
            self.installed.get(name).is_some_and(|it| it.since.elapsed() >= self.delay);
        match place {
            Place::ApiServer { .. } => self.registered.contains_key(name) && !has_settled,
            Place::Webhook(_) => true,
            Place::Nowhere => false,
        }
    }

    /// Removes the admission policies that nothing relies on any more.
    pub(super) async fn sweep(
        &mut self,
        parts: &[(&PolicyPhase, Place)],
        installer: &Installer<'_>,
    ) -> Result<(), ApiError> {
        let ours = parts.iter().filter(|(part, _)| part.member.id.is_standalone());
        let by_name: BTreeMap<String, _> =
            ours.map(|(it, place)| (names::placed(&it.member.id.name), (it, place))).collect();
        let is_any_fresh = parts.iter().any(|it| it.1 == Place::ApiServer { is_fresh: true });
        for name in installer.names() {
            let wait = match by_name.get(name) {
                Some((_, Place::ApiServer { .. })) => continue,
                Some((part, Place::Webhook(_))) => {
                    match self.registered.get(&part.member.id.name) {
                        Some(since) => since.elapsed() < self.delay,
                        None => continue,
                    }
                }
                // It may have been renamed to one that is not in effect yet.
                Some((_, Place::Nowhere)) | None => is_any_fresh,
            };
            if wait {
                self.is_moving = true;
            } else {
                installer.remove(name).await?;
                tracing::info!(name, "removed an admission policy");
            }
        }
        Ok(())
    }
}

const NOT_OBEYED: &str = "the API server stores admission policies but does not run them; is its \
    feature gate or admission plugin off?";

/// Whether the API server said no, as opposed to having no answer for now.
fn is_refusal(error: &ApiError) -> bool {
    let is_taken = error.is_conflict() && error.message.contains("already exists");
    error.is_invalid() || error.is_forbidden() || error.code == Some(413) || is_taken
}
