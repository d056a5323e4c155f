//! The built-in packs: their cases, their parameters, and each one's incident.

#![allow(clippy::unwrap_used, clippy::indexing_slicing, reason = "a test fails by panicking")]

mod aws_lbc;
mod cases;
mod checks;
mod hnc;
mod kubeslice;
mod live;
mod params;
mod pod_security;

use std::process::Command;

/// What a run of the binary left behind.
struct Ran {
    code: Option<i32>,
    /// Standard output, then standard error.
    text: String,
}

fn doorward(args: &[&str]) -> Ran {
    let output = Command::new(env!("CARGO_BIN_EXE_doorward")).args(args).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    Ran { code: output.status.code(), text }
}
