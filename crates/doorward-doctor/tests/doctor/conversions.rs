//! Conversion webhooks, which share the checks of a Service, its route and its certificate.

use anyhow::Result;
use doorward_doctor::Id::{ServiceMissing, TlsUntrusted, Unreachable};
use doorward_doctor::Severity::{Error, Info};
use doorward_doctor::{Health, Id, Severity};
use doorward_testbed::{Authority, Client, Reply, Stub, crds, eventually, free_port};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::cluster::{Cluster, finding, findings_of, left_of};

fn converting(request: &Value) -> Reply {
    let mut objects = request["objects"].clone();
    for object in objects.as_array_mut().unwrap() {
        object["apiVersion"] = request["desiredAPIVersion"].clone();
    }
    reply(request, objects, "Success")
}

fn reply(request: &Value, objects: Value, status: &str) -> Reply {
    let result = json!({"status": status, "message": "size is not a quantity"});
    let response = json!({"uid": request["uid"], "convertedObjects": objects, "result": result});
    let review = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "response": response});
    Reply::Raw(StatusCode::OK, review.to_string())
}

/// A CRD with `v1` and further versions, each of which may have a schema of its own.
async fn define(
    cluster: &Cluster,
    kind: &str,
    versions: &[(&str, bool)],
    mut client: Value,
) -> Result<()> {
    let mut crd = crds::schemaless("converted.example.com/v1", kind, "Namespaced");
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = json!({"type": "object"});
    for (name, differs) in versions {
        let mut version = crd["spec"]["versions"][0].clone();
        json_patch::merge(&mut version, &json!({"name": name, "storage": false}));
        if *differs {
            version["schema"]["openAPIV3Schema"]["properties"] =
                json!({"size": {"type": "string"}});
        }
        crd["spec"]["versions"].as_array_mut().unwrap().push(version);
    }
    client["caBundle"] = json!(cluster.plane.authority().bundle());
    let webhook = json!({"clientConfig": client, "conversionReviewVersions": ["v1"]});
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    cluster.plane.apply(&crd.to_string()).await
}

pub async fn are_examined(cluster: &mut Cluster) -> Result<()> {
    let gone = json!({"service": {"namespace": "default", "name": "gone"}});
    define(cluster, "Orphan", &[("v2", false)], gone.clone()).await?;
    define(cluster, "Changed", &[("v2", true)], gone.clone()).await?;
    define(cluster, "Single", &[], json!({"service": {"namespace": "default", "name": "unused"}}))
        .await?;
    let at = |port| json!({"url": format!("https://127.0.0.1:{port}/convert")});
    define(cluster, "Closed", &[("v2", false)], at(free_port()?)).await?;
    // It has a reason to refuse a made-up object.
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    define(cluster, "Picky", &[("v2", false)], at(listener.local_addr()?.port())).await?;
    let certificate = cluster.plane.authority().issue(&["127.0.0.1"])?;
    cluster.stubs.push(Stub::serve(listener, &certificate, |it| reply(it, json!([]), "Failure"))?);
    let (ours, foreign) = (
        cluster.plane.authority().issue(&["127.0.0.1"])?,
        Authority::new()?.issue(&["127.0.0.1"])?,
    );
    for (kind, certificate) in [("Sound", ours), ("Untrusted", foreign)] {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        define(cluster, kind, &[("v2", false)], at(listener.local_addr()?.port())).await?;
        cluster.stubs.push(Stub::serve(listener, &certificate, converting)?);
    }
    let (client, orphans) =
        (Client::new(&cluster.plane)?, "/apis/converted.example.com/v2/namespaces/default/orphans");
    let object = json!({"apiVersion": "converted.example.com/v2", "kind": "Orphan", "metadata": {"name": "a"}});
    client.post(orphans, &object).await?.refused(500, "conversion webhook")?;

    let before = cluster.doctor(true).await?;
    let expected: [(&str, Option<(Id, Severity)>); 7] = [
        ("orphans", Some((ServiceMissing, Error))),
        ("changeds", Some((ServiceMissing, Error))),
        ("singles", Some((ServiceMissing, Info))),
        ("closeds", Some((Unreachable, Error))),
        ("untrusteds", Some((TlsUntrusted, Error))),
        ("sounds", None),
        ("pickys", None),
    ];
    for (plural, expected) in expected {
        let found = findings_of(&before, &format!("{plural}.converted.example.com"));
        assert_eq!(found, expected.into_iter().collect(), "{plural}:\n{before}");
    }
    assert_eq!(
        before.webhooks.iter().filter(|it| it.health == Health::Healthy).count(),
        2,
        "{before}"
    );
    let shared = finding(&before, "orphans.converted.example.com", ServiceMissing);
    assert_eq!((shared.affects.len(), shared.fix.commands().count()), (2, 1), "{shared}");

    cluster.paste(&before.findings).await?;
    eventually("the conversion to end", || async {
        client.post(orphans, &object).await?.admitted()
    })
    .await?;
    let left = eventually("the new caBundle to be loaded", || async {
        let left = left_of(&before, &cluster.doctor(true).await?);
        anyhow::ensure!(left.iter().all(|(_, id)| *id != TlsUntrusted));
        Ok(left)
    });
    // Without the webhook, its objects would lose fields.
    assert_eq!(left.await?, [("changeds.converted.example.com".to_owned(), ServiceMissing)].into());
    cluster.plane.kubectl(&["delete", "crd", "--all"]).await?.ok().map(drop)
}
