//! Where the project lies, and how to run cargo in it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use doorward_testbed::output_of;
pub use doorward_testbed::workspace::{root, target};
use ring::digest::{SHA256, digest};
use serde::Deserialize;
use walkdir::WalkDir;

/// The version of every crate, and so of the release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The folder of the archives that are made for users.
pub fn dist() -> Result<PathBuf> {
    let folder = target().join("dist");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Copies a file or a folder of the repository to the same path below `destination`.
pub fn copy_tree(name: &str, destination: &Path) -> Result<()> {
    for entry in WalkDir::new(root().join(name)).follow_links(true) {
        let entry = entry?;
        let copy = destination.join(entry.path().strip_prefix(root())?);
        let written = match entry.file_type().is_dir() {
            true => fs::create_dir(&copy),
            false => fs::copy(entry.path(), &copy).map(drop),
        };
        written.with_context(|| format!("writing {}", copy.display()))?;
    }
    Ok(())
}

/// A crate that the workspace has or depends on.
#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    /// `None` for the workspace's own.
    pub source: Option<String>,
    manifest_path: PathBuf,
}

impl Package {
    pub fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }
}

pub fn packages() -> Result<Vec<Package>> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    let metadata = ["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"];
    Ok(serde_json::from_str::<Metadata>(&output_of(cargo().args(metadata))?)?.packages)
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

/// In hex.
pub fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
