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
    // Left to itself the allocator holds freed pages for a second, and a relist frees many in that time.
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
    let exit = commands::Command::parse().run().await.unwrap_or_else(|error| {
        terminal::report(&error);
        commands::Exit::BadInput
    });
    ExitCode::from(exit as u8)
}
