//! What `helm upgrade` leaves in place.

use std::fs;

use anyhow::Result;
use doorward_testbed::fixtures::{forbid, forbidding, policy};
use doorward_testbed::{
    ADMISSION, Client, ControlPlane, Identity, Server, Signal, Traffic, eventually, free_port,
};
use serde_json::{Value, json};

use crate::DOORWARD;
use crate::install::install;

const DEPLOYMENT: &str = "/apis/apps/v1/namespaces/gate/deployments/doorward";

/// What the account may list with [`wide`] values, and not with [`narrow`] ones.
const DROPPED: [(&str, &str); 4] = [
    ("", "services"),
    ("", "endpoints"),
    ("", "secrets"),
    ("controller.kubeslice.io", "sliceconfigs"),
];

fn wide() -> Value {
    let mut values = narrow();
    values["rbac"]["lookups"][0]["resources"] = json!(["pods", "services"]);
    let in_default =
        json!({"apiGroups": [""], "resources": ["endpoints"], "namespaces": ["default"]});
    values["rbac"]["lookups"].as_array_mut().unwrap().push(in_default);
    values["packs"]["hnc"]["params"] =
        json!({"propagatedKinds": [{"apiVersion": "v1", "kind": "Secret"}]});
    values["packs"]["kubeslice"] = json!({"enabled": true});
    values
}

fn narrow() -> Value {
    json!({
        "rbac": {"lookups": [{"apiGroups": [""], "resources": ["pods"]}]},
        "packs": {"hnc": {"enabled": true}},
        "webhookAnnotations": {"admissions.enforcer/disabled": "true"},
    })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_upgrade_breaks_neither_old_pods_nor_a_platforms_edits() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let client = Client::new(&plane)?;
    install(&plane, &wide()).await?;
    roll_out(&client, 0).await?;
    let old_pod = start_looking_up_services(&plane).await?;
    client.until_refused("bad", 422, "no bad here").await?;
    add_a_term_as_aks_does(&client).await?;

    let traffic = Traffic::start(&client, "bad");
    install(&plane, &narrow()).await?;
    roll_out(&client, 1).await?;
    install(&plane, &narrow()).await?;
    for dropped in DROPPED {
        assert!(may_list(&client, dropped).await?, "{dropped:?}");
    }
    traffic.finish(100).await?;

    drop(old_pod);
    roll_out(&client, 0).await?;
    set_removing(&client, "true").await?;
    install(&plane, &narrow()).await?;
    assert!(may_list(&client, DROPPED[0]).await?, "new pods still answer for the removed policies");
    set_removing(&client, "false").await?;
    install(&plane, &narrow()).await?;
    for dropped in DROPPED {
        eventually("the permission to be revoked", || async {
            anyhow::ensure!(!may_list(&client, dropped).await?, "{dropped:?}");
            Ok(())
        })
        .await?;
    }
    assert!(may_list(&client, ("", "pods")).await?);
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/doorward-pack-kubeslice";
    assert!(client.get(role).await.is_err());

    for phase in ["mutating", "validating"] {
        let all = client.get(&format!("{ADMISSION}/{phase}webhookconfigurations")).await?;
        for configuration in crate::items(&all["items"]) {
            assert_eq!(
                configuration["metadata"]["annotations"]["admissions.enforcer/disabled"],
                "true"
            );
        }
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn turning_placement_off_leaves_no_placed_policy_behind() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let (client, port) = (Client::new(&plane)?, free_port()?);
    install(&plane, &json!({})).await?;
    let account = plane.kubeconfig_for(&Identity::ServiceAccount("gate", "doorward")).await?;
    let file = plane.dir().join("policy.json");
    fs::write(&file, forbid("bad", "Auto").to_string())?;
    let start =
        || Server::registering_with(DOORWARD, &account, &file, [port, port], &["--namespace=gate"]);
    let old_pod = start().await?;
    client.until_refused("bad", 422, "ValidatingAdmissionPolicy 'doorward-bad'").await?;

    let off = json!({"rbac": {"placement": false}});
    install(&plane, &off).await?;
    old_pod.process.signal(Signal::INT)?;
    old_pod.process.wait().await?;
    let _new_pod = start().await?;
    client.until("bad", (422, "admission webhook"), &[(422, "no bad here")]).await?;

    install(&plane, &off).await?;
    let policies = ("admissionregistration.k8s.io", "validatingadmissionpolicies");
    eventually("the last permissions to be revoked", || async {
        anyhow::ensure!(client.placed().await?.is_empty() && !may_list(&client, policies).await?);
        Ok(())
    })
    .await
}

/// Runs a replica as the chart's account, with a policy that reads a Service for each request.
async fn start_looking_up_services(plane: &ControlPlane) -> Result<Server> {
    let mut validations = forbidding("bad");
    let found = json!({"expression": "lookups.services.get('default', 'kubernetes').hasValue()"});
    validations.as_array_mut().unwrap().insert(0, found);
    let lookup =
        json!({"name": "services", "apiVersion": "v1", "kind": "Service", "consistency": "Strong"});
    let (file, port) = (plane.dir().join("policy.json"), free_port()?);
    fs::write(
        &file,
        policy("bad", json!({"lookups": [lookup], "validations": validations})).to_string(),
    )?;
    let account = plane.kubeconfig_for(&Identity::ServiceAccount("gate", "doorward")).await?;
    Server::registering_with(DOORWARD, &account, &file, [port, port], &["--namespace=gate"]).await
}

/// Plays the leader, which says whether entries still name a policy that was removed.
async fn set_removing(client: &Client, value: &str) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {"doorward.dev/removing": value}}});
    let stored = "/api/v1/namespaces/gate/configmaps/doorward-last-good";
    client.patch(stored, &patch).await?.admitted().map(drop)
}

/// Plays the Deployment controller, with two new pods and `old` ones.
async fn roll_out(client: &Client, old: u32) -> Result<()> {
    let generation = &client.get(DEPLOYMENT).await?["metadata"]["generation"];
    let status =
        json!({"observedGeneration": generation, "replicas": 2 + old, "updatedReplicas": 2});
    client
        .patch(&format!("{DEPLOYMENT}/status"), &json!({"status": status}))
        .await?
        .admitted()
        .map(drop)
}

async fn add_a_term_as_aks_does(client: &Client) -> Result<()> {
    for name in ["doorward", "hnc-validating-webhook-configuration"] {
        let path = format!("{ADMISSION}/validatingwebhookconfigurations/{name}");
        let mut webhooks = client.get(&path).await?["webhooks"].take();
        for webhook in webhooks.as_array_mut().unwrap() {
            let terms = &mut webhook["namespaceSelector"]["matchExpressions"];
            let added = json!({"key": "control-plane", "operator": "NotIn", "values": ["true"]});
            *terms = crate::items(terms).cloned().chain([added]).collect();
        }
        let path = format!("{path}?fieldManager=admissionsenforcer");
        client.patch(&path, &json!({"webhooks": webhooks})).await?.admitted()?;
    }
    Ok(())
}

async fn may_list(client: &Client, (group, resource): (&str, &str)) -> Result<bool> {
    let attributes =
        json!({"namespace": "default", "verb": "list", "group": group, "resource": resource});
    let review = json!({"spec": {"user": "system:serviceaccount:gate:doorward", "resourceAttributes": attributes}});
    let answer = client.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).await?;
    Ok(answer.admitted()?["status"]["allowed"] == true)
}
