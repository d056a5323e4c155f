//! Writes that are reserved, and then held up or refused by another webhook while something else fails.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use doorward_core::KindRef;
use doorward_core::serializable::Digest;
use doorward_testbed::crds::schemaless;
use doorward_testbed::fixtures::{ingress, policy, rule};
use doorward_testbed::{ADMISSION, Answer, Client, Reply, Signal, Stub, eventually};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::pair::{INGRESSES, LEDGER, Pair, example};

/// Longer than a request waits for the ledger.
const HELD: Duration = Duration::from_secs(12);
/// The API server may store a write for this long.
const API_SERVER_LIMIT: Duration = Duration::from_secs(34);
const TAKEN: &str = "another Ingress has the host";
const WAITING: &str = "could not order the write";

/// A webhook that is slow with the objects labelled `later: held`, and refuses those labelled `later: refused`.
async fn start() -> Result<(Pair, Stub)> {
    let pair = Pair::start(&[("unique-host", example("consistency/unique-host.yaml")?)], 5).await?;
    let (listener, authority) =
        (TcpListener::bind("127.0.0.1:0").await?, pair.fleet.plane.authority());
    let webhook = json!({
        "name": "later.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "timeoutSeconds": 30,
        "clientConfig": {"url": format!("https://{}", listener.local_addr()?), "caBundle": BASE64_STANDARD.encode(authority.pem())},
        "rules": [rule("*", "*", &["CREATE", "UPDATE"])],
        "objectSelector": {"matchExpressions": [{"key": "later", "operator": "Exists"}]},
    });
    let stub = Stub::serve(listener, &authority.issue(&["127.0.0.1"])?, |request| {
        match request["object"]["metadata"]["labels"]["later"].as_str() {
            Some("held") => Reply::Late(HELD, Box::new(Reply::allow(request))),
            Some("refused") => Reply::Response(json!({"uid": request["uid"], "allowed": false})),
            _ => Reply::allow(request),
        }
    })?;
    let configuration = json!({"metadata": {"name": "later"}, "webhooks": [webhook]});
    pair.client()
        .post(&format!("{ADMISSION}/validatingwebhookconfigurations"), &configuration)
        .await?
        .admitted()?;
    let dry_run = format!("{INGRESSES}?dryRun=All");
    eventually("the other webhook to be called", || async {
        pair.client()
            .post(&dry_run, &later("trial", "trial", "refused"))
            .await?
            .refused(400, "later.example.com")
    })
    .await?;
    ensure!(pair.reserved().await?.is_empty(), "a dry run was reserved");
    Ok((pair, stub))
}

fn later(name: &str, host: &str, label: &str) -> Value {
    let mut object = ingress(name, host);
    object["metadata"]["labels"] = json!({"later": label});
    object
}

/// Begins a creation that Doorward allows, and that is stored only after a while.
async fn hold(pair: &Pair, host: &str) -> Result<JoinHandle<Result<Answer>>> {
    let (client, object) = (pair.client().clone(), later(&format!("first-{host}"), host, "held"));
    let before: f64 = pair.confirmed().await?.iter().sum();
    let creation = tokio::spawn(async move { client.post(INGRESSES, &object).await });
    pair.until_reserved(&format!("first-{host}")).await?;
    eventually("Doorward's answer", || async {
        ensure!(pair.confirmed().await?.iter().sum::<f64>() > before);
        Ok(())
    })
    .await?;
    Ok(creation)
}

