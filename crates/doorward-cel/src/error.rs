//! Why an expression does not compile, and why it yields no value.

use std::fmt;
use std::ops::Range;

use bumpalo::Bump;

use crate::Value;

/// A mistake in an expression's source.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CompileError {
    /// What is wrong.
    pub message: String,
    /// Where, in bytes of the source. Both ends are character boundaries.
    pub span: Range<usize>,
    /// What to try, such as the nearest valid name.
    pub help: Option<String>,
}

impl CompileError {
    pub(crate) fn new(message: impl Into<String>, span: Range<usize>) -> Self {
        Self { message: message.into(), span, help: None }
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Offers the candidate nearest to `name`, if one is near enough to be what was meant.
    pub(crate) fn suggest<'n>(self, name: &str, names: impl IntoIterator<Item = &'n str>) -> Self {
        let name = name.to_lowercase();
        let nearest = names
            .into_iter()
            .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
            .filter(|(distance, _)| *distance <= name.len().div_ceil(3))
            .min();
        match nearest {
            Some((_, candidate)) => self.with_help(format!("did you mean `{candidate}`?")),
            None => self,
        }
    }
}

/// A host's token for an answer that is pending or unavailable.
///
/// Only `&&`, `||`, `all` and `exists` can do without it, when their result is certain anyway.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unknown(pub u32);

/// Why an evaluation yielded no value.
#[derive(Clone, Copy, Debug)]
pub enum Error<'a> {
    /// The result depends on something that the host could not answer.
    Unknown(Unknown),
    /// An ordinary CEL error.
    Runtime(Fault<'a>),
    /// One expression cost more than [`EXPRESSION_COST_LIMIT`](crate::EXPRESSION_COST_LIMIT).
    CostLimit,
    /// The expressions together cost more than the evaluator's budget.
    BudgetExhausted,
    /// The host asked to stop.
    Interrupted,
}

pub(crate) type Outcome<'a, T = Value<'a>> = Result<T, Error<'a>>;

/// An ordinary CEL error. It costs next to nothing until it is displayed.
#[derive(Clone, Copy, Debug)]
pub struct Fault<'a>(Cause<'a>);

// Thin references keep an `Outcome` as small as a `Value`.
#[derive(Clone, Copy, Debug)]
enum Cause<'a> {
    NoOverload,
    NoSuchKey(&'a Value<'a>),
    /// A field that a lookup does not keep, or `None` for the whole of a partly kept object.
    NotKept(Option<&'a Value<'a>>),
    Text(&'a &'a str),
}

pub(crate) const NO_OVERLOAD: Error<'static> = Error::Runtime(Fault(Cause::NoOverload));

impl<'a> Error<'a> {
    /// An ordinary error with this message.
    pub fn runtime(arena: &'a Bump, message: impl fmt::Display) -> Self {
        Self::text(arena.alloc(&*arena.alloc_str(&message.to_string())))
    }

    pub(crate) const fn text(message: &'a &'a str) -> Self {
        Self::Runtime(Fault(Cause::Text(message)))
    }

    pub(crate) fn no_such_key(arena: &'a Bump, key: Value<'a>) -> Self {
        Self::Runtime(Fault(Cause::NoSuchKey(arena.alloc(key))))
    }

    pub(crate) const fn not_kept(field: Option<&'a Value<'a>>) -> Self {
        Self::Runtime(Fault(Cause::NotKept(field)))
    }

    /// Whether the expression failed on this data, and may work on other data. One that reads what a
    /// lookup does not keep, or that was cut short, did not.
    pub fn depends_on_data(self) -> bool {
        matches!(self, Self::Runtime(Fault(cause)) if !matches!(cause, Cause::NotKept(_)))
    }

    pub(crate) fn is_no_overload(self) -> bool {
        matches!(self, Self::Runtime(Fault(Cause::NoOverload)))
    }

    /// Whether the evaluation must end at once, whatever operator is waiting for the value.
    pub(crate) fn is_fatal(self) -> bool {
        !matches!(self, Self::Unknown(_) | Self::Runtime(_))
    }
}

impl From<Unknown> for Error<'_> {
    fn from(unknown: Unknown) -> Self {
        Self::Unknown(unknown)
    }
}

impl fmt::Display for Fault<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Cause::NoOverload => f.write_str("no such overload"),
            Cause::NoSuchKey(key) => write!(f, "no such key: {}", key.brief()),
            Cause::NotKept(Some(field)) => {
                write!(
                    f,
                    "the field `{}` is not kept: add it to the lookup's `fields`",
                    field.brief()
                )
            }
            Cause::NotKept(None) => f.write_str(
                "only part of this object is kept, so it cannot be used as a whole: \
                 add all of it to the lookup's `fields`",
            ),
            Cause::Text(text) => f.write_str(text),
        }
    }
}

impl fmt::Display for Error<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Runtime(fault) => return fault.fmt(f),
            Self::Unknown(_) => "a lookup or an access review has no answer",
            Self::CostLimit => "operation cancelled: actual cost limit exceeded",
            Self::BudgetExhausted => {
                "validation failed due to running out of cost budget, \
                 no further validation rules will be run"
            }
            Self::Interrupted => "operation interrupted",
        })
    }
}

impl std::error::Error for Error<'_> {}
