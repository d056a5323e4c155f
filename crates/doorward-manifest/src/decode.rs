//! Reads a value into a type, with errors that have a field path and use YAML's terms, not Rust's.

use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer};
use serde::de::{self, DeserializeSeed, Expected, Unexpected, Visitor};
use serde::{Deserialize, forward_to_deserialize_any};
use serde_json::{Map, Value};

use crate::text::{head, nearest};
use crate::{Diagnostic, FieldPath, Manifest, Segment};

/// Characters quoted of a key or a value.
const QUOTED_CHARS: usize = 60;

impl Manifest {
    /// Reads the value into a type. As in Go, a struct's field that is null counts as absent.
    pub fn deserialize<'m, T: Deserialize<'m>>(&'m self) -> Result<T, Diagnostic> {
        T::deserialize(Decoder(self.value())).map_err(|Error { message, help, in_key, path }| {
            let path: FieldPath = path.into_iter().rev().collect();
            let locate = if in_key { Self::error_at_key } else { Self::error_at };
            help.into_iter().fold(locate(self, &path, message), Diagnostic::with_help)
        })
    }
}

#[derive(Debug, Default)]
struct Error {
    message: String,
    help: Option<String>,
    in_key: bool,
    /// Innermost first, as it grows on the way out.
    path: Vec<Segment>,
}

impl Error {
    fn under(mut self, segment: Segment) -> Self {
        self.path.push(segment);
        self
    }

    fn unknown(what: &str, name: &str, known: &[&str]) -> Self {
        let help = match nearest(name, known.iter().copied()) {
            Some(meant) => Some(format!("did you mean `{meant}`?")),
            None if known.is_empty() => None,
            None => Some(format!("expected one of `{}`", known.join("`, `"))),
        };
        let message = format!("unknown {what} `{}`", head(name, QUOTED_CHARS));
        Self { message, help, ..Self::default() }
    }
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), ..Self::default() }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        use Unexpected::{Bool, Float, Signed, Unsigned};
        let is_scalar = matches!(found, Bool(_) | Signed(_) | Unsigned(_) | Float(_));
        let wants_quotes = is_scalar && describe_expected(expected) == "a string";
        let help = wants_quotes.then(|| "put it in quotes".to_owned());
        Self { help, ..Self::invalid_value(found, expected) }
    }

    fn invalid_value(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let (expected, found) = (describe_expected(expected), describe_found(found));
        Self::custom(format!("expected {expected}, found {found}"))
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", name, known)
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", name, known)
    }

    fn missing_field(name: &'static str) -> Self {
        Self::custom(format!("missing key `{name}`"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

fn describe_expected(expected: &dyn Expected) -> String {
    let text = expected.to_string();
    match text.as_str() {
        "a borrowed string" => "a string",
        "a sequence" => "a list",
        "a map" => "a mapping",
        "u8" => "an integer from 0 to 255",
        "u16" => "an integer from 0 to 65535",
        "u32" => "an integer from 0 to 4294967295",
        "u64" | "usize" => "an integer of 0 or more",
        "i32" => "a 32-bit integer",
        "i64" => "an integer",
        "f32" | "f64" => "a number",
        other if other.starts_with("struct ") => "a mapping",
        other if other.starts_with("enum ") => "a string",
        other => other,
    }
    .to_owned()
}

fn describe_found(found: Unexpected<'_>) -> String {
    match found {
        Unexpected::Unit => "nothing".to_owned(),
        Unexpected::Seq => "a list".to_owned(),
        Unexpected::Map => "a mapping".to_owned(),
        Unexpected::Str(text) => format!("the string \"{}\"", head(text, QUOTED_CHARS)),
        Unexpected::Bool(flag) => format!("the boolean {flag}"),
        Unexpected::Signed(number) => format!("the number {number}"),
        Unexpected::Unsigned(number) => format!("the number {number}"),
        Unexpected::Float(number) => format!("the number {number}"),
        other => other.to_string(),
    }
}

struct Decoder<'m>(&'m Value);

impl<'m> de::Deserializer<'m> for Decoder<'m> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'m>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(whole), _) => visitor.visit_u64(whole),
                (None, Some(whole)) => visitor.visit_i64(whole),
                (None, None) => visitor.visit_f64(number.as_f64().unwrap_or(f64::NAN)),
            },
            Value::String(text) => visitor.visit_borrowed_str(text),
            Value::Array(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            Value::Object(fields) => visitor.visit_map(Fields::new(fields, &[])),
        }
    }

    fn deserialize_option<V: Visitor<'m>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.0.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'m>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'m>>(
        self,
        _: &'static str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0 {
            Value::Object(fields) => visitor.visit_map(Fields::new(fields, known)),
            // serde would take a list as the struct's fields in order.
            Value::Array(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'m>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.0 {
            Value::String(name) => visitor.visit_enum(BorrowedStrDeserializer::new(name)),
            Value::Object(fields) if fields.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(Fields::new(fields, &[])))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        <W: Visitor<'m>>
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

struct Items<'m>(std::iter::Enumerate<std::slice::Iter<'m, Value>>);

impl<'m> de::SeqAccess<'m> for Items<'m> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'m>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        let Some((index, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(Decoder(item))
            .map(Some)
            .map_err(|error| error.under(Segment::Index(index)))
    }
}

struct Fields<'m> {
    entries: serde_json::map::Iter<'m>,
    absent_if_null: &'static [&'static str],
    current: Option<(&'m String, &'m Value)>,
}

impl<'m> Fields<'m> {
    fn new(fields: &'m Map<String, Value>, absent_if_null: &'static [&'static str]) -> Self {
        Self { entries: fields.iter(), absent_if_null, current: None }
    }
}

impl<'m> de::MapAccess<'m> for Fields<'m> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'m>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.current = self
            .entries
            .find(|(key, value)| !value.is_null() || !self.absent_if_null.contains(&key.as_str()));
        let Some((key, _)) = self.current else { return Ok(None) };
        let name = seed.deserialize(BorrowedStrDeserializer::<Error>::new(key));
        let error_in_key = |error| Error { in_key: true, ..error }.under(Segment::key(key));
        name.map(Some).map_err(error_in_key)
    }

    fn next_value_seed<S: DeserializeSeed<'m>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let Some((key, value)) = self.current.take() else {
            return Err(de::Error::custom("a value was asked for before its key"));
        };
        seed.deserialize(Decoder(value)).map_err(|error| error.under(Segment::key(key)))
    }
}
