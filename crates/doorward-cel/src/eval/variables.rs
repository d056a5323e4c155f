//! A policy's variables, each of which is evaluated when it is first read.

use super::shared::{SharedVariables, Slots, Spent, UNSHARED};
use super::{Evaluator, stack_position};
use crate::error::Outcome;
use crate::identity::Identity;
use crate::{Error, Variable};

/// How much stack may be in use when a variable's evaluation starts. One expression's own depth
/// is bounded by the compiler, but a chain of variables can be as long as the policy.
const STACK_FOR_VARIABLES: usize = 512 << 10;

pub(super) struct Variables<'a, 'h> {
    all: &'a [Variable],
    /// The results so far, each with the shared values that it stands on. Empty until one is read.
    results: &'a mut [Option<(Outcome<'a>, Slots)>],
    shared: Option<&'h SharedVariables<'a>>,
    /// The shared values whose cost this evaluator has been charged.
    paid: Slots,
    /// Those that the variable which is being evaluated has read.
    read: Slots,
    /// What first reads have cost while it was.
    nested: Spent,
}

impl<'a> Variables<'a, '_> {
    pub(super) fn new(all: &'a [Variable]) -> Self {
        Self { all, results: &mut [], shared: None, paid: 0, read: 0, nested: Spent::default() }
    }

    /// Reads a variable, if it has been evaluated.
    #[inline]
    pub(super) fn evaluated(&mut self, index: usize) -> Option<&Outcome<'a>> {
        let (result, slots) = self.results.get(index)?.as_ref()?;
        self.read |= slots;
        Some(result)
    }
}

impl<'a, 'h> Evaluator<'a, 'h> {
    /// Takes the values of variables from `shared` where it can, and leaves its own there.
    pub fn share(&mut self, shared: Option<&'h SharedVariables<'a>>) {
        self.variables.shared = shared;
    }

    #[inline]
    pub(super) fn variable(&mut self, index: usize) -> Outcome<'a> {
        self.cx.add_cost(2);
        match self.variables.evaluated(index) {
            Some(result) => *result,
            None => self.first_read(index),
        }
    }

    #[inline(never)]
    fn first_read(&mut self, index: usize) -> Outcome<'a> {
        let Variables { all, shared, paid, read, nested, .. } = self.variables;
        let variable = all.get(index).ok_or(Error::text(&"no such variable"))?;
        if stack_position().abs_diff(self.stack_start) > STACK_FOR_VARIABLES {
            self.variables.read |= UNSHARED;
            return Err(Error::text(&"variables depend on each other too deeply"));
        }
        if self.variables.results.is_empty() {
            self.variables.results = self.cx.arena.alloc_slice_fill_copy(all.len(), None);
        }
        let start = self.spent();
        let shared = shared.and_then(|shared| Some((shared, Identity::of(all, index)?)));
        let (result, slots) = match shared.and_then(|(it, identity)| it.get(identity, paid)) {
            Some((value, slots, Spent { cost, work })) => {
                // It counts against the budget, but not against the expression that reads it.
                self.cx.limit = self.cx.limit.saturating_add(cost);
                self.cx.work = self.cx.work.saturating_add(work);
                (self.cx.charge(cost).map(|()| value), slots)
            }
            None => {
                (self.variables.read, self.variables.nested) = (0, Spent::default());
                let result = self.evaluate(variable);
                let own = self.spent().minus(start).minus(self.variables.nested);
                let slots = match (shared, result) {
                    (Some((it, identity)), Ok(value)) => {
                        it.insert(identity, value, own, self.variables.read)
                    }
                    _ => UNSHARED,
                };
                (result, slots)
            }
        };
        self.variables.paid |= slots;
        self.variables.read = read | slots;
        self.variables.nested = nested.plus(self.spent().minus(start));
        if let Some(kept) = self.variables.results.get_mut(index) {
            *kept = Some((result, slots));
        }
        result
    }

    fn spent(&self) -> Spent {
        Spent { cost: self.cx.cost, work: self.cx.work }
    }

    #[inline]
    fn evaluate(&mut self, variable: &'a Variable) -> Outcome<'a> {
        match self.run_program(&variable.program) {
            Err(Error::Runtime(error)) => {
                Err(self.cx.allocate_error(|arena| Error::in_variable(arena, variable, error)))
            }
            result => result,
        }
    }
}
