//! The functions. A library is a file with a `FUNCTIONS` table, and a line in `LIBRARIES`.
//!
//! A function's body matches on its arguments and answers `NO_OVERLOAD` if they are not its own,
//! so that libraries can share a name. A library's own type is an `OpaqueType`.

pub(crate) mod authorizer;
mod conversions;
mod encoding;
pub(crate) mod formats;
mod image;
mod ip_range;
mod label_selector;
pub(crate) mod list_extensions;
mod lists;
mod math;
mod network;
mod optionals;
pub(crate) mod pattern;
pub(crate) mod printf;
pub(crate) mod quantity;
mod semver;
mod strings;
pub(crate) mod time;
mod url;

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::{Context, traversal};
use crate::types::{Fit, Signature, Type};
use crate::{Dialect, List, Value};

const LIBRARIES: &[(Availability, &[Function])] = &[
    (Availability::Kubernetes, conversions::FUNCTIONS),
    (Availability::Kubernetes, strings::FUNCTIONS),
    (Availability::Kubernetes, printf::FUNCTIONS),
    (Availability::Kubernetes, pattern::FUNCTIONS),
    (Availability::Kubernetes, lists::FUNCTIONS),
    (Availability::Kubernetes, optionals::FUNCTIONS),
    (Availability::Kubernetes, time::FUNCTIONS),
    (Availability::Kubernetes, url::FUNCTIONS),
    (Availability::Kubernetes, network::FUNCTIONS),
    (Availability::Kubernetes, quantity::FUNCTIONS),
    (Availability::Kubernetes, semver::FUNCTIONS),
    (Availability::Kubernetes, formats::FUNCTIONS),
    (Availability::Kubernetes, authorizer::FUNCTIONS),
    (Availability::Mutation, encoding::JSON_PATCH),
    (Availability::Doorward, conversions::EXTENSIONS),
    (Availability::Doorward, encoding::BASE64),
    (Availability::Doorward, image::FUNCTIONS),
    (Availability::Doorward, ip_range::FUNCTIONS),
    (Availability::Doorward, label_selector::FUNCTIONS),
    (Availability::Doorward, list_extensions::FUNCTIONS),
    (Availability::Doorward, math::FUNCTIONS),
    (Availability::Doorward, time::EXTENSIONS),
];

/// The most arguments that a function takes, its receiver included.
pub(crate) const MAX_ARITY: usize = 4;

/// Where kube-apiserver has a library. Doorward's dialect has them all, everywhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Availability {
    Kubernetes,
    Mutation,
    Doorward,
}

type Plain = for<'a> fn(&mut Context<'a, '_>, &[Value<'a>]) -> Outcome<'a>;
type WithPattern = for<'a> fn(&mut Context<'a, '_>, &Regex, &[Value<'a>]) -> Outcome<'a>;

#[derive(Debug)]
enum Body {
    Plain(Plain),
    /// The second argument is a regular expression.
    WithPattern(WithPattern),
}

/// What Kubernetes charges for a call.
#[derive(Clone, Copy, Debug)]
enum Cost {
    One,
    /// This many passes over the first argument.
    Passes(usize),
    /// The body charges it.
    Own,
}

/// One implementation, and the signatures that it serves.
#[derive(Debug)]
pub(crate) struct Function {
    signatures: &'static [&'static str],
    cost: Cost,
    body: Body,
}

