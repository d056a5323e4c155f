//! Pod creations through kube-apiserver: the same policies by webhook and in the API server.

use anyhow::{Context, Result, ensure};
use doorward_testbed::{ControlPlane, Webhook, eventually};
use serde_json::{Value, json};

use super::Target::{self, AtLeast};
use super::load::report_ratio;
use super::{Bench, admin_token, store};

const WEBHOOK: &str = "admission webhook";
const IN_TREE: &str = "is forbidden: ValidatingAdmissionPolicy";

pub async fn creations(bench: &Bench) -> Result<()> {
    let Some([policies, state]) = bench.kubernetes_policies() else {
        println!(
            "| Pod creations a second, webhook to in-tree | not run | | | needs a workload with policies.yaml |"
        );
        return Ok(());
    };
    let plane = ControlPlane::builder().untuned().start().await?;
    store(&plane, &state).await?;
    let doorward = bench
        .serve(&[
            "--policies",
            &policies,
            &format!("--kubeconfig={}", plane.kubeconfig().display()),
        ])
        .await?;

    let object = |name| {
        bench.review(name)?.pointer("/request/object").cloned().context("the review has no object")
    };
    let (pod, violating) = ([object("pod-review.json")?], object("pod-review-violating.json")?);
    let namespace =
        violating.pointer("/metadata/namespace").and_then(Value::as_str).unwrap_or("default");
    let path = format!("/api/v1/namespaces/{namespace}/pods?dryRun=All");
    let token = admin_token(&plane).await?;
    let load = async || {
        let options = ["-c8", "-H", &format!("Authorization: Bearer {token}")];
        let url = format!("https://{}{path}", plane.address());
        bench.load.post(&url, &options, &pod, "\"kind\":\"Pod\"").await
    };
    let rate = async || {
        // For seconds after a change, the API server compiles, type-checks and collects garbage.
        eventually("the API server to settle", || async { load().await }).await?;
        load().await.map(|run| run.requests / run.micros * 1e6)
    };
    let refused_by = async |judge: Option<&str>| {
        eventually("the change of judge", || async {
            let output = plane
                .kubectl_with_stdin(
                    &["create", "--v=8", "--raw", &path, "-f-"],
                    &violating.to_string(),
                )
                .await?;
            ensure!(
                [WEBHOOK, IN_TREE].into_iter().find(|judge| output.stderr.contains(judge)) == judge,
                "{output}"
            );
            Ok(())
        })
        .await
    };

    let rate_by = async |webhook: &Webhook, judge| {
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
        webhook.register(&plane, "bench", &json!({"rules": [rule]})).await?;
        plane.kubectl(&["delete", "mutatingwebhookconfiguration", "bench"]).await?.ok()?;
        refused_by(judge).await?;
        let rate = rate().await?;
        plane.kubectl(&["delete", "validatingwebhookconfiguration", "bench"]).await?.ok()?;
        anyhow::Ok(rate)
    };

    let floor = bench.floor().await?;
    let (mut to_in_tree, mut to_floor) = (Vec::new(), Vec::new());
    for _ in 0..bench.load.turns {
        let by_floor = rate_by(&floor, None).await?;
        let by_doorward = rate_by(&doorward, Some(WEBHOOK)).await?;
        plane.kubectl(&["apply", "-f", &policies]).await?.ok()?;
        refused_by(Some(IN_TREE)).await?;
        to_in_tree.push([by_doorward, rate().await?]);
        to_floor.push([by_doorward, by_floor]);
        plane.kubectl(&["delete", "-f", &policies]).await?.ok()?;
        refused_by(None).await?;
    }
    let unit = "a second";
    report_ratio("Pod creations a second, webhook to in-tree", &to_in_tree, unit, AtLeast(4.0));
    report_ratio("The same, to the floor as the webhook", &to_floor, unit, Target::None);
    Ok(())
}
