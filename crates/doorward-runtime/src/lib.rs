//! The wiring behind every command: loads policies, builds an engine, and runs it once or serves it.

mod admit;
pub mod audit;
mod budget;
pub mod case;
mod changes;
pub mod eval;
pub mod files;
mod lint;
mod loaded;
mod packed;
mod packs;
mod requests;
pub mod serve;
mod sources;
mod stored;

pub use admit::{Admitted, admit, as_mutated};
pub use budget::Budget;
pub use doorward_packs::scaffold;
pub use loaded::Loaded;
pub use packed::PackedManifest;
pub use packs::{PackSource, name_of as pack_name};
pub use requests::{RequestOptions, Requests, is_review};
pub use sources::{Diagnostics, SourcePaths};
