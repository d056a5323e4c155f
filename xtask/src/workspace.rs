//! Where the project lies, and how to run cargo in it.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The top of the repository.
pub fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}

/// A cargo command at the top of the repository.
pub fn cargo() -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    command.current_dir(root());
    // `cargo run` describes this package in variables that some build scripts watch, such as
    // ring's. Passed on, they would make cargo rebuild those crates and all that use them.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&name);
        }
    }
    command
}

/// Builds the `doorward` binary, and returns where it is.
pub fn build_doorward(release: bool) -> Result<PathBuf> {
    build("doorward", release)
}

/// Builds a binary of the workspace, and returns where it is.
pub fn build(binary: &str, release: bool) -> Result<PathBuf> {
    let mut command = cargo();
    // Naming the package would select other features than the tests' build, and so build twice.
    command.args([
        "build",
        "--locked",
        "--message-format=json-render-diagnostics",
        "--bin",
        binary,
    ]);
    let output = command.args(release.then_some("--release")).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "{binary} does not build");
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let mut paths =
        messages.filter_map(|message| message.ok()?.get("executable")?.as_str().map(PathBuf::from));
    paths.next().context("cargo named no executable")
}

/// Runs `command` on this terminal, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("starting {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}
