//! Run-time values: small, `Copy`, and borrowed from JSON, a program or the arena.

mod collections;
mod compare;
mod draft;
mod sketch;
pub(crate) mod text;

use bumpalo::Bump;
pub(crate) use collections::{Entry, key_order};
pub use collections::{List, Map};
pub(crate) use compare::Equality;
use doorward_json::{Array, Json, Kept, Object, Projection, View};

use crate::Error;
use crate::error::Outcome;

/// How deep a value may nest and still be compared, printed or turned into JSON.
pub(crate) const MAX_DEPTH: usize = 300;
pub(crate) const TOO_DEEP: Error<'static> = Error::text(&"the value nests too deeply");

/// The error for any use of a [`Value::Unparsed`].
pub(crate) const UNPARSED: Error<'static> =
    Error::text(&"the value cannot be read: it nests too deeply, or is too large a number");

/// A CEL value.
#[derive(Clone, Copy, Debug)]
#[repr(u64)] // A whole word, so that values move as three aligned words.
#[expect(missing_docs, reason = "the names are those of CEL's types")]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(&'a str),
    Bytes(&'a [u8]),
    /// A duration in nanoseconds.
    Duration(i64),
    Timestamp(Timestamp),
    /// A type, by name.
    Type(&'a str),
    Optional(Option<&'a Value<'a>>),
    /// A computed list. [`Value::as_list`] reads either kind.
    List(&'a [Value<'a>]),
    /// A list read in place.
    JsonList(Array<'a>),
    /// A computed map, its keys sorted and distinct. [`Value::as_map`] reads either kind.
    Map(&'a [(Value<'a>, Value<'a>)]),
    /// A map read in place.
    JsonMap(Object<'a>),
    /// An object of which only some fields were kept.
    Partial(&'a Partial<'a>),
    /// `Object{}` or `JSONPatch{}`.
    Struct(&'a Struct<'a>),
    /// A value of a library's type, such as a quantity.
    Opaque(&'a Opaque<'a>),
    /// JSON that was [left unparsed](View::Unparsed). It is present, and using it is an error.
    Unparsed,
}

/// An instant, with the offset from UTC that it was written in.
#[derive(Clone, Copy, Debug)]
pub struct Timestamp {
    pub(crate) seconds: i64,
    pub(crate) nanos: u32,
    pub(crate) offset: i32,
}

/// An object of which only some fields were kept.
#[derive(Debug)]
pub struct Partial<'a> {
    object: Object<'a>,
    kept: &'a Projection,
}

/// The value of a struct literal.
#[derive(Debug)]
pub struct Struct<'a> {
    pub(crate) type_name: &'a str,
    pub(crate) fields: &'a [Entry<'a>],
}

/// A value of a library's type: plain values that only that library interprets.
#[derive(Debug)]
pub struct Opaque<'a> {
    pub(crate) kind: &'static OpaqueType,
    pub(crate) parts: &'a [Value<'a>],
}

/// What the core needs to know of a library's type.
#[derive(Debug)]
pub(crate) struct OpaqueType {
    pub name: &'static str,
    pub equal: fn(&[Value<'_>], &[Value<'_>]) -> Equality,
    /// The value as JSON shows it, if it has such a form.
    pub text: fn(&[Value<'_>]) -> Option<String>,
}

impl OpaqueType {
    /// A type whose last part is its text, by which it is also compared.
    pub const fn textual(name: &'static str) -> Self {
        Self {
            name,
            equal: |a, b| (text_part(a) == text_part(b)).into(),
            text: |parts| text_part(parts).map(str::to_owned),
        }
    }

    pub fn wrap<'a>(&'static self, arena: &'a Bump, parts: &[Value<'a>]) -> Value<'a> {
        Value::Opaque(arena.alloc(Opaque { kind: self, parts: arena.alloc_slice_copy(parts) }))
    }

    /// The parts of `value`, or "no such overload" if it has another type.
    pub fn parts<'a>(&'static self, value: &Value<'a>) -> Outcome<'a, &'a [Value<'a>]> {
        match value {
            Value::Opaque(opaque) if std::ptr::eq(opaque.kind, self) => Ok(opaque.parts),
            _ => Err(crate::error::NO_OVERLOAD),
        }
    }
}

pub(crate) fn text_part<'a>(parts: &[Value<'a>]) -> Option<&'a str> {
    parts.last()?.as_str()
}

