//! What the client is told of mutations that are only tried.

use doorward_json::{Change, Json, diff, escape_pointer_token};

/// A warning has room for about this many.
const MAX_PATHS: usize = 12;

/// Names the paths at which the objects differ, and no value.
pub(super) fn notice(before: Json<'_>, after: Json<'_>) -> String {
    let mut paths = Vec::new();
    for change in diff(before, after) {
        match change {
            Change::Add { path, value } => add_leaves(path, value, &mut paths),
            Change::Remove { path } | Change::Replace { path, .. } => paths.push(path),
        }
    }
    let more = paths.split_off(paths.len().min(MAX_PATHS)).len();
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    format!("would change {}{more}, but its mutationMode is DryRun", paths.join(", "))
}

fn add_leaves(path: String, value: Json<'_>, paths: &mut Vec<String>) {
    match value.as_object().filter(|members| !members.is_empty()) {
        Some(members) => members.iter().for_each(|(key, member)| {
            add_leaves(format!("{path}/{}", escape_pointer_token(key)), member, paths);
        }),
        None => paths.push(path),
    }
}
