//! Expressions that kube-apiserver accepts, and can answer differently than Doorward.

use crate::layout::Nodes;
use crate::node::{Loop, LoopKind, Node, Operator};
use crate::{Program, Variable};

/// Variables can multiply the nodes to visit. Past these limits, a list counts as unordered.
const MAX_NODES: usize = 10_000;
const MAX_DEPTH: usize = 100;

const REUSES_QUANTITY: &str =
    "computes with a quantity that has a name, which the API server changes in place";
const DEPENDS_ON_ORDER: &str =
    "depends on the order of a map's keys, which is random in the API server";

impl Program {
    /// Why kube-apiserver might give another result, though the expression [is portable](Self::is_portable).
    /// `variables` are those that it was compiled with; their own reasons are not included.
    pub fn divergence(&self, variables: &[Variable]) -> Option<&'static str> {
        // Folding has left nothing by which to tell whether the order is observed.
        if self.info.usage.fixes_an_order {
            return Some(DEPENDS_ON_ORDER);
        }
        let nodes = Nodes(&self.nodes);
        let mut search = Search { variables, nodes_left: MAX_NODES };
        let mut pending = vec![nodes.root()];
        while let Some(node) = pending.pop() {
            let children = nodes.children(node);
            if reuses_quantity(node, &children) {
                return Some(REUSES_QUANTITY);
            }
            if observes_order(node) && children.iter().any(|it| search.is_unordered(nodes, it, 0)) {
                return Some(DEPENDS_ON_ORDER);
            }
            pending.extend(children);
        }
        None
    }
}

/// Up to Kubernetes 1.36, `add` and `sub` can write to their receiver. A comparison can change how a
/// quantity is held, and so whether it counts as an integer.
fn reuses_quantity(node: &Node, args: &[&Node]) -> bool {
    let is_call =
        |node: &Node, names: &[&str]| matches!(node, Node::Call(_, it) if names.contains(&it.name));
    is_call(node, &["add", "sub", "isInteger", "asInteger"])
        && !args.first().is_some_and(|receiver| is_call(receiver, &["quantity", "add", "sub"]))
}

fn observes_order(node: &Node) -> bool {
    const FUNCTIONS: [&str; 7] =
        ["first", "format", "indexOf", "isSorted", "join", "last", "lastIndexOf"];
    match node {
        Node::Index { .. } => true,
        Node::Binary { operator, .. } => matches!(operator, Operator::Equal | Operator::NotEqual),
        Node::Call(_, call) => FUNCTIONS.contains(&call.name),
        Node::Loop(it) => it.two_variables,
        _ => false,
    }
}

struct Search<'v> {
    variables: &'v [Variable],
    nodes_left: usize,
}

impl Search<'_> {
    /// Whether a node may yield a list that was made by going through a map.
    fn is_unordered(&mut self, nodes: Nodes<'_>, node: &Node, depth: usize) -> bool {
        let Some(left) = self.nodes_left.checked_sub(1).filter(|_| depth < MAX_DEPTH) else {
            return true;
        };
        self.nodes_left = left;
        let passes_on = match node {
            Node::Variable(index) => {
                let nodes = self.variables.get(*index).map(|it| Nodes(&it.program.nodes));
                return nodes.is_some_and(|it| self.is_unordered(it, it.root(), depth + 1));
            }
            Node::Loop(it @ Loop { kind: LoopKind::List, .. }) if may_walk_a_map(nodes, it) => {
                return true;
            }
            Node::Loop(it) => it.kind == LoopKind::List,
            Node::Binary { operator, .. } => *operator == Operator::Add,
            Node::Call(_, call) => matches!(call.name, "dyn" | "optional.of" | "value"),
            Node::Conditional(_) | Node::OptionalOr { .. } | Node::OptionalMap { .. } => true,
            Node::List(_) | Node::Map(_) => true,
            _ => false,
        };
        passes_on && nodes.children(node).iter().any(|it| self.is_unordered(nodes, it, depth + 1))
    }
}

/// Whether a node makes a list by going through a map, itself or in a part.
pub(crate) fn lists_a_map(nodes: Nodes<'_>, node: &Node) -> bool {
    matches!(node, Node::Loop(it @ Loop { kind: LoopKind::List, .. }) if may_walk_a_map(nodes, it))
        || nodes.children(node).into_iter().any(|child| lists_a_map(nodes, child))
}

/// A key has no fields, so a loop that selects one from its only variable is over a list.
fn may_walk_a_map(nodes: Nodes<'_>, it: &Loop) -> bool {
    let [range, body] = nodes.operands(it.operands);
    match range {
        Node::Constant(_, constant) => return constant.value().as_list().is_none(),
        Node::List(_) => return false,
        Node::Call(_, call) if matches!(call.name, "findAll" | "split") => return false,
        _ => {}
    }
    let mut pending: Vec<&Node> =
        it.filter.iter().map(|it| nodes.operand(*it)).chain([body]).collect();
    while let Some(node) = pending.pop() {
        let children = nodes.children(node);
        if matches!(node, Node::Select(_) | Node::Has(..))
            && matches!(children.first(), Some(Node::Local(slot)) if *slot == it.slot)
        {
            return false;
        }
        pending.extend(children);
    }
    true
}
