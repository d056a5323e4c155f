//! `size`, negation, and the conversions between scalars.

use super::{Cost, Function, arguments, time};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::Context;
use crate::value::text;
use crate::{Error, Timestamp, Value};

/// CEL cannot catch an error, so a conversion of the user's text needs a test to go before it.
pub(super) const EXTENSIONS: &[Function] =
    &[Function::new(&["isDouble(string) -> bool"], |_, args| {
        arguments!(args => [Value::String(text)]);
        Ok(Value::Bool(parse_double(text).is_some()))
    })
    .costing(Cost::Passes(1))];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new(
        &[
            "size(string) -> int",
            "size(bytes) -> int",
            "size(list<A>) -> int",
            "size(map<A,B>) -> int",
            "string.size() -> int",
            "bytes.size() -> int",
            "list<A>.size() -> int",
            "map<A,B>.size() -> int",
        ],
        |_, args| {
            arguments!(args => [value]);
            value.size().map(|size| Value::Int(size as i64)).ok_or(NO_OVERLOAD)
        },
    ),
    Function::new(&["-_(int) -> int", "-_(double) -> double"], |_, args| match *args {
        [Value::Int(value)] => value.checked_neg().map(Value::Int).ok_or(OVERFLOW),
        [Value::Duration(value)] => value.checked_neg().map(Value::Duration).ok_or(OVERFLOW),
        [Value::Double(value)] => Ok(Value::Double(-value)),
        _ => Err(NO_OVERLOAD),
    }),
    Function::new(&["dyn(A) -> dyn"], |_, args| args.first().copied().ok_or(NO_OVERLOAD)),
    Function::new(&["type(A) -> type"], |_, args| {
        arguments!(args => [value]);
        Ok(Value::Type(value.type_name()))
    }),
    Function::new(&["bool(bool) -> bool", "bool(string) -> bool"], |cx, args| match *args {
        [value @ Value::Bool(_)] => Ok(value),
        [Value::String("1" | "t" | "T" | "true" | "TRUE" | "True")] => Ok(Value::Bool(true)),
        [Value::String("0" | "f" | "F" | "false" | "FALSE" | "False")] => Ok(Value::Bool(false)),
        [Value::String(_)] => Err(unreadable(cx, "bool")),
        _ => Err(NO_OVERLOAD),
    }),
    Function::new(&["bytes(bytes) -> bytes", "bytes(string) -> bytes"], |_, args| match *args {
        [value @ Value::Bytes(_)] => Ok(value),
        [Value::String(text)] => Ok(Value::Bytes(text.as_bytes())),
        _ => Err(NO_OVERLOAD),
    }),
    Function::new(
        &[
            "int(int) -> int",
            "int(uint) -> int",
            "int(double) -> int",
            "int(string) -> int",
            "int(duration) -> int",
            "int(timestamp) -> int",
        ],
        |cx, args| int(cx, args).map(Value::Int),
    ),
    Function::new(
        &[
            "uint(uint) -> uint",
            "uint(int) -> uint",
            "uint(double) -> uint",
            "uint(string) -> uint",
        ],
        |cx, args| uint(cx, args).map(Value::Uint),
    ),
    Function::new(
        &[
            "double(double) -> double",
            "double(int) -> double",
            "double(uint) -> double",
            "double(string) -> double",
        ],
        |cx, args| match *args {
            [value @ Value::Double(_)] => Ok(value),
            [Value::Int(value)] => Ok(Value::Double(value as f64)),
            [Value::Uint(value)] => Ok(Value::Double(value as f64)),
            [Value::String(text)] => {
                parse_double(text).map(Value::Double).ok_or_else(|| unreadable(cx, "double"))
            }
            _ => Err(NO_OVERLOAD),
        },
    ),
    Function::new(
        &[
            "string(string) -> string",
            "string(bool) -> string",
            "string(int) -> string",
            "string(uint) -> string",
            "string(double) -> string",
            "string(bytes) -> string",
            "string(duration) -> string",
            "string(timestamp) -> string",
        ],
        |cx, args| {
            arguments!(args => [value]);
            string(cx, value).map(Value::String)
        },
    ),
    Function::new(
        &["duration(duration) -> duration", "duration(string) -> duration"],
        |cx, args| match *args {
            [value @ Value::Duration(_)] => Ok(value),
            [Value::String(text)] => time::parse_duration(text)
                .map(Value::Duration)
                .ok_or_else(|| unreadable(cx, "google.protobuf.Duration")),
            _ => Err(NO_OVERLOAD),
        },
    ),
    Function::new(
        &[
            "timestamp(timestamp) -> timestamp",
            "timestamp(int) -> timestamp",
            "timestamp(string) -> timestamp",
        ],
        |cx, args| {
            let time = match *args {
                [Value::Timestamp(time)] => time,
                [Value::Int(seconds)] => Timestamp { seconds, nanos: 0, offset: 0 },
                [Value::String(text)] => time::parse_timestamp(text)
                    .ok_or_else(|| unreadable(cx, "google.protobuf.Timestamp"))?,
                _ => return Err(NO_OVERLOAD),
            };
            time.shifted(0).map(Value::Timestamp)
        },
    ),
];

