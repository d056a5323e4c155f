//! Which fields of an object to keep.

use std::collections::BTreeMap;

/// A tree of field names. It passes through arrays: `spec.ports.name` keeps each port's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Projection {
    /// `None` keeps all that is below the field.
    fields: BTreeMap<Box<str>, Option<Projection>>,
    /// Whether fields that are not listed are kept. A listed field with an empty child is left out.
    keeps_the_rest: bool,
}

/// What a [`Projection`] does with one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kept<'a> {
    /// Keeps it with everything below it.
    Whole,
    /// Keeps some of what is below it.
    Part(&'a Projection),
    /// Drops it.
    LeftOut,
}

impl Projection {
    /// Keeps every field, until [`Self::leave_out`] names some.
    pub fn everything() -> Self {
        Self { fields: BTreeMap::new(), keeps_the_rest: true }
    }

    /// What happens to the field called `key`.
    #[inline]
    pub fn child(&self, key: &str) -> Kept<'_> {
        match self.fields.get(key) {
            Some(None) => Kept::Whole,
            Some(Some(inner)) if inner.fields.is_empty() && !inner.keeps_the_rest => Kept::LeftOut,
            Some(Some(inner)) => Kept::Part(inner),
            None if self.keeps_the_rest => Kept::Whole,
            None => Kept::LeftOut,
        }
    }

    /// Whether it keeps anything of the field at `path`.
    pub fn keeps_any_of(&self, path: &[&str]) -> bool {
        path.split_first().is_none_or(|(key, rest)| match self.child(key) {
            Kept::Whole => true,
            Kept::Part(inner) => inner.keeps_any_of(rest),
            Kept::LeftOut => false,
        })
    }

    /// Also keeps the field at `path`, with everything below it.
    pub fn keep<S: AsRef<str>>(&mut self, path: &[S]) {
        let Some((first, rest)) = path.split_first() else { return };
        if self.child(first.as_ref()) == Kept::Whole {
            return;
        }
        let child =
            self.fields.entry(first.as_ref().into()).or_insert_with(|| Some(Self::default()));
        match child {
            Some(inner) if !rest.is_empty() => inner.keep(rest),
            _ => *child = None,
        }
    }

    /// No longer keeps the field at `path`.
    pub fn leave_out(&mut self, path: &[&str]) {
        let Some((&first, rest)) = path.split_first() else { return };
        if rest.is_empty() {
            self.fields.insert(first.into(), Some(Self::default()));
        } else if self.child(first) != Kept::LeftOut {
            let child = self.fields.entry(first.into()).or_default();
            child.get_or_insert_with(Self::everything).leave_out(rest);
        }
    }

    /// Also keeps all that `other` keeps.
    pub fn merge(&mut self, other: &Self) {
        let mut merged = BTreeMap::new();
        for key in self.fields.keys().chain(other.fields.keys()) {
            let child = match (self.child(key), other.child(key)) {
                (Kept::Whole, _) | (_, Kept::Whole) => None,
                (Kept::LeftOut, Kept::LeftOut) => Some(Self::default()),
                (Kept::Part(only), Kept::LeftOut) | (Kept::LeftOut, Kept::Part(only)) => {
                    Some(only.clone())
                }
                (Kept::Part(ours), Kept::Part(theirs)) => {
                    let mut both = ours.clone();
                    both.merge(theirs);
                    Some(both)
                }
            };
            merged.insert(key.clone(), child);
        }
        self.fields = merged;
        self.keeps_the_rest |= other.keeps_the_rest;
    }

    /// Whether it keeps all that `other` keeps.
    pub fn covers(&self, other: &Self) -> bool {
        let covers_child = |key: &str| match (self.child(key), other.child(key)) {
            (Kept::Whole, _) | (_, Kept::LeftOut) => true,
            (Kept::Part(ours), Kept::Part(theirs)) => ours.covers(theirs),
            (Kept::Part(_) | Kept::LeftOut, _) => false,
        };
        (self.keeps_the_rest || !other.keeps_the_rest)
            && self.fields.keys().chain(other.fields.keys()).all(|key| covers_child(key))
    }

    /// Whether nothing at the top is kept but the given fields.
    pub fn keeps_only(&self, keys: &[&str]) -> bool {
        let is_allowed = |key: &str| keys.contains(&key) || self.child(key) == Kept::LeftOut;
        !self.keeps_the_rest && self.fields.keys().all(|key| is_allowed(key))
    }
}
