//! `cargo xtask nodes`: the image and the chart under two real kubelets. See docs/nodes.md.
#![expect(clippy::indexing_slicing, reason = "indexing a JSON value gives null")]

mod cluster;
mod load;
mod node;
mod release;
mod scenarios;
mod system;

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use doorward_testbed::{Binaries, Network, Version};

use self::cluster::{Cluster, Routing};
use self::system::System;
use crate::image::{self, Image};
use crate::scenarios::run_each;
use crate::workspace;

const NEEDS: &str = "`cargo xtask nodes` needs Debian 12 on x86-64 with iproute2, micromamba or conda, \
    root or user namespaces, /dev/net/tun, 5 GB of memory and 5 GB of disk";

#[derive(clap::Args)]
pub struct Args {
    /// What to run, each on a new cluster; all of them by default
    scenarios: Vec<Scenario>,

    /// The image archive to use, in place of a new build
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Scenario {
    /// An install, a rollout, a pack on and off, and policy files added and removed
    Changes,
    /// The same, with the API server calling the ClusterIP
    ClusterIp,
    /// The same, with hostNetwork
    HostNetwork,
    /// The route to pods is cut, before and after probation
    Route,
    /// The leader's node loses power; then everything starts cold
    Power,
    /// With Helm 3 and 4, alive and dead
    Uninstall,
    /// The commands of the tutorial
    Tutorial,
    /// The example operator, shipped both ways
    Operator,
}

/// What all clusters share.
pub struct Machine {
    network: Network,
    system: System,
    image: PathBuf,
    /// The image's binary, for the commands that a user would run.
    program: PathBuf,
}

pub async fn run(args: Args) -> Result<()> {
    let machine = Machine::enter(args.image).await?;
    run_each(&args.scenarios, async |scenario| scenario.run(&machine).await).await
}

impl Machine {
    /// Fetches and builds what is needed, and then starts this program again in a network
    /// namespace, which has no route out and ends with it.
    async fn enter(image: Option<PathBuf>) -> Result<Self> {
        check_needs().context(NEEDS)?;
        let system = System::get().await.context(NEEDS)?;
        Binaries::helm_3().await.context(NEEDS)?;
        let image = match image {
            Some(archive) => archive,
            None if Network::is_entered() => image::archive_path()?,
            None => image::build()?,
        };
        let network = Network::enter_program(Version::default()).await.context(NEEDS)?;
        let files = workspace::target().join("nodes/image");
        let unpack = || Image::from_archive(File::open(&image)?)?.files()?.unpack(&files);
        unpack().with_context(|| format!("reading {}", image.display()))?;
        Ok(Self { network, system, image, program: files.join(image::PROGRAM) })
    }
}

fn check_needs() -> Result<()> {
    let system = fs::read_to_string("/etc/os-release").unwrap_or_default();
    ensure!(system.contains("VERSION_CODENAME=bookworm"), "this is another system");
    File::options().write(true).open("/dev/net/tun").context("opening /dev/net/tun").map(drop)
}

impl Scenario {
    async fn run(self, machine: &Machine) -> Result<()> {
        let routing =
            if let Self::ClusterIp = self { Routing::ClusterIp } else { Routing::Endpoints };
        let began = Instant::now();
        let mut cluster = Cluster::start(machine, routing).await?;
        println!("  two nodes are ready, in {} s", began.elapsed().as_secs());
        let outcome = match self {
            Self::Changes | Self::ClusterIp => scenarios::changes::run(&cluster, false).await,
            Self::HostNetwork => scenarios::changes::run(&cluster, true).await,
            Self::Route => scenarios::route::run(&cluster).await,
            Self::Power => scenarios::power::run(&mut cluster).await,
            Self::Tutorial => scenarios::tutorial::run(&cluster).await,
            Self::Operator => scenarios::operator::run(&cluster).await,
            Self::Uninstall => scenarios::uninstall::run(&cluster).await,
        };
        if outcome.is_err() {
            let folder = workspace::target().join(format!("nodes/logs/{self:?}"));
            match cluster.save_logs(&folder).await {
                Ok(()) => println!("  the logs are in {}", folder.display()),
                Err(error) => println!("  not every log could be saved: {error:#}"),
            }
        }
        outcome
    }
}
