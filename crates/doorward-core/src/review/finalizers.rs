//! Recognises the update that lets a deletion finish.

use doorward_json::Json;
use foldhash::HashSet;

use super::{Operation, Request, member};

/// The API server rewrites these on any update.
const BOOKKEEPING: [&str; 3] = ["generation", "managedFields", "resourceVersion"];

impl Request<'_> {
    /// Whether this update does nothing but take finalizers off a terminating object.
    pub(crate) fn only_removes_finalizers(&self) -> bool {
        let (old, new) = (self.old_object, self.object);
        if self.operation != Operation::Update
            || old.text_at(&["metadata", "deletionTimestamp"]).is_empty()
        {
            return false;
        }
        // A Namespace has finalizers of its own in `spec`.
        let parents: &[&str] =
            if self.is_about_a_namespace() { &["metadata", "spec"] } else { &["metadata"] };
        let mut removed = false;
        for &parent in parents {
            let [before, after]: [HashSet<_>; 2] =
                [old, new].map(|object| object.items_at(&[parent, "finalizers"]).collect());
            let skipped = |key: &str| key == "finalizers" || BOOKKEEPING.contains(&key);
            if !after.is_subset(&before)
                || !equal_except(member(old, parent), member(new, parent), skipped)
            {
                return false;
            }
            removed |= after.len() < before.len();
        }
        removed && equal_except(old, new, |key| parents.contains(&key))
    }
}

fn equal_except<'a>(old: Json<'a>, new: Json<'a>, skipped: impl Fn(&str) -> bool) -> bool {
    let members = |object| Json::entries_at(object, &[]).filter(|(key, _)| !skipped(key));
    members(old).eq(members(new))
}
