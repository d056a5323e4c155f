//! Compiled policies, and the cluster or the files that they run against.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use doorward_cluster::{Backend, Connection, Engine};
use doorward_core::cluster::{MemoryCluster, State};
use doorward_core::spec::{API_VERSION, OwnKind};
use doorward_core::{KindRef, PolicySet, Sources};
use doorward_kube::Client;
use doorward_manifest::Manifest;
use doorward_plan::{ActivePolicy, Instance, TargetCluster};
use doorward_schema::Catalog;
use jiff::Timestamp;

use crate::stored::learn_kind;

/// Compiled policies, and what their lookups read.
#[derive(Clone)]
pub struct Loaded {
    /// What the files hold.
    pub sources: Sources,
    /// The inputs, if they have joined the state.
    pub(crate) inputs: Option<State>,
    /// Without one, lookups read only the objects in the files.
    pub(crate) cluster: Option<Arc<Connection>>,
    pub(crate) ignores_objects: bool,
}

impl Loaded {
    pub(crate) fn new(sources: Sources) -> Self {
        Self { sources, inputs: None, cluster: None, ignores_objects: false }
    }

    /// Makes every lookup a live read of a cluster, over which the state is laid.
    pub fn reading(self, client: Client) -> Self {
        Self { cluster: Some(Connection::new(client, None)), ..self }
    }

    /// Like [`reading`](Self::reading) for many lookups: each kind is listed once, and then watched.
    pub fn watching(self, client: Client) -> Self {
        const ANY_AGE: Duration = Duration::from_secs(24 * 3600);
        Self { cluster: Some(Connection::new(client, Some(ANY_AGE))), ..self }
    }

    /// Lets lookups find the inputs too. One that the state would not take is only checked.
    pub fn add_inputs(
        &mut self,
        inputs: impl IntoIterator<Item = Manifest>,
        namespace: Option<&str>,
    ) {
        self.inputs = None;
        let mut state = State::default();
        (state.catalog, state.defaults) =
            (self.sources.state.catalog.clone(), self.sources.state.defaults);
        namespace.inspect(|namespace| state.namespace = (*namespace).to_owned());
        inputs.into_iter().for_each(|input| drop(state.add(&input)));
        self.sources.state.catalog = state.catalog.clone();
        self.inputs = Some(state);
    }

    /// The kinds that are known without asking a cluster.
    pub(crate) fn catalog(&self) -> &Catalog {
        &self.sources.state.catalog
    }

    /// Asks the cluster for the scope and the defaults of these kinds, and of the custom resources in the
    /// files that policies look up.
    pub async fn learn_kinds(&mut self, others: impl IntoIterator<Item = KindRef>) -> Result<()> {
        let Some(cluster) = &self.cluster else { return Ok(()) };
        let is_in_files = |kind: &KindRef| {
            self.inputs.iter().chain([&self.sources.state]).any(|it| it.has_objects_of(kind))
        };
        let looked_up = self.sources.policy_set().cache_specs().into_iter().map(|spec| spec.kind);
        let kinds: Vec<_> = looked_up.filter(is_in_files).chain(others).collect();
        for kind in kinds {
            learn_kind(cluster, &kind, &mut self.sources.state.catalog).await?;
        }
        if let Some(inputs) = &mut self.inputs {
            inputs.catalog = self.sources.state.catalog.clone();
        }
        Ok(())
    }

    /// The policies as they would be planned now: an exception that has expired is gone.
    pub fn active_policies(&self) -> Vec<Arc<ActivePolicy>> {
        let (mut exceptions, now) = (self.sources.exceptions(), Timestamp::now());
        exceptions.retain(|it| !it.is_expired(now));
        ActivePolicy::from_files(&self.sources.policy_set())
            .iter()
            .map(|it| it.with_exceptions(&exceptions))
            .collect()
    }

    /// A warning, if objects in the files do not have the effect that may be expected.
    pub fn warning(&self) -> Option<&'static str> {
        let exceptions = KindRef::new(API_VERSION, OwnKind::EXCEPTION.kind);
        if self.sources.state.has_objects_of(&exceptions) {
            return Some(
                "an AdmissionException in --state is not in force; give it with --policies",
            );
        }
        self.ignores_objects.then_some("lookups read the cluster, so objects in the policy files that are not policies are ignored")
    }

    /// An engine for a command. `prepare` may adjust the objects from files.
    pub fn engine(&self, prepare: impl FnOnce(MemoryCluster) -> MemoryCluster) -> Engine {
        self.engine_for(self.sources.policy_set(), prepare)
    }

    pub(crate) fn engine_for(
        &self,
        policies: PolicySet,
        prepare: impl FnOnce(MemoryCluster) -> MemoryCluster,
    ) -> Engine {
        let policies = Arc::new(policies);
        let files =
            MemoryCluster::new(&self.sources.state, self.inputs.as_ref(), &policies.cache_specs());
        let backend = match (&self.cluster, Arc::new(prepare(files))) {
            (Some(cluster), files) => Backend::Overlaid(Arc::new(cluster.view(&policies)), files),
            (None, files) => Backend::Files(files),
        };
        Engine { policies, backend }
    }

    /// An engine for `serve`, which reads either a cluster or files.
    pub(crate) fn serving_engine(&self) -> Engine {
        self.cached_engine(self.sources.policy_set())
    }

    /// An engine that reads the cluster's caches, unless there are files to read.
    pub(crate) fn cached_engine(&self, policies: PolicySet) -> Engine {
        let Some(cluster) = self.cluster.as_ref().filter(|_| self.sources.state.is_empty()) else {
            return self.engine_for(policies, |files| files);
        };
        let policies = Arc::new(policies);
        Engine { backend: Backend::Live(Arc::new(cluster.view(&policies))), policies }
    }

    /// What a plan is made for: the cluster's capabilities, and the kinds that the policies look up.
    pub async fn target(&self, instance: Instance) -> Result<(TargetCluster, Catalog)> {
        let mut catalog = self.catalog().clone();
        let Some(cluster) = &self.cluster else {
            return Ok((TargetCluster::newest(instance), catalog));
        };
        let target = doorward_control::capabilities(&cluster.client, &instance).await?;
        let specs = self.sources.policy_set().cache_specs();
        for version in specs.iter().map(|it| it.kind.api_version()).collect::<BTreeSet<_>>() {
            cluster.client.discover(version, &mut catalog).await?;
        }
        Ok((target, catalog))
    }
}
