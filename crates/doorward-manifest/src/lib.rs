//! Reads YAML and JSON as kubectl does, and reports errors with source positions.
//!
//! Bytes become a [`Source`], and [`documents`] or [`objects`] yield its [`Manifest`]s one by one. A
//! manifest holds only its value: positions are found by reading its document again, the first time
//! that a [`Diagnostic`] needs one.
//!
//! ```
//! use doorward_manifest::{FieldPath, Source, objects};
//!
//! let source = Source::new("pod.yaml", b"apiVersion: v1\nkind: Pod\nspec:\n  hostNetwork: yes\n")?;
//! for pod in objects(&source) {
//!     let pod = pod?;
//!     assert_eq!(pod.value()["spec"]["hostNetwork"], true);
//!     let error = pod.error_at(&FieldPath::from("spec.hostNetwork"), "not allowed");
//!     assert_eq!(error.to_string(), "pod.yaml:4:16: not allowed");
//! }
//! # Ok::<(), doorward_manifest::Diagnostic>(())
//! ```

mod align;
mod decode;
mod diagnostic;
mod emit;
mod json;
mod limits;
mod lists;
mod manifest;
mod path;
mod pending;
mod scalar;
mod source;
mod stream;
mod text;
mod tree;
mod yaml;

pub use diagnostic::{Diagnostic, Severity};
pub use emit::to_yaml;
pub use limits::{MAX_DEPTH, MAX_DOCUMENT_BYTES, MAX_FILE_BYTES, MAX_OBJECT_VALUES};
pub use lists::{Objects, objects};
pub use manifest::Manifest;
pub use path::{FieldPath, Segment};
pub use source::Source;
pub use stream::{Documents, documents};
pub use text::{head, nearest, printable, tail};
