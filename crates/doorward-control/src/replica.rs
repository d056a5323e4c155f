//! One replica's part in a cluster: the tasks that it runs, wired together.

use std::sync::Arc;
use std::time::Duration;

use doorward_cluster::Connection;
use doorward_core::PolicySet;
use doorward_core::spec::API_VERSION;
use doorward_server::Router;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::api::Api;
use crate::certificates::{Audience, CaBundle, SharedCa};
use crate::follow::{Collection, follow};
use crate::home;
use crate::lease::{Campaign, Leadership};
use crate::metrics::Metrics;
use crate::observer::Observer;
use crate::policies::{Loaded, Loader};
use crate::register::{Inputs, Registrar, Registration, Target};

/// A replica that registers itself. Its tasks end when it is dropped.
pub struct Replica {
    api: Api,
    registration: Registration,
    leader: watch::Receiver<bool>,
    leadership: Option<Leadership>,
    observer: Observer,
    loaded: watch::Sender<Option<Arc<Loaded>>>,
    metrics: Metrics,
    tasks: JoinSet<()>,
}

/// Where a replica's policies come from, and where they go.
pub struct Wiring {
    /// The cluster that lookups read.
    pub connection: Arc<Connection>,
    /// The policies from files, as they change.
    pub files: watch::Receiver<Arc<PolicySet>>,
    /// The server's.
    pub router: Arc<Router>,
    /// Is set to the number of the cluster's policies that do not compile.
    pub mistakes: Gauge,
}

impl Replica {
    /// Campaigns for the Lease, which lasts for `lease_duration`, and starts to watch the registration.
    pub fn join(
        client: kube::Client,
        registration: Registration,
        lease_duration: Duration,
        registry: &mut Registry,
    ) -> Self {
        let campaign = Campaign::new(client.clone(), &registration.namespace);
        let leadership =
            Leadership::start(Campaign { duration: lease_duration, ..campaign }, registry);
        let (api, metrics, observer) =
            (Api(client), Metrics::register(registry), Observer::default());
        let mut tasks = JoinSet::new();
        tasks.spawn(home::create_namespace(api.clone(), registration.namespace.clone()));
        tasks.spawn(observer.clone().run(
            api.clone(),
            registration.target.clone(),
            metrics.clone(),
        ));
        Self {
            api,
            registration,
            leader: leadership.subscribe(),
            leadership: Some(leadership),
            observer,
            loaded: watch::Sender::new(None),
            metrics,
            tasks,
        }
    }

    /// What the keeper of certificates needs to know.
    pub fn certificate_inputs(&self) -> (SharedCa, Audience) {
        let Registration { target, namespace, .. } = &self.registration;
        let (client, leader) = (self.api.0.clone(), self.leader.clone());
        (
            SharedCa { client, namespace: namespace.clone(), owner: None, leader },
            Audience { host: target.host(), registered: self.observer.bundle.subscribe() },
        )
    }

    /// Serves the files' policies and the cluster's, and registers them under `bundle` while it leads.
    pub fn start(&mut self, wiring: Wiring, bundle: watch::Receiver<Option<CaBundle>>) {
        let Wiring { connection, files, router, mistakes } = wiring;
        let group_version = format!("/apis/{API_VERSION}");
        let collection = Collection { group_version, resource: "admissionpolicies", name: None };
        let loader = Loader {
            connection: Arc::clone(&connection),
            router,
            files,
            objects: follow(self.api.clone(), collection),
            registered: self.observer.policies.subscribe(),
            loaded: self.loaded.clone(),
            mistakes,
        };
        let registrar = Registrar {
            api: self.api.clone(),
            connection,
            registration: self.registration.clone(),
            metrics: self.metrics.clone(),
        };
        let (loaded, configurations) = (self.loaded.subscribe(), self.observer.changes.subscribe());
        self.tasks.spawn(loader.run());
        self.tasks
            .spawn(registrar.run(self.leader.clone(), Inputs { loaded, bundle, configurations }));
    }

    /// Ends once the policies are loaded, their caches are warm or have failed, and the configurations
    /// have been written. Behind a Service, probation is not awaited: the canary's call needs a ready
    /// endpoint.
    pub fn prepared(&self) -> impl Future<Output = ()> + use<> {
        let (mut loaded, mut written) =
            (self.loaded.subscribe(), self.observer.are_written.subscribe());
        let probation = matches!(self.registration.target, Target::Url(_))
            .then(|| self.observer.is_on_probation.subscribe());
        async move {
            let loaded = loaded.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
            if let Some(view) = loaded.map(|loaded| Arc::clone(&loaded.view)) {
                view.settled().await;
            }
            drop(written.wait_for(|written| *written).await);
            if let Some(probation) = probation {
                sit_out(probation).await;
            }
        }
    }

    /// Hands the Lease on, and goes on serving and following the policies.
    pub async fn step_down(&mut self) {
        if let Some(leadership) = self.leadership.take() {
            leadership.release().await;
        }
    }
}

/// Waits for probation to end, but not for long: a load balancer may need a ready replica too.
async fn sit_out(mut is_on_probation: watch::Receiver<bool>) {
    const PATIENCE: Duration = Duration::from_secs(8);
    // The API server reloads its admission policies once a second.
    const UPTAKE: Duration = Duration::from_millis(1500);
    if *is_on_probation.borrow() {
        let end = async { drop(is_on_probation.wait_for(|is_on| !is_on).await) };
        if tokio::time::timeout(PATIENCE, end).await.is_ok() {
            tokio::time::sleep(UPTAKE).await;
        }
    }
}
