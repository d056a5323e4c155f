//! Nodes whose result one constant operand can decide, whatever the others read.

use std::sync::Arc;

use doorward_json::Document;

use crate::layout::Layout;
use crate::node::{Constant, LoopKind, Node};

/// A read of `params`, when they are known.
pub(super) fn params(params: &Arc<Document>) -> Node {
    Node::Constant(1, Constant::Json(Arc::clone(params)))
}

pub(super) fn logic(layout: &mut Layout, terms: Vec<Node>, decided_by: bool) -> Node {
    match terms.first() {
        Some(&Node::Constant(cost, Constant::Bool(value))) if value == decided_by => {
            Node::Constant(cost, Constant::Bool(value))
        }
        _ => Node::Logic { terms: layout.series(terms), decided_by },
    }
}

pub(super) fn conditional(layout: &mut Layout, operands: [Node; 3]) -> Node {
    match operands {
        [Node::Constant(tested, Constant::Bool(true)), Node::Constant(cost, value), _]
        | [Node::Constant(tested, Constant::Bool(false)), _, Node::Constant(cost, value)] => {
            Node::Constant(tested.saturating_add(cost), value)
        }
        _ => Node::Conditional(layout.operands(operands)),
    }
}

/// The result of a loop over a constant that is empty, as unused `params` often are.
pub(super) fn empty_loop(kind: LoopKind, range: &Node) -> Option<Node> {
    let Node::Constant(cost, range) = range else { return None };
    range.value().as_list().filter(|list| list.is_empty())?;
    let result = match kind {
        LoopKind::All => Constant::Bool(true),
        LoopKind::Exists | LoopKind::ExistsOne => Constant::Bool(false),
        LoopKind::List | LoopKind::SortBy => range.clone(),
        LoopKind::Map | LoopKind::Entries => return None,
    };
    Some(Node::Constant(cost.saturating_add(1), result))
}
