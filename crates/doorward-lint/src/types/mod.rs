//! What the checker knows of a value: a CEL type, refined by schemas and constants.

mod class;
mod members;
mod ordinary;
mod schema;
mod suggest;

use std::rc::Rc;

use doorward_cel::{Syntax, Type};
use doorward_json::{Json, View};

pub(crate) use self::class::Class;
pub(crate) use self::members::{Absence, Member, Presence};
pub(crate) use self::schema::{Described, Resource};
pub(crate) use self::suggest::{explain_unknown_field, misspelt_choice};
use crate::expressions::Expression;

/// In a [`Ty::Text`], these stand for a part that is computed: any text, or text without a slash.
pub(crate) const ANY_TEXT: char = '\u{0}';
pub(crate) const ANY_STEP: char = '\u{1}';

/// Types are bounded, so that a chain of variables cannot grow one without end. Past this, it is dyn.
const MAX_ALTERNATIVES: usize = 32;
const MAX_PARTS: usize = 2000;
const MAX_TEXT_BYTES: usize = 512;

/// A subexpression, and the expression that it is in.
#[derive(Clone, Copy)]
pub(crate) struct Site<'s> {
    pub(crate) expression: &'s Expression<'s>,
    pub(crate) syntax: &'s Syntax,
}

#[derive(Clone)]
pub(crate) enum Ty<'s> {
    /// It may be anything.
    Dyn,
    /// There is no value: the items of `[]`, or what follows an error.
    Never,
    /// Null, with the reason if that is due to the scenario.
    Null(Option<&'static str>),
    Bool(Option<bool>),
    /// A string, as far as it is known. See [`ANY_TEXT`].
    Text(Rc<str>),
    /// Any other scalar, or a library's type.
    Plain(Type),
    /// A part of an object.
    Schema(Described<'s>),
    /// A list of exactly these items.
    Tuple(Rc<[Ty<'s>]>),
    List(Rc<Ty<'s>>),
    /// A map with keys and values of these types.
    Map(Rc<[Ty<'s>; 2]>),
    /// A map whose keys are known.
    Record(Rc<Record<'s>>),
    Optional(Rc<Ty<'s>>),
    /// One of several types, none of which is a union.
    Union(Rc<[Ty<'s>]>),
}

pub(crate) struct Record<'s> {
    pub(crate) origin: Origin,
    pub(crate) fields: Vec<RecordField<'s>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Literal,
    Params,
    Request,
}

#[derive(Clone)]
pub(crate) struct RecordField<'s> {
    pub(crate) name: Rc<str>,
    pub(crate) ty: Ty<'s>,
    /// Its key, in a literal.
    pub(crate) site: Option<Site<'s>>,
    pub(crate) absence: Option<Absence>,
}

impl<'s> RecordField<'s> {
    pub(crate) fn new(name: &str, ty: Ty<'s>) -> Self {
        Self { name: name.into(), ty, site: None, absence: None }
    }
}

impl<'s> Ty<'s> {
    pub(crate) const BOOL: Self = Self::Bool(None);
    pub(crate) const INT: Self = Self::Plain(Type::Int);

    pub(crate) fn string() -> Self {
        Self::Text(ANY_TEXT.to_string().into())
    }

    pub(crate) fn text(text: &str) -> Self {
        if text.len() > MAX_TEXT_BYTES { Self::string() } else { Self::Text(text.into()) }
    }

    pub(crate) fn list(item: Self) -> Self {
        Self::List(Rc::new(item))
    }

    pub(crate) fn map(key: Self, value: Self) -> Self {
        Self::Map(Rc::new([key, value]))
    }

    pub(crate) fn optional(content: Self) -> Self {
        Self::Optional(Rc::new(content))
    }

    pub(crate) fn record(origin: Origin, fields: Vec<RecordField<'s>>) -> Self {
        Self::Record(Rc::new(Record { origin, fields }))
    }

    /// The type of a library function's result.
    pub(crate) fn of(ty: &Type) -> Self {
        match ty {
            Type::Dyn | Type::Free | Type::Parameter(_) => Self::Dyn,
            Type::Null => Self::Null(None),
            Type::Bool => Self::BOOL,
            Type::String => Self::string(),
            Type::List(item) => Self::list(Self::of(item)),
            Type::Map(key, value) => Self::map(Self::of(key), Self::of(value)),
            Type::Optional(content) => Self::optional(Self::of(content)),
            other => Self::Plain(other.clone()),
        }
    }

    /// The type of a policy's `params`. Their values decide no branch, since users change them.
    pub(crate) fn of_params(value: Json<'_>) -> Self {
        match value.view() {
            View::Null | View::Unparsed(_) => Self::Dyn,
            View::Bool(_) => Self::BOOL,
            View::Int(_) | View::Uint(_) => Self::INT,
            View::Float(_) => Self::Plain(Type::Double),
            View::String(_) => Self::string(),
            View::Array(items) => Self::list(Self::union(items.iter().map(Self::of_params))),
            View::Object(members) => {
                let field = |(name, value)| RecordField::new(name, Self::of_params(value));
                Self::record(Origin::Params, members.iter().map(field).collect())
            }
        }
    }

    /// The type of a value that has one of these.
    pub(crate) fn union(types: impl IntoIterator<Item = Self>) -> Self {
        let mut all: Vec<Self> = Vec::new();
        for ty in types {
            for ty in ty.alternatives() {
                let is_full = all.len() == MAX_ALTERNATIVES;
                match (ty, all.iter_mut().find(|known| known.can_stand_for(ty))) {
                    (Self::Dyn, _) => return Self::Dyn,
                    (_, Some(known)) => known.widen(ty),
                    (_, None) if is_full => return Self::Dyn,
                    (_, None) => all.push(ty.clone()),
                }
            }
        }
        if all.len() > 1 { Self::Union(all.into()) } else { all.pop().unwrap_or(Self::Never) }
    }

    fn can_stand_for(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null(_), Self::Null(_))
            | (Self::Bool(_), Self::Bool(_))
            | (Self::Text(_), Self::Text(_)) => true,
            (Self::Plain(ours), Self::Plain(theirs)) => ours == theirs,
            (Self::Schema(ours), Self::Schema(theirs)) => ours == theirs,
            (Self::Record(ours), Self::Record(theirs)) => Rc::ptr_eq(ours, theirs),
            _ => false,
        }
    }

    fn widen(&mut self, other: &Self) {
        match (&*self, other) {
            (Self::Bool(ours), Self::Bool(theirs)) if ours != theirs => *self = Self::BOOL,
            (Self::Text(ours), Self::Text(theirs)) if ours != theirs => *self = Self::string(),
            _ => {}
        }
    }

    pub(crate) fn alternatives(&self) -> &[Self] {
        match self {
            Self::Never => &[],
            Self::Union(alternatives) => alternatives,
            single => std::slice::from_ref(single),
        }
    }

    /// The string, if it is a constant.
    pub(crate) fn as_constant(&self) -> Option<&str> {
        if let Self::Text(text) = self {
            Some(&**text).filter(|it| !it.contains([ANY_TEXT, ANY_STEP]))
        } else {
            None
        }
    }

    /// The content of an optional, or else this type; and whether it is an optional.
    pub(crate) fn strip_optional(&self) -> (Self, bool) {
        let content =
            |ty: &Self| if let Self::Optional(it) = ty { (**it).clone() } else { ty.clone() };
        match self.alternatives().iter().any(|ty| matches!(ty, Self::Optional(_))) {
            true => (Self::union(self.alternatives().iter().map(content)), true),
            false => (self.clone(), false),
        }
    }

    /// This type, or dyn if it has grown too large.
    pub(crate) fn bounded(self) -> Self {
        let (mut pending, mut parts) = (vec![&self], 0);
        while let Some(ty) = pending.pop() {
            parts += 1;
            match ty {
                _ if parts + pending.len() > MAX_PARTS => return Self::Dyn,
                Self::List(inner) | Self::Optional(inner) => pending.push(inner),
                Self::Tuple(inner) | Self::Union(inner) => pending.extend(&**inner),
                Self::Map(inner) => pending.extend(&**inner),
                Self::Record(record) => pending.extend(record.fields.iter().map(|field| &field.ty)),
                _ => {}
            }
        }
        self
    }
}
