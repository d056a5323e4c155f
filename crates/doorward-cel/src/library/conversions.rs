//! `size`, negation, and the conversions between scalars.

use super::{Function, arguments, time};
use crate::Value::{self, Bool, Bytes, Double, Duration, Int, String as Text, Uint};
use crate::error::{NO_OVERLOAD, OVERFLOW, Outcome, UNSIGNED_OVERFLOW};
use crate::eval::Context;
use crate::value::text;
use crate::{Error, Timestamp};

/// CEL cannot catch an error, so a conversion of the user's text needs a test to go before it.
pub(super) const EXTENSIONS: &[Function] =
    &[Function::linear(&["isDouble(string) -> bool"], |_, args| {
        arguments!(args => [Text(text)]);
        Ok(Bool(parse_double(text).is_some()))
    })];

/// The signatures of the conversions to one type, such as `int(string) -> int`.
macro_rules! conversion {
    ($to:literal from $($from:literal)*) => { &[$(concat!($to, "(", $from, ") -> ", $to)),*] };
}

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
            value.size().map(|size| Int(size as i64)).ok_or(NO_OVERLOAD)
        },
    ),
    Function::new(&["-_(int) -> int", "-_(double) -> double"], |_, args| match *args {
        [Int(value)] => value.checked_neg().map(Int).ok_or(OVERFLOW),
        [Duration(value)] => value.checked_neg().map(Duration).ok_or(OVERFLOW),
        [Double(value)] => Ok(Double(-value)),
        _ => Err(NO_OVERLOAD),
    }),
    Function::new(&["dyn(A) -> dyn"], |_, args| args.first().copied().ok_or(NO_OVERLOAD)),
    Function::new(&["type(A) -> type"], |_, args| {
        arguments!(args => [value]);
        Ok(Value::Type(value.type_name()))
    }),
    Function::new(conversion!("bool" from "bool" "string"), |cx, args| match *args {
        [value @ Bool(_)] => Ok(value),
        [Text("1" | "t" | "T" | "true" | "TRUE" | "True")] => Ok(Bool(true)),
        [Text("0" | "f" | "F" | "false" | "FALSE" | "False")] => Ok(Bool(false)),
        [Text(_)] => Err(parse_error(cx, "bool")),
        _ => Err(NO_OVERLOAD),
    }),
    Function::new(conversion!("bytes" from "bytes" "string"), |_, args| match *args {
        [value @ Bytes(_)] => Ok(value),
        [Text(text)] => Ok(Bytes(text.as_bytes())),
        _ => Err(NO_OVERLOAD),
    }),
    Function::new(
        conversion!("int" from "int" "uint" "double" "string" "duration" "timestamp"),
        |cx, args| int(cx, args).map(Int),
    ),
    Function::new(conversion!("uint" from "uint" "int" "double" "string"), |cx, args| {
        uint(cx, args).map(Uint)
    }),
    Function::new(
        conversion!("double" from "double" "int" "uint" "string"),
        |cx, args| match *args {
            [value @ Double(_)] => Ok(value),
            [Int(value)] => Ok(Double(value as f64)),
            [Uint(value)] => Ok(Double(value as f64)),
            [Text(text)] => parse_double(text).map(Double).ok_or_else(|| parse_error(cx, "double")),
            _ => Err(NO_OVERLOAD),
        },
    ),
    Function::new(
        conversion!("string" from "string" "bool" "int" "uint" "double" "bytes" "duration" "timestamp"),
        |cx, args| {
            arguments!(args => [value]);
            string(cx, value).map(Text)
        },
    ),
    Function::new(conversion!("duration" from "duration" "string"), |cx, args| match *args {
        [value @ Duration(_)] => Ok(value),
        [Text(text)] => time::parse_duration(text)
            .map(Duration)
            .ok_or_else(|| parse_error(cx, "google.protobuf.Duration")),
        _ => Err(NO_OVERLOAD),
    }),
    Function::new(conversion!("timestamp" from "timestamp" "int" "string"), |cx, args| {
        let time = match *args {
            [Value::Timestamp(time)] => time,
            [Int(seconds)] => Timestamp { seconds, nanos: 0, offset: 0 },
            [Text(text)] => time::parse_timestamp(text)
                .ok_or_else(|| parse_error(cx, "google.protobuf.Timestamp"))?,
            _ => return Err(NO_OVERLOAD),
        };
        time.shifted(0).map(Value::Timestamp)
    }),
];

fn parse_error<'a>(cx: &mut Context<'a, '_>, target: &str) -> Error<'a> {
    let summary = "type conversion error";
    cx.error(summary, format_args!("{summary} from 'string' to '{target}'"))
}

fn int<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a, i64> {
    match *args {
        [Int(value) | Duration(value)] => Ok(value),
        [Uint(value)] => i64::try_from(value).map_err(|_| OVERFLOW),
        [Double(value)] if value.abs() < i64::MAX as f64 => Ok(value as i64),
        [Double(_)] => Err(OVERFLOW),
        [Text(text)] => text.parse().map_err(|_| parse_error(cx, "int")),
        [Value::Timestamp(time)] => Ok(time.seconds),
        _ => Err(NO_OVERLOAD),
    }
}

fn uint<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a, u64> {
    match *args {
        [Uint(value)] => Ok(value),
        [Int(value @ 0..)] => Ok(value.unsigned_abs()),
        [Double(value)] if (0.0..u64::MAX as f64).contains(&value) => Ok(value as u64),
        [Int(_) | Double(_)] => Err(UNSIGNED_OVERFLOW),
        [Text(text)] => parse_digits(text).ok_or_else(|| parse_error(cx, "uint")),
        _ => Err(NO_OVERLOAD),
    }
}

/// A number written as digits alone, with no sign.
pub(super) fn parse_digits<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

pub(super) fn string<'a>(cx: &mut Context<'a, '_>, value: Value<'a>) -> Outcome<'a, &'a str> {
    match value {
        Text(text) => Ok(text),
        Bytes(bytes) => {
            cx.scan(bytes.len())?;
            str::from_utf8(bytes)
                .map_err(|_| Error::text(&"invalid UTF-8 in bytes, cannot convert to string"))
        }
        Bool(_) | Int(_) | Uint(_) | Double(_) => cx.copy_str(&value.brief()),
        Duration(nanos) => cx.copy_str(&text::duration(nanos)),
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
