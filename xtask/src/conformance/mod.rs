//! Runs a folder of results recorded from kube-apiserver, and prints how many Doorward agrees with.

mod cel;
mod policies;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

#[derive(clap::Args)]
pub struct Args {
    /// A folder that holds, at any depth, expressions in `*.jsonl` files, or suites of a `policies.yaml`
    /// and a `cases.yaml`
    dir: PathBuf,
}

/// How one file fared.
#[derive(Default)]
pub struct Counts {
    pub agreed: usize,
    /// One line for each case with another result than the recorded one.
    pub disagreed: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let (mut agreed, mut disagreed) = (0, 0);
    for entry in WalkDir::new(&args.dir).sort_by_file_name() {
        let path = entry?.into_path();
        let counts = match path.extension().and_then(|extension| extension.to_str()) {
            Some("jsonl") => cel::run(&path),
            _ if policies::is_suite(&path) => policies::run(&path),
            _ => continue,
        };
        let counts = counts.with_context(|| format!("running {}", path.display()))?;
        println!(
            "{}: {} agree, {} disagree",
            path.display(),
            counts.agreed,
            counts.disagreed.len()
        );
        counts.disagreed.iter().for_each(|case| println!("  {case}"));
        agreed += counts.agreed;
        disagreed += counts.disagreed.len();
    }
    ensure!(agreed + disagreed > 0, "{} holds no case", args.dir.display());
    println!("in all: {agreed} agree, {disagreed} disagree");
    ensure!(disagreed == 0, "{disagreed} of {} cases disagree", agreed + disagreed);
    Ok(())
}
