//! A race for a host, and a snapshot that outlives Doorward, with the files of `docs/consistency.md`.

use anyhow::{Result, ensure};
use doorward_testbed::Client;
use doorward_testbed::fixtures::ingress;
use serde_json::json;

use super::stage::{Stage, held};

const UNIQUE_HOST: &str = include_str!("../../../examples/consistency/unique-host.yaml");
const ALLOWED_TEAM: &str = include_str!("../../../examples/consistency/allowed-team.yaml");
const INGRESSES: &str = "/apis/networking.k8s.io/v1/namespaces/default/ingresses";
const WRITERS: usize = 16;

pub async fn lets_one_of_many_win(stage: &Stage) -> Result<()> {
    println!("\n5. {WRITERS} writers create an Ingress for the same host at the same moment.");
    let client = Client::new(&stage.plane)?;
    stage.kubectl("apply", ("unique-host.yaml", UNIQUE_HOST)).await?.ok()?;
    client.enforced(&[("unique-host", "Webhook")]).await?;
    client.condition("unique-host", "Serializable", "Ledger").await?;
    let create =
        |it| ("POST", INGRESSES.to_owned(), ingress(&format!("shop-{it}"), "shop.example.com"));
    let mut answers = client.race((0..WRITERS).map(create)).await?;
    answers.retain(|it| !it.is_admitted());
    answers.iter().try_for_each(|it| it.refused(422, "another Ingress has the host"))?;
    ensure!(answers.len() == WRITERS - 1, "{} were refused", answers.len());
    println!("\n   {} × {}", answers.len(), answers.first().map_or("", |it| it.message()));
    held("exactly one has the host, and the policy says nothing about races");
    Ok(())
}

pub async fn copy_the_teams(stage: &Stage) -> Result<()> {
    println!("\n6. A namespace must name a team that exists. The lookup is a Snapshot.");
    let client = Client::new(&stage.plane)?;
    for (path, name) in
        [("/api/v1/namespaces", "teams"), ("/api/v1/namespaces/teams/configmaps", "red")]
    {
        client.post(path, &json!({"metadata": {"name": name}})).await?.admitted()?;
    }
    stage.kubectl("apply", ("allowed-team.yaml", ALLOWED_TEAM)).await?.ok()?;
    client.enforced(&[("allowed-team", "Precheck")]).await?;
    stage.kubectl("get", ("allowed-team.yaml", ALLOWED_TEAM)).await?.ok()?;
    held("the API server now has a copy of the teams");
    Ok(())
}
