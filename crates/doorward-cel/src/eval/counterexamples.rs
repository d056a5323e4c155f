//! Counts in how many places an expression is false, where evaluation stops at the first.

use super::{EXPRESSION_COST_LIMIT, Evaluator, stack_position};
use crate::error::Outcome;
use crate::layout::Nodes;
use crate::node::{Loop, LoopKind, Node};
use crate::{Error, Program, Value};

impl<'a> Evaluator<'a, '_> {
    /// How many terms of an `&&`, items of an `all` and so on keep `program` from being true. A part that
    /// ends in a runtime error is one of them.
    pub fn counterexamples(&mut self, program: &'a Program) -> Result<u64, Error<'a>> {
        self.locals = self.cx.arena.alloc_slice_fill_copy(program.slots, Ok(Value::Null));
        (self.nodes, self.stack_start) = (Nodes(&program.nodes), stack_position());
        self.cx.set_limit(self.cx.cost.saturating_add(EXPRESSION_COST_LIMIT));
        self.count(self.nodes.root(), true)
    }

    fn count(&mut self, node: &'a Node, wanted: bool) -> Outcome<'a, u64> {
        let of_each = if wanted { LoopKind::All } else { LoopKind::Exists };
        let counted = match node {
            Node::Not(operand) => self.count(self.nodes.operand(*operand), !wanted),
            Node::Logic { terms, decided_by } => {
                self.count_terms(self.nodes.series(*terms), wanted, *decided_by == wanted)
            }
            Node::Conditional(operands) => {
                let [condition, then, otherwise] = self.nodes.operands(*operands);
                self.test(condition)
                    .and_then(|it| self.count(if it { then } else { otherwise }, wanted))
            }
            Node::Bind { slot, operands } => {
                let [value, body] = self.nodes.operands(*operands);
                let value = self.value(value);
                self.set_local(*slot, value);
                self.count(body, wanted)
            }
            Node::Loop(spec) if spec.kind == of_each => self.count_items(spec, wanted),
            _ => self.test(node).map(|value| u64::from(value != wanted)),
        };
        counted.or_else(|error| if matches!(error, Error::Runtime(_)) { Ok(1) } else { Err(error) })
    }

    fn count_terms(
        &mut self,
        terms: &'a [Node],
        wanted: bool,
        one_is_enough: bool,
    ) -> Outcome<'a, u64> {
        let mut total = 0;
        for term in terms {
            match self.count(term, wanted)? {
                0 if one_is_enough => return Ok(0),
                count if one_is_enough => total = count.max(total),
                count => total += count,
            }
        }
        Ok(total)
    }

    fn count_items(&mut self, spec: &'a Loop, wanted: bool) -> Outcome<'a, u64> {
        let (items, mut total) = (self.items(spec)?.1, 0);
        for index in 0..items.len() {
            self.cx.add_cost(3);
            self.enter(spec, items, index)?;
            total += self.count(self.body(spec), wanted)?;
        }
        Ok(total)
    }
}
