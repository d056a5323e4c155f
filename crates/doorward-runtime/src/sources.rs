//! Which policies run, and against which cluster.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use doorward_cluster::{Backend, Connection, Engine};
use doorward_core::Sources;
use doorward_core::cluster::MemoryCluster;
use doorward_kube::Client;
use doorward_manifest::Diagnostic;
use doorward_plan::TargetCluster;
use doorward_schema::Catalog;

use crate::files;
use crate::packs::{self, PackSource};

/// Errors in files, all of which are worth showing.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("; "))]
pub struct Diagnostics(pub Vec<Diagnostic>);

/// Where policies and objects are read from.
#[derive(Clone)]
pub struct SourcePaths {
    /// Files and folders of policies.
    pub policies: Vec<PathBuf>,
    /// Built-in packs.
    pub packs: Vec<PackSource>,
    /// Files and folders of objects that stand in for a cluster.
    pub state: Vec<PathBuf>,
}

impl SourcePaths {
    /// Reads the files and compiles the policies. The error holds every diagnostic.
    pub fn load(&self) -> Result<Loaded> {
        let (sources, errors) = self.read()?;
        ensure!(errors.is_empty(), Diagnostics(errors));
        Ok(Loaded { sources, cluster: None })
    }

    /// All that is valid in the files, and the errors in the rest.
    pub(crate) fn read(&self) -> Result<(Sources, Vec<Diagnostic>)> {
        let (mut sources, mut errors) = (Sources::default(), Vec::new());
        doorward_cel::with_compiler_stack(|| {
            errors.extend(packs::load(&self.packs, &mut sources));
            let (policies, state) = (files::objects(&self.policies), files::objects(&self.state));
            errors.extend(policies.filter_map(|it| it.and_then(|it| sources.add(&it)).err()));
            errors.extend(state.filter_map(|it| it.and_then(|it| sources.state.add(&it)).err()));
        })?;
        Ok((sources, errors))
    }

    /// Every file and folder that is named.
    pub(crate) fn all(&self) -> Vec<PathBuf> {
        let params = self.packs.iter().filter_map(|pack| pack.params.as_ref());
        self.policies.iter().chain(&self.state).chain(params).cloned().collect()
    }
}

/// Compiled policies, and what their lookups read.
#[derive(Clone)]
pub struct Loaded {
    /// What the files hold.
    pub sources: Sources,
    /// Without one, lookups read the objects in the files.
    pub(crate) cluster: Option<Arc<Connection>>,
}

impl Loaded {
    /// Makes every lookup a live read of a cluster.
    pub fn reading(self, client: Client) -> Self {
        Self { cluster: Some(Connection::new(client, None)), ..self }
    }

    /// Warnings about what is loaded but has no effect.
    pub fn warnings(&self) -> Vec<String> {
        let unused = "lookups read the cluster, so objects in the policy files that are not policies are ignored";
        let is_unused = self.cluster.is_some() && !self.sources.state.is_empty();
        self.sources.warnings().into_iter().chain(is_unused.then(|| unused.to_owned())).collect()
    }

    /// An engine for the policies. `prepare` may adjust the objects from files, if lookups read those.
    pub fn engine(&self, prepare: impl FnOnce(MemoryCluster) -> MemoryCluster) -> Engine {
        let policies = Arc::new(self.sources.policy_set());
        let files = || MemoryCluster::new(&self.sources.state, &policies.cache_specs());
        let backend = match &self.cluster {
            Some(cluster) => Backend::Live(Arc::new(cluster.view(&policies))),
            None => Backend::Files(Arc::new(prepare(files()))),
        };
        Engine { policies, backend }
    }

    /// What a plan is made for: the cluster's capabilities, and the kinds that the policies look up.
    pub async fn target(&self, namespace: String) -> Result<(TargetCluster, Catalog)> {
        let mut catalog = self.sources.state.catalog().clone();
        let Some(cluster) = &self.cluster else {
            return Ok((TargetCluster::newest(namespace), catalog));
        };
        let target = doorward_control::capabilities(&cluster.client, &namespace).await?;
        let specs = self.sources.policy_set().cache_specs();
        for version in specs.iter().map(|it| it.kind.api_version()).collect::<BTreeSet<_>>() {
            cluster.client.discover(version, &mut catalog).await?;
        }
        Ok((target, catalog))
    }
}
