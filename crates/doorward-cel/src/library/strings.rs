//! The standard string functions, and version 2 of cel-go's extension. Indexes count code points.

use std::iter::once;

use super::{Function, arguments};
use crate::Value::{self, Bool, Int, String as Text};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::{Context, traversal};
use crate::value::text::short_escape;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::own_cost(&["string.contains(string) -> bool"], |cx, args| {
        arguments!(args => [whole @ Text(text), wanted @ Text(part)]);
        let passes = |value: Value<'_>| traversal(value.size().unwrap_or(1));
        cx.charge(passes(whole) * passes(wanted))?;
        cx.scan(text.len())?;
        Ok(Bool(text.contains(part)))
    }),
    Function::linear(&["string.startsWith(string) -> bool"], |_, args| {
        arguments!(args => [Text(text), Text(prefix)]);
        Ok(Bool(text.starts_with(prefix)))
    }),
    Function::linear(&["string.endsWith(string) -> bool"], |_, args| {
        arguments!(args => [Text(text), Text(suffix)]);
        Ok(Bool(text.ends_with(suffix)))
    }),
    Function::new(&["string.charAt(int) -> string"], |cx, args| {
        arguments!(args => [Text(text), Int(index)]);
        let (_, rest) = split_at(cx, text, index)?;
        Ok(Text(rest.split_inclusive(|_| true).next().unwrap_or_default()))
    }),
    Function::own_cost(
        &["string.indexOf(string) -> int", "string.indexOf(string, int) -> int"],
        index_of,
    ),
    Function::own_cost(
        &["string.lastIndexOf(string) -> int", "string.lastIndexOf(string, int) -> int"],
        last_index_of,
    ),
    Function::linear(&["string.lowerAscii() -> string"], |cx, args| {
        change_case(cx, args, str::make_ascii_lowercase)
    }),
    Function::linear(&["string.upperAscii() -> string"], |cx, args| {
        change_case(cx, args, str::make_ascii_uppercase)
    }),
    Function::linear(&["string.trim() -> string"], |_, args| {
        arguments!(args => [Text(text)]);
        Ok(Text(text.trim()))
    }),
    Function::new(
        &[
            "string.replace(string, string) -> string",
            "string.replace(string, string, int) -> string",
        ],
        replace,
    )
    .passes(2),
    Function::new(
        &["string.split(string) -> list<string>", "string.split(string, int) -> list<string>"],
        split,
    )
    .passes(2),
    Function::linear(
        &["string.substring(int) -> string", "string.substring(int, int) -> string"],
        |cx, args| match *args {
            [Text(text), Int(start)] => Ok(Text(split_at(cx, text, start)?.1)),
            [Text(_), Int(start), Int(end)] if start > end => Err(cx.error(
                "invalid substring range",
                format_args!("invalid substring range. start: {start}, end: {end}"),
            )),
            [Text(text), Int(start), Int(end)] => {
                let skipped = split_at(cx, text, start)?.0.len();
                Ok(Text(split_at(cx, text, end)?.0.get(skipped..).unwrap_or_default()))
            }
            _ => Err(NO_OVERLOAD),
        },
    ),
    Function::own_cost(
        &["list<string>.join() -> string", "list<string>.join(string) -> string"],
        |cx, args| match *args {
            [list] => join(cx, list, ""),
            [list, Text(separator)] => join(cx, list, separator),
            _ => Err(NO_OVERLOAD),
        },
    ),
    Function::linear(&["strings::quote(string) -> string"], |cx, args| {
        arguments!(args => [Text(text)]);
        let escaped = text.chars().flat_map(|c| match short_escape(c) {
            Some(letter) => [Some('\\'), Some(letter)],
            None => [Some(c), None],
        });
        cx.string(&once('"').chain(escaped.flatten()).chain(once('"')).collect::<String>())
    }),
];

/// An optional last argument that limits a count. As in Go, a negative number means "all".
pub(super) fn limit(args: &[Value<'_>]) -> Outcome<'static, usize> {
    match *args {
        [] => Ok(usize::MAX),
        [Int(count)] => Ok(usize::try_from(count).unwrap_or(usize::MAX)),
        _ => Err(NO_OVERLOAD),
    }
}

fn try_split_at(text: &str, index: usize) -> Option<(&str, &str)> {
    let mut boundaries = text.char_indices().map(|(at, _)| at).chain(once(text.len()));
    text.split_at_checked(boundaries.nth(index)?)
}

fn split_at<'a>(
    cx: &mut Context<'a, '_>,
    text: &'a str,
    index: i64,
) -> Outcome<'a, (&'a str, &'a str)> {
    let halves = usize::try_from(index).ok().and_then(|index| try_split_at(text, index));
    halves.ok_or_else(|| out_of_range(cx, index))
}

