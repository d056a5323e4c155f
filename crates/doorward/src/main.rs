//! The `doorward` command: flags and terminal output.

mod ci;
mod commands;
mod logging;
mod sources;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let exit = commands::Command::parse().run().await.unwrap_or_else(|error| {
        terminal::report(&error);
        commands::Exit::BadInput
    });
    ExitCode::from(exit as u8)
}
