//! Exceptions and overrides mean the same in the API server and in the webhook.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{exception, forbid, forbidding, json_patch, labelled, policy};
use doorward_testbed::{
    ADMITTED, AuditLog, Client, ControlPlane, Expected, POLICIES, Signal, UNREACHABLE, eventually,
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{EXCEPTIONS, libraries, until_ready};
use crate::fleet::Fleet;

const PLACES: [(&str, &str); 2] = [("placed", "APIServer"), ("called", "Webhook")];
const DENIED: Expected<'static> = (422, "");

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn exceptions_overrides_and_libraries_hold_in_both_places() -> Result<()> {
    let (log, builder) = AuditLog::attach(ControlPlane::builder())?;
    let fleet = Fleet::on(builder.start().await?).await?;
    let in_file = of_first_rules("in-file", json!({"names": ["in-file"]})).to_string();
    let (doorward, client) = (fleet.start(&[("spared.json", &in_file)], &[]).await?, &fleet.client);
    fleet.call(&doorward).await?;
    for (name, label) in [("legacy", "old"), ("strict", "enforced"), ("both", "enforced")] {
        client.post("/api/v1/namespaces", &labelled(name, label)).await?.admitted()?;
    }
    client.patch("/api/v1/namespaces/both", &labelled("both", "old")).await?.admitted()?;
    let (mut excepted, mut staged) = (Vec::new(), Vec::new());
    for (name, place) in PLACES {
        excepted.push(two_rules(name, place));
        staged.push(by_stage(&format!("staged-{name}"), place));
    }
    for policy in excepted.iter().chain(&staged) {
        client.post(POLICIES, policy).await?.admitted()?;
    }
    client.enforced(&PLACES).await?;
    client.enforced(&[("staged-placed", "APIServer"), ("staged-called", "Webhook")]).await?;

    let result = async {
        every_criterion_must_hold(client, &log).await?;
        a_broken_exception_exempts_nothing(&fleet).await?;
        an_exception_ends_when_it_expires(client).await?;
        a_whole_policy_is_excepted_with_its_mutations(client).await?;
        libraries::a_policy_follows_its_last_good_library(&fleet).await?;
        for name in ["staged-placed", "staged-called"] {
            the_first_override_wins(client, name).await?;
        }
        doorward.server.process.signal(Signal::KILL)?;
        with_doorward_dead(client).await?;
        a_new_replica_keeps_the_exception_of_a_broken_file(&fleet).await
    };
    result.await.map_err(|error| error.context(doorward.server.process.log_tail()))
}

/// Its rule `first` refuses the label `NAME`, and its other rule the label `NAME-2`.
fn two_rules(name: &str, place: &str) -> Value {
    let mut policy = forbid(name, place);
    let rules = policy["spec"]["validations"].as_array_mut().unwrap();
    rules[0]["name"] = "first".into();
    rules.push(forbidding(&format!("{name}-2"))[0].take());
    let is_for_it = format!(
        "has(object.metadata.labels) && object.metadata.labels.exists(it, it.startsWith('{name}'))"
    );
    policy["spec"]["matchConditions"] = json!([{"name": "labelled", "expression": is_for_it}]);
    policy
}

fn by_stage(name: &str, place: &str) -> Value {
    let stage = |label: &str, action| json!({"namespaceSelector": {"matchLabels": {label: "yes"}}, "validationActions": [action]});
    let mut policy = two_rules(name, place);
    policy["spec"]["validationActions"] = json!(["Audit"]);
    policy["spec"]["validationActionOverrides"] =
        json!([stage("old", "Warn"), stage("enforced", "Deny")]);
    policy
}

fn of_first_rules(name: &str, mut spec: Value) -> Value {
    spec["policies"] = PLACES.map(|(name, _)| json!({"name": name, "rules": ["first"]})).into();
    exception(name, spec)
}

fn config_map(name: &str, labels: &[&str]) -> Value {
    let labels = Value::from_iter(labels.iter().map(|label| (*label, "yes")));
    json!({"metadata": {"name": name, "labels": labels}, "data": {"size": "1"}})
}

/// Waits until both policies give `wanted` to a ConfigMap with their label and `more`.
async fn until(
    client: &Client,
    (namespace, name): (&str, &str),
    more: &[&str],
    (code, text): Expected<'_>,
) -> Result<()> {
    for (policy, _) in PLACES {
        let object = config_map(name, &[&[policy], more].concat());
        let gets_it = || async {
            client.try_create(namespace, "configmaps", &object).await?.refused(code, text)
        };
        eventually(&format!("{policy} to answer {namespace}/{name} with {code}"), gets_it).await?;
    }
    Ok(())
}

async fn every_criterion_must_hold(client: &Client, log: &AuditLog) -> Result<()> {
    let spec = json!({
        "namespaces": ["legacy", "strict"],
        "names": ["agent"],
        "namespaceSelector": {"matchLabels": {"old": "yes"}},
        "objectSelector": {"matchLabels": {"vendor": "yes"}},
        "matchConditions": [{"name": "small", "expression": "object.data.size == '1'"}],
    });
    client.post(EXCEPTIONS, &of_first_rules("agent", spec)).await?.admitted()?;
    let status = until_ready(client, &format!("{EXCEPTIONS}/agent"), "Active").await?;
    let applies_to = status["status"]["appliesTo"].to_string();
    ensure!(PLACES.iter().all(|(name, _)| applies_to.contains(name)), "{applies_to}");
    until(client, ("legacy", "agent"), &["vendor"], ADMITTED).await?;
    client.enforced(&PLACES).await?;

    for (policy, _) in PLACES {
        let spared = config_map("agent", &[policy, "vendor"]);
        for (namespace, object) in [
            ("strict", spared.clone()),
            ("both", spared.clone()),
            ("legacy", config_map("agent-2", &[policy, "vendor"])),
            ("legacy", config_map("agent", &[policy])),
            ("legacy", json!({"metadata": spared["metadata"], "data": {"size": "9"}})),
            // A condition that errors does not hold.
            ("legacy", json!({"metadata": spared["metadata"]})),
        ] {
            let answer = client.try_create(namespace, "configmaps", &object).await?;
            answer.refused(422, &format!("no {policy} here"))?;
        }
        let second = format!("{policy}-2");
        let object = config_map("agent", &[policy, "vendor", &second]);
        client.try_create("legacy", "configmaps", &object).await?.refused(422, &second)?;

        let is_it = |(key, value): (&String, &Value)| {
            key.contains(policy) && key.ends_with("exceptions") && value == "agent"
        };
        let annotations = log.annotations()?;
        let mut all = annotations.iter().flat_map(|it| it.as_object().unwrap());
        ensure!(all.any(is_it), "{policy} left no audit annotation");
    }
    Ok(())
}

async fn a_broken_exception_exempts_nothing(fleet: &Fleet) -> Result<()> {
    let (client, path) = (&fleet.client, format!("{EXCEPTIONS}/agent"));
    let broken = json!({"namespaces": ["default"], "matchConditions": [{"name": "a", "expression": "true ||"}]});
    let new = of_first_rules("broken", broken.clone());
    client.post(EXCEPTIONS, &new).await?.refused(422, "spec.matchConditions[0].expression")?;

    libraries::without_lint(fleet, || client.post(EXCEPTIONS, &new)).await?;
    let edit = json!({"spec": broken});
    libraries::without_lint(fleet, || client.patch(&path, &edit)).await?;
    until_ready(client, &format!("{EXCEPTIONS}/broken"), "CompileError").await?;
    until_ready(client, &path, "CompileError").await?;
    fleet.reconciled("after-the-edit").await?;
    until(client, ("default", "agent"), &["vendor"], DENIED).await?;
    until(client, ("legacy", "agent"), &["vendor"], ADMITTED).await
}

async fn an_exception_ends_when_it_expires(client: &Client) -> Result<()> {
    let path = format!("{EXCEPTIONS}/brief");
    let spec = json!({"names": ["brief"], "expires": "2999-01-01T00:00:00Z"});
    client.post(EXCEPTIONS, &of_first_rules("brief", spec)).await?.admitted()?;
    until(client, ("default", "brief"), &[], ADMITTED).await?;
    let soon = (Timestamp::now() + Duration::from_secs(3)).to_string();
    client.patch(&path, &json!({"spec": {"expires": soon}})).await?.admitted()?;
    until_ready(client, &path, "Expired").await?;
    until(client, ("default", "brief"), &[], DENIED).await
}

async fn a_whole_policy_is_excepted_with_its_mutations(client: &Client) -> Result<()> {
    let spec = json!({
        "matchConditions": [{"name": "named", "expression": "request.name == 'mutated'"}],
        "mutations": [json_patch("[JSONPatch{op: 'add', path: '/data/size', value: '2'}]")],
    });
    let spared = json!({"policies": [{"name": "doubles"}], "namespaces": ["legacy"]});
    client.post(EXCEPTIONS, &exception("unchanged", spared)).await?.admitted()?;
    until_ready(client, &format!("{EXCEPTIONS}/unchanged"), "UnknownPolicy").await?;
    client.post(POLICIES, &policy("doubles", spec)).await?.admitted()?;
    let size_in = async |namespace| {
        let answer =
            client.try_create(namespace, "configmaps", &config_map("mutated", &[])).await?;
        anyhow::Ok(answer.admitted()?["data"]["size"].take())
    };
    eventually("the mutation", || async {
        ensure!(size_in("default").await? == "2");
        Ok(())
    })
    .await?;
    ensure!(size_in("legacy").await? == "1");
    Ok(())
}

async fn the_first_override_wins(client: &Client, policy: &str) -> Result<()> {
    for (namespace, code, warnings) in
        [("default", 201, 0), ("legacy", 201, 1), ("both", 201, 1), ("strict", 422, 0)]
    {
        let answer = client.try_create(namespace, "configmaps", &labelled("a", policy)).await?;
        let seen = (answer.code, answer.warnings.len());
        ensure!(seen == (code, warnings), "{policy} in {namespace}: {answer:?}");
    }
    Ok(())
}

async fn with_doorward_dead(client: &Client) -> Result<()> {
    let create = async |namespace, name, labels: &[&str]| {
        client.try_create(namespace, "configmaps", &config_map(name, labels)).await
    };
    let is_dead = || async {
        create("strict", "a", &["staged-called"]).await?.refused(UNREACHABLE.0, UNREACHABLE.1)
    };
    eventually("the webhook to be gone", is_dead).await?;
    for namespace in ["default", "legacy", "both"] {
        create(namespace, "a", &["staged-called"]).await?.admitted()?;
    }
    the_first_override_wins(client, "staged-placed").await?;
    create("legacy", "agent", &["placed", "vendor"]).await?.admitted()?;
    create("legacy", "other", &["placed", "vendor"]).await?.refused(422, "no placed here")
}

async fn a_new_replica_keeps_the_exception_of_a_broken_file(fleet: &Fleet) -> Result<()> {
    let replica = fleet.start(&[("spared.json", "{")], &[]).await?;
    replica.server.ready().await?;
    fleet.call(&replica).await?;
    fleet.reconciled("after-the-restart").await?;
    until(&fleet.client, ("default", "in-file"), &[], ADMITTED).await?;
    until(&fleet.client, ("default", "other"), &[], DENIED).await
}
