//! The testbed does what tests rely on it to do.
#![expect(clippy::indexing_slicing, reason = "a panic is how a test fails")]

mod control_plane;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod process;
mod two_api_servers;
