//! Doorward installed in a real control plane, and what is done to it there.
//!
//! A control plane takes seconds to start, so each test is made of several scenarios.
#![cfg(target_os = "linux")]
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a panic is how a test fails")]

mod adoption;
mod api_servers;
mod authorizer;
mod callers;
mod changes;
mod connections;
mod consistency;
mod dashboard;
mod doctor;
mod edits;
mod files;
mod fleet;
mod instances;
mod isolation;
mod leadership;
mod lifecycle;
mod lint;
mod live;
mod merged_entries;
mod offline;
mod old_cluster;
mod optional;
mod outage;
mod placement;
mod rollout;
mod safety;
mod upgrade;

const DOORWARD: &str = env!("CARGO_BIN_EXE_doorward");
