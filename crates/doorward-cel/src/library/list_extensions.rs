//! cel-go's list extension. `sortBy` is a macro, and only its sorting is here.

use bumpalo::collections::Vec as ArenaVec;

use super::{Function, arguments, first_list};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::Context;
use crate::value::{MAX_DEPTH, TOO_DEEP, UNPARSED, key_order};
use crate::{Error, List, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new(&["lists::range(int) -> list<int>"], |cx, args| {
        arguments!(args => [Value::Int(count)]);
        cx.charge(count.max(0).unsigned_abs())?;
        cx.list((0..count).map(Value::Int))
    }),
    Function::new(&["list<A>.reverse() -> list<A>"], |cx, args| {
        let list = receiver(cx, args)?;
        cx.list(list.iter().rev())
    }),
    Function::new(&["list<A>.slice(int, int) -> list<A>"], slice),
    Function::new(&["list<A>.distinct() -> list<A>"], distinct),
    Function::new(&["list<A>.sort() -> list<A>"], |cx, args| {
        arguments!(args => [list]);
        sort_by_keys(cx, list, list)
    }),
    Function::new(
        &["list<dyn>.flatten() -> list<dyn>", "list<dyn>.flatten(int) -> list<dyn>"],
        |cx, args| {
            let levels = match *args {
                [_] => 1,
                [_, Value::Int(levels @ 0..)] => levels,
                [_, Value::Int(_)] => return Err(Error::text(&"level must be non-negative")),
                _ => return Err(NO_OVERLOAD),
            };
            let list = receiver(cx, args)?;
            let mut flat = cx.vec(list.len())?;
            flatten(cx, list, levels, 0, &mut flat)?;
            Ok(Value::List(flat.into_bump_slice()))
        },
    ),
];

/// The first argument as a list, at one unit for each element.
fn receiver<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a, List<'a>> {
    let list = first_list(args)?;
    cx.charge(list.len() as u64)?;
    Ok(list)
}

fn slice<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    arguments!(args => [list, Value::Int(start), Value::Int(end)]);
    let list = list.as_list().ok_or(NO_OVERLOAD)?;
    let problem = match (usize::try_from(start), usize::try_from(end)) {
        (Ok(start), Ok(end)) if start > end => {
            "start index must be less than or equal to end index".to_owned()
        }
        (Ok(_), Ok(end)) if end > list.len() => format!("list is length {}", list.len()),
        (Ok(start), Ok(end)) => {
            cx.charge((end - start) as u64)?;
            return cx.list((start..end).filter_map(|index| list.get(index)));
        }
        _ => "negative indexes not supported".to_owned(),
    };
    let message = format_args!("cannot slice({start}, {end}), {problem}");
    Err(cx.error("cannot slice: invalid range", message))
}

fn distinct<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>]) -> Outcome<'a> {
    let list = receiver(cx, args)?;
    let mut kept = cx.vec(list.len())?;
    let mut strings = foldhash::HashSet::default();
    for item in list.iter() {
        let is_new = if let Value::String(text) = item {
            cx.scan(text.len())?;
            strings.insert(text)
        } else {
            cx.charge(kept.len() as u64)?;
            cx.position(kept.iter().copied(), item)?.is_none()
        };
        if is_new {
            kept.push(item);
        }
    }
    Ok(Value::List(kept.into_bump_slice()))
}

fn flatten<'a>(
    cx: &mut Context<'a, '_>,
    list: List<'a>,
    levels: i64,
    depth: usize,
    flat: &mut ArenaVec<'a, Value<'a>>,
) -> Outcome<'a, ()> {
    for item in list.iter() {
        match item.as_list().filter(|_| levels > 0) {
            Some(_) if depth > MAX_DEPTH => return Err(TOO_DEEP),
            Some(inner) => {
                cx.charge(inner.len() as u64)?;
                flatten(cx, inner, levels - 1, depth + 1, flat)?;
            }
            None if levels > 0 && matches!(item, Value::Unparsed) => return Err(UNPARSED),
            None => cx.push(flat, item)?,
        }
    }
    Ok(())
}

/// `list`, in the order of the keys at the same positions. The sort is stable.
pub(crate) fn sort_by_keys<'a>(
    cx: &mut Context<'a, '_>,
    list: Value<'a>,
    keys: Value<'a>,
) -> Outcome<'a> {
    let (list, keys) = list.as_list().zip(keys.as_list()).ok_or(NO_OVERLOAD)?;
    let Some(first) = keys.get(0) else { return Ok(Value::List(&[])) };
    if !first.is_ordered() {
        return Err(Error::text(&"list elements must be comparable"));
    }
    if keys.iter().any(|key| key.type_name() != first.type_name()) {
        return Err(Error::text(&"list elements must have the same type"));
    }
    cx.charge(keys.len() as u64 * u64::from(keys.len().ilog2() + 1))?;
    keys.iter().try_for_each(|key| cx.scan(key.size().unwrap_or(0)))?;
    let mut pairs = cx.vec(keys.len())?;
    pairs.extend(keys.iter().zip(list.iter()));
    pairs.sort_by(|a, b| key_order(&a.0, &b.0));
    cx.list(pairs.iter().map(|(_, item)| *item))
}
