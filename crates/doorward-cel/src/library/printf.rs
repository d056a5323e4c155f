//! `string.format`, in the version that Kubernetes pins, which prints numbers for `en-US`.

use std::iter::Peekable;
use std::str::Chars;

use super::conversions::string;
use super::{Function, arguments};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::Context;
use crate::types::Type;
use crate::value::text::{double, quoted};
use crate::value::{MAX_DEPTH, TOO_DEEP};
use crate::{Error, Map, Partial, Value};

pub(super) const FUNCTIONS: &[Function] =
    &[Function::linear(&["string.format(list<dyn>) -> string"], format)];

/// A precision above this is refused.
const MAX_PRECISION: usize = 100;

#[derive(Clone, Copy)]
struct Clause {
    verb: char,
    precision: usize,
}

/// Reads the clause after a `%`.
fn clause(template: &mut Peekable<Chars<'_>>) -> Result<Clause, String> {
    template.peek().ok_or("unexpected end of string")?;
    let mut precision = 6;
    if template.next_if_eq(&'.').is_some() {
        let digits: String =
            std::iter::from_fn(|| template.next_if(char::is_ascii_digit)).collect();
        let parsed = digits.parse().ok().filter(|precision| *precision <= MAX_PRECISION);
        precision =
            parsed.ok_or("could not parse formatting clause: error while parsing precision")?;
    }
    match template.next() {
        Some(verb @ ('s' | 'd' | 'f' | 'e' | 'b' | 'x' | 'X' | 'o')) => {
            Ok(Clause { verb, precision })
        }
        other => Err(format!(
            "could not parse formatting clause: unrecognized formatting clause \"{}\"",
            String::from_iter(other)
        )),
    }
}

/// The verbs of a template's clauses, if it is well formed.
pub(crate) fn verbs(template: &str) -> Option<Vec<char>> {
    let mut template = template.chars().peekable();
    let mut verbs = Vec::new();
    while let Some(c) = template.next() {
        if c == '%' && template.next_if_eq(&'%').is_none() {
            verbs.push(clause(&mut template).ok()?.verb);
        }
    }
    Some(verbs)
}

/// Whether Kubernetes' checker lets a verb take this type.
pub(crate) fn accepts(verb: char, ty: &Type) -> bool {
    match (verb, ty) {
        (_, Type::Dyn) => true,
        ('s', Type::List(element)) => accepts(verb, element),
        ('s', Type::Map(key, value)) => accepts(verb, key) && accepts(verb, value),
        ('s', _) => !matches!(ty, Type::Named(_) | Type::Optional(_) | Type::Free),
        ('f' | 'e', _) => matches!(ty, Type::Double | Type::String),
        ('b', Type::Bool) | ('x' | 'X', Type::String | Type::Bytes) => true,
        _ => matches!(ty, Type::Int | Type::Uint),
    }
}

fn format<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    const SUMMARY: &str = "error during formatting";
    arguments!(args => [Value::String(template), values]);
    let values = values.as_list().ok_or(NO_OVERLOAD)?;
    let mut template = template.chars().peekable();
    let mut printer = Printer { cx, out: String::new() };
    let mut used = 0;
    while let Some(c) = template.next() {
        if c != '%' || template.next_if_eq(&'%').is_some() {
            printer.out.push(c);
            continue;
        }
        let value = values
            .get(used)
            .ok_or_else(|| printer.cx.error(SUMMARY, format_args!("index {used} out of range")))?;
        let clause = clause(&mut template).map_err(|message| printer.cx.error(SUMMARY, message))?;
        printer.clause(clause, value).map_err(|error| match error {
            Error::Runtime(error) => {
                printer.cx.error(SUMMARY, format_args!("error during formatting: {error}"))
            }
            other => other,
        })?;
        used += 1;
    }
    printer.cx.string(&printer.out)
}

struct Printer<'c, 'a, 'h> {
    cx: &'c mut Context<'a, 'h>,
    out: String,
}

