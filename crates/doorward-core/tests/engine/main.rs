//! The engine, against clusters that are scripted: no I/O, and any lookup can lag or fail.
#![expect(clippy::unwrap_used, clippy::indexing_slicing, reason = "a panic is how a test fails")]

mod answers;
mod cleanups;
mod consistency;
mod existing;
mod harness;
mod kinds_from;
mod lookups;
mod params;
mod properties;
mod results;
mod rollout;
mod selectors;
mod store;
mod templates;
