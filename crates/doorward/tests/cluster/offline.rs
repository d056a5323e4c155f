//! What needs no cluster: `crd`, `plan`, and reloading files.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{forbid, forbidding, list, policy};
use doorward_testbed::{CHART, Webhook, creation_review, eventually, run};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::DOORWARD;

async fn doorward(args: &[&str], stdin: &str) -> Result<String> {
    let mut command = Command::new(DOORWARD);
    command.args(args);
    run(command, stdin).await?.ok()
}

#[tokio::test]
async fn the_charts_crd_is_current() -> Result<()> {
    let committed = fs::read_to_string(format!("{CHART}/crds/admissionpolicies.yaml"))?;
    ensure!(
        doorward(&["crd"], "").await? == committed,
        "run `cargo run --bin doorward crd > chart/crds/admissionpolicies.yaml`"
    );
    Ok(())
}

#[tokio::test]
async fn the_plan_shows_placement_registration_and_rights() -> Result<()> {
    let lookups =
        json!([{"name": "ingresses", "apiVersion": "networking.k8s.io/v1", "kind": "Ingress"}]);
    let refers = policy("refers", json!({"lookups": lookups, "validations": forbidding("a")}));
    let policies = list(&[refers, forbid("simple", "Auto")]);
    let expected = r#"Placement
  refers  validate  Webhook, as it has lookups
  simple  validate  APIServer, as doorward-simple

Webhook entries
  configmaps.validate.doorward.dev: Fail after 3 s
    rule        CREATE, UPDATE of configmaps in core v1
    namespaces  kubernetes.io/metadata.name notin (doorward,kube-node-lease,kube-system)
    conditions  doorward.dev/not-a-lifeline.api-server, doorward.dev/not-only-finalizers
    policies    refers

RBAC rules for lookups
  - {apiGroups: ["networking.k8s.io"], resources: [ingresses], verbs: [get, list, watch]}

RBAC rules for audits
  - {apiGroups: [""], resources: ["configmaps"], verbs: [list]}
"#;
    assert_eq!(doorward(&["plan", "--policies=-"], &policies).await?, expected);
    let plan: Value =
        serde_json::from_str(&doorward(&["plan", "--policies=-", "-ojson"], &policies).await?)?;
    assert_eq!(plan["placement"][1]["objects"][0]["kind"], "ValidatingAdmissionPolicy");
    assert_eq!(plan["validatingWebhooks"][0]["clientConfig"]["path"], "/validate/fail/refers/file");
    Ok(())
}

#[tokio::test]
async fn files_are_reloaded_and_a_broken_one_keeps_its_last_good_version() -> Result<()> {
    let (policies, state) = (TempDir::new()?, TempDir::new()?);
    let write =
        |name: &str, text: String| fs::write(policies.path().join(format!("{name}.yaml")), text);
    for name in ["unreadable", "uncompilable", "removed"] {
        write(name, forbid(name, "Auto").to_string())?;
    }
    let [policies_path, state_path] = [&policies, &state].map(|it| it.path().to_str().unwrap());
    let webhook =
        Webhook::start(DOORWARD, &["--policies", policies_path, "--state", state_path]).await?;
    let refused = async || {
        let mut refused = Vec::new();
        for label in ["unreadable", "uncompilable", "removed", "added"] {
            let metadata = json!({"name": "a", "namespace": "default", "labels": {label: "yes"}});
            let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
            let response =
                webhook.review("/validate", &creation_review("configmaps", &object)).await?;
            refused.extend((response["allowed"] == false).then_some(label));
        }
        anyhow::Ok(refused)
    };
    let until = async |labels: &[&str], errors: f64| {
        eventually("the files to be reloaded", || async {
            let actual =
                (refused().await?, webhook.metric("doorward_policy_mistakes", &["files"]).await?);
            ensure!(actual == (labels.to_vec(), errors), "{actual:?}");
            Ok(())
        })
        .await
    };
    until(&["unreadable", "uncompilable", "removed"], 0.0).await?;

    write("unreadable", "spec: [".to_owned())?;
    write(
        "uncompilable",
        policy("uncompilable", json!({"validations": [{"expression": "1 +"}]})).to_string(),
    )?;
    write("added", forbid("added", "Auto").to_string())?;
    fs::remove_file(policies.path().join("removed.yaml"))?;
    until(&["unreadable", "uncompilable", "added"], 2.0).await?;

    write("unreadable", String::new())?;
    until(&["uncompilable", "added"], 1.0).await
}