impl<'a> Printer<'_, 'a, '_> {
    fn write(&mut self, text: &str) -> Outcome<'a, ()> {
        self.cx.work(1 + text.len() / 8)?;
        self.cx.check_memory(self.out.len() + text.len())?;
        self.out.push_str(text);
        Ok(())
    }

    fn clause(&mut self, Clause { verb, precision }: Clause, value: Value<'a>) -> Outcome<'a, ()> {
        let text = match (verb, value) {
            ('s', _) => return self.plain(value, 0),
            ('d' | 'b' | 'o' | 'x' | 'X', Value::Int(number)) => integer(verb, number.into()),
            ('d' | 'b' | 'o' | 'x' | 'X', Value::Uint(number)) => integer(verb, number.into()),
            ('b', Value::Bool(flag)) => u8::from(flag).to_string(),
            ('x' | 'X', Value::String(text)) => hex(verb, text.as_bytes()),
            ('x' | 'X', Value::Bytes(bytes)) => hex(verb, bytes),
            ('f' | 'e', Value::Double(number)) => float(verb, precision, number),
            ('f' | 'e', Value::String(name @ ("NaN" | "Infinity" | "-Infinity"))) => {
                float(verb, precision, name.parse().unwrap_or(f64::NAN))
            }
            _ => return Err(self.wrong_type(verb, value)),
        };
        self.write(&text)
    }

    fn wrong_type(&mut self, verb: char, value: Value<'a>) -> Error<'a> {
        let rule = match verb {
            's' => {
                "string clause can only be used on strings, bools, bytes, ints, doubles, maps, \
                 lists, types, durations, and timestamps"
            }
            'd' => "decimal clause can only be used on integers",
            'f' => "fixed-point clause can only be used on doubles",
            'e' => "scientific clause can only be used on doubles",
            'b' => "only integers and bools can be formatted as binary",
            'o' => "octal clause can only be used on integers",
            _ => "only integers, byte buffers, and strings can be formatted as hex",
        };
        self.cx.error(rule, format_args!("{rule}, was given {}", value.type_name()))
    }

    /// `%s`.
    fn plain(&mut self, value: Value<'a>, depth: usize) -> Outcome<'a, ()> {
        match (value, value.as_list(), value.as_map()) {
            _ if depth > MAX_DEPTH => Err(TOO_DEEP),
            (Value::Null, ..) => self.write("null"),
            (Value::Type(name), ..) => self.write(name),
            (Value::Partial(_), ..) => Err(Partial::WHOLE),
            (Value::Optional(_) | Value::Opaque(_) | Value::Struct(_), ..) => {
                Err(self.wrong_type('s', value))
            }
            (_, Some(list), _) => {
                self.write("[")?;
                for (index, item) in list.iter().enumerate() {
                    self.write(if index == 0 { "" } else { ", " })?;
                    self.member(item, depth + 1)?;
                }
                self.write("]")
            }
            (.., Some(map)) => self.map(map, depth + 1),
            _ => string(self.cx, value).and_then(|text| self.write(text)),
        }
    }

    fn map(&mut self, map: Map<'a>, depth: usize) -> Outcome<'a, ()> {
        let entries = map.iter().map(|(key, value)| match key {
            Value::String(text) => Ok((quoted(text), value)),
            Value::Bool(_) | Value::Int(_) | Value::Uint(_) => Ok((key.brief(), value)),
            _ => Err(Error::text(&"no formatting function for map key of this type")),
        });
        let mut entries = entries.collect::<Outcome<'a, Vec<_>>>()?;
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        self.write("{")?;
        for (index, (key, value)) in entries.into_iter().enumerate() {
            self.write(&format!("{}{key}:", if index == 0 { "" } else { ", " }))?;
            self.member(value, depth)?;
        }
        self.write("}")
    }

    /// A value inside a list or a map, which is written more like a literal.
    fn member(&mut self, value: Value<'a>, depth: usize) -> Outcome<'a, ()> {
        let text = match value {
            Value::String(text) => quoted(text),
            Value::Bytes(_) => format!("b{}", quoted(string(self.cx, value)?)),
            Value::Double(number) if number.is_finite() => format!("{number:.6}"),
            Value::Double(number) => quoted(&double(number)),
            Value::Timestamp(_) => format!("timestamp(\"{}\")", string(self.cx, value)?),
            Value::Duration(_) => format!("duration(\"{}\")", string(self.cx, value)?),
            _ => return self.plain(value, depth),
        };
        self.write(&text)
    }
}

fn integer(verb: char, number: i128) -> String {
    let (sign, magnitude) = (if number < 0 { "-" } else { "" }, number.unsigned_abs());
    match verb {
        'b' => format!("{sign}{magnitude:b}"),
        'o' => format!("{sign}{magnitude:o}"),
        'x' => format!("{sign}{magnitude:x}"),
        'X' => format!("{sign}{magnitude:X}"),
        _ => number.to_string(),
    }
}

fn hex(verb: char, bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    let text: String = digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect();
    if verb == 'X' { text.to_ascii_uppercase() } else { text }
}

fn float(verb: char, precision: usize, number: f64) -> String {
    let sign = if number < 0.0 { "-" } else { "" };
    let magnitude = match number.abs() {
        magnitude if magnitude.is_nan() => "NaN".to_owned(),
        f64::INFINITY => "∞".to_owned(),
        magnitude if verb == 'f' => grouped(&format!("{magnitude:.precision$}")),
        magnitude => scientific(magnitude),
    };
    // For `%e`, cel-go passes the precision as a width.
    let width = if verb == 'e' { precision } else { 0 };
    format!("{:>width$}", format!("{sign}{magnitude}"))
}

/// Puts commas between the thousands.
fn grouped(number: &str) -> String {
    let whole = number.find('.').unwrap_or(number.len());
    let mut out = String::new();
    for (index, c) in number.char_indices() {
        if index > 0 && index < whole && (whole - index).is_multiple_of(3) {
            out.push(',');
        }
        out.push(c);
    }
    out
}

fn scientific(magnitude: f64) -> String {
    let text = format!("{magnitude:.6e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    let superscript =
        |c: char| c.to_digit(10).and_then(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit as usize));
    let sign = if exponent.starts_with('-') { "⁻" } else { "" };
    let exponent: String = exponent.chars().filter_map(superscript).collect();
    format!("{digits}×10{sign}{exponent:⁰>2}")
}
