//! The CEL crate through its public interface.

#![expect(
    clippy::unwrap_used,
    clippy::panic,
    clippy::indexing_slicing,
    reason = "a test that goes wrong should panic"
)]

mod addresses;
mod compiling;
mod differential;
mod evaluating;
mod extensions;
mod functions;
mod limits;
mod lookups;
mod properties;
mod recorded;
mod sharing;
mod specializing;
mod support;
