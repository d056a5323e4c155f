//! The client against a real API server.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use doorward_core::KindRef;
use doorward_kube::{Client, Endpoint, Mode, Objects, reflect_objects};
use doorward_testbed::fixtures::{labelled, list, rule};
use doorward_testbed::{ControlPlane, Identity, Reply, Stub, WAIT_LIMIT, crds, eventually};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{OnceCell, watch};

const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";

async fn connect() -> Result<(&'static ControlPlane, Client)> {
    static PLANE: OnceCell<ControlPlane> = OnceCell::const_new();
    let plane = PLANE.get_or_try_init(ControlPlane::start).await?;
    Ok((plane, Client::connect(Some(&plane.kubeconfig()), None).await?))
}

/// Makes the API server answer 429 with `Retry-After: 1` to as many writes as `refusals` says.
async fn throttle(plane: &ControlPlane, refusals: Arc<Mutex<u32>>) -> Result<Stub> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("https://{}", listener.local_addr()?);
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "throttle"},
        "webhooks": [{
            "name": "throttle.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"url": url, "caBundle": plane.authority().bundle()},
            "rules": [rule("", "configmaps", &["CREATE", "UPDATE"])],
            "objectSelector": {"matchLabels": {"throttled": "yes"}},
        }],
    });
    let stub = Stub::serve(listener, &plane.authority().issue(&["127.0.0.1"])?, move |request| {
        let mut refusals = refusals.lock();
        let Some(left) = refusals.checked_sub(1) else { return Reply::allow(request) };
        *refusals = left;
        let status = json!({"code": 429, "message": "later", "details": {"retryAfterSeconds": 1}});
        Reply::Response(json!({"uid": request["uid"], "allowed": false, "status": status}))
    })?;
    plane.apply(&configuration.to_string()).await.map(|()| stub)
}

#[tokio::test]
async fn only_the_retrying_client_waits_out_a_429_and_it_never_repeats_a_post() -> Result<()> {
    let ((plane, plain), refusals) = (connect().await?, Arc::new(Mutex::new(1)));
    let (retrying, new) = (plain.retrying(), labelled("new", "throttled"));
    let stored = plain.write(CONFIG_MAPS, &labelled("stored", "throttled"), Mode::Store).await?;
    let _stub = throttle(plane, Arc::clone(&refusals)).await?;
    eventually("the webhook to be called", || async {
        let written = plain.write(CONFIG_MAPS, &stored, Mode::DryRun).await;
        ensure!(written.is_err_and(|error| error.cause.is(&[429])));
        Ok(())
    })
    .await?;

    *refusals.lock() = 1;
    assert!(retrying.write(CONFIG_MAPS, &new, Mode::Store).await.unwrap_err().cause.is(&[429]));

    *refusals.lock() = 1;
    let began = Instant::now();
    retrying.write(CONFIG_MAPS, &stored, Mode::Store).await?;
    assert!(*refusals.lock() == 0 && began.elapsed() >= Duration::from_secs(1));
    Ok(())
}

#[tokio::test]
async fn a_list_has_every_page_unless_fewer_objects_are_enough() -> Result<()> {
    let (_, client) = connect().await?;
    for number in 0..260 {
        client.write(CONFIG_MAPS, &labelled(&format!("n{number}"), "a/b"), Mode::Store).await?;
    }
    for (enough, expected) in [(usize::MAX, 260), (1, 250)] {
        assert_eq!(
            client.list::<Value>(CONFIG_MAPS, "a/b in (yes)", enough).await?.len(),
            expected
        );
    }
    Ok(())
}

async fn until_named(objects: &mut watch::Receiver<Objects>, names: &[&str]) -> Result<()> {
    let has_them = |it: &Objects| it.as_ref().is_some_and(|it| it.keys().eq(names));
    Ok(tokio::time::timeout(WAIT_LIMIT, objects.wait_for(has_them)).await?.map(drop)?)
}

#[tokio::test]
async fn a_reflector_follows_a_kind_from_before_its_crd_until_after_it() -> Result<()> {
    let (plane, client) = connect().await?;
    let kind = KindRef::new("example.com/v1", "Gadget");
    let mut objects = reflect_objects(Endpoint::presumed(&client, kind, "gadgets", None));
    until_named(&mut objects, &[]).await?;

    plane.apply(&crds::schemaless("example.com/v1", "Gadget", "Cluster").to_string()).await?;
    let gadget = |name| json!({"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {"name": name}});
    plane.apply(&list(&["a", "b"].map(gadget))).await?;
    until_named(&mut objects, &["a", "b"]).await?;
    client.delete("/apis/example.com/v1/gadgets/a").await?;
    until_named(&mut objects, &["b"]).await?;
    client
        .delete("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/gadgets.example.com")
        .await?;
    until_named(&mut objects, &[]).await
}

#[tokio::test]
async fn a_reflector_sends_only_lists_and_watches_and_resumes_when_one_is_cut() -> Result<()> {
    const CLASSES: &str = "/apis/node.k8s.io/v1/runtimeclasses";
    let (plane, direct) = connect().await?;
    let link = plane.relay()?;
    let client =
        Client::connect(Some(&plane.kubeconfig_via(&link, &Identity::Admin).await?), None).await?;
    let kind = KindRef::new("node.k8s.io/v1", "RuntimeClass");
    let mut objects = reflect_objects(Endpoint::presumed(&client, kind, "runtimeclasses", None));
    until_named(&mut objects, &[]).await?;
    direct.write(CLASSES, &json!({"metadata": {"name": "a"}, "handler": "a"}), Mode::Store).await?;
    until_named(&mut objects, &["a"]).await?;
    assert_eq!(link.requests().len(), 2, "{:?}", link.requests());

    link.cut().await;
    direct.write(CLASSES, &json!({"metadata": {"name": "b"}, "handler": "b"}), Mode::Store).await?;
    direct.delete(&format!("{CLASSES}/a")).await?;
    link.restore()?;
    until_named(&mut objects, &["b"]).await
}
