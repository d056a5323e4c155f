//! Doorward's development tasks, one module each. Run them as `cargo xtask TASK`.

mod bench;
mod bench_doctor;
mod bench_hnc;
mod conformance;
mod demo;
mod dist;
mod image;
mod kinds;
#[cfg(target_arch = "x86_64")]
mod nodes;
mod release;
mod scenarios;
mod stress;
mod test;
mod upgrade;
mod workspace;

use anyhow::Result;
use clap::Parser;

/// Doorward's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure speed and memory, as ratios
    Bench(bench::Args),
    /// Time the doctor over 100 webhooks, 20 of them silent
    BenchDoctor,
    /// Compare the cost of the hnc pack among 50 and 5,000 unrelated namespaces
    BenchHnc(bench_hnc::Args),
    /// Run a folder of results recorded from kube-apiserver, and print the counts
    Conformance(conformance::Args),
    /// Replay three incidents, a rollout and a race on a real control plane, with Doorward in place
    Demo(demo::Args),
    /// Make an archive with the release binary, the chart, schemas and shell completions
    Dist,
    /// Make the container image as an OCI archive, with no container engine
    Image(image::Args),
    /// Regenerate the tables of built-in kinds from a real API server
    Kinds,
    /// Run the image and the chart under two real kubelets, in virtual machines
    #[cfg(target_arch = "x86_64")]
    Nodes(nodes::Args),
    /// Run a step of the release workflow
    Release(release::Args),
    /// Put the server under overload and faults
    Stress(stress::Args),
    /// Run every test, installing etcd and kube-apiserver if need be
    Test(test::Args),
    /// Replace replicas of an earlier release by this build, under steady writes
    Upgrade(upgrade::Args),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args).await,
        Task::BenchDoctor => bench_doctor::run().await,
        Task::BenchHnc(args) => bench_hnc::run(&args).await,
        Task::Conformance(args) => conformance::run(&args),
        Task::Dist => dist::build().map(|archive| println!("{}", archive.display())),
        Task::Demo(args) => demo::run(args).await,
        Task::Image(args) => image::run(&args),
        Task::Kinds => kinds::run().await,
        #[cfg(target_arch = "x86_64")]
        Task::Nodes(args) => nodes::run(args).await,
        Task::Release(args) => release::run(args).await,
        Task::Stress(args) => stress::run(args).await,
        Task::Test(args) => test::run(args).await,
        Task::Upgrade(args) => upgrade::run(&args),
    }
}
