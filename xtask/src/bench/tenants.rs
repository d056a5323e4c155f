//! Thousands of policies that each select one tenant, on a real API server.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorward_testbed::fixtures::{for_tenants, forbidding, json_patch, labelled, rule};
use doorward_testbed::{
    ADMISSION, Client, ControlPlane, POLICIES, Server, Signal, eventually_within, free_port,
};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};

use super::Target::AtMost;
use super::load::{ALLOWED, Side, report_ratio};
use super::{Bench, MIB, json_lines, report};

const TENANTS: usize = 5000;
const HANDOVER: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(300);

/// The namespace that ten of the policies select, beside those of their own tenants.
const SHARED: &str = "shared";

/// A policy for pods that refuses the label `tenant-N`. One in five also mutates.
fn policy(number: usize, placement: &str) -> Value {
    let (name, is_shared) = (format!("tenant-{number}"), number.is_multiple_of(TENANTS / 10));
    let tenants = [name.as_str()].into_iter().chain(is_shared.then_some(SHARED));
    let mut constraints = for_tenants(tenants);
    json_patch::merge(
        &mut constraints,
        &json!({"resourceRules": [rule("", "pods", &["CREATE", "UPDATE"])]}),
    );
    let patch = json_patch("[JSONPatch{op: 'add', path: '/spec/subdomain', value: 'tenant'}]");
    let spec = json!({
        "placement": placement, "matchConstraints": constraints, "validations": forbidding(&name),
        "mutations": Vec::from_iter(number.is_multiple_of(5).then_some(patch)),
    });
    doorward_testbed::fixtures::policy(&name, spec)
}

/// A control plane and its one replica.
struct Installation {
    plane: ControlPlane,
    client: Client,
    server: Server,
}

impl Installation {
    async fn start(bench: &Bench, files: impl Iterator<Item = Value>) -> Result<Self> {
        let (plane, port) = (ControlPlane::builder().untuned().start().await?, free_port()?);
        plane
            .apply(&std::fs::read_to_string(format!(
                "{}/crds/admissionpolicies.yaml",
                doorward_testbed::CHART
            ))?)
            .await?;
        let client = Client::new(&plane)?;
        for name in [SHARED, "tenant-4998", "tenant-4999", "nobody"] {
            let namespace = json!({"metadata": {"name": name, "labels": {"tenant": name}}});
            client.post("/api/v1/namespaces", &namespace).await?.admitted()?;
        }
        let mut serve = Command::new(&bench.doorward);
        serve.args(["serve", &format!("--listen=127.0.0.1:{port}"), "--policies"]);
        serve.arg(bench.write(&format!("{port}.json"), &json_lines(files))?);
        serve.arg(format!("--register-url=https://127.0.0.1:{port}"));
        let server = Server::spawn(serve.arg("--kubeconfig").arg(plane.kubeconfig())).await?;
        server.ready().await.map(|()| Self { plane, client, server })
    }

    /// Waits until `doorward wait` says that all policies are in force.
    async fn wait(&self, bench: &Bench) -> Result<()> {
        let mut wait = Command::new(&bench.doorward);
        wait.args(["wait", "--timeout=5m", "--kubeconfig"]).arg(self.plane.kubeconfig());
        doorward_testbed::run(wait, "").await?.ok().map(drop)
    }

    async fn code_for(&self, namespace: &str, label: &str) -> Result<u16> {
        let mut pod = doorward_testbed::fixtures::pod("trial");
        json_patch::merge(&mut pod, &labelled("trial", label));
        Ok(self.client.try_create(namespace, "pods", &pod).await?.code)
    }

    async fn until_refused(&self, namespace: &str, label: &str) -> Result<()> {
        eventually_within(PATIENCE, "a refusal", || async {
            ensure!(self.code_for(namespace, label).await? == 422);
            Ok(())
        })
        .await
    }

    /// The path of the validating entry for the shared namespace.
    async fn shared_path(&self) -> Result<String> {
        let entries = self.client.policy_webhooks().await?;
        let entry = entries.iter().find(|it| it.to_string().contains("/tenant-0/"));
        let url = entry.and_then(|it| it.pointer("/clientConfig/url")?.as_str());
        Ok(url
            .context("no entry")?
            .trim_start_matches(&format!("https://{}", self.server.address))
            .to_owned())
    }

    /// The versions of all that a leader may write, but for Leases.
    async fn versions(&self) -> Result<Vec<Value>> {
        let kinds = [
            "mutatingwebhookconfigurations",
            "validatingwebhookconfigurations",
            "validatingadmissionpolicies",
        ];
        let others = [POLICIES, "/api/v1/namespaces/doorward/configmaps"].map(str::to_owned);
        let mut versions = Vec::new();
        for path in kinds.map(|it| format!("{ADMISSION}/{it}")).iter().chain(&others) {
            let list = self.client.get(path).await?;
            let items = list.get("items").and_then(Value::as_array).into_iter().flatten();
            versions
                .extend(items.filter_map(|it| it.pointer("/metadata/resourceVersion")).cloned());
        }
        Ok(versions)
    }
}

