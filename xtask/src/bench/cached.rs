//! Lookups from the watch cache of a real API server.

use std::convert::Infallible;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_testbed::crds::{plural, schemaless};
use doorward_testbed::{ControlPlane, Webhook, creation_review, eventually_within};
use serde_json::{Value, json};

use super::Target::AtMost;
use super::load::{Side, report_ratio};
use super::{Bench, MIB, json_lines, read_objects, report};

const SMALL: usize = 1000;
const LARGE: usize = 1_000_000;
const BASE_MIB: f64 = 25.0;
const LOADING: Duration = Duration::from_secs(900);

fn crd(api_version: &str, kind: &str) -> Value {
    schemaless(api_version, kind, "Namespaced")
}

async fn live_lookups(server: &Webhook) -> Result<f64> {
    Ok(server.metric("doorward_lookups_total", &[]).await?
        - server.metric("doorward_lookups_total", &["cached"]).await?)
}

pub async fn exports(bench: &Bench) -> Result<()> {
    let (plane, state) =
        (ControlPlane::start().await?, read_objects(&bench.workload.join("export-state.yaml"))?);
    let text = |object: &Value, key| {
        object.get(key).and_then(Value::as_str).unwrap_or_default().to_owned()
    };
    let custom = state.iter().filter(|object| text(object, "apiVersion").contains('.'));
    plane
        .apply(&json_lines(
            custom.map(|object| crd(&text(object, "apiVersion"), &text(object, "kind"))),
        ))
        .await?;
    plane.apply(&json_lines(state)).await?;
    let kubeconfig = format!("--kubeconfig={}", plane.kubeconfig().display());
    let (doorward, floor, export) = (
        bench.serve(&["--pack=kubeslice", &kubeconfig]).await?,
        bench.floor().await?,
        [bench.review("export-review.json")?],
    );
    let comparison = bench
        .load
        .compare(&Side::allowing(&doorward, &export), &Side::allowing(&floor, &export))
        .await?;
    let cached = doorward.metric("doorward_lookups_total", &["cached"]).await?;
    ensure!(
        cached > 0.0 && live_lookups(&doorward).await? == 0.0,
        "the lookups did not all come from the cache"
    );
    report_ratio(
        "CPU a review, KubeSlice export from the watch cache, to the floor",
        &comparison.cpu,
        "µs",
        AtMost(1.4),
    );
    report(
        "Peak RSS under load, with a small cache",
        doorward.process.usage()?.peak_rss as f64 / MIB,
        " MiB",
        AtMost(BASE_MIB),
        "the kubeslice pack",
    );
    Ok(())
}

/// The fields of an object that the lookup keeps.
fn kept(number: usize, generation: usize) -> Value {
    let metadata = json!({
        "name": format!("route-{number}"),
        "namespace": format!("team-{}", number % 200),
        "uid": format!("7b0c2f6e-3a51-4d0e-9c55-{number:012}"),
        "labels": {"app.kubernetes.io/name": format!("app-{}", number / 5)},
    });
    json!({"metadata": metadata, "spec": {"host": format!("route-{number}.apps.example.com"), "weight": generation}})
}

fn whole(kind: &str, number: usize, generation: usize) -> Value {
    let mut object =
        json!({"apiVersion": "example.com/v1", "kind": kind, "status": {"notes": "x".repeat(300)}});
    json_patch::merge(&mut object, &kept(number, generation));
    object
}

