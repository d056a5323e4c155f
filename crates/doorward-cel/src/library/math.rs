//! cel-go's math extension.

use std::cmp::Ordering;

use super::{Function, arguments};
use crate::Value::{self, Bool, Double, Int, Uint};
use crate::error::{NO_OVERLOAD, OVERFLOW, Outcome};
use crate::eval::Context;
use crate::{Error, List};

macro_rules! on_double {
    ($signature:literal, $wrap:ident, $apply:expr) => {
        Function::new(&[$signature], |_, args| {
            arguments!(args => [Double(value)]);
            Ok($wrap($apply(value)))
        })
    };
}

macro_rules! bitwise {
    ($name:literal, $operator:tt) => {
        Function::new(
            &[concat!("math::", $name, "(int, int) -> int"), concat!("math::", $name, "(uint, uint) -> uint")],
            |_, args| match *args {
                [Int(a), Int(b)] => Ok(Int(a $operator b)),
                [Uint(a), Uint(b)] => Ok(Uint(a $operator b)),
                _ => Err(NO_OVERLOAD),
            },
        )
    };
}

pub(super) const FUNCTIONS: &[Function] = &[
    // The compiler gathers several arguments into a list.
    Function::new(&["math::greatest(dyn) -> dyn"], |cx, args| extreme(cx, args, Ordering::Greater)),
    Function::new(&["math::least(dyn) -> dyn"], |cx, args| extreme(cx, args, Ordering::Less)),
    on_double!("math::ceil(double) -> double", Double, f64::ceil),
    on_double!("math::floor(double) -> double", Double, f64::floor),
    on_double!("math::round(double) -> double", Double, f64::round),
    on_double!("math::trunc(double) -> double", Double, f64::trunc),
    on_double!("math::isInf(double) -> bool", Bool, f64::is_infinite),
    on_double!("math::isNaN(double) -> bool", Bool, f64::is_nan),
    on_double!("math::isFinite(double) -> bool", Bool, f64::is_finite),
    Function::new(
        &["math::abs(int) -> int", "math::abs(uint) -> uint", "math::abs(double) -> double"],
        |_, args| match *args {
            [Int(value)] => value.checked_abs().map(Int).ok_or(OVERFLOW),
            [value @ Uint(_)] => Ok(value),
            [Double(value)] => Ok(Double(value.abs())),
            _ => Err(NO_OVERLOAD),
        },
    ),
    Function::new(
        &["math::sign(int) -> int", "math::sign(uint) -> uint", "math::sign(double) -> double"],
        |_, args| match *args {
            [Int(value)] => Ok(Int(value.signum())),
            [Uint(value)] => Ok(Uint(value.min(1))),
            [Double(value)] => Ok(Double(if value == 0.0 { 0.0 } else { value.signum() })),
            _ => Err(NO_OVERLOAD),
        },
    ),
    Function::new(
        &[
            "math::sqrt(int) -> double",
            "math::sqrt(uint) -> double",
            "math::sqrt(double) -> double",
        ],
        |_, args| match *args {
            [Int(value)] => Ok(Double((value as f64).sqrt())),
            [Uint(value)] => Ok(Double((value as f64).sqrt())),
            [Double(value)] => Ok(Double(value.sqrt())),
            _ => Err(NO_OVERLOAD),
        },
    ),
    bitwise!("bitAnd", &),
    bitwise!("bitOr", |),
    bitwise!("bitXor", ^),
    Function::new(
        &["math::bitNot(int) -> int", "math::bitNot(uint) -> uint"],
        |_, args| match *args {
            [Int(value)] => Ok(Int(!value)),
            [Uint(value)] => Ok(Uint(!value)),
            _ => Err(NO_OVERLOAD),
        },
    ),
    Function::new(
        &["math::bitShiftLeft(int, int) -> int", "math::bitShiftLeft(uint, int) -> uint"],
        |_, args| shift(args, u64::unbounded_shl),
    ),
    Function::new(
        &["math::bitShiftRight(int, int) -> int", "math::bitShiftRight(uint, int) -> uint"],
        |_, args| shift(args, u64::unbounded_shr),
    ),
];

fn extreme<'a>(cx: &mut Context<'a, '_>, args: &[Value<'a>], wanted: Ordering) -> Outcome<'a> {
    arguments!(args => [argument]);
    let numbers = argument
        .as_list()
        .unwrap_or_else(|| List::Values(std::slice::from_ref(cx.arena.alloc(argument))));
    cx.charge(numbers.len() as u64)?;
    if !numbers.iter().all(|number| matches!(number, Int(_) | Uint(_) | Double(_))) {
        return Err(NO_OVERLOAD);
    }
    let first = numbers.get(0).ok_or(Error::text(&"the list of numbers must not be empty"))?;
    numbers.iter().skip(1).try_fold(first, |best, number| {
        Ok(if number.compare(best)? == wanted { number } else { best })
    })
}

/// Shifts the bits, with no regard to a sign.
fn shift(args: &[Value<'_>], apply: fn(u64, u32) -> u64) -> Outcome<'static> {
    let bits = |count: i64| u32::try_from(count).unwrap_or(u32::MAX);
    match *args {
        [Int(_) | Uint(_), Int(..0)] => Err(Error::text(&"a shift must not be negative")),
        [Int(value), Int(count)] => {
            Ok(Int(apply(value.cast_unsigned(), bits(count)).cast_signed()))
        }
        [Uint(value), Int(count)] => Ok(Uint(apply(value, bits(count)))),
        _ => Err(NO_OVERLOAD),
    }
}
