use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use doorward_testbed::{Process, Signal, eventually};

#[tokio::test]
async fn a_child_dies_with_a_test_that_is_killed() -> Result<()> {
    if env::var_os("VICTIM").is_some() {
        let child = Process::spawn(Command::new("sleep").arg("600"))?;
        println!("child={}", child.id());
        return child.wait().await.map(drop);
    }
    let mut command = Command::new(env::current_exe()?);
    command.args(["a_child_dies_with_a_test_that_is_killed", "--nocapture"]).env("VICTIM", "1");
    let victim = Process::spawn(&mut command)?;
    let line = victim.wait_for_log("child=").await?;
    let (_, id) = line.split_once("child=").context("no id")?;
    // A zombie, which nobody may be there to reap, has an empty command line.
    let runs = || fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty());
    eventually("the child to run", || async { runs().then_some(()).context("not yet") }).await?;

    victim.signal(Signal::KILL)?;
    eventually("the child to die", || async {
        ensure!(!runs());
        Ok(())
    })
    .await
}
