//! The three incidents, through a real API server and real kubectl.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::{ControlPlane, Identity, eventually};
use serde_json::{Value, json};

use crate::examples::{Examples, control_plane, export, slice};

#[tokio::test(flavor = "multi_thread")]
async fn through_the_api_server() -> Result<()> {
    let plane = control_plane().await?;
    let examples = Examples::start(&plane, &Identity::Admin, None, "2s").await?;
    let rule = |group, resource| json!({"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": [resource]});
    examples
        .webhook
        .register(
            &plane,
            "doorward",
            &json!({"rules": [rule("", "pods"), rule("example.com", "exports")]}),
        )
        .await?;
    plane.apply(&slice("red")).await?;

    a_pod_gains_a_gate_and_loses_nothing(&plane).await?;
    a_missing_referent_is_refused_and_a_new_one_is_seen(&plane, &examples).await?;
    a_finalizer_comes_off_after_its_referent_is_gone(&plane).await?;
    an_outage_is_named_and_a_short_one_goes_unnoticed(&plane, &examples).await
}

fn pod(app: &str) -> String {
    let probe = json!({"grpc": {"port": 9000, "service": "health"}});
    let spec = json!({
        "initContainers": [{"name": "sidecar", "image": "proxy", "restartPolicy": "Always"}],
        "containers": [{"name": "app", "image": "web", "livenessProbe": probe, "readinessProbe": probe}],
        "terminationGracePeriodSeconds": 9_007_199_254_740_993_i64,
    });
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "labels": {"app": app}}, "spec": spec}).to_string()
}

async fn a_pod_gains_a_gate_and_loses_nothing(plane: &ControlPlane) -> Result<()> {
    let mut web = export("web", "red");
    web["spec"]["app"] = json!("web");
    plane.apply(&web.to_string()).await?;
    let spec_of = async |app| {
        let created = plane
            .kubectl_with_stdin(&["create", "--dry-run=server", "-ojson", "-f-"], &pod(app))
            .await?
            .ok()?;
        anyhow::Ok(serde_json::from_str::<Value>(&created)?["spec"].take())
    };
    let mut expected = spec_of("other").await?;
    assert_eq!(expected["containers"][0]["livenessProbe"]["grpc"]["port"], 9000);
    expected["readinessGates"] = json!([{"conditionType": "exports.example.com/web"}]);
    eventually("the pod to gain its gate, and nothing else", || async {
        let actual = spec_of("web").await?;
        ensure!(actual == expected, "{actual}");
        Ok(())
    })
    .await
}

async fn a_missing_referent_is_refused_and_a_new_one_is_seen(
    plane: &ControlPlane,
    examples: &Examples,
) -> Result<()> {
    let refused =
        plane.kubectl_with_stdin(&["create", "-f-"], &export("db", "blue").to_string()).await?;
    assert_eq!(
        refused.stderr.trim(),
        "The Export \"db\" is invalid: spec.slice: no Slice is called blue (policy export-refers-to-slice)"
    );

    examples.cache_has("red").await?;
    examples.link.delay_watches(Duration::from_secs(3));
    plane
        .kubectl_with_stdin(
            &["create", "-f-"],
            &format!("{}\n{}", slice("blue"), export("db", "blue")),
        )
        .await?
        .ok()?;
    examples.link.restore()
}

async fn a_finalizer_comes_off_after_its_referent_is_gone(plane: &ControlPlane) -> Result<()> {
    let patch = async |patch: &str| {
        plane.kubectl(&["patch", "export", "db", "--type=merge", "-p", patch]).await
    };
    patch(r#"{"metadata": {"finalizers": ["example.com/cleanup"]}}"#).await?.ok()?;
    plane.kubectl(&["delete", "--wait=false", "slice/blue", "export/db"]).await?.ok()?;
    eventually("any other update to be denied", || async {
        let output = plane.kubectl(&["label", "--dry-run=server", "export", "db", "a=b"]).await?;
        ensure!(output.stderr.contains("no Slice is called blue"), "{output}");
        Ok(())
    })
    .await?;
    patch(r#"{"metadata": {"finalizers": null}}"#).await?.ok()?;
    assert!(plane.kubectl(&["get", "export", "db"]).await?.stderr.contains("NotFound"));
    Ok(())
}

async fn an_outage_is_named_and_a_short_one_goes_unnoticed(
    plane: &ControlPlane,
    examples: &Examples,
) -> Result<()> {
    examples.link.cut().await;
    plane.apply(&slice("green")).await?;
    let (code, message) = examples.ask("green").await?;
    assert!(
        code == 503
            && message.contains("Slice \"green\"")
            && message.contains("Connection refused"),
        "{message}"
    );
    examples.webhook.process.wait_for_log("a lookup failed").await?;

    // The gates' policy is under `Ignore`.
    eventually("a pod to be admitted with a warning", || async {
        let output =
            plane.kubectl_with_stdin(&["create", "--dry-run=server", "-f-"], &pod("web")).await?;
        ensure!(
            output.success()
                && output
                    .stderr
                    .starts_with("Warning: not enforced: policy readiness-gates could not look up"),
            "{output}"
        );
        Ok(())
    })
    .await?;
    assert!(
        examples.webhook.metric("doorward_decisions_total", &["outcome=\"failed_open\""]).await?
            >= 1.0
    );
    assert_eq!(examples.webhook.get("/readyz").await?.status(), 200);

    let refusals = async || {
        examples.webhook.metric("doorward_reviews_total", &["verdict=\"unavailable\""]).await
    };
    let (before, manifest) = (refusals().await?, export("cache", "green").to_string());
    let restore_after_three_tries = async {
        eventually("kubectl to try three times", || async {
            ensure!(refusals().await? >= before + 3.0);
            Ok(())
        })
        .await?;
        examples.link.restore()
    };
    let (applied, ()) = tokio::try_join!(
        plane.kubectl_with_stdin(&["apply", "-f-"], &manifest),
        restore_after_three_tries
    )?;
    assert_eq!(applied.ok()?.trim(), "export.example.com/cache created");
    Ok(())
}
