//! The tree that the compiler builds and the evaluator walks.

use std::sync::Arc;

use doorward_json::Document;
use regex::Regex;

use crate::library::Function;
use crate::{Global, Timestamp, Value};

#[derive(Debug)]
#[repr(u8)] // A plain tag is quicker to dispatch on than one packed into a field's spare values.
pub(crate) enum Node {
    /// A literal or a folded expression, with what computing it would have cost.
    Constant(Constant, u64),
    Local(usize),
    Global(Global),
    Variable(usize),
    Select(Box<Node>, Vec<Field>),
    Has(Box<Node>, Box<str>),
    Index {
        operands: Box<[Node; 2]>,
        optional: bool,
    },
    Not(Box<Node>),
    /// A chain of `||` (decided by true) or of `&&` (decided by false).
    Logic {
        terms: Vec<Node>,
        decided_by: bool,
    },
    Conditional(Box<[Node; 3]>),
    Binary {
        operator: Operator,
        operands: Box<[Node; 2]>,
        pricing: Pricing,
    },
    Call(Box<Call>),
    List(Vec<Element>),
    /// A map literal, or a struct literal if it has a type name.
    Map {
        type_name: Option<Box<str>>,
        entries: Box<[(Node, Element)]>,
    },
    Loop(Box<Loop>),
    /// `cel.bind`: the value, then the body.
    Bind {
        slot: usize,
        operands: Box<[Node; 2]>,
    },
    /// `follow`: the first name, then the way from one name to the next.
    Follow {
        slot: usize,
        operands: Box<[Node; 2]>,
    },
    /// `or`, or with `unwrap`, `orValue`.
    OptionalOr {
        operands: Box<[Node; 2]>,
        unwrap: bool,
    },
    /// `optFlatMap`, or with `wrap`, `optMap`.
    OptionalMap {
        slot: usize,
        operands: Box<[Node; 2]>,
        wrap: bool,
    },
    Lookup {
        lookup: usize,
        method: LookupMethod,
        args: Box<[Node]>,
    },
    /// `authorizer`, or `authorizer.requestResource`.
    Authorizer {
        request_resource: bool,
    },
}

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
            Self::Json(document) => Value::from_json(document.root()),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Field {
    pub name: Box<str>,
    pub optional: bool,
}

/// A member of a literal; `optional` is the `?` before it.
#[derive(Debug)]
pub(crate) struct Element {
    pub value: Node,
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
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

/// Kubernetes prices an operator by its operands' sizes only if their types settle its overload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pricing {
    Free,
    Flat,
    BySize,
}

#[derive(Debug)]
pub(crate) struct Call {
    pub name: &'static str,
    /// The functions that the arguments' static types allow, to be tried in order.
    pub candidates: Vec<&'static Function>,
    /// The receiver, if there is one, comes first.
    pub args: Vec<Node>,
    /// The one type that a conversion takes, if its argument's static type settled that. The
    /// checker can be wrong about it, as with `orValue` on a dyn, and then Kubernetes fails.
    pub converts_from: Option<&'static str>,
    /// The second argument, compiled, if it is a constant pattern.
    pub regex: Option<Arc<Regex>>,
}

/// A comprehension macro.
#[derive(Debug)]
pub(crate) struct Loop {
    pub kind: LoopKind,
    pub range: Node,
    /// The first variable's slot. A second variable has the next.
    pub slot: usize,
    pub two_variables: bool,
    pub filter: Option<Node>,
    pub body: Node,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LoopKind {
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
