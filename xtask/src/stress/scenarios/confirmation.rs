//! A denial is confirmed exactly, with no list, among many objects or among large ones.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Relay};
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, PostParams};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::calls::{Line, review};
use super::server::{Cluster, LONG, PROMPT, Server};
use super::{API_VERSION, Run, define, policy};

/// The defaults of `timeoutSeconds` and `--max-staleness`.
const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_STALENESS: Duration = Duration::from_secs(10);

/// With the watch this late, the cache never has a write by the time that the next request arrives.
const WATCH_DELAY: Duration = Duration::from_millis(100);

pub async fn confirmation(run: &Run, plane: &ControlPlane) -> Result<()> {
    among(run, plane, "Many", run.size(5001, 100_000), 0).await?;
    among(run, plane, "Large", run.size(20, 200), 1_000_000).await
}

fn object(kind: &str, name: &str, padding: usize) -> Value {
    let metadata = json!({"name": name, "namespace": "default", "uid": name});
    let spec = json!({"host": name, "padding": "x".repeat(padding)});
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": spec})
}

async fn among(
    run: &Run,
    plane: &ControlPlane,
    kind: &str,
    count: usize,
    padding: usize,
) -> Result<()> {
    println!("  among {count} objects with {padding} bytes of padding");
    let plural = define(plane, kind).await?;
    let seeded = |number| object(kind, &format!("old-{number}"), padding);
    // etcd takes 1.5 MiB in one transaction.
    let batch = if padding == 0 { count } else { 1 };
    for first in (0..count).step_by(batch) {
        plane.seed(&plural, (first..first + batch).map(seeded)).await?;
    }
    let indexes = json!({"host": "[object.spec.host]"});
    let lookup = json!({"name": "all", "apiVersion": API_VERSION, "kind": kind, "fields": ["spec.host"], "indexes": indexes});
    let found = "lookups.all.by('host', object.spec.host).size()";
    let many_names = "lists.range(1500).map(n, lookups.all.get('default', string(n)))";
    let policies = [
        ("is-free", format!("{found} == 0")),
        ("exists", format!("{found} != 0")),
        ("any-exists", format!("{many_names}.exists(it, it.hasValue())")),
    ];
    let policies = policies.map(|(name, expression)| {
        policy(name, json!({"lookups": [lookup], "validations": [{"expression": expression}]}))
    });
    let link = plane.relay()?;
    let max_staleness = run.size(10 * LONG, MAX_STALENESS);
    let server =
        Server::start(run, Cluster::Behind { plane, link: &link, max_staleness }, &policies)
            .await?;
    server.until_cache_age_is_below(max_staleness.as_secs_f64() / 2.0).await?;
    let (group, version) = API_VERSION.split_once('/').unwrap_or_default();
    let resource =
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), &plural);
    let api = kube::Api::namespaced_with(plane.client()?, "default", &resource);

    let seen = link.requests().len();
    server.endure(run, 256, PROMPT, rounds(run, &server, &link, &api, kind)).await?;
    let requests = link.requests().split_off(seen);
    let lists = requests.iter().filter(|request| request.begins_a_list_of(&plural)).count();
    println!("  lists: {lists}; other requests to the API server: {}", requests.len() - lists);
    ensure!(lists == 0, "{lists} lists");
    Ok(())
}

async fn rounds(
    run: &Run,
    server: &Server,
    link: &Relay,
    api: &kube::Api<DynamicObject>,
    kind: &str,
) -> Result<()> {
    link.delay_watches(WATCH_DELAY);
    let mut line = Line::http1(&server.webhook).await?;
    let mut ask = async |policy: &str, host: &str, code: u64| {
        let answer =
            line.ask(review(policy, json!({"host": host})), run.size(LONG, TIMEOUT)).await?;
        ensure!(answer.code == code, "{policy} of {host} got {answer:?}");
        Ok(answer.took)
    };
    let (mut denials, mut created, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..run.size(2, 30) {
        let name = format!("new-{round}");
        api.create(&PostParams::default(), &serde_json::from_value(object(kind, &name, 0))?)
            .await?;
        created.push(ask("exists", &name, 200).await?);
        api.delete(&name, &DeleteParams::default()).await?;
        deleted.push(ask("is-free", &name, 200).await?);
        // A write of another kind, so that the cache cannot reach the cluster's newest version.
        let other = json!({"metadata": {"generateName": "other-"}});
        let config_maps = http::Request::post("/api/v1/namespaces/default/configmaps");
        api.clone().into_client().request_text(config_maps.body(other.to_string().into())?).await?;
        // The denials fall at every moment of a watch.
        sleep(Duration::from_millis(round * 137 % 1000)).await;
        denials.push(ask("is-free", "old-0", 422).await?);
    }
    // It needs more objects than one request may read live.
    denials.push(ask("any-exists", "", 422).await?);
    run.in_time("denials", denials, TIMEOUT)?;
    run.in_time("objects seen just after their creation", created, TIMEOUT)?;
    run.in_time("objects missed just after their deletion", deleted, TIMEOUT)
}
