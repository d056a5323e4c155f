//! One policy's trouble, or one object's, changes nothing for the other policies, and the status says
//! what is true. Doorward has the chart's permissions.

use std::time::Duration;

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{
    binding, forbid, forbidding, in_namespace, kubernetes_policy, labelled, list, policy, rule,
};
use doorward_testbed::{
    ADMISSION, Client, Installation, Network, POLICIES, Relay, Replica, Signal, UNREACHABLE,
    eventually,
};
use serde_json::{Value, json};

/// Until the policies are enforced, the API server sheds every `nth` call.
async fn install(nth: Option<usize>) -> Result<Option<(Installation, Relay, Replica)>> {
    let Some(network) = Network::enter().await? else { return Ok(None) };
    let cluster = Installation::new(network, crate::DOORWARD).await?;
    cluster.plane.apply(&list(&[forbid("called", "Webhook"), forbid("placed", "Auto")])).await?;
    let link = cluster.plane.relay()?;
    nth.inspect(|nth| link.throttle_every(*nth, Duration::ZERO));
    let pod = cluster.pod("doorward-0").await?;
    let replica = cluster.run_with(&cluster.kubeconfig_via(&link).await?, pod, &[])?;
    cluster.publish(&[&replica]).await?;
    cluster.client.enforced(&[("called", "Webhook"), ("placed", "APIServer")]).await?;
    link.restore()?;
    Ok(Some((cluster, link, replica)))
}

