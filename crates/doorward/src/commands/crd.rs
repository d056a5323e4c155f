//! `doorward crd`.

use std::io::Write;

use anyhow::Result;
use doorward_manifest::to_yaml;

/// Print the CustomResourceDefinition of AdmissionPolicy
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorward crd | kubectl apply --server-side -f -")]
pub struct Args {}

pub fn run() -> Result<()> {
    let definition = to_yaml(&doorward_control::crd::definition());
    Ok(write!(std::io::stdout(), "# The output of `doorward crd`.\n{definition}")?)
}
