//! Why an expression does not compile, and why it yields no value.

use std::fmt;
use std::ops::Range;

use bumpalo::Bump;

use crate::{Value, Variable};

/// An error in an expression's source.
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
            .filter(|(distance, candidate)| {
                *distance <= name.len().div_ceil(3)
                    || name.len() > 3 && candidate.starts_with(&name)
            })
            .min();
        let Some((_, nearest)) = nearest else { return self };
        self.with_help(format!("did you mean `{nearest}`?"))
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
    Runtime(RuntimeError<'a>),
    /// One expression cost more than [`EXPRESSION_COST_LIMIT`](crate::EXPRESSION_COST_LIMIT).
    CostLimit,
    /// The expressions together cost more than the evaluator's budget.
    BudgetExhausted,
    /// The host asked to stop.
    Interrupted,
}

pub(crate) type Outcome<'a, T = Value<'a>> = Result<T, Error<'a>>;

/// An ordinary CEL error. It costs next to nothing until it is displayed.
///
/// Its message may quote values, and its [summary](Error::summary) cannot: that is put together only
/// from `&'static str`, the names of types, and what the policy's author wrote.
#[derive(Clone, Copy, Debug)]
pub struct RuntimeError<'a>(Cause<'a>);

// Thin references keep an `Outcome` as small as a `Value`.
#[derive(Clone, Copy, Debug)]
enum Cause<'a> {
    NoOverload,
    NoSuchKey(Origin, &'a Value<'a>),
    /// A field that a lookup does not keep.
    NotKept(Origin, &'a Value<'a>),
    /// The whole of a partly kept object.
    NotKeptWhole,
    Text(&'static &'static str),
    Detailed(&'a Detailed<'a>),
}

/// Where a key comes from.
#[derive(Clone, Copy, Debug)]
enum Origin {
    Source,
    Data,
}

#[derive(Debug)]
struct Detailed<'a> {
    summary: &'a str,
    message: &'a str,
}

pub(crate) const NO_OVERLOAD: Error<'static> = Error::of(Cause::NoOverload);
pub(crate) const OVERFLOW: Error<'static> = Error::text(&"integer overflow");
pub(crate) const UNSIGNED_OVERFLOW: Error<'static> = Error::text(&"unsigned integer overflow");

impl<'a> Error<'a> {
    const fn of(cause: Cause<'a>) -> Self {
        Self::Runtime(RuntimeError(cause))
    }

    /// An ordinary error. `summary` stands in for `message` where no value may be shown.
    pub(crate) fn runtime(
        arena: &'a Bump,
        summary: &'static str,
        message: impl fmt::Display,
    ) -> Self {
        Self::detailed(arena, summary, arena.alloc_str(&message.to_string()))
    }

    /// The error for an expression whose result has the wrong type.
    pub fn wrong_result(arena: &'a Bump, expected: &'static str, found: Value<'_>) -> Self {
        let found = found.type_name();
        let text = arena.alloc_str(&format!("the result must be a {expected}, and is a {found}"));
        Self::detailed(arena, text, text)
    }

    /// "No such overload", with the function and the types of any arguments given.
    pub(crate) fn no_overload(arena: &'a Bump, name: &'static str, args: &[Value<'_>]) -> Self {
        let types: Vec<_> = args.iter().map(|arg| arg.type_name()).collect();
        let types = if args.is_empty() { String::new() } else { format!("({})", types.join(", ")) };
        let text = arena.alloc_str(&format!("no such overload: {name}{types}"));
        Self::detailed(arena, text, text)
    }

    pub(crate) fn in_variable(
        arena: &'a Bump,
        variable: &Variable,
        error: RuntimeError<'a>,
    ) -> Self {
        let within = |cause: &dyn fmt::Display| {
            let name = &variable.name;
            &*arena.alloc_str(&format!("composited variable {name:?} fails to evaluate: {cause}"))
        };
        Self::detailed(arena, within(&error.summary()), within(&error))
    }

    fn detailed(arena: &'a Bump, summary: &'a str, message: &'a str) -> Self {
        Self::of(Cause::Detailed(arena.alloc(Detailed { summary, message })))
    }

    pub(crate) const fn text(message: &'static &'static str) -> Self {
        Self::of(Cause::Text(message))
    }

    pub(crate) fn no_such_key(arena: &'a Bump, key: Value<'a>) -> Self {
        Self::of(Cause::NoSuchKey(Origin::Data, arena.alloc(key)))
    }

    pub(crate) const fn not_kept(field: Option<&'a Value<'a>>) -> Self {
        Self::of(match field {
            Some(field) => Cause::NotKept(Origin::Data, field),
            None => Cause::NotKeptWhole,
        })
    }

    /// For the error of one access whose key is written in the expression, and so is no secret.
    #[cold]
    pub(crate) fn with_written_key(self) -> Self {
        let Self::Runtime(RuntimeError(cause)) = self else { return self };
        Self::of(match cause {
            Cause::NoSuchKey(_, key) => Cause::NoSuchKey(Origin::Source, key),
            Cause::NotKept(_, field) => Cause::NotKept(Origin::Source, field),
            other => other,
        })
    }

    /// The kind of error, with no value that the expression read.
    pub fn summary(self) -> String {
        match self {
            Self::Runtime(error) => error.summary(),
            _ => self.to_string(),
        }
    }

    /// Whether the expression read what a lookup does not keep, which is the policy's error.
    pub fn is_not_kept(self) -> bool {
        matches!(self, Self::Runtime(RuntimeError(Cause::NotKept(..) | Cause::NotKeptWhole)))
    }

    pub(crate) fn is_no_overload(self) -> bool {
        matches!(self, Self::Runtime(RuntimeError(Cause::NoOverload)))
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

impl RuntimeError<'_> {
    fn summary(self) -> String {
        match self.0 {
            Cause::NoSuchKey(Origin::Data, _) => "no such key".to_owned(),
            Cause::NotKept(Origin::Data, _) => {
                "a field is not kept: add it to the lookup's `fields`".to_owned()
            }
            Cause::Detailed(detailed) => detailed.summary.to_owned(),
            Cause::NoSuchKey(Origin::Source, _)
            | Cause::NotKept(Origin::Source, _)
            | Cause::NoOverload
            | Cause::NotKeptWhole
            | Cause::Text(_) => self.to_string(),
        }
    }
}

impl fmt::Display for RuntimeError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Cause::NoOverload => f.write_str("no such overload"),
            Cause::NoSuchKey(_, key) => write!(f, "no such key: {}", key.brief()),
            Cause::NotKept(_, field) => {
                let field = field.brief();
                write!(f, "the field `{field}` is not kept: add it to the lookup's `fields`")
            }
            Cause::NotKeptWhole => f.write_str(
                "only part of this object is kept, so it cannot be used as a whole: \
                 add all of it to the lookup's `fields`",
            ),
            Cause::Text(text) => f.write_str(text),
            Cause::Detailed(detailed) => f.write_str(detailed.message),
        }
    }
}

impl fmt::Display for Error<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Runtime(error) => return error.fmt(f),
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
