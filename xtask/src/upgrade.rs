//! `cargo xtask upgrade`: replaces replicas of an earlier release by this build, under steady writes.

use std::process::Command;

use anyhow::Result;

use crate::workspace;

#[derive(clap::Args)]
pub struct Args {
    /// The commit or tag of the earlier release
    revision: String,
}

pub fn run(args: &Args) -> Result<()> {
    let folder = workspace::target().join("previous");
    let (source, archive) = (folder.join("source"), folder.join("source.tar"));
    drop(std::fs::remove_dir_all(&source));
    std::fs::create_dir_all(&source)?;
    let mut export = Command::new("git");
    export.current_dir(workspace::root()).arg("archive").arg("--output").arg(&archive);
    workspace::run(export.args(["--end-of-options", &args.revision]))?;
    // With the commit's own times, cargo could take another revision's build for this one's.
    workspace::run(Command::new("tar").arg("-xmf").arg(&archive).current_dir(&source))?;

    let mut build = workspace::cargo();
    build.current_dir(&source).args(["build", "--locked", "--bin", "doorward", "--target-dir"]);
    workspace::run(build.arg(&folder))?;
    let mut test = workspace::cargo();
    test.args(["test", "--workspace", "--locked", "--test", "cluster", "upgrade::"]);
    workspace::run(test.env("DOORWARD_PREVIOUS", folder.join("debug/doorward")))
}