async fn add(client: &Client, name: &str, placement: &str) -> Result<()> {
    client.post(POLICIES, &forbid(name, placement)).await?.admitted()?;
    client.enforced(&[(name, placement)]).await?;
    client.try_config_map(name).await?.refused(422, &format!("no {name} here"))
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn one_policys_trouble_stays_its_own() -> Result<()> {
    let Some((cluster, link, replica)) = install(Some(4)).await? else { return Ok(()) };
    a_refused_entry_holds_back_no_other(&cluster).await?;
    a_throttled_call_changes_no_status(&cluster.client, &link).await?;
    a_deleted_binding_is_put_back_without_waiting(&cluster.client, &link).await?;
    a_missing_configuration_holds_back_no_removal(&cluster, replica).await
}

/// The platform refuses entries for Services, as GKE Autopilot refuses wildcards.
async fn a_refused_entry_holds_back_no_other(cluster: &Installation) -> Result<()> {
    let client = &cluster.client;
    let rules = [rule("admissionregistration.k8s.io", "validatingwebhookconfigurations", &["*"])];
    let check = "object.?webhooks.orValue([]).all(w, w.rules.all(r, !('services' in r.resources)))";
    let spec = json!({
        "matchConstraints": {"resourceRules": rules},
        "validations": [{"expression": check, "message": "not on this platform"}],
    });
    cluster.plane.apply(&list(&kubernetes_policy("platform", spec, Value::Null))).await?;
    let (path, mut trial) = (
        format!("{ADMISSION}/validatingwebhookconfigurations/doorward"),
        client.webhooks("validating").await?,
    );
    trial[0]["rules"][0]["resources"] = json!(["services"]);
    eventually("the platform's rule", || async {
        client
            .patch(&format!("{path}?dryRun=All"), &json!({"webhooks": trial}))
            .await?
            .refused(422, "")
    })
    .await?;

    let rules = ["configmaps", "services"].map(|it| rule("", it, &["CREATE"]));
    let wider = json!({"spec": {"matchConstraints": {"resourceRules": rules}}});
    client.patch(&format!("{POLICIES}/called"), &wider).await?.admitted()?;
    add(client, "later", "Webhook").await?;
    let problem = client.condition("called", "Enforced", "RegistrationFailed").await?;
    ensure!(problem.contains("not on this platform"), "{problem}");
    client.try_config_map("called").await?.refused(422, "no called here")?;

    client.delete(&format!("{POLICIES}/called")).await?.admitted()?;
    add(client, "last", "Webhook").await?;
    let entries = client.policy_webhooks().await?;
    ensure!(entries.len() == 1 && entries[0].to_string().contains("finalizers"), "{entries:#?}");
    Ok(())
}

async fn a_throttled_call_changes_no_status(client: &Client, link: &Relay) -> Result<()> {
    let statuses = async || {
        let [later, placed] = ["later", "placed"].map(|name| format!("{POLICIES}/{name}"));
        tokio::try_join!(client.get(&later), client.get(&placed))
    };
    let before = statuses().await?;
    link.throttle_every(5, Duration::ZERO);
    add(client, "under-load", "APIServer").await?;
    link.throttle(Duration::from_secs(1), |it| it.path.ends_with("/doorward-under-load"));
    client.delete(&format!("{POLICIES}/under-load")).await?.admitted()?;
    add(client, "beside-it", "Webhook").await?;
    link.restore()?;
    client.until_admitted("under-load").await?;
    assert_eq!(statuses().await?, before);
    Ok(())
}

async fn a_deleted_binding_is_put_back_without_waiting(
    client: &Client,
    link: &Relay,
) -> Result<()> {
    let is_watched = |resource: &str| {
        link.requests().iter().any(|it| it.is_watch() && it.path.ends_with(resource))
    };
    for resource in ["validatingadmissionpolicybindings", "validatingadmissionpolicies"] {
        ensure!(is_watched(resource), "nothing would tell the leader of it");
        let path = format!("{ADMISSION}/{resource}/doorward-placed");
        client.delete(&path).await?.admitted()?;
        client.condition("placed", "Enforced", "Pending").await?;
        client.get(&path).await?;
        client.enforced(&[("placed", "APIServer")]).await?;
        client.try_config_map("placed").await?.refused(422, "no placed here")?;
    }
    Ok(())
}

async fn a_missing_configuration_holds_back_no_removal(
    cluster: &Installation,
    replica: Replica,
) -> Result<()> {
    let client = &cluster.client;
    replica.process.signal(Signal::INT)?;
    replica.process.wait().await?;
    client
        .delete(&format!("{ADMISSION}/mutatingwebhookconfigurations/doorward"))
        .await?
        .admitted()?;
    client.delete(&format!("{POLICIES}/later")).await?.admitted()?;
    let _replica = cluster.start("doorward-1").await?;
    client.until("later", (201, ""), &[UNREACHABLE]).await?;
    add(client, "in-spite-of-it", "Webhook").await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_status_says_what_is_true() -> Result<()> {
    let Some((cluster, _link, replica)) = install(None).await? else { return Ok(()) };
    it_names_where_a_policy_does_not_apply(&cluster).await?;
    a_status_from_a_backup_does_not_replace_the_spec(&cluster).await?;
    no_policy_refuses_the_check_of_permissions(&cluster.client).await?;
    a_revoked_permission_is_noticed(&cluster).await?;

    let client = &cluster.client;
    replica.pod.drop_port(Installation::PORT)?;
    let problem = client.condition("called", "Ready", "Unreachable").await?;
    ensure!(problem.contains("packets are probably dropped"), "{problem}");
    replica.process.wait_for_log("the API server cannot reach Doorward").await?;
    assert_eq!(replica.series("doorward_unreachable").await?, 1.0);
    client.enforced(&[("placed", "APIServer")]).await?;
    another_refusal_of_the_probe_hides_no_loss(client).await?;
    replica.pod.restore()?;
    client.enforced(&[("called", "Webhook")]).await?;
    a_policy_leaves_an_api_server_that_no_longer_runs_it(&cluster).await
}

async fn another_refusal_of_the_probe_hides_no_loss(client: &Client) -> Result<()> {
    const QUOTAS: &str = "/api/v1/namespaces/doorward/resourcequotas";
    // With no controller to count the use, this refuses every new ConfigMap.
    let hard = json!({"hard": {"configmaps": "0"}});
    client.post(QUOTAS, &json!({"metadata": {"name": "none"}, "spec": hard})).await?.admitted()?;
    client.patch(&format!("{QUOTAS}/none/status"), &json!({"status": hard})).await?.admitted()?;
    eventually("the status to name the quota", || async {
        ensure!(client.condition("called", "Ready", "Unreachable").await?.contains("quota"));
        Ok(())
    })
    .await?;
    client.delete(&format!("{QUOTAS}/none")).await?.admitted().map(drop)
}

async fn a_policy_leaves_an_api_server_that_no_longer_runs_it(
    cluster: &Installation,
) -> Result<()> {
    let flag = "--disable-admission-plugins=ValidatingAdmissionPolicy";
    cluster.plane.api_server(0).restart_with(flag).await?;
    let reason = cluster.client.condition("placed", "Placed", "Webhook").await?;
    ensure!(reason.contains("does not run them"), "{reason}");
    cluster.client.enforced(&[("placed", "Webhook")]).await?;
    cluster.client.try_config_map("placed").await?.refused(422, "no placed here")
}

async fn it_names_where_a_policy_does_not_apply(cluster: &Installation) -> Result<()> {
    let client = &cluster.client;
    let scope = client.condition("placed", "Enforced", "Placed").await?;
    ensure!(
        scope.ends_with("except in the namespaces doorward, kube-node-lease, kube-system"),
        "{scope}"
    );
    let rules = [rule("", "configmaps", &["CREATE"])];
    let constraints =
        json!({"resourceRules": rules, "namespaceSelector": in_namespace("doorward")});
    let own =
        policy("own", json!({"matchConstraints": constraints, "validations": forbidding("own")}));
    client.post(POLICIES, &own).await?.admitted()?;
    client.condition("own", "Ready", "MatchesNothing").await?;

    let term = json!({"key": "control-plane", "operator": "NotIn", "values": ["true"]});
    let add = json!([{"op": "add", "path": "/webhooks/0/namespaceSelector/matchExpressions/-", "value": term}]);
    let patch =
        ["patch", "validatingwebhookconfiguration/doorward", "--type=json", "-p", &add.to_string()];
    cluster.plane.kubectl(&patch).await?.ok()?;
    eventually("the status to name the platform's term", || async {
        ensure!(
            client
                .condition("called", "Enforced", "Registered")
                .await?
                .contains("control-plane notin (true)")
        );
        Ok(())
    })
    .await
}

async fn a_status_from_a_backup_does_not_replace_the_spec(cluster: &Installation) -> Result<()> {
    let (client, path) = (&cluster.client, format!("{POLICIES}/restored/status"));
    client.post(POLICIES, &forbid("restored", "Webhook")).await?.admitted()?;
    client.enforced(&[("restored", "Webhook")]).await?;
    let saved = json!({"generation": 7, "spec": forbid("saved", "Webhook")["spec"]});
    client.patch(&path, &json!({"status": {"lastGood": saved}})).await?.admitted()?;
    add(client, "meanwhile", "Webhook").await?;
    client.try_config_map("restored").await?.refused(422, "no restored here")?;
    client.try_config_map("saved").await?.admitted().map(drop)
}

/// The policy stays, so the next step's checks are made under it.
async fn no_policy_refuses_the_check_of_permissions(client: &Client) -> Result<()> {
    let spec = json!({
        "includeLifelines": true,
        "matchConstraints": {"resourceRules": [rule("authorization.k8s.io", "*", &["CREATE"])]},
        "validations": [{"expression": "false"}],
    });
    client.post(POLICIES, &policy("no-reviews", spec)).await?.admitted()?;
    client.enforced(&[("no-reviews", "Webhook")]).await
}

async fn a_revoked_permission_is_noticed(cluster: &Installation) -> Result<()> {
    const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
    let (client, account) = (&cluster.client, "system:serviceaccount:doorward:doorward");
    client.post(BINDINGS, &binding(account, "cluster-admin")).await?.admitted()?;
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule("", "secrets", &["CREATE"])]},
        "lookups": [{"name": "quotas", "apiVersion": "v1", "kind": "ResourceQuota", "consistency": "Strong"}],
        "validations": [{"expression": "!lookups.quotas.get(request.namespace, 'closed').hasValue()"}],
    });
    client.post(POLICIES, &policy("quota", spec)).await?.admitted()?;
    client.enforced(&[("quota", "Webhook")]).await?;
    client.delete(&format!("{BINDINGS}/{account}")).await?.admitted()?;
    client.condition("quota", "LookupsReady", "Forbidden").await?;
    client.try_create("default", "secrets", &labelled("a", "any")).await?.refused(500, "RBAC")
}
