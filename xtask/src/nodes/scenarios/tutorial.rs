//! The tutorial, word for word, with these nodes in place of kind's.

use std::time::Instant;

use anyhow::Result;
use doorward_testbed::manual::Shell;

use crate::nodes::cluster::Cluster;

pub async fn run(cluster: &Cluster<'_>) -> Result<()> {
    let (doorward, began) = (cluster.machine.program.to_string_lossy(), Instant::now());
    Shell::new(&cluster.plane, &doorward, &["chart"]).await?.follow_tutorial().await?;
    println!("  each command printed what the page shows, in {} s", began.elapsed().as_secs());
    Ok(())
}
