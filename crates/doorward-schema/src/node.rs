//! The types within a schema, for the type checker.

use crate::Schema;
use crate::scalar::Scalar;
use crate::schema::Storage;
use crate::types::{Definitions, Identity, List, Others, Type};

/// The type of one value in an object.
#[derive(Clone, Copy)]
pub struct Node<'s> {
    definitions: &'s Definitions,
    /// The kind of the whole object, if it is a Go struct.
    go_kind: Option<&'s str>,
    name: &'s str,
    ty: &'s Type,
    choices: &'s [Box<str>],
}

/// What a [`Node`] holds.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the names are those of JSON Schema")]
pub enum NodeKind<'s> {
    /// The schema does not say, or allows several types.
    Any,
    Boolean,
    Integer,
    /// An integer or a double.
    Number,
    String,
    /// A string such as `500m`.
    Quantity,
    IntOrString,
    Array(Node<'s>),
    /// An object with any keys, and values of this type.
    Map(Node<'s>),
    /// An object with named [fields](Node::field). An open one may have others too.
    Struct {
        is_open: bool,
    },
}

impl Schema {
    /// The type of a whole object.
    pub fn root(&self) -> Node<'_> {
        let go_kind = if let Storage::Go(kind) = &self.0.storage { Some(&**kind) } else { None };
        let (definitions, ty) = (&*self.0.definitions, &self.0.root);
        Node { definitions, go_kind, name: "", ty, choices: &[] }.inner(ty, &[])
    }
}

impl<'s> Node<'s> {
    /// What it holds.
    pub fn kind(self) -> NodeKind<'s> {
        match self.ty {
            Type::Scalar(Scalar::Bool) => NodeKind::Boolean,
            Type::Scalar(Scalar::Int32 | Scalar::Int64) => NodeKind::Integer,
            Type::Scalar(Scalar::Number) => NodeKind::Number,
            Type::Scalar(Scalar::Quantity) => NodeKind::Quantity,
            Type::Scalar(Scalar::IntOrString) => NodeKind::IntOrString,
            Type::Scalar(Scalar::Any) | Type::Any(_) | Type::Named { .. } => NodeKind::Any,
            Type::Scalar(_) => NodeKind::String,
            Type::List(list) => NodeKind::Array(self.inner(list.item(), self.choices)),
            Type::Map(map) => match &map.others {
                Others::Typed(values) => NodeKind::Map(self.inner(values, &[])),
                others => NodeKind::Struct { is_open: matches!(others, Others::Free) },
            },
        }
    }

    /// A struct's field, and whether every object has it: it is required, has a default, or Go always
    /// writes it.
    pub fn field(self, name: &str) -> Option<(Self, bool)> {
        let Type::Map(map) = self.ty else { return None };
        let field = map.fields.get(name)?;
        let is_present = field.is_required
            || field.unset.as_ref().is_some_and(|it| !it.root().is_null())
            || self.go_kind.map_or(field.default.as_ref(), |kind| field.go_default(kind)).is_some();
        Some((self.inner(&field.ty, &field.choices), is_present))
    }

    /// The names of a struct's fields.
    pub fn field_names(self) -> impl Iterator<Item = &'s str> {
        let map = if let Type::Map(map) = self.ty { Some(map) } else { None };
        map.into_iter().flat_map(|map| map.fields.keys().map(|name| &**name))
    }

    /// The fields by which the items of a list are merged, if it has any.
    pub fn merge_keys(self) -> impl Iterator<Item = &'s str> {
        let keys = match self.ty {
            Type::List(List { identity: Identity::Keys(keys), .. }) => &keys[..],
            _ => &[],
        };
        keys.iter().map(|key| &**key)
    }

    /// The strings that it may be, if the schema lists them.
    pub fn choices(self) -> impl Iterator<Item = &'s str> + Clone {
        self.choices.iter().map(|choice| &**choice)
    }

    /// The name of its Go type, such as `Container`, if it has one.
    pub fn type_name(self) -> &'s str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    fn inner(self, ty: &'s Type, choices: &'s [Box<str>]) -> Self {
        let (name, ty) = self.definitions.resolve(ty);
        Self { name, ty, choices, ..self }
    }
}

/// Two nodes are equal if they are the same part of one schema.
impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.ty, other.ty)
    }
}
