//! Resource quantities, such as `500m` and `2Gi`.

mod amount;
pub(crate) mod stored;

use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};

use self::amount::Amount;
use super::{Function, arguments};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::Context;
use crate::value::{Equality, OpaqueType};
use crate::{Error, Value};

/// Its parts are the fields of an `Amount`, and whether `add` or `sub` made it.
static QUANTITY: OpaqueType = OpaqueType {
    name: "kubernetes.Quantity",
    equal: |a, b| match b {
        // Kubernetes gives a sum another Go type, which `==` does not know on its right.
        [.., Value::Bool(true)] => Equality::Mismatch,
        _ => load(a).zip(load(b)).is_some_and(|(a, b)| a.compare(&b).is_eq()).into(),
    },
    text: |parts| load(parts).map(|amount| amount.to_string()),
};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::linear(&["quantity(string) -> Quantity"], |cx, args| {
        arguments!(args => [Value::String(text)]);
        store(cx, Amount::parse(text), false)
    }),
    Function::linear(&["isQuantity(string) -> bool"], |_, args| {
        arguments!(args => [Value::String(text)]);
        Ok(Value::Bool(Amount::parse(text).is_ok()))
    }),
    Function::new(&["sign(Quantity) -> int"], |_, args| {
        Ok(Value::Int(amount(args, 0)?.digits.sign().cmp(&Sign::NoSign) as i64))
    }),
    Function::new(&["Quantity.isInteger() -> bool"], |_, args| {
        Ok(Value::Bool(amount(args, 0)?.to_integer().is_some()))
    }),
    Function::new(&["Quantity.asInteger() -> int"], |_, args| {
        let integer = amount(args, 0)?.to_integer();
        integer.map(Value::Int).ok_or(Error::text(&"cannot convert value to integer"))
    }),
    Function::new(&["Quantity.asApproximateFloat() -> double"], |_, args| {
        Ok(Value::Double(amount(args, 0)?.to_approximate_float()))
    }),
    Function::new(&["Quantity.isGreaterThan(Quantity) -> bool"], |_, args| {
        Ok(Value::Bool(order(args)?.is_gt()))
    }),
    Function::new(&["Quantity.isLessThan(Quantity) -> bool"], |_, args| {
        Ok(Value::Bool(order(args)?.is_lt()))
    }),
    Function::new(&["Quantity.compareTo(Quantity) -> int"], |_, args| {
        Ok(Value::Int(order(args)? as i64))
    }),
    Function::new(
        &["Quantity.add(Quantity) -> Quantity", "Quantity.add(int) -> Quantity"],
        |cx, args| store(cx, amount(args, 0)?.add(operand(args)?), true),
    ),
    Function::new(
        &["Quantity.sub(Quantity) -> Quantity", "Quantity.sub(int) -> Quantity"],
        |cx, args| store(cx, amount(args, 0)?.subtract(operand(args)?), true),
    ),
];

fn store<'a>(cx: &mut Context<'a, '_>, amount: Result<Amount, &str>, is_sum: bool) -> Outcome<'a> {
    let Amount { digits, exponent, is_compact } =
        amount.map_err(|problem| cx.error("invalid quantity", problem))?;
    let digits = digits.to_signed_bytes_le();
    cx.reserve(digits.len())?;
    let digits = Value::Bytes(cx.arena.alloc_slice_copy(&digits));
    let parts = [digits, Value::Int(exponent), Value::Bool(is_compact), Value::Bool(is_sum)];
    Ok(QUANTITY.wrap(cx.arena, &parts))
}

fn load(parts: &[Value<'_>]) -> Option<Amount> {
    let [Value::Bytes(digits), Value::Int(exponent), Value::Bool(is_compact), _] = *parts else {
        return None;
    };
    Some(Amount { digits: BigInt::from_signed_bytes_le(digits), exponent, is_compact })
}

fn amount<'a>(args: &[Value<'a>], index: usize) -> Outcome<'a, Amount> {
    load(QUANTITY.parts(args.get(index).ok_or(NO_OVERLOAD)?)?).ok_or(NO_OVERLOAD)
}

fn operand<'a>(args: &[Value<'a>]) -> Outcome<'a, Amount> {
    if let [_, Value::Int(value)] = *args { Ok(Amount::integer(value)) } else { amount(args, 1) }
}

fn order<'a>(args: &[Value<'a>]) -> Outcome<'a, Ordering> {
    Ok(amount(args, 0)?.compare(&amount(args, 1)?))
}