/// A server whose policy makes one `get`, one `by` and one `list` that finds five objects, and reviews that reach all over the kind.
async fn looking_up(
    bench: &Bench,
    plane: &ControlPlane,
    kind: &str,
    count: usize,
) -> Result<(Webhook, Vec<Value>)> {
    plane.seed(&plural(kind), (0..count).map(|number| whole(kind, number, 0))).await?;
    plane.apply(&crd("example.com/v1", kind).to_string()).await?;
    let spec = json!({
        "matchConstraints": {"resourceRules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}]},
        "lookups": [{"name": "routes", "apiVersion": "example.com/v1", "kind": kind, "fields": ["spec.host", "spec.weight"], "indexes": {"host": "[object.spec.host]"}}],
        "validations": [
            {"expression": "lookups.routes.get(request.namespace, request.name).value().spec.weight >= 0"},
            {"expression": "lookups.routes.by('host', object.spec.host).size() == 1"},
            {"expression": "lookups.routes.list('', object.metadata.labels).size() == 5"},
        ],
    });
    let policy = json!({"apiVersion": "doorward.dev/v1alpha1", "kind": "AdmissionPolicy", "metadata": {"name": "routes"}, "spec": spec});
    let mut command = Command::new(&bench.doorward);
    command.args([
        "serve",
        "--policies",
        &bench.write(&format!("{kind}.json"), &policy.to_string())?,
    ]);
    command.arg("--kubeconfig").arg(plane.kubeconfig());
    let server = Webhook::spawn(command).await?;
    is_current(&server, count).await?;
    server.ready().await?;
    Ok((
        server,
        (0..10_000)
            .map(|turn| creation_review("routes", &whole("Route", turn * 7919 % count, 0)))
            .collect(),
    ))
}

async fn is_current(server: &Webhook, count: usize) -> Result<()> {
    eventually_within(LOADING, "the cache to be current", || async {
        ensure!(
            server.metric("doorward_cache_objects", &[]).await? == count as f64
                && server.metric("doorward_cache_age_seconds", &[]).await? < 4.0
        );
        Ok(())
    })
    .await
}

/// Changes 100 objects of each kind a second.
async fn churn(plane: &ControlPlane) -> Result<Infallible> {
    let mut generation = 0;
    loop {
        generation += 1;
        for (kind, count) in [("Small", SMALL), ("Large", LARGE)] {
            plane
                .seed(
                    &plural(kind),
                    (0..10).map(|step| {
                        whole(kind, (generation * 10 + step) * 7919 % count, generation)
                    }),
                )
                .await?;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub async fn large_cache(bench: &Bench) -> Result<()> {
    let plane = ControlPlane::start().await?;
    let (small, to_small) = looking_up(bench, &plane, "Small", SMALL).await?;
    let (large, to_large) = looking_up(bench, &plane, "Large", LARGE).await?;
    let (measured, baseline) =
        (Side::allowing(&large, &to_large), Side::allowing(&small, &to_small));
    let comparison = tokio::select! {
        comparison = bench.load.compare(&measured, &baseline) => comparison?,
        Err(error) = churn(&plane) => return Err(error),
    };
    ensure!(
        live_lookups(&large).await? + live_lookups(&small).await? == 0.0,
        "the lookups did not all come from the cache"
    );
    report_ratio(
        "CPU of `get`, `by` and `list` by label under churn, 1,000,000 objects to 1,000",
        &comparison.cpu,
        "µs",
        AtMost(1.5),
    );

    let steady = large.process.usage()?.rss as f64 / MIB;
    plane.expire_watches().await?;
    let expired = Instant::now();
    plane.seed("larges", [whole("Large", LARGE, 0)]).await?;
    is_current(&large, LARGE + 1).await?;
    large.process.wait_for_log("listed again").await?;
    let seconds = expired.elapsed().as_secs();
    let json =
        (0..LARGE).map(|number| kept(number, 0).to_string().len()).sum::<usize>() as f64 / MIB;
    let from = format!(
        "{json:.1} MiB of JSON kept; {steady:.1} MiB before the relist, which took {seconds} s"
    );
    let peak = large.process.usage()?.peak_rss as f64 / MIB;
    let measure = "Peak RSS with 1,000,000 objects through a relist, to their JSON";
    report(measure, peak / json, "×", AtMost(1.5), &format!("{peak:.1} MiB; {from}"));
    Ok(())
}
