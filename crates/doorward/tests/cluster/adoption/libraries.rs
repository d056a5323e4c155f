//! A library in the cluster, and the policies that import it.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{library, policy};
use doorward_testbed::{Answer, POLICIES, eventually};
use serde_json::json;

use super::{LIBRARIES, until_ready};
use crate::fleet::Fleet;

/// Makes a write while the API server cannot reach Doorward, so that lint does not refuse it.
pub async fn without_lint<F: Future<Output = Result<Answer>>>(
    fleet: &Fleet,
    write: impl Fn() -> F,
) -> Result<()> {
    fleet.balancer.cut().await;
    let written = eventually("the write", || async { write().await?.admitted() }).await;
    fleet.balancer.restore().and(written.map(drop))
}

pub async fn a_policy_follows_its_last_good_library(fleet: &Fleet) -> Result<()> {
    let (client, path) = (&fleet.client, format!("{LIBRARIES}/team"));
    let refusing = |label: &str| {
        let body = format!("has(it.metadata.labels) && '{label}' in it.metadata.labels");
        library("team", &[("isBad", &["it"], &body)])
    };
    let spec = json!({
        "imports": [{"name": "team"}],
        "validations": [{"expression": "!team.isBad(object)", "message": "it is bad"}],
    });
    // As in one `kubectl apply`, the policy comes at once after its library.
    client.post(LIBRARIES, &refusing("one")).await?.admitted()?;
    let answer = client.post(POLICIES, &policy("imports", spec)).await?;
    ensure!(answer.is_admitted() && answer.warnings.is_empty(), "{answer:?}");
    client.enforced(&[("imports", "APIServer")]).await?;
    client.until_refused("one", 422, "it is bad").await?;

    client.patch(&path, &refusing("two")).await?.admitted()?;
    client.until_refused("two", 422, "it is bad").await?;
    client.until_admitted("one").await?;
    let imported_by = &client.get(&path).await?["status"]["importedBy"];
    ensure!(*imported_by == json!(["imports"]), "{imported_by}");

    let broken = library("team", &[("isBad", &["it"], "it.")]);
    client.patch(&path, &broken).await?.refused(422, "spec.functions[0].expression")?;
    without_lint(fleet, || client.patch(&path, &broken)).await?;
    until_ready(client, &path, "CompileError").await?;
    fleet.reconciled("after-the-error").await?;
    client.try_config_map("two").await?.refused(422, "it is bad")?;

    client.delete(&path).await?.admitted()?;
    client.condition("imports", "Ready", "CompileError").await?;
    fleet.reconciled("after-the-deletion").await?;
    client.try_config_map("two").await?.refused(422, "it is bad")
}
