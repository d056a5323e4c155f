//! The `effectiveObject` of `check` is what a real API server sends to a validating webhook.
//!
//! `DOORWARD_DIFFERENTIAL_SEED` draws other objects.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use doorward_schema::Catalog;
use doorward_testbed::fixtures::{forbid, list};
use doorward_testbed::template::draw;
use doorward_testbed::{Client, ControlPlane, Reply, Stub, differences, eventually, run, seed};
use fastrand::Rng;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::DOORWARD;
use crate::scenario::{catalog_with, collection_of, kind_of, read};

const OBJECTS_PER_KIND: usize = 12;

/// The plugins that change objects. What they add is the server's alone.
const PLUGINS: &str = "DefaultTolerationSeconds,Priority,StorageObjectInUseProtection,LimitRanger,\
                       TaintNodesByCondition,ResourceQuota";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Data {
    #[serde(rename = "parts")]
    _anchors: IgnoredAny,
    metadata: Value,
    definitions: Vec<Value>,
    subjects: Vec<Subject>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Subject {
    base: Value,
    vary: Option<Value>,
    change: Option<Value>,
}

/// A manifest, and the request that the webhook got for it.
struct Write {
    input: Value,
    request: Value,
}

struct Oracle {
    plane: ControlPlane,
    client: Client,
    webhook: Stub,
    catalog: Catalog,
}

impl Oracle {
    async fn start(definitions: &[Value]) -> Result<Self> {
        let flag = format!("--disable-admission-plugins={PLUGINS}");
        let plane = ControlPlane::builder().flag(flag).start().await?;
        for definition in definitions {
            plane.apply(&definition.to_string()).await?;
        }
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("https://{}", listener.local_addr()?);
        let webhook =
            Stub::serve(listener, &plane.authority().issue(&["127.0.0.1"])?, Reply::allow)?;
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "oracle"},
            "webhooks": [{
                "name": "oracle.example.com",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "None",
                "clientConfig": {"url": url, "caBundle": plane.authority().bundle()},
                "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}],
                "matchConditions": [{"name": "ours", "expression": "request.userInfo.username == 'alice'"}],
            }],
        });
        plane.apply(&configuration.to_string()).await?;
        let client = Client::new(&plane)?.named("alice");
        eventually("the webhook to be called", || async {
            client.try_config_map("a").await?;
            webhook.calls().pop().context("no call")
        })
        .await?;
        Ok(Self { plane, client, webhook, catalog: catalog_with(definitions) })
    }

    /// Returns the stored object too, or else why the API server refused this one.
    async fn send(&self, method: &str, path: &str, input: &Value) -> Result<(Write, Value)> {
        let stored = self.client.send(method, path, input).await?.admitted()?;
        let request = self.webhook.calls().pop().unwrap().request;
        ensure!(request["name"] == input["metadata"]["name"], "the webhook was not called");
        Ok((Write { input: input.clone(), request }, stored))
    }

    /// An update as `kubectl apply` would leave it: with what the API server requires of the old object.
    async fn update(&self, input: &Value, stored: &Value) -> Result<Write> {
        let mut sent = input.clone();
        sent["metadata"]["resourceVersion"] = stored["metadata"]["resourceVersion"].clone();
        if input["kind"] == "Job" {
            let (spec, stored) = (&mut sent["spec"], &stored["spec"]);
            spec["selector"] = stored["selector"].clone();
            spec["template"]["metadata"]["labels"] =
                stored["template"]["metadata"]["labels"].clone();
        }
        let name = input["metadata"]["name"].as_str().unwrap();
        let path = format!("{}/{name}?dryRun=All", collection_of(&self.catalog, input));
        Ok(Write { input: input.clone(), ..self.send("PUT", &path, &sent).await?.0 })
    }
}

/// Removes what `docs/defaults.md` lists as assigned by the server.
fn without_assigned(mut object: Value, is_new: bool) -> Value {
    let mut patch = json!({"metadata": {"managedFields": null}});
    let mut also = |more: Value| merge_keeping_nulls(&mut patch, more);
    if is_new {
        also(json!({"metadata": {"uid": null, "creationTimestamp": null}}));
    }
    let uids =
        json!({"labels": {"controller-uid": null, "batch.kubernetes.io/controller-uid": null}});
    match object["kind"].as_str().unwrap() {
        "Service" if is_new => {
            also(json!({"spec": {"ipFamilies": null, "healthCheckNodePort": null}}));
            if object["spec"]["clusterIP"] != "None" {
                also(json!({"spec": {"clusterIP": null, "clusterIPs": null}}));
            }
            let ports = object["spec"]["ports"].as_array_mut().unwrap();
            ports.iter_mut().for_each(|port| json_patch::merge(port, &json!({"nodePort": null})));
        }
        "Job" if is_new => {
            also(
                json!({"metadata": uids, "spec": {"selector": null, "template": {"metadata": uids}}}),
            );
        }
        "PersistentVolume" if is_new => also(json!({"status": {"lastPhaseTransitionTime": null}})),
        _ => {}
    }
    if let Some(gated) = object.pointer_mut("/status/conditions/0").filter(|_| is_new) {
        json_patch::merge(gated, &json!({"lastTransitionTime": null}));
    }
    json_patch::merge(&mut object, &patch);
    object
}

