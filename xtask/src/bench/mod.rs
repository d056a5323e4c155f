//! `cargo xtask bench`: Doorward against the floor and against itself, as ratios.

mod audit;
mod cached;
mod consistency;
mod direct;
mod load;
mod offline;
mod tenants;
mod through_api_server;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::ValueEnum;
use doorward_manifest::{Source, objects};
use doorward_testbed::{ControlPlane, Process, Webhook};
use serde_json::Value;
use tempfile::TempDir;

use self::load::Generator;
use crate::workspace;

const MIB: f64 = 1024.0 * 1024.0;

#[derive(clap::Args)]
pub struct Args {
    /// A folder with pod-review.json, export-review.json and export-state.yaml. If it also has
    /// policies.yaml and state.yaml, those judge the pod in place of the pod-security pack
    workload: Option<PathBuf>,

    /// Run only these
    #[arg(long, value_delimiter = ',')]
    only: Vec<Measure>,

    /// How long each turn lasts
    #[arg(long, default_value_t = 3)]
    seconds: u32,

    /// How many turns each side gets. The medians are reported
    #[arg(long, default_value_t = 3)]
    turns: usize,

    /// A folder with the `doorward` and `floor` to measure, in place of building them
    #[arg(long, value_name = "DIR")]
    binaries: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    Pods,
    Mutation,
    Policies,
    TenantObjects,
    TenantFiles,
    Size,
    Check,
    CheckList,
    Test,
    Lint,
    Exports,
    ApiServer,
    Consistency,
    Cache,
    Audit,
}

/// What every measure needs.
struct Bench {
    doorward: PathBuf,
    floor: PathBuf,
    workload: PathBuf,
    load: Generator,
    scratch: TempDir,
}

pub async fn run(args: Args) -> Result<()> {
    let binary = |name| {
        args.binaries
            .as_ref()
            .map_or_else(|| workspace::build(name, true), |folder| Ok(folder.join(name)))
    };
    let bench = Bench {
        doorward: binary("doorward")?,
        floor: binary("floor")?,
        workload: args.workload.clone().unwrap_or_else(|| workspace::root().join("bench/workload")),
        load: Generator::new(args.seconds, args.turns)?,
        scratch: TempDir::new()?,
    };
    println!("| Measure | Result | Target | Met | From |\n|---|---|---|---|---|");
    for measure in Measure::value_variants()
        .iter()
        .filter(|measure| args.only.is_empty() || args.only.contains(measure))
    {
        match measure {
            Measure::Pods => direct::pods(&bench).await?,
            Measure::Mutation => direct::mutation(&bench).await?,
            Measure::Policies => direct::many_policies(&bench).await?,
            Measure::TenantObjects => tenants::objects(&bench).await?,
            Measure::TenantFiles => tenants::files(&bench).await?,
            Measure::Size => direct::large_object(&bench).await?,
            Measure::Check => offline::check(&bench).await?,
            Measure::CheckList => offline::check_list(&bench).await?,
            Measure::Test => offline::test(&bench).await?,
            Measure::Lint => offline::lint(&bench).await?,
            Measure::Exports => cached::exports(&bench).await?,
            Measure::ApiServer => through_api_server::creations(&bench).await?,
            Measure::Consistency => consistency::writes(&bench).await?,
            Measure::Audit => audit::pods(&bench).await?,
            Measure::Cache => cached::large_cache(&bench).await?,
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Target {
    AtMost(f64),
    AtLeast(f64),
    /// The figure is there to explain another.
    None,
}

fn report(measure: &str, result: f64, unit: &str, target: Target, from: &str) {
    let answer = |met| if met { "yes" } else { "no" };
    let (target, met) = match target {
        Target::AtMost(limit) => (format!("≤ {limit}{unit}"), answer(result <= limit)),
        Target::AtLeast(limit) => (format!("≥ {limit}{unit}"), answer(result >= limit)),
        Target::None => (String::new(), ""),
    };
    println!("| {measure} | {result:.2}{unit} | {target} | {met} | {from} |");
}

impl Bench {
    fn review(&self, name: &str) -> Result<Value> {
        let path = self.workload.join(name);
        Ok(serde_json::from_slice(
            &fs::read(&path).with_context(|| format!("reading {}", path.display()))?,
        )?)
    }

    /// Kubernetes' own policies for pods, and their parameters, if the workload has them.
    fn kubernetes_policies(&self) -> Option<[String; 2]> {
        let files = ["policies.yaml", "state.yaml"].map(|name| self.workload.join(name));
        files.iter().all(|file| file.exists()).then(|| files.map(|file| file.display().to_string()))
    }

    /// The flag that loads the policies for pods, and the file with their parameters.
    fn pod_policies(&self) -> Result<[String; 2]> {
        Ok(match self.kubernetes_policies() {
            Some([policies, state]) => [format!("--policies={policies}"), state],
            None => {
                let params = self.write("params.yaml", "level: restricted")?;
                [format!("--pack=pod-security={params}"), self.write("nothing.yaml", "")?]
            }
        })
    }

    /// The flags that load those without a cluster.
    fn pod_sources(&self) -> Result<Vec<String>> {
        let [policies, state] = self.pod_policies()?;
        Ok(vec![policies, "--state".into(), state])
    }

    /// Writes a scratch file, and returns its path.
    fn write(&self, name: &str, contents: &str) -> Result<String> {
        let path = self.scratch.path().join(name);
        fs::write(&path, contents)?;
        Ok(path.display().to_string())
    }

    async fn serve(&self, args: &[impl AsRef<str>]) -> Result<Webhook> {
        Webhook::start(&self.doorward, &args.iter().map(AsRef::as_ref).collect::<Vec<_>>()).await
    }

    async fn floor(&self) -> Result<Webhook> {
        Webhook::spawn(Command::new(&self.floor)).await
    }
}

/// Runs a command to its end, and gives its time in milliseconds, its peak RSS in MiB and its output.
async fn timed(command: &mut Command) -> Result<(f64, f64, String)> {
    let (began, process, mut peak) = (Instant::now(), Process::spawn(command)?, 0);
    while process.exit_status().is_none() {
        peak = process.usage().map_or(peak, |usage| usage.peak_rss);
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    Ok((began.elapsed().as_secs_f64() * 1e3, peak as f64 / MIB, process.logs()))
}

/// Applies a file's CRDs, and then its other objects.
async fn store(plane: &ControlPlane, file: &str) -> Result<()> {
    let is_crd = |it: &Value| it.get("kind").is_some_and(|kind| kind == "CustomResourceDefinition");
    let (crds, others): (Vec<_>, Vec<_>) =
        read_objects(Path::new(file))?.into_iter().partition(is_crd);
    for objects in [crds, others].into_iter().filter(|it| !it.is_empty()) {
        plane.apply(&json_lines(objects)).await?;
    }
    Ok(())
}

async fn admin_token(plane: &ControlPlane) -> Result<String> {
    plane.kubectl(&["config", "view", "--raw", "-ojsonpath={.users[0].user.token}"]).await?.ok()
}

fn read_objects(path: &Path) -> Result<Vec<Value>> {
    let source = Source::new(path.display().to_string(), &fs::read(path)?)?;
    objects(&source).map(|object| Ok(object?.into_value())).collect()
}

fn json_lines(values: impl IntoIterator<Item = Value>) -> String {
    values.into_iter().map(|value| format!("{value}\n")).collect()
}
