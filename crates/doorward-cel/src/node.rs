//! The tree that the compiler builds and the evaluator walks.

use std::sync::Arc;

use compact_str::CompactString;
use doorward_json::Document;
use regex::Regex;

use crate::layout::{Operands, Series};
use crate::library::Function;
use crate::{Global, Timestamp, Value};

#[derive(Clone, Debug)]
#[repr(u8)] // A plain tag is quicker to dispatch on than one packed into a field's spare values.
pub(crate) enum Node {
    /// What evaluating it would have cost, and a literal or a folded expression.
    Constant(u32, Constant),
    Local(usize),
    Global(Global),
    Variable(usize),
    /// An operand, and then a [`Field`](Self::Field) for each step from it.
    Select(Series),
    /// Only a part of a `Select`.
    Field {
        optional: bool,
        name: CompactString,
    },
    Has(Operands<1>, CompactString),
    Index {
        operands: Operands<2>,
        optional: bool,
    },
    Not(Operands<1>),
    /// A chain of `||` (decided by true) or of `&&` (decided by false).
    Logic {
        terms: Series,
        decided_by: bool,
    },
    Conditional(Operands<3>),
    Binary {
        operator: Operator,
        operands: Operands<2>,
        cost: CostKind,
    },
    /// The receiver, if there is one, is the first argument.
    Call(Series, Box<Call>),
    List(Vec<Element>),
    Map(Box<MapLiteral>),
    Loop(Loop),
    /// `cel.bind`: the value, then the body.
    Bind {
        slot: usize,
        operands: Operands<2>,
    },
    /// `follow`: the first name, then the expression for the next name.
    Follow {
        slot: usize,
        operands: Operands<2>,
    },
    /// `or`, or with `unwrap`, `orValue`.
    OptionalOr {
        operands: Operands<2>,
        unwrap: bool,
    },
    /// `optFlatMap`, or with `wrap`, `optMap`.
    OptionalMap {
        slot: usize,
        operands: Operands<2>,
        wrap: bool,
    },
    Lookup {
        lookup: u32,
        args: Series,
        method: LookupMethod,
    },
    /// `authorizer`, or `authorizer.requestResource`.
    Authorizer {
        request_resource: bool,
    },
}

const _: () = assert!(size_of::<Node>() <= 32, "two nodes share a cache line");

/// A value that a program owns.
#[derive(Clone, Debug)]
#[repr(u8)]
pub(crate) enum Constant {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Box<str>),
    Bytes(Box<[u8]>),
    Duration(i64),
    Timestamp(Timestamp),
    Type(Box<str>),
    /// The commonest list, which needs no document.
    EmptyList,
    Json(Arc<Document>),
}

impl Constant {
    #[inline]
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Uint(value) => Value::Uint(*value),
            Self::Double(value) => Value::Double(*value),
            Self::String(value) => Value::String(value),
            Self::Bytes(value) => Value::Bytes(value),
            Self::Duration(value) => Value::Duration(*value),
            Self::Timestamp(value) => Value::Timestamp(*value),
            Self::Type(name) => Value::Type(name),
            Self::EmptyList => Value::List(&[]),
            Self::Json(document) => Value::from_json(document.root()),
        }
    }
}

/// A map literal, or a struct literal if it has a type name.
#[derive(Clone, Debug)]
pub(crate) struct MapLiteral {
    pub type_name: Option<Box<str>>,
    pub entries: Vec<(Node, Element)>,
}

/// A member of a literal; `optional` is the `?` before it.
#[derive(Clone, Debug)]
pub(crate) struct Element {
    pub value: Node,
    pub optional: bool,
}

/// A binary operator that evaluates both its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// Kubernetes charges an operator by its operands' sizes only if their types determine its overload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CostKind {
    Free,
    Flat,
    BySize,
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub name: &'static str,
    /// The functions that the arguments' static types allow, to be tried in order.
    pub candidates: Vec<&'static Function>,
    /// The one type that a conversion takes, if its argument's static type determines it. The
    /// checker can be wrong about it, as with `orValue` on a dyn, and then Kubernetes fails.
    pub converts_from: Option<&'static str>,
    /// The second argument, compiled, if it is a constant pattern.
    pub regex: Option<Arc<Regex>>,
    /// Whether that pattern was written as a literal. Kubernetes then names no types in its error.
    pub has_literal_pattern: bool,
}

/// A comprehension macro.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    pub kind: LoopKind,
    /// The range, then the body.
    pub operands: Operands<2>,
    /// The first variable's slot. A second variable has the next.
    pub slot: usize,
    pub two_variables: bool,
    pub filter: Option<Operands<1>>,
}

/// What a comprehension yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the other names are those of the macros")]
pub enum LoopKind {
    All,
    Exists,
    ExistsOne,
    /// `map`, `filter` and `transformList`.
    List,
    /// `transformMap`.
    Map,
    /// `transformMapEntry`.
    Entries,
    SortBy,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum LookupMethod {
    Get,
    List,
    By { index: usize },
}
