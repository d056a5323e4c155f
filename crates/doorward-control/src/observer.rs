//! Watches the webhook configurations on every replica, leader or not.

use std::collections::BTreeSet;
use std::time::Instant;

use doorward_core::KindRef;
use doorward_kube::{Client, Endpoint, Objects, reflect_objects};
use doorward_plan::names::ADMISSION_GROUP;
use futures::future::select_all;
use jiff::Timestamp;
use tokio::sync::watch;

use crate::certificates::RegisteredBundle;
use crate::registration::{Configuration, ConfigurationId};
use crate::{Metrics, Observed, Registration};

/// Publishes what is registered.
#[derive(Clone, Default)]
pub struct Observer {
    /// Is sent again at every change to a configuration.
    pub observed: watch::Sender<Observed>,
    /// The `caBundle` in them.
    pub bundle: watch::Sender<RegisteredBundle>,
    /// Every name and address that they have been seen to call.
    pub hosts: watch::Sender<BTreeSet<String>>,
}

impl Observer {
    /// Watches the configurations until it is dropped.
    pub async fn run(&self, client: &Client, registration: &Registration, metrics: &Metrics) {
        let mut watches = ConfigurationId::ALL.map(|id| {
            let kind = KindRef::new(&format!("{ADMISSION_GROUP}/v1"), &id.kind());
            let name = id.name(&registration.instance);
            let endpoint = Endpoint::presumed(client, kind, id.resource(), Some(&name));
            (id, reflect_objects(endpoint))
        });
        while select_all(watches.iter_mut().map(|it| Box::pin(it.1.changed()))).await.0.is_ok() {
            let Some(stored) = read(&mut watches) else { continue };
            let observed = self.observed.borrow().after(
                &stored,
                registration,
                (Instant::now(), Timestamp::now()),
            );
            metrics.probation.set((!observed.was_reached).into());
            metrics.paused.set(observed.is_paused.into());
            self.hosts.send_if_modified(|hosts| {
                let known = hosts.len();
                hosts.extend(stored.iter().flat_map(Configuration::hosts));
                hosts.len() > known
            });
            let bundle = observed.bundle.clone();
            self.bundle
                .send_replace(bundle.map_or(RegisteredBundle::Nothing, RegisteredBundle::Bundle));
            self.observed.send_replace(observed);
        }
    }
}

/// The configurations that exist, once every watch has synced.
fn read(watches: &mut [(ConfigurationId, watch::Receiver<Objects>)]) -> Option<Vec<Configuration>> {
    let mut stored = Vec::new();
    for (id, watch) in watches {
        let object = watch.borrow_and_update().as_ref()?.values().next().cloned();
        stored.extend(object.map(|it| Configuration { id: *id, object: (*it).clone() }));
    }
    Some(stored)
}
