//! Each fault beside its fixed twin, with what the doctor must say of both.

use std::time::Duration;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_doctor::Id::{self, *};
use doorward_doctor::Severity::{Error, Info, Warning};
use doorward_testbed::{Authority, Certificate, Pod, Reply, Service};
use http::StatusCode;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::cluster::{Behaviour, Cluster};
use crate::mutators;

const DAY: Duration = Duration::from_secs(24 * 3600);

pub async fn services(cluster: &mut Cluster) -> Result<()> {
    cluster.behind_service("sound", Reply::allow).await?;
    cluster.at_url("sound-url", Reply::allow).await?;
    cluster.at_url("denying", |request| Reply::deny(request, "not on Fridays")).await?;
    cluster.orphan("orphan")?.expect(ServiceMissing, Error);
    let hostile = json!({"namespace": "\u{1b}[2J$(touch hacked)", "name": "'; touch hacked; '\n"});
    cluster
        .orphan("hostile")?
        .with(json!({"clientConfig": {"service": hostile}}))
        .expect(ServiceMissing, Error);
    cluster.vacant("unready", false).await?.expect(NoEndpoints, Error);
    cluster.vacant("stopped", false).await?.says(NoEndpoints, Error, "scaled to zero");
    Service::new("stopped", "webhook", 1).publish(&cluster.plane, &[], &[]).await?;
    cluster.plane.kubectl(&["-n", "stopped", "delete", "pods", "--all"]).await?.ok()?;
    let deployment = ["create", "deployment", "webhook", "--image=webhook", "--replicas=0"];
    cluster.plane.kubectl(&[&["-n", "stopped"], &deployment[..]].concat()).await?.ok()?;
    let wrong_port = json!({"clientConfig": {"service": {"port": 8443}}});
    cluster
        .behind_service("wrong-port", Reply::allow)
        .await?
        .with(wrong_port)
        .expect(NoEndpoints, Error);
    let nowhere = json!({"namespaceSelector": {"matchLabels": {"nobody": "has-this"}}});
    cluster.behind_service("unmatched", Reply::allow).await?.with(nowhere);
    Ok(())
}

/// Returns the listeners that take connections and never answer.
pub async fn routes(cluster: &mut Cluster) -> Result<Vec<TcpListener>> {
    let port =
        cluster.behind_service("dropped", Reply::allow).await?.expect(Unreachable, Error).port;
    cluster.pod.drop_port(port)?;
    let open = cluster.behind_service("dropped-open", Reply::allow).await?.ignored();
    let port = open.expect(Unreachable, Error).port;
    cluster.pod.drop_port(port)?;
    let policy = json!({"metadata": {"name": "deny-all"}, "spec": {"podSelector": {}}});
    cluster
        .create("/apis/networking.k8s.io/v1/namespaces/dropped-open/networkpolicies", policy)
        .await?;

    cluster.vacant("closed", true).await?.expect(Unreachable, Error);
    cluster.vacant_url("closed-url")?.expect(Unreachable, Error);
    cluster.vacant_url("closed-url-open")?.ignored().expect(Unreachable, Error);
    cluster.vacant_url("on-delete")?.on(&["DELETE"], "", &["configmaps"]);

    let frozen = cluster.vacant("frozen", true).await?.expect(Slow, Error).port;
    let frozen_url = cluster.vacant_url("frozen-url")?.expect(Slow, Error).port;
    cluster.behind_service("silent", |_| Reply::Never).await?.expect(Slow, Error);
    let dawdle =
        |request: &Value| Reply::Late(Duration::from_secs(3), Reply::allow(request).into());
    cluster.at_url("dawdling", dawdle).await?.expect(Slow, Warning);
    Ok(vec![cluster.pod.listen(frozen)?, TcpListener::bind(("127.0.0.1", frozen_url)).await?])
}

/// The pod still counts as ready, and its node's kubelet has sent no heartbeat for a while.
pub async fn frozen_node(cluster: &mut Cluster, pod: &Pod) -> Result<()> {
    let hook = cluster.vacant("stranded", true).await?;
    let port = hook.says(Unreachable, Error, "The node frozen of its pod does not answer").port;
    Service::new("stranded", "webhook", port).publish(&cluster.plane, &[pod], &[]).await?;
    pod.drop_packets()?;
    cluster.create("/api/v1/nodes", json!({"metadata": {"name": "frozen"}})).await?;
    let binding = json!({"metadata": {"name": pod.name()}, "target": {"name": "frozen"}});
    cluster.create("/api/v1/namespaces/stranded/bindings", binding).await?;
    let renewed = format!("{:.6}", jiff::Timestamp::now() - Duration::from_secs(30));
    let lease = json!({"metadata": {"name": "frozen"}, "spec": {"renewTime": renewed}});
    cluster.create("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", lease).await
}

pub async fn certificates(cluster: &mut Cluster) -> Result<()> {
    let faults = [("untrusted", TlsUntrusted), ("misnamed", TlsWrongName), ("expired", TlsExpired)];
    for (fault, id) in faults {
        let certificate = faulty_certificate(cluster, &format!("webhook.{fault}.svc"), id)?;
        cluster.presenting(fault, &certificate, Reply::allow).await?.expect(id, Error);
        let certificate = faulty_certificate(cluster, "127.0.0.1", id)?;
        let open =
            cluster.presenting_at_url(&format!("{fault}-open"), &certificate, Reply::allow).await?;
        open.ignored().expect(id, Error);
    }
    let certificate = faulty_certificate(cluster, "webhook.expiring.svc", TlsExpiring)?;
    cluster.presenting("expiring", &certificate, Reply::allow).await?.expect(TlsExpiring, Warning);

    let key = KeyPair::generate()?;
    let mut params = CertificateParams::new(["webhook.own-authority.svc".to_owned()])?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let own = Certificate { pem: params.self_signed(&key)?.pem(), key: key.serialize_pem() };
    let bundle = json!({"clientConfig": {"caBundle": BASE64_STANDARD.encode(&own.pem)}});
    cluster.presenting("own-authority", &own, Reply::allow).await?.with(bundle);
    Ok(())
}

