//! A value's type, with what is known of the fields that are present when it is true or false.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use smallvec::SmallVec;

use crate::types::Ty;

/// Two subexpressions with the same id have the same value. All the items of a list share one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ValueId(u64);

impl ValueId {
    pub(crate) const ROOT: Self = Self(0);

    /// As a guard: something was tested that depends on the scenario, in a way that cannot be followed.
    pub(super) const SCENARIO: Self = Self(1);

    const ITEM_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

    /// The value that `how` makes of this one.
    pub(super) fn then(self, how: impl Hash) -> Self {
        Self(FixedState::default().hash_one((self.0, how)))
    }

    pub(crate) fn member(self, name: &str) -> Self {
        self.then(name)
    }

    pub(crate) fn along<'k>(self, keys: impl IntoIterator<Item = &'k str>) -> Self {
        keys.into_iter().fold(self, Self::member)
    }

    /// As a guard: every member of this value may be read.
    pub(super) fn any_member(self) -> Self {
        self.then(())
    }

    /// As a guard: this optional has been tested for a value.
    pub(super) fn content(self) -> Self {
        self.then(("optional", "content"))
    }

    pub(crate) fn item(self) -> Self {
        Self(self.0.wrapping_add(Self::ITEM_STEP))
    }

    /// A list whose [`item`](Self::item) is this value.
    pub(super) fn list(self) -> Self {
        Self(self.0.wrapping_sub(Self::ITEM_STEP))
    }
}

/// The values that have been tested for.
pub(super) type Guards = SmallVec<[ValueId; 2]>;

/// A chain of variables must not double the guards at each step.
const MAX_GUARDS: usize = 32;

pub(super) fn add_guards(guards: &mut Guards, more: &[ValueId]) {
    guards.extend_from_slice(more);
    if guards.len() > MAX_GUARDS {
        guards.sort_unstable();
        guards.dedup();
    }
}

/// Whether reads of a value's optional fields must be guarded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Trust {
    Untrusted,
    /// Its items have passed a filter, whose guards hold as long as the value keeps its id.
    Filtered,
    /// It is the author's own data, or its guards have been lost track of.
    Trusted,
}

/// Guards err on the side of silence: a test for a field counts wherever its result might matter.
#[derive(Clone)]
pub(super) struct Value<'s> {
    pub(super) ty: Ty<'s>,
    pub(super) id: ValueId,
    /// What may be taken as present if the value is true, or is not a boolean.
    pub(super) if_true: Guards,
    pub(super) if_false: Guards,
    pub(super) trust: Trust,
}

impl<'s> Value<'s> {
    pub(super) fn new(ty: Ty<'s>, id: ValueId) -> Self {
        Self { ty, id, if_true: Guards::new(), if_false: Guards::new(), trust: Trust::Untrusted }
    }

    pub(super) fn constant(truth: bool) -> Self {
        Self::new(Ty::Bool(Some(truth)), ValueId::ROOT.then(truth))
    }

    /// The result of an operation that `how` names. Either truth value has all the operands' guards.
    pub(super) fn derived<'o>(
        ty: Ty<'s>,
        how: impl Hash,
        operands: impl IntoIterator<Item = &'o Self>,
    ) -> Self
    where
        's: 'o,
    {
        let mut value = Self::new(ty, ValueId::ROOT.then(how));
        for operand in operands {
            value.id = value.id.then(operand.id);
            value.absorb(operand);
            if operand.trust != Trust::Untrusted {
                value.trust = Trust::Trusted;
            }
        }
        value
    }

    /// Takes over the guards of `other`, for both truth values.
    pub(super) fn absorb(&mut self, other: &Self) {
        for guards in [&mut self.if_true, &mut self.if_false] {
            add_guards(guards, &other.if_true);
            if other.if_false != other.if_true {
                add_guards(guards, &other.if_false);
            }
        }
    }

    pub(super) fn guard(&mut self, id: ValueId) {
        self.if_true.push(id);
        self.if_false.push(id);
    }

    pub(super) fn guards_if(&self, truth: bool) -> &Guards {
        if truth { &self.if_true } else { &self.if_false }
    }

    pub(super) fn truth(&self) -> Option<bool> {
        if let Ty::Bool(truth) = self.ty { truth } else { None }
    }

    pub(super) fn negated(self) -> Self {
        let (ty, id) = (Ty::Bool(self.truth().map(|truth| !truth)), self.id.then("!"));
        Self { ty, id, if_true: self.if_false, if_false: self.if_true, trust: self.trust }
    }

    /// An item of this list, which has passed the same guards.
    pub(super) fn item(&self, ty: Ty<'s>) -> Self {
        Self { ty, id: self.id.item(), ..self.clone() }
    }
}
