//! Stored writes through kube-apiserver and two replicas: `Serializable` and `Precheck` against `Cached`.

use std::process::Command;

use anyhow::Result;
use doorward_testbed::fixtures::{in_namespace, policy, rule};
use doorward_testbed::{Balancer, CHART, Client, ControlPlane, Server, TIMINGS, free_port};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::Target::{self, AtLeast, AtMost};
use super::load::report_ratio;
use super::{Bench, admin_token, json_lines, report};

/// Each has a policy, and a namespace of its name.
const SIDES: [&str; 3] = ["cached", "serializable", "precheck"];

/// Generated names differ, so no two writes conflict. If one does repeat, the API server tries another.
fn unique_name(side: &str) -> Value {
    let lookup = json!({
        "name": "others", "apiVersion": "v1", "kind": "ConfigMap", "namespaces": [side], "fields": [],
        "indexes": {"name": "[object.metadata.name]"}, "consistency": if side == "cached" { "Cached" } else { "Serializable" },
    });
    let (lookups, expression) = match side {
        "precheck" => (vec![], "size(object.metadata.name) < 64"),
        _ => (vec![lookup], "size(lookups.others.by('name', object.metadata.name)) <= 1"),
    };
    let rules = [rule("", "configmaps", &["CREATE"])];
    policy(
        side,
        json!({
            "matchConstraints": {"namespaceSelector": in_namespace(side), "resourceRules": rules},
            "lookups": lookups,
            "validations": [{"expression": expression, "fieldPath": "metadata.name"}],
        }),
    )
}

async fn replica(bench: &Bench, plane: &ControlPlane, balancer: &Balancer) -> Result<Server> {
    let mut command = Command::new(&bench.doorward);
    command.arg("serve").arg("--kubeconfig").arg(plane.kubeconfig()).args(TIMINGS);
    command.arg(format!("--listen=127.0.0.1:{}", free_port()?));
    Server::spawn(command.arg(format!("--register-url=https://{}", balancer.address()))).await
}

pub async fn writes(bench: &Bench) -> Result<()> {
    // Over HTTP/2, all calls would go to one replica.
    let plane = ControlPlane::builder().untuned().calling_over_http1().start().await?;
    plane.kubectl(&["apply", "-f", &format!("{CHART}/crds")]).await?.ok()?;
    let namespace =
        |name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    plane
        .apply(&json_lines(SIDES.map(namespace).into_iter().chain(SIDES.map(unique_name))))
        .await?;
    let (client, balancer) = (Client::new(&plane)?, Balancer::start(&[])?);
    let replicas =
        [replica(bench, &plane, &balancer).await?, replica(bench, &plane, &balancer).await?];
    balancer.set_backends(&replicas.each_ref().map(|it| it.address));
    client
        .enforced(&[("cached", "Webhook"), ("serializable", "Webhook"), ("precheck", "Precheck")])
        .await?;
    client.condition("serializable", "Serializable", "Ledger").await?;
    try_join_all(replicas.iter().map(Server::ready)).await?;

    let token = format!("Authorization: Bearer {}", admin_token(&plane).await?);
    let load = async |side: &str, connections: &str| {
        let url = format!("https://{}/api/v1/namespaces/{side}/configmaps", plane.address());
        let body = [json!({"metadata": {"generateName": format!("w{}-", fastrand::u32(..))}})];
        bench.load.post(&url, &[connections, "-H", &token], &body, "\"kind\":\"ConfigMap\"").await
    };
    let total = async |metric| {
        anyhow::Ok(
            try_join_all(replicas.iter().map(|it| it.metric(metric, &[])))
                .await?
                .iter()
                .sum::<f64>(),
        )
    };
    let (mut rates, mut latencies, mut calls, mut lone_writes) = (Vec::new(), Vec::new(), 0.0, 0.0);
    for _ in 0..bench.load.turns {
        let runs = [load("serializable", "-c16").await?, load("cached", "-c16").await?];
        rates.push(runs.map(|it| it.requests / it.micros * 1e6));

        let before = total("doorward_ledger_calls_total").await?;
        let lone = load("serializable", "-c1").await?;
        calls += total("doorward_ledger_calls_total").await? - before;
        lone_writes += lone.requests;
        latencies
            .push([lone, load("cached", "-c1").await?].map(|it| it.micros / it.requests / 1e3));
    }
    report_ratio(
        "Writes a second by 16 writers, Serializable to Cached",
        &rates,
        "a second",
        AtLeast(0.5),
    );
    let from = format!("{calls} for {lone_writes} writes");
    report("Calls to the ledger for a lone write", calls / lone_writes, "", AtMost(1.05), &from);
    report_ratio("Time of a lone write, Serializable to Cached", &latencies, "ms", Target::None);

    let before = total("doorward_reviews_total").await?;
    let from = format!("{} writes", load("precheck", "-c16").await?.requests);
    let calls = total("doorward_reviews_total").await? - before;
    report("Calls to the webhook for valid writes under Precheck", calls, "", AtMost(0.0), &from);
    Ok(())
}
