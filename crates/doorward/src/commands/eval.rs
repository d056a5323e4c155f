//! `doorward eval`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use doorward_runtime::eval::{compile, evaluate, read_object};

use super::Exit;
use crate::terminal;

/// Evaluate a CEL expression, and print its value as JSON
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  doorward eval 'object.spec.containers.map(c, c.image)' --object pod.yaml"
)]
pub struct Args {
    /// An expression in the dialect of AdmissionPolicy
    #[arg(allow_hyphen_values = true)]
    expression: String,

    /// A file with the value of `object`, or - for standard input
    #[arg(long, value_name = "FILE")]
    object: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let program = compile(&args.expression)?;
    let object = args.object.as_deref().map(read_object).transpose()?.unwrap_or_default();
    match evaluate(&program, &object) {
        Ok(value) => writeln!(std::io::stdout(), "{}", terminal::json(&value.root().to_value())?)?,
        Err(error) => {
            terminal::report(&error);
            return Ok(Exit::Refused);
        }
    }
    Ok(Exit::Fine)
}
