//! The doctor against a real API server, and webhooks that are faulty on purpose.
#![cfg(target_os = "linux")]
#![allow(
    clippy::indexing_slicing,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod behaviours;
mod busy;
mod cluster;
mod conversions;
mod explain;
mod faults;
mod findings;
mod incidents;
mod kubelet;
mod mutators;
mod policies;