impl Function {
    /// A function that costs one unit.
    const fn new(signatures: &'static [&'static str], body: Plain) -> Self {
        Self { signatures, cost: Cost::One, body: Body::Plain(body) }
    }

    /// A function that costs one pass over its first argument.
    const fn linear(signatures: &'static [&'static str], body: Plain) -> Self {
        Self::new(signatures, body).passes(1)
    }

    /// A function whose body charges its cost.
    const fn own_cost(signatures: &'static [&'static str], body: Plain) -> Self {
        Self { cost: Cost::Own, ..Self::new(signatures, body) }
    }

    const fn with_pattern(signatures: &'static [&'static str], body: WithPattern) -> Self {
        Self { signatures, cost: Cost::Own, body: Body::WithPattern(body) }
    }

    const fn passes(self, count: usize) -> Self {
        Self { cost: Cost::Passes(count), ..self }
    }

    pub fn takes_pattern(&self) -> bool {
        matches!(self.body, Body::WithPattern(_))
    }

    /// Charges for the call and makes it. `regex` is the pattern, if it was compiled beforehand.
    #[inline]
    pub fn invoke<'a>(
        &self,
        cx: &mut Context<'a, '_>,
        args: &[Value<'a>],
        regex: Option<&Regex>,
    ) -> Outcome<'a> {
        match (self.cost, args.first()) {
            (Cost::Own, _) => {}
            (Cost::Passes(passes), Some(first)) => {
                cx.charge(traversal(passes * first.size().unwrap_or(1)))?;
            }
            (_, Some(Value::String(text))) => cx.charge(1).and_then(|()| cx.scan(text.len()))?,
            _ => cx.charge(1)?,
        }
        match (&self.body, args) {
            (Body::Plain(body), _) => body(cx, args),
            (Body::WithPattern(body), [Value::String(text), Value::String(source), ..]) => {
                cx.charge(pattern::cost(text, source))?;
                match regex {
                    Some(regex) => body(cx, regex, args),
                    None => {
                        pattern::compile_now(cx, source).and_then(|regex| body(cx, &regex, args))
                    }
                }
            }
            _ => Err(NO_OVERLOAD),
        }
    }
}

/// One signature of a function.
pub(crate) struct Overload {
    pub signature: Signature,
    pub function: &'static Function,
    pub availability: Availability,
    pub written: &'static str,
}

static OVERLOADS: LazyLock<BTreeMap<&str, Vec<Overload>>> = LazyLock::new(|| {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    for &(availability, functions) in LIBRARIES {
        for function in functions {
            for written in function.signatures {
                let signature = Signature::parse(written);
                let overloads = by_name.entry(signature.name).or_default();
                overloads.push(Overload { signature, function, availability, written });
            }
        }
    }
    by_name
});

pub(crate) fn overloads(name: &str) -> &'static [Overload] {
    OVERLOADS.get(name).map_or(&[], Vec::as_slice)
}

pub(crate) fn names<'n>() -> impl Iterator<Item = &'n str> {
    OVERLOADS.keys().map(|name| -> &'n str { name })
}

pub(crate) fn is_namespace(prefix: &str) -> bool {
    names().any(|name| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('.')))
}

/// The signature of every function in a dialect, such as `string.split(string) -> list<string>`.
///
/// `A` stands for any one type, and `sets::contains` is called as `sets.contains`.
pub fn signatures(dialect: Dialect) -> impl Iterator<Item = &'static str> {
    let offered = move |overload: &&Overload| {
        dialect == Dialect::Doorward || overload.availability == Availability::Kubernetes
    };
    OVERLOADS.values().flatten().filter(offered).map(|overload| overload.written)
}

/// The type of a call's result, or `None` if no overload could take arguments of these types.
pub fn call_type(name: &str, is_method: bool, args: &[Type]) -> Option<Type> {
    let callable = overloads(name).iter().filter(|it| it.signature.is_method == is_method);
    let results = callable.filter_map(|overload| match overload.signature.fit(args) {
        Fit::Exact(ty) | Fit::Null(ty) | Fit::Loose(ty) => Some(ty),
        Fit::Never => None,
    });
    results.reduce(|one, other| if one == other { one } else { Type::Dyn })
}

fn first_list<'a>(args: &[Value<'a>]) -> Outcome<'a, List<'a>> {
    args.first().and_then(|list| list.as_list()).ok_or(NO_OVERLOAD)
}

/// The text before `separator`, and the text after it if there is one, like Go's `strings.Cut`.
fn cut(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(before, after)| (before, Some(after)))
}

/// Destructures a function's arguments, or returns "no such overload".
macro_rules! arguments {
    ($args:expr => $pattern:pat) => {
        let $pattern = *$args else { return Err($crate::error::NO_OVERLOAD) };
    };
}
use arguments;
