//! The flags that say which policies run, and against which cluster.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;
use doorward_core::Defaults;
use doorward_core::cluster::MemoryCluster;
use doorward_core::names::is_dns_label;
use doorward_kube::Client;
use doorward_plan::Instance;
use doorward_plan::names::DEFAULT_INSTANCE;
use doorward_runtime::{Loaded, PackSource, SourcePaths};

use crate::terminal;

#[derive(clap::Args)]
#[command(next_help_heading = "Sources")]
pub struct SourceArgs {
    /// A file or folder of policies; may be repeated. Other objects in it join the state
    #[arg(long, value_name = "FILE|DIR")]
    pub policies: Vec<PathBuf>,

    /// A built-in pack or a folder with one, such as ./widgets, and a file of its parameters; may be repeated
    #[arg(long = "pack", value_name = "PACK[=PARAMS.yaml]")]
    pub packs: Vec<PackSource>,

    /// A file or folder of objects that stand in for a cluster, or are laid over that of --kubeconfig; may
    /// be repeated
    #[arg(long, value_name = "FILE|DIR")]
    pub state: Vec<PathBuf>,

    /// The cluster from which lookups and schemas are read
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context, if not its current one
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl SourceArgs {
    pub fn paths(&self) -> SourcePaths {
        let (policies, packs, state) =
            (self.policies.clone(), self.packs.clone(), self.state.clone());
        SourcePaths {
            policies,
            packs,
            state,
            reads_cluster: self.kubeconfig.is_some(),
            is_long_lived: false,
        }
    }

    pub async fn load(&self) -> Result<Loaded> {
        self.connect(self.paths().load()?).await
    }

    /// Lookups read a cluster only if `--kubeconfig` names one. Only `serve` and `audit` look for one by themselves.
    pub async fn connect(&self, loaded: Loaded) -> Result<Loaded> {
        let Some(kubeconfig) = &self.kubeconfig else {
            anyhow::ensure!(self.context.is_none(), "--context needs --kubeconfig");
            return Ok(loaded);
        };
        Ok(loaded.reading(Client::connect(Some(kubeconfig), self.context.as_deref()).await?))
    }
}

#[derive(clap::Args)]
pub struct InstanceArgs {
    /// Which Doorward, where several share the cluster. It names all that the instance writes
    #[arg(long, value_name = "NAME", default_value = DEFAULT_INSTANCE, value_parser = Instance::parse_name)]
    instance: String,
}

impl InstanceArgs {
    pub fn in_namespace(&self, namespace: String) -> Instance {
        Instance { name: self.instance.clone(), namespace }
    }
}

#[derive(clap::Args)]
pub struct DefaultsArgs {
    /// Take objects as they are written, without what an API server would make of them
    #[arg(long)]
    no_defaults: bool,
}

impl From<DefaultsArgs> for Defaults {
    fn from(args: DefaultsArgs) -> Self {
        if args.no_defaults { Self::AsWritten } else { Self::Applied }
    }
}

/// Lets a command without inputs of its own take `--policies *.yaml`.
pub fn take_several_paths(flag: clap::Arg) -> clap::Arg {
    if matches!(flag.get_id().as_str(), "policies" | "state") { flag.num_args(1..) } else { flag }
}

/// For a user at a terminal: errors show the files' values, and gaps in an index cause warnings.
pub fn for_terminal(files: MemoryCluster) -> MemoryCluster {
    files.unindexed().iter().for_each(terminal::warn);
    files.showing_values()
}

/// Parses a flag's value that names a namespace.
pub fn namespace(text: &str) -> Result<String> {
    anyhow::ensure!(
        is_dns_label(text),
        "a namespace is at most 63 lower-case letters, digits and `-`"
    );
    Ok(text.to_owned())
}

/// Parses a flag's value that is `HOST:PORT`, or `:PORT` for every interface.
pub fn address(text: &str) -> std::io::Result<SocketAddr> {
    let text = if text.starts_with(':') { &format!("0.0.0.0{text}") } else { text };
    let addresses = std::net::ToSocketAddrs::to_socket_addrs(text)?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| std::io::ErrorKind::NotFound.into())
}
