//! Audits of many pods on a real API server.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doorward_testbed::crds::reports;
use doorward_testbed::{ControlPlane, Output, Server, eventually_within, free_port};
use serde_json::json;

use super::Target::{self, AtMost};
use super::load::report_ratio;
use super::{Bench, MIB, admin_token, json_lines, report, store, timed};

const PODS: usize = 100_000;
const NAMESPACES: usize = 200;
/// One pod in this many breaks the rules.
const VIOLATING: usize = 10;
const PATIENCE: Duration = Duration::from_secs(900);

pub async fn pods(bench: &Bench) -> Result<()> {
    let plane = ControlPlane::builder().untuned().start().await?;
    let ([policies, state], token) = (bench.pod_policies()?, admin_token(&plane).await?);
    store(&plane, &state).await?;
    fill(bench, &plane).await?;
    eventually_within(PATIENCE / 5, "every pod to be listed", || async {
        list(bench, &plane, &token)
    })
    .await?;

    let (mut times, mut peak) = (Vec::new(), 0.0_f64);
    for _ in 0..bench.load.turns {
        let mut audit = Command::new(&bench.doorward);
        audit.arg("audit").arg(&policies).arg("--kubeconfig").arg(plane.kubeconfig());
        let (time, rss, output) = timed(&mut audit).await?;
        let summary = output.lines().last().unwrap_or_default();
        ensure!(
            summary.starts_with(&format!("{PODS} objects")) && summary.ends_with(" 0 error"),
            "{summary}"
        );
        times.push([time / 1e3, list(bench, &plane, &token)?]);
        peak = peak.max(rss);
    }
    report_ratio("Time for `audit` on 100,000 pods, to listing them", &times, "s", AtMost(1.5));
    report("Peak RSS of that audit", peak, " MiB", Target::None, "");
    with_reports(bench, &plane, &policies).await
}

async fn fill(bench: &Bench, plane: &ControlPlane) -> Result<()> {
    let namespace = |number| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": format!("team-{number}")}});
    plane.apply(&json_lines((0..NAMESPACES).map(namespace))).await?;
    let review = bench.review("pod-review.json")?;
    let sound = review.pointer("/request/object").context("the review has no object")?;
    let pod = |number: usize| {
        let (mut pod, namespace) =
            (sound.clone(), format!("team-{}", number / VIOLATING % NAMESPACES));
        let metadata = json!({"name": format!("web-{number}"), "namespace": namespace, "uid": format!("7b0c2f6e-3a51-4d0e-9c55-{number:012}")});
        json_patch::merge(&mut pod, &json!({"metadata": metadata}));
        let context = pod.pointer_mut("/spec/containers/0/securityContext");
        if let Some(context) = context.filter(|_| number.is_multiple_of(VIOLATING)) {
            *context = json!({"privileged": true});
        }
        pod
    };
    plane.seed("pods", (0..PODS).map(pod)).await
}

/// The seconds that curl takes to read every page, without its starts and handshakes. It parses nothing,
/// and is quicker over HTTP/1.1 than over HTTP/2.
fn list(bench: &Bench, plane: &ControlPlane, token: &str) -> Result<f64> {
    let (ca, page) = (bench.write("ca.pem", &plane.authority().pem())?, bench.write("page", "")?);
    let (mut seconds, mut next, mut pages) = (0.0, String::new(), 0);
    while pages == 0 || !next.is_empty() {
        let mut curl = Command::new("curl");
        curl.args([
            "--http1.1",
            "--silent",
            "--fail",
            "--noproxy",
            "*",
            "--cacert",
            &ca,
            "--output",
            &page,
        ]);
        curl.args(["--oauth2-bearer", token, "--write-out", "[%{time_appconnect},%{time_total}]"]);
        curl.arg(format!(
            "https://{}/api/v1/pods?pretty=false&limit=500&continue={next}",
            plane.address()
        ));
        let [connected, done]: [f64; 2] = serde_json::from_str(&Output::of(&mut curl)?.ok()?)?;
        let text = std::fs::read_to_string(&page)?;
        let head = text.get(..1000).and_then(|it| it.split_once("\"continue\":\""));
        next = head.and_then(|(_, rest)| rest.split('"').next()).unwrap_or_default().to_owned();
        (seconds, pages) = (seconds + done - connected, pages + 1);
    }
    ensure!(pages * 500 == PODS, "there are {pages} pages");
    Ok(seconds)
}

/// Compares a replica that has audited twice with one that does not audit.
async fn with_reports(bench: &Bench, plane: &ControlPlane, policies: &str) -> Result<()> {
    plane.apply(&reports("openreports.io/v1alpha1", "Report")).await?;
    plane
        .apply(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "doorward"}})
                .to_string(),
        )
        .await?;
    let serve = async |flags: &[&str]| {
        let (mut serve, address) =
            (Command::new(&bench.doorward), format!("127.0.0.1:{}", free_port()?));
        serve.arg("serve").arg(policies).args(flags).arg("--kubeconfig").arg(plane.kubeconfig());
        serve.args(["--listen", &address, "--register-url", &format!("https://{address}")]);
        let server = Server::spawn(serve.args(doorward_testbed::TIMINGS)).await?;
        server.ready().await.map(|()| server)
    };
    let base = serve(&[]).await?.process.usage()?.peak_rss;
    let server = serve(&["--reports", "--audit-interval=5s"]).await?;
    let writes_after = async |audits: f64| {
        eventually_within(PATIENCE, "an audit", || async {
            ensure!(server.metric("doorward_audits_total", &["\"complete\""]).await? >= audits);
            Ok(())
        })
        .await?;
        server.metric("doorward_report_writes_total", &[]).await
    };
    let (first, second) = (writes_after(1.0).await?, writes_after(2.0).await?);
    let failures = server.metric("doorward_audit_results", &["\"fail\""]).await?;
    ensure!(
        first >= NAMESPACES as f64 && failures >= (PODS / VIOLATING) as f64,
        "{first} reports, {failures} failures"
    );
    let more = server.process.usage()?.peak_rss.saturating_sub(base) as f64 / MIB;
    report(
        "Peak RSS that `serve --reports` adds",
        more,
        " MiB",
        AtMost(100.0),
        &format!("{failures} failures"),
    );
    report(
        "Reports written by a second audit",
        second - first,
        "",
        AtMost(0.0),
        &format!("{first} by the first"),
    );
    Ok(())
}
