//! Whatever the API server stores gets a verdict, can be cached, and can be deleted.

use anyhow::{Context, Result, ensure};
use doorward_testbed::fixtures::{forbidding, json_patch, labelled, rule};
use doorward_testbed::{ControlPlane, crds, eventually};
use serde_json::{Value, json};

use super::tenant::{SHOP, TenantCluster, all_of, policy_on};

const SERVICES: &str = "/api/v1/namespaces/shop/services";
const GADGETS: &str = "/apis/example.com/v1/namespaces/shop/gadgets";

/// The API server keeps a `fieldsV1` as it came.
fn odd_fields() -> Vec<(&'static str, Vec<u8>)> {
    let nested =
        |depth| format!("{}{{}}{}", r#"{"f:a":"#.repeat(depth), "}".repeat(depth)).into_bytes();
    vec![
        ("latin-1", b"{\"f:caf\xe9\":{}}".to_vec()),
        ("cut-sequence", b"{\"f:\xf0\x9f\":{}}".to_vec()),
        ("lone-surrogate", br#"{"f:\ud800":{}}"#.to_vec()),
        ("deep", nested(300)),
        ("deepest", nested(2000)),
    ]
}

fn service(name: &str, label: &str, fields: &[u8]) -> Vec<u8> {
    let mut service = labelled(name, label);
    service["spec"] = json!({"type": "ExternalName", "externalName": name});
    service["metadata"]["managedFields"] = json!([
        {"manager": "odd", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": "@"},
    ]);
    let text = service.to_string();
    let (before, after) = text.split_once("\"@\"").unwrap();
    [before.as_bytes(), fields, after.as_bytes()].concat()
}

fn policies() -> Vec<Value> {
    let services = [rule("", "services", &["*"])];
    let gadgets = [rule("example.com", "gadgets", &["*"])];
    let not_deleted = json!([{"name": "written", "expression": "object != null"}]);
    let lookups = json!([
        {"name": "services", "apiVersion": "v1", "kind": "Service", "indexes": {"host": "[object.spec.externalName]"}},
        {"name": "gadgets", "apiVersion": "example.com/v1", "kind": "Gadget", "indexes": {"keys": "object.spec.keys.map(a, object.spec.keys.map(b, a + b)[0])"}},
    ]);
    let is_free = "lookups.services.by('host', request.name) == [] && lookups.gadgets.by('keys', request.name) == []";
    let stamp = json_patch("[JSONPatch{op: 'add', path: '/metadata/labels/stamp', value: 'yes'}]");
    vec![
        policy_on(
            "lenient",
            &services,
            json!({"placement": "Webhook", "failurePolicy": "Ignore", "matchConditions": not_deleted, "validations": forbidding("bad")}),
        ),
        policy_on(
            "strict",
            &[services[0].clone(), gadgets[0].clone()],
            json!({"placement": "Webhook", "mutations": [stamp], "validations": [{"expression": "true"}]}),
        ),
        policy_on(
            "unique",
            &[rule("", "configmaps", &["CREATE"])],
            json!({"lookups": lookups, "validations": [{"expression": is_free, "message": "taken"}]}),
        ),
        policy_on(
            "digs",
            &gadgets,
            json!({"placement": "Webhook", "matchConditions": [{"name": "asked", "expression": "object != null && 'dig' in object.metadata.labels"}],
            "validations": [{"expression": "'a'.follow(key, string(object.spec.deep.flatten(400).size())) != []"}]}),
        ),
    ]
}

#[tokio::test]
async fn odd_objects_get_verdicts_and_harm_no_lookup() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.apply(&crds::schemaless("example.com/v1", "Gadget", "Namespaced").to_string()).await?;
    // These are there before Doorward lists the kind. Later ones reach it by its watch.
    let admin = doorward_testbed::Client::new(&plane)?;
    for (name, fields) in odd_fields() {
        let early = service(&format!("early-{name}"), "any", &fields);
        admin
            .send_bytes("POST", "/api/v1/namespaces/default/services", early)
            .await?
            .admitted()
            .context(name)?;
    }
    let cluster = &TenantCluster::new(plane, &policies()).await?;
    all_of([
        ("listed", stored_objects_are_looked_up(cluster, "early").await),
        ("reviewed", reviews_get_their_verdicts(cluster).await),
        ("watched", stored_objects_are_looked_up(cluster, "late").await),
        ("deleted", odd_objects_can_be_repaired_and_deleted(cluster).await),
        ("custom", custom_resources_of_any_depth_and_size(cluster).await),
    ])
}

async fn try_name(cluster: &TenantCluster, name: &str) -> Result<doorward_testbed::Answer> {
    cluster.tenant.try_create(SHOP, "configmaps", &labelled(name, "any")).await
}

async fn stored_objects_are_looked_up(cluster: &TenantCluster, prefix: &str) -> Result<()> {
    try_name(cluster, "free").await?.admitted()?;
    let stored = format!(
        "doorward_cache_objects{{kind=\"v1 Service\"}} {}",
        if prefix == "early" { 6 } else { 11 }
    );
    eventually("the cache to hold them", || async {
        ensure!(cluster.metrics().await?.contains(&stored));
        Ok(())
    })
    .await?;
    for (name, _) in odd_fields() {
        try_name(cluster, &format!("{prefix}-{name}"))
            .await?
            .refused(422, "taken")
            .context(name)?;
    }
    ensure!(!cluster.doorward.process.logs().contains("cannot watch"));
    Ok(())
}

async fn reviews_get_their_verdicts(cluster: &TenantCluster) -> Result<()> {
    for (name, fields) in odd_fields() {
        let create = |label| {
            cluster.tenant.send_bytes(
                "POST",
                SERVICES,
                service(&format!("late-{name}"), label, &fields),
            )
        };
        create("bad").await?.refused(422, "no bad here").context(name)?;
        create("good").await?.admitted().context(name)?;
    }
    let stamped = cluster
        .plane
        .kubectl(&["get", "services", "-nshop", "-lstamp=yes", "-oname"])
        .await?
        .ok()?;
    ensure!(stamped.lines().count() == odd_fields().len(), "{stamped}");
    Ok(())
}

async fn odd_objects_can_be_repaired_and_deleted(cluster: &TenantCluster) -> Result<()> {
    for (name, _) in odd_fields() {
        let path = format!("{SERVICES}/late-{name}");
        cluster
            .tenant
            .patch(&path, &json!({"metadata": {"labels": {"new": "yes"}}}))
            .await?
            .admitted()
            .context(name)?;
        cluster.tenant.delete(&path).await?.admitted().context(name)?;
        try_name(cluster, &format!("late-{name}")).await?.admitted().context(name)?;
    }
    Ok(())
}

async fn custom_resources_of_any_depth_and_size(cluster: &TenantCluster) -> Result<()> {
    let gadget = |name: &str, label: &str, spec: &str| {
        let metadata = &labelled(name, label)["metadata"];
        format!(r#"{{"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {metadata}, "spec": {spec}}}"#).into_bytes()
    };
    let deep = format!(r#"{{"deep": {}{}}}"#, "[".repeat(3000), "]".repeat(3000));
    let wide = json!({"many": vec![0; 500_000]}).to_string();
    // The index passes its cost limit on this one.
    let costly = json!({"keys": vec!["k"; 1000]}).to_string();
    let plain = json!({"keys": ["a"]}).to_string();
    let specs = [("deep", &deep), ("wide", &wide), ("costly", &costly), ("plain", &plain)];
    for (name, spec) in specs {
        cluster
            .tenant
            .send_bytes("POST", GADGETS, gadget(name, "any", spec))
            .await?
            .admitted()
            .context(name)?;
    }
    let digging = cluster.tenant.send_bytes("POST", GADGETS, gadget("dug", "dig", &deep)).await?;
    digging.refused(500, "policy digs is at fault")?;
    cluster.doorward.process.wait_for_log("an index leaves objects out").await?;
    eventually("the index to find the last", || async {
        try_name(cluster, "aa").await?.refused(422, "taken")
    })
    .await?;
    try_name(cluster, "free").await?.admitted()?;
    for (name, _) in specs {
        cluster.tenant.delete(&format!("{GADGETS}/{name}")).await?.admitted().context(name)?;
    }
    Ok(())
}
