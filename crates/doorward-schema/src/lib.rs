//! What kinds a cluster serves, which defaults they get, and how apply configurations merge into them.
//!
//! A [`Catalog`] knows each [`Kind`]'s plural, scope and subresources. A [`Schema`] knows the types of
//! its fields and the keys of its lists, which is what a structured merge needs, and what the
//! API server would not store.
//!
//! ```
//! use doorward_json::Document;
//! use doorward_schema::Catalog;
//!
//! let schema = Catalog::builtin().schema("", "v1", "Pod").expect("a built-in kind");
//! let pod = Document::parse(br#"{"spec": {"containers": [{"name": "app", "future": 1}]}}"#)?;
//! let change = Document::parse(br#"{"spec": {"containers": [{"name": "app", "tty": true}]}}"#)?;
//! assert_eq!(
//!     schema.apply(pod.root(), change.root())?.freeze()?.root().to_string(),
//!     r#"{"spec":{"containers":[{"future":1,"name":"app","tty":true}]}}"#,
//! );
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builtin;
mod catalog;
mod constraints;
mod decode;
mod defaults;
mod field_error;
mod keys;
mod kind;
mod known;
mod members;
mod merge;
mod node;
mod nulls;
mod openapi;
mod sample;
mod scalar;
mod schema;
mod settle;
mod strategy;
mod structural;
mod types;
mod validate;

pub use catalog::{Catalog, CrdError, EVENT_GROUPS, split_api_version};
pub use decode::DecodeError;
pub use field_error::{FieldError, Location, Problem};
pub use kind::{Kind, Subresource, guess_plural};
pub use node::{Node, NodeKind};
pub use sample::Fields;
pub use schema::{MergeError, Schema};
pub use validate::Mismatch;
