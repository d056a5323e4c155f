//! `helm uninstall` leaves nothing in any request's path, whether Doorward runs or not.

use anyhow::{Context, Result, ensure};
use doorward_testbed::{POLICIES, fixtures};
use serde_json::json;

use crate::nodes::cluster::{Cluster, wait};
use crate::nodes::load::{self, BAD, WRITES};
use crate::nodes::release::{self, Helm, Release};

/// Every kind by which Doorward takes part in admission.
const IN_THE_PATH: &str = "mutatingwebhookconfigurations,validatingwebhookconfigurations,\
    mutatingadmissionpolicies,mutatingadmissionpolicybindings,\
    validatingadmissionpolicies,validatingadmissionpolicybindings";

/// How Doorward is when it is uninstalled.
#[derive(Clone, Copy, Debug)]
enum State {
    Running,
    /// By the break-glass command.
    Paused,
    Dead,
}

pub async fn run(cluster: &Cluster<'_>) -> Result<()> {
    for helm in [Helm::V3, Helm::V4] {
        for state in [State::Running, State::Paused, State::Dead] {
            print!("  Helm {helm:?}, {state:?}: ");
            once(cluster, helm, state).await?;
        }
    }
    Ok(())
}

async fn once(cluster: &Cluster<'_>, helm: Helm, state: State) -> Result<()> {
    let (client, mut release) = (&cluster.client, Release::new(helm));
    release.set(cluster, &json!({"packs": {"pod-security": {"enabled": true}}})).await?;
    load::enforce_policy(cluster).await?;
    // This one refuses every deletion that it is asked about, as Helm's would be.
    let mut guard = fixtures::deny_all("guard", "Webhook", false);
    guard["spec"]["matchConstraints"]["resourceRules"][0]["operations"] = json!(["DELETE"]);
    cluster.plane.apply(&fixtures::list(&[guard, load::forbid("placed", "Auto")])).await?;
    client.enforced(&[("guard", "Webhook"), ("placed", "APIServer")]).await?;
    let traffic = match state {
        // Helm 3 deletes the Service before the configurations, and a call fails if it must connect then.
        State::Running => Some(load::good_unless_unreachable(client)),
        State::Paused => {
            let traffic = load::good(client);
            break_glass(cluster).await?;
            wait("the pause", || load::is_admitted(client, BAD)).await?;
            Some(traffic)
        }
        State::Dead => {
            release.set(cluster, &json!({"replicas": 0})).await?;
            load::try_pod(client, "good").await?.refused(500, "failed calling webhook")?;
            None
        }
    };
    release.uninstall(cluster).await?;
    wait("nothing to be left", || async {
        let left = cluster.plane.kubectl(&["get", IN_THE_PATH, "--output=name"]).await?.ok()?;
        ensure!(left.is_empty() && release::pods(cluster).await?.is_empty(), "{left}");
        load::is_admitted(client, "placed").await?;
        load::is_admitted(client, BAD).await
    })
    .await?;
    if let Some(traffic) = traffic {
        traffic.finish(1).await?;
        print!("    afterwards: ");
    }
    load::good(client).finish(WRITES).await?;
    client.delete(POLICIES).await?.admitted()?;
    cluster.plane.kubectl(&["delete", "namespace", "doorward"]).await?.ok().map(drop)
}

/// Runs the runbook's command.
async fn break_glass(cluster: &Cluster<'_>) -> Result<()> {
    let runbook = include_str!("../../../../docs/runbook.md");
    let command = runbook.lines().find_map(|line| line.strip_prefix("kubectl patch "));
    let words = command.context("the runbook has no break-glass command")?.split(' ');
    let args = Vec::from_iter(["patch"].into_iter().chain(words.map(|it| it.trim_matches('\''))));
    cluster.plane.kubectl(&args).await?.ok().map(drop)
}
