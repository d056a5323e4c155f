//! The part of an OpenAPI schema that merging and decoding depend on.

use std::collections::BTreeMap;

use doorward_json::{Document, Json, View};
use foldhash::HashMap;
use serde_json::Value;

use crate::scalar::Scalar;

pub(crate) enum Type {
    Scalar(Scalar),
    List(List),
    Map(Map),
    /// Any scalar, any list as a whole, or this map.
    Any(Map),
    /// One of the [`Definitions`], which a field may make atomic or granular.
    Named {
        name: Box<str>,
        atomic: Option<bool>,
    },
}

pub(crate) struct List {
    /// `None` is any value.
    pub item: Option<Box<Type>>,
    pub identity: Identity,
}

/// What tells the items of a list apart.
pub(crate) enum Identity {
    /// Nothing: the list is replaced as a whole.
    Atomic,
    /// Their value: the list is a set.
    Value,
    /// These fields, in alphabetical order.
    Keys(Vec<Box<str>>),
}

/// A struct, a map, or a struct that keeps unknown fields.
pub(crate) struct Map {
    pub fields: BTreeMap<Box<str>, Field>,
    pub others: Others,
    pub atomic: bool,
}

pub(crate) struct Field {
    pub ty: Type,
    /// The default that OpenAPI publishes.
    pub default: Option<Document>,
    /// The defaults that Go code gives, each with the kind that it is for, or with none for every kind.
    pub go_defaults: Box<[(Option<Box<str>>, Document)]>,
    /// The strings that it, or each of its items, may be. Empty if the schema does not say.
    pub choices: Box<[Box<str>]>,
    /// What a Go struct writes when the field is not set.
    pub unset: Option<Document>,
    /// Whether an empty value is a value: zero in a Go pointer, or null in a nullable custom field.
    pub keeps_empty: bool,
    pub is_required: bool,
    /// A valid value for the scalar in it, where its type does not tell one.
    pub example: Option<Box<Value>>,
}

/// What a [`Map`] makes of keys that are not among its fields.
pub(crate) enum Others {
    Unknown,
    Free,
    Typed(Box<Type>),
}

/// A [`Type`] as it applies to one value.
#[derive(Clone, Copy)]
pub(crate) enum Shape<'s> {
    Scalar(Scalar),
    List(&'s List),
    Map { map: &'s Map, atomic: bool },
}

/// The named types of one OpenAPI document.
#[derive(Default)]
pub(crate) struct Definitions(pub HashMap<Box<str>, Type>);

static FREE: Type = Type::Any(Map::free());
pub(crate) static FREE_LIST: List = List { item: None, identity: Identity::Atomic };

impl Type {
    pub(crate) fn named(name: &str) -> Self {
        Self::Named { name: name.into(), atomic: None }
    }
}

impl Field {
    pub(crate) fn of(ty: Type) -> Self {
        let (default, go_defaults, choices, unset, keeps_empty, is_required, example) =
            Default::default();
        Self { ty, default, go_defaults, choices, unset, keeps_empty, is_required, example }
    }

    /// The published default of a field of a Go struct. OpenAPI also gives such a field its zero as a
    /// default, whether or not that is written.
    pub(crate) fn published_go_default(&self) -> Option<&Document> {
        let is_zero = |it: &Document| {
            matches!(it.root().view(), View::String("") | View::Int(0) | View::Bool(false))
        };
        self.default.as_ref().filter(|it| self.keeps_empty || !is_zero(it))
    }

    /// The default of a field of a Go struct, in an otherwise empty struct within an object of `kind`.
    pub(crate) fn go_default(&self, kind: &str) -> Option<&Document> {
        let mut defaults = self.go_defaults.iter();
        let found = defaults.find(|(only, _)| only.as_deref().is_none_or(|only| only == kind));
        found.map(|(_, default)| default).or_else(|| self.published_go_default())
    }
}

impl Map {
    pub(crate) const fn free() -> Self {
        Self { fields: BTreeMap::new(), others: Others::Free, atomic: false }
    }

    /// The type under `key`, unless the key is unknown.
    pub(crate) fn member(&self, key: &str) -> Option<&Type> {
        self.fields.get(key).map(|field| &field.ty).or(self.other_member())
    }

    /// The type under the keys that are not among its fields, unless those are unknown.
    pub(crate) fn other_member(&self) -> Option<&Type> {
        match &self.others {
            Others::Unknown => None,
            Others::Free => Some(&FREE),
            Others::Typed(ty) => Some(ty),
        }
    }
}

impl List {
    pub(crate) fn item(&self) -> &Type {
        self.item.as_deref().unwrap_or(&FREE)
    }
}

impl Definitions {
    /// The type that `ty` stands for, with its name if it has one.
    pub(crate) fn resolve<'s>(&'s self, ty: &'s Type) -> (&'s str, &'s Type) {
        match ty {
            Type::Named { name, .. } => (name, self.0.get(name).unwrap_or(&FREE)),
            _ => ("", ty),
        }
    }

    pub(crate) fn shape<'s>(&'s self, ty: &'s Type, value: Json<'_>) -> Shape<'s> {
        let (ty, atomic) = match ty {
            Type::Named { name, atomic } => (self.0.get(name).unwrap_or(&FREE), *atomic),
            _ => (ty, None),
        };
        match (ty, value.view()) {
            (Type::Scalar(scalar), _) => Shape::Scalar(*scalar),
            (Type::List(list), _) => Shape::List(list),
            (Type::Map(map), _) | (Type::Any(map), View::Object(_) | View::Null) => {
                Shape::Map { map, atomic: atomic.unwrap_or(map.atomic) }
            }
            (Type::Any(_), View::Array(_)) => Shape::List(&FREE_LIST),
            (Type::Any(_), _) => Shape::Scalar(Scalar::Any),
            // References to references could form a cycle, and no API server publishes any.
            (Type::Named { .. }, _) => self.shape(&FREE, value),
        }
    }
}

/// What a value is, in the words of the API server's messages. Never the value itself.
pub(crate) fn type_name(value: Json<'_>) -> &'static str {
    match value.view() {
        View::Null => "null",
        View::Bool(_) => "bool",
        View::Int(_) | View::Uint(_) | View::Float(_) => "number",
        View::String(_) => "string",
        View::Array(_) => "array",
        View::Object(_) => "object",
        View::Unparsed(_) => "a value past the limits",
    }
}