pub(super) const OVERFLOW: Error<'static> = Error::text(&"integer overflow");

fn unreadable<'a>(cx: &mut Context<'a, '_>, target: &str) -> Error<'a> {
    cx.error(
        "type conversion error",
        format_args!("type conversion error from 'string' to '{target}'"),
    )
}

fn int<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a, i64> {
    match *args {
        [Value::Int(value) | Value::Duration(value)] => Ok(value),
        [Value::Uint(value)] => i64::try_from(value).map_err(|_| OVERFLOW),
        [Value::Double(value)] if value.abs() < i64::MAX as f64 => Ok(value as i64),
        [Value::Double(_)] => Err(OVERFLOW),
        [Value::String(text)] => text.parse().map_err(|_| unreadable(cx, "int")),
        [Value::Timestamp(time)] => Ok(time.seconds),
        _ => Err(NO_OVERLOAD),
    }
}

fn uint<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a, u64> {
    match *args {
        [Value::Uint(value)] => Ok(value),
        [Value::Int(value @ 0..)] => Ok(value.unsigned_abs()),
        [Value::Double(value)] if (0.0..u64::MAX as f64).contains(&value) => Ok(value as u64),
        [Value::Int(_) | Value::Double(_)] => Err(Error::text(&"unsigned integer overflow")),
        [Value::String(text)] => parse_digits(text).ok_or_else(|| unreadable(cx, "uint")),
        _ => Err(NO_OVERLOAD),
    }
}

/// A number written as digits alone, with no sign.
pub(super) fn parse_digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

pub(super) fn string<'a>(cx: &mut Context<'a, '_>, value: Value<'a>) -> Outcome<'a, &'a str> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bytes(bytes) => {
            cx.scan(bytes.len())?;
            str::from_utf8(bytes)
                .map_err(|_| Error::text(&"invalid UTF-8 in bytes, cannot convert to string"))
        }
        Value::Bool(_) | Value::Int(_) | Value::Uint(_) | Value::Double(_) => {
            cx.copy_str(&value.brief())
        }
        Value::Duration(nanos) => cx.copy_str(&text::duration(nanos)),
        Value::Timestamp(time) => cx.copy_str(&time.to_string()),
        _ => Err(NO_OVERLOAD),
    }
}

/// Go's `strconv.ParseFloat`, which also reads hexadecimal and underscores between digits.
fn parse_double(text: &str) -> Option<f64> {
    let lower = text.to_ascii_lowercase();
    let unsigned = lower.strip_prefix(['+', '-']).unwrap_or(&lower);
    match unsigned {
        "inf" | "infinity" => return lower.parse().ok(),
        "nan" => return (lower == "nan").then_some(f64::NAN),
        _ => {}
    }
    let hex = unsigned.strip_prefix("0x");
    let digit = |c: char| c.is_digit(if hex.is_some() { 16 } else { 10 });
    let runs: Vec<_> = unsigned.split('_').collect();
    let mut neighbours = runs.iter().zip(runs.iter().skip(1));
    if !neighbours.all(|(a, b)| (a.ends_with(digit) || *a == "0x") && b.starts_with(digit)) {
        return None;
    }
    let magnitude = match hex {
        Some(digits) => parse_hex_double(&digits.replace('_', ""))?,
        None if unsigned.starts_with(['+', '-']) => return None,
        None => runs.concat().parse().ok()?,
    };
    magnitude.is_finite().then_some(if text.starts_with('-') { -magnitude } else { magnitude })
}

fn parse_hex_double(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once('p')?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut digits = whole.chars().chain(fraction.chars()).peekable();
    digits.peek()?;
    let value =
        digits.try_fold(0.0, |value, digit| Some(value * 16.0 + f64::from(digit.to_digit(16)?)))?;
    let exponent =
        exponent.parse::<i32>().ok()?.saturating_sub(i32::try_from(4 * fraction.len()).ok()?);
    // In two steps, so that a power of two that is out of range by itself does no harm.
    Some(value * f64::from(exponent / 2).exp2() * f64::from(exponent - exponent / 2).exp2())
}