/// The index of the code point at a byte offset, or -1.
fn position(text: &str, offset: Option<usize>) -> Value<'static> {
    Int(offset.and_then(|at| text.get(..at)).map_or(-1, |before| before.chars().count() as i64))
}

/// Where in `text` a search from the index `from` starts, unless it is past the last character.
fn search_start<'a>(
    cx: &mut Context<'a, '_>,
    text: &'a str,
    from: i64,
) -> Outcome<'a, Option<usize>> {
    cx.charge(text.len() as u64 / 10)?;
    let from = usize::try_from(from).map_err(|_| out_of_range(cx, from))?;
    Ok(text.char_indices().nth(from).map(|(at, _)| at))
}

fn index_of<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    let (text, part, from) = match *args {
        [Text(text), Text(part)] => (text, part, 0),
        [Text(text), Text(part), Int(from)] => (text, part, from),
        _ => return Err(NO_OVERLOAD),
    };
    if part.is_empty() {
        return Ok(Int(from));
    }
    let start = search_start(cx, text, from)?;
    Ok(position(text, start.and_then(|start| Some(start + text.get(start..)?.find(part)?))))
}

fn last_index_of<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    if let [Text(text), Text(part)] = *args {
        cx.charge(text.len() as u64 / 10)?;
        return Ok(position(text, text.rfind(part)));
    }
    arguments!(args => [Text(text), Text(part), Int(from)]);
    if part.is_empty() {
        return Ok(Int(from));
    }
    let end =
        search_start(cx, text, from)?.map(|start| text.floor_char_boundary(start + part.len()));
    Ok(position(text, end.and_then(|end| text.get(..end)?.rfind(part))))
}

fn change_case<'a>(
    cx: &mut Context<'a, '_>,
    args: &[Value<'a>],
    change: fn(&mut str),
) -> Outcome<'a> {
    arguments!(args => [Text(text)]);
    cx.reserve(text.len())?;
    let copy = cx.arena.alloc_str(text);
    change(copy);
    Ok(Text(copy))
}

fn replace<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    arguments!(args => [Text(text), Text(old), Text(new), ref rest @ ..]);
    let most = limit(rest)?;
    if !text.contains(old) {
        return Ok(Text(text));
    }
    let kept = text.splitn(most.saturating_add(1), old);
    cx.concat(kept.flat_map(|piece| [new, piece]).skip(1))
}

fn split<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    arguments!(args => [Text(text), Text(separator), ref rest @ ..]);
    let most = limit(rest)?;
    if !separator.is_empty() {
        return cx.list(text.splitn(most, separator).map(Text));
    }
    let Some(singles) = most.checked_sub(1) else { return Ok(Value::List(&[])) };
    let (head, rest) = try_split_at(text, singles).unwrap_or((text, ""));
    let rest = Some(rest).filter(|rest| !rest.is_empty());
    cx.list(head.split_inclusive(|_| true).chain(rest).map(Text))
}

fn join<'a>(cx: &mut Context<'a, '_>, list: Value<'a>, separator: &str) -> Outcome<'a> {
    let list = list.as_list().ok_or(NO_OVERLOAD)?;
    cx.work(list.len())?;
    if let Some((index, item)) = list.iter().enumerate().find(|(_, it)| it.as_str().is_none()) {
        let summary = "join: invalid input";
        return Err(match index {
            0 => NO_OVERLOAD,
            _ => cx.error(summary, format_args!("{summary}: {}", item.brief())),
        });
    }
    let joined = cx
        .concat(list.iter().filter_map(Value::as_str).flat_map(|item| [separator, item]).skip(1))?;
    cx.charge(traversal(2 * joined.size().unwrap_or(0)))?;
    Ok(joined)
}

fn out_of_range<'a>(cx: &mut Context<'a, '_>, index: i64) -> crate::Error<'a> {
    cx.error("index out of range", format_args!("index out of range: {index}"))
}
