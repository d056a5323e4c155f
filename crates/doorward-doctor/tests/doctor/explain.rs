//! `--explain`, for manifests and for the errors that kubectl prints. With `--nocapture` it prints a path.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_doctor::{Id, Options, Question, Report, Verdict, explain};
use doorward_manifest::Manifest;
use doorward_testbed::{Authority, Client, Reply, Stub, eventually, fixtures};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::mutators::editing;
use crate::policies::policy;

const LABELLER: &str = r#"
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata: {name: default-team}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop}}
  mutations:
  - patchType: ApplyConfiguration
    applyConfiguration: {expression: 'Object{metadata: Object.metadata{labels: {"team": "web"}}}'}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata: {name: default-team}
spec: {policyName: default-team}"#;

async fn ask(cluster: &Cluster, question: Question) -> Result<Report> {
    let client = doorward_kube::Client::connect(Some(&cluster.plane.kubeconfig()), None).await?;
    Ok(explain(&client, &Options::default(), &question, &|_| {}).await?)
}

async fn about(cluster: &Cluster, kind: &str, name: &str, data: Value) -> Result<Report> {
    let object =
        json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "data": data});
    let manifests = vec![Manifest::from_value("object.yaml", object)];
    ask(cluster, Question::Manifests { manifests, namespace: "shop".into() }).await
}

/// Each step's name, verdict, and whether the write got there.
fn path(report: &Report) -> Vec<(&str, Verdict, bool)> {
    let steps = &report.explanation.as_ref().unwrap().writes[0].steps;
    steps.iter().map(|it| (&*it.name.configuration, it.verdict, it.reached)).collect()
}

pub async fn shows_the_path(cluster: &mut Cluster) -> Result<()> {
    use Verdict::{Allowed, Changed, Denied, FailedOpen};
    let impostor = set_up(cluster).await?;

    let report = about(cluster, "ConfigMap", "settings", json!({"size": "huge"})).await?;
    println!("{}", report.summary());
    let mutations =
        [("default-team", Changed, true), ("owners", Changed, true), ("relic", FailedOpen, true)];
    let validations =
        [("needs-owner", Allowed, true), ("limits", Denied, true), ("scanner", Allowed, true)];
    assert_eq!(path(&report), [mutations, validations].concat(), "{report}");
    let write = &report.explanation.as_ref().unwrap().writes[0];
    assert_eq!(write.steps[1].changes, [r#"set /metadata/annotations: {"owner":"web"}"#]);
    assert!(write.steps[5].seconds.unwrap() >= 0.3 && write.seconds >= 0.3, "{report}");
    assert!(report.has_errors() && report.webhooks.len() == 4, "{report}");
    assert!(impostor.calls().iter().all(|call| call.request.is_null()));

    let report = about(cluster, "ConfigMap", "forbidden", json!({})).await?;
    let validations =
        [("needs-owner", Denied, true), ("limits", Allowed, false), ("scanner", Allowed, false)];
    assert_eq!(path(&report)[3..], validations, "{report}");

    let report = about(cluster, "ConfigMap", "stored", json!({"size": "small"})).await?;
    let write = &report.explanation.as_ref().unwrap().writes[0];
    assert_eq!((&*write.request, &write.refusal), ("UPDATE ConfigMap shop/stored", &None));
    let stored = cluster.plane.get("/api/v1/namespaces/shop/configmaps/stored").await?;
    assert_eq!(stored["data"], json!({"kept": "yes"}));
    let seen = cluster.stubs.last().unwrap().calls().pop().unwrap().request;
    assert_eq!(seen["object"]["data"], json!({"kept": "yes", "size": "small"}));
    assert_eq!(seen["userInfo"]["groups"][0], "system:masters");

    let objects =
        [("Nothing", "a", "shop"), ("ConfigMap", "b", "absent")].map(|(kind, name, namespace)| {
            let metadata = json!({"name": name, "namespace": namespace});
            Manifest::from_value(
                "all.yaml",
                json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}),
            )
        });
    let report =
        ask(cluster, Question::Manifests { manifests: objects.into(), namespace: "shop".into() })
            .await?;
    let text = report.summary();
    assert!(
        text.contains("does not serve Nothing") && text.contains("stores no Namespace"),
        "{text}"
    );

    let calls = cluster.stubs.last().unwrap().calls().len();
    let report = about(cluster, "Secret", "key", json!({"key": "aHVudGVyMg=="})).await?;
    assert_eq!(cluster.stubs.last().unwrap().calls().len(), calls + 1);
    let shown = report.html() + &json!(report).to_string();
    assert!(
        shown.contains("is weak") && !shown.contains("aHVudGVyMg") && !shown.contains("hunter2"),
        "{report}"
    );

    messages_lead_to_findings(cluster).await
}

