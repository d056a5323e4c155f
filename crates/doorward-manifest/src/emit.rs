//! Writes YAML in the layout of `kubectl get -o yaml`.

use serde_json::Value;

use crate::scalar::Scalar;
use crate::text::is_unprintable;

/// YAML allows 1,024 characters in a key that is not introduced by `?`.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One YAML document, safe to print, that kubectl reads back as `value`.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    write_value(&mut out, value, 0);
    out
}

/// Continues the current line, which has reached the column `indent` if `value` takes several.
fn write_value(out: &mut String, value: &Value, indent: usize) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                out.push_str("- ");
                write_value(out, item, indent + 2);
            }
        }
        Value::Object(fields) if !fields.is_empty() => {
            for (position, (key, field)) in fields.iter().enumerate() {
                pad(out, if position == 0 { 0 } else { indent });
                write_field(out, key, field, indent);
            }
        }
        Value::String(text) if fits_literal_block(text) => {
            write_literal_block(out, text, indent.max(2));
        }
        Value::String(text) => out.extend([inline(text).as_str(), "\n"]),
        other => out.extend([other.to_string().as_str(), "\n"]),
    }
}

fn write_field(out: &mut String, key: &str, value: &Value, indent: usize) {
    let key = inline(key);
    if key.len() > LONGEST_SIMPLE_KEY {
        out.extend(["? ", &key, "\n"]);
        pad(out, indent);
    } else {
        out.push_str(&key);
    }
    let block_indent = match value {
        Value::Array(items) if !items.is_empty() => Some(indent),
        Value::Object(fields) if !fields.is_empty() => Some(indent + 2),
        _ => None,
    };
    out.push_str(if block_indent.is_some() { ":\n" } else { ": " });
    pad(out, block_indent.unwrap_or_default());
    write_value(out, value, block_indent.unwrap_or(indent + 2));
}

fn pad(out: &mut String, width: usize) {
    out.extend(std::iter::repeat_n(' ', width));
}

fn fits_literal_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\n'])
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with(' ') && !line.contains(is_unprintable))
}

fn write_literal_block(out: &mut String, text: &str, indent: usize) {
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        pad(out, if line.is_empty() { 0 } else { indent });
        out.extend([line, "\n"]);
    }
}

fn inline(text: &str) -> String {
    if fits_plain(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if is_unprintable(c) => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

fn fits_plain(text: &str) -> bool {
    let is_flag = text.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic));
    let is_safe_start = |c: char| c.is_alphanumeric() || matches!(c, '/' | '_' | '$' | '(');
    (is_flag || text.starts_with(is_safe_start))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(is_unprintable)
        && matches!(Scalar::plain(text), Scalar::Text(_))
}
