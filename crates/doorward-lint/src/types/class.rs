//! The sorts of value that a type may have when the expression runs.

use std::fmt;

use doorward_cel::Type;
use doorward_schema::NodeKind;

use super::Ty;
use crate::finding::listed;

/// A set of sorts. Values of two types can be equal only if their classes overlap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Class(u16);

impl Class {
    pub(crate) const NULL: Self = Self(1);
    pub(crate) const BOOL: Self = Self(1 << 1);
    pub(crate) const NUMBER: Self = Self(1 << 2);
    pub(crate) const STRING: Self = Self(1 << 3);
    pub(crate) const LIST: Self = Self(1 << 4);
    pub(crate) const MAP: Self = Self(1 << 5);
    pub(crate) const OPTIONAL: Self = Self(1 << 6);
    const BYTES: Self = Self(1 << 7);
    const DURATION: Self = Self(1 << 8);
    const TIMESTAMP: Self = Self(1 << 9);
    const OTHER: Self = Self(1 << 10);
    const ANY: Self = Self(u16::MAX);

    /// What JSON has, but for null.
    pub(crate) const JSON: Self =
        Self::BOOL.or(Self::NUMBER).or(Self::STRING).or(Self::LIST).or(Self::MAP);
    /// What a lookup's index takes as a key.
    pub(crate) const INDEX_KEY: Self = Self::STRING.or(Self::NUMBER).or(Self::BOOL);
    /// What `<` can compare.
    pub(crate) const ORDERED: Self = Self::BOOL
        .or(Self::NUMBER)
        .or(Self::STRING)
        .or(Self::BYTES)
        .or(Self::DURATION)
        .or(Self::TIMESTAMP);

    const NAMES: [(Self, &str); 11] = [
        (Self::NULL, "null"),
        (Self::BOOL, "a boolean"),
        (Self::NUMBER, "a number"),
        (Self::STRING, "a string"),
        (Self::LIST, "a list"),
        (Self::MAP, "an object"),
        (Self::OPTIONAL, "an optional"),
        (Self::BYTES, "bytes"),
        (Self::DURATION, "a duration"),
        (Self::TIMESTAMP, "a timestamp"),
        (Self::OTHER, "a library's value"),
    ];

    pub(crate) const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) const fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether there is no value, or only null. Nothing is concluded from such a type.
    pub(crate) fn is_void(self) -> bool {
        self.or(Self::NULL) == Self::NULL
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Self::NAMES.iter().filter(|(class, _)| self.overlaps(*class));
        f.write_str(&if *self == Self::ANY {
            "any value".into()
        } else {
            listed(names.map(|it| it.1), "or")
        })
    }
}

impl Ty<'_> {
    pub(crate) fn class(&self) -> Class {
        match self {
            Self::Dyn => Class::ANY,
            Self::Never => Class(0),
            Self::Null(_) => Class::NULL,
            Self::Bool(_) => Class::BOOL,
            Self::Text(_) => Class::STRING,
            Self::Plain(Type::Int | Type::Uint | Type::Double) => Class::NUMBER,
            Self::Plain(Type::Bytes) => Class::BYTES,
            Self::Plain(Type::Duration) => Class::DURATION,
            Self::Plain(Type::Timestamp) => Class::TIMESTAMP,
            Self::Plain(_) => Class::OTHER,
            Self::Tuple(_) | Self::List(_) => Class::LIST,
            Self::Map(_) | Self::Record(_) => Class::MAP,
            Self::Optional(_) => Class::OPTIONAL,
            Self::Union(all) => all.iter().map(Self::class).fold(Class(0), Class::or),
            Self::Schema(it) => match it.kind() {
                NodeKind::Any => Class::JSON.or(Class::NULL),
                NodeKind::Boolean => Class::BOOL,
                NodeKind::Integer | NodeKind::Number => Class::NUMBER,
                NodeKind::String | NodeKind::Quantity => Class::STRING,
                NodeKind::IntOrString => Class::NUMBER.or(Class::STRING),
                NodeKind::Array(_) => Class::LIST,
                NodeKind::Map(_) | NodeKind::Struct { .. } => Class::MAP,
            },
        }
    }

    pub(crate) fn is_quantity(&self) -> bool {
        let is_quantity =
            |ty: &Self| matches!(ty, Self::Schema(it) if matches!(it.kind(), NodeKind::Quantity));
        self.alternatives().iter().any(is_quantity)
    }

    /// The type by which a function's overload is chosen.
    pub(crate) fn as_cel(&self) -> Type {
        match self {
            Self::Plain(ty) => return ty.clone(),
            Self::Schema(it) if matches!(it.kind(), NodeKind::Integer) => return Type::Int,
            _ => {}
        }
        match self.class() {
            Class::BOOL => Type::Bool,
            Class::STRING => Type::String,
            Class::LIST => Type::List(self.entries().1.as_cel().into()),
            Class::MAP => Type::Map(Type::Dyn.into(), Type::Dyn.into()),
            Class::OPTIONAL => Type::Optional(self.strip_optional().0.as_cel().into()),
            _ => Type::Dyn,
        }
    }

    /// Such as `a string` or `a Quantity`.
    pub(crate) fn describe(&self) -> String {
        match self {
            Self::Plain(Type::Named(name)) => format!("a {name}"),
            Self::Plain(Type::Double) => "a double".to_owned(),
            _ if self.as_cel() == Type::Int => "an int".to_owned(),
            _ if self.is_quantity() => "a string that holds a quantity".to_owned(),
            _ => self.class().to_string(),
        }
    }
}