/// Returns a server that has the address of a webhook, and not its certificate.
async fn set_up(cluster: &mut Cluster) -> Result<Stub> {
    cluster.forget_hooks();
    cluster.namespace("shop", json!({})).await?;
    let stored = json!({"metadata": {"name": "stored"}, "data": {"kept": "yes"}});
    cluster.create("/api/v1/namespaces/shop/configmaps", stored).await?;
    let constraints = json!({"objectSelector": {"matchLabels": {"hook": null, "team": "web"}}});
    let expression =
        "object.metadata.annotations.owner == 'web' && object.metadata.name != 'forbidden'";
    let needs_owner =
        policy("needs-owner", expression, [json!({"matchConstraints": constraints}), json!({})]);
    cluster.plane.apply(LABELLER).await?;
    cluster.plane.apply(&fixtures::list(&needs_owner)).await?;

    let owners = cluster.at_url("owners", |request| {
        editing(request, |it| {
            it["metadata"]["annotations"]["owner"] = it["metadata"]["labels"]["team"].clone()
        })
    });
    owners.await?.mutating().on(&["CREATE"], "", &["configmaps"]).only_in(&["shop"]);
    let foreign = Authority::new()?.issue(&["127.0.0.1"])?;
    let relic = cluster.presenting_at_url("relic", &foreign, Reply::allow).await?.mutating();
    relic.on(&["CREATE"], "", &["configmaps"]).only_in(&["shop"]).ignored();
    let impostor = cluster.stubs.pop().unwrap();
    cluster.orphan("orphan")?.on(&["CREATE"], "", &["serviceaccounts"]).only_in(&["shop"]);
    let limits =
        cluster.at_url("limits", |request| match request["object"]["data"]["size"].as_str() {
            Some("huge") => Reply::deny(request, "size must be small or large"),
            _ => Reply::allow(request),
        });
    limits.await?.on(&["CREATE"], "", &["configmaps"]).only_in(&["shop"]);
    let scanner = cluster.behind_service("scanner", |request| {
        let reply = match request["kind"]["kind"].as_str() {
            Some("Secret") => {
                Reply::deny(request, &format!("hunter2 is weak: {}", request["object"]["data"]))
            }
            _ => Reply::allow(request),
        };
        Reply::Late(Duration::from_millis(300), reply.into())
    });
    scanner.await?.on(&["CREATE", "UPDATE"], "", &["configmaps", "secrets"]).only_in(&["shop"]);
    cluster.register().await?;

    let client = Client::new(&cluster.plane)?;
    eventually("the policies to be in force", || async {
        let answer = client
            .try_create("shop", "configmaps", &json!({"metadata": {"name": "forbidden"}}))
            .await?;
        answer.refused(422, "needs-owner")
    })
    .await?;
    Ok(impostor)
}

async fn messages_lead_to_findings(cluster: &Cluster) -> Result<()> {
    let error =
        cluster.plane.kubectl(&["-n", "shop", "create", "serviceaccount", "a"]).await?.stderr;
    let wrapped = error.replace(" webhook ", "\r\nwebhook\r\n");
    for message in [json!({"level": "error", "error": error}).to_string(), wrapped, error] {
        let report = ask(cluster, Question::Message(message)).await?;
        let found: Vec<_> = report.findings.iter().map(|it| (it.id, &*it.configuration)).collect();
        assert_eq!(found, [(Id::ServiceMissing, "orphan")]);
        assert!(report.summary().contains("Its Service does not exist."), "{report}");
    }
    for (message, expected) in [
        (
            r#"admission webhook "gone.example.com" denied the request"#,
            "which this cluster does not have",
        ),
        ("connection refused", "neither a manifest nor an error"),
    ] {
        let error = ask(cluster, Question::Message(message.into())).await.unwrap_err().to_string();
        ensure!(error.contains(expected), "{error}");
    }
    Ok(())
}
