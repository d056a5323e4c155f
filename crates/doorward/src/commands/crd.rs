//! `doorward crd`.

use std::io::Write;

use anyhow::Result;
use doorward_manifest::to_yaml;

/// Print the CustomResourceDefinitions of AdmissionPolicy, AdmissionException and AdmissionLibrary
#[derive(clap::Args)]
#[command(after_help = "Example:\n  doorward crd | kubectl apply --server-side -f -")]
pub struct Args {}

pub fn run() -> Result<()> {
    let definitions = doorward_control::crd::definitions().each_ref().map(to_yaml).join("---\n");
    Ok(write!(std::io::stdout(), "# The output of `doorward crd`.\n{definitions}")?)
}
