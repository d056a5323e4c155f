//! `cargo xtask dist`: one archive with all that a user needs.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::workspace::{self, VERSION};

/// Copied as they are.
const CONTENTS: [&str; 10] = [
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "chart",
    "deploy",
    "docs",
    "examples",
    "packs",
    "schemas",
];

/// Each shell, and the name under which it looks for a completion script.
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "doorward.bash"), ("fish", "doorward.fish"), ("zsh", "_doorward")];

/// Writes the archive beside cargo's other output, and returns its path.
pub fn build() -> Result<PathBuf> {
    let binary = workspace::build_doorward(true)?;
    let dist = workspace::dist()?;
    let name = format!("doorward-{VERSION}-{OS}-{ARCH}");
    let folder = dist.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    lay_out(&binary, &folder)?;
    let archive = dist.join(format!("{name}.tar.gz"));
    workspace::run(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(&dist).arg(&name))?;
    fs::remove_dir_all(&folder)?;
    Ok(archive)
}

fn lay_out(binary: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("completions"))?;
    fs::copy(binary, folder.join("doorward"))?;
    symlink("doorward", folder.join("kubectl-doorward"))?;
    for (shell, name) in COMPLETIONS {
        let file = File::create(folder.join("completions").join(name))?;
        workspace::run(Command::new(binary).args(["completions", shell]).stdout(file))?;
    }
    CONTENTS.iter().try_for_each(|name| workspace::copy_tree(name, folder))
}
