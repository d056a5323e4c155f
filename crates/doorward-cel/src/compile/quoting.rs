//! Which expressions kube-apiserver's own evaluator can fail on with an error that quotes a value.
//!
//! Doorward cannot redact that error, so such an expression must not be evaluated on a Secret there.

use crate::layout::Nodes;
use crate::node::{LoopKind, Node};

/// The functions whose errors in cel-go name types at most. Any other is taken to quote.
const NON_QUOTING_FUNCTIONS: &[&str] = &[
    "-_",
    "allowed",
    "bool",
    "bytes",
    "check",
    "contains",
    "double",
    "dyn",
    "endsWith",
    "first",
    "group",
    "hasValue",
    "int",
    "isCIDR",
    "isIP",
    "isQuantity",
    "isURL",
    "jsonpatch.escapeKey",
    "last",
    "lowerAscii",
    "name",
    "namespace",
    "optional.none",
    "optional.of",
    "optional.ofNonZeroValue",
    "path",
    "replace",
    "resource",
    "sets.contains",
    "sets.equivalent",
    "sets.intersects",
    "size",
    "split",
    "startsWith",
    "string",
    "subresource",
    "trim",
    "type",
    "uint",
    "upperAscii",
    "value",
];

/// Whether this node's own error may quote a value. A literal holds its members, so they count.
pub(super) fn may_quote(nodes: Nodes<'_>, node: &Node) -> bool {
    match node {
        // A search can only fail on its pattern, so not if that is a constant.
        Node::Call(_, call) => call.regex.is_none() && !NON_QUOTING_FUNCTIONS.contains(&call.name),
        Node::Index { operands, .. } => {
            !matches!(nodes.operands(*operands), [_, Node::Constant(..)])
        }
        Node::Loop(comprehension) => comprehension.kind == LoopKind::Entries,
        Node::List(elements) => {
            elements.iter().any(|it| it.optional || may_quote(nodes, &it.value))
        }
        Node::Map(literal) => literal.entries.iter().any(|(key, element)| {
            element.optional || may_quote(nodes, key) || may_quote(nodes, &element.value)
        }),
        Node::Constant(..)
        | Node::Local(_)
        | Node::Global(_)
        | Node::Variable(_)
        | Node::Select(_)
        | Node::Field { .. }
        | Node::Has(..)
        | Node::Not(_)
        | Node::Logic { .. }
        | Node::Conditional(_)
        | Node::Binary { .. }
        | Node::Bind { .. }
        | Node::Follow { .. }
        | Node::OptionalOr { .. }
        | Node::OptionalMap { .. }
        | Node::Lookup { .. }
        | Node::Authorizer { .. } => false,
    }
}
