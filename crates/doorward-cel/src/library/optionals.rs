//! Optional values. `or`, `orValue`, `optMap` and `optFlatMap` are lazy, so the compiler handles them.

use super::{Function, arguments, first_list};
use crate::error::NO_OVERLOAD;
use crate::{Error, Partial, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new(&["optional::of(A) -> optional<A>"], |cx, args| {
        Ok(cx.optional(args.first().copied()))
    }),
    Function::new(&["optional::none() -> optional<A>"], |_, _| Ok(Value::Optional(None))),
    Function::new(&["optional::ofNonZeroValue(A) -> optional<A>"], |cx, args| match *args {
        [Value::Partial(_)] => Err(Partial::WHOLE),
        _ => Ok(cx.optional(args.first().copied().filter(|value| !is_zero(*value)))),
    }),
    Function::new(&["optional<A>.hasValue() -> bool"], |_, args| {
        arguments!(args => [Value::Optional(content)]);
        Ok(Value::Bool(content.is_some()))
    }),
    Function::new(&["optional<A>.value() -> A"], |_, args| {
        arguments!(args => [Value::Optional(content)]);
        content.copied().ok_or(Error::text(&"optional.none() dereference"))
    }),
    Function::new(&["list<A>.first() -> optional<A>"], |cx, args| {
        Ok(cx.optional(first_list(args)?.get(0)))
    }),
    Function::new(&["list<A>.last() -> optional<A>"], |cx, args| {
        Ok(cx.optional(first_list(args)?.iter().next_back()))
    }),
    Function::new(
        &[
            "optional::unwrap(list<optional<A>>) -> list<A>",
            "list<optional<A>>.unwrapOpt() -> list<A>",
        ],
        |cx, args| {
            let list = first_list(args)?;
            let mut present = cx.vec(list.len())?;
            for item in list.iter() {
                let Value::Optional(content) = item else { return Err(NO_OVERLOAD) };
                present.extend(content);
            }
            Ok(Value::List(present.into_bump_slice()))
        },
    ),
];

fn is_zero(value: Value<'_>) -> bool {
    match value {
        Value::Null | Value::Bool(false) | Value::Int(0) | Value::Uint(0) | Value::Duration(0) => {
            true
        }
        Value::Double(value) => value == 0.0,
        Value::Timestamp(time) => time.is_earliest(),
        Value::Struct(value) => value.fields.is_empty(),
        other => other.size() == Some(0),
    }
}
