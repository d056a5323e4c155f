//! The packs' rules under races through two replicas, and what passes once both are dead.

mod hnc;
mod kubeslice;

use anyhow::Result;
use doorward_packs::BuiltIn;
use doorward_testbed::fixtures::list;
use doorward_testbed::{Signal, workspace};
use serde_json::Value;

use super::pair::Pair;

const ROUNDS: usize = 4;

/// As objects, so that each has a status, and with a timeout that two busy cores can keep.
fn policies(pack: &str) -> Result<String> {
    let with_timeout = |mut it: Value| {
        if it["kind"] == "AdmissionPolicy" {
            it["spec"]["timeoutSeconds"] = 30.into();
        }
        it
    };
    let manifests = BuiltIn::named(pack).unwrap().read()?.manifests(None)?;
    Ok(list(&Vec::from_iter(manifests.into_iter().map(|it| with_timeout(it.into_value())))))
}

#[tokio::test(flavor = "multi_thread")]
async fn their_rules_hold_under_races_and_their_prechecks_with_doorward_dead() -> Result<()> {
    let file = |path: &str| std::fs::read_to_string(workspace::root().join(path));
    let manifests = [
        file("crates/doorward/tests/packs/crds/hnc.yaml")?,
        file("crates/doorward/tests/packs/crds/kubeslice.yaml")?,
        policies("hnc")?,
        policies("kubeslice")?,
    ];
    let pair = Pair::with(&manifests, &[hnc::ORDERED, kubeslice::ORDERED].concat()).await?;
    let client = pair.client();
    client.enforced(&[("hnc-quota", "Precheck"), ("kubeslice-cluster", "Precheck")]).await?;
    hnc::race(client).await?;
    kubeslice::race(client).await?;
    pair.drained().await?;

    for replica in &pair.replicas {
        replica.server.process.signal(Signal::KILL)?;
        replica.server.process.wait().await?;
    }
    hnc::while_down(client).await?;
    kubeslice::while_down(client).await
}
