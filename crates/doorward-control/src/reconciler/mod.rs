//! The leader's work: makes the cluster agree with the policies in force.

mod access;
mod installer;
mod probation;
mod reconcile;
mod report;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use doorward_kube::{Client, Mode, RequestError};
use doorward_plan::names::MANAGED_BY;
use doorward_x509::CaBundle;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::{Instrument, debug_span};

use self::reconcile::{RESYNC, State};
use crate::{Metrics, Observed, Policies, Registration};

type Result<T, E = RequestError> = std::result::Result<T, E>;

/// Bounds the rate of writes, should something else keep undoing them.
const MIN_INTERVAL: Duration = Duration::from_millis(50);

/// Reconciles the webhook configurations, the placed policies and the statuses.
#[derive(Clone)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Reconciler {
    pub client: Client,
    pub registration: Registration,
    pub metrics: Metrics,
}

/// The reconciler's inputs. A change to any of them triggers a reconcile.
pub struct Inputs {
    /// The desired state, once it is complete.
    pub policies: watch::Receiver<Option<Arc<Policies>>>,
    /// The `caBundle` to register, once it is known.
    pub bundle: watch::Receiver<Option<CaBundle>>,
    /// What is registered.
    pub observed: watch::Receiver<Observed>,
}

impl Reconciler {
    /// Works while this replica leads, and stops in mid-call when it no longer does.
    pub async fn run(&self, leader: &mut watch::Receiver<bool>, inputs: &mut Inputs) {
        loop {
            self.metrics.leader.set(0);
            self.metrics.policies.clear();
            let Ok(()) = leader.wait_for(|leads| *leads).await.map(drop) else { return };
            self.metrics.leader.set(1);
            let lost_lease = async { drop(leader.wait_for(|leads| !leads).await) };
            tokio::select! {
                () = self.lead(inputs) => {}
                () = lost_lease => {}
            }
        }
    }

    async fn lead(&self, inputs: &mut Inputs) {
        let mut state = State::new(self);
        loop {
            inputs.observed.mark_unchanged();
            let policies = inputs.policies.borrow_and_update().clone();
            let bundle = inputs.bundle.borrow_and_update().clone();
            let requeue_after = match policies.zip(bundle) {
                Some((policies, bundle)) => {
                    state.reconcile(&policies, &bundle).instrument(debug_span!("reconcile")).await
                }
                None => RESYNC,
            };
            sleep(MIN_INTERVAL).await;
            tokio::select! {
                Ok(()) = inputs.policies.changed() => {}
                Ok(()) = inputs.bundle.changed() => {}
                Ok(()) = inputs.observed.changed() => {}
                () = sleep(requeue_after) => {}
            }
        }
    }
}

/// Saves a step on a first manual run. If it fails, the Lease's errors name the namespace.
pub async fn create_namespace(client: &Client, name: &str) {
    const NAMESPACES: &str = "/api/v1/namespaces";
    let namespace = json!({"metadata": {"name": name, "labels": {MANAGED_BY.0: MANAGED_BY.1}}});
    if let Ok(None) = client.get_opt::<Value>(&format!("{NAMESPACES}/{name}")).await
        && client.write(NAMESPACES, &namespace, Mode::Store).await.is_ok()
    {
        tracing::info!(name, "created Doorward's namespace");
    }
}
