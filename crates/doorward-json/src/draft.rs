//! A JSON value under construction.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;

use crate::builder::Builder;
use crate::{Document, Json, LimitError, View};

/// [`Draft::freeze_over`] copies all of the base document, so it does not reuse a larger one.
const MAX_BASE_BYTES: usize = 256 << 10;

/// A copy-on-write tree: only the containers on the way to an edit are ever copied.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the variants are JSON's types")]
pub enum Draft<'a> {
    /// An untouched value of some document.
    Shared(Json<'a>),
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    /// A finite number.
    Float(f64),
    String(Cow<'a, str>),
    Array(Vec<Draft<'a>>),
    Object(BTreeMap<Cow<'a, str>, Draft<'a>>),
}

impl<'a> Draft<'a> {
    /// Replaces [`Draft::Shared`] by the variant of its type, one level deep. An unparsed value has none.
    pub fn open(&mut self) -> &mut Self {
        if let Self::Shared(value) = *self {
            *self = match value.view() {
                View::Unparsed(_) => return self,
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

    /// Copies the member at a path of keys from `source`, or removes it if `source` has none.
    pub fn copy_member(&mut self, keys: &[&'a str], source: Json<'a>) {
        let (Some((&key, rest)), Some(members)) = (keys.split_first(), self.members()) else {
            return;
        };
        match (source.get(key), rest) {
            (Some(value), []) => drop(members.insert(key.into(), value.into())),
            (None, []) => drop(members.remove(key)),
            (Some(value), _) => {
                let member = members.entry(key.into()).or_insert(Self::Object(BTreeMap::new()));
                member.copy_member(rest, value);
            }
            (None, _) => {
                members.get_mut(key).into_iter().for_each(|it| it.copy_member(rest, Json::null()))
            }
        }
    }

    /// Makes an integer of each whole double, as Go does when it writes one. It cannot read `3.0`
    /// into an integer field.
    pub fn narrow_whole_numbers(&mut self) {
        const INT64: Range<f64> = i64::MIN as f64..i64::MAX as f64;
        if matches!(self, Self::Shared(value) if !has_float(*value)) {
            return;
        }
        match self.open() {
            &mut Self::Float(value) if value.fract() == 0.0 && INT64.contains(&value) => {
                *self = Self::Int(value as i64)
            }
            Self::Array(items) => items.iter_mut().for_each(Self::narrow_whole_numbers),
            Self::Object(members) => members.values_mut().for_each(Self::narrow_whole_numbers),
            _ => {}
        }
    }

    /// Writes the tree out as a document of its own.
    pub fn freeze(&self) -> Result<Document, LimitError> {
        let mut builder = Builder::default();
        self.build(&mut builder, None)?;
        Ok(builder.finish_compactly())
    }

    /// Like [`freeze`](Self::freeze), for an edit of `base`. What the edit left in place is not
    /// written again, and a [`Lineage`](crate::Lineage) knows it as untouched.
    pub fn freeze_over(&self, base: Json<'_>) -> Result<Document, LimitError> {
        if base.document.heap_size() > MAX_BASE_BYTES {
            return self.freeze();
        }
        let mut builder = Builder::over(base.document);
        self.build(&mut builder, Some(base))?;
        Ok(builder.finish())
    }

    /// `old` is what the base has in this place. A value that moved is copied, so that the limits on
    /// depth and size see it.
    fn build(&self, builder: &mut Builder, old: Option<Json<'_>>) -> Result<(), LimitError> {
        builder.check_size()?;
        let is_in_place = |value: &Json<'_>| {
            old.is_some_and(|old| old.node == value.node && ptr::eq(old.document, value.document))
        };
        match self {
            Self::Shared(value) if is_in_place(value) => builder.reuse(*value),
            Self::Shared(value) => builder.copy(*value, None)?,
            Self::Null => builder.null(),
            Self::Bool(value) => builder.bool(*value),
            Self::Int(value) => builder.int(*value),
            Self::Uint(value) => builder.uint(*value),
            Self::Float(value) => builder.float(*value),
            Self::String(value) => builder.string(value)?,
            Self::Array(items) => {
                let opened = builder.begin()?;
                for (index, item) in items.iter().enumerate() {
                    // The items of a deferred array lie in a document of their own.
                    let old = old.and_then(|old| {
                        old.as_array()?.get(index).filter(|it| ptr::eq(it.document, old.document))
                    });
                    item.build(builder, old)?;
                }
                builder.end_array(opened);
            }
            Self::Object(members) => {
                let opened = builder.begin()?;
                for (key, value) in members {
                    builder.string(key)?;
                    value.build(builder, old.and_then(|old| old.get(key)))?;
                }
                builder.end_sorted_object(opened);
            }
        }
        Ok(())
    }
}

fn has_float(value: Json<'_>) -> bool {
    match value.view() {
        View::Float(_) => true,
        View::Array(items) => items.iter().any(has_float),
        View::Object(members) => members.iter().any(|(_, member)| has_float(member)),
        _ => false,
    }
}

impl<'a> From<Json<'a>> for Draft<'a> {
    fn from(value: Json<'a>) -> Self {
        Self::Shared(value)
    }
}
