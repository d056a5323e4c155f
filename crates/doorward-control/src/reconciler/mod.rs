//! The leader's work: makes the cluster agree with the policies in force.

mod access;
mod configurations;
mod files;
mod installer;
mod phase;
mod reconcile;
mod report;
mod round;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use doorward_core::serializable::LedgerStatus;
use doorward_core::{KindRef, Phase};
use doorward_kube::{Client, Endpoint, Freshness, LeaderElector, Mode, Objects, reflect_objects};
use doorward_plan::names::ADMISSION_GROUP;
use doorward_plan::{Instance, kind_prefix};
use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{Instrument, debug_span};

pub use self::access::missing_permission;
pub(crate) use self::reconcile::{Desired, Leader};
use crate::api::Live;
use crate::certificates::BundleToRegister;
use crate::{
    Audits, Caches, Metrics, Observed, Owner, Policies, Registration, Replicas, Snapshots,
    TokenKey, TypeChecks,
};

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

/// The reconciler's inputs. It begins once `policies`, `bundle` and `key` are known.
#[derive(Clone)]
pub struct Inputs {
    /// The desired state.
    pub policies: watch::Receiver<Option<Arc<Policies>>>,
    /// How current `policies` is.
    pub freshness: watch::Receiver<Freshness>,
    /// Asks for it to be shown current as of a moment soon.
    pub wanted: watch::Sender<Option<Instant>>,
    /// This replica's caches.
    pub caches: Arc<dyn Caches>,
    /// What lint has found in the policies.
    pub type_checks: watch::Receiver<Arc<TypeChecks>>,
    /// What the audits have found, if there are any.
    pub audits: watch::Receiver<Option<Arc<Audits>>>,
    /// Whether there is a ledger.
    pub ledger: watch::Receiver<LedgerStatus>,
    /// The prechecks that have snapshots in them.
    pub snapshots: watch::Receiver<Arc<Snapshots>>,
    /// The `caBundle` to register.
    pub bundle: BundleToRegister,
    /// The key of the tokens.
    pub key: watch::Receiver<Option<TokenKey>>,
    /// What is registered.
    pub observed: watch::Receiver<Observed>,
    /// Whose the configurations are.
    pub owner: watch::Receiver<Owner>,
    /// The other replicas.
    pub others: watch::Receiver<Replicas>,
}

/// By phase and API version, the watches of the placed policies and of their bindings.
type Watches = BTreeMap<(Phase, &'static str), [watch::Receiver<Objects>; 2]>;

impl Reconciler {
    /// Works while this replica leads, and stops in mid-call when it no longer does.
    pub async fn run(&self, elector: &LeaderElector, inputs: &mut Inputs) {
        loop {
            self.metrics.leader.set(0);
            self.metrics.unreachable.set(0);
            self.metrics.forbidden.set(0);
            self.metrics.policies.clear();
            elector.lead(|began| self.lead(inputs, began)).await;
        }
    }

    async fn lead(&self, inputs: &mut Inputs, began: Instant) {
        self.metrics.leader.set(1);
        doorward_kube::request_check(&inputs.wanted, began);
        let others = inputs.others.borrow().clone();
        let mut leader = Leader::new(&self.registration, &self.metrics, others, began);
        let (api, mut watches) = (Live::new(&self.client), Watches::new());
        loop {
            let requeue_after =
                reconcile(&mut leader, &api, inputs).instrument(debug_span!("reconcile")).await;
            self.watch_placed(&leader, &mut watches);
            sleep(MIN_INTERVAL).await;
            let Inputs {
                policies,
                type_checks,
                audits,
                ledger,
                snapshots,
                bundle,
                key,
                observed,
                owner,
                ..
            } = inputs;
            let mut changes = vec![
                change(policies),
                change(type_checks),
                change(audits),
                change(ledger),
                change(snapshots),
                change(&mut bundle.bundle),
                change(key),
                change(observed),
                change(owner),
            ];
            changes.extend(watches.values_mut().flatten().map(change));
            drop(timeout(requeue_after.unwrap_or(round::RESYNC), select_all(changes)).await);
        }
    }

    /// Watches what is placed, so that a deleted binding is put back at once.
    fn watch_placed(&self, leader: &Leader, watches: &mut Watches) {
        let in_use = leader.phases.iter().filter_map(|state| {
            Some((state.phase, state.installer.as_ref().filter(|it| it.is_in_use)?.version()))
        });
        let in_use = Vec::from_iter(in_use);
        watches.retain(|key, _| in_use.contains(key));
        for (phase, version) in in_use {
            let watch = |(kind, resource): (&str, String)| {
                let kind = format!("{}{kind}", kind_prefix(phase));
                let kind = KindRef::new(&format!("{ADMISSION_GROUP}/{version}"), &kind);
                let endpoint = Endpoint::presumed(&self.client, kind, &resource, None);
                reflect_objects(endpoint.with_labels(self.registration.instance.selector()))
            };
            let [policies, bindings] = installer::resources(phase);
            let both = [("AdmissionPolicy", policies), ("AdmissionPolicyBinding", bindings)];
            watches.entry((phase, version)).or_insert_with(|| both.map(watch));
        }
    }
}

/// `None` if an input is not known yet.
async fn reconcile(leader: &mut Leader, api: &Live, inputs: &mut Inputs) -> Option<Duration> {
    inputs.observed.mark_unchanged();
    // Read first, so that what they speak of is no older.
    let (freshness, bundle_as_of) = (*inputs.freshness.borrow(), *inputs.bundle.as_of.borrow());
    let policies = inputs.policies.borrow_and_update().clone();
    let bundle = inputs.bundle.bundle.borrow_and_update().clone();
    let key = inputs.key.borrow_and_update().clone();
    let owner = inputs.owner.borrow_and_update().clone();
    let gone = if let Owner::Gone(namespace) = &owner { Some(&**namespace) } else { None };
    let (policies, bundle, key) = (&*policies?, &bundle?, &key?);
    let type_checks = &*Arc::clone(&inputs.type_checks.borrow_and_update());
    let audits = inputs.audits.borrow_and_update().clone();
    let ledger = &inputs.ledger.borrow_and_update().clone();
    let snapshots = &Arc::clone(&inputs.snapshots.borrow_and_update());
    let desired = Desired {
        ledger,
        snapshots,
        audits: audits.as_deref(),
        policies,
        freshness,
        caches: &*inputs.caches,
        type_checks,
        bundle,
        bundle_as_of,
        key,
        gone,
    };
    Some(leader.reconcile(api, &desired).await)
}

/// Ends at the next change, and never if there can be none.
fn change<T: Send + Sync>(receiver: &mut watch::Receiver<T>) -> BoxFuture<'_, ()> {
    async {
        if receiver.changed().await.is_err() {
            std::future::pending::<()>().await;
        }
    }
    .boxed()
}

/// Saves a step on a first manual run. If it fails, the Lease's errors name the namespace.
pub async fn create_namespace(client: &Client, instance: &Instance) {
    const NAMESPACES: &str = "/api/v1/namespaces";
    let name = &instance.namespace;
    let namespace = json!({"metadata": {"name": name, "labels": instance.labels()}});
    if let Ok(None) = client.get_opt::<Value>(&format!("{NAMESPACES}/{name}")).await
        && client.write(NAMESPACES, &namespace, Mode::Store).await.is_ok()
    {
        tracing::info!(name, "created Doorward's namespace");
    }
}
