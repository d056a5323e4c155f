//! The JSON Patch from one value to another.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use serde::Serialize;
use similar::algorithms::{Capture, Replace, myers};

use crate::{Array, Json, Lineage, Object, Operation, View, escape_pointer_token};

/// Aligning two lists is quadratic at worst. Longer ranges are compared index by index.
const MAX_ALIGNED_ITEMS: usize = 1024;

/// One operation of a strict RFC 6902 patch.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "op", rename_all = "lowercase")]
#[expect(missing_docs, reason = "the names are those of RFC 6902")]
pub enum Change<'a> {
    Add { path: String, value: Json<'a> },
    Remove { path: String },
    Replace { path: String, value: Json<'a> },
}

impl<'a> From<Change<'a>> for Operation<'a> {
    fn from(change: Change<'a>) -> Self {
        match change {
            Change::Add { path, value } => Self::Add { path: path.into(), value: value.into() },
            Change::Remove { path } => Self::Remove { path: path.into() },
            Change::Replace { path, value } => {
                Self::Replace { path: path.into(), value: value.into() }
            }
        }
    }
}

/// The patch that turns `old` into `new`. It names no path at which the two agree.
pub fn diff<'a>(old: Json<'_>, new: Json<'a>) -> Vec<Change<'a>> {
    let lineage = Lineage::between(old, new);
    let mut differ = Differ { lineage, path: String::with_capacity(64), changes: Vec::new() };
    differ.values(Some(old), Some(new));
    differ.changes
}

struct Differ<'a, 'l> {
    lineage: Lineage<'l>,
    path: String,
    changes: Vec<Change<'a>>,
}

impl<'a> Differ<'a, '_> {
    fn values(&mut self, old: Option<Json<'_>>, new: Option<Json<'a>>) {
        let change = match (old, new) {
            (None, None) => return,
            (None, Some(value)) => Change::Add { path: self.path.clone(), value },
            (Some(_), None) => Change::Remove { path: self.path.clone() },
            (Some(old), Some(value)) => match (old.view(), value.view()) {
                (View::Object(old), View::Object(new)) => return self.objects(old, new),
                (View::Array(old), View::Array(new)) => return self.arrays(old, new),
                _ if old == value => return,
                _ => Change::Replace { path: self.path.clone(), value },
            },
        };
        self.changes.push(change);
    }

    fn child(&mut self, step: impl fmt::Display, old: Option<Json<'_>>, new: Option<Json<'a>>) {
        let parent = self.path.len();
        // Writing to a `String` cannot fail.
        let _ = write!(self.path, "/{step}");
        self.values(old, new);
        self.path.truncate(parent);
    }

    fn objects(&mut self, old: Object<'_>, new: Object<'a>) {
        let (mut old, mut new) = (old.iter().peekable(), new.iter().peekable());
        loop {
            let (key, order) = match (old.peek(), new.peek()) {
                (None, None) => return,
                (Some(&(key, _)), None) => (key, Ordering::Less),
                (None, Some(&(key, _))) => (key, Ordering::Greater),
                (Some(&(left, _)), Some(&(right, _))) => (left.min(right), left.cmp(right)),
            };
            let before = old.next_if(|_| order.is_le()).map(|(_, value)| value);
            let after = new.next_if(|_| order.is_ge()).map(|(_, value)| value);
            if before.zip(after).is_none_or(|(old, new)| !self.lineage.equal(old, new)) {
                self.child(escape_pointer_token(key), before, after);
            }
        }
    }

    fn arrays(&mut self, old: Array<'_>, new: Array<'a>) {
        let same = |&(old, new): &(Json<'_>, Json<'_>)| self.lineage.equal(old, new);
        let start = old.iter().zip(new.iter()).take_while(same).count();
        let end =
            old.iter().skip(start).rev().zip(new.iter().skip(start).rev()).take_while(same).count();
        let old: Vec<Json<'_>> = old.iter().take(old.len() - end).skip(start).collect();
        let new: Vec<Json<'a>> = new.iter().take(new.len() - end).skip(start).collect();
        if old.len().max(new.len()) > MAX_ALIGNED_ITEMS || old.len().min(new.len()) == 0 {
            return self.by_index(start, &old, &new);
        }
        let (before, after) = (identities(&old), identities(&new));
        if before == after {
            return self.by_index(start, &old, &new);
        }
        let mut steps = Replace::new(Capture::new());
        let Ok(()) = myers::diff(&mut steps, &before, 0..before.len(), &after, 0..after.len());
        let mut index = start;
        for step in steps.into_inner().into_ops() {
            let (old, new) = (old.get(step.old_range()), new.get(step.new_range()));
            self.by_index(index, old.unwrap_or_default(), new.unwrap_or_default());
            index += new.map_or(0, <[_]>::len);
        }
    }

    /// Turns the items `old`, which are at index `start` by now, into `new`.
    fn by_index(&mut self, start: usize, old: &[Json<'_>], new: &[Json<'a>]) {
        for offset in 0..old.len().max(new.len()) {
            self.child(
                start + offset.min(new.len()),
                old.get(offset).copied(),
                new.get(offset).copied(),
            );
        }
    }
}

/// Items are matched by `name` if they have one, so a container with a new image is not replaced.
fn identities<'a>(items: &[Json<'a>]) -> Vec<Json<'a>> {
    items.iter().map(|&item| item.get("name").unwrap_or(item)).collect()
}