fn merge_keeping_nulls(target: &mut Value, more: Value) {
    match (target, more) {
        (Value::Object(target), Value::Object(more)) => {
            more.into_iter().for_each(|(key, value)| {
                merge_keeping_nulls(target.entry(key).or_insert(Value::Null), value);
            })
        }
        (target, more) => *target = more,
    }
}

async fn compare(oracle: &Oracle, state: &[Value], writes: &[Write]) -> Result<Vec<String>> {
    let file = |name: &str, objects: &[Value]| {
        let path = oracle.plane.dir().join(name);
        std::fs::write(&path, list(objects)).map(|()| path)
    };
    let old = writes.iter().map(|it| it.request["oldObject"].clone());
    let old: Vec<_> = old.filter(|it| !it.is_null()).collect();
    let mut command = Command::new(DOORWARD);
    command.args(["check", "-ojson", "-"]);
    command.arg("--policies").arg(file("policy.json", &[forbid("nothing", "Auto")])?);
    command.arg("--state").arg(file("state.json", state)?);
    if !old.is_empty() {
        command.arg("--old").arg(file("old.json", &old)?);
    }
    let inputs: Vec<_> = writes.iter().map(|it| it.input.clone()).collect();
    let output = run(command, &list(&inputs)).await?;
    let lines = output.json_lines()?;
    ensure!(output.success() && lines.len() == writes.len(), "{}", output.stderr);
    let found = writes.iter().zip(lines).flat_map(|(Write { input, request }, line)| {
        let [ours, theirs] = [&line["effectiveObject"], &request["object"]]
            .map(|it| without_assigned(it.clone(), old.is_empty()));
        let label = format!("{} {} {}", request["operation"], input["kind"], request["name"]);
        differences(&ours, &theirs).into_iter().map(move |it| format!("{label} {it}"))
    });
    Ok(found.collect())
}

#[tokio::test]
async fn check_validates_the_object_that_a_webhook_receives() -> Result<()> {
    let Data { metadata, definitions, subjects, .. } = read("effective.yaml").remove(0);
    let oracle = Oracle::start(&definitions).await?;
    let mut rng = Rng::with_seed(seed());
    let mut varied = |object: &Value, template: &Option<Value>| {
        let mut object = object.clone();
        merge_keeping_nulls(&mut object, draw(&mut rng, &json!({"metadata": metadata})));
        template.iter().for_each(|it| merge_keeping_nulls(&mut object, draw(&mut rng, it)));
        object
    };
    let (mut creations, mut updates, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    for (number, subject) in subjects.iter().enumerate() {
        let (before, mut refusals) = (updates.len(), Vec::new());
        let namespaced = kind_of(&oracle.catalog, &subject.base).namespaced;
        for index in 0..OBJECTS_PER_KIND {
            let mut object = varied(&subject.base, &subject.vary);
            object["metadata"]["name"] = format!("object-{number}-{index}").into();
            if namespaced {
                object["metadata"]["namespace"] = "default".into();
            }
            let changed = varied(&object, &subject.change);
            let both = async {
                let path = collection_of(&oracle.catalog, &object);
                let (creation, stored) = oracle.send("POST", &path, &object).await?;
                creations.push(creation);
                updates.push(oracle.update(&changed, &stored).await?);
                anyhow::Ok(())
            };
            refusals.extend(both.await.err().map(|error| error.to_string()));
        }
        // Some draws are invalid, and reach no webhook.
        if updates.len() == before {
            problems.push(format!("no {} was updated: {refusals:#?}", subject.base["kind"]));
        }
    }
    problems.extend(compare(&oracle, &definitions, &creations).await?);
    problems.extend(compare(&oracle, &definitions, &updates).await?);
    println!("compared {} creations and {} updates", creations.len(), updates.len());
    assert!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(())
}
