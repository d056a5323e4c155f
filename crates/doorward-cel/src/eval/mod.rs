//! The evaluator: a walk over a program's tree.
//!
//! The hot paths look at a fresh result by reference. A callee writes it word by word, and moving it
//! at once, in wider loads, stalls the processor.

mod access;
mod calls;
mod context;
mod counterexamples;
mod literals;
mod loops;
mod operators;
mod shared;
mod variables;

use bumpalo::Bump;
pub use context::EXPRESSION_COST_LIMIT;
pub(crate) use context::{Context, traversal};
pub(crate) use operators::arithmetic;
pub use shared::SharedVariables;

use self::variables::Variables;

use crate::error::{NO_OVERLOAD, Outcome};
use crate::layout::{Nodes, Operands, Series};
use crate::library::authorizer;
use crate::node::{Constant, Node};
use crate::{Error, Host, Program, Value, Variable};

/// Evaluates the expressions of one policy for one request.
pub struct Evaluator<'a, 'h> {
    cx: Context<'a, 'h>,
    variables: Variables<'a, 'h>,
    /// The current program.
    nodes: Nodes<'a>,
    /// Its loop variables and bindings.
    locals: &'a mut [Outcome<'a>],
    stack_start: usize,
}

impl<'a, 'h> Evaluator<'a, 'h> {
    /// Allocates nothing. `budget` is the most that all its evaluations together may cost.
    pub fn new(
        arena: &'a Bump,
        host: &'h dyn Host<'a>,
        variables: &'a [Variable],
        budget: u64,
    ) -> Self {
        let cx = Context::new(arena, host, budget);
        Self {
            cx,
            variables: Variables::new(variables),
            nodes: Nodes::default(),
            locals: &mut [],
            stack_start: 0,
        }
    }

    /// Evaluates a program that was compiled with this evaluator's variables, or a prefix of them.
    pub fn eval(&mut self, program: &'a Program) -> Result<Value<'a>, Error<'a>> {
        self.stack_start = stack_position();
        self.run_program(program)
    }

    /// Evaluates a program whose first local names have these values.
    pub(crate) fn eval_within(
        &mut self,
        program: &'a Program,
        locals: &[Value<'a>],
    ) -> Outcome<'a> {
        let local = |slot| Ok(locals.get(slot).copied().unwrap_or(Value::Null));
        self.locals = self.cx.arena.alloc_slice_fill_with(program.slots, local);
        self.stack_start = stack_position();
        let nodes = Nodes(&program.nodes);
        self.run(nodes, nodes.root(), 0)
    }

    /// What the evaluations so far have cost, in Kubernetes' units.
    pub fn cost(&self) -> u64 {
        self.cx.cost
    }

    #[inline(always)]
    fn run_program(&mut self, program: &'a Program) -> Outcome<'a> {
        let nodes = Nodes(&program.nodes);
        nodes.prefetch();
        self.run(nodes, nodes.root(), program.slots)
    }

    /// Evaluates a tree with locals and a cost limit of its own.
    #[inline(always)]
    pub(crate) fn run(&mut self, nodes: Nodes<'a>, root: &'a Node, slots: usize) -> Outcome<'a> {
        let (start, outer_limit) = (self.cx.cost, self.cx.limit);
        self.cx.set_limit(start.saturating_add(EXPRESSION_COST_LIMIT));
        let outer_locals = (slots > 0).then(|| {
            let locals = self.cx.arena.alloc_slice_fill_copy(slots, Ok(Value::Null));
            std::mem::replace(&mut self.locals, locals)
        });
        let outer_nodes = std::mem::replace(&mut self.nodes, nodes);
        let mut result = self.value(root);
        self.nodes = outer_nodes;
        if let Err(error) = self.cx.charge(0) {
            result = Err(error);
        }
        if let Some(locals) = outer_locals {
            self.locals = locals;
        }
        // A variable's cost counts against the budget, but not against the expression reading it.
        self.cx.set_limit(outer_limit.saturating_add(self.cx.cost.saturating_sub(start)));
        result
    }

