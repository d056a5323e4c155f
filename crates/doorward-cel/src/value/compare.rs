//! Equality and order, as cel-go has them.

use std::cmp::Ordering;

use doorward_json::same_text;

use super::{List, MAX_DEPTH, Map, Partial, TOO_DEEP, UNPARSED, Value};
use crate::Error;
use crate::error::{NO_OVERLOAD, Outcome};
use crate::eval::Context;

/// The result of comparing two values for equality.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Equality {
    Equal,
    Different,
    /// A library's value met another type. Only `==` itself makes an error of that.
    Mismatch,
}

impl From<bool> for Equality {
    fn from(equal: bool) -> Self {
        if equal { Self::Equal } else { Self::Different }
    }
}

impl<'a> Value<'a> {
    /// Orders two values of one type, or two numbers.
    pub(crate) fn compare(self, other: Value<'_>) -> Outcome<'static, Ordering> {
        let doubles =
            |a: f64, b: f64| a.partial_cmp(&b).ok_or(Error::text(&"NaN values cannot be ordered"));
        match (self, other) {
            (Self::Int(a), Value::Int(b)) | (Self::Duration(a), Value::Duration(b)) => {
                Ok(a.cmp(&b))
            }
            (Self::Uint(a), Value::Uint(b)) => Ok(a.cmp(&b)),
            (Self::Int(a), Value::Uint(b)) => Ok(i128::from(a).cmp(&b.into())),
            (Self::Uint(a), Value::Int(b)) => Ok(i128::from(a).cmp(&b.into())),
            (Self::Double(a), _) if a.is_nan() => doubles(a, a),
            (Self::Double(a), Value::Double(b)) => doubles(a, b),
            (Self::Double(a), Value::Int(b)) => doubles(a, b as f64),
            (Self::Double(a), Value::Uint(b)) => doubles(a, b as f64),
            (Self::Int(a), Value::Double(b)) => doubles(a as f64, b),
            (Self::Uint(a), Value::Double(b)) => doubles(a as f64, b),
            (Self::Bool(a), Value::Bool(b)) => Ok(a.cmp(&b)),
            (Self::String(a), Value::String(b)) => Ok(a.cmp(b)),
            (Self::Bytes(a), Value::Bytes(b)) => Ok(a.cmp(b)),
            (Self::Timestamp(a), Value::Timestamp(b)) => {
                Ok((a.seconds, a.nanos).cmp(&(b.seconds, b.nanos)))
            }
            _ => Err(NO_OVERLOAD),
        }
    }

    /// Whether values of this type have an order.
    pub(crate) fn is_ordered(self) -> bool {
        matches!(self, Self::Bytes(_))
            || self.key_rank().is_some() && !matches!(self, Self::Null | Self::Type(_))
    }
}

impl<'a> Context<'a, '_> {
    #[inline]
    pub(crate) fn equality(&mut self, a: &Value<'a>, b: &Value<'a>) -> Outcome<'a, Equality> {
        match (a, b) {
            (Value::String(a), Value::String(b)) if a.len() < 256 => Ok(same_text(a, b).into()),
            (Value::Int(a), Value::Int(b)) => Ok((a == b).into()),
            (Value::Bool(a), Value::Bool(b)) => Ok((a == b).into()),
            _ => self.deep_equality(*a, *b, 0),
        }
    }

    /// The position of the first element that equals `wanted`.
    pub(crate) fn position(
        &mut self,
        elements: impl Iterator<Item = Value<'a>>,
        wanted: Value<'a>,
    ) -> Outcome<'a, Option<usize>> {
        for (index, element) in elements.enumerate() {
            self.work(1)?;
            if self.equality(&wanted, &element)? == Equality::Equal {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }

    fn deep_equality(&mut self, a: Value<'a>, b: Value<'a>, depth: usize) -> Outcome<'a, Equality> {
        if depth > MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        self.work(1)?;
        Ok(match (a, b) {
            (Value::Unparsed, _) | (_, Value::Unparsed) => return Err(UNPARSED),
            (Value::Null, other) | (other, Value::Null) => other.is_null().into(),
            (Value::Partial(_), other) | (other, Value::Partial(_))
                if other.type_name() == "map" =>
            {
                return Err(Partial::WHOLE);
            }
            (Value::String(a), Value::String(b)) | (Value::Type(a), Value::Type(b)) => {
                self.scan(a.len().min(b.len()))?;
                (a == b).into()
            }
            (Value::Optional(Some(a)), Value::Optional(Some(b))) => {
                self.deep_equality(*a, *b, depth + 1)?
            }
            (Value::Optional(None), Value::Optional(None)) => Equality::Equal,
            (Value::Opaque(a), _) => match a.kind.parts(&b) {
                Ok(parts) => (a.kind.equal)(a.parts, parts),
                Err(_) => Equality::Mismatch,
            },
            _ if a.struct_type() != b.struct_type() => Equality::Different,
            _ => match (a.as_list().zip(b.as_list()), a.as_map().zip(b.as_map())) {
                (Some((a, b)), _) => self.lists_equal(a, b, depth + 1)?.into(),
                (_, Some((a, b))) => self.maps_equal(a, b, depth + 1)?.into(),
                _ => a.compare(b).is_ok_and(Ordering::is_eq).into(),
            },
        })
    }

    fn lists_equal(&mut self, a: List<'a>, b: List<'a>, depth: usize) -> Outcome<'a, bool> {
        if a.len() != b.len() {
            return Ok(false);
        }
        for (a, b) in a.iter().zip(b.iter()) {
            if self.deep_equality(a, b, depth)? == Equality::Different {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn maps_equal(&mut self, a: Map<'a>, b: Map<'a>, depth: usize) -> Outcome<'a, bool> {
        if a.len() != b.len() {
            return Ok(false);
        }
        for (key, a) in a.iter() {
            let Some(b) = b.get(key) else { return Ok(false) };
            if self.deep_equality(a, b, depth)? == Equality::Different {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
