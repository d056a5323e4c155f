//! Lint's findings in a cluster: in the answer to `kubectl apply`, and in a policy's status.

use anyhow::{Result, ensure};
use doorward_testbed::crds::schemaless;
use doorward_testbed::fixtures::{forbid, policy, rule};
use doorward_testbed::{ControlPlane, POLICIES, eventually};
use serde_json::{Value, json};

use crate::fleet::Fleet;

fn checking(name: &str, [group, resource]: [&str; 2], expression: &str) -> Value {
    let rules = json!({"resourceRules": [rule(group, resource, &["CREATE"])]});
    policy(name, json!({"matchConstraints": rules, "validations": [{"expression": expression}]}))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_policy_that_would_do_nothing_says_so() -> Result<()> {
    let fleet = Fleet::on(ControlPlane::start().await?).await?;
    let member = fleet.start(&[], &[]).await?;
    fleet.call(&member).await?;
    kubectl_refuses_what_does_not_compile(&fleet).await?;
    slips_are_in_the_warnings_and_the_status(&fleet).await?;
    the_status_follows_a_definition(&fleet).await?;

    // With Doorward dead, policies can still be written, mended and deleted.
    member.stop().await?;
    let (client, path) = (&fleet.client, format!("{POLICIES}/broken"));
    client.post(POLICIES, &checking("broken", ["", "pods"], "1 +")).await?.admitted()?;
    let member = fleet.start(&[], &[]).await?;
    fleet.call(&member).await?;
    client.condition("broken", "Compiled", "CompileError").await?;
    let worse = json!({"spec": {"validations": [{"expression": "2 +"}]}});
    eventually("an edit to be refused", || async {
        client.patch(&format!("{path}?dryRun=All"), &worse).await?.refused(422, "is invalid")
    })
    .await?;
    client.patch(&path, &json!({"metadata": {"labels": {"a": "b"}}})).await?.admitted()?;
    client.delete(&path).await?.admitted().map(drop)
}

async fn kubectl_refuses_what_does_not_compile(fleet: &Fleet) -> Result<()> {
    let broken = checking("broken", ["", "pods"], "objet.a");
    eventually("the policy to be refused", || async {
        let answer = fleet.client.post(&format!("{POLICIES}?dryRun=All"), &broken).await?;
        answer.refused(422, "spec.validations[0].expression")
    })
    .await?;
    let error = format!("{:#}", fleet.plane.apply(&broken.to_string()).await.unwrap_err());
    ensure!(error.contains("did you mean `object`?"), "{error}");
    Ok(())
}

async fn slips_are_in_the_warnings_and_the_status(fleet: &Fleet) -> Result<()> {
    let client = &fleet.client;
    for (name, resource, expression, meant, enforced) in [
        ("resource", ["", "pod"], "!has(object.spec.hostNetwork)", "`pods`", "MatchesNothing"),
        ("group", ["core", "pods"], "!has(object.spec.hostNetwork)", "core", "MatchesNothing"),
        ("field", ["", "pods"], "!has(object.spec.hostNetwrok)", "`hostNetwork`", "Placed"),
    ] {
        let answer = client.post(POLICIES, &checking(name, resource, expression)).await?;
        ensure!(answer.is_admitted() && answer.warnings.concat().contains(meant), "{answer:?}");
        ensure!(client.condition(name, "TypeChecked", "Errors").await?.contains(meant));
        client.condition(name, "Enforced", enforced).await?;
    }
    let answer = client.post(POLICIES, &forbid("sound", "Auto")).await?;
    ensure!(answer.is_admitted() && answer.warnings.is_empty(), "{answer:?}");
    client.condition("sound", "TypeChecked", "None").await.map(drop)
}

async fn the_status_follows_a_definition(fleet: &Fleet) -> Result<()> {
    let client = &fleet.client;
    let sized = checking("sized", ["example.com", "widgets"], "has(object.size)");
    client.post(POLICIES, &sized).await?.admitted()?;
    client.condition("sized", "Enforced", "MatchesNothing").await?;
    for (field, reason) in [("sise", "Errors"), ("size", "None")] {
        let mut definition = schemaless("example.com/v1", "Widget", "Cluster");
        definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
            json!({"type": "object", "properties": {field: {"type": "integer"}}});
        fleet.plane.apply(&definition.to_string()).await?;
        client.condition("sized", "Ready", "Enforced").await?;
        eventually("the new schema to be read", || async {
            let message = client.condition("sized", "TypeChecked", reason).await?;
            ensure!(reason == "None" || message.contains("`sise`"), "{message}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}
