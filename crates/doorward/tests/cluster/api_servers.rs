//! An API server starts, restarts and upgrades under any policy, with Doorward alive or dead.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{json_patch, labelled, list, policy, rule};
use doorward_testbed::{
    ApiServer, Installation, Network, POLICIES, Relay, Signal, UNREACHABLE, Version, eventually,
};
use serde_json::{Value, json};

const ENDPOINTS: &str = "/api/v1/namespaces/default/endpoints/kubernetes";
const BOOTSTRAP_BINDING: &str =
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:basic-user";

#[tokio::test]
async fn no_policy_keeps_an_api_server_from_starting() -> Result<()> {
    let Some(network) = Network::enter_with(Version::V1_32).await? else { return Ok(()) };
    let plane = network.control_plane().flag("--endpoint-reconciler-type=lease").start().await?;
    let cluster = Installation::on(plane, network, crate::DOORWARD).await?;
    let (server, service) = (cluster.plane.api_server(0), cluster.plane.relay()?);
    let kubeconfig = cluster.kubeconfig_via(&service).await?;
    let replica = cluster.run_with(&kubeconfig, cluster.pod("doorward-0").await?, &[])?;
    cluster.publish(&[&replica]).await?;
    a_quota_update_is_matched_only_with_lifelines(&cluster).await?;

    put_policies_on_everything(&cluster).await?;
    comes_back(server, &service, server.start()).await?;
    comes_back(server, &service, server.upgrade(Version::default())).await?;

    // As in an upgrade, the next start has a binding to create.
    eventually("a deletion", || async {
        cluster.client.delete(BOOTSTRAP_BINDING).await?.admitted()
    })
    .await?;
    replica.process.signal(Signal::KILL)?;
    comes_back(server, &service, server.start()).await?;
    cluster.client.get(BOOTSTRAP_BINDING).await?;
    cluster.client.until("any", UNREACHABLE, &[]).await
}

/// Plays kube-proxy: `service` leads to the API server only once that has written its endpoint again.
async fn comes_back(
    server: &ApiServer,
    service: &Relay,
    start: impl Future<Output = Result<()>>,
) -> Result<()> {
    let client = server.client()?;
    let before = client.get(ENDPOINTS).await?;
    service.cut().await;
    server.shut_down().await?;
    start.await?;
    eventually("the API server to write its endpoint", || async {
        let now = client.get(ENDPOINTS).await?;
        ensure!(now["metadata"]["resourceVersion"] != before["metadata"]["resourceVersion"]);
        ensure!(now["subsets"][0]["addresses"][0].is_object(), "{now}");
        Ok(())
    })
    .await?;
    service.restore()
}

async fn put_policies_on_everything(cluster: &Installation) -> Result<()> {
    let only_admin = json!([{"expression": "request.userInfo.username == 'admin'"}]);
    let lookup = json!({
        "lookups": [{"name": "all", "apiVersion": "v1", "kind": "Namespace", "consistency": "Strong"}],
        "validations": [{"expression": "lookups.all.get('default').hasValue()"}],
    });
    let fails =
        "request.userInfo.username == 'admin' ? [] : [JSONPatch{op: 'remove', path: '/no'}]";
    let specs = [
        ("lookup", lookup),
        ("placed", json!({"validations": only_admin})),
        ("called", json!({"validations": only_admin, "placement": "Webhook"})),
        ("mutation", json!({"mutations": [json_patch(fails)]})),
    ];
    let mut policies = Vec::new();
    for (name, mut spec) in specs {
        let operations: &[_] = if name == "mutation" { &["CREATE", "UPDATE"] } else { &["*"] };
        spec["matchConstraints"] = json!({"resourceRules": [rule("*", "*/*", operations)]});
        policies.push(policy(name, spec.clone()));
        spec["includeLifelines"] = true.into();
        if name == "placed" {
            spec["placement"] = "APIServer".into();
        }
        policies.push(policy(&format!("{name}-with-lifelines"), spec));
    }
    cluster.plane.apply(&list(&policies)).await?;
    let names = policies.iter().filter_map(|policy| policy["metadata"]["name"].as_str());
    for name in names.filter(|name| !name.starts_with("placed")) {
        cluster.client.condition(name, "Enforced", "Registered").await?;
    }
    cluster
        .client
        .enforced(&[("placed", "APIServer"), ("placed-with-lifelines", "APIServer")])
        .await
}

/// The API server updates a quota's status as itself, but for a user's write.
async fn a_quota_update_is_matched_only_with_lifelines(cluster: &Installation) -> Result<()> {
    let (client, namespace) = (&cluster.client, "/api/v1/namespaces/kube-public");
    let quota = json!({"metadata": {"name": "maps"}, "spec": {"hard": {"configmaps": "1M"}}});
    client.post(&format!("{namespace}/resourcequotas"), &quota).await?.admitted()?;
    let status = json!({"status": {"hard": {"configmaps": "1M"}, "used": {"configmaps": "0"}}});
    client.patch(&format!("{namespace}/resourcequotas/maps/status"), &status).await?.admitted()?;
    let guard = |name: &str, placement: &str, include_lifelines: bool| -> Value {
        let rules = json!({"resourceRules": [rule("", "resourcequotas/status", &["UPDATE"])]});
        let validations = json!([{"expression": "false", "message": format!("by {name}.")}]);
        let spec = json!({"matchConstraints": rules, "validations": validations, "placement": placement, "includeLifelines": include_lifelines});
        policy(name, spec)
    };
    let (path, map) =
        (format!("{namespace}/configmaps"), json!({"metadata": {"generateName": "a"}}));

    cluster.plane.apply(&list(&[guard("a", "Webhook", false), guard("b", "Auto", false)])).await?;
    client.enforced(&[("a", "Webhook"), ("b", "APIServer")]).await?;
    client.post(&path, &labelled("counted", "any")).await?.admitted()?;
    let counted = client.get(&format!("{namespace}/resourcequotas/maps")).await?;
    assert_eq!(counted["status"]["used"]["configmaps"], "1");

    // A placed policy comes first, so it is the one to refuse once both are in force.
    for (name, placement) in [("c", "Webhook"), ("d", "Auto")] {
        client.post(POLICIES, &guard(name, placement, true)).await?.admitted()?;
        eventually("the quota's update to be refused", || async {
            client.post(&path, &map).await?.refused(422, &format!("by {name}."))
        })
        .await?;
    }
    Ok(())
}
