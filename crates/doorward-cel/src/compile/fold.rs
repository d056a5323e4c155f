//! Constant folding: a subexpression that reads nothing from outside is evaluated now.

use std::ops::Range;
use std::sync::Arc;

use bumpalo::Bump;
use doorward_json::Document;
use serde_json::Value as JsonValue;

use super::calls::SCALARS;
use crate::divergence::lists_a_map;
use crate::layout::{Layout, Mark, Nodes};
use crate::node::{Constant, Node};
use crate::{Evaluator, List, NoHost, Program, Value};

/// The cost that folding may spend on one expression, in all.
const COST_BUDGET: u64 = 20_000;

/// The most bytes of text, and values, that the constants folded in one expression may hold.
const MAX_SIZE: usize = 1 << 20;

/// The deepest list or map that is folded.
const MAX_DEPTH: usize = 16;

/// The outermost thing that a subexpression reads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Dependency {
    Host,
    Local(usize),
    Nothing,
}

/// Folds the subexpressions of one program as they are compiled.
pub(super) struct Folding {
    dependency: Dependency,
    budget: u64,
    size_left: usize,
    /// kube-apiserver's mutations treat a computed list or map differently from one read from JSON.
    scalars_only: bool,
    /// Set when the conversion of a constant fails, to whether Kubernetes holds that for a literal. It
    /// converts those when it loads a policy, and refuses it if that fails.
    pub failed_conversion: Option<bool>,
    /// Whether a constant came from going through a map, whose order is random in kube-apiserver.
    pub has_fixed_an_order: bool,
}

/// The state at the start of a subexpression.
pub(super) struct Start(Dependency, Mark);

impl Folding {
    pub fn new(scalars_only: bool) -> Self {
        Self {
            dependency: Dependency::Nothing,
            budget: COST_BUDGET,
            size_left: MAX_SIZE,
            scalars_only,
            failed_conversion: None,
            has_fixed_an_order: false,
        }
    }

    pub fn enter(&mut self, layout: &Layout) -> Start {
        Start(std::mem::replace(&mut self.dependency, Dependency::Nothing), layout.mark())
    }

    pub fn reads(&mut self, dependency: Dependency) {
        self.dependency = self.dependency.min(dependency);
    }

    /// A read of the variable that `program` computes.
    pub fn variable(&mut self, index: usize, program: &Program) -> Node {
        if let [Node::Constant(_, constant)] = &*program.nodes {
            return Node::Constant(2, constant.clone());
        }
        self.reads(Dependency::Host);
        Node::Variable(index)
    }

    /// Ends a subexpression, and folds it if it reads no local names but its own, which are `own`.
    pub fn leave(&mut self, start: Start, layout: &mut Layout, node: &mut Node, own: Range<usize>) {
        if self.dependency >= Dependency::Local(own.start)
            && !matches!(node, Node::Constant(..))
            && let Some(folded) = self.evaluate(layout.nodes(), node, own.end)
        {
            self.has_fixed_an_order |= lists_a_map(layout.nodes(), node);
            *node = folded;
        }
        let Start(outer, mark) = start;
        if matches!(node, Node::Constant(..)) {
            self.dependency = Dependency::Nothing;
            layout.roll_back(mark);
        }
        self.reads(outer);
    }

    fn evaluate(&mut self, nodes: Nodes<'_>, node: &Node, slots: usize) -> Option<Node> {
        let arena = Bump::new();
        let mut evaluator = Evaluator::new(&arena, &NoHost, &[], self.budget);
        let result = evaluator.run(nodes, node, slots);
        let free = is_free_in_kubernetes(nodes, node);
        if !free {
            self.budget = self.budget.saturating_sub(evaluator.cost());
        }
        if result.is_err() {
            self.failed_conversion = is_conversion(nodes, node).then_some(free);
            // What encloses it may still fold, but trying at every level would be quadratic.
            self.budget = self.budget.saturating_sub(COST_BUDGET / 100);
        }
        let constant = constant(result.ok()?, &mut self.size_left)?;
        if self.scalars_only && matches!(constant, Constant::Json(_) | Constant::EmptyList) {
            return None;
        }
        Some(Node::Constant(if free { 0 } else { evaluator.cost().try_into().ok()? }, constant))
    }
}

/// Whether `node` converts a constant.
fn is_conversion(nodes: Nodes<'_>, node: &Node) -> bool {
    let Node::Call(args, call) = node else { return false };
    (SCALARS.contains(&call.name) || matches!(call.name, "duration" | "dyn" | "timestamp" | "type"))
        && nodes.series(*args).iter().all(|arg| matches!(arg, Node::Constant(..)))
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

/// An owned copy of `value`, if it has a form that a program can hold and it fits in `size_left`.
fn constant(value: Value<'_>, size_left: &mut usize) -> Option<Constant> {
    *size_left = size_left.checked_sub(value.size().unwrap_or(0))?;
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
        _ => Constant::Json(Arc::new(Document::from_value(&json(value, 0, size_left)?).ok()?)),
    })
}

/// `value` as JSON, if it would read back as the very same value.
fn json(value: Value<'_>, depth: usize, size_left: &mut usize) -> Option<JsonValue> {
    *size_left = size_left.checked_sub(1 + value.as_str().map_or(0, str::len))?;
    Some(match value {
        _ if depth > MAX_DEPTH => return None,
        Value::Null => JsonValue::Null,
        Value::Bool(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Double(value) if value.is_finite() && value.fract() != 0.0 => value.into(),
        Value::String(text) => text.into(),
        Value::List(_) | Value::JsonList(_) => {
            let items = value.as_list()?.iter().map(|item| json(item, depth + 1, size_left));
            items.collect::<Option<_>>()?
        }
        Value::Map(_) | Value::JsonMap(_) => {
            let members = value.as_map()?.iter().map(|(key, item)| {
                *size_left = size_left.checked_sub(key.as_str()?.len())?;
                Some((key.as_str()?.to_owned(), json(item, depth + 1, size_left)?))
            });
            JsonValue::Object(members.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
