//! An optional lookup, while its kind comes and goes, and in an outage.

use anyhow::{Result, ensure};
use doorward_testbed::crds::schemaless;
use doorward_testbed::fixtures::{forbid, list, policy};
use doorward_testbed::{ADMITTED, ControlPlane, eventually};
use serde_json::{Value, json};

use crate::fleet::Fleet;

const CONSISTENCIES: [&str; 3] = ["cached", "serializable", "strong"];

/// Refuses a ConfigMap that is labelled with its name while there is a Freeze.
fn frozen(name: &str, api_version: &str) -> Value {
    let consistency = match name {
        "serializable" => "Serializable",
        "strong" => "Strong",
        _ => "Cached",
    };
    let lookup = json!({"name": "freezes", "apiVersion": api_version, "kind": "Freeze", "optional": true, "consistency": consistency});
    let expression = format!(
        "!('{name}' in object.metadata.?labels.orValue({{}})) || size(lookups.freezes.list('')) == 0"
    );
    policy(
        name,
        json!({"lookups": [lookup], "validations": [{"expression": expression, "message": "frozen"}]}),
    )
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_kind_that_is_not_served_has_no_objects_and_an_outage_is_one() -> Result<()> {
    let fleet = Fleet::on(ControlPlane::start().await?).await?;
    let (plane, client) = (&fleet.plane, &fleet.client);
    plane.apply(&list(&CONSISTENCIES.map(|it| forbid(it, "Webhook")))).await?;
    let replica = fleet.start(&[], &[]).await?;
    fleet.call(&replica).await?;
    client.enforced(&CONSISTENCIES.map(|it| (it, "Webhook"))).await?;
    // An edit does not wait for the kind.
    plane.apply(&list(&CONSISTENCIES.map(|it| frozen(it, "example.com/v1")))).await?;
    for name in CONSISTENCIES {
        client.condition(name, "Ready", "Enforced").await?;
        client.condition(name, "TypeChecked", "NoSchema").await?;
        let message = client.condition(name, "LookupsReady", "Allowed").await?;
        ensure!(message.contains("Freeze is not served"), "{message}");
        client.try_config_map(name).await?.admitted()?;
    }
    assert_eq!(replica.server.metric("doorward_lookups_total", &["Freeze", "failed"]).await?, 0.0);
    assert_eq!(replica.server.metric("doorward_cache_age_seconds", &["Freeze"]).await?, 0.0);

    plane.apply(&schemaless("example.com/v1", "Freeze", "Cluster").to_string()).await?;
    plane.apply("{apiVersion: example.com/v1, kind: Freeze, metadata: {name: now}}").await?;
    for name in CONSISTENCIES {
        client.until_refused(name, 422, "frozen").await?;
    }
    plane.kubectl(&["delete", "crd", "freezes.example.com"]).await?.ok()?;
    for name in CONSISTENCIES {
        client.until(name, ADMITTED, &[(422, "frozen"), (503, "Freeze")]).await?;
    }

    let mut required = frozen("strong", "example.com/v1");
    required["spec"]["lookups"][0]["optional"] = false.into();
    plane.apply(&required.to_string()).await?;
    ensure!(client.condition("strong", "Ready", "KindNotServed").await?.contains("stays in force"));
    client.try_config_map("strong").await?.admitted()?;

    // An aggregated API that is down may have objects.
    let service = json!({
        "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.down.example.com"},
        "spec": {
            "group": "down.example.com", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
            "service": {"namespace": "default", "name": "none"}, "insecureSkipTLSVerify": true,
        },
    });
    plane.apply(&service.to_string()).await?;
    eventually("the API to be down", || async {
        client.send("GET", "/apis/down.example.com/v1", &Value::Null).await?.refused(503, "")
    })
    .await?;
    plane.apply(&frozen("down", "down.example.com/v1").to_string()).await?;
    client.until_refused("down", 503, "Freeze").await
}
