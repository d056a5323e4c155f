//! The scenarios of `cargo xtask stress`, small and untimed.
#![cfg(target_os = "linux")]

#[path = "../../../../xtask/src/stress/scenarios/mod.rs"]
mod scenarios;

use std::time::Duration;

use anyhow::{Context, Result};
use doorward_testbed::ControlPlane;

use self::scenarios::{Load, Run};

fn quick() -> Run {
    Run { binary: env!("CARGO_BIN_EXE_doorward").into(), is_full: false }
}

#[tokio::test(flavor = "multi_thread")]
async fn lookups_keep_their_promises_under_floods_and_faults() -> Result<()> {
    let (run, plane) = (quick(), ControlPlane::start().await?);
    scenarios::hanging(&run, &plane).await.context("hanging")?;
    scenarios::denials(&run, &plane).await.context("denials")?;
    scenarios::confirmation(&run, &plane).await.context("confirmation")?;
    scenarios::freshness(&run, &plane, Duration::from_secs(9)).await.context("freshness")
}

#[tokio::test(flavor = "multi_thread")]
async fn no_verdict_is_wrong_through_a_rollout_and_a_restore() -> Result<()> {
    let load = Load { requests: 0, time: Duration::ZERO, direct_percent: 50, seed: 0 };
    scenarios::soak(&quick(), load).await
}

#[tokio::test(flavor = "multi_thread")]
async fn large_bodies_take_turns() -> Result<()> {
    scenarios::bodies(&quick()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn idle_connections_make_way_for_new_ones() -> Result<()> {
    scenarios::connections(&quick()).await
}

#[tokio::test(flavor = "multi_thread")]
async fn policies_that_burn_their_budget_hold_up_no_other() -> Result<()> {
    scenarios::burners(&quick()).await
}
