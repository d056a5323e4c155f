//! Policies that the API server would get wrong, if they were handed to it as they are written.

use anyhow::{Context, Result, ensure};
use doorward_testbed::fixtures::{apply_configuration, json_patch, labelled, list, pod, rule};
use doorward_testbed::{Client, ControlPlane, crds, eventually};
use serde_json::{Value, json};

use crate::safety::tenant::{SHOP, TenantCluster, all_of, policy_on};

const LABEL: &str = "Object{metadata: {'labels': {'a': 'set'}}}";

fn policies() -> Vec<Value> {
    let on = |name: &str, resource: &str, spec| {
        policy_on(name, &[rule("", resource, &["CREATE"])], spec)
    };
    let denying_if = |condition: &str| json!({"matchConditions": [{"name": "it", "expression": condition}], "validations": [{"expression": "false", "message": "denied"}]});
    let set = |name: &str, resource, path: &str, value: &str| {
        let patch = format!("[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]");
        on(name, resource, json!({"mutations": [json_patch(&patch)]}))
    };
    let with = |mut policy: Value, key: &str, value: &str| {
        policy["spec"][key] = value.into();
        policy
    };
    let counting = |name: &str| {
        let count = set(
            name,
            "limitranges",
            &format!("/metadata/annotations/{name}"),
            &format!("object.metadata.annotations['{name}'] + 'x'"),
        );
        with(with(count, "reinvocationPolicy", "IfNeeded"), "placement", "Webhook")
    };
    let costly = ["a", "b", "c"].map(|name| {
        let condition = format!("object.metadata.finalizers.exists(x, object.metadata.finalizers.exists(y, x == '{name}'))");
        with(on(&format!("costly-{name}"), "persistentvolumeclaims", denying_if(&condition)), "placement", "Webhook")
    });
    let quantity = json!({
        "variables": [{"name": "q", "expression": "quantity(object.metadata.labels.size)"}],
        "validations": [{"expression": "variables.q.add(1).isGreaterThan(variables.q)"}],
    });
    let widgets = [rule("example.com", "widgets", &["CREATE"])];
    let mut all = vec![
        on("pods-1-label", "pods", json!({"mutations": [apply_configuration(LABEL)]})),
        with(
            set(
                "pods-2-structs",
                "pods",
                "/spec/imagePullSecrets",
                "[Object.spec.imagePullSecrets{name: 'a'}]",
            ),
            "placement",
            "APIServer",
        ),
        policy_on(
            "widgets",
            &widgets,
            json!({"failurePolicy": "Ignore", "mutations": [apply_configuration(LABEL)]}),
        ),
        with(set("order-1", "secrets", "/metadata/labels/a", "'set'"), "placement", "Webhook"),
        set("order-2", "secrets", "/metadata/annotations", "{'copy': object.metadata.labels.a}"),
        counting("again-1"),
        counting("again-2"),
        with(
            set("again-3", "limitranges", "/metadata/annotations/last", "'x'"),
            "placement",
            "Webhook",
        ),
        on("quantity", "resourcequotas", quantity),
        on(
            "in-namespace",
            "serviceaccounts",
            denying_if("'any' in namespaceObject.metadata.labels"),
        ),
        on("failing", "endpoints", denying_if("object.metadata.labels.a == 'yes'")),
        with(
            on("failing-open", "podtemplates", denying_if("object.metadata.labels.a == 'yes'")),
            "failurePolicy",
            "Ignore",
        ),
    ];
    all.extend(costly);
    all
}

#[tokio::test]
async fn the_api_server_gets_only_what_it_answers_alike() -> Result<()> {
    let cluster = &TenantCluster::new(ControlPlane::start().await?, &policies()).await?;
    let admin = &cluster.admin;
    all_of([
        ("repeated keys", a_pod_with_repeated_keys_is_mutated(cluster).await),
        ("new definition", a_new_custom_resource_is_mutated(cluster).await),
        ("order", mutations_run_in_name_order(admin).await),
        ("reinvocation", a_mutation_runs_at_most_twice(admin).await),
        ("quantity", a_quantity_keeps_its_value(admin).await),
        ("namespace", a_condition_sees_the_namespace(admin).await),
        ("errors", doorward_answers_for_a_failing_condition(cluster).await),
        ("cost", conditions_do_not_add_up_past_the_cost_limit(admin).await),
    ])
}

