//! The flat array that holds a program's nodes.
//!
//! All the nodes of a program lie in one slice, each after its operands. A review reads most nodes
//! once and finds them gone from the processor's cache, so it pays to load them together.

use std::hint::black_box;
use std::mem::discriminant;

use crate::node::{Constant, Node};

const NULL: Node = Node::Constant(0, Constant::Null);

/// A long program seldom runs whole.
const PREFETCHED_LINES: usize = 64;

/// `N` nodes side by side.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operands<const N: usize>(u32);

/// Any number of nodes side by side.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Series {
    start: u32,
    end: u32,
}

/// A program's nodes, for reading.
#[derive(Clone, Copy, Default)]
pub(crate) struct Nodes<'a>(pub &'a [Node]);

impl<'a> Nodes<'a> {
    #[inline]
    pub fn root(self) -> &'a Node {
        self.0.last().unwrap_or(const { &NULL })
    }

    /// Loads the nodes all at once, where a walk would wait for each in turn.
    #[inline]
    pub fn prefetch(self) {
        for [_, node] in self.0.as_rchunks().1.iter().rev().take(PREFETCHED_LINES) {
            black_box(discriminant(node));
        }
    }

    #[inline]
    pub fn operands<const N: usize>(self, Operands(start): Operands<N>) -> &'a [Node; N] {
        let rest = self.0.get(start as usize..);
        rest.and_then(<[Node]>::first_chunk).unwrap_or(const { &[NULL; N] })
    }

    #[inline]
    pub fn operand(self, operand: Operands<1>) -> &'a Node {
        let [node] = self.operands(operand);
        node
    }

    #[inline]
    pub fn series(self, Series { start, end }: Series) -> &'a [Node] {
        self.0.get(start as usize..end as usize).unwrap_or_default()
    }

    /// The nodes whose values a node uses.
    pub fn children<'n>(self, node: &'n Node) -> Vec<&'n Node>
    where
        'a: 'n,
    {
        match node {
            Node::Constant(..)
            | Node::Local(_)
            | Node::Global(_)
            | Node::Variable(_)
            | Node::Field { .. }
            | Node::Authorizer { .. } => Vec::new(),
            Node::Select(series)
            | Node::Call(series, _)
            | Node::Logic { terms: series, .. }
            | Node::Lookup { args: series, .. } => self.series(*series).iter().collect(),
            Node::Has(operand, _) | Node::Not(operand) => vec![self.operand(*operand)],
            Node::Index { operands, .. }
            | Node::Binary { operands, .. }
            | Node::Bind { operands, .. }
            | Node::Follow { operands, .. }
            | Node::OptionalOr { operands, .. }
            | Node::OptionalMap { operands, .. } => self.operands(*operands).iter().collect(),
            Node::Conditional(operands) => self.operands(*operands).iter().collect(),
            Node::List(elements) => elements.iter().map(|element| &element.value).collect(),
            Node::Map(literal) => {
                literal.entries.iter().flat_map(|(key, element)| [key, &element.value]).collect()
            }
            Node::Loop(it) => {
                let filter = it.filter.map(|filter| self.operand(filter));
                self.operands(it.operands).iter().chain(filter).collect()
            }
        }
    }
}

/// A program's nodes, while it is compiled.
#[derive(Default)]
pub(crate) struct Layout(Vec<Node>);

/// A layout's end at some moment.
#[derive(Clone, Copy)]
pub(crate) struct Mark(usize);

impl Layout {
    pub fn nodes(&self) -> Nodes<'_> {
        Nodes(&self.0)
    }

    pub fn operands<const N: usize>(&mut self, nodes: [Node; N]) -> Operands<N> {
        Operands(self.series(nodes).start)
    }

    /// The limit on an expression's length keeps every position within 32 bits.
    pub fn series(&mut self, nodes: impl IntoIterator<Item = Node>) -> Series {
        let start = self.0.len() as u32;
        self.0.extend(nodes);
        Series { start, end: self.0.len() as u32 }
    }

    /// Removes the series that was added last, to extend it.
    pub fn pop_series(&mut self, series: Series) -> Vec<Node> {
        debug_assert_eq!(series.end as usize, self.0.len());
        self.0.split_off(self.0.len().min(series.start as usize))
    }

    pub fn mark(&self) -> Mark {
        Mark(self.0.len())
    }

    /// Drops what was placed since `mark`.
    pub fn roll_back(&mut self, mark: Mark) {
        self.0.truncate(mark.0);
    }

    pub fn finish(mut self, root: Node) -> Vec<Node> {
        self.0.push(root);
        self.0
    }
}
