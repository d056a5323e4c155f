//! `cargo xtask stress`: overload and faults against the real binary. See docs/stress.md.

mod scenarios;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use doorward_testbed::ControlPlane;

use self::scenarios::{Load, Run};
use crate::scenarios::run_each;
use crate::workspace;

#[derive(clap::Args)]
pub struct Args {
    /// What to run; all of them by default
    scenarios: Vec<Scenario>,

    /// The doorward binary to use, in place of a new release build
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,

    /// How long `freshness` and `soak` each last
    #[arg(long, value_name = "MINUTES", default_value_t = 10)]
    minutes: u32,

    /// End the soak after this many requests instead
    #[arg(long, value_name = "COUNT")]
    requests: Option<usize>,

    /// The share of the soak's requests that may go straight to the replicas
    #[arg(long, value_name = "PERCENT", default_value_t = 50, value_parser = clap::value_parser!(u8).range(..100))]
    direct: u8,

    /// Decides the soak's policy changes
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Scenario {
    /// 2,000 requests whose lookups hang
    Hanging,
    /// A flood of denials against a kind with 100,000 objects
    Denials,
    /// Single denials among 100,000 objects and among 200 of 1 MB, right after writes
    Confirmation,
    /// Many 40 MiB bodies at once
    Bodies,
    /// More idle connections and stalled handshakes than the server may hold
    Connections,
    /// Policies that burn their whole cost budget
    Burners,
    /// Writes, policy edits and link faults around one replica, checked against a model
    Freshness,
    /// Two replicas and two API servers through every fault, checked against a model
    Soak,
}

pub async fn run(args: Args) -> Result<()> {
    let binary = args.binary.clone().map_or_else(|| workspace::build_doorward(true), Ok)?;
    let run = Run { binary, is_full: true };
    let with_load_average = async |scenario: Scenario| {
        let outcome = scenario.run(&run, &args).await;
        let load = fs::read_to_string("/proc/loadavg")?;
        println!("  load average: {}", load.split(' ').next().unwrap_or_default());
        outcome
    };
    run_each(&args.scenarios, with_load_average).await
}

impl Scenario {
    async fn run(self, run: &Run, args: &Args) -> Result<()> {
        let length = args.minutes * Duration::from_secs(60);
        match self {
            Self::Hanging => scenarios::hanging(run, &ControlPlane::start().await?).await,
            Self::Denials => scenarios::denials(run, &ControlPlane::start().await?).await,
            Self::Confirmation => scenarios::confirmation(run, &ControlPlane::start().await?).await,
            Self::Bodies => scenarios::bodies(run).await,
            Self::Connections => scenarios::connections(run).await,
            Self::Burners => scenarios::burners(run).await,
            Self::Freshness => {
                scenarios::freshness(run, &ControlPlane::start().await?, length).await
            }
            Self::Soak => {
                let (requests, time) = args.requests.map_or((0, length), |it| (it, Duration::ZERO));
                let load =
                    Load { requests, time, direct_percent: args.direct.into(), seed: args.seed };
                scenarios::soak(run, load).await
            }
        }
    }
}
