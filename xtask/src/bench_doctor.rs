//! `cargo xtask bench-doctor`: how long `doorward doctor --probe` takes over many webhooks.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorward_testbed::{Network, Reply, Service, Stub, Version};
use serde_json::{Value, json};

use crate::workspace;

const WEBHOOKS: u16 = 100;
/// Every fifth webhook is silent: by turns its packets are dropped, or its handler never returns.
const SILENT_EVERY: u16 = 5;
const PORT: u16 = 9443;
const LIMIT: Duration = Duration::from_secs(45);

pub async fn run() -> Result<()> {
    let doorward = workspace::build_doorward(false)?;
    let network = Network::enter_program(Version::default()).await?;
    let plane = network.control_plane().start().await?;

    let (mut servers, mut configurations) = (Vec::new(), Vec::new());
    for number in 0..WEBHOOKS {
        let name = format!("hook-{number}");
        let pod = network.pod(&name).await?;
        let service = Service::new("kube-public", &name, PORT);
        service.create(&plane).await?;
        service.publish(&plane, &[&pod], &[]).await?;
        let certificate = plane.authority().issue(&[&format!("{name}.kube-public.svc")])?;
        let silent = number % SILENT_EVERY == 0;
        let reply =
            move |request: &Value| if silent { Reply::Never } else { Reply::allow(request) };
        let stub = Stub::serve(pod.listen(PORT)?, &certificate, reply)?;
        if silent && number % 4 < 2 {
            pod.drop_packets()?;
        }
        servers.push((pod, stub));
        configurations.push(configuration(&name, number % 2 == 0, &plane.authority().bundle()));
    }
    plane
        .apply(&json!({"apiVersion": "v1", "kind": "List", "items": configurations}).to_string())
        .await?;

    let mut doctor = Command::new(doorward);
    doctor.args(["doctor", "--probe", "-o", "json", "--kubeconfig"]).arg(plane.kubeconfig());
    let started = Instant::now();
    let output = doorward_testbed::run(doctor, "").await?;
    let elapsed = started.elapsed();

    let report: Value = serde_json::from_str(&output.stdout).context(output.stderr)?;
    let rows = report.get("webhooks").and_then(Value::as_array).context("no table")?;
    let count = |health: &str| rows.iter().filter(|row| row["health"] == health).count();
    let (broken, healthy) = (count("error"), count("healthy"));
    println!("{} webhooks in {elapsed:.1?}: {broken} in error, {healthy} healthy", rows.len());
    let silent = |row: &&Value| {
        let number =
            row["configuration"].as_str().and_then(|name| name.strip_prefix("hook-")?.parse().ok());
        number.is_some_and(|number: u16| number.is_multiple_of(SILENT_EVERY))
    };
    ensure!(rows.iter().all(|row| silent(&row) == (row["health"] == "error")), "{}", output.stdout);
    ensure!(output.code == Some(1), "the exit code is {:?}", output.code);
    ensure!(elapsed < LIMIT, "the limit is {LIMIT:?}");
    Ok(())
}

/// A fail-open webhook on every write of pods in `default`, so that one dry run waits for all of them.
fn configuration(name: &str, mutating: bool, bundle: &str) -> Value {
    let phase = if mutating { "Mutating" } else { "Validating" };
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": format!("{phase}WebhookConfiguration"),
        "metadata": {"name": name},
        "webhooks": [{
            "name": format!("{name}.example.com"),
            "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "failurePolicy": "Ignore",
            "clientConfig": {"service": {"namespace": "kube-public", "name": name}, "caBundle": bundle},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
            "rules": [{
                "operations": ["CREATE", "UPDATE", "DELETE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods", "pods/eviction"],
            }],
        }],
    })
}
