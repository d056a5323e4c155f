//! The `doctor` command, on a Doorward that is cut off, dead, paused and gone.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use doorward_testbed::fixtures::{forbid, labelled, list};
use doorward_testbed::manual::Shell;
use doorward_testbed::{
    ADMITTED, Installation, Network, Output, Process, Replica, Signal, UNREACHABLE, eventually,
    free_port, run,
};
use serde_json::{Value, json};

use crate::DOORWARD;

#[tokio::test]
async fn the_doctor_says_what_a_stale_status_cannot() -> Result<()> {
    let Some(network) = Network::enter().await? else { return Ok(()) };
    let cluster = Installation::new(network, DOORWARD).await?;
    cluster.plane.apply(&list(&[forbid("called", "Webhook"), forbid("placed", "Auto")])).await?;
    let replica = cluster.run(cluster.pod("doorward-0").await?, &["--pack=pod-security"])?;
    cluster.publish(&[&replica]).await?;
    cluster.client.enforced(&[("called", "Webhook"), ("placed", "APIServer")]).await?;
    let shell = Shell::new(&cluster.plane, DOORWARD, &[]).await?;

    assert_eq!(findings(&cluster, &["--probe"]).await?, [] as [Value; 0]);
    a_write_is_explained(&shell).await?;
    a_cut_route_shows_without_probes(&cluster, &replica).await?;
    a_watch_follows_a_pause(&cluster, &shell).await?;
    dead_then_paused_then_gone(&cluster, &shell, replica).await
}

fn command(cluster: &Installation, args: &[&str]) -> Command {
    let mut command = Command::new(DOORWARD);
    command.arg("doctor").args(args).arg("--kubeconfig").arg(cluster.plane.kubeconfig());
    command
}

async fn doctor(cluster: &Installation, args: &[&str]) -> Result<Output> {
    run(command(cluster, args), "").await
}

/// All but those about speed, which any webhook can lack on a busy machine.
async fn findings(cluster: &Installation, args: &[&str]) -> Result<Vec<Value>> {
    let output = doctor(cluster, &[args, &["-ojson", "--ignore=slow"]].concat()).await?;
    let mut report: Value = serde_json::from_str(&output.stdout).context(output.clone())?;
    let all: Vec<Value> = serde_json::from_value(report["findings"].take())?;
    assert_eq!(output.code, Some(all.iter().any(|it| it["severity"] == "error").into()));
    Ok(all)
}

fn ids(findings: &[Value]) -> Vec<&str> {
    findings.iter().map(|it| it["id"].as_str().unwrap()).collect()
}

async fn paste(shell: &Shell, finding: &Value) -> Result<()> {
    shell.run(finding["fix"].as_str().unwrap()).await?.ok().map(drop)
}

async fn a_write_is_explained(shell: &Shell) -> Result<()> {
    for name in ["called", "placed"] {
        let mut manifest = labelled("trial", name);
        json_patch::merge(&mut manifest, &json!({"apiVersion": "v1", "kind": "ConfigMap"}));
        shell.save(&format!("{name}.json"), &format!("\u{feff}{manifest}\r\n"))?;
    }
    for (script, words) in [
        (
            "doorward doctor --explain called.json",
            ["CREATE ConfigMap default/trial: refused", "ms  denied"],
        ),
        (
            "doorward doctor --explain - < placed.json",
            ["validating-policy  doorward-placed", "no placed here"],
        ),
        (
            "doorward doctor --explain called.json -n kube-system; false",
            ["kube-system/trial: admitted", "No webhook"],
        ),
    ] {
        let output = shell.run(script).await?;
        ensure!(
            output.code == Some(1) && words.iter().all(|it| output.stdout.contains(it)),
            "{output}"
        );
    }
    let pasted = "kubectl create -f placed.json 2>&1 | doorward doctor --explain -";
    let printed = shell.run(pasted).await?.ok()?;
    ensure!(printed.contains("doorward-placed (validating-policy)"), "{printed}");

    shell.save("typo.yaml", "apiVersion: v1\nkind: ConfigMpa\nmetadata: {name: a}\n")?;
    let output = shell.run("doorward doctor --explain typo.yaml").await?;
    ensure!(output.code == Some(2) && output.stdout.contains("typo.yaml:2:7"), "{output}");
    Ok(())
}

