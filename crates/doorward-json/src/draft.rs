//! A JSON value under construction.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::builder::Builder;
use crate::{Document, Json, LimitError, View};

/// A copy-on-write tree: only the containers on the way to an edit are ever copied.
#[derive(Clone, Debug)]
pub enum Draft<'a> {
    /// An untouched value of some document.
    Shared(Json<'a>),
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A signed integer.
    Int(i64),
    /// An unsigned integer.
    Uint(u64),
    /// A finite number.
    Float(f64),
    /// A string.
    String(Cow<'a, str>),
    /// An array.
    Array(Vec<Draft<'a>>),
    /// An object.
    Object(BTreeMap<Cow<'a, str>, Draft<'a>>),
}

impl<'a> Draft<'a> {
    /// Replaces [`Draft::Shared`] by the variant of its type, one level deep.
    pub fn open(&mut self) -> &mut Self {
        if let Self::Shared(value) = *self {
            *self = match value.view() {
                View::Null => Self::Null,
                View::Bool(value) => Self::Bool(value),
                View::Int(value) => Self::Int(value),
                View::Uint(value) => Self::Uint(value),
                View::Float(value) => Self::Float(value),
                View::String(value) => Self::String(value.into()),
                View::Array(items) => Self::Array(items.iter().map(Self::Shared).collect()),
                View::Object(members) => Self::Object(
                    members.iter().map(|(key, value)| (key.into(), Self::Shared(value))).collect(),
                ),
            };
        }
        self
    }

    /// The members, if this is an object.
    pub fn members(&mut self) -> Option<&mut BTreeMap<Cow<'a, str>, Self>> {
        if let Self::Object(members) = self.open() { Some(members) } else { None }
    }

    /// Writes the tree out as a document of its own.
    pub fn freeze(&self) -> Result<Document, LimitError> {
        let mut builder = Builder::default();
        self.build(&mut builder)?;
        Ok(builder.finish())
    }

    fn build(&self, builder: &mut Builder) -> Result<(), LimitError> {
        builder.check_size()?;
        match self {
            Self::Shared(value) => builder.copy(*value, None)?,
            Self::Null => builder.null(),
            Self::Bool(value) => builder.bool(*value),
            Self::Int(value) => builder.int(*value),
            Self::Uint(value) => builder.uint(*value),
            Self::Float(value) => builder.float(*value),
            Self::String(value) => builder.string(value)?,
            Self::Array(items) => {
                let opened = builder.begin()?;
                items.iter().try_for_each(|item| item.build(builder))?;
                builder.end_array(opened);
            }
            Self::Object(members) => {
                let opened = builder.begin()?;
                for (key, value) in members {
                    builder.string(key)?;
                    value.build(builder)?;
                }
                builder.end_sorted_object(opened);
            }
        }
        Ok(())
    }
}

impl<'a> From<Json<'a>> for Draft<'a> {
    fn from(value: Json<'a>) -> Self {
        Self::Shared(value)
    }
}
