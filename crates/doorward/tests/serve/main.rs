//! `doorward serve` as a process: its edge, and its lookups in a real cluster.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a panic is how a test fails")]

mod debug_log;
mod definitions;
mod edge;
mod examples;
mod freshness;
mod incidents;
mod kubeconfigs;
mod policy_changes;
mod servers;
mod throttling;
