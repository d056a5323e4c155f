//! The values of the variables that several policies have in common, for one request.
//!
//! Each policy is still charged what it would have cost alone, so none can tell that the others ran.

use std::cell::RefCell;

use bumpalo::Bump;
use bumpalo::collections::Vec as ArenaVec;

use crate::Value;
use crate::identity::Identity;

/// A set of shared values, by their positions.
pub(super) type Slots = u64;

/// Stands in a set for any variable whose value is not shared.
pub(super) const UNSHARED: Slots = 1 << 63;

const BUCKETS: usize = 128;

/// What counts against an evaluator's limits.
#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    pub(super) cost: u64,
    pub(super) work: u64,
}

impl Spent {
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            cost: self.cost.saturating_add(other.cost),
            work: self.work.saturating_add(other.work),
        }
    }

    pub(super) fn minus(self, other: Self) -> Self {
        Self {
            cost: self.cost.saturating_sub(other.cost),
            work: self.work.saturating_sub(other.work),
        }
    }
}

/// What the evaluators of one request share. They must all see the same `object`, `oldObject` and `request`.
pub struct SharedVariables<'a>(RefCell<Table<'a>>);

struct Table<'a> {
    /// An open-addressed table of positions in `values`, plus one.
    buckets: [u8; BUCKETS],
    values: ArenaVec<'a, Shared<'a>>,
}

#[derive(Clone, Copy)]
struct Shared<'a> {
    identity: Identity,
    value: Value<'a>,
    /// What it cost, without the variables that it read.
    spent: Spent,
    /// Itself, and all that were read for it.
    slots: Slots,
}

impl<'a> SharedVariables<'a> {
    /// The evaluators must use this arena too.
    pub fn new(arena: &'a Bump) -> Self {
        Self(RefCell::new(Table { buckets: [0; BUCKETS], values: ArenaVec::new_in(arena) }))
    }

    /// A value, with its slots and what those cost that are not `paid` for.
    #[inline]
    pub(super) fn get(&self, identity: Identity, paid: Slots) -> Option<(Value<'a>, Slots, Spent)> {
        let table = self.0.borrow();
        let &Shared { value, slots, .. } = table.find(identity).ok()?;
        let (mut unpaid, mut spent) = (slots & !paid, Spent::default());
        while let Some(it) = table.values.get(unpaid.trailing_zeros() as usize) {
            (unpaid, spent) = (unpaid & (unpaid - 1), spent.plus(it.spent));
        }
        Some((value, slots, spent))
    }

    /// Adds a value for which the slots in `read` were read, and returns its own slots.
    #[inline]
    pub(super) fn insert(
        &self,
        identity: Identity,
        value: Value<'a>,
        spent: Spent,
        read: Slots,
    ) -> Slots {
        let table = &mut *self.0.borrow_mut();
        let slots = read | 1 << table.values.len();
        let (Err(bucket), 0) = (table.find(identity), slots & UNSHARED) else { return UNSHARED };
        if table.values.is_empty() {
            table.values.reserve(32);
        }
        table.values.push(Shared { identity, value, spent, slots });
        table.buckets.get_mut(bucket).into_iter().for_each(|it| *it = table.values.len() as u8);
        slots
    }
}

impl<'a> Table<'a> {
    /// The error is the bucket in which it would be.
    #[inline]
    fn find(&self, identity: Identity) -> Result<&Shared<'a>, usize> {
        let [first, _] = identity.0;
        let mut bucket = first as usize % BUCKETS;
        loop {
            let position = self.buckets.get(bucket).map_or(0, |it| usize::from(*it));
            match self.values.get(position.wrapping_sub(1)) {
                Some(found) if found.identity == identity => return Ok(found),
                Some(_) => bucket = (bucket + 1) % BUCKETS,
                None => return Err(bucket),
            }
        }
    }
}
