//! Folds `params` into a program that was compiled before they were known.

use std::sync::{Arc, OnceLock};

use doorward_json::Document;

use super::fold::{Dependency, Folding};
use super::shortcuts;
use crate::layout::{Layout, Nodes, Operands, Series};
use crate::node::{Loop, Node};
use crate::{Global, Program, Variable};

impl Program {
    /// A quicker program that gives the same results while `params` is this. It is not for mutations.
    ///
    /// `variables` are those that it was compiled with, themselves specialized.
    #[must_use]
    pub fn specialized(&self, params: &Arc<Document>, variables: &[Variable]) -> Self {
        if !self.reads(Global::Params) {
            return self.clone();
        }
        let (old, slots) = (Nodes(&self.nodes), self.slots);
        let (layout, folding) = (Layout::default(), Folding::new(false));
        let mut copier = Copier { old, slots, params, variables, layout, folding };
        let root = copier.node(old.root());
        Self {
            nodes: copier.layout.finish(root).into(),
            slots,
            info: Arc::clone(&self.info),
            identity: OnceLock::new(),
        }
    }
}

/// Copies a program, folding as the compiler does.
struct Copier<'p> {
    old: Nodes<'p>,
    slots: usize,
    params: &'p Arc<Document>,
    variables: &'p [Variable],
    layout: Layout,
    folding: Folding,
}

impl Copier<'_> {
    fn node(&mut self, old: &Node) -> Node {
        let own_locals = match *old {
            Node::Constant(..) | Node::Field { .. } => return old.clone(),
            Node::Loop(Loop { slot, .. })
            | Node::Bind { slot, .. }
            | Node::Follow { slot, .. }
            | Node::OptionalMap { slot, .. } => slot,
            _ => self.slots,
        };
        let start = self.folding.enter(&self.layout);
        let mut new = self.rebuild(old);
        self.folding.leave(start, &mut self.layout, &mut new, own_locals..self.slots);
        new
    }

    fn rebuild(&mut self, old: &Node) -> Node {
        let mut new = old.clone();
        match &mut new {
            Node::Constant(..) | Node::Field { .. } => {}
            Node::Global(Global::Params) => return shortcuts::params(self.params),
            Node::Global(_) | Node::Authorizer { .. } => self.folding.reads(Dependency::Host),
            Node::Local(slot) => self.folding.reads(Dependency::Local(*slot)),
            Node::Variable(index) => match self.variables.get(*index) {
                Some(variable) => return self.folding.variable(*index, &variable.program),
                None => self.folding.reads(Dependency::Host),
            },
            Node::Select(series) | Node::Call(series, _) => self.series(series),
            Node::Lookup { args, .. } => {
                self.folding.reads(Dependency::Host);
                self.series(args);
            }
            Node::Has(operand, _) | Node::Not(operand) => self.operands(operand),
            Node::Index { operands, .. }
            | Node::Binary { operands, .. }
            | Node::Bind { operands, .. }
            | Node::Follow { operands, .. }
            | Node::OptionalOr { operands, .. }
            | Node::OptionalMap { operands, .. } => self.operands(operands),
            Node::Logic { terms, decided_by } => {
                let terms = self.copies(*terms);
                return shortcuts::logic(&mut self.layout, terms, *decided_by);
            }
            Node::Conditional(operands) => {
                let operands = self.old.operands(*operands).each_ref().map(|old| self.node(old));
                return shortcuts::conditional(&mut self.layout, operands);
            }
            Node::List(elements) => {
                elements.iter_mut().for_each(|it| it.value = self.node(&it.value))
            }
            Node::Map(literal) => {
                for (key, element) in &mut literal.entries {
                    *key = self.node(key);
                    element.value = self.node(&element.value);
                }
            }
            Node::Loop(Loop { kind, operands, filter, .. }) => {
                let [range, body] = self.old.operands(*operands);
                let range = self.node(range);
                if let Some(result) = shortcuts::empty_loop(*kind, &range) {
                    return result;
                }
                filter.iter_mut().for_each(|filter| self.operands(filter));
                let body = self.node(body);
                *operands = self.layout.operands([range, body]);
            }
        }
        new
    }

    fn operands<const N: usize>(&mut self, operands: &mut Operands<N>) {
        let copies = self.old.operands(*operands).each_ref().map(|old| self.node(old));
        *operands = self.layout.operands(copies);
    }

    fn series(&mut self, series: &mut Series) {
        let copies = self.copies(*series);
        *series = self.layout.series(copies);
    }

    fn copies(&mut self, series: Series) -> Vec<Node> {
        self.old.series(series).iter().map(|old| self.node(old)).collect()
    }
}
