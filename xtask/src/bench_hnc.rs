//! `cargo xtask bench-hnc`: the `hnc` pack's cost must not grow with unrelated namespaces.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorward_testbed::{ControlPlane, Webhook, eventually};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use crate::workspace;

const FEW: usize = 50;
const MANY: usize = 5000;
const MAX_RATIO: f64 = 1.5;

const HNC: &str = "hnc.x-k8s.io/v1alpha2";

/// The tree that the reviews are about: each namespace, and then its ancestors.
const TREE: [&[&str]; 4] = [&["org"], &["team", "org"], &["app", "team", "org"], &["other", "org"]];

#[derive(clap::Args)]
pub struct Args {
    /// Measure the debug binary, which builds sooner
    #[arg(long)]
    debug: bool,

    /// How long each review is repeated, in each cluster
    #[arg(long, default_value_t = 5)]
    seconds: u64,
}

struct Scenario {
    name: &'static str,
    allowed: bool,
    review: String,
}

pub async fn run(args: &Args) -> Result<()> {
    let program = workspace::build_doorward(!args.debug)?;
    let plane = ControlPlane::start().await?;
    plane.apply(include_str!("../../crates/doorward/tests/packs/crds/hnc.yaml")).await?;
    plant_tree(&plane).await?;
    let kubeconfig = plane.kubeconfig().display().to_string();
    let scenarios = scenarios();

    let mut costs = Vec::new();
    for added in [0..FEW, FEW..MANY] {
        add_unrelated(&plane, added).await?;
        let webhook =
            Webhook::start(&program, &["--pack", "hnc", "--kubeconfig", &kubeconfig]).await?;
        for scenario in &scenarios {
            let cost = measure(&webhook, scenario, Duration::from_secs(args.seconds)).await;
            costs.push(cost.context(scenario.name)?);
        }
    }

    println!("CPU microseconds of `doorward serve` for one review\n");
    println!("| Review | {FEW} unrelated namespaces | {MANY} | Ratio |\n|---|---|---|---|");
    let (few, many) = costs.split_at(scenarios.len());
    let mut worst = 0_f64;
    for ((scenario, few), many) in scenarios.iter().zip(few).zip(many) {
        println!("| {} | {few:.0} | {many:.0} | {:.2} |", scenario.name, many / few);
        worst = worst.max(many / few);
    }
    ensure!(worst <= MAX_RATIO, "a review costs more than {MAX_RATIO} times as much");
    Ok(())
}

async fn measure(webhook: &Webhook, scenario: &Scenario, time: Duration) -> Result<f64> {
    let allowed = Value::from(scenario.allowed);
    let check = |response: Value| {
        let is_outage = response.pointer("/status/code").and_then(Value::as_u64) >= Some(500);
        ensure!(response.get("allowed") == Some(&allowed) && !is_outage, "{response}");
        Ok(())
    };
    eventually("the first answer", || async {
        check(webhook.connect().await?.review("/validate", scenario.review.clone()).await?)
    })
    .await?;
    let mut caller = webhook.connect().await?;
    let (before, began, mut count) = (webhook.process.usage()?.cpu, Instant::now(), 0);
    while began.elapsed() < time {
        check(caller.review("/validate", scenario.review.clone()).await?)?;
        count += 1;
    }
    Ok(webhook.process.usage()?.cpu.saturating_sub(before).as_secs_f64() * 1e6 / f64::from(count))
}

fn scenarios() -> Vec<Scenario> {
    let anchor = json!({
        "apiVersion": HNC, "kind": "SubnamespaceAnchor",
        "metadata": {"name": "new", "namespace": "team"},
    });
    let moved = [hierarchy("team", "other"), hierarchy("team", "org")];
    [
        ("Create a RoleBinding in a root", true, [binding("org", "admins"), Value::Null]),
        ("Refuse one that would overwrite", false, [binding("org", "local"), Value::Null]),
        ("Move a subtree", true, moved),
        ("Refuse a loop", false, [hierarchy("org", "app"), Value::Null]),
        ("Create an anchor", true, [anchor, Value::Null]),
        ("Delete a namespace", true, [Value::Null, namespace(&["team", "org"])]),
    ]
    .map(|(name, allowed, [new, old])| Scenario { name, allowed, review: review(&new, &old) })
    .into()
}

fn review(new: &Value, old: &Value) -> String {
    let (operation, subject) = match (new.is_null(), old.is_null()) {
        (true, _) => ("DELETE", old),
        (_, true) => ("CREATE", new),
        _ => ("UPDATE", new),
    };
    let mut review = doorward_testbed::creation_review(&plural(subject), subject);
    if let Some(Value::Object(request)) = review.get_mut("request") {
        let user = json!({"username": "admin", "groups": ["system:masters"]});
        request.extend([
            ("operation".to_owned(), json!(operation)),
            ("userInfo".to_owned(), user),
            ("object".to_owned(), new.clone()),
            ("oldObject".to_owned(), old.clone()),
        ]);
    }
    review.to_string()
}

async fn plant_tree(plane: &ControlPlane) -> Result<()> {
    for line in TREE {
        create(&plane.client()?, &namespace(line)).await?;
        if let [name, parent, ..] = line {
            create(&plane.client()?, &hierarchy(name, parent)).await?;
        }
    }
    for object in [binding("org", "viewers"), binding("app", "local")] {
        create(&plane.client()?, &object).await?;
    }
    Ok(())
}

/// Each has a namesake of the RoleBinding under review, and every second one has a parent.
async fn add_unrelated(plane: &ControlPlane, numbers: Range<usize>) -> Result<()> {
    let client = &plane.client()?;
    let add = async |number: usize| {
        let (name, parent) = (format!("unrelated-{number}"), format!("unrelated-{}", number & !1));
        let is_child = name != parent;
        let line = if is_child { vec![name.as_str(), &parent] } else { vec![name.as_str()] };
        create(client, &namespace(&line)).await?;
        if is_child {
            create(client, &hierarchy(&name, &parent)).await?;
        }
        create(client, &binding(&name, "admins")).await
    };
    stream::iter(numbers).map(add).buffer_unordered(32).try_collect().await
}

async fn create(client: &kube::Client, object: &Value) -> Result<()> {
    let path = match object.pointer("/metadata/namespace").and_then(Value::as_str) {
        Some(namespace) => {
            format!(
                "/apis/{}/namespaces/{namespace}/{}",
                text(object, "apiVersion"),
                plural(object)
            )
        }
        None => "/api/v1/namespaces".to_owned(),
    };
    let request =
        kube::core::Request::new(path).create(&Default::default(), object.to_string().into())?;
    Ok(client.request_text(request).await.map(drop)?)
}

fn text<'v>(object: &'v Value, key: &str) -> &'v str {
    object.get(key).and_then(Value::as_str).unwrap_or_default()
}

fn plural(object: &Value) -> String {
    text(object, "kind").to_lowercase() + "s"
}

fn namespace(line: &[&str]) -> Value {
    let labels: Value = (line.iter().enumerate())
        .map(|(depth, name)| (format!("{name}.tree.hnc.x-k8s.io/depth"), depth.to_string()))
        .collect();
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": line.first(), "labels": labels}})
}

fn hierarchy(namespace: &str, parent: &str) -> Value {
    json!({
        "apiVersion": HNC, "kind": "HierarchyConfiguration",
        "metadata": {"name": "hierarchy", "namespace": namespace},
        "spec": {"parent": parent},
    })
}

fn binding(namespace: &str, name: &str) -> Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
        "metadata": {"name": name, "namespace": namespace},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"},
    })
}
