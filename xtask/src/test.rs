//! `cargo xtask test`: every test of the workspace.

use anyhow::Result;
use doorward_testbed::{Binaries, Version};

use crate::workspace;

#[derive(clap::Args)]
pub struct Args {
    /// Passed on to `cargo test`, such as a part of a test's name
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    cargo_args: Vec<String>,
}

pub async fn run(args: Args) -> Result<()> {
    // Installing first keeps downloads out of the tests' time limits.
    Binaries::get(Version::V1_34).await?;
    Binaries::get(Version::V1_24).await?;
    Binaries::helm().await?;
    let mut cargo = workspace::cargo();
    cargo.args(["test", "--workspace", "--locked", "--no-fail-fast"]).args(args.cargo_args);
    workspace::run(&mut cargo)
}
