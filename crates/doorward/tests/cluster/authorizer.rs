//! `authorizer` in the webhook, against the API server's own.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use anyhow::Result;
use doorward_testbed::fixtures::{binding, kubernetes_policy, labelled, list, policy, rule};
use doorward_testbed::{Authority, Client, ControlPlane, Reply, Stub, Webhook, eventually};
use http::StatusCode;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

/// Refuses everything, and tells the decision about selectors that the object names.
fn spec(resource: &str) -> Value {
    let check =
        "authorizer.group('').resource(object.metadata.annotations.resource).namespace('default')
        .fieldSelector(object.metadata.annotations.fields)
        .labelSelector(object.metadata.annotations.labels).check('list')";
    // A `messageExpression` may not read `authorizer`, so each decision has a rule of its own.
    let decisions = [[false, false], [false, true], [true, false], [true, true]];
    let validations = decisions.map(|[allowed, errored]| json!({
        "expression": format!("[variables.d.allowed(), variables.d.errored()] != [{allowed}, {errored}]"),
        "message": format!("<allowed {allowed}, errored {errored}>"),
    }));
    json!({
        "matchConstraints": {"resourceRules": [rule("", resource, &["CREATE"])]},
        "matchConditions": [{"name": "ada", "expression": "request.userInfo.username == 'ada'"}],
        "variables": [{"name": "d", "expression": check}],
        "validations": validations,
    })
}

#[tokio::test]
async fn only_a_failed_authorizer_is_an_outage() -> Result<()> {
    let (dir, is_down) = (TempDir::new()?, Arc::new(AtomicBool::new(false)));
    let (_authorizer, plane) = with_second_authorizer(&dir, Arc::clone(&is_down)).await?;
    let admin = Client::new(&plane)?;
    let rules = json!([{"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["create", "list"]}]);
    let role = json!({"metadata": {"name": "writer"}, "rules": rules});
    let rbac = "/apis/rbac.authorization.k8s.io/v1";
    admin.post(&format!("{rbac}/clusterroles"), &role).await?.admitted()?;
    for (place, role) in
        [("clusterrolebindings", "writer"), ("namespaces/default/rolebindings", "missing")]
    {
        admin.post(&format!("{rbac}/{place}"), &binding("ada", role)).await?.admitted()?;
    }

    plane.apply(&list(&kubernetes_policy("placed", spec("secrets"), Value::Null))).await?;
    let file = dir.path().join("policy.json");
    std::fs::write(&file, policy("called", spec("configmaps")).to_string())?;
    let (file, kubeconfig) = (file.display(), plane.kubeconfig());
    let args = [format!("--policies={file}"), format!("--kubeconfig={}", kubeconfig.display())];
    let webhook = Webhook::start(crate::DOORWARD, &args.each_ref().map(String::as_str)).await?;
    webhook
        .register(&plane, "called", &json!({"rules": [rule("", "configmaps", &["CREATE"])]}))
        .await?;

    let ada = admin.ordinary("ada");
    let ask = async |kind, [resource, fields, labels]: [&str; 3]| {
        let mut object = labelled("a", "any");
        object["metadata"]["annotations"] =
            json!({"resource": resource, "fields": fields, "labels": labels});
        ada.try_create("default", kind, &object).await
    };
    eventually("the placed policy", || async {
        ask("secrets", ["pods", "", ""]).await?.refused(422, "<allowed")
    })
    .await?;
    for resource in ["pods", "secrets"] {
        for [fields, labels] in
            [["", ""], ["a=b", "c=d"], ["nonsense", ""], ["", "a in"], ["!", "!!"], ["", "a>1"]]
        {
            let placed = ask("secrets", [resource, fields, labels]).await?;
            let (_, decision) = placed.message().split_once('<').unwrap();
            ask("configmaps", [resource, fields, labels]).await?.refused(422, decision)?;
        }
    }
    is_down.store(true, SeqCst);
    for fields in ["", "nonsense"] {
        ask("configmaps", ["nodes", fields, ""]).await?.refused(503, "authorizer")?;
    }
    Ok(())
}

/// After RBAC comes an authorization webhook that has no opinion, or fails.
async fn with_second_authorizer(
    dir: &TempDir,
    is_down: Arc<AtomicBool>,
) -> Result<(Stub, ControlPlane)> {
    let (authority, listener) = (Authority::new()?, TcpListener::bind("127.0.0.1:0").await?);
    let cluster = json!({"server": format!("https://{}", listener.local_addr()?), "certificate-authority-data": authority.bundle()});
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "a",
        "clusters": [{"name": "a", "cluster": cluster}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
    });
    let file = dir.path().join("authorizer.kubeconfig");
    std::fs::write(&file, kubeconfig.to_string())?;
    let stub = Stub::serve(listener, &authority.issue(&["127.0.0.1"])?, move |_| {
        let review = json!({"apiVersion": "authorization.k8s.io/v1beta1", "kind": "SubjectAccessReview", "status": {"allowed": false}});
        let code = if is_down.load(SeqCst) { StatusCode::BAD_REQUEST } else { StatusCode::OK };
        Reply::Raw(code, review.to_string())
    })?;
    let builder = ControlPlane::builder().flag("--authorization-mode=Webhook");
    Ok((
        stub,
        builder
            .flag(format!("--authorization-webhook-config-file={}", file.display()))
            .start()
            .await?,
    ))
}
