//! Compact untyped JSON: documents read by reference, edits and patches.
//!
//! Reviewed objects are never decoded into types, so no field can be lost. A [`Document`] is
//! parsed once and read through [`Json`]; a [`Draft`] edits it without copying what stays the
//! same; [`diff`] turns the result back into the smallest JSON Patch.

mod builder;
mod common_keys;
mod deferred;
mod deserialize;
mod diff;
mod document;
mod draft;
mod lineage;
mod node;
mod order;
mod packed;
mod parse;
mod patch;
mod projection;
mod text;
mod view;

pub use builder::{LimitError, MAX_DEPTH, MAX_VALUES};
pub use diff::{Change, diff};
pub use document::Document;
pub use draft::Draft;
pub use lineage::{Edit, Lineage};
pub use packed::Packed;
pub use parse::{ParseError, decode_text};
pub use patch::{Operation, PatchError, apply_patch, escape_pointer_token, unescape_pointer_token};
pub use projection::{Kept, Projection};
pub use text::same_text;
pub use view::{Array, Json, Object, View};
