//! `cargo xtask dist`: one archive with all that a user needs.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use crate::workspace::{self, cargo, root};

/// Copied as they are.
const CONTENTS: [&str; 4] = ["LICENSE", "chart", "docs", "packs"];

/// The formats that `doorward schema` describes.
const SCHEMAS: [&str; 2] = ["case", "policy"];

/// Each shell, and the name under which it looks for a completion script.
const COMPLETIONS: [(&str, &str); 3] =
    [("bash", "doorward.bash"), ("fish", "doorward.fish"), ("zsh", "_doorward")];

/// Writes the archive beside cargo's other output, and prints its path.
pub fn run() -> Result<()> {
    let binary = build()?;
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

/// Cargo says where the binary is, since configuration can move the target folder.
fn build() -> Result<PathBuf> {
    let output = cargo()
        .args(["build", "--release", "--locked", "--bin=doorward"])
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()
        .context("starting cargo")?;
    ensure!(output.status.success(), "cargo failed: {}", output.status);
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    let binary =
        messages.flatten().find_map(|message| Some(message.get("executable")?.as_str()?.into()));
    binary.context("cargo built no binary")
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
