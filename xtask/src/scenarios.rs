//! Runs the scenarios of a task one after another.

use std::fmt::Debug;

use anyhow::{Result, ensure};
use clap::ValueEnum;

/// Runs those that are `chosen`, or all if none is. One that fails does not stop the others.
pub async fn run_each<S: ValueEnum + Copy + Debug>(
    chosen: &[S],
    run: impl AsyncFn(S) -> Result<()>,
) -> Result<()> {
    let mut failed = Vec::new();
    for scenario in if chosen.is_empty() { S::value_variants() } else { chosen } {
        println!("{scenario:?}");
        if let Err(error) = run(*scenario).await {
            println!("  FAILED: {error:#}");
            failed.push(scenario);
        }
    }
    ensure!(failed.is_empty(), "failed: {failed:?}");
    println!("Every scenario held.");
    Ok(())
}
