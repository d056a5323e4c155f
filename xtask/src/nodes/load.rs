//! The policy that every scenario enforces, and steady writes that it decides.

use anyhow::{Result, ensure};
use doorward_testbed::{Answer, Client, Traffic, fixtures};
use serde_json::{Value, json};

use super::cluster::Cluster;

/// The policy's name, and the label that it refuses on a pod.
pub const BAD: &str = "bad";

/// The fewest writes that make a result.
pub const WRITES: usize = 2000;

/// A policy that refuses pods which are labelled with its name.
pub fn forbid(name: &str, placement: &str) -> Value {
    let mut policy = fixtures::forbid(name, placement);
    policy["spec"]["matchConstraints"]["resourceRules"] =
        json!([fixtures::rule("", "pods", &["CREATE"])]);
    policy
}

/// Applies the policy. Each pod that it admits needs a lookup that finds something.
pub async fn apply_policy(cluster: &Cluster<'_>) -> Result<()> {
    let mut policy = forbid(BAD, "Webhook");
    policy["spec"]["lookups"] = json!([{"name": "maps", "apiVersion": "v1", "kind": "ConfigMap"}]);
    let has_ca =
        json!({"expression": "lookups.maps.get(request.namespace, 'kube-root-ca.crt').hasValue()"});
    policy["spec"]["validations"] = json!([policy["spec"]["validations"][0], has_ca]);
    cluster.plane.apply(&policy.to_string()).await
}

/// Applies the policy, and waits until its status says that it is in force.
pub async fn enforce_policy(cluster: &Cluster<'_>) -> Result<()> {
    apply_policy(cluster).await?;
    cluster.client.enforced(&[(BAD, "Webhook")]).await
}

/// Creates a pod with one label, as a dry run: that passes all of admission, and starts nothing.
pub async fn try_pod(client: &Client, label: &str) -> Result<Answer> {
    let mut pod = fixtures::pod("trial");
    pod["metadata"] = fixtures::labelled("trial", label)["metadata"].take();
    client.try_create("default", "pods", &pod).await
}

pub async fn is_admitted(client: &Client, label: &str) -> Result<()> {
    try_pod(client, label).await?.admitted().map(drop)
}

pub async fn is_refused(client: &Client, label: &str) -> Result<()> {
    try_pod(client, label).await?.refused(422, &format!("no {label} here"))
}

/// Good pods, of which none may fail.
pub fn good(client: &Client) -> Traffic {
    Traffic::of(client, [(); 2], |client, ()| async move { is_admitted(&client, "good").await })
}

/// Good and bad pods, of which each must get the policy's answer.
pub fn mixed(client: &Client) -> Traffic {
    Traffic::of(client, [true, false], |client, is_good| async move {
        match is_good {
            true => is_admitted(&client, "good").await,
            false => is_refused(&client, BAD).await,
        }
    })
}

/// Good and bad pods, which may fail as in an outage, but never get the wrong verdict.
pub fn through_an_outage(client: &Client) -> Traffic {
    Traffic::of(client, ["good", BAD], |client, label| async move {
        // With the API server down, there is no answer at all.
        let Ok(answer) = try_pod(&client, label).await else { return Ok(()) };
        let verdict = if label == BAD { 422 } else { 201 };
        ensure!(
            answer.code == verdict || answer.code >= 500,
            "{label}: {} {}",
            answer.code,
            answer.message()
        );
        Ok(())
    })
}
