//! Doorward installed in a real control plane, and what is done to it there.
//!
//! A control plane takes seconds to start, so each test is a story of several scenes.
#![cfg(target_os = "linux")]
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a panic is how a test fails")]

mod changes;
mod client;
mod files;
mod fixtures;
mod installation;
mod lifecycle;
mod offline;
mod old_cluster;
mod outage;
mod placement;
mod plans;
mod rollout;
mod safety;
mod traffic;
