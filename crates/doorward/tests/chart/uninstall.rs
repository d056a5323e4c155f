//! No policy can hold up `helm uninstall`, whichever order Helm deletes in.

use std::fs;

use anyhow::{Result, ensure};
use doorward_core::Review;
use doorward_plan::{Exemption, Instance, Lifelines};
use doorward_testbed::fixtures::{labelled, list, policy, rule};
use doorward_testbed::{
    ADMISSION, Client, ControlPlane, Server, Signal, crds, creation_review, eventually, free_port,
};
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::render::everything;
use crate::{CHART, DOORWARD, documents, helm};

#[tokio::test]
async fn deleting_any_object_of_the_chart_is_a_lifeline() -> Result<()> {
    let east = Instance { name: "gate-east".to_owned(), namespace: "gate".to_owned() };
    check_deletions(&everything(), &Instance::default_in("gate")).await?;
    check_deletions(&crate::instances::named(), &east).await
}

async fn check_deletions(values: &Value, instance: &Instance) -> Result<()> {
    let rendered = helm("template", values).await?.ok()?;
    for template in WalkDir::new(format!("{CHART}/templates")) {
        let name = template?.file_name().to_string_lossy().into_owned();
        // The hooks for Helm 3 need a cluster to render, and are only webhook configurations.
        let is_rendered = rendered.contains(&format!("/{name}\n")) || name == "uninstall.yaml";
        assert!(is_rendered || !name.ends_with(".yaml"), "no values here switch {name} on");
    }
    // Neither a webhook nor a placed policy ever sees these.
    let is_matched = |kind: &str| !kind.ends_with("WebhookConfiguration");
    for object in documents(&rendered).iter().filter(|it| is_matched(it["kind"].as_str().unwrap()))
    {
        let plural = crds::plural(object["kind"].as_str().unwrap()).replace("sss", "sses");
        let mut review = creation_review(&plural, object);
        review["request"]["operation"] = "DELETE".into();
        review["request"]["oldObject"] = review["request"]["object"].take();
        let review = Review::parse(review.to_string().as_bytes())?;
        assert_eq!(
            Lifelines::new(instance).exemption(&review.request()),
            Exemption::All,
            "{object}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn helm_3_and_4_leave_nothing_though_doorward_is_dead_and_guards_every_deletion() -> Result<()>
{
    let plane = ControlPlane::start().await?;
    let operators = [
        ("cert-manager.io/v1", "Certificate"),
        ("cert-manager.io/v1", "Issuer"),
        ("monitoring.coreos.com/v1", "PrometheusRule"),
        ("monitoring.coreos.com/v1", "ServiceMonitor"),
    ];
    plane
        .apply(&list(&operators.map(|(api, kind)| crds::schemaless(api, kind, "Namespaced"))))
        .await?;
    Client::new(&plane)?
        .post("/api/v1/namespaces/default/configmaps", &labelled("guarded", "any"))
        .await?
        .admitted()?;
    let values = plane.dir().join("values.json");
    fs::write(&values, everything().to_string())?;
    for is_helm_3 in [true, false] {
        let helm = async |args: &[&str]| run_helm(&plane, is_helm_3, "gate", args).await;
        helm(&[
            "install",
            "doorward",
            CHART,
            "--create-namespace",
            "--no-hooks",
            "--values",
            values.to_str().unwrap(),
        ])
        .await?;
        let manifest = helm(&["get", "manifest", "doorward"]).await?;
        guard_deletions_and_stop(&plane).await?;
        // A release that is deleted without its hooks has only the lifelines to rely on.
        helm(&["uninstall", "doorward", "--no-hooks"]).await?;
        let left = plane
            .kubectl_with_stdin(&["get", "-f-", "--ignore-not-found", "-oname"], &manifest)
            .await?;
        assert_eq!(left.ok()? + &helm(&["list", "--short", "--uninstalling"]).await?, "");
    }
    Ok(())
}

pub async fn run_helm(
    plane: &ControlPlane,
    is_helm_3: bool,
    namespace: &str,
    args: &[&str],
) -> Result<String> {
    let args = [args, &["--namespace", namespace]].concat();
    if is_helm_3 { plane.helm_3(&args).await } else { plane.helm(&args).await }?.ok()
}

/// Registers policies against every deletion, in both places, with lifelines and without.
async fn guard_deletions_and_stop(plane: &ControlPlane) -> Result<()> {
    let guards = [
        ("a", "Webhook", false),
        ("b", "Webhook", true),
        ("c", "Auto", false),
        ("d", "Auto", true),
    ];
    let guards = guards.map(|(name, placement, include_lifelines)| {
        let spec = json!({
            "matchConstraints": {"resourceRules": [rule("*", "*/*", &["DELETE"])]},
            "validations": [{"expression": "false"}],
            "placement": placement,
            "includeLifelines": include_lifelines,
        });
        policy(name, spec)
    });
    let (file, port) = (plane.dir().join("guards.json"), free_port()?);
    fs::write(&file, list(&guards))?;
    let replica =
        Server::registering(DOORWARD, plane, &file, [port, port], &["--namespace=gate"]).await?;
    let client = Client::new(plane)?;
    eventually("the guards to be in force", || async {
        let entries =
            client.get(&format!("{ADMISSION}/validatingwebhookconfigurations/doorward")).await?;
        ensure!(["/a/", "/b/"].iter().all(|name| entries.to_string().contains(name)));
        let own = "/api/v1/namespaces/gate/configmaps/other";
        client.post("/api/v1/namespaces/gate/configmaps", &labelled("other", "any")).await?;
        client.delete(&format!("{own}?dryRun=All")).await?.refused(422, "doorward-d")?;
        client
            .delete("/api/v1/namespaces/default/configmaps/guarded?dryRun=All")
            .await?
            .refused(422, "ValidatingAdmissionPolicy")
    })
    .await?;
    replica.process.signal(Signal::INT)?;
    replica.process.wait().await.map(drop)
}
