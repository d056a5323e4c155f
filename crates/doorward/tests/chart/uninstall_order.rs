//! `helm uninstall` deletes the webhook configurations first, so that it fails no write.

use anyhow::{Result, ensure};
use doorward_testbed::fixtures::{apply_configuration, list, policy, rule};
use doorward_testbed::{
    AuditLog, Binaries, ControlPlane, Installation, Network, Signal, Traffic, UNREACHABLE, Version,
};
use serde_json::{Value, json};

use crate::uninstall::run_helm;
use crate::{CHART, DOORWARD};

const CONFIGURATIONS: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations";

#[tokio::test]
async fn helm_3_takes_a_running_doorward_out_of_the_path_first() -> Result<()> {
    uninstall_under_writes(true, true).await
}

#[tokio::test]
async fn helm_4_takes_a_running_doorward_out_of_the_path_first() -> Result<()> {
    uninstall_under_writes(false, false).await
}

#[tokio::test]
async fn helm_4_uninstalls_a_release_that_has_the_hooks_for_helm_3() -> Result<()> {
    uninstall_under_writes(true, false).await
}

async fn uninstall_under_writes(helm_3_installs: bool, helm_3_uninstalls: bool) -> Result<()> {
    Binaries::helm_3().await?;
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let (audit, plane) = AuditLog::attach(network.control_plane())?;
    let cluster = install(plane.start().await?, network, helm_3_installs).await?;
    let _replica = cluster.start("doorward-0").await?;
    // Every write is denied if a validation outlasts the mutation.
    let default = apply_configuration("Object{data: {'team': 'none'}}");
    let mutation = policy("default", json!({"placement": "Webhook", "mutations": [default]}));
    cluster.plane.apply(&mutation.to_string()).await?;
    cluster.client.enforced(&[("default", "Webhook")]).await?;
    let validations = [("called", "Webhook"), ("placed", "Auto")].map(|(name, placement)| {
        let has_default = json!([{"expression": "has(object.data)"}]);
        policy(name, json!({"placement": placement, "validations": has_default}))
    });
    cluster.plane.apply(&list(&validations)).await?;
    cluster.client.enforced(&[("called", "Webhook"), ("placed", "APIServer")]).await?;

    let traffic = Traffic::of(&cluster.client, [(); 8], |client, ()| async move {
        client.try_config_map("good").await?.admitted().map(drop)
    });
    run_helm(&cluster.plane, helm_3_uninstalls, "doorward", &["uninstall", "doorward"]).await?;
    traffic.finish(200).await?;

    // A call fails without the Service only if it must connect, so the writes alone would prove little.
    let events = audit.all()?;
    let deleted = events.iter().filter(|it| {
        let is_by_helm = it["userAgent"].as_str().is_some_and(|it| it.starts_with("Helm"));
        is_by_helm && it["verb"] == "delete" && it["responseStatus"]["code"] == 200
    });
    let deleted = Vec::from_iter(deleted.filter_map(|it| it["objectRef"]["resource"].as_str()));
    let (before, after) =
        deleted.split_at(deleted.iter().position(|it| *it == "services").unwrap());
    let [validating, mutating] =
        ["validating", "mutating"].map(|it| format!("{it}webhookconfigurations"));
    assert_eq!(before[..3], [&validating, &validating, &mutating]);
    ensure!(!after.iter().any(|it| it.ends_with("webhookconfigurations")), "{deleted:?}");
    check_no_configuration_is_left(&cluster.plane).await
}

#[tokio::test]
async fn helm_3_uninstalls_a_dead_doorward_where_deletions_cannot_be_lifelines() -> Result<()> {
    Binaries::helm_3().await?;
    let Some(network) = Network::enter_with(Version::V1_24).await? else { return Ok(()) };
    let cluster = install(network.control_plane().start().await?, network, true).await?;
    let replica = cluster.start("doorward-0").await?;
    let spec = json!({
        "matchConstraints": {"resourceRules": [rule("*", "*/*", &["DELETE"])]},
        "validations": [{"expression": "false"}],
    });
    cluster.plane.apply(&policy("guard", spec).to_string()).await?;
    cluster.client.enforced(&[("guard", "Webhook")]).await?;
    replica.process.signal(Signal::KILL)?;
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/doorward";
    let deletion = cluster.client.delete(&format!("{role}?dryRun=All")).await?;
    deletion.refused(UNREACHABLE.0, UNREACHABLE.1)?;

    run_helm(&cluster.plane, true, "doorward", &["uninstall", "doorward"]).await?;
    assert_eq!(cluster.client.send("GET", role, &Value::Null).await?.code, 404);
    check_no_configuration_is_left(&cluster.plane).await
}

#[tokio::test]
async fn applying_what_helm_3_renders_pauses_nothing() -> Result<()> {
    let plane = ControlPlane::builder().start().await?;
    plane.kubectl(&["create", "namespace", "doorward"]).await?.ok()?;
    let render = async |flags: &[&str]| {
        run_helm(&plane, true, "doorward", &[&["template", "doorward", CHART], flags].concat())
            .await
    };
    for flags in [&[][..], &["--validate"], &["--dry-run=server"], &["--api-versions=v1/Namespace"]]
    {
        assert_eq!(render(flags).await?.matches("WebhookConfiguration\n").count(), 3, "{flags:?}");
    }

    // The chart cannot tell this from an install.
    let with_hooks = render(&["--validate", "--dry-run=server"]).await?;
    for mode in ["--server-side=false", "--server-side=true"] {
        let applied = plane.kubectl_with_stdin(&["apply", mode, "-f-"], &with_hooks).await?;
        assert_eq!(
            applied.stderr.matches("metadata.deletionGracePeriodSeconds: Invalid value").count(),
            3,
            "{}",
            applied.stderr
        );
        let running = ["get", CONFIGURATIONS, "-oname", "--selector=!doorward.dev/paused"];
        assert_eq!(plane.kubectl(&running).await?.ok()?.lines().count(), 3);
    }
    Ok(())
}

async fn install(plane: ControlPlane, network: Network, is_helm_3: bool) -> Result<Installation> {
    let args = [
        "install",
        "doorward",
        CHART,
        "--create-namespace",
        "--set=extraArgs={--handover-delay=3s}",
    ];
    run_helm(&plane, is_helm_3, "doorward", &args).await?;
    Installation::existing(plane, network, DOORWARD).await
}

async fn check_no_configuration_is_left(plane: &ControlPlane) -> Result<()> {
    assert_eq!(plane.kubectl(&["get", CONFIGURATIONS, "-oname"]).await?.ok()?, "");
    Ok(())
}
