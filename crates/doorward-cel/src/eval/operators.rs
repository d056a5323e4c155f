//! The binary operators that need both operands.

use std::cmp::Ordering;

use super::{Context, Evaluator, traversal};
use crate::error::{NO_OVERLOAD, OVERFLOW, Outcome, UNSIGNED_OVERFLOW};
use crate::layout::Operands;
use crate::node::{CostKind, Operator};
use crate::value::Equality;
use crate::{Error, Value};

impl<'a> Evaluator<'a, '_> {
    #[inline(never)]
    pub(super) fn binary(
        &mut self,
        operator: Operator,
        operands: Operands<2>,
        cost: CostKind,
    ) -> Outcome<'a> {
        let [left, right] = self.nodes.operands(operands);
        match &self.value(left) {
            Ok(a) => match &self.value(right) {
                Ok(b) => self.cx.apply(operator, cost, a, b),
                Err(error) => Err(*error),
            },
            Err(error) => Err(self.eval_rest(*error, [right])),
        }
    }
}

impl<'a> Context<'a, '_> {
    #[inline]
    fn apply(
        &mut self,
        operator: Operator,
        cost: CostKind,
        a: &Value<'a>,
        b: &Value<'a>,
    ) -> Outcome<'a> {
        self.charge(match cost {
            CostKind::Free => 0,
            CostKind::Flat => 1,
            CostKind::BySize => cost_by_size(operator, a, b),
        })?;
        let holds = match operator {
            Operator::Equal => match self.equality(a, b)? {
                Equality::Mismatch => return Err(NO_OVERLOAD),
                equality => equality == Equality::Equal,
            },
            Operator::NotEqual => self.equality(a, b)? != Equality::Equal,
            Operator::Less => self.order(a, b, "_<_")?.is_lt(),
            Operator::LessOrEqual => self.order(a, b, "_<=_")?.is_le(),
            Operator::Greater => self.order(a, b, "_>_")?.is_gt(),
            Operator::GreaterOrEqual => self.order(a, b, "_>=_")?.is_ge(),
            Operator::In => self.contains(b, a)?,
            Operator::Add => return self.add(a, b),
            _ => return arithmetic(operator, *a, *b),
        };
        Ok(Value::Bool(holds))
    }

    #[inline(never)]
    fn order(
        &mut self,
        a: &Value<'a>,
        b: &Value<'a>,
        symbol: &'static str,
    ) -> Outcome<'a, Ordering> {
        a.compare(*b).map_err(|error| {
            if a.is_ordered() {
                error
            } else {
                self.allocate_error(|arena| Error::no_overload(arena, symbol, &[]))
            }
        })
    }

    #[inline(never)]
    fn contains(&mut self, container: &Value<'a>, wanted: &Value<'a>) -> Outcome<'a, bool> {
        if let Some(list) = container.as_list() {
            return Ok(!list.is_empty() && self.position(list.iter(), *wanted)?.is_some());
        }
        match (container, wanted) {
            (Value::Partial(partial), Value::String(key)) => {
                Ok(partial.get(self.arena, key)?.is_some())
            }
            (Value::Partial(_), _) => Ok(false),
            _ => Ok(container.as_map().ok_or(NO_OVERLOAD)?.get(*wanted).is_some()),
        }
    }

    #[inline(never)]
    fn add(&mut self, a: &Value<'a>, b: &Value<'a>) -> Outcome<'a> {
        match (a, b, a.as_list().zip(b.as_list())) {
            (Value::String(a), Value::String(b), _) => self.concat([*a, *b].into_iter()),
            (Value::Bytes(a), Value::Bytes(b), _) => {
                let mut bytes = self.vec(a.len() + b.len())?;
                bytes.extend_from_slices_copy(&[a, b]);
                Ok(Value::Bytes(bytes.into_bump_slice()))
            }
            (.., Some((_, tail))) if tail.is_empty() => Ok(*a),
            (.., Some((head, _))) if head.is_empty() => Ok(*b),
            (.., Some((head, tail))) => self.list(head.iter().chain(tail.iter())),
            _ => arithmetic(Operator::Add, *a, *b),
        }
    }
}

