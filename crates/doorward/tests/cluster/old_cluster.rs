//! Kubernetes 1.24, which has no `matchConditions` and no admission policies.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{forbid, forbidding, list, policy, rule, use_lifelines};
use doorward_testbed::{Installation, Network, Signal, Version};
use serde_json::json;

#[tokio::test]
async fn everything_is_served_by_webhook_and_lifelines_still_never_wait() -> Result<()> {
    let Some(network) = Network::enter_with(Version::V1_24).await? else { return Ok(()) };
    let cluster = Installation::new(network, crate::DOORWARD).await?;
    let client = &cluster.client;
    let everything = json!({
        "matchConstraints": {"resourceRules": [rule("*", "*/*", &["CREATE", "UPDATE"])]},
        "matchConditions": [{"name": "not-exempt", "expression": "request.userInfo.username != 'exempt'"}],
        "validations": forbidding("bad"),
    });
    cluster
        .plane
        .apply(&list(&[policy("everything", everything), forbid("simple", "Auto")]))
        .await?;
    let replica = cluster.start("doorward-0").await?;
    client.enforced(&[("everything", "Webhook"), ("simple", "Webhook")]).await?;
    let why = client.condition("simple", "Placed", "Webhook").await?;
    ensure!(why.ends_with("the cluster does not run ValidatingAdmissionPolicy"), "{why}");
    let weaker = client.condition("simple", "Safeguarded", "NoMatchConditions").await?;
    ensure!(weaker.contains("exempt callers"), "{weaker}");
    replica.process.wait_for_log("some protections are weaker").await?;

    client.until_refused("simple", 422, "no simple here").await?;
    client.try_config_map("bad").await?.refused(422, "no bad here")?;
    client.named("exempt").try_config_map("bad").await?.admitted()?;
    let role = doorward_testbed::fixtures::labelled("role", "bad");
    client
        .post("/apis/rbac.authorization.k8s.io/v1/clusterroles", &role)
        .await?
        .refused(422, "no bad")?;

    replica.process.signal(Signal::KILL)?;
    replica.process.wait().await?;
    use_lifelines(client).await?;
    client.try_config_map("good").await?.refused(500, "failed calling webhook")?;
    cluster.run_documented("kubectl patch").await?;
    client.until("bad", doorward_testbed::ADMITTED, &[doorward_testbed::UNREACHABLE]).await
}
