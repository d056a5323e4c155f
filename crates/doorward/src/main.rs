//! The `doorward` command: flags, wiring and terminal output.

mod admit;
mod commands;
mod files;
mod logging;
mod packs;
mod sources;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    commands::Command::parse().run().await.unwrap_or_else(|error| {
        terminal::report(&error);
        commands::Exit::BadInput.into()
    })
}
