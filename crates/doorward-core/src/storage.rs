//! Whether the API server would store a change to an object as it is written.

use doorward_json::{Edit, Json, Lineage};
use doorward_schema::{Catalog, FieldError, Location, Problem, Schema};

use crate::names::{is_label_key, is_label_value};
use crate::review::member;

/// The API server overwrites these, or refuses a change to them.
pub const SET_BY_THE_SERVER: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "namespace",
    "resourceVersion",
    "selfLink",
    "uid",
];

const MAX_ANNOTATIONS_BYTES: usize = 256 << 10;

/// A write of an object of one kind.
#[derive(Clone, Copy)]
pub struct Write<'w> {
    /// The kind's schema.
    pub schema: &'w Schema,
    /// Whether the object exists already, so that its name is fixed.
    pub is_update: bool,
    /// Whether `status` is left to a subresource.
    pub ignores_status: bool,
}

impl Write<'_> {
    /// The most severe reason why the API server would not store an edit as it is written.
    pub fn check(&self, edit: Edit<'_>) -> Result<(), FieldError> {
        let Edit { before, after, lineage } = edit;
        let by_schema = self.schema.check_stored(edit).err();
        let in_status =
            (self.ignores_status && edit.changes("status")).then(|| read_only("status"));
        let (before, after) = (member(before, "metadata"), member(after, "metadata"));
        let in_metadata = self.metadata(lineage, before, after);
        let errors = [by_schema, in_status, in_metadata].into_iter().flatten();
        errors.min_by(|left, right| left.problem.cmp(&right.problem)).map_or(Ok(()), Err)
    }

    fn metadata(
        &self,
        lineage: Lineage<'_>,
        before: Json<'_>,
        after: Json<'_>,
    ) -> Option<FieldError> {
        if lineage.shares(before, after) {
            return None;
        }
        let mut fixed = SET_BY_THE_SERVER.into_iter().chain(self.is_update.then_some("name"));
        if let Some(key) = fixed.find(|key| member(before, key) != member(after, key)) {
            return Some(read_only(&format!("metadata.{key}")));
        }
        SYNTAX_CHECKS.into_iter().find_map(|(key, check)| {
            let (old, new) = (member(before, key), member(after, key));
            if lineage.shares(old, new) { None } else { check((old, new)) }
        })
    }
}

/// Whether a write of a kind's main resource leaves its `status` alone. A new Node keeps the one that it has.
pub fn ignores_status(
    catalog: &Catalog,
    (group, version, kind): (&str, &str, &str),
    is_update: bool,
) -> bool {
    let known = catalog.kind(group, version, kind);
    known.is_some_and(|known| known.subresource("status").is_some())
        && (is_update || (group, kind) != ("", "Node"))
}

/// One value before and after a change.
type Change<'a> = (Json<'a>, Json<'a>);

type SyntaxCheck = fn(Change<'_>) -> Option<FieldError>;

const SYNTAX_CHECKS: [(&str, SyntaxCheck); 4] = [
    ("labels", labels),
    ("annotations", annotations),
    ("finalizers", finalizers),
    ("ownerReferences", owners),
];

fn labels(change: Change<'_>) -> Option<FieldError> {
    new_entries(change).find_map(|(key, value)| {
        let why = match value.as_str() {
            _ if !is_label_key(key) => "is not a valid key for a label",
            Some(value) if !is_label_value(value) => "is not a valid value for a label",
            _ => return None,
        };
        Some(invalid(Location::entry("metadata.labels", key), why))
    })
}

fn annotations(change @ (before, after): Change<'_>) -> Option<FieldError> {
    const PATH: &str = "metadata.annotations";
    if let Some((key, _)) = new_entries(change).find(|(key, _)| !is_label_key(&key.to_lowercase()))
    {
        return Some(invalid(Location::entry(PATH, key), "is not a valid key for an annotation"));
    }
    let is_too_large = |annotations: Json<'_>| {
        let sizes =
            annotations.entries_at(&[]).map(|(key, value)| key.len() + value.text_at(&[]).len());
        sizes.sum::<usize>() > MAX_ANNOTATIONS_BYTES
    };
    (is_too_large(after) && !is_too_large(before))
        .then(|| invalid(Location::field(PATH), "may have at most 256 KiB"))
}

fn finalizers(change: Change<'_>) -> Option<FieldError> {
    let is_invalid = |name: Json<'_>| name.as_str().is_some_and(|name| !is_label_key(name));
    has_new_item(change, is_invalid)
        .then(|| invalid(Location::field("metadata.finalizers"), "must be qualified names"))
}

fn owners(change: Change<'_>) -> Option<FieldError> {
    let is_incomplete = |owner: Json<'_>| {
        ["apiVersion", "kind", "name", "uid"].iter().any(|key| owner.text_at(&[key]).is_empty())
    };
    let why = "each needs an apiVersion, a kind, a name and a uid";
    has_new_item(change, is_incomplete)
        .then(|| invalid(Location::field("metadata.ownerReferences"), why))
}

fn has_new_item((before, after): Change<'_>, is_wrong: impl Fn(Json<'_>) -> bool) -> bool {
    let count = |list: Json<'_>| list.items_at(&[]).filter(|item| is_wrong(*item)).count();
    count(after) > count(before)
}

fn new_entries<'a>((before, after): Change<'a>) -> impl Iterator<Item = (&'a str, Json<'a>)> {
    after.entries_at(&[]).filter(move |(key, value)| before.get(key) != Some(*value))
}

fn read_only(path: &str) -> FieldError {
    FieldError { location: Location::field(path), problem: Problem::ReadOnly }
}

fn invalid(location: Location, why: &'static str) -> FieldError {
    FieldError { location, problem: Problem::Invalid(why.into()) }
}
