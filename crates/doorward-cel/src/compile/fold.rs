//! Constant folding: a subexpression that reads nothing from outside is evaluated now.

use std::sync::Arc;

use bumpalo::Bump;
use doorward_json::Document;
use serde_json::Value as JsonValue;

use super::Compiler;
use crate::node::{Constant, Node};
use crate::{Dialect, Evaluator, NoHost, Value};

/// The cost that folding may spend on one expression, in all.
const FUEL: u64 = 20_000;

/// The most bytes of text, and values, that the constants folded in one expression may hold.
const ROOM: usize = 1 << 20;

/// The deepest list or map that is folded.
const MAX_DEPTH: usize = 16;

/// The outermost thing that a subexpression reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    Host,
    Local(usize),
    Nothing,
}

pub(super) struct Folding {
    reach: Reach,
    fuel: u64,
    room: usize,
}

impl Default for Folding {
    fn default() -> Self {
        Self { reach: Reach::Nothing, fuel: FUEL, room: ROOM }
    }
}

impl Folding {
    /// Starts a subexpression, and returns what to hand to `Compiler::fold` after it.
    pub fn enter(&mut self) -> Reach {
        std::mem::replace(&mut self.reach, Reach::Nothing)
    }

    pub fn reads(&mut self, reach: Reach) {
        self.reach = self.reach.min(reach);
    }
}

impl Compiler<'_> {
    pub(super) fn fold(&mut self, node: &mut Node, outer: Reach) {
        if matches!(node, Node::Constant(..)) {
            self.folding.reach = Reach::Nothing;
        } else if self.folding.reach >= Reach::Local(self.locals.len())
            && let Some(folded) = self.evaluate(node)
        {
            *node = folded;
        }
        self.folding.reads(outer);
    }

    fn evaluate(&mut self, node: &Node) -> Option<Node> {
        let arena = Bump::new();
        let mut evaluator = Evaluator::new(&arena, &NoHost, &[], self.folding.fuel);
        let result = evaluator.run(node, self.slots);
        let free = is_free_in_kubernetes(node);
        if !free {
            self.folding.fuel = self.folding.fuel.saturating_sub(evaluator.cost());
        }
        // Kubernetes converts literals when it loads a policy, and refuses it if that fails.
        self.unportable_if(result.is_err() && is_conversion(node));
        if result.is_err() {
            // What encloses it may still fold, but trying at every level would be quadratic.
            self.folding.fuel = self.folding.fuel.saturating_sub(FUEL / 100);
        }
        let constant = constant(result.ok()?, &mut self.folding.room)?;
        // kube-apiserver's mutations treat a computed list or map otherwise than one read from JSON.
        let shows_origin = self.scope.mutation && self.scope.dialect == Dialect::Kubernetes;
        if shows_origin && matches!(constant, Constant::Json(_)) {
            return None;
        }
        Some(Node::Constant(constant, if free { 0 } else { evaluator.cost() }))
    }
}

/// Whether `node` converts a constant.
fn is_conversion(node: &Node) -> bool {
    const CONVERSIONS: [&str; 10] = [
        "bool",
        "bytes",
        "double",
        "duration",
        "dyn",
        "int",
        "string",
        "timestamp",
        "type",
        "uint",
    ];
    let constant = |arg: &Node| matches!(arg, Node::Constant(..));
    matches!(node, Node::Call(call) if CONVERSIONS.contains(&call.name) && call.args.iter().all(constant))
}

/// Kubernetes folds only collections and conversions of literals. The rest keeps its cost.
fn is_free_in_kubernetes(node: &Node) -> bool {
    let literal = |node: &Node| matches!(node, Node::Constant(_, 0));
    match node {
        Node::List(elements) => elements.iter().all(|element| literal(&element.value)),
        Node::Map { type_name: None, entries } => {
            entries.iter().all(|(key, element)| literal(key) && literal(&element.value))
        }
        Node::Call(call) => is_conversion(node) && call.args.iter().all(literal),
        _ => false,
    }
}

/// An owned copy of `value`, if it has a form that a program can hold and there is room.
fn constant(value: Value<'_>, room: &mut usize) -> Option<Constant> {
    *room = room.checked_sub(value.size().unwrap_or(0))?;
    Some(match value {
        Value::Null => Constant::Null,
        Value::Bool(value) => Constant::Bool(value),
        Value::Int(value) => Constant::Int(value),
        Value::Uint(value) => Constant::Uint(value),
        Value::Double(value) => Constant::Double(value),
        Value::String(text) => Constant::String(text.into()),
        Value::Bytes(bytes) => Constant::Bytes(bytes.into()),
        Value::Duration(nanos) => Constant::Duration(nanos),
        Value::Timestamp(time) => Constant::Timestamp(time),
        Value::Type(name) => Constant::Type(name.into()),
        _ => Constant::Json(Arc::new(Document::from_value(&json(value, 0, room)?).ok()?)),
    })
}

/// `value` as JSON, if it would read back as the very same value.
fn json(value: Value<'_>, depth: usize, room: &mut usize) -> Option<JsonValue> {
    *room = room.checked_sub(1 + value.as_str().map_or(0, str::len))?;
    Some(match value {
        _ if depth > MAX_DEPTH => return None,
        Value::Null => JsonValue::Null,
        Value::Bool(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Double(value) if value.is_finite() && value.fract() != 0.0 => value.into(),
        Value::String(text) => text.into(),
        Value::List(_) | Value::JsonList(_) => value
            .as_list()?
            .iter()
            .map(|item| json(item, depth + 1, room))
            .collect::<Option<_>>()?,
        Value::Map(_) | Value::JsonMap(_) => {
            let members = value.as_map()?.iter().map(|(key, item)| {
                *room = room.checked_sub(key.as_str()?.len())?;
                Some((key.as_str()?.to_owned(), json(item, depth + 1, room)?))
            });
            JsonValue::Object(members.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
