//! Constant folding: a subexpression that reads nothing from outside is evaluated now.

use std::ops::Range;
use std::sync::Arc;

use bumpalo::Bump;
use doorward_json::Document;
use serde_json::Value as JsonValue;

use crate::layout::{Layout, Mark, Nodes};
use crate::node::{Constant, Node};
use crate::{Evaluator, List, NoHost, Program, Value};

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

/// Follows the building of one program, subexpression by subexpression.
pub(super) struct Folding {
    reach: Reach,
    fuel: u64,
    room: usize,
    /// kube-apiserver's mutations treat a computed list or map otherwise than one read from JSON.
    shows_origin: bool,
    /// Kubernetes converts literals when it loads a policy, and refuses it if that fails.
    pub conversion_failed: bool,
}

/// How things stood when a subexpression began.
pub(super) struct Entered(Reach, Mark);

impl Folding {
    pub fn new(shows_origin: bool) -> Self {
        Self {
            reach: Reach::Nothing,
            fuel: FUEL,
            room: ROOM,
            shows_origin,
            conversion_failed: false,
        }
    }

    pub fn enter(&mut self, layout: &Layout) -> Entered {
        Entered(std::mem::replace(&mut self.reach, Reach::Nothing), layout.mark())
    }

    pub fn reads(&mut self, reach: Reach) {
        self.reach = self.reach.min(reach);
    }

    /// A read of the variable that `program` computes.
    pub fn variable(&mut self, index: usize, program: &Program) -> Node {
        if let [Node::Constant(_, constant)] = &*program.nodes {
            return Node::Constant(2, constant.clone());
        }
        self.reads(Reach::Host);
        Node::Variable(index)
    }

    /// Ends a subexpression, and folds it if it reads no local names but its own, which are `own`.
    pub fn leave(
        &mut self,
        entered: Entered,
        layout: &mut Layout,
        node: &mut Node,
        own: Range<usize>,
    ) {
        if self.reach >= Reach::Local(own.start)
            && !matches!(node, Node::Constant(..))
            && let Some(folded) = self.evaluate(layout.nodes(), node, own.end)
        {
            *node = folded;
        }
        let Entered(outer, mark) = entered;
        if matches!(node, Node::Constant(..)) {
            self.reach = Reach::Nothing;
            layout.roll_back(mark);
        }
        self.reads(outer);
    }

    fn evaluate(&mut self, nodes: Nodes<'_>, node: &Node, slots: usize) -> Option<Node> {
        let arena = Bump::new();
        let mut evaluator = Evaluator::new(&arena, &NoHost, &[], self.fuel);
        let result = evaluator.run(nodes, node, slots);
        let free = is_free_in_kubernetes(nodes, node);
        if !free {
            self.fuel = self.fuel.saturating_sub(evaluator.cost());
        }
        if result.is_err() {
            self.conversion_failed |= is_conversion(nodes, node);
            // What encloses it may still fold, but trying at every level would be quadratic.
            self.fuel = self.fuel.saturating_sub(FUEL / 100);
        }
        let constant = constant(result.ok()?, &mut self.room)?;
        if self.shows_origin && matches!(constant, Constant::Json(_) | Constant::EmptyList) {
            return None;
        }
        Some(Node::Constant(if free { 0 } else { evaluator.cost().try_into().ok()? }, constant))
    }
}

/// Whether `node` converts a constant.
fn is_conversion(nodes: Nodes<'_>, node: &Node) -> bool {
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
    matches!(node, Node::Call(args, call)
        if CONVERSIONS.contains(&call.name) && nodes.series(*args).iter().all(constant))
}

/// Kubernetes folds only collections and conversions of literals. The rest keeps its cost.
fn is_free_in_kubernetes(nodes: Nodes<'_>, node: &Node) -> bool {
    let literal = |node: &Node| matches!(node, Node::Constant(0, _));
    match node {
        Node::List(elements) => elements.iter().all(|element| literal(&element.value)),
        Node::Map(map) if map.type_name.is_none() => {
            map.entries.iter().all(|(key, element)| literal(key) && literal(&element.value))
        }
        Node::Call(args, _) => {
            is_conversion(nodes, node) && nodes.series(*args).iter().all(literal)
        }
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
        _ if value.as_list().is_some_and(List::is_empty) => Constant::EmptyList,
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