/// Asks for a host until the answer is no longer that Doorward cannot tell.
async fn final_answer(client: &Client, host: &str, unavailable: &str) -> Result<Answer> {
    let ask = || async {
        let answer = client.post(INGRESSES, &ingress(&format!("second-{host}"), host)).await?;
        ensure!(answer.refused(503, unavailable).is_err(), "{}", answer.message());
        Ok(answer)
    };
    eventually("a verdict", ask).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reservation_outlives_its_replica_and_ends_by_itself() -> Result<()> {
    let (pair, _stub) = start().await?;
    let (client, [first, second]) = (pair.client(), &pair.replicas);
    pair.fleet.call(first).await?;
    let began = Instant::now();
    client
        .post(INGRESSES, &later("never", "refused", "refused"))
        .await?
        .refused(400, "later.example.com")?;

    // A client that tries again is not held up by its own reservation.
    client
        .post(INGRESSES, &later("again", "again", "refused"))
        .await?
        .refused(400, "later.example.com")?;
    client.post(INGRESSES, &ingress("again", "again")).await?.admitted()?;
    // An update that changes nothing which is looked up reserves nothing.
    let before = pair.confirmed().await?;
    client
        .patch(&format!("{INGRESSES}/again"), &json!({"metadata": {"annotations": {"a": "b"}}}))
        .await?
        .admitted()?;
    ensure!(pair.confirmed().await? == before);

    for (signal, host) in [(Signal::STOP, "frozen"), (Signal::KILL, "killed")] {
        first.server.process.signal(Signal::CONT)?;
        pair.fleet.call(first).await?;
        let creation = hold(&pair, host).await?;
        pair.fleet.call(second).await?;
        first.server.process.signal(signal)?;
        client
            .post(INGRESSES, &ingress(&format!("free-{host}"), &format!("free-{host}")))
            .await?
            .admitted()?;
        final_answer(client, host, WAITING).await?.refused(422, TAKEN)?;
        creation.await??.admitted()?;
    }

    final_answer(client, "refused", WAITING).await?.admitted()?;
    println!("a refused write held its host for {:.1?}", began.elapsed());
    ensure!(began.elapsed() > API_SERVER_LIMIT);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_ledger_admits_nothing_until_its_writes_are_over() -> Result<()> {
    let (mut pair, _stub) = start().await?;
    let creation = hold(&pair, "lost").await?;
    // The replica that takes over has never seen the ledger.
    for replica in &pair.replicas {
        replica.server.process.signal(Signal::KILL)?;
    }
    pair.client().delete(LEDGER).await?.admitted()?;
    let began = Instant::now();
    pair.replicas = [pair.fleet.start(&[], &[]).await?, pair.fleet.start(&[], &[]).await?];
    pair.replicas[0].server.ready().await?;
    pair.fleet.call(&pair.replicas[0]).await?;

    let client = pair.client();
    final_answer(client, "lost", "the ledger was lost").await?.refused(422, TAKEN)?;
    creation.await??.admitted()?;
    final_answer(client, "other", "the ledger was lost").await?.admitted()?;
    println!("the ledger recovered in {:.1?}", began.elapsed());
    ensure!(began.elapsed() > API_SERVER_LIMIT);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reservation_ends_though_its_kind_or_its_version_is_removed() -> Result<()> {
    let (pair, _stub) = start().await?;
    let (plane, client) = (&pair.fleet.plane, pair.client());
    let began = Instant::now();
    for (kind, name) in [("Widget", "widgets"), ("Gadget", "gadgets")] {
        let mut definition = schemaless("later.example.com/v1", kind, "Cluster");
        let mut v2 = definition["spec"]["versions"][0].clone();
        (v2["name"], v2["storage"]) = ("v2".into(), false.into());
        definition["spec"]["versions"].as_array_mut().unwrap().push(v2);
        plane.apply(&definition.to_string()).await?;
        let mut rules =
            [rule("later.example.com", name, &["CREATE"]), rule("", "configmaps", &["CREATE"])];
        rules[0]["apiVersions"] = json!(["v1", "v2"]);
        let spec = json!({
            "matchConstraints": {"resourceRules": rules},
            "lookups": [{"name": "all", "apiVersion": "later.example.com/v2", "kind": kind, "optional": true, "consistency": "Serializable"}],
            "validations": [{"expression": "size(lookups.all.list('')) == 0"}],
        });
        plane.apply(&policy(name, spec).to_string()).await?;
        client.enforced(&[(name, "Webhook")]).await?;
        client.condition(name, "Serializable", "Ledger").await?;
        let metadata = json!({"name": name, "labels": {"later": "refused"}});
        let object =
            json!({"apiVersion": "later.example.com/v1", "kind": kind, "metadata": metadata});
        let path = format!("/apis/later.example.com/v1/{name}");
        client.post(&path, &object).await?.refused(400, "later.example.com")?;
        pair.until_reserved(name).await?;
    }

    plane.kubectl(&["delete", "crd", "widgets.later.example.com"]).await?.ok()?;
    let unserve =
        r#"--patch=[{"op": "replace", "path": "/spec/versions/0/served", "value": false}]"#;
    plane
        .kubectl(&["patch", "crd", "gadgets.later.example.com", "--type=json", unserve])
        .await?
        .ok()?;
    let reader = json!({"metadata": {"name": "reader"}});
    eventually("a write that reads both kinds", || async {
        client.post("/api/v1/namespaces/default/configmaps", &reader).await?.admitted()
    })
    .await?;
    // Discovery also lacks a kind that is new, so its absence alone ends nothing.
    ensure!(began.elapsed() > API_SERVER_LIMIT);
    pair.drained().await?;
    // Gadgets can still be stored, so readers must learn which version their caches need.
    let ledger = pair.ledger().await?;
    let is_gadget = |it: &&Value| {
        it["kind"] == json!(Digest::of_kind(&KindRef::new("later.example.com/v2", "Gadget")))
    };
    assert_eq!(ledger["ended"].as_array().unwrap().iter().filter(is_gadget).count(), 1, "{ledger}");
    Ok(())
}