impl<'a> Value<'a> {
    /// Reads JSON in place. As in Kubernetes, an integer too large for `int` is a `double`.
    #[inline]
    pub fn from_json(json: Json<'a>) -> Self {
        match json.view() {
            View::Null => Self::Null,
            View::Bool(value) => Self::Bool(value),
            View::Int(value) => Self::Int(value),
            View::Uint(value) => Self::Double(value as f64),
            View::Float(value) => Self::Double(value),
            View::String(value) => Self::String(value),
            View::Array(value) => Self::JsonList(value),
            View::Object(value) => Self::JsonMap(value),
            View::Unparsed(_) => Self::Unparsed,
        }
    }

    /// Reads JSON of which only the fields in `kept` were kept. To read another field, or the
    /// object as a whole, is an error.
    pub fn projected(arena: &'a Bump, json: Json<'a>, kept: &'a Projection) -> Self {
        match json.view() {
            View::Object(object) => Self::Partial(arena.alloc(Partial { object, kept })),
            View::Array(array) => Self::List(arena.alloc_slice_fill_with(array.len(), |index| {
                array.get(index).map_or(Self::Null, |item| Self::projected(arena, item, kept))
            })),
            _ => Self::from_json(json),
        }
    }

    /// The bool, if this is one.
    pub fn as_bool(self) -> Option<bool> {
        if let Self::Bool(value) = self { Some(value) } else { None }
    }

    /// The string, if this is one.
    pub fn as_str(self) -> Option<&'a str> {
        if let Self::String(value) = self { Some(value) } else { None }
    }

    /// The text under which an index keeps this, if it is a string, an integer or a boolean.
    pub fn as_key(self, arena: &'a Bump) -> Option<&'a str> {
        match self {
            Self::String(text) => Some(text),
            Self::Int(number) => Some(arena.alloc_str(&number.to_string())),
            Self::Uint(number) => Some(arena.alloc_str(&number.to_string())),
            Self::Bool(value) => Some(if value { "true" } else { "false" }),
            _ => None,
        }
    }

    /// Whether this is `null`.
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    /// The list, if this is one.
    #[inline]
    pub fn as_list(self) -> Option<List<'a>> {
        match self {
            Self::List(values) => Some(List::Values(values)),
            Self::JsonList(array) => Some(List::Json(array)),
            _ => None,
        }
    }

    /// The entries of a map, or the fields of a struct.
    #[inline]
    pub fn as_map(self) -> Option<Map<'a>> {
        match self {
            Self::Map(entries) => Some(Map::Entries(entries)),
            Self::Struct(value) => Some(Map::Entries(value.fields)),
            Self::JsonMap(object) => Some(Map::Json(object)),
            _ => None,
        }
    }

    /// The name that a struct literal was written with, such as `Object.spec`.
    pub fn struct_type(self) -> Option<&'a str> {
        if let Self::Struct(value) = self { Some(value.type_name) } else { None }
    }

    /// The name of the value's type, as `type()` gives it.
    pub fn type_name(self) -> &'a str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::Type(_) => "type",
            Self::Optional(_) => "optional_type",
            Self::List(_) | Self::JsonList(_) => "list",
            Self::Map(_) | Self::JsonMap(_) | Self::Partial(_) => "map",
            Self::Struct(value) => value.type_name,
            Self::Opaque(value) => value.kind.name,
            Self::Unparsed => "unreadable value",
        }
    }

    pub(crate) fn optional(arena: &'a Bump, value: Option<Self>) -> Self {
        Self::Optional(value.map(|value| &*arena.alloc(value)))
    }

    /// What `size()` gives, if the value has a size.
    #[inline]
    pub(crate) fn size(self) -> Option<usize> {
        match self {
            Self::String(text) if text.is_ascii() => Some(text.len()),
            Self::String(text) => Some(text.chars().count()),
            Self::Bytes(bytes) => Some(bytes.len()),
            Self::List(values) => Some(values.len()),
            Self::JsonList(array) => Some(array.len()),
            Self::Map(entries) => Some(entries.len()),
            Self::JsonMap(object) => Some(object.len()),
            _ => None,
        }
    }
}

impl<'a> Partial<'a> {
    /// The error for needing all of the object.
    pub(crate) const WHOLE: Error<'static> = Error::not_kept(None);

    pub(crate) fn get(&self, arena: &'a Bump, field: &str) -> Outcome<'a, Option<Value<'a>>> {
        let value = self.object.get(field);
        match self.kept.child(field) {
            Kept::Whole => Ok(value.map(Value::from_json)),
            Kept::Part(kept) => Ok(value.map(|json| Value::projected(arena, json, kept))),
            Kept::LeftOut => {
                Err(Error::not_kept(Some(arena.alloc(Value::String(arena.alloc_str(field))))))
            }
        }
    }
}
