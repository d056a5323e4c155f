//! A test that cannot run on this machine says so.

use std::io::Write;

use anyhow::{Result, ensure};

/// Prints why the running test is skipped. In CI that is a failure.
pub(crate) fn skip(why: &anyhow::Error) -> Result<()> {
    ensure!(!std::env::var("CI").is_ok_and(|ci| ci == "true"), "{why:#}");
    let thread = std::thread::current();
    // Unlike `eprintln!`, this is not swallowed by the test harness.
    Ok(writeln!(std::io::stderr(), "\nSKIPPED {}: {why:#}", thread.name().unwrap_or_default())?)
}
