//! The demo's steps. Each checks what it shows.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use doorward_testbed::Signal;
use serde_json::{Value, json};

use super::stage::{Stage, held};
use super::{consistency, rollout};

const GATE: &str = "target-health.elbv2.k8s.aws/web";
const OUTAGE: Duration = Duration::from_secs(3);

pub async fn all(stage: &mut Stage) -> Result<()> {
    stage.until_answered(&pod("web-0", "shop"), GATE).await?;
    stage.until_answered(&export("red"), "Spec.SliceName").await?;
    stage.until_answered(&forged_namespace(), "ValidatingAdmissionPolicy").await?;
    changes_only_what_a_policy_says(stage).await?;
    denies_only_on_current_data(stage).await?;
    never_blames_the_user(stage).await?;
    rollout::brings_a_rule_in(stage).await?;
    consistency::lets_one_of_many_win(stage).await?;
    consistency::copy_the_teams(stage).await?;
    does_not_take_the_cluster_down(stage).await
}

fn pod(name: &str, namespace: &str) -> String {
    let probe = json!({"grpc": {"port": 9000}});
    let container = json!({"name": "app", "image": "example.com/web:1", "livenessProbe": probe, "readinessProbe": probe});
    let metadata = json!({"name": name, "namespace": namespace, "labels": {"app": "web"}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}).to_string()
}

fn in_project(kind: &str, name: &str, spec: Value) -> String {
    json!({"apiVersion": "controller.kubeslice.io/v1alpha1", "kind": kind, "metadata": {"name": name, "namespace": "kubeslice-shop"}, "spec": spec}).to_string()
}

fn slice(name: &str) -> String {
    in_project(
        "SliceConfig",
        name,
        json!({"overlayNetworkDeploymentMode": "no-network", "clusters": ["east"], "maxClusters": 16}),
    )
}

fn export(slice: &str) -> String {
    in_project(
        "ServiceExportConfig",
        &format!("db-on-{slice}"),
        json!({"serviceName": "db", "sliceName": slice, "sourceCluster": "east"}),
    )
}

fn namespace(name: &str, labels: Value) -> String {
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        .to_string()
}

fn forged_namespace() -> String {
    namespace("team-b", json!({"shop.tree.hnc.x-k8s.io/depth": "1"}))
}

async fn changes_only_what_a_policy_says(stage: &Stage) -> Result<()> {
    println!("\n1. A pod with gRPC probes gains a readiness gate from a TargetGroupBinding.");
    let columns = "-o custom-columns=GATE:spec.readinessGates[0].conditionType,GRPC-PORT:spec.containers[0].livenessProbe.grpc.port";
    let file = ("pod.yaml", &*pod("web-0", "shop"));
    stage.kubectl("create", file).await?.ok()?;
    stage.kubectl(&format!("get {columns}"), file).await?.ok()?;
    // The same pod, in a namespace that has not opted in, is what the API server makes of it alone.
    stage.plane.apply(&pod("web-0", "default")).await?;
    let spec_in = async |namespace| {
        stage
            .plane
            .get(&format!("/api/v1/namespaces/{namespace}/pods/web-0"))
            .await?
            .get("spec")
            .cloned()
            .context("no spec")
    };
    let (mut expected, actual) = (spec_in("default").await?, spec_in("shop").await?);
    json_patch::merge(&mut expected, &json!({"readinessGates": [{"conditionType": GATE}]}));
    ensure!(actual == expected, "the pod became {actual}, and not {expected}");
    held("the gate is the only difference from a pod that no webhook saw");
    Ok(())
}

async fn denies_only_on_current_data(stage: &Stage) -> Result<()> {
    println!("\n2. An export of a slice that does not exist is refused.");
    let refused = stage.kubectl("create", ("export.yaml", &export("red"))).await?;
    ensure!(
        !refused.success() && refused.stderr.contains("is invalid: Spec.SliceName"),
        "{refused}"
    );
    held("422 Invalid, with the field");

    println!(
        "\n   Now Doorward's watch is a minute late, and the slice comes a moment before the export."
    );
    stage.link.delay_watches(Duration::from_secs(60));
    stage
        .kubectl(
            "create",
            ("slice-and-export.yaml", &format!("{}\n{}", slice("red"), export("red"))),
        )
        .await?
        .ok()?;
    held("admitted: a denial from the cache is checked against the API server first");
    Ok(())
}

async fn never_blames_the_user(stage: &Stage) -> Result<()> {
    println!(
        "\n3. Doorward's link to the API server is cut. This export is valid, but Doorward cannot know."
    );
    stage.plane.apply(&slice("blue")).await?;
    stage.link.cut().await;
    let refused = stage.kubectl("create", ("export.yaml", &export("blue"))).await?;
    ensure!(
        refused.stderr.contains("(ServiceUnavailable)")
            && refused.stderr.contains("Connection refused"),
        "{refused}"
    );
    held(
        "503 with the real cause, from Doorward and so before the deadline; kubectl tried ten more times first",
    );

    println!("\n   The link comes back three seconds into this command.");
    let (began, manifest) = (Instant::now(), export("blue"));
    let apply = async {
        anyhow::Ok((
            stage.kubectl("apply", ("export.yaml", &manifest)).await?.ok()?,
            began.elapsed(),
        ))
    };
    let restore = async {
        tokio::time::sleep(OUTAGE).await;
        stage.link.restore()
    };
    let ((_, took), ()) = tokio::try_join!(apply, restore)?;
    ensure!(took >= OUTAGE, "the command did not meet the outage");
    held(&format!("it simply succeeded, after {:.1} s", took.as_secs_f64()));
    Ok(())
}

async fn does_not_take_the_cluster_down(stage: &Stage) -> Result<()> {
    println!("\n7. Doorward is killed.");
    stage.doorward.signal(Signal::KILL)?;
    stage.doorward.wait().await?;
    stage.kubectl("create", ("namespace.yaml", &namespace("team-a", json!({})))).await?.ok()?;
    held("namespaces are still created");
    let refused =
        stage.kubectl("create", ("namespace-with-forged-label.yaml", &forged_namespace())).await?;
    ensure!(
        !refused.success() && refused.stderr.contains("ValidatingAdmissionPolicy"),
        "{refused}"
    );
    held("and still checked: Doorward had placed that rule in the API server");
    let of_team = async |team| {
        let (file, name) = (format!("namespace-of-team-{team}.yaml"), format!("{team}-shop"));
        stage.kubectl("create", (&file, &namespace(&name, json!({"team": team})))).await
    };
    of_team("red").await?.ok()?;
    let refused = of_team("blue").await?;
    ensure!(refused.stderr.contains("failed calling webhook"), "{refused}");
    held("even the rule with a lookup holds: a known team passes, and an unknown one does not");
    Ok(())
}
