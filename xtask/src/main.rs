//! Doorward's development tasks, one module each. Run them as `cargo xtask TASK`.

mod test;
mod workspace;

use anyhow::Result;
use clap::Parser;

/// Doorward's development tasks.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run every test, installing etcd and kube-apiserver if need be
    Test(test::Args),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Task::parse() {
        Task::Test(args) => test::run(args).await,
    }
}
