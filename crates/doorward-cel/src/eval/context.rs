//! What every step of an evaluation shares: the arena, the host, and the cost counters.

use std::fmt;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use crate::error::Outcome;
use crate::{Error, Host, Value};

/// The most that one expression may cost, in Kubernetes' units.
pub const EXPRESSION_COST_LIMIT: u64 = 1_000_000;

/// The size in bytes past which an evaluation may not grow its arena.
const ARENA_LIMIT: usize = 256 << 20;

/// Kubernetes charges next to nothing for some long operations, such as comparing nested values.
/// Those count as work, and an evaluator may do this much of it for each unit of its budget.
const WORK_PER_UNIT: u64 = 20;

/// How much cost or work passes between two polls of the host.
const POLL_INTERVAL: u64 = 1_000;

pub(crate) struct Context<'a, 'h> {
    pub arena: &'a Bump,
    pub host: &'h dyn Host<'a>,
    /// The cost so far, over all expressions.
    pub cost: u64,
    /// The value of `cost` past which the current expression is too costly.
    pub limit: u64,
    budget: u64,
    pub(super) work: u64,
    /// The values of `cost` and `work` past which `check` must run.
    cost_checkpoint: u64,
    work_checkpoint: u64,
}

impl<'a, 'h> Context<'a, 'h> {
    pub fn new(arena: &'a Bump, host: &'h dyn Host<'a>, budget: u64) -> Self {
        Self {
            arena,
            host,
            cost: 0,
            limit: EXPRESSION_COST_LIMIT,
            budget,
            work: 0,
            cost_checkpoint: POLL_INTERVAL.min(budget),
            work_checkpoint: POLL_INTERVAL,
        }
    }

    pub fn set_limit(&mut self, limit: u64) {
        self.limit = limit;
        self.cost_checkpoint = self.cost_checkpoint.min(limit);
    }

    /// Adds a small, fixed cost, which the next `charge` checks.
    #[inline]
    pub fn add_cost(&mut self, cost: u64) {
        self.cost = self.cost.wrapping_add(cost);
    }

    #[inline]
    pub fn charge(&mut self, cost: u64) -> Outcome<'a, ()> {
        self.cost = self.cost.saturating_add(cost);
        if self.cost > self.cost_checkpoint { self.check() } else { Ok(()) }
    }

    /// Counts steps that take time but that Kubernetes does not charge for.
    #[inline]
    pub fn work(&mut self, steps: usize) -> Outcome<'a, ()> {
        self.work = self.work.saturating_add(steps as u64);
        if self.work > self.work_checkpoint { self.check() } else { Ok(()) }
    }

    /// Counts the work of reading or copying this many bytes.
    #[inline]
    pub fn scan(&mut self, bytes: usize) -> Outcome<'a, ()> {
        self.work(bytes / 64)
    }

    #[cold]
    fn check(&mut self) -> Outcome<'a, ()> {
        if self.cost > self.limit || self.work > self.budget.saturating_mul(WORK_PER_UNIT) {
            return Err(Error::CostLimit);
        }
        if self.cost > self.budget {
            return Err(Error::BudgetExhausted);
        }
        if self.host.interrupted(self.cost) {
            return Err(Error::Interrupted);
        }
        self.cost_checkpoint =
            self.cost.saturating_add(POLL_INTERVAL).min(self.limit).min(self.budget);
        self.work_checkpoint = self.work.saturating_add(POLL_INTERVAL);
        Ok(())
    }

    /// Fails if the arena could not take this many more bytes.
    #[inline]
    pub fn check_memory(&self, bytes: usize) -> Outcome<'a, ()> {
        if self.arena.allocated_bytes().saturating_add(bytes) > ARENA_LIMIT {
            return Err(Error::text(&"the expression needs more than 256 MiB of memory"));
        }
        Ok(())
    }

    /// Checks the memory limit and counts the work, before this many bytes go in the arena.
    #[inline]
    pub fn reserve(&mut self, bytes: usize) -> Outcome<'a, ()> {
        self.check_memory(bytes)?;
        self.scan(bytes)
    }

    /// An empty vector in the arena, with room for `capacity` items.
    #[inline]
    pub fn vec<T>(&mut self, capacity: usize) -> Outcome<'a, ArenaVec<'a, T>> {
        self.reserve(capacity.saturating_mul(size_of::<T>()))?;
        Ok(ArenaVec::with_capacity_in(capacity, self.arena))
    }

    /// Appends to a vector whose final length is not known.
    #[inline]
    pub fn push<T>(&mut self, items: &mut ArenaVec<'a, T>, item: T) -> Outcome<'a, ()> {
        if items.len() == items.capacity() {
            self.reserve(2 * items.len() * size_of::<T>())?;
        }
        items.push(item);
        Ok(())
    }

    pub fn list(&mut self, values: impl IntoIterator<Item = Value<'a>>) -> Outcome<'a> {
        let values = values.into_iter();
        let mut list = self.vec(values.size_hint().0)?;
        for value in values {
            self.push(&mut list, value)?;
        }
        Ok(Value::List(list.into_bump_slice()))
    }

    pub fn copy_str(&mut self, text: &str) -> Outcome<'a, &'a str> {
        self.reserve(text.len())?;
        Ok(self.arena.alloc_str(text))
    }

    pub fn string(&mut self, text: &str) -> Outcome<'a> {
        self.copy_str(text).map(Value::String)
    }

    /// The pieces joined, with one allocation.
    pub fn concat<'p>(&mut self, pieces: impl Iterator<Item = &'p str> + Clone) -> Outcome<'a> {
        let length = pieces.clone().map(str::len).fold(0, usize::saturating_add);
        self.reserve(length)?;
        let mut text = bumpalo::collections::String::with_capacity_in(length, self.arena);
        pieces.for_each(|piece| text.push_str(piece));
        Ok(Value::String(text.into_bump_str()))
    }

    pub fn optional(&self, value: Option<Value<'a>>) -> Value<'a> {
        Value::optional(self.arena, value)
    }

    /// An error whose `message` may quote values. `summary` is shown where they are confidential.
    #[cold]
    pub fn error(&mut self, summary: &'static str, message: impl fmt::Display) -> Error<'a> {
        self.allocate_error(|arena| Error::runtime(arena, summary, message))
    }

    /// Errors take memory too, and a loop can make millions.
    #[cold]
    pub fn allocate_error(&mut self, make: impl FnOnce(&'a Bump) -> Error<'a>) -> Error<'a> {
        self.reserve(0).err().unwrap_or_else(|| make(self.arena))
    }
}

/// What Kubernetes charges for passing over this many characters or elements.
#[inline]
pub(crate) fn traversal(size: usize) -> u64 {
    size.div_ceil(10) as u64
}