async fn a_pod_with_repeated_keys_is_mutated(cluster: &TenantCluster) -> Result<()> {
    let mut pod = pod("a");
    pod["spec"]["containers"][0]["env"] = json!([{"name": "A"}, {"name": "A"}]);
    let pod = cluster.admin.try_create(SHOP, "pods", &pod).await?.admitted()?;
    ensure!(
        pod["metadata"]["labels"]["a"] == "set"
            && pod["spec"]["imagePullSecrets"][0]["name"] == "a",
        "{pod}"
    );
    ensure!(cluster.placement("pods-1-label").await? == "APIServer");
    Ok(())
}

async fn a_new_custom_resource_is_mutated(cluster: &TenantCluster) -> Result<()> {
    ensure!(cluster.placement("widgets").await? == "Webhook");
    cluster
        .plane
        .apply(&list(&[crds::schemaless("example.com/v1", "Widget", "Namespaced")]))
        .await?;
    let path = format!("/apis/example.com/v1/namespaces/{SHOP}/widgets");
    eventually("Widgets to be served", || cluster.admin.get(&path)).await?;
    let widget =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}});
    cluster.admin.post(&path, &widget).await?.admitted().map(drop)
}

async fn mutations_run_in_name_order(admin: &Client) -> Result<()> {
    let secret = admin.try_create(SHOP, "secrets", &labelled("a", "a")).await?.admitted()?;
    ensure!(secret["metadata"]["annotations"]["copy"] == "set", "{secret}");
    Ok(())
}

async fn a_mutation_runs_at_most_twice(admin: &Client) -> Result<()> {
    let range = json!({"metadata": {"name": "a", "annotations": {"again-1": "", "again-2": ""}}});
    let range = admin.try_create(SHOP, "limitranges", &range).await?.admitted()?;
    let counts = &range["metadata"]["annotations"];
    ensure!(*counts == json!({"again-1": "xx", "again-2": "xx", "last": "x"}), "{counts}");
    Ok(())
}

async fn a_quantity_keeps_its_value(admin: &Client) -> Result<()> {
    for size in ["1", "1.5Gi"] {
        let quota = json!({"metadata": {"name": "a", "labels": {"size": size}}});
        admin.try_create(SHOP, "resourcequotas", &quota).await?.admitted().context(size)?;
    }
    Ok(())
}

async fn a_condition_sees_the_namespace(admin: &Client) -> Result<()> {
    admin.try_create(SHOP, "serviceaccounts", &labelled("a", "a")).await?.refused(422, "denied")
}

async fn doorward_answers_for_a_failing_condition(cluster: &TenantCluster) -> Result<()> {
    let create = async |resource, object| cluster.admin.try_create(SHOP, resource, &object).await;
    ensure!(cluster.placement("failing").await? == "APIServer");
    create("endpoints", labelled("a", "a")).await?.refused(422, "denied")?;
    create("endpoints", labelled("a", "b")).await?.refused(500, "policy failing is at fault")?;
    let template = json!({"metadata": {"name": "a"}, "template": {"spec": pod("a")["spec"]}});
    let answer = create("podtemplates", template).await?;
    ensure!(
        answer.is_admitted() && answer.warnings.concat().contains("policy failing-open"),
        "{answer:?}"
    );
    Ok(())
}

async fn conditions_do_not_add_up_past_the_cost_limit(admin: &Client) -> Result<()> {
    let finalizers: Vec<_> = (0..300).map(|number| format!("a.b/{number}")).collect();
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1"}}});
    let claim = json!({"metadata": {"name": "a", "finalizers": finalizers}, "spec": spec});
    admin.try_create(SHOP, "persistentvolumeclaims", &claim).await?.admitted().map(drop)
}
