//! The wiring behind every command: loads policies, builds an engine, and runs it once or serves it.

mod admit;
pub mod case;
pub mod eval;
pub mod files;
mod packs;
mod requests;
pub mod serve;
mod sources;

pub use admit::{Admitted, admit};
pub use packs::PackSource;
pub use requests::{RequestOptions, Requests, is_review};
pub use sources::{Diagnostics, Loaded, SourcePaths};
