//! Named instances: which objects they serve, what they leave out, and what they do not touch.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use doorward_testbed::crds::{reports, schemaless};
use doorward_testbed::fixtures::{binding, deny_all, forbid, labelled, library, list, pod};
use doorward_testbed::{
    ADMISSION, Answer, CHART, Client, ControlPlane, Identity, Output, POLICIES, Server, Signal,
    UNREACHABLE, eventually, free_port, run,
};
use serde_json::{Value, json};

use crate::DOORWARD;
use crate::files::folder;

async fn start(
    plane: &ControlPlane,
    instance: &str,
    files: &[Value],
    flags: &[&str],
) -> Result<Server> {
    let folder = plane.dir().join(instance);
    fs::create_dir_all(&folder)?;
    fs::write(folder.join("all.json"), list(files))?;
    let instance = format!("--instance={instance}");
    let flags = [&[&*instance], flags].concat();
    Server::registering(DOORWARD, plane, &folder, [free_port()?; 2], &flags).await
}

async fn wait(plane: &ControlPlane, args: &[&str]) -> Result<Output> {
    let mut command = Command::new(DOORWARD);
    command.arg("wait").args(args).env("KUBECONFIG", plane.kubeconfig());
    run(command, "").await
}

async fn try_custom(client: &Client, kind: [&str; 2], namespace: &str) -> Result<Answer> {
    let [api_version, kind] = kind;
    let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "east"}});
    let path = format!("/apis/{api_version}/namespaces/{namespace}/{}s", kind.to_lowercase());
    client.post(&format!("{path}?dryRun=All"), &object).await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn its_own_namespace_is_judged_but_for_what_its_pods_need() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let client = Client::new(&plane)?;
    let (widget, certificate) =
        (["example.com/v1", "Widget"], ["cert-manager.io/v1", "Certificate"]);
    let crds = [widget, certificate].map(|[api, kind]| schemaless(api, kind, "Namespaced"));
    plane.apply(&list(&crds)).await?;
    let west = start(&plane, "west", &[], &["--namespace=west"]).await?;
    west.ready().await?;
    for placement in ["APIServer", "Webhook"] {
        let flags = ["--namespace=east"];
        let east = start(&plane, "east", &[deny_all("all", placement, false)], &flags).await?;
        let files = plane.dir().join("east").display().to_string();
        wait(&plane, &["--instance=east", "--namespace=east", "--policies", &files]).await?.ok()?;
        try_custom(&client, widget, "east").await?.refused(422, "nothing is allowed")?;
        client.try_config_map("any").await?.refused(422, "nothing is allowed")?;
        // The earlier round's placed policy stays for a moment.
        eventually("one place to be left", || async {
            ensure!(client.placed().await?.is_empty() == (placement == "Webhook"));
            Ok(())
        })
        .await?;
        east.process.signal(Signal::INT)?;
        east.process.wait().await?;

        for namespace in ["east", "kube-system"] {
            client.try_create(namespace, "pods", &pod("any")).await?.admitted()?;
        }
        try_custom(&client, certificate, "east").await?.admitted()?;
        let label = json!({"metadata": {"labels": {"a": "b"}}});
        client.patch("/api/v1/namespaces/east?dryRun=All", &label).await?.admitted()?;
        ensure!(!try_custom(&client, widget, "east").await?.is_admitted());
    }

    let controller = client.named("system:serviceaccount:kube-system:replicaset-controller");
    let in_west = async |client: &Client, account: &str| {
        let mut pod = pod("any");
        pod["spec"]["serviceAccountName"] = account.into();
        client.try_create("west", "pods", &pod).await
    };
    eventually("the placed policy to be unloaded", || async {
        in_west(&controller, "west").await?.admitted()
    })
    .await?;
    in_west(&client, "west").await?.refused(UNREACHABLE.0, UNREACHABLE.1)?;
    in_west(&controller, "other").await?.refused(UNREACHABLE.0, UNREACHABLE.1)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn two_in_one_namespace_each_serve_and_write_their_own() -> Result<()> {
    let plane = ControlPlane::start().await?;
    plane.kubectl(&["apply", "-f", &format!("{CHART}/crds/")]).await?.ok()?;
    plane.apply(&reports("openreports.io/v1alpha1", "Report")).await?;
    let client = Client::new(&plane)?;
    client
        .post("/api/v1/namespaces/default/configmaps", &labelled("old", "any"))
        .await?
        .admitted()?;
    let default = start(&plane, "doorward", &[forbid("ours", "Auto")], &["--reports"]).await?;
    // Its first report would have the name of the default's second, if that were built the same way.
    let other = start(&plane, "doorward-2", &[forbid("theirs", "Auto")], &["--reports"]).await?;
    for instance in ["doorward", "doorward-2"] {
        wait(&plane, &["--instance", instance]).await?.ok()?;
    }
    assert_eq!(client.placed().await?, ["doorward-2-theirs", "doorward-ours"]);
    eventually("a report of each", || async {
        let names =
            plane.kubectl(&["get", "reports", "-ojsonpath={.items[*].metadata.name}"]).await?;
        ensure!(names.stdout == "doorward doorward.doorward-2", "{names}");
        Ok(())
    })
    .await?;

    let mut policy = forbid("moved", "Webhook");
    policy["spec"]["imports"] = json!([{"name": "shared", "as": "shared"}]);
    plane.apply(&list(&[library("shared", &[("one", &[], "1")]), policy])).await?;
    wait(&plane, &["moved"]).await?.ok()?;
    client.try_config_map("moved").await?.refused(422, "configmaps.validate.doorward.dev")?;
    let give_to = async |path: &str, instance: &str| {
        let label = json!({"metadata": {"labels": {"doorward.dev/instance": instance}}});
        client.patch(path, &label).await?.admitted()
    };
    let moved = &format!("{POLICIES}/moved");
    give_to(moved, "nobody").await?;
    let why = client.condition("moved", "Enforced", "Pending").await?;
    assert_eq!(why, "the instance nobody has yet to load it");
    client.until_admitted("moved").await?;
    wait(&plane, &["moved", "--timeout=0s"])
        .await?
        .printed(1, &format!("not in force after 0s:\n  moved: Pending: {why}\n"));
    give_to(moved, "doorward-2").await?;
    client.condition("moved", "Compiled", "CompileError").await?;
    give_to("/apis/doorward.dev/v1alpha1/admissionlibraries/shared", "doorward-2").await?;
    wait(&plane, &["moved"]).await?.ok()?;
    client
        .try_config_map("moved")
        .await?
        .refused(422, "configmaps.validate.doorward-2.doorward.dev")?;

    for replica in [default, other] {
        assert_eq!(replica.metric("doorward_leader", &[]).await?, 1.0);
        assert_eq!(replica.metric("doorward_registration_failures_total", &[]).await?, 0.0);
    }
    a_status_from_before_an_uninstall_counts_for_nothing(&plane).await
}

