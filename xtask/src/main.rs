//! Doorward's development tasks, one module each. Run them as `cargo xtask TASK`.

mod bench;
mod bench_doctor;
mod conformance;
mod kinds;
mod test;
mod workspace;

use anyhow::Result;
use clap::Parser;

/// Doorward's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Measure speed and memory, as ratios
    Bench(bench::Args),
    /// Time the doctor over 50 webhooks, 10 of them silent
    BenchDoctor,
    /// Run a folder of results recorded from kube-apiserver, and print the counts
    Conformance(conformance::Args),
    /// Regenerate the tables of built-in kinds from a real API server
    Kinds,
    /// Run every test, installing etcd and kube-apiserver if need be
    Test(test::Args),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args).await,
        Task::BenchDoctor => bench_doctor::run().await,
        Task::Conformance(args) => conformance::run(&args),
        Task::Kinds => kinds::run().await,
        Task::Test(args) => test::run(args).await,
    }
}
