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

use doorward_testbed::Output;

fn doorward(args: &[&str]) -> Output {
    Output::of(Command::new(env!("CARGO_BIN_EXE_doorward")).args(args)).unwrap()
}
