//! `cargo xtask test`: every test of the workspace.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Result, ensure};
use doorward_testbed::{Binaries, Version};
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;

use crate::workspace;

/// Most tests wait for a control plane, so suites run side by side where cargo would run them in turn.
const SUITES_AT_ONCE: usize = 2;

#[derive(clap::Args)]
pub struct Args {
    /// Passed on to `cargo test`, such as a part of a test's name
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    cargo_args: Vec<String>,
}

/// One of cargo's messages, if it is about an executable.
#[derive(Deserialize)]
struct Artifact {
    executable: PathBuf,
    manifest_path: PathBuf,
    profile: Profile,
    target: Target,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

pub async fn run(args: Args) -> Result<()> {
    // Installing first keeps downloads out of the tests' time limits.
    Binaries::get(Version::V1_34).await?;
    Binaries::get(Version::V1_32).await?;
    Binaries::get(Version::V1_24).await?;
    Binaries::helm().await?;
    Binaries::helm_3().await?;
    Binaries::prometheus().await?;
    if !args.cargo_args.is_empty() {
        return workspace::run(cargo_test().args(args.cargo_args));
    }
    let runs = stream::iter(build_suites()?).map(run_suite).buffer_unordered(SUITES_AT_ONCE);
    let failed: Vec<PathBuf> = runs.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
    workspace::run(cargo_test().arg("--doc"))?;
    ensure!(failed.is_empty(), "these suites failed: {failed:#?}");
    println!("Every test passed.");
    Ok(())
}

fn cargo_test() -> std::process::Command {
    let mut cargo = workspace::cargo();
    cargo.args(["test", "--workspace", "--locked", "--no-fail-fast"]);
    cargo
}

fn build_suites() -> Result<Vec<Artifact>> {
    let mut cargo = cargo_test();
    cargo.args(["--no-run", "--message-format=json-render-diagnostics"]);
    let output = cargo.stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "the tests do not build");
    let messages = str::from_utf8(&output.stdout)?.lines();
    let artifacts = messages.filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let mut suites: Vec<_> = artifacts.filter(|artifact| artifact.profile.test).collect();
    ensure!(!suites.is_empty(), "cargo named no test");
    // This one takes as long as all the others together, so it must not start late.
    suites.sort_by_key(|it| (it.target.name != "cluster", it.executable.clone()));
    Ok(suites)
}

/// Shows the suite's output once it has ended, and returns its path if it failed.
async fn run_suite(suite: Artifact) -> Result<Option<PathBuf>> {
    let mut command = tokio::process::Command::new(&suite.executable);
    let output = command.current_dir(suite.manifest_path.with_file_name("")).output().await?;
    println!("     Running {}", suite.executable.display());
    print!("{}", String::from_utf8_lossy(&output.stdout));
    eprint!("{}", String::from_utf8_lossy(&output.stderr));
    Ok((!output.status.success()).then_some(suite.executable))
}
