//! The built-in packs: their cases, their parameters, and each one's incident.

#![allow(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "a test fails by panicking"
)]

mod aws_lbc;
mod cases;
mod checks;
mod folders;
mod hnc;
mod kubeslice;
mod live;
mod migration;
mod params;
mod pod_security;

use std::process::Command;

use doorward_cel::with_compiler_stack;
use doorward_core::Sources;
use doorward_packs::BuiltIn;
use doorward_testbed::Output;

/// The pack's policies and libraries.
fn load(pack: &BuiltIn) -> Sources {
    let mut sources = Sources::default();
    with_compiler_stack(|| sources.put(&pack.read().unwrap().manifests(None).unwrap()).unwrap())
        .unwrap();
    sources
}

fn doorward(args: &[&str]) -> Output {
    Output::of(Command::new(env!("CARGO_BIN_EXE_doorward")).args(args)).unwrap()
}
