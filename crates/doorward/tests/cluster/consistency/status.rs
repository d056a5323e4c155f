//! The condition `Serializable` where the guarantee cannot be given.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{ingress, kubernetes_policy, list, policy, rule};
use doorward_testbed::{ADMISSION, ControlPlane, eventually};
use serde_json::{Value, json};

use super::pair::{INGRESSES, example};
use crate::fleet::Fleet;

/// A policy for ConfigMaps with a lookup that names `Serializable`.
fn explicit(name: &str, kind: &str, action: &str) -> Value {
    let lookup = json!({"name": "others", "apiVersion": "v1", "kind": kind, "fields": [], "consistency": "Serializable"});
    let validation = json!({"expression": "!lookups.others.get('default', 'stop').hasValue()"});
    policy(
        name,
        json!({"lookups": [lookup], "validations": [validation], "validationActions": [action]}),
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn a_policy_says_why_racing_writes_can_pass_it() -> Result<()> {
    let fleet = Fleet::on(ControlPlane::start().await?).await?;
    let client = &fleet.client;
    let no_ledger = json!({
        "matchConstraints": {"resourceRules": [rule("coordination.k8s.io", "leases", &["CREATE"])]},
        "validations": [{"expression": "request.name != 'doorward-ledger'", "reason": "Forbidden"}],
    });
    fleet.plane.apply(&list(&kubernetes_policy("no-ledger", no_ledger, Value::Null))).await?;
    eventually("the ledger to be forbidden", || async {
        let path = "/apis/coordination.k8s.io/v1/namespaces/default/leases?dryRun=All";
        client
            .post(path, &json!({"metadata": {"name": "doorward-ledger"}}))
            .await?
            .refused(403, "no-ledger")
    })
    .await?;
    fleet.plane.apply(&example("consistency/unique-host.yaml")?).await?;
    let policies = [
        ("named", "ConfigMap", "Deny"),
        ("warns", "ConfigMap", "Warn"),
        ("other", "Service", "Deny"),
    ];
    fleet
        .plane
        .apply(&list(&policies.map(|(name, kind, action)| explicit(name, kind, action))))
        .await?;
    let replica = fleet.start(&[], &[]).await?;
    fleet.call(&replica).await?;
    client.enforced(&[("unique-host", "Webhook")]).await?;
    client.condition("named", "Enforced", "Registered").await?;

    let message = client.condition("unique-host", "Serializable", "NoLedger").await?;
    ensure!(message.contains("the lookups ingresses stay Cached"), "{message}");
    client.post(INGRESSES, &ingress("first", "shop.example.com")).await?.admitted()?;
    ensure!(client.condition("named", "Ready", "NoLedger").await?.contains("unavailable"));
    let create = async || {
        client
            .post("/api/v1/namespaces/default/configmaps", &json!({"metadata": {"name": "a"}}))
            .await
    };
    create().await?.refused(503, "has no ledger")?;

    client
        .delete(&format!("{ADMISSION}/validatingadmissionpolicybindings/no-ledger"))
        .await?
        .admitted()?;
    for (name, reason) in [
        ("unique-host", "Ledger"),
        ("named", "Ledger"),
        ("warns", "NeverDenies"),
        ("other", "KindNotMatched"),
    ] {
        client.condition(name, "Serializable", reason).await?;
    }
    create().await?.admitted()?;

    let quota = example("consistency/team-quota.yaml")?.replace(", deployments/scale]", "]");
    fleet.plane.apply(&quota).await?;
    let message = client.condition("team-quota", "Serializable", "Ledger").await?;
    ensure!(
        message.contains("DELETE or UPDATE of the scale of apps/v1 Deployment is not matched"),
        "{message}"
    );
    Ok(())
}
