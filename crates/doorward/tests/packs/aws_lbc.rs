//! The AWS Load Balancer Controller's incident: a mutator that drops the fields it does not know.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::{Client, ControlPlane};
use serde_json::{Value, json};

use crate::live;

const PODS: &str = "/api/v1/namespaces/default/pods";
const SERVICES: &str = "/api/v1/namespaces/default/services";
const BINDINGS: &str = "/apis/elbv2.k8s.aws/v1beta1/namespaces/default/targetgroupbindings";

fn pod() -> Value {
    let probe = json!({"grpc": {"port": 9000, "service": "health"}});
    let spec = json!({
        "initContainers": [{"name": "proxy", "image": "proxy", "restartPolicy": "Always", "startupProbe": probe}],
        "containers": [{"name": "app", "image": "cart", "livenessProbe": probe, "readinessProbe": probe}],
        "os": {"name": "linux"},
        "hostUsers": false,
        "schedulingGates": [{"name": "example.com/quota"}],
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "cart", "labels": {"app": "cart"}}, "spec": spec})
}

fn binding(name: &str) -> Value {
    json!({
        "apiVersion": "elbv2.k8s.aws/v1beta1",
        "kind": "TargetGroupBinding",
        "metadata": {"name": name},
        "spec": {"targetType": "ip", "serviceRef": {"name": "cart"}},
    })
}

/// The spec that the API server stored.
async fn write(client: &Client, method: &str, path: &str, body: &Value) -> Result<Value> {
    let mut reply = client.send(method, path, body).await?;
    ensure!(reply.code < 300, "{reply:?}");
    Ok(reply.body["spec"].take())
}

#[tokio::test(flavor = "multi_thread")]
async fn through_the_api_server() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let client = Client::new(&plane)?;
    live::install(&plane, "aws-lbc").await?;
    let opt_in =
        json!({"metadata": {"labels": {"elbv2.k8s.aws/pod-readiness-gate-inject": "enabled"}}});
    write(&client, "PATCH", "/api/v1/namespaces/default", &opt_in).await?;
    let untouched = write(&client, "POST", &format!("{PODS}?dryRun=All"), &pod()).await?;

    let link = plane.relay()?;
    let webhook = live::serve(&plane, &link, "aws-lbc").await?;
    webhook.ready().await?;
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["pods", "services"]});
    webhook.register(&plane, "doorward", &json!({"rules": [rule], "timeoutSeconds": 30})).await?;

    // No watch can tell Doorward of the Service and the bindings in time.
    link.delay_watches(Duration::from_secs(60));
    a_service_gets_its_class_and_keeps_it(&client).await?;
    a_pod_gains_its_gates_and_loses_nothing(&client, untouched).await?;
    a_name_that_is_too_long_gives_a_warning(&plane, &client).await
}

async fn a_service_gets_its_class_and_keeps_it(client: &Client) -> Result<()> {
    let spec =
        json!({"type": "LoadBalancer", "selector": {"app": "cart"}, "ports": [{"port": 80}]});
    let service = json!({"metadata": {"name": "cart"}, "spec": spec});
    for (method, path) in [("POST", SERVICES.to_owned()), ("PUT", format!("{SERVICES}/cart"))] {
        let stored = write(client, method, &path, &service).await?;
        assert_eq!(stored["loadBalancerClass"], "service.k8s.aws/nlb", "{method}");
    }
    Ok(())
}

async fn a_pod_gains_its_gates_and_loses_nothing(
    client: &Client,
    mut expected: Value,
) -> Result<()> {
    assert_eq!(expected["containers"][0]["livenessProbe"]["grpc"]["port"], 9000);
    assert_eq!(expected["initContainers"][0]["restartPolicy"], "Always");
    expected["readinessGates"] = json!([
        {"conditionType": "target-health.elbv2.k8s.aws/inner"},
        {"conditionType": "target-health.elbv2.k8s.aws/outer"},
    ]);
    for name in ["outer", "inner"] {
        write(client, "POST", BINDINGS, &binding(name)).await?;
    }
    assert_eq!(write(client, "POST", PODS, &pod()).await?, expected);

    // One more gate would make the API server refuse every update.
    write(client, "POST", BINDINGS, &binding("later")).await?;
    let label = json!({"metadata": {"labels": {"tier": "front"}}});
    assert_eq!(write(client, "PATCH", &format!("{PODS}/cart"), &label).await?, expected);
    Ok(())
}

async fn a_name_that_is_too_long_gives_a_warning(
    plane: &ControlPlane,
    client: &Client,
) -> Result<()> {
    for length in [63, 64] {
        write(client, "POST", BINDINGS, &binding(&"n".repeat(length))).await?;
    }
    let mut pod = pod();
    pod["metadata"]["name"] = json!("cart-2");
    let created = plane.kubectl_with_stdin(&["create", "-ojson", "-f-"], &pod.to_string()).await?;
    assert_eq!(created.stderr.matches("its name is too long").count(), 1, "{created}");
    assert!(created.ok()?.contains(&format!("elbv2.k8s.aws/{}\"", "n".repeat(63))));
    Ok(())
}
