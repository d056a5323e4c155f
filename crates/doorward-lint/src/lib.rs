//! Finds what makes a policy silently do nothing, or fail on an ordinary object. There is no I/O here.
//!
//! ```text
//! rules ─► targets ─► a scenario for each kind and operation ─► check ─► findings
//! ```
//!
//! In one scenario `object.kind` and `request.operation` are constants, so the type checker can tell
//! which branches of an expression that kind takes. A field is unknown if no scenario has it.

mod check;
mod exceptions;
mod expressions;
mod finding;
mod hazards;
mod kinds;
mod kubernetes;
mod paths;
mod policy;
mod rules;
mod served;
mod sources;
mod types;
mod unused;

pub use exceptions::lint_exception;
pub use finding::{Finding, Id, Severity};
pub use kinds::unknown_object;
pub use policy::{Report, kinds_read, lint_policy};
pub use served::Served;
pub use sources::lint;