/// Policies that are applied as objects, with the default placement.
pub async fn objects(bench: &Bench) -> Result<()> {
    let it = Installation::start(bench, [].into_iter()).await?;
    let began = Instant::now();
    let create = async |number| it.client.post(POLICIES, &policy(number, "Auto")).await?.admitted();
    stream::iter(0..TENANTS).map(create).buffer_unordered(4).try_for_each(async |_| Ok(())).await?;
    let applied = began.elapsed().as_secs_f64();
    it.until_refused("tenant-4999", "tenant-4999").await?;
    let from = format!("of which {applied:.1} s to create them");
    report(
        "5,000 policies, until the last refuses",
        began.elapsed().as_secs_f64(),
        " s",
        AtMost(60.0),
        &from,
    );
    it.wait(bench).await?;
    let seconds = began.elapsed().as_secs_f64() - applied;
    let from = format!("{} entries", it.client.policy_webhooks().await?.len());
    report("From the last creation until every status says so", seconds, " s", AtMost(60.0), &from);

    tokio::time::sleep(2 * HANDOVER).await;
    let (began, edit) =
        (Instant::now(), json!({"spec": {"matchConstraints": for_tenants(["nobody"])}}));
    it.client.patch(&format!("{POLICIES}/tenant-4998"), &edit).await?.admitted()?;
    it.until_refused("nobody", "tenant-4998").await?;
    let from = format!("it refuses after {:.1} s", began.elapsed().as_secs_f64());
    it.client.condition("tenant-4998", "Enforced", "Registered").await?;
    let seconds = (began.elapsed() - HANDOVER).as_secs_f64();
    report(
        "An edit of a selector among them, beyond the handover",
        seconds,
        " s",
        AtMost(2.0),
        &from,
    );

    let (before, used) = (it.versions().await?, it.server.process.usage()?);
    tokio::time::sleep(Duration::from_secs(30)).await;
    let cpu = (it.server.process.usage()?.cpu - used.cpu).as_secs_f64();
    let written = before.iter().zip(it.versions().await?).filter(|(old, new)| *old != new).count();
    let from = format!("with {cpu:.1} s of CPU, in {:.0} MiB", used.peak_rss as f64 / MIB);
    report("Objects that the idle leader writes in 30 s", written as f64, "", AtMost(0.0), &from);

    let reviews = async |phase| it.server.metric("doorward_reviews_total", &[phase]).await;
    let before = [reviews("mutate").await?, reviews("validate").await?];
    ensure!(it.code_for(SHARED, "fine").await? == 201);
    let calls = (reviews("mutate").await? - before[0]).max(reviews("validate").await? - before[1]);
    report("Calls in a phase for a write that ten of them match", calls, "", AtMost(1.0), "");

    it.server.process.signal(Signal::KILL)?;
    it.server.process.wait().await?;
    ensure!(it.code_for("tenant-4999", "fine").await? == 500, "a tenant's write went unjudged");
    ensure!(
        it.code_for("tenant-4998", "fine").await? == 201,
        "a write waits that no policy matches"
    );
    Ok(())
}

/// The same policies in a file, and a review among them.
pub async fn files(bench: &Bench) -> Result<()> {
    let every = |step| (0..TENANTS).step_by(step).map(|number| policy(number, "Webhook"));
    let began = Instant::now();
    let many = Installation::start(bench, every(1)).await?;
    many.wait(bench).await?;
    let (seconds, from) = (began.elapsed().as_secs_f64(), "with the start of the control plane");
    report("5,000 policies in a file, until all are enforced", seconds, " s", AtMost(60.0), from);

    let mut pod = bench.review("pod-review.json")?;
    json_patch::merge(&mut pod, &json!({"request": {"namespace": SHARED}}));
    let (pod, path) = ([pod], many.shared_path().await?);
    let among = Side { server: &many.server, path: &path, reviews: &pod, expected: ALLOWED };
    // Alone, the ten have an entry each. One call that runs them all is the harder comparison.
    let [all, ten] = [1, TENANTS / 10]
        .map(|step| bench.write(&format!("every-{step}.json"), &json_lines(every(step))));
    let kubeconfig = format!("--kubeconfig={}", many.plane.kubeconfig().display());
    let ten = bench.serve(&["--policies", &ten?, &kubeconfig]).await?;
    let all = bench.serve(&["--policies", &all?, &kubeconfig]).await?;
    let alone = Side::allowing(&ten, &pod);
    let comparison = bench.load.compare(&Side::allowing(&all, &pod), &alone).await?;
    report_ratio(
        "CPU a review that ten of 5,000 match, to those ten alone",
        &comparison.cpu,
        "µs",
        AtMost(1.2),
    );
    let comparison = bench.load.compare(&among, &alone).await?;
    report_ratio("The same on the leader, at its entry's path", &comparison.cpu, "µs", AtMost(1.2));
    Ok(())
}
