//! Loops, name clashes and quotas. No controller runs, so the test writes what it would.

use anyhow::{Result, ensure};
use doorward_testbed::{Client, UNREACHABLE, eventually};
use serde_json::{Map, Value, json};

use super::ROUNDS;
use crate::consistency::pair::{WRITERS, codes, winners};

pub const ORDERED: &[&str] = &["hnc-anchor", "hnc-object", "hnc-parent", "hnc-quota-usage"];

const CONTROLLER: &str = "system:serviceaccount:hnc-system:default";
const LIMIT: usize = 5;

fn create(namespace: &str, kind: &str, name: &str, spec: &Value) -> (&'static str, String, Value) {
    let path =
        format!("/apis/hnc.x-k8s.io/v1alpha2/namespaces/{namespace}/{}s", kind.to_lowercase());
    let api_version = "hnc.x-k8s.io/v1alpha2";
    (
        "POST",
        path,
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}),
    )
}

/// `names` has the namespace and then its ancestors.
async fn add_namespace(client: &Client, names: &[&str]) -> Result<()> {
    let label = |(depth, name): (usize, _)| {
        (format!("{name}.tree.hnc.x-k8s.io/depth"), json!(depth.to_string()))
    };
    let labels = Map::from_iter(names.iter().enumerate().map(label));
    let namespace = json!({"metadata": {"name": names[0], "labels": labels}});
    client.named(CONTROLLER).post("/api/v1/namespaces", &namespace).await?.admitted().map(drop)
}

pub async fn race(client: &Client) -> Result<()> {
    for names in [&["top"][..], &["left", "top"], &["right", "top"]] {
        add_namespace(client, names).await?;
    }
    for round in 0..ROUNDS {
        let name = |node: usize| format!("loop{round}-{}", node % 3);
        for node in 0..3 {
            add_namespace(client, &[&name(node)]).await?;
        }
        let link = |node| {
            create(
                &name(node),
                "HierarchyConfiguration",
                "hierarchy",
                &json!({"parent": name(node + 1)}),
            )
        };
        ensure!(winners(&client.race((0..3).map(link)).await?, 409, "would close the loop")? == 2);

        let anchor =
            |node| create(&name(node), "SubnamespaceAnchor", &format!("sub{round}"), &json!({}));
        ensure!(winners(&client.race((0..3).map(anchor)).await?, 409, "has an anchor")? == 1);

        let role = |namespace| {
            let path = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/roles");
            ("POST", path, json!({"metadata": {"name": format!("role{round}")}}))
        };
        let mut roles = ["top", "left"].map(role);
        roles.rotate_left(round % 2);
        ensure!(winners(&client.race(roles).await?, 409, "overwrit")? == 1);
    }
    limits_are_valid_if_a_resource_quota_is(client).await?;
    the_subtree_fills_its_quota_and_no_more(client).await
}

async fn limits_are_valid_if_a_resource_quota_is(client: &Client) -> Result<()> {
    let long = |length| format!("{}/x", "a".repeat(length));
    let names = "pods cpu storage widgets services.nodeports requests.storage limits.storage hugepages-2Mi \
        hugepages- requests.hugepages-1Gi limits.hugepages-1Gi count/jobs.batch example.com/gpu \
        requests.example.com/gpu kubernetes.io/x Example.com/x a/b/c /x a.b/x_y a/-x";
    let names = names.split(' ').map(str::to_owned).chain([244, 245, 253, 254].map(long));
    let amounts =
        [json!(2), json!("0"), json!("-1m"), json!("2000m"), json!("1.9999"), json!("1e30")];
    let limits = names.map(|name| json!({name: "1500m"}));
    for hard in limits.chain(amounts.map(|amount| json!({"pods": amount}))) {
        let spec = json!({"hard": hard});
        let (_, path, ours) = create("top", "HierarchicalResourceQuota", "trial", &spec);
        let theirs = json!({"metadata": {"name": "trial"}, "spec": spec});
        let theirs =
            client.post("/api/v1/namespaces/top/resourcequotas?dryRun=All", &theirs).await?;
        let ours = client.post(&format!("{path}?dryRun=All"), &ours).await?;
        ensure!(ours.code == theirs.code, "{hard}: {ours:?}, and the API server {theirs:?}");
    }
    Ok(())
}

/// The API server raises a quota for several waiting creations at once, and all of them fail if that is
/// refused. So the race may leave room, which later writers get.
async fn the_subtree_fills_its_quota_and_no_more(client: &Client) -> Result<()> {
    let (hard, namespaces) = (json!({"configmaps": LIMIT.to_string()}), ["top", "left", "right"]);
    let limit = create("top", "HierarchicalResourceQuota", "limit", &json!({"hard": hard}));
    client.race([limit]).await?.remove(0).admitted()?;
    let config_map = |number: usize, query| {
        let path = format!("/api/v1/namespaces/{}/configmaps{query}", namespaces[number % 3]);
        ("POST", path, json!({"metadata": {"name": format!("c{number}")}}))
    };
    for (number, namespace) in namespaces.iter().enumerate() {
        let quotas = format!("/api/v1/namespaces/{namespace}/resourcequotas");
        let quota = json!({"metadata": {"name": "hrq.hnc.x-k8s.io"}, "spec": {"hard": hard}});
        client.post(&quotas, &quota).await?.admitted()?;
        // Each step shows that the API server has seen the quota as it is by then.
        for (used, code) in [(LIMIT, 403), (0, 201)] {
            let status =
                json!({"status": {"hard": hard, "used": {"configmaps": used.to_string()}}});
            client
                .patch(&format!("{quotas}/hrq.hnc.x-k8s.io/status"), &status)
                .await?
                .admitted()?;
            eventually("the quota to be in force", || async {
                ensure!(client.race([config_map(number, "?dryRun=All")]).await?[0].code == code);
                Ok(())
            })
            .await?;
        }
    }
    let mut answers = client.race((0..WRITERS).map(|it| config_map(it, ""))).await?;
    for number in WRITERS..=WRITERS + LIMIT {
        answers.extend(client.race([config_map(number, "")]).await?);
    }
    ensure!(winners(&answers, 403, "quota")? == LIMIT, "{:?}", codes(&answers));
    ensure!(
        answers.iter().any(|it| it.message().contains("exceeded hierarchical quota limit in top"))
    );
    Ok(())
}

pub async fn while_down(client: &Client) -> Result<()> {
    let limit =
        |name, hard| create("left", "HierarchicalResourceQuota", name, &json!({"hard": hard}));
    let valid = json!({"pods": 3, "requests.cpu": "1500m", "count/jobs.batch": "2k", "gold.example.com/requests.storage": "500Gi"});
    let mut answers =
        client.race([limit("valid", valid), limit("invalid", json!({"pods": -3}))]).await?;
    answers.remove(1).refused(UNREACHABLE.0, UNREACHABLE.1)?;
    answers.remove(0).admitted().map(drop)
}
