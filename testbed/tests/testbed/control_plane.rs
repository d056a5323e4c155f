use std::time::Duration;

use anyhow::{Context, Result, ensure};
use doorward_testbed::{ControlPlane, Identity, Process, Version, eventually};
use tokio::time::timeout;

/// How long something that must not happen is given to happen.
const A_WHILE: Duration = Duration::from_secs(1);

#[tokio::test]
async fn a_control_plane_and_its_faults() -> Result<()> {
    let plane = ControlPlane::start().await?;
    custom_resources_are_served_after_apply(&plane).await?;
    identities_meet_rbac(&plane).await?;
    only_watches_are_delayed(&plane).await?;
    a_link_freezes_and_is_cut(&plane).await?;
    etcd_freezes(&plane).await?;
    watches_expire(&plane).await?;

    let address = plane.address();
    drop(plane);
    assert!(std::net::TcpStream::connect(address).is_err());
    Ok(())
}

async fn custom_resources_are_served_after_apply(plane: &ControlPlane) -> Result<()> {
    let crd = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: doors.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Door, plural: doors}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]";
    plane.apply(crd).await?;
    plane.apply("apiVersion: example.com/v1\nkind: Door\nmetadata: {name: front}").await?;
    plane.get("/apis/example.com/v1/doors/front").await?;
    plane.get("/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies").await?;
    assert_eq!(plane.helm(&["list", "--short"]).await?.ok()?, "");
    Ok(())
}

async fn identities_meet_rbac(plane: &ControlPlane) -> Result<()> {
    plane.kubectl(&["create", "serviceaccount", "robot"]).await?.ok()?;
    for (identity, name) in [
        (Identity::User("ada", &["staff"]), "ada"),
        (Identity::ServiceAccount("default", "robot"), "system:serviceaccount:default:robot"),
    ] {
        let kubeconfig = plane.kubeconfig_for(&identity).await?;
        let output = plane.kubectl_as(&kubeconfig, &["get", "secrets"]).await?;
        assert!(output.stderr.contains(&format!("User \"{name}\" cannot list")), "{output}");
    }
    Ok(())
}

async fn only_watches_are_delayed(plane: &ControlPlane) -> Result<()> {
    let relay = plane.relay()?;
    let kubeconfig = plane.kubeconfig_via(&relay, &Identity::Admin).await?;
    let args = ["get", "--raw", "/api/v1/namespaces?watch=true&resourceVersion=0"];
    let watch = Process::spawn(&mut plane.kubectl_command(&kubeconfig, &args))?;
    watch.wait_for_log("kube-system").await?;

    relay.delay_watches(Duration::from_secs(3600));
    plane.kubectl(&["create", "namespace", "latecomer"]).await?.ok()?;
    let path = "/api/v1/namespaces/latecomer";
    plane.kubectl_as(&kubeconfig, &["get", "--raw", path]).await?.ok()?;
    assert!(!watch.logs().contains("latecomer"));
    relay.restore()?;
    watch.wait_for_log("latecomer").await?;

    let requests = relay.requests();
    assert_eq!(requests.iter().filter(|request| request.is_watch()).count(), 1);
    assert_eq!(requests.iter().filter(|request| request.path == path).count(), 1);
    assert!(relay.connections() >= 2);

    relay.cut().await;
    watch.wait_for_log("connection reset").await.map(drop)
}

async fn a_link_freezes_and_is_cut(plane: &ControlPlane) -> Result<()> {
    let relay = plane.relay()?;
    let kubeconfig = plane.kubeconfig_via(&relay, &Identity::Admin).await?;
    let read = || plane.kubectl_as(&kubeconfig, &["get", "--raw", "/version"]);
    relay.freeze();
    assert!(timeout(A_WHILE, read()).await.is_err());
    relay.cut().await;
    assert!(read().await?.stderr.contains("refused"));
    relay.restore()?;
    read().await?.ok().map(drop)
}

async fn etcd_freezes(plane: &ControlPlane) -> Result<()> {
    let read = || plane.get("/api/v1/namespaces/default");
    plane.freeze_etcd()?;
    eventually("reads to hang", || async {
        ensure!(timeout(A_WHILE, read()).await.is_err());
        Ok(())
    })
    .await?;
    plane.thaw_etcd()?;
    eventually("reads to work", read).await.map(drop)
}

async fn watches_expire(plane: &ControlPlane) -> Result<()> {
    let list = plane.get("/api/v1/namespaces").await?;
    let seen = list.pointer("/metadata/resourceVersion").and_then(|v| v.as_str()).context("rv")?;
    plane.expire_watches().await?;
    let path = format!("/api/v1/namespaces?watch=true&timeoutSeconds=5&resourceVersion={seen}");
    let events = plane.kubectl(&["get", "--raw", &path]).await?;
    assert!(events.stdout.contains(r#""code":410"#), "{events}");
    Ok(())
}

#[tokio::test]
async fn the_oldest_supported_release_starts() -> Result<()> {
    let plane = ControlPlane::builder().version(Version::V1_24).start().await?;
    assert!(plane.get("/version").await?.to_string().contains("v1.24."));
    identities_meet_rbac(&plane).await
}