async fn a_cut_route_shows_without_probes(cluster: &Installation, replica: &Replica) -> Result<()> {
    replica.pod.drop_port(Installation::PORT)?;
    cluster.client.condition("called", "Ready", "Unreachable").await?;
    let found = findings(cluster, &[]).await?;
    assert_eq!((ids(&found), &found[0]["impact"]), (vec!["unreachable"], &json!("blocked")));
    replica.pod.restore()?;
    cluster.client.enforced(&[("called", "Webhook")]).await
}

async fn a_watch_follows_a_pause(cluster: &Installation, shell: &Shell) -> Result<()> {
    let address = format!("127.0.0.1:{}", free_port()?);
    let flags = ["--watch", "--interval=1s", "--ignore=slow", "--metrics-listen", &address];
    let watch = Process::spawn(&mut command(cluster, &flags))?;
    watch.wait_for_log("Errors: 0.").await?;
    let curl = format!("curl -sf http://{address}/metrics");
    let paused = r#"doorward_doctor_finding{id="paused",severity="error""#;

    cluster.run_documented("kubectl patch").await?;
    watch.wait_for_log("found error[paused]: doorward").await?;
    eventually("the metric", || async {
        ensure!(shell.run(&curl).await?.ok()?.contains(paused));
        Ok(())
    })
    .await?;
    assert_eq!(doctor(cluster, &["--ignore", "paused:doorward"]).await?.code, Some(0));
    paste(shell, &findings(cluster, &[]).await?[0]).await?;
    watch.wait_for_log("resolved error[paused]: doorward").await?;
    watch.signal(Signal::TERM)?;
    assert!(watch.wait().await?.success());
    assert_eq!(watch.logs().matches("[paused]").count(), 2, "{}", watch.logs());
    cluster.client.enforced(&[("called", "Webhook")]).await
}

async fn dead_then_paused_then_gone(
    cluster: &Installation,
    shell: &Shell,
    replica: Replica,
) -> Result<()> {
    replica.process.signal(Signal::KILL)?;
    replica.process.wait().await?;
    let refusal = cluster.client.try_config_map("good").await?;
    refusal.refused(UNREACHABLE.0, UNREACHABLE.1)?;
    let found = findings(cluster, &[]).await?;
    assert_eq!(ids(&found), ["not-running"]);
    assert!(found[0]["evidence"].as_str().unwrap().contains("still says Enforced"));

    // The API server quotes the entry's URL, and with it the token.
    let token = refusal.message().split_once("?timeout").unwrap().0.rsplit('-').next().unwrap();
    let page = doctor(cluster, &["--probe", "-ohtml"]).await?.stdout;
    assert!(page.contains("No Doorward replica is running") && page.contains("?timeout"), "{page}");
    assert!(
        token.len() == 64 && !page.contains(token) && !page.contains("failurePolicy"),
        "{page}"
    );

    paste(shell, &found[0]).await?;
    cluster.client.until("good", ADMITTED, &[UNREACHABLE]).await?;
    cluster.client.try_config_map("placed").await?.refused(422, "no placed here")?;
    assert_eq!(ids(&findings(cluster, &[]).await?), ["paused", "not-running"]);

    cluster.plane.helm(&["uninstall", "doorward", "--namespace=doorward"]).await?.ok()?;
    let found = findings(cluster, &[]).await?;
    assert_eq!(ids(&found), ["not-running"]);
    paste(shell, &found[0]).await?;
    assert_eq!(findings(cluster, &[]).await?, [] as [Value; 0]);
    let saved =
        std::fs::read_to_string(shell.folder().join("admissionpolicies.doorward.dev.yaml"))?;
    assert!(saved.contains("no called here"));
    Ok(())
}