#[inline]
fn cost_by_size(operator: Operator, a: &Value<'_>, b: &Value<'_>) -> u64 {
    let size = |value: &Value<'_>| value.size().unwrap_or(1);
    match (operator, a, b) {
        (Operator::In, ..) => size(b) as u64,
        (Operator::Add, ..) => traversal(size(a) + size(b)),
        (_, Value::Bool(_) | Value::Int(_), Value::Bool(_) | Value::Int(_)) => 1,
        // However many characters these are, they cost one unit.
        (_, Value::String(x), Value::String(y)) if x.len().min(y.len()) <= 10 => {
            traversal(x.len().min(y.len()))
        }
        // Counting the characters of only the one with fewer bytes is near enough, and bounded.
        (_, Value::String(x), Value::String(y)) => {
            traversal(size(if x.len() < y.len() { a } else { b }))
        }
        (_, Value::String(text), other) | (_, other, Value::String(text)) => {
            traversal(text.len().min(size(other)))
        }
        _ => traversal(size(a).min(size(b))),
    }
}

macro_rules! checked {
    ($operator:expr, $a:expr, $b:expr, $overflow:expr) => {
        match $operator {
            Operator::Add => $a.checked_add($b).ok_or($overflow),
            Operator::Subtract => $a.checked_sub($b).ok_or($overflow),
            Operator::Multiply => $a.checked_mul($b).ok_or($overflow),
            Operator::Divide if $b == 0 => Err(Error::text(&"division by zero")),
            Operator::Divide => $a.checked_div($b).ok_or($overflow),
            _ if $b == 0 => Err(Error::text(&"modulus by zero")),
            _ => $a.checked_rem($b).ok_or($overflow),
        }
    };
}

pub(crate) fn arithmetic(operator: Operator, a: Value<'_>, b: Value<'_>) -> Outcome<'static> {
    use Operator::{Add, Divide, Multiply, Subtract};
    use Value::{Double, Duration, Int, Timestamp, Uint};
    match (operator, a, b) {
        (_, Int(a), Int(b)) => checked!(operator, a, b, OVERFLOW).map(Int),
        (_, Uint(a), Uint(b)) => checked!(operator, a, b, UNSIGNED_OVERFLOW).map(Uint),
        (Add, Double(a), Double(b)) => Ok(Double(a + b)),
        (Subtract, Double(a), Double(b)) => Ok(Double(a - b)),
        (Multiply, Double(a), Double(b)) => Ok(Double(a * b)),
        (Divide, Double(a), Double(b)) => Ok(Double(a / b)),
        (Add | Subtract, Duration(a), Duration(b)) => {
            checked!(operator, a, b, OVERFLOW).map(Duration)
        }
        (Add, Timestamp(time), Duration(by)) | (Add, Duration(by), Timestamp(time)) => {
            time.shifted(by.into()).map(Timestamp)
        }
        (Subtract, Timestamp(time), Duration(by)) => {
            time.shifted(by.checked_neg().ok_or(OVERFLOW)?.into()).map(Timestamp)
        }
        (Subtract, Timestamp(a), Timestamp(b)) => {
            i64::try_from(a.total_nanos() - b.total_nanos()).map(Duration).map_err(|_| OVERFLOW)
        }
        _ => Err(unsupported(operator, a)),
    }
}

/// cel-go names the operator only if the left operand's type never has it.
#[cold]
fn unsupported(operator: Operator, left: Value<'_>) -> Error<'static> {
    let integer = matches!(left, Value::Int(_) | Value::Uint(_));
    let number = integer || matches!(left, Value::Double(_));
    let sequence = matches!(left, Value::Bytes(_)) || left.as_list().is_some();
    Error::text(match operator {
        _ if left.is_receiver() => return NO_OVERLOAD,
        Operator::Add if !(number || sequence) => &"no such overload: _+_",
        Operator::Subtract if !number => &"no such overload: _-_",
        Operator::Multiply if !number => &"no such overload: _*_",
        Operator::Divide if !number => &"no such overload: _/_",
        Operator::Remainder if !integer => &"no such overload: _%_",
        _ => return NO_OVERLOAD,
    })
}
