//! Scalars as Go prints them.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use super::{Timestamp, Value};

/// How much of a user's text an error message repeats.
const MAX_QUOTED_CHARS: usize = 512;

/// Go's `%g`.
pub(crate) fn double(value: f64) -> String {
    if value.is_infinite() {
        return if value > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    let scientific = format!("{value:e}");
    let Some((digits, exponent)) = scientific.split_once('e') else { return scientific };
    match exponent.parse::<i32>() {
        Ok(exponent) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ => value.to_string(),
    }
}

/// Seconds, as a Go `time.Duration` computes them.
pub(crate) fn seconds(nanos: i64) -> f64 {
    (nanos / 1_000_000_000) as f64 + (nanos % 1_000_000_000) as f64 / 1e9
}

pub(crate) fn duration(nanos: i64) -> String {
    format!("{}s", seconds(nanos))
}

/// Go's `%q`.
pub(crate) fn quoted(text: &str) -> String {
    let mut out = String::from('"');
    for c in text.chars() {
        match (short_escape(c), u32::from(c)) {
            (Some(letter), _) => out.extend(['\\', letter]),
            _ if is_printable(c) => out.push(c),
            (_, code @ ..0x80) => out.push_str(&format!("\\x{code:02x}")),
            (_, code @ ..0x1_0000) => out.push_str(&format!("\\u{code:04x}")),
            (_, code) => out.push_str(&format!("\\U{code:08x}")),
        }
    }
    out + "\""
}

/// The character after the backslash, for those with a two-character escape.
pub(crate) fn short_escape(c: char) -> Option<char> {
    Some(match c {
        '\x07' => 'a',
        '\x08' => 'b',
        '\x0c' => 'f',
        '\n' => 'n',
        '\r' => 'r',
        '\t' => 't',
        '\x0b' => 'v',
        '\\' | '"' => c,
        _ => return None,
    })
}

fn is_printable(c: char) -> bool {
    // Rust's notion is Go's, but for a combining mark that starts a string.
    c == '\'' || String::from_iter(['x', c]).escape_debug().count() == 2
}

/// The start of a user's text, for an error message.
pub(crate) fn clipped(text: &str) -> &str {
    let end = text.char_indices().nth(MAX_QUOTED_CHARS).map_or(text.len(), |(at, _)| at);
    text.get(..end).unwrap_or(text)
}

/// The same, quoted.
pub(crate) fn excerpt(text: &str) -> String {
    quoted(clipped(text))
}

impl Value<'_> {
    /// The name of cel-go's own type for the value, which some of its messages give.
    pub(crate) fn go_type_name(self) -> &'static str {
        match self {
            Self::Null => "types.Null",
            Self::Bool(_) => "types.Bool",
            Self::Int(_) => "types.Int",
            Self::Uint(_) => "types.Uint",
            Self::Double(_) => "types.Double",
            Self::String(_) => "types.String",
            Self::Bytes(_) => "types.Bytes",
            Self::Duration(_) => "types.Duration",
            Self::Timestamp(_) => "types.Timestamp",
            Self::Optional(_) => "*types.Optional",
            Self::List(_) | Self::JsonList(_) => "*types.baseList",
            Self::Map(_) | Self::JsonMap(_) | Self::Partial(_) => "*types.baseMap",
            Self::Type(_) | Self::Struct(_) | Self::Opaque(_) | Self::Unparsed => "ref.Val",
        }
    }

    /// Whether the type is a `traits.Receiver` in cel-go, whose "no such overload" names no function.
    pub(crate) fn is_receiver(self) -> bool {
        matches!(self, Self::String(_) | Self::Duration(_) | Self::Timestamp(_))
    }

    /// A scalar's text, or another value's type, for an error message.
    pub(crate) fn brief(self) -> String {
        match self {
            Self::Bool(value) => value.to_string(),
            Self::Int(value) => value.to_string(),
            Self::Uint(value) => value.to_string(),
            Self::Double(value) => double(value),
            Self::String(text) => clipped(text).to_owned(),
            other => other.type_name().to_owned(),
        }
    }
}

impl Timestamp {
    /// The date and time on a clock that is `offset` seconds ahead of UTC.
    ///
    /// The Gregorian calendar repeats every 400 years, so the date is given within one such
    /// cycle, beside its true year, which may lie outside the range of `DateTime`.
    pub(crate) fn civil(self, offset: i64) -> (i64, DateTime) {
        const CYCLE: i64 = 146_097 * 86_400;
        let local = self.seconds.saturating_add(offset);
        let within = SignedDuration::new(local.rem_euclid(CYCLE), self.nanos.cast_signed());
        let time = DateTime::constant(1970, 1, 1, 0, 0, 0, 0).saturating_add(within);
        (i64::from(time.year()) + 400 * local.div_euclid(CYCLE), time)
    }
}

/// RFC 3339, with no more digits than the fraction needs.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, time) = self.civil(self.offset.into());
        write!(f, "{year:04}-{:02}-{:02}T{}", time.month(), time.day(), time.time())?;
        let minutes = self.offset.abs() / 60;
        match self.offset {
            0 => f.write_str("Z"),
            ..0 => write!(f, "-{:02}:{:02}", minutes / 60, minutes % 60),
            _ => write!(f, "+{:02}:{:02}", minutes / 60, minutes % 60),
        }
    }
}
