//! Recognises a *cleanup*: an update that only removes finalizers or owner references.
//!
//! The planner writes the same rules in CEL, so that a placed policy agrees.

use doorward_json::{Json, View};
use foldhash::HashSet;

use super::{Operation, Request, member};
use crate::BUILT_IN_GROUPS;

/// The keys of `metadata` in which the objects of a cleanup may differ: its two lists, and what the
/// API server rewrites on any update.
pub const CLEANUP_KEYS: [&str; 5] =
    ["finalizers", "ownerReferences", "generation", "managedFields", "resourceVersion"];

/// The most that the lengths of a list, before and after, may multiply to: CEL compares every pair.
pub const MAX_CLEANUP_PAIRS: usize = 4_000_000;

/// The most top-level keys of a living object that CEL compares.
pub const MAX_CLEANUP_KEYS: usize = 2000;

/// An update that only removes finalizers or owner references.
#[derive(Clone, Copy)]
pub(crate) struct Cleanup {
    /// Whether no empty value was added or dropped along with that.
    pub(crate) is_exact: bool,
    pub(crate) removes_owners: bool,
}

impl Request<'_> {
    /// Whether this updates an object whose deletion has begun.
    pub(crate) fn updates_terminating(&self) -> bool {
        self.operation == Operation::Update
            && !self.old_object.text_at(&["metadata", "deletionTimestamp"]).is_empty()
    }

    pub(crate) fn cleanup(&self) -> Option<Cleanup> {
        if self.operation != Operation::Update {
            return None;
        }
        let (old, new) = (self.old_object, self.object);
        let (is_terminating, is_namespace) =
            (self.updates_terminating(), self.is_about_a_namespace());
        let removes_owners = self.shrinks(["metadata", "ownerReferences"], MAX_CLEANUP_PAIRS)?;
        // The API server lets nobody add a finalizer to a terminating object, so CEL need not look.
        let max_pairs = if is_terminating { usize::MAX } else { MAX_CLEANUP_PAIRS };
        let removes = removes_owners
            | self.shrinks(["metadata", "finalizers"], max_pairs)?
            | (is_namespace && self.shrinks(["spec", "finalizers"], MAX_CLEANUP_PAIRS)?);
        let metadata = |object| except(member(object, "metadata"), &CLEANUP_KEYS);
        if !removes || !metadata(old).eq(metadata(new)) {
            return None;
        }
        // A Namespace's `spec` has nothing but its finalizers.
        let compared: &[&str] = if is_namespace { &["metadata", "spec"] } else { &["metadata"] };
        let is_exact = except(old, compared).eq(except(new, compared));
        let is_cleanup = match (is_exact, is_terminating) {
            (true, true) => true,
            (true, false) => old.entries_at(&[]).count() <= MAX_CLEANUP_KEYS,
            (false, true) => {
                !BUILT_IN_GROUPS.contains(self.resource.group)
                    && members_agree(old, new, &["metadata"])
            }
            (false, false) => false,
        };
        is_cleanup.then_some(Cleanup { is_exact, removes_owners })
    }

    /// Whether the list at `path` lost items, or `None` if it changed in another way.
    fn shrinks(&self, path: [&str; 2], max_pairs: usize) -> Option<bool> {
        let [old, new] = [self.old_object, self.object].map(|object| object.items_at(&path));
        let (before, after) = (old.clone().count(), new.clone().count());
        if after >= before {
            return old.eq(new).then_some(false);
        }
        let old: HashSet<_> = old.collect();
        let is_subset = new.into_iter().all(|item| old.contains(&item));
        (is_subset && before.saturating_mul(after) <= max_pairs).then_some(true)
    }
}

fn except<'a>(object: Json<'a>, keys: &[&str]) -> impl Iterator<Item = (&'a str, Json<'a>)> {
    object.entries_at(&[]).filter(|(key, _)| !keys.contains(key))
}

/// Whether two maps differ only in members that are empty in one, and absent or null in the other.
fn members_agree(old: Json<'_>, new: Json<'_>, skipped: &[&str]) -> bool {
    except(old, skipped).all(|(key, value)| agree(value, member(new, key)))
        && except(new, skipped).all(|(key, value)| old.get(key).is_some() || is_empty_value(value))
}

fn agree(old: Json<'_>, new: Json<'_>) -> bool {
    match (old.view(), new.view()) {
        (View::Null, _) | (_, View::Null) => is_empty_value(old) && is_empty_value(new),
        (View::Object(_), View::Object(_)) => members_agree(old, new, &[]),
        (View::Array(old), View::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new.iter()).all(|(old, new)| agree(old, new))
        }
        _ => old == new,
    }
}

/// Whether this is how Go writes a zero value, which a typed client adds or drops as its tags say.
pub fn is_empty_value(value: Json<'_>) -> bool {
    match value.view() {
        View::Null | View::Bool(false) | View::Int(0) | View::String("") => true,
        View::Float(number) => number == 0.0,
        View::Array(items) => items.is_empty(),
        View::Object(members) => members.iter().all(|(_, member)| is_empty_value(member)),
        _ => false,
    }
}
