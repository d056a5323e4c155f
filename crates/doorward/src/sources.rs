//! SOURCES: the flags that say which policies run, and against which cluster.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use doorward_cluster::{Backend, Connection, Engine};
use doorward_core::Sources;
use doorward_core::cluster::MemoryCluster;
use doorward_manifest::Diagnostic;

use crate::files;
use crate::packs::{self, PackArg};
use crate::terminal::{self, Mistakes};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Sources")]
pub struct SourceArgs {
    /// A file or folder of policies; may be repeated. Other objects in it join the state
    #[arg(long, value_name = "FILE|DIR")]
    pub policies: Vec<PathBuf>,

    /// A built-in pack of policies, and a file of its parameters; may be repeated
    #[arg(long = "pack", value_name = "NAME[=PARAMS.yaml]")]
    pub packs: Vec<PackArg>,

    /// A file or folder of objects that stand in for a cluster; may be repeated
    #[arg(long, value_name = "FILE|DIR", conflicts_with_all = ["kubeconfig", "context"])]
    pub state: Vec<PathBuf>,

    /// The cluster that lookups read
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context, if not its current one
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl SourceArgs {
    /// Reads the files and compiles the policies. The error holds every mistake in them.
    pub fn load(&self) -> Result<Sources> {
        let (sources, mistakes) = self.read()?;
        if mistakes.is_empty() { Ok(sources) } else { Err(Mistakes(mistakes).into()) }
    }

    /// All that is sound in the files, and the mistakes in the rest.
    pub fn read(&self) -> Result<(Sources, Vec<Diagnostic>)> {
        let (mut sources, mut mistakes) = (Sources::default(), Vec::new());
        doorward_cel::with_compiler_stack(|| {
            mistakes.extend(packs::load(&self.packs, &mut sources));
            mistakes.extend(
                files::objects(&self.policies).filter_map(|manifest| {
                    manifest.and_then(|manifest| sources.add(&manifest)).err()
                }),
            );
            mistakes.extend(files::objects(&self.state).filter_map(|manifest| {
                manifest.and_then(|manifest| sources.state.add(&manifest)).err()
            }));
        })?;
        Ok((sources, mistakes))
    }

    /// The cluster that `--kubeconfig` names, read live. Only `serve` looks for one by itself.
    pub async fn named_cluster(&self) -> Result<Option<Arc<Connection>>> {
        Ok(self.named_client().await?.map(|client| Connection::new(client, None)))
    }

    /// A client for the cluster that `--kubeconfig` names.
    pub async fn named_client(&self) -> Result<Option<kube::Client>> {
        let Some(kubeconfig) = &self.kubeconfig else {
            anyhow::ensure!(self.context.is_none(), "--context needs --kubeconfig");
            return Ok(None);
        };
        Ok(Some(doorward_cluster::connect(Some(kubeconfig), self.context.as_deref()).await?))
    }
}

/// Lets a command without inputs of its own take `--policies *.yaml`.
pub fn take_several_paths(flag: clap::Arg) -> clap::Arg {
    if matches!(flag.get_id().as_str(), "policies" | "state") { flag.num_args(1..) } else { flag }
}

/// What is loaded, yet has no effect.
pub fn warnings(sources: &Sources, has_cluster: bool) -> Vec<String> {
    let unused_state = (has_cluster && !sources.state.is_empty()).then(|| "lookups read the cluster, so objects in the policy files that are not policies are ignored".to_owned());
    sources.warnings().into_iter().chain(unused_state).collect()
}

/// An engine for the sources' policies. Its lookups read the cluster if there is one, else the state,
/// which `prepare` may adjust.
pub fn engine(
    sources: &Sources,
    cluster: Option<&Arc<Connection>>,
    prepare: impl FnOnce(MemoryCluster) -> MemoryCluster,
) -> Engine {
    let policies = Arc::new(sources.policy_set());
    let backend = match cluster {
        Some(cluster) => Backend::Live(Arc::new(cluster.view(&policies))),
        None => Backend::Files(Arc::new(prepare(MemoryCluster::new(
            &sources.state,
            &policies.cache_specs(),
        )))),
    };
    Engine { policies, backend }
}

/// For a user at a terminal: errors show the values in the files, and what an index leaves out is said.
pub fn for_terminal(files: MemoryCluster) -> MemoryCluster {
    files.unindexed().iter().for_each(terminal::warn);
    files.showing_values()
}
