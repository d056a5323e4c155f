//! Kubernetes' list library, and cel-go's sets.

use std::cmp::Ordering;

use super::{Function, arguments, first_list};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::{Context, arithmetic};
use crate::node::Operator;
use crate::value::MAX_DEPTH;
use crate::{Error, List, Value};

/// One signature for each type that has an order. `$result` may be empty, for that type.
macro_rules! ordered {
    ($call:literal $(-> $result:literal)?) => {
        ordered!(@ $call, [$($result)?], "int" "uint" "double" "bool" "duration" "timestamp" "string" "bytes")
    };
    (@ $call:literal, [], $($ty:literal)*) => { &[$(concat!("list<", $ty, ">.", $call, " -> ", $ty)),*] };
    (@ $call:literal, [$result:literal], $($ty:literal)*) => {
        &[$(concat!("list<", $ty, ">.", $call, " -> ", $result)),*]
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    Function::own_cost(ordered!("isSorted()" -> "bool"), is_sorted),
    Function::own_cost(ordered!("min()"), |cx, args| {
        extreme(cx, args, Ordering::Greater, &"min called on empty list")
    }),
    Function::own_cost(ordered!("max()"), |cx, args| {
        extreme(cx, args, Ordering::Less, &"max called on empty list")
    }),
    Function::own_cost(&["list<int>.sum() -> int"], |cx, args| sum(cx, args, Value::Int(0))),
    Function::own_cost(&["list<uint>.sum() -> uint"], |cx, args| sum(cx, args, Value::Uint(0))),
    Function::own_cost(&["list<double>.sum() -> double"], |cx, args| {
        sum(cx, args, Value::Double(0.0))
    }),
    Function::own_cost(&["list<duration>.sum() -> duration"], |cx, args| {
        sum(cx, args, Value::Duration(0))
    }),
    Function::own_cost(&["list<A>.indexOf(A) -> int"], |cx, args| {
        arguments!(args => [_, wanted]);
        let list = traversed(cx, args)?;
        Ok(Value::Int(cx.position(list.iter(), wanted)?.map_or(-1, |at| at as i64)))
    }),
    Function::own_cost(&["list<A>.lastIndexOf(A) -> int"], |cx, args| {
        arguments!(args => [_, wanted]);
        let list = traversed(cx, args)?;
        let from_end = cx.position(list.iter().rev(), wanted)?;
        Ok(Value::Int(from_end.map_or(-1, |at| (list.len() - 1 - at) as i64)))
    }),
    Function::new(&["sets::contains(list<A>, list<A>) -> bool"], |cx, args| {
        let (whole, part) = two_sets(cx, args, 1)?;
        Ok(Value::Bool(!any_member(cx, part, whole, false)?))
    }),
    Function::new(&["sets::equivalent(list<A>, list<A>) -> bool"], |cx, args| {
        let (a, b) = two_sets(cx, args, 2)?;
        Ok(Value::Bool(!any_member(cx, a, b, false)? && !any_member(cx, b, a, false)?))
    }),
    Function::new(&["sets::intersects(list<A>, list<A>) -> bool"], |cx, args| {
        let (a, b) = two_sets(cx, args, 1)?;
        any_member(cx, a, b, true).map(Value::Bool)
    }),
];

/// The first element chooses the overload, so a later mismatch must not send the call to another.
const LATER_MISMATCH: Error<'static> = Error::text(&"no such overload");

/// The first argument as a list, after charging for its traversal.
fn traversed<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a, List<'a>> {
    arguments!(args => [value, ..]);
    let list = first_list(args)?;
    charge_traversal(cx, value, 0).map(|()| list)
}

fn charge_traversal<'a>(
    cx: &mut Context<'a, '_>,
    value: Value<'a>,
    depth: usize,
) -> Outcome<'a, ()> {
    cx.work(1)?;
    match (value, value.as_list(), value.as_map()) {
        _ if depth > MAX_DEPTH => Ok(()),
        (Value::String(text), ..) => cx.charge(text.len() as u64 / 10),
        (Value::Bytes(bytes), ..) => cx.charge(bytes.len() as u64 / 10),
        (_, Some(list), _) => {
            list.iter().try_for_each(|item| charge_traversal(cx, item, depth + 1))
        }
        (.., Some(map)) => map
            .iter()
            .flat_map(<[_; 2]>::from)
            .try_for_each(|part| charge_traversal(cx, part, depth + 1)),
        _ => cx.charge(1),
    }
}

/// The elements, if each has an order. Kubernetes skips pairs that cannot be compared.
fn ordered<'a>(
    cx: &mut Context<'a, '_>,
    args: &[Value<'a>],
) -> Outcome<'a, impl Iterator<Item = Outcome<'a>> + use<'a>> {
    Ok(traversed(cx, args)?.iter().enumerate().map(|(index, item)| match index {
        _ if item.is_ordered() => Ok(item),
        0 => Err(NO_OVERLOAD),
        _ => Err(LATER_MISMATCH),
    }))
}

fn is_sorted<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    let mut previous: Option<Value<'a>> = None;
    for item in ordered(cx, args)? {
        let item = item?;
        if previous.is_some_and(|previous| previous.compare(item).is_ok_and(Ordering::is_gt)) {
            return Ok(Value::Bool(false));
        }
        previous = Some(item);
    }
    Ok(Value::Bool(true))
}

fn extreme<'a>(
    cx: &mut Context<'a, '_>,
    args: &[Value<'a>],
    replace_if: Ordering,
    if_empty: &'static &'static str,
) -> Outcome<'a> {
    let mut items = ordered(cx, args)?;
    let first = items.next().ok_or(Error::text(if_empty))??;
    items.try_fold(first, |best, item| {
        let item = item?;
        Ok(if best.compare(item).is_ok_and(|order| order == replace_if) { item } else { best })
    })
}

fn sum<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>], zero: Value<'a>) -> Outcome<'a> {
    let first = args.first().and_then(|list| list.as_list()?.get(0));
    if first.is_some_and(|first| first.key_rank() != zero.key_rank()) {
        return Err(NO_OVERLOAD);
    }
    let mut items = traversed(cx, args)?.iter();
    let total = items.try_fold(zero, |total, item| arithmetic(Operator::Add, total, item));
    total.map_err(|error| if error.is_no_overload() { LATER_MISMATCH } else { error })
}

fn two_sets<'a>(
    cx: &mut Context<'a, '_>,
    args: &[Value<'a>],
    passes: u64,
) -> Outcome<'a, (List<'a>, List<'a>)> {
    arguments!(args => [a, b]);
    let (a, b) = a.as_list().zip(b.as_list()).ok_or(NO_OVERLOAD)?;
    cx.charge(passes * a.len() as u64 * b.len() as u64)?;
    Ok((a, b))
}

/// Whether any of `items` is in `set`, or with `wanted` false, whether any is missing from it.
fn any_member<'a>(
    cx: &mut Context<'a, '_>,
    items: List<'a>,
    set: List<'a>,
    wanted: bool,
) -> Outcome<'a, bool> {
    cx.work(items.len())?;
    for item in items.iter() {
        if cx.position(set.iter(), item)?.is_some() == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}
