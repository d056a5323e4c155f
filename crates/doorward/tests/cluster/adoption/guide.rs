//! Runs the commands of `docs/rollout.md`, with Doorward under the chart's account.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use doorward_testbed::{
    Binaries, CHART, ControlPlane, Identity, Output, Server, eventually, free_port, run,
};

use crate::DOORWARD;
use crate::files::folder;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_guide_does_what_it_says() -> Result<()> {
    let plane = ControlPlane::start().await?;
    let install = ["install", "doorward", CHART, "--namespace=doorward", "--create-namespace"];
    plane.helm(&install).await?.ok()?;
    let guide = fs::read_to_string(format!("{CHART}/../docs/rollout.md"))?;
    let (parts, mut doorward) = (Vec::from_iter(guide.split("```")), None);
    for (prose, block) in parts.iter().zip(&parts[1..]).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("yaml", shown) => {
                let file = prose.split('`').find(|it| it.starts_with("examples/")).unwrap();
                assert_eq!(fs::read_to_string(format!("{CHART}/../{file}"))?, shown);
            }
            ("sh", script) => drop(shell(&plane, script).await?.ok()?),
            // These change nothing, so they can be repeated until the last change is in force.
            (_, session) => {
                for example in format!("\n{session}").split("\n$ ").skip(1) {
                    let (command, shown) = example.split_once('\n').unwrap();
                    let prints_it = || async {
                        let printed = shell(&plane, command).await?.stdout;
                        ensure!(words(&printed) == words(shown), "it printed\n{printed}");
                        Ok(())
                    };
                    eventually(command, prints_it).await?;
                }
            }
        }
        if doorward.is_none() {
            doorward = Some(start(&plane).await?);
        }
    }
    let logs = doorward.unwrap().process.logs();
    ensure!(logs.contains("audited") && !logs.contains("forbidden"), "{logs}");
    Ok(())
}

/// The words of an output, without ages such as `5s`.
fn words(text: &str) -> Vec<&str> {
    let is_age = |word: &str| word.strip_suffix('s').is_some_and(|it| it.parse::<u8>().is_ok());
    text.split_whitespace().filter(|word| !is_age(word)).collect()
}

/// Runs bash in the project's folder. What it prints is all in `stdout`.
async fn shell(plane: &ControlPlane, script: &str) -> Result<Output> {
    let programs = [DOORWARD.into(), plane.binaries().path("kubectl"), Binaries::helm().await?];
    let folders = programs.iter().filter_map(|it| it.parent()).map(Path::to_owned);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut bash = Command::new("bash");
    bash.args(["-ec", &format!("exec 2>&1\n{script}")]).current_dir(format!("{CHART}/.."));
    bash.env_clear().env("HOME", plane.dir()).env("KUBECONFIG", plane.kubeconfig());
    bash.env("PATH", std::env::join_paths(folders.chain(std::env::split_paths(&path)))?);
    run(bash, "").await
}

/// Runs a replica with those of the Deployment's arguments that are about audits.
async fn start(plane: &ControlPlane) -> Result<Server> {
    let deployment = plane.get("/apis/apps/v1/namespaces/doorward/deployments/doorward").await?;
    let args = &deployment["spec"]["template"]["spec"]["containers"][0]["args"];
    let args = args.as_array().context("no arguments")?.iter().filter_map(|it| it.as_str());
    let flags = Vec::from_iter(args.filter(|it| *it == "--reports" || it.starts_with("--audit")));
    let account = plane.kubeconfig_for(&Identity::ServiceAccount("doorward", "doorward")).await?;
    let (no_files, port) = (folder(plane, "policies")?, free_port()?);
    Server::registering_with(DOORWARD, &account, &no_files, [port; 2], &flags).await
}
