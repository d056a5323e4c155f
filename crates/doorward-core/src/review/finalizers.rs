//! Recognises the update that lets a deletion finish.

use doorward_json::Json;

use super::{Operation, Request};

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
        let holders: &[&str] =
            if self.is_about_a_namespace() { &["metadata", "spec"] } else { &["metadata"] };
        let mut removed = false;
        for &holder in holders {
            let (before, after) =
                (old.items_at(&[holder, "finalizers"]), new.items_at(&[holder, "finalizers"]));
            let before: foldhash::HashSet<Json<'_>> = before.collect();
            let after: foldhash::HashSet<Json<'_>> = after.collect();
            let skipped = |key: &str| key == "finalizers" || BOOKKEEPING.contains(&key);
            if !after.is_subset(&before) || !same_but_for(old.get(holder), new.get(holder), skipped)
            {
                return false;
            }
            removed |= after.len() < before.len();
        }
        removed && same_but_for(Some(old), Some(new), |key| holders.contains(&key))
    }
}

fn same_but_for<'a>(
    old: Option<Json<'a>>,
    new: Option<Json<'a>>,
    skipped: impl Fn(&str) -> bool,
) -> bool {
    let members = |object: Option<Json<'a>>| {
        object
            .and_then(Json::as_object)
            .into_iter()
            .flat_map(|object| object.iter())
            .filter(|(key, _)| !skipped(key))
    };
    members(old).eq(members(new))
}
