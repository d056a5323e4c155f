//! Writes an apply configuration that only sets fields in maps as a JSON Patch.

use doorward_cel::{Outline, json_literal, string_literal};

use super::{Checked, members};

pub(super) const NOT_PLAIN: &str = "is an apply configuration with a list, a choice or a computed \
    value, and the API server's own merge fails on objects that repeat a list key";

pub(super) fn as_json_patch(configuration: &Outline) -> Checked<String> {
    let mut parts = Vec::new();
    write(configuration, &[], &mut parts)?;
    Ok(parts.join(" + "))
}

/// Adds the lists of operations that merge `outline` in at `path`.
fn write(outline: &Outline, path: &[String], parts: &mut Vec<String>) -> Checked {
    let pointer: String =
        path.iter().map(|it| format!("/{}", doorward_json::escape_pointer_token(it))).collect();
    let add = |value: &str| {
        format!(r#"[JSONPatch{{op: "add", path: {}, value: {value}}}]"#, string_literal(&pointer))
    };
    match (members(outline), outline) {
        (Some(members), _) if !members.is_empty() => {
            if !path.is_empty() {
                parts.push(format!("({} ? [] : {})", exists(path), add("{}")));
            }
            for (key, member) in members {
                write(&member, &[path, &[key]].concat(), parts)?;
            }
        }
        (None, Outline::Constant(it)) if it.root().as_array().is_none() => {
            parts.push(add(&json_literal(it.root())));
        }
        (None, Outline::Field(global, from)) if from != path => {
            parts.push(add(&selection(&format!("dyn({})", global.name()), from)));
        }
        _ => return Err(NOT_PLAIN),
    }
    Ok(())
}

fn exists(path: &[String]) -> String {
    let steps = path.iter().enumerate().map(|(depth, key)| {
        let (parent, key) =
            (selection("object", path.get(..depth).unwrap_or_default()), string_literal(key));
        format!("{key} in {parent} && {parent}[{key}] != null")
    });
    steps.collect::<Vec<_>>().join(" && ")
}

fn selection(root: &str, path: &[String]) -> String {
    path.iter().fold(root.to_owned(), |parent, key| format!("{parent}[{}]", string_literal(key)))
}
