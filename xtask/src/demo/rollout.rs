//! A short form of `docs/rollout.md`, with the same files.

use anyhow::{Result, ensure};
use doorward_testbed::{Client, POLICIES, eventually};
use serde_json::json;

use super::stage::{Stage, held};

const CLUSTER: &str = include_str!("../../../examples/rollout/cluster.yaml");
const POLICY: (&str, &str) = ("policy.yaml", include_str!("../../../examples/rollout/policy.yaml"));
const EXCEPTION: (&str, &str) =
    ("exception.yaml", include_str!("../../../examples/rollout/exception.yaml"));

pub async fn brings_a_rule_in(stage: &Stage) -> Result<()> {
    println!("\n4. A rule against the tag `latest` comes into a cluster that already breaks it.");
    stage.plane.apply(CLUSTER).await?;
    let audit = stage.audit(POLICY).await?;
    ensure!(audit.code == Some(1) && audit.stdout.contains(" 2 fail"), "{audit}");
    held("the audit names who would be refused, before anything is installed");

    println!("\n   The policy only warns at first, and the vendor's agent is excepted.");
    stage.kubectl("apply", (POLICY.0, &POLICY.1.replace("[Audit]", "[Warn]"))).await?.ok()?;
    let (client, path) = (Client::new(&stage.plane)?, format!("{POLICIES}/pinned-images"));
    client.condition("pinned-images", "Ready", "Enforced").await?;
    stage.kubectl("apply", EXCEPTION).await?.ok()?;
    eventually("one violation to be left", || async {
        ensure!(client.get(&path).await?.pointer("/status/violations") == Some(&json!(1)));
        Ok(())
    })
    .await?;
    stage.kubectl("get", POLICY).await?.ok()?;
    held("one violation is left");

    println!("\n   An override makes it deny in the namespace storefront.");
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": "storefront"}});
    let overrides = json!([{"namespaceSelector": selector, "validationActions": ["Deny"]}]);
    let patch = json!({"spec": {"validationActionOverrides": overrides}});
    client.patch(&path, &patch).await?.admitted()?;
    stage.until_answered(&deployment("storefront"), "is invalid").await?;
    let refused = stage.kubectl("create", ("storefront.yaml", &deployment("storefront"))).await?;
    ensure!(refused.stderr.contains("spec.template.spec.containers[0].image"), "{refused}");
    let warned = stage.kubectl("create", ("billing.yaml", &deployment("billing"))).await?;
    ensure!(warned.success() && warned.stderr.contains("Warning"), "{warned}");
    held("a Deployment is refused there, where its author sees it, and warned of elsewhere");
    Ok(())
}

fn deployment(namespace: &str) -> String {
    let labels = json!({"app": "web"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "web", "image": "nginx"}]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "namespace": namespace}, "spec": spec}).to_string()
}
