//! What an expression may refer to, and what it must yield.

use std::sync::Arc;

use doorward_json::Document;

use crate::{Import, Program};

/// Which functions exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// What kube-apiserver 1.34 accepts in a new policy.
    #[default]
    Kubernetes,
    /// That, with `cel.bind`, `follow` and Doorward's further libraries.
    Doorward,
}

/// A name whose value the host supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the names are those in CEL")]
pub enum Global {
    Object,
    OldObject,
    Request,
    Params,
    NamespaceObject,
    /// `item`, under `forEach`
    Item,
    /// `index`, under `forEach`
    Index,
    /// What `now()` gives
    Now,
}

impl Global {
    /// Every global.
    pub const ALL: [Self; 8] = [
        Self::Object,
        Self::OldObject,
        Self::Request,
        Self::Params,
        Self::NamespaceObject,
        Self::Item,
        Self::Index,
        Self::Now,
    ];

    /// The name in CEL.
    pub fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::OldObject => "oldObject",
            Self::Request => "request",
            Self::Params => "params",
            Self::NamespaceObject => "namespaceObject",
            Self::Item => "item",
            Self::Index => "index",
            Self::Now => "now()",
        }
    }
}

/// The type that an expression must have. It is refused only if its type can never fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are those of CEL's types")]
pub enum Expected {
    #[default]
    Any,
    Bool,
    String,
    StringOrNull,
    List,
    /// A list of `JSONPatch{}`.
    JsonPatch,
    /// An `Object{}`.
    ApplyConfiguration,
}

/// A policy's variable, read as `variables.NAME`.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The name after `variables.`.
    pub name: String,
    /// Its expression, compiled with the variables before it in scope.
    pub program: Program,
}

/// What the compiler needs to know of a lookup.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LookupSignature {
    /// The name after `lookups.`.
    pub name: String,
    /// The names that `by` takes.
    pub indexes: Vec<String>,
}

/// The environment that one expression is compiled in.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope<'s> {
    /// Which functions exist.
    pub dialect: Dialect,
    /// Whether this is a mutation, where Kubernetes has `Object{}`, `JSONPatch{}` and `jsonpatch`.
    pub mutation: bool,
    /// The globals that exist.
    pub globals: &'s [Global],
    /// Whether `authorizer` exists.
    pub authorizer: bool,
    /// The variables declared earlier: a prefix of those that the evaluator will be given.
    pub variables: &'s [Variable],
    /// The policy's lookups.
    pub lookups: &'s [LookupSignature],
    /// The functions that are written in CEL.
    pub imports: &'s [Import],
    /// The value of `params`, if it is known now. The host is then never asked for it.
    pub params: Option<&'s Arc<Document>>,
    /// The type that the expression must have.
    pub expected: Expected,
}
