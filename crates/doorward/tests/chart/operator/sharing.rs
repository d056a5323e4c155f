//! Two releases and a default Doorward in one cluster.

use anyhow::{Context, Result, ensure};
use doorward_testbed::fixtures::{forbid, list};
use doorward_testbed::{ADMISSION, Signal, UNREACHABLE, eventually};
use serde_json::{Value, json};

use super::{API, Cluster};

const RELEASES: [&str; 2] = ["east", "west"];

#[tokio::test]
async fn pausing_killing_or_uninstalling_one_changes_nothing_for_the_others() -> Result<()> {
    let Some(cluster) = Cluster::start().await? else { return Ok(()) };
    cluster.install_doorward().await?;
    let mut notes = Vec::new();
    for name in RELEASES {
        let values = json!({"doorward": {"rbac": {"placement": true}}});
        notes.push(cluster.ok(&cluster.release("helm", name, &values)?).await?);
    }
    let for_instance = |instance: &str| {
        [("called", "Webhook"), ("placed", "Auto")].map(|(name, placement)| {
            let mut policy = forbid(&format!("{instance}-{name}"), placement);
            policy["metadata"]["labels"] = json!({"doorward.dev/instance": instance});
            policy
        })
    };
    let policies = ["doorward", "east-admission", "west-admission"].map(for_instance).concat();
    // One that fails closed would stop every instance's ConfigMaps, as anybody's.
    let policies = policies.into_iter().map(|mut it| {
        it["spec"]["matchConstraints"]["objectSelector"] =
            json!({"matchExpressions": [{"key": it["metadata"]["name"], "operator": "Exists"}]});
        it
    });
    cluster.kubelet.plane.apply(&list(&Vec::from_iter(policies))).await?;
    cluster.ok("doorward wait --selector doorward.dev/instance").await?;
    works(&cluster, &["doorward", "east", "west"]).await?;
    assert_eq!(findings(&cluster).await?, [] as [Value; 0]);
    let west = cluster.kubelet.replica("west-admission")?;
    assert_eq!(west.series(r#"doorward_leader{doorward_instance="west-admission"}"#).await?, 1.0);
    let before = registered(&cluster).await?;

    let break_glass =
        notes[0].lines().find(|it| it.contains("kubectl patch")).context("no notes")?;
    cluster.ok(break_glass).await?;
    until_unchecked(&cluster, "east").await?;
    works(&cluster, &["doorward", "west"]).await?;
    cluster
        .fails("doorward wait --instance east-admission --namespace east --timeout 0s", "Paused")
        .await?;
    let paused = findings(&cluster).await?;
    ensure!(paused.len() == 1, "{paused:#?}");
    assert!(
        paused[0]["message"].as_str().unwrap().starts_with("Doorward east-admission is paused")
    );
    cluster.ok(paused[0]["fix"].as_str().unwrap()).await?;
    let resumed = "doorward wait --instance east-admission --namespace east";
    eventually("east to be back", || works(&cluster, &["east"])).await?;
    cluster.ok(resumed).await?;

    cluster.kubelet.replica("east-admission")?.process.signal(Signal::KILL)?;
    let claim = cluster.create("east", "AddressClaim", "web", json!({"pool": "default"})).await?;
    claim.refused(UNREACHABLE.0, "east-admission.doorward.dev")?;
    works(&cluster, &["doorward", "west"]).await?;
    let dead = findings(&cluster).await?;
    ensure!(dead.len() == 1, "{dead:#?}");
    let [message, fix] = ["message", "fix"].map(|it| dead[0][it].as_str().unwrap());
    ensure!(message.contains("No replica of Doorward east-admission is running"), "{message}");
    ensure!(
        fix.contains("configuration/east-admission") && !fix.contains("configuration/doorward")
    );

    cluster.ok("helm uninstall east -n east").await?;
    until_unchecked(&cluster, "east").await?;
    works(&cluster, &["doorward", "west"]).await?;
    assert_eq!(registered(&cluster).await?, before);

    cluster.kubelet.replica("doorward")?.process.signal(Signal::KILL)?;
    works(&cluster, &["west"]).await?;
    cluster.ok("helm uninstall doorward -n doorward").await?;
    // Nothing is left to take `Ready` out of the status.
    cluster.fails("doorward wait doorward-called --timeout 0s", "is Doorward installed?").await?;
    cluster.ok("kubectl delete -f chart/crds/").await?;
    cluster.check_rules("west").await
}

/// Each one's policies refuse at once: those of its pack, and its objects in both places.
async fn works(cluster: &Cluster, names: &[&str]) -> Result<()> {
    for name in names {
        let release = RELEASES.iter().find(|it| *it == name);
        let instance = release.map_or(name.to_string(), |_| format!("{name}-admission"));
        let trial = async |policy| {
            cluster.kubelet.client.try_config_map(&format!("{instance}-{policy}")).await
        };
        let domain = release.map_or(String::new(), |_| format!("{instance}."));
        trial("called")
            .await?
            .refused(422, &format!("configmaps.validate.{domain}doorward.dev"))?;
        trial("placed").await?.refused(422, &format!("Policy '{instance}-{instance}-placed'"))?;
        if let Some(namespace) = release {
            cluster.check_rules(namespace).await?;
        }
    }
    Ok(())
}

async fn until_unchecked(cluster: &Cluster, namespace: &str) -> Result<()> {
    let claim = json!({"apiVersion": "ipam.example.com/v1", "kind": "AddressClaim", "metadata": {"name": "lost"}, "spec": {"pool": "none"}});
    let client = &cluster.kubelet.client;
    eventually("the rules to be off", || async {
        client
            .post(&format!("{API}/namespaces/{namespace}/addressclaims?dryRun=All"), &claim)
            .await?
            .admitted()?;
        client.try_config_map(&format!("{namespace}-admission-placed")).await?.admitted()
    })
    .await
    .map(drop)
}

/// What the default instance and `west` have registered, but for the tokens, which change with time.
async fn registered(cluster: &Cluster) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for kind in [
        "mutatingwebhookconfigurations",
        "validatingwebhookconfigurations",
        "validatingadmissionpolicies",
    ] {
        let mut list = cluster.kubelet.client.get(&format!("{ADMISSION}/{kind}")).await?;
        for object in list["items"].as_array_mut().unwrap() {
            for webhook in object["webhooks"].as_array_mut().into_iter().flatten() {
                webhook["clientConfig"]["service"]["path"].take();
            }
            if !object["metadata"]["name"].as_str().unwrap().starts_with("east") {
                all.push(json!([object["metadata"]["uid"], object["webhooks"], object["spec"]]));
            }
        }
    }
    Ok(all)
}

/// The doctor's errors. Any webhook can be slow on a busy machine.
async fn findings(cluster: &Cluster) -> Result<Vec<Value>> {
    let output = cluster.run("doorward doctor --probe -ojson --ignore=slow").await?;
    let mut report: Value = serde_json::from_str(&output.stdout).context(output.clone())?;
    let all: Vec<Value> = serde_json::from_value(report["findings"].take())?;
    println!("{:#}", json!(all));
    Ok(all.into_iter().filter(|it| it["severity"] == "error").collect())
}
