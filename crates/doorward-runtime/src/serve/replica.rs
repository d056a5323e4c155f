//! The tasks of a replica that registers itself, wired together.

use std::sync::Arc;
use std::time::Duration;

use doorward_cluster::Connection;
use doorward_control::certificates::{ApiServer, Resolver, SharedCa};
use doorward_control::{
    Inputs, Metrics, Observer, Policies, Reconciler, Registration, Target, create_namespace,
};
use doorward_core::PolicySet;
use doorward_kube::LeaderElector;
use doorward_plan::names::{LEASE, MANAGED_BY};
use doorward_x509::CaBundle;
use futures::FutureExt;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::loader::Loader;
use super::{Apply, Router, Supervisor};

pub(super) struct Replica {
    cluster: Arc<Connection>,
    reconciler: Reconciler,
    observer: Observer,
    leader: watch::Receiver<bool>,
    policies: watch::Sender<Option<Arc<Policies>>>,
    /// Tells the election to end. That drops its receiver once the Lease is released.
    leave: watch::Sender<()>,
}

impl Replica {
    /// Enters the leader election, and starts to watch the registration.
    pub(super) fn join(
        cluster: Arc<Connection>,
        registration: Registration,
        lease_duration: Duration,
        tasks: &mut Supervisor,
        registry: &mut Registry,
    ) -> Self {
        let lease = (&*registration.namespace, LEASE);
        let elector = LeaderElector::new(cluster.client.clone(), lease, MANAGED_BY, lease_duration);
        let (leader, (leave, left)) = (elector.subscribe(), watch::channel(()));
        tasks.spawn("leader-election", (elector, left), |(elector, left)| {
            elector.run(left.changed().map(drop)).boxed()
        });

        let (client, metrics) = (cluster.client.retrying(), Metrics::register(registry));
        let reconciler = Reconciler { client, registration, metrics };
        let observer = Observer::default();
        tasks.spawn("namespace", reconciler.clone(), |it| {
            create_namespace(&it.client, &it.registration.namespace).boxed()
        });
        tasks.spawn("observer", (observer.clone(), reconciler.clone()), |(observer, it)| {
            observer.run(&it.client, &it.registration.target, &it.metrics).boxed()
        });
        Self { cluster, reconciler, observer, leader, policies: watch::Sender::new(None), leave }
    }

    pub(super) fn api_server(&self) -> ApiServer {
        let host = self.reconciler.registration.target.host();
        ApiServer { host, registered: self.observer.bundle.subscribe() }
    }

    pub(super) fn shared_ca(&self, resolver: Resolver) -> SharedCa {
        let Reconciler { client, registration, .. } = &self.reconciler;
        SharedCa::new(client.clone(), &registration.namespace, self.leader.clone(), resolver)
    }

    /// Serves the files' policies and the cluster's, and registers them under `bundle` while it leads.
    pub(super) fn start(
        &self,
        files: Arc<PolicySet>,
        router: Arc<Router>,
        bundle: watch::Receiver<Option<CaBundle>>,
        errors: Gauge,
        tasks: &mut Supervisor,
    ) -> Apply {
        let (reloaded, files) = watch::channel(files);
        let observed = self.observer.observed.subscribe();
        let inputs =
            Inputs { policies: self.policies.subscribe(), bundle, observed: observed.clone() };
        let (cluster, policies) = (Arc::clone(&self.cluster), self.policies.clone());
        let loader = Loader { cluster, router, files, observed, policies, errors };
        tasks.spawn("loader", (loader, Default::default()), |(it, state)| it.run(state).boxed());
        let state = (self.reconciler.clone(), self.leader.clone(), inputs);
        tasks.spawn("reconciler", state, |(it, leader, inputs)| it.run(leader, inputs).boxed());
        Box::new(move |loaded| drop(reloaded.send(Arc::new(loaded.sources.policy_set()))))
    }

    /// Ends once the policies are loaded, their caches are warm or have failed, and the configurations
    /// have been written. Behind a Service, probation is not awaited: the canary's call needs a ready
    /// endpoint. Behind a URL it is, but not for long, since a load balancer may need one too.
    pub(super) async fn wait_ready(&self, router: &Router) {
        const PROBATION_WAIT: Duration = Duration::from_secs(8);
        // The API server reloads its admission policies once a second.
        const RELOAD_WAIT: Duration = Duration::from_millis(1500);
        drop(self.policies.subscribe().wait_for(Option::is_some).await);
        router.warm().await;
        let mut observed = self.observer.observed.subscribe();
        let is_on_probation =
            observed.wait_for(|it| it.is_written).await.is_ok_and(|it| it.is_on_probation);
        if is_on_probation && matches!(self.reconciler.registration.target, Target::Url(_)) {
            let end = observed.wait_for(|it| !it.is_on_probation).map(drop);
            if timeout(PROBATION_WAIT, end).await.is_ok() {
                sleep(RELOAD_WAIT).await;
            }
        }
    }

    /// Releases the Lease, and goes on serving and following the policies.
    pub(super) async fn step_down(&self) {
        self.leave.send_replace(());
        self.leave.closed().await;
    }
}
