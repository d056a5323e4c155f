//! Runs the commands of `docs/rollout.md`, with Doorward under the chart's account.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use doorward_testbed::manual::{Shell, Step, steps};
use doorward_testbed::{CHART, ControlPlane, Identity, Installation, Server, free_port};

use crate::DOORWARD;
use crate::files::folder;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_guide_does_what_it_says() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let install = ["install", "doorward", CHART, "--namespace=doorward", "--create-namespace"];
    plane.helm(&install).await?.ok()?;
    let shell = Shell::new(&plane, DOORWARD, &["chart", "examples"]).await?;
    let mut doorward = None;
    for step in steps("docs/rollout.md")? {
        match step {
            Step::File { name, text } => {
                assert_eq!(fs::read_to_string(shell.folder().join(name))?, text);
            }
            Step::Script(script) => drop(shell.run(&script).await?.ok()?),
            // These change nothing, so they can be repeated until the last change is in force.
            Step::Example { command, shown } => shell.until_prints(&command, &shown).await?,
            Step::Listing(text) => bail!("nothing checks\n{text}"),
        }
        if doorward.is_none() {
            doorward = Some(start(&plane).await?);
        }
    }
    let logs = doorward.unwrap().process.logs();
    ensure!(logs.contains("audited") && !logs.contains("forbidden"), "{logs}");
    Ok(())
}

/// Runs a replica with those of the Deployment's arguments that are about audits.
async fn start(plane: &ControlPlane) -> Result<Server> {
    let deployment = plane.get(Installation::DEPLOYMENT).await?;
    let args = &deployment["spec"]["template"]["spec"]["containers"][0]["args"];
    let args = args.as_array().context("no arguments")?.iter().filter_map(|it| it.as_str());
    let flags = Vec::from_iter(args.filter(|it| *it == "--reports" || it.starts_with("--audit")));
    let account = plane.kubeconfig_for(&Identity::ServiceAccount("doorward", "doorward")).await?;
    let (no_files, port) = (folder(plane, "policies")?, free_port()?);
    Server::registering_with(DOORWARD, &account, &no_files, [port; 2], &flags).await
}