async fn a_status_from_before_an_uninstall_counts_for_nothing(plane: &ControlPlane) -> Result<()> {
    let (client, switches) =
        (Client::new(plane)?, format!("{ADMISSION}/validatingwebhookconfigurations"));
    client.delete(&format!("{switches}/doorward-2-placement")).await?.admitted()?;
    client
        .post(&switches, &json!({"metadata": {"name": "doorward-2-placement"}}))
        .await?
        .admitted()?;
    let waited = wait(plane, &["--instance=doorward-2", "--timeout=0s"]).await?;
    waited.printed(
        1,
        "not in force after 0s:\n  no replica in the namespace doorward has reported yet\n",
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_new_instance_leaves_alone_what_has_its_names() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let client = Client::new(&plane)?;
    let (secrets, webhooks) = (
        "/api/v1/namespaces/default/secrets",
        &*format!("{ADMISSION}/validatingwebhookconfigurations"),
    );
    let webhook = json!({
        "name": "old.example.com", "clientConfig": {"url": "https://127.0.0.1:1"},
        "admissionReviewVersions": ["v1"], "sideEffects": "None",
    });
    let theirs = [
        (webhooks, json!({"metadata": {"name": "pools"}, "webhooks": [webhook]})),
        (
            secrets,
            json!({"metadata": {"name": "pools-ca"}, "stringData": {"tls.crt": "the operator's"}}),
        ),
    ];
    let mut stored = Vec::new();
    for (collection, object) in theirs {
        let object = client.post(collection, &object).await?.admitted()?;
        stored.push((
            format!("{collection}/{}", object["metadata"]["name"].as_str().unwrap()),
            object,
        ));
    }
    let replica = start(&plane, "pools", &[], &["--namespace=default"]).await?;
    for (path, object) in stored {
        replica.process.wait_for_log(&format!("{path} exists and is not Doorward's")).await?;
        assert_eq!(replica.get("/readyz").await?.status(), 503);
        assert_eq!(client.get(&path).await?, object);
        client.delete(&path).await?.admitted()?;
    }
    replica.ready().await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_edited_file_is_not_in_force_while_its_entry_cannot_be_written() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let (client, mut edited) = (Client::new(&plane)?, forbid("edited", "Webhook"));
    let roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    let all = |groups: &[&str], verbs: &[&str]| json!({"apiGroups": groups, "resources": ["*"], "verbs": verbs});
    // Nor may this account list Doorward's own kinds.
    let role = |verbs| {
        json!({"metadata": {"name": "east"}, "rules": [
            all(&["", "authorization.k8s.io", "coordination.k8s.io"], &["*"]), all(&["admissionregistration.k8s.io"], verbs),
        ]})
    };
    client.post(roles, &role(&["*"])).await?.admitted()?;
    client
        .post("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding("east", "east"))
        .await?
        .admitted()?;
    let (files, kubeconfig) =
        (folder(&plane, "east")?, plane.kubeconfig_for(&Identity::User("east", &[])).await?);
    fs::write(files.join("all.json"), edited.to_string())?;
    let _replica = Server::registering_with(
        DOORWARD,
        &kubeconfig,
        &files,
        [free_port()?; 2],
        &["--instance=east"],
    )
    .await?;
    let args = ["--instance=east", "--policies", files.to_str().unwrap()];
    wait(&plane, &args).await?.ok()?;

    client.patch(&format!("{roles}/east"), &role(&["get", "list", "watch"])).await?.admitted()?;
    edited["spec"]["matchConstraints"]["resourceRules"][0]["resources"] = json!(["secrets"]);
    fs::write(files.join("all.json"), edited.to_string())?;
    let waited = wait(&plane, &[&args[..], &["--timeout=12s"]].concat()).await?;
    ensure!(
        waited.code == Some(1) && waited.stdout.contains("edited: RegistrationFailed"),
        "{waited}"
    );
    client.patch(&format!("{roles}/east"), &role(&["*"])).await?.admitted()?;
    wait(&plane, &args).await?.ok()?;
    client
        .try_create("default", "secrets", &labelled("any", "edited"))
        .await?
        .refused(422, "no edited here")
}
