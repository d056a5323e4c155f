//! Tells every replica, leader or not, what the webhook configurations really say.

use std::collections::BTreeSet;

use doorward_plan::PolicyId;
use doorward_plan::names::ADMISSION_GROUP;
use futures::future::select_all;
use tokio::sync::watch;

use crate::api::Api;
use crate::certificates::{CaBundle, Registered};
use crate::follow::{Collection, Copy, follow};
use crate::metrics::Metrics;
use crate::register::{Configuration, Target, Which};

/// What the configurations say, each on a channel of its own.
#[derive(Clone, Default)]
pub(crate) struct Observer {
    /// The `caBundle` in them.
    pub(crate) bundle: watch::Sender<Registered>,
    /// The policies that their entries name.
    pub(crate) policies: watch::Sender<BTreeSet<PolicyId>>,
    /// Whether a leader has been at them, or the way out is in use.
    pub(crate) are_written: watch::Sender<bool>,
    /// Whether the real entries have yet to replace the canary.
    pub(crate) is_on_probation: watch::Sender<bool>,
    /// Any change at all.
    pub(crate) changes: watch::Sender<()>,
}

impl Observer {
    pub(crate) async fn run(self, api: Api, target: Target, metrics: Metrics) {
        let mut copies = Which::ALL.map(|which| {
            let group_version = format!("/apis/{ADMISSION_GROUP}/v1");
            let (resource, name) = (which.resource(), Some(which.name()));
            (which, follow(api.clone(), Collection { group_version, resource, name }))
        });
        loop {
            let changes = copies.iter_mut().map(|(_, copy)| Box::pin(copy.changed()));
            if select_all(changes).await.0.is_err() {
                return;
            }
            if let Some(stored) = read(&mut copies) {
                self.publish(&stored, &target, &metrics);
            }
        }
    }

    fn publish(&self, stored: &[Configuration], target: &Target, metrics: &Metrics) {
        let has_proof = stored.iter().any(|configuration| configuration.has_proof(target));
        let is_paused = stored.iter().any(Configuration::is_paused);
        metrics.probation.set((!has_proof).into());
        metrics.paused.set(is_paused.into());
        // Beside a canary, any other entry calls an earlier address.
        let canary = stored.iter().find_map(Configuration::canary_bundle);
        self.is_on_probation.send_replace(!is_paused && (canary.is_some() || !has_proof));
        let bundle =
            canary.or_else(|| CaBundle::common(stored.iter().flat_map(Configuration::bundles)));
        let are_written =
            bundle.is_some() || is_paused || stored.iter().any(Configuration::has_any_proof);
        self.bundle.send_replace(bundle.map_or(Registered::Nothing, Registered::Bundle));
        self.are_written.send_replace(are_written);
        let members = stored.iter().flat_map(Configuration::routes).flat_map(|route| route.members);
        self.policies.send_replace(members.map(|member| member.id).collect());
        self.changes.send_replace(());
    }
}

/// The configurations that exist, once that is known of all.
fn read(copies: &mut [(Which, watch::Receiver<Copy>)]) -> Option<Vec<Configuration>> {
    let mut stored = Vec::new();
    for (which, copy) in copies {
        let object = copy.borrow_and_update().as_ref()?.get(which.name()).cloned();
        stored.extend(object.map(|it| Configuration { which: *which, object: (*it).clone() }));
    }
    Some(stored)
}
