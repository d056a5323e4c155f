//! The fields that an expression's result can depend on.

use std::collections::BTreeSet;

use crate::layout::Nodes;
use crate::node::{Constant, Node, Operator};
use crate::{Global, Program, Variable};

/// How many variables a path is followed through. Past that, the variable counts as read whole.
const MAX_ALIASES: usize = 8;

/// One part of a global that an expression reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldRead {
    /// Where the path begins.
    pub global: Global,
    /// The keys that lead to the part.
    pub path: Vec<String>,
    /// Whether it only asks if the part is there.
    pub is_presence_test: bool,
}

impl FieldRead {
    /// Whether a change of the value at `path`, whose parents stay, can change what is read.
    pub fn sees(&self, path: &[impl AsRef<str>]) -> bool {
        self.path.iter().zip(path).all(|(ours, theirs)| ours == theirs.as_ref())
            && !(self.is_presence_test && self.path.len() < path.len())
    }
}

impl Program {
    /// All that it may read, itself or through `variables`, which are those that it was compiled with.
    pub fn field_reads(&self, variables: &[Variable]) -> Vec<FieldRead> {
        let (mut reads, mut visited) = (Vec::new(), BTreeSet::new());
        let nodes = Nodes(&self.nodes);
        let mut pending = vec![(nodes, nodes.root())];
        while let Some((nodes, node)) = pending.pop() {
            if let Some(read) = read(nodes, node, variables) {
                reads.push(read);
            } else if let Node::Variable(index) = *node {
                let variable = variables.get(index).filter(|_| visited.insert(index));
                pending
                    .extend(variable.map(|it| Nodes(&it.program.nodes)).map(|it| (it, it.root())));
            } else {
                pending.extend(nodes.children(node).into_iter().map(|child| (nodes, child)));
            }
        }
        reads
    }
}

/// What a node reads, if it does nothing but follow a constant path.
fn read(nodes: Nodes<'_>, node: &Node, variables: &[Variable]) -> Option<FieldRead> {
    let path = |node| path(nodes, node, variables, MAX_ALIASES);
    let tested = match node {
        Node::Has(operand, key) => extended(path(nodes.operand(*operand))?, key),
        Node::Binary { operator: Operator::Equal | Operator::NotEqual, operands, .. } => {
            let [operand, Node::Constant(_, Constant::Null)] = nodes.operands(*operands) else {
                return None;
            };
            path(operand)?
        }
        Node::Binary { operator: Operator::In, operands, .. } => {
            let [Node::Constant(_, Constant::String(key)), map] = nodes.operands(*operands) else {
                return None;
            };
            // Anything else may be a list, all of which is searched.
            let is_map = |map: &FieldRead| matches!(&map.path[..], [a, b] if a == "metadata" && (b == "labels" || b == "annotations"));
            extended(path(map).filter(is_map)?, key)
        }
        _ => return path(node),
    };
    Some(FieldRead { is_presence_test: true, ..tested })
}

fn path(
    nodes: Nodes<'_>,
    node: &Node,
    variables: &[Variable],
    aliases: usize,
) -> Option<FieldRead> {
    let inner = |node| path(nodes, node, variables, aliases);
    match node {
        &Node::Global(global) => Some(FieldRead { global, path: vec![], is_presence_test: false }),
        Node::Variable(index) => {
            let nodes = Nodes(&variables.get(*index)?.program.nodes);
            path(nodes, nodes.root(), variables, aliases.checked_sub(1)?)
        }
        Node::Select(series) => {
            let (operand, steps) = nodes.series(*series).split_first()?;
            steps.iter().try_fold(inner(operand)?, |read, step| match step {
                Node::Field { name, .. } => Some(extended(read, name)),
                _ => None,
            })
        }
        Node::Index { operands, .. } => match nodes.operands(*operands) {
            [map, Node::Constant(_, Constant::String(key))] => Some(extended(inner(map)?, key)),
            _ => None,
        },
        Node::OptionalOr { operands, .. } => match nodes.operands(*operands) {
            [optional, Node::Constant(_, it)] if it.value().size() == Some(0) => inner(optional),
            _ => None,
        },
        Node::Call(args, call) if call.name == "dyn" => inner(nodes.series(*args).first()?),
        _ => None,
    }
}

fn extended(mut read: FieldRead, key: &str) -> FieldRead {
    read.path.push(key.to_owned());
    read
}