fn faulty_certificate(cluster: &Cluster, name: &str, fault: Id) -> Result<Certificate> {
    let mut params = CertificateParams::new([name.to_owned()])?;
    let now = std::time::SystemTime::now();
    match fault {
        TlsUntrusted => return Authority::new()?.sign(&params),
        TlsWrongName => return cluster.plane.authority().issue(&["elsewhere.example.com"]),
        TlsExpired => params.not_after = (now - DAY).into(),
        _ => params.not_after = (now + 3 * DAY).into(),
    }
    cluster.plane.authority().sign(&params)
}

pub async fn replies(cluster: &mut Cluster) -> Result<()> {
    let malformed: [(&str, Behaviour); 4] = [
        ("no-uid", |_| Reply::Response(json!({"allowed": true}))),
        ("crashing", |_| Reply::Raw(StatusCode::INTERNAL_SERVER_ERROR, "\u{1b}[31mpanic".into())),
        ("lone-type", |r| {
            Reply::Response(json!({"uid": r["uid"], "allowed": true, "patchType": "JSONPatch"}))
        }),
        ("flooding", |_| Reply::Flood(16)),
    ];
    for (name, behaviour) in malformed {
        cluster.behind_service(name, behaviour).await?.mutating().expect(BadResponse, Error);
    }
    cluster.at_url("patching-validator", mutators::annotating).await?.expect(BadResponse, Error);
    Ok(())
}

pub async fn mutations(cluster: &mut Cluster) -> Result<()> {
    let cases: [(&str, Behaviour, _); 8] = [
        ("deliberate", mutators::deliberate, None),
        ("annotating", mutators::annotating, None),
        ("defaults", mutators::relying_on_defaults, None),
        ("plugins", mutators::relying_on_a_plugin, None),
        ("current-types", mutators::with_current_types, Some((DropsFields, Warning))),
        ("no-parent", mutators::assuming_annotations, Some((BadPatch, Error))),
        ("wrong-type", mutators::with_a_wrong_type, Some((BadPatch, Error))),
        ("appending", mutators::always_appending, Some((NotIdempotent, Warning))),
    ];
    for (name, behaviour, expected) in cases {
        let hook = cluster.at_url(name, behaviour).await?.mutating();
        expected.map(|(id, severity)| hook.expect(id, severity));
    }
    cluster
        .behind_service("old-types", mutators::with_old_types)
        .await?
        .mutating()
        .expect(DropsFields, Error);

    cluster.plane.apply(WIDGETS).await?;
    let widgets = cluster.at_url("old-widget", mutators::with_an_old_widget).await?.mutating();
    widgets.on(&["CREATE"], "example.com", &["*"]).expect(DropsFields, Error);

    for (name, behaviour, severity) in [
        ("rescheduling", mutators::setting_the_scheduler as Behaviour, Warning),
        ("annotating-updates", mutators::annotating, Info),
    ] {
        let hook = cluster.at_url(name, behaviour).await?.mutating();
        hook.on(&["CREATE", "UPDATE"], "", &["pods"]).expect(MutatesPodUpdates, severity);
    }
    Ok(())
}

pub const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size]
            properties: {size: {type: string}, colour: {type: string}}";

pub async fn rules(cluster: &mut Cluster) -> Result<()> {
    cluster
        .behind_service("selfish", Reply::allow)
        .await?
        .only_in(&["selfish"])
        .expect(BlocksOwnPods, Error);
    cluster
        .behind_service("selfish-open", Reply::allow)
        .await?
        .only_in(&["selfish-open"])
        .ignored();
    for (name, other) in [("ping", "pong"), ("pong", "ping")] {
        cluster
            .behind_service(name, Reply::allow)
            .await?
            .only_in(&[other])
            .expect(BlocksEachOther, Error);
    }
    cluster.behind_service("one-way", Reply::allow).await?.only_in(&["sound"]);

    let lifelines =
        cluster.at_url("lifelines", Reply::allow).await?.with(json!({"objectSelector": null}));
    lifelines.on(&["UPDATE"], "*", &["leases", "nodes"]).expect(InterceptsLifeline, Error);

    for (name, seconds) in [("patient", 30), ("patient-too", 20), ("brisk", 14), ("brisk-too", 10)]
    {
        let group = name.trim_end_matches("-too");
        let selector = json!({"matchLabels": {"hook": group}});
        let hook = cluster.at_url(name, Reply::allow).await?.mutating();
        hook.with(json!({"timeoutSeconds": seconds, "objectSelector": selector}));
        if name == "patient" {
            hook.expect(TimeoutBudget, Warning);
        }
    }
    let side_door = cluster.at_url("side-door", Reply::allow).await?;
    side_door.on(&["CREATE", "UPDATE"], "apps", &["deployments"]).expect(MissesSubresource, Info);
    Ok(())
}
