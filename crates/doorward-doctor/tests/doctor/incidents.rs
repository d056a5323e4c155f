//! The two incidents that the doctor was made for. With `--nocapture` they print the report, and
//! `DOCTOR_HTML` names a file to write it to as a page.

use anyhow::Result;
use doorward_doctor::Id::{DropsFields, Unreachable};
use doorward_doctor::Report;
use doorward_doctor::Severity::Error;
use doorward_testbed::{Network, Reply, Stub, Version};
use serde_json::json;
use tokio::net::TcpListener;

use crate::cluster::{Cluster, doctor, finding};
use crate::{kubelet, mutators};

#[tokio::test(flavor = "multi_thread")]
async fn both_incidents_are_explained() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let plane = network.control_plane().flag("--kubelet-preferred-address-types=ExternalIP");
    let mut cluster = Cluster::new(&network, plane.start().await?, "tenancy-7d9c5-x2k4q").await?;
    eks_with_calico(&mut cluster).await?;
    let report = two_mutators(&mut cluster).await?;

    let unreachable = finding(&report, "tenancy", Unreachable).to_string();
    for words in [
        "to its port 9443 are dropped",
        "a port-forward works",
        "1. an overlay network: the cluster runs calico-node",
        "patch deployment tenancy -p",
    ] {
        assert!(unreachable.contains(words), "{words:?} is not in:\n{unreachable}");
    }
    if let Some(file) = std::env::var_os("DOCTOR_HTML") {
        std::fs::write(file, report.html())?;
    }

    let create = ["-n", "tenancy", "create", "deployment", "tenancy", "--image=tenancy"];
    cluster.plane.kubectl(&create).await?.ok()?;
    cluster.paste([finding(&report, "tenancy", Unreachable)]).await?;
    let deployment =
        cluster.plane.get("/apis/apps/v1/namespaces/tenancy/deployments/tenancy").await?;
    assert_eq!(deployment["spec"]["template"]["spec"]["hostNetwork"], true);
    assert_eq!(deployment["spec"]["strategy"]["rollingUpdate"]["maxSurge"], 0);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_lost_field_is_found_on_1_24_with_openapi_v2() -> Result<()> {
    let Some(network) = Network::enter_with(Version::V1_24).await? else { return Ok(()) };
    let plane = network.control_plane().flag("--feature-gates=OpenAPIV3=false");
    let plane = plane.flag("--enable-aggregator-routing=false").start().await?;
    assert!(plane.get("/openapi/v3/api/v1").await.is_err());
    let mut cluster = Cluster::new(&network, plane, "webhook-0").await?;
    services_resolved_by_cluster_ip(&mut cluster).await?;
    // These fill the first page of the list.
    let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
    for number in 0..260 {
        cluster.create(path, json!({"metadata": {"name": format!("a{number}")}})).await?;
    }
    let report = two_mutators(&mut cluster).await?;
    assert!(finding(&report, "unrouted", Unreachable).message.contains("not through its Service"));
    Ok(())
}

/// Nothing routes cluster IPs here, so only an ExternalName leads anywhere.
async fn services_resolved_by_cluster_ip(cluster: &mut Cluster) -> Result<()> {
    cluster.behind_service("unrouted", Reply::allow).await?.expect(Unreachable, Error);

    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    let certificate = cluster.plane.authority().issue(&["webhook.default.svc"])?;
    cluster.stubs.push(Stub::serve(listener, &certificate, mutators::with_old_types)?);
    let spec = json!({"type": "ExternalName", "externalName": "localhost"});
    let service = json!({"metadata": {"name": "webhook"}, "spec": spec});
    cluster.create("/api/v1/namespaces/default/services", service).await?;
    let reference = json!({"clientConfig": {"service": {"namespace": "default", "port": port}}});
    cluster.orphan("external")?.mutating().with(reference).expect(DropsFields, Error);
    Ok(())
}

/// Both see every pod of `default`, and only one round-trips it through old types.
async fn two_mutators(cluster: &mut Cluster) -> Result<Report> {
    let old = cluster.at_url("load-balancer", mutators::with_old_types).await?;
    old.mutating().only_in(&["default"]).expect(DropsFields, Error);
    cluster.at_url("mesh", mutators::deliberate).await?.mutating().only_in(&["default"]);
    cluster.register().await?;

    let report = doctor(&cluster.plane.kubeconfig(), true).await?;
    println!("{report}");
    cluster.assert_expected(&report);
    let evidence = &finding(&report, "load-balancer", DropsFields).evidence;
    let fields: Vec<_> = evidence.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    assert!(fields.contains(&"spec.containers[].livenessProbe.grpc"), "{evidence}");
    assert!(fields.iter().all(|field| field.ends_with("Probe.grpc")), "{evidence}");
    Ok(report)
}

/// A webhook on namespaces, whose ready pod only the kubelet can reach.
async fn eks_with_calico(cluster: &mut Cluster) -> Result<()> {
    let system = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]});
    let selectors =
        json!({"objectSelector": null, "namespaceSelector": {"matchExpressions": [system]}});
    let hook = cluster.behind_service("tenancy", Reply::allow).await?.with(selectors);
    let port = hook.on(&["CREATE"], "", &["namespaces"]).expect(Unreachable, Error).port;
    cluster.pod.drop_packets()?;

    let certificate = cluster.plane.authority().issue(&["webhook.tenancy.svc"])?;
    let (kubelet, inside) =
        (TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?);
    let node = json!({
        "metadata": {"name": "node"},
        "spec": {"providerID": "aws:///zone/instance"},
        "status": {
            "addresses": [{"type": "InternalIP", "address": "192.168.1.10"}, {"type": "ExternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.local_addr()?.port()}},
        },
    });
    tokio::spawn(kubelet::forward(kubelet, certificate.clone(), port, inside.local_addr()?.port()));
    cluster.stubs.push(Stub::serve(inside, &certificate, Reply::allow)?);
    cluster.create("/api/v1/nodes", node).await?;

    let pod = cluster.pod.name();
    let binding = json!({"metadata": {"name": pod}, "target": {"name": "node"}});
    cluster.create("/api/v1/namespaces/tenancy/bindings", binding).await?;
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "tenancy-7d9c5", "uid": "1"});
    let patch =
        json!({"metadata": {"labels": {"pod-template-hash": "7d9c5"}, "ownerReferences": [owner]}});
    cluster
        .plane
        .kubectl(&["-n", "tenancy", "patch", "pod", pod, "-p", &patch.to_string()])
        .await?
        .ok()?;

    let labels = json!({"k8s-app": "calico-node"});
    let spec = json!({"containers": [{"name": "calico-node", "image": "calico-node"}]});
    let calico = json!({
        "metadata": {"name": "calico-node"},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    });
    cluster.create("/apis/apps/v1/namespaces/kube-system/daemonsets", calico).await
}
