//! What must hold under real kubelets.

pub mod changes;
pub mod operator;
pub mod power;
pub mod route;
pub mod tutorial;
pub mod uninstall;

use std::time::Instant;

use anyhow::{Context, Result};
use doorward_testbed::Traffic;

use super::load::WRITES;

/// Makes a change under `traffic`, of which not one write may get the wrong answer.
async fn under(
    traffic: Traffic,
    what: &str,
    change: impl Future<Output = Result<()>>,
) -> Result<()> {
    let began = Instant::now();
    change.await.with_context(|| what.to_owned())?;
    print!("  {what}, in {} s: ", began.elapsed().as_secs());
    traffic.finish(WRITES).await.with_context(|| what.to_owned())
}
