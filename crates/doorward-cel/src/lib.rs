//! Kubernetes' dialect of CEL: a compiler, an evaluator, the libraries and the cost model.
//!
//! [`Program::compile`] turns source into a tree in which every name is resolved and every
//! constant folded. An [`Evaluator`] walks that tree, reading JSON by reference and putting
//! temporaries in an arena. Everything from outside comes through a [`Host`]; there is no I/O here.

mod compile;
mod divergence;
mod error;
mod eval;
mod explain;
mod functions;
mod guarded;
mod host;
mod identity;
mod inline;
mod layout;
mod library;
mod lookup_uses;
mod node;
mod outline;
mod program;
mod reads;
mod scope;
mod syntax;
mod types;
mod value;

pub use compile::{Refusal, map_with_compiler_stack, with_compiler_stack};
pub use error::{CompileError, Error, RuntimeError, Unknown};
pub use eval::{EXPRESSION_COST_LIMIT, Evaluator, SharedVariables};
pub use explain::Part;
pub use functions::{Function, Functions, Import};
pub use guarded::{
    Code, Guarded, KnownField, Precheck, PrecheckError, Requests, Rule, Snapshot, ValueType,
};
pub use host::{
    AccessCheck, AccessDecision, AccessTarget, Host, LookupCall, NoHost, Principal,
    ResourceAttributes,
};
pub use inline::{Substitutions, json_literal, string_literal};
pub use library::formats::violates_format;
pub use library::pattern::compile as compile_pattern;
pub use library::quantity::stored::{Quantity, canonical_quantity, is_quantity};
pub use library::{call_type, signatures};
pub use lookup_uses::LookupUses;
pub use node::{LoopKind, Operator};
pub use outline::Outline;
pub use program::Program;
pub use reads::FieldRead;
pub use scope::{Dialect, Expected, Global, LookupSignature, Scope, Variable};
pub use syntax::{Access, Entry, Form, Literal, Macro, MacroKind, Syntax, keeping_syntax};
pub use types::Type;
pub use value::{List, Map, Opaque, Partial, Struct, Timestamp, Value};