    /// Evaluates a node. Names and fields are most of a tree, so they are told apart here.
    #[inline]
    fn value(&mut self, node: &'a Node) -> Outcome<'a> {
        match node {
            Node::Local(slot) => {
                self.cx.add_cost(1);
                self.locals.get(*slot).copied().unwrap_or(Ok(Value::Null))
            }
            Node::Variable(index) => self.variable(*index),
            Node::Select(path) => self.select(*path),
            Node::Constant(cost, constant) => self.constant(constant, *cost),
            Node::Binary { operator, operands, cost } => self.binary(*operator, *operands, *cost),
            _ => self.branch(node),
        }
    }

    // Each arm is one call, which keeps this frame, the one that recursion repeats, small.
    #[inline(never)]
    fn branch(&mut self, node: &'a Node) -> Outcome<'a> {
        match node {
            Node::Local(_)
            | Node::Variable(_)
            | Node::Select(..)
            | Node::Constant(..)
            | Node::Binary { .. } => self.value(node),
            Node::Field { .. } => Err(NO_OVERLOAD),
            Node::Global(global) => {
                self.cx.add_cost(1);
                self.cx.host.global(*global)
            }
            Node::Index { operands, optional } => self.index(*operands, *optional),
            Node::Has(..) | Node::Not(_) | Node::Logic { .. } => self.bool_value(node),
            Node::Conditional(operands) => self.conditional(*operands),
            Node::Call(args, call) => self.call(call, *args),
            Node::List(elements) => self.list(elements),
            Node::Map(literal) => self.map(literal),
            Node::Loop(comprehension) => self.comprehension(comprehension),
            Node::Bind { slot, operands } => self.bind(*slot, *operands),
            Node::Follow { slot, operands } => self.follow(*slot, *operands),
            Node::OptionalOr { operands, unwrap } => self.optional_or(*operands, *unwrap),
            Node::OptionalMap { slot, operands, wrap } => {
                self.optional_map(*slot, *operands, *wrap)
            }
            Node::Lookup { lookup, method, args } => self.lookup(*lookup as usize, *method, *args),
            Node::Authorizer { request_resource } => self.authorizer(*request_resource),
        }
    }

    #[inline(never)]
    fn constant(&mut self, constant: &'a Constant, cost: u32) -> Outcome<'a> {
        self.cx.add_cost(cost.into());
        Ok(constant.value())
    }

    #[inline(never)]
    fn bool_value(&mut self, node: &'a Node) -> Outcome<'a> {
        self.test(node).map(Value::Bool)
    }

    #[inline(never)]
    fn authorizer(&mut self, request_resource: bool) -> Outcome<'a> {
        self.cx.add_cost(1);
        Ok(authorizer::root(self.cx.arena, request_resource))
    }

    /// Evaluates a node that must yield a bool.
    #[inline]
    fn test(&mut self, node: &'a Node) -> Outcome<'a, bool> {
        match node {
            Node::Has(operand, field) => self.has(*operand, field),
            Node::Not(operand) => self.not(*operand),
            Node::Logic { terms, decided_by } => self.logic(*terms, *decided_by),
            _ => match &self.value(node) {
                Ok(Value::Bool(value)) => Ok(*value),
                other => Err(other.err().unwrap_or(NO_OVERLOAD)),
            },
        }
    }

    #[inline(never)]
    fn not(&mut self, operand: Operands<1>) -> Outcome<'a, bool> {
        self.cx.add_cost(1);
        self.test(self.nodes.operand(operand)).map(|value| !value)
    }

    #[inline(never)]
    fn logic(&mut self, terms: Series, decided_by: bool) -> Outcome<'a, bool> {
        let mut pending = PendingError::default();
        for term in self.nodes.series(terms) {
            match self.test(term) {
                Ok(value) if value == decided_by => return Ok(value),
                Ok(_) => {}
                Err(error) => pending.record(error)?,
            }
        }
        pending.or(!decided_by)
    }

    #[inline(never)]
    fn conditional(&mut self, operands: Operands<3>) -> Outcome<'a> {
        let [condition, then, otherwise] = self.nodes.operands(operands);
        let chosen = if self.test(condition)? { then } else { otherwise };
        self.value(chosen)
    }

    /// After an unknown, evaluates the remaining operands too, so that the host is asked for every
    /// lookup in one round.
    #[cold]
    fn eval_rest(
        &mut self,
        error: Error<'a>,
        rest: impl IntoIterator<Item = &'a Node>,
    ) -> Error<'a> {
        if !matches!(error, Error::Unknown(_)) {
            return error;
        }
        let mut errors = rest.into_iter().filter_map(|node| self.value(node).err());
        errors.find(|error| error.is_fatal()).unwrap_or(error)
    }

    #[inline]
    fn set_local(&mut self, slot: usize, value: Outcome<'a>) {
        if let Some(local) = self.locals.get_mut(slot) {
            *local = value;
        }
    }

    #[inline(never)]
    fn bind(&mut self, slot: usize, operands: Operands<2>) -> Outcome<'a> {
        let [value, body] = self.nodes.operands(operands);
        match self.value(value) {
            Err(error) if error.is_fatal() => return Err(error),
            // An error matters only if the body reads the name.
            result => self.set_local(slot, result),
        }
        self.value(body)
    }
}

/// The error to return if no later operand of `&&`, `||`, `all` or `exists` decides.
#[derive(Default)]
struct PendingError<'a>(Option<Error<'a>>);

impl<'a> PendingError<'a> {
    /// Keeps the first unknown, or else the first error. A fatal error is returned.
    #[cold]
    fn record(&mut self, error: Error<'a>) -> Outcome<'a, ()> {
        match (self.0, error) {
            _ if error.is_fatal() => return Err(error),
            (None, _) | (Some(Error::Runtime(_)), Error::Unknown(_)) => self.0 = Some(error),
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn or<T>(self, value: T) -> Outcome<'a, T> {
        self.0.map_or(Ok(value), Err)
    }
}

#[inline]
fn stack_position() -> usize {
    let marker = 0_u8;
    (&raw const marker).addr()
}
