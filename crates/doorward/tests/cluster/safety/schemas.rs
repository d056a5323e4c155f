//! Mutations of kinds whose schemas change, are missing, or are stored only in part.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{apply_configuration, json_patch, labelled, pod, rule};
use doorward_testbed::{Answer, AuditLog, ControlPlane, crds, eventually};
use serde_json::{Value, json};

use super::tenant::{SHOP, TenantCluster, all_of, policy_on};

const WIDGETS: &str = "/apis/example.com/v1/namespaces/shop/widgets";

fn widget_crd(fields: &[&str]) -> String {
    let fields: serde_json::Map<_, _> =
        fields.iter().map(|&name| (name.to_owned(), json!({"type": "integer"}))).collect();
    let part = json!({"type": "object", "properties": fields});
    let mut crd = crds::schemaless("example.com/v1", "Widget", "Namespaced");
    let version = &mut crd["spec"]["versions"][0];
    version["subresources"] = json!({"status": {}});
    version["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "properties": {"spec": part, "status": part}});
    crd.to_string()
}

fn policies() -> Vec<Value> {
    let on_label = |name: &str, rule: Value, failure_policy: &str, mutation: Value| {
        let constraints =
            json!({"objectSelector": {"matchExpressions": [{"key": name, "operator": "Exists"}]}});
        policy_on(
            name,
            &[rule],
            json!({"matchConstraints": constraints, "failurePolicy": failure_policy, "mutations": [mutation]}),
        )
    };
    let widgets = || rule("example.com", "widgets", &["CREATE"]);
    let add = |path: &str, value: &str| {
        json_patch(&format!("[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]"))
    };
    let both = "Object{spec: Object.spec{replicas: 7}, status: Object.status{replicas: 7}}";
    let exec = [rule("", "pods/exec", &["CONNECT"])];
    let in_container = |name: &str| json!([{"name": "asked", "expression": format!("object.container == '{name}'")}]);
    let long = json!([{"forEach": "lists.range(100)", "expression": "false", "messageExpression": "object.data.text"}]);
    let audited = |name, validations| {
        policy_on(
            name,
            &[rule("", "configmaps", &["CREATE"])],
            json!({"placement": "Webhook", "validationActions": ["Audit"], "validations": validations}),
        )
    };
    vec![
        on_label(
            "number-label",
            widgets(),
            "Fail",
            add("/metadata/labels/replicas", "object.spec.replicas"),
        ),
        on_label(
            "merged",
            widgets(),
            "Ignore",
            apply_configuration("Object{spec: Object.spec{added: 1}}"),
        ),
        on_label("patched", widgets(), "Fail", add("/spec/added", "1")),
        on_label(
            "both",
            rule("example.com", "widgets/status", &["UPDATE"]),
            "Fail",
            apply_configuration(both),
        ),
        on_label(
            "headroom",
            rule("apps", "deployments", &["CREATE"]),
            "Ignore",
            add("/spec/replicas", "math.ceil(double(object.spec.replicas) * 1.5)"),
        ),
        policy_on(
            "exec-label",
            &exec,
            json!({"placement": "Webhook", "matchConditions": in_container("labelled"), "mutations": [apply_configuration("Object{metadata: Object.metadata{labels: {'a': 'b'}}}")]}),
        ),
        policy_on(
            "exec-tty",
            &exec,
            json!({"placement": "Webhook", "matchConditions": in_container("main"), "mutations": [apply_configuration("Object{tty: true}")],
            "validations": [{"expression": "!object.tty", "message": "it has a terminal"}]}),
        ),
        audited("a-flood", long),
        audited("b-quiet", json!([{"expression": "false"}])),
    ]
}

#[tokio::test]
async fn a_patch_is_checked_against_what_the_cluster_stores_now() -> Result<()> {
    let (audit, builder) = AuditLog::attach(ControlPlane::builder())?;
    let plane = builder.start().await?;
    plane.apply(&widget_crd(&["replicas"])).await?;
    let cluster = &TenantCluster::new(plane, &policies()).await?;
    all_of([
        ("a number among labels", number_label(cluster).await),
        ("a whole double", whole_double(cluster).await),
        ("a field that is added", a_new_field_is_set_at_once(cluster).await),
        ("a field that is removed", a_removed_field_is_noticed(cluster).await),
        ("a subresource", a_subresource_gets_only_its_part(cluster).await),
        ("exec", exec_options_have_a_schema(cluster).await),
        ("audit", audited_failures_fit_their_annotation(cluster, &audit).await),
    ])
}

fn widget(label: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": labelled("w", label)["metadata"], "spec": {"replicas": 3}})
}

async fn try_widget(cluster: &TenantCluster, label: &str) -> Result<Answer> {
    cluster.tenant.post(&format!("{WIDGETS}?dryRun=All"), &widget(label)).await
}

async fn number_label(cluster: &TenantCluster) -> Result<()> {
    try_widget(cluster, "number-label").await?.refused(500, "policy number-label is at fault")
}

async fn whole_double(cluster: &TenantCluster) -> Result<()> {
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": pod("p")["spec"]});
    let mut deployment = labelled("d", "headroom");
    deployment["spec"] =
        json!({"replicas": 2, "selector": {"matchLabels": {"a": "b"}}, "template": template});
    let stored = cluster
        .tenant
        .post("/apis/apps/v1/namespaces/shop/deployments", &deployment)
        .await?
        .admitted()?;
    ensure!(stored["spec"]["replicas"] == 3);
    Ok(())
}

/// Changes the CRD, and waits until the API server both goes by it and publishes it.
async fn define(cluster: &TenantCluster, fields: &[&str]) -> Result<()> {
    cluster.plane.apply(&widget_crd(fields)).await?;
    eventually("the new schema", || async {
        let mut direct = widget("none");
        direct["spec"]["added"] = 1.into();
        let stored =
            cluster.tenant.post(&format!("{WIDGETS}?dryRun=All"), &direct).await?.admitted()?;
        let published = cluster.admin.get("/openapi/v3/apis/example.com/v1").await?.to_string();
        ensure!(
            [stored["spec"]["added"] == 1, published.contains("\"added\"")]
                == [fields.contains(&"added"); 2]
        );
        Ok(())
    })
    .await
}

async fn a_new_field_is_set_at_once(cluster: &TenantCluster) -> Result<()> {
    let before = try_widget(cluster, "merged").await?;
    ensure!(before.warnings.concat().contains("not declared in schema"), "{before:?}");
    define(cluster, &["replicas", "added"]).await?;
    for label in ["merged", "patched"] {
        let after = try_widget(cluster, label).await?;
        ensure!(after.body["spec"]["added"] == 1, "{after:?}");
    }
    Ok(())
}

async fn a_removed_field_is_noticed(cluster: &TenantCluster) -> Result<()> {
    define(cluster, &["replicas"]).await?;
    let bound = std::time::Instant::now() + std::time::Duration::from_secs(10);
    loop {
        let is_past_the_bound = std::time::Instant::now() > bound;
        let answer = try_widget(cluster, "patched").await?;
        if is_past_the_bound || !answer.is_admitted() {
            return answer.refused(500, "spec.added: field not declared in schema");
        }
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
}

async fn a_subresource_gets_only_its_part(cluster: &TenantCluster) -> Result<()> {
    cluster.tenant.post(WIDGETS, &widget("both")).await?.admitted()?;
    let answer = cluster
        .tenant
        .patch(&format!("{WIDGETS}/w/status"), &json!({"status": {"replicas": 1}}))
        .await?;
    let parts = ["spec", "status"].map(|part| &answer.body[part]["replicas"]);
    ensure!(
        parts == [3, 7] && answer.warnings.concat().contains("policy both left out"),
        "{answer:?}"
    );
    Ok(())
}

async fn exec_options_have_a_schema(cluster: &TenantCluster) -> Result<()> {
    cluster.tenant.post("/api/v1/namespaces/shop/pods", &pod("p")).await?.admitted()?;
    let exec = async |container: &str| {
        let path = format!(
            "/api/v1/namespaces/shop/pods/p/exec?command=true&stdout=true&container={container}"
        );
        cluster.tenant.post(&path, &Value::Null).await
    };
    exec("labelled").await?.refused(500, "policy exec-label is at fault")?;
    exec("main").await?.refused(422, "it has a terminal")
}

async fn audited_failures_fit_their_annotation(
    cluster: &TenantCluster,
    audit: &AuditLog,
) -> Result<()> {
    let config_map = json!({"metadata": {"name": "long"}, "data": {"text": "\"é".repeat(1500)}});
    cluster.tenant.try_create(SHOP, "configmaps", &config_map).await?.admitted()?;
    let annotation = |key: &'static str| {
        eventually(key, move || async move {
            let all = audit.annotations()?;
            let mut entries = all.iter().filter_map(Value::as_object).flatten();
            let found =
                entries.find_map(|(name, value)| value.as_str().filter(|_| name.ends_with(key)));
            found.map(str::to_owned).ok_or_else(|| anyhow::anyhow!("not logged"))
        })
    };
    let failures = annotation("validation_failure").await?;
    ensure!(failures.len() <= 10 << 10 && failures.contains("b-quiet"), "{} bytes", failures.len());
    let kept = serde_json::from_str::<Vec<Value>>(&failures)?.len();
    ensure!(kept + annotation("validation_failure_omitted").await?.parse::<usize>()? == 101);
    Ok(())
}
