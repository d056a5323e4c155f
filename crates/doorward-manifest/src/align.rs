//! Maps a range of a string's value back to the YAML scalar's source text.
//!
//! Folding, indentation and line endings change only white space. So the nth visible character of the
//! value is the nth visible character or escape of the scalar, in every style.

use std::ops::Range;

use granit_parser::ScalarKind;

/// The bytes of `raw` that encode `range` of `value`. A range of white space, or one at the end, becomes
/// the point just after the last visible character before it.
pub(crate) fn locate(
    raw: &str,
    style: ScalarKind,
    value: &str,
    range: Range<usize>,
) -> Range<usize> {
    let visible_before =
        |end: usize| value.char_indices().filter(|&(at, c)| at < end && !is_blank(c)).count();
    let is_visible_at =
        |at: usize| value.get(at..).is_some_and(|rest| rest.starts_with(|c| !is_blank(c)));
    let (first, past_last) = (visible_before(range.start), visible_before(range.end));
    let nth = |n: usize| visible_tokens(raw, style).nth(n);
    let end_of = |count: usize| count.checked_sub(1).and_then(nth).map(|token| token.end);

    let start = if first < past_last || is_visible_at(range.start) {
        nth(first).map(|token| token.start)
    } else {
        end_of(first)
    };
    let start = start.unwrap_or_default();
    start..end_of(past_last).unwrap_or(start).max(start)
}

fn visible_tokens(raw: &str, style: ScalarKind) -> impl Iterator<Item = Range<usize>> {
    let mut at = usize::from(matches!(style, ScalarKind::SingleQuoted | ScalarKind::DoubleQuoted));
    std::iter::from_fn(move || {
        loop {
            let (length, visible) = token(raw.get(at..)?, style)?;
            at += length;
            if visible {
                return Some(at - length..at);
            }
        }
    })
}

/// The length of the character or escape that `rest` begins with, and whether it stands for a visible one.
fn token(rest: &str, style: ScalarKind) -> Option<(usize, bool)> {
    let mut chars = rest.chars();
    Some(match (style, chars.next()?) {
        (ScalarKind::SingleQuoted, '\'') => (2, true),
        (ScalarKind::DoubleQuoted, '\\') => match chars.next()? {
            'x' => hex_escape(rest, 4)?,
            'u' => hex_escape(rest, 6)?,
            'U' => hex_escape(rest, 10)?,
            c => (2, !is_blank(c) && !matches!(c, 't' | 'n' | 'r')),
        },
        (_, c) => (c.len_utf8(), !is_blank(c)),
    })
}

fn hex_escape(rest: &str, length: usize) -> Option<(usize, bool)> {
    let code = u32::from_str_radix(rest.get(2..length)?, 16).ok()?;
    // What is not a character is the first half of a surrogate pair.
    Some(char::from_u32(code).map_or((2 * length, true), |c| (length, !is_blank(c))))
}

fn is_blank(c: char) -> bool {
    matches!(c, ' ' | '\t' | '\r' | '\n')
}
