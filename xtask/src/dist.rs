//! `cargo xtask dist`: one archive with all that a user needs.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::workspace::{self, root};

/// Copied as they are.
const CONTENTS: [&str; 9] = [
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "chart",
    "deploy",
    "docs",
    "examples",
    "packs",
];

/// The formats that `doorward schema` describes.
const SCHEMAS: [&str; 2] = ["case", "policy"];

/// Each shell, and the name under which it looks for a completion script.
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "doorward.bash"), ("fish", "doorward.fish"), ("zsh", "_doorward")];

/// Writes the archive beside cargo's other output, and prints its path.
pub fn run() -> Result<()> {
    let binary = workspace::build_doorward(true)?;
    let dist = binary.ancestors().nth(2).context("the binary is in no target folder")?.join("dist");
    let name = format!("doorward-{}-{OS}-{ARCH}", env!("CARGO_PKG_VERSION"));
    let folder = dist.join(&name);
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    lay_out(&binary, &folder)?;
    let archive = dist.join(format!("{name}.tar.gz"));
    workspace::run(Command::new("tar").arg("-czf").arg(&archive).arg("-C").arg(&dist).arg(&name))?;
    fs::remove_dir_all(&folder)?;
    println!("{}", archive.display());
    Ok(())
}

fn lay_out(binary: &Path, folder: &Path) -> Result<()> {
    fs::create_dir_all(folder.join("completions"))?;
    fs::create_dir(folder.join("schemas"))?;
    fs::copy(binary, folder.join("doorward"))?;
    symlink("doorward", folder.join("kubectl-doorward"))?;
    let save = |args: [&str; 2], path: String| {
        workspace::run(Command::new(binary).args(args).stdout(File::create(folder.join(path))?))
    };
    for (shell, name) in COMPLETIONS {
        save(["completions", shell], format!("completions/{name}"))?;
    }
    for format in SCHEMAS {
        save(["schema", format], format!("schemas/{format}.schema.json"))?;
    }
    for entry in CONTENTS.iter().flat_map(|name| WalkDir::new(root().join(name)).follow_links(true))
    {
        let entry = entry?;
        let copy = folder.join(entry.path().strip_prefix(root())?);
        let written = match entry.file_type().is_dir() {
            true => fs::create_dir(&copy),
            false => fs::copy(entry.path(), &copy).map(drop),
        };
        written.with_context(|| format!("writing {}", copy.display()))?;
    }
    Ok(())
}
