//! Scalar types, as a merge sees them and as Go decodes them.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use doorward_cel::{canonical_quantity, is_quantity};
use doorward_json::{Json, View};
use serde_json::Value;

const AS_GO: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scalar {
    Bool,
    Int32,
    Int64,
    Number,
    String,
    Bytes,
    Time,
    MicroTime,
    IntOrString,
    Quantity,
    Any,
}

impl Scalar {
    /// What a merge expects in place of `value`, if it would not take it. It is laxer than decoding.
    pub(crate) fn merge_expects(self, value: Json<'_>) -> Option<&'static str> {
        let is_number = matches!(value.view(), View::Int(_) | View::Uint(_) | View::Float(_));
        let (fits, expected) = match self {
            Self::Bool => (value.as_bool().is_some(), "boolean"),
            Self::Int32 | Self::Int64 | Self::Number => (is_number, "numeric (int or float)"),
            Self::String | Self::Bytes => (value.as_str().is_some(), "string"),
            Self::Time | Self::MicroTime | Self::IntOrString | Self::Quantity | Self::Any => {
                (is_number || value.as_bool().is_some() || value.as_str().is_some(), "any scalar")
            }
        };
        (!fits).then_some(expected)
    }

    /// The name of the Go type, if `value` does not decode into it.
    pub(crate) fn decoder_expects(self, value: Json<'_>) -> Option<&'static str> {
        let is_number = matches!(value.view(), View::Int(_) | View::Uint(_) | View::Float(_));
        let text = value.as_str();
        let (fits, expected) = match self {
            Self::Bool => (value.as_bool().is_some(), "bool"),
            Self::Int32 => (is_integer::<i32>(value), "int32"),
            Self::Int64 => (is_integer::<i64>(value), "int64"),
            Self::Number => (is_number, "float64"),
            Self::String => (text.is_some(), "string"),
            Self::Bytes => (is_bytes(value), "[]byte (base64)"),
            Self::Time => (text.is_some_and(is_time), "Time (RFC 3339)"),
            Self::MicroTime => {
                (text.is_some_and(is_micro_time), "MicroTime (RFC 3339, with microseconds)")
            }
            Self::IntOrString => (text.is_some() || is_integer::<i32>(value), "IntOrString"),
            Self::Quantity => (is_number || text.is_some_and(is_quantity), "Quantity"),
            Self::Any => return None,
        };
        (!fits).then_some(expected)
    }

    /// Rewrites a value as its Go type would write it. One that would not decode stays as it is.
    pub(crate) fn rewrite(self, value: &mut Value) {
        let time = |text: &str| text.parse::<jiff::Timestamp>().ok().filter(|_| is_time(text));
        let rewritten: Option<Value> = match (self, &*value) {
            (Self::String, Value::Null) => Some("".into()),
            (Self::Bool, Value::Null) => Some(false.into()),
            (Self::Int32 | Self::Int64, Value::Null) => Some(0.into()),
            (Self::Quantity, Value::Null) => Some("0".into()),
            (Self::Quantity, Value::String(text)) => canonical_quantity(text).map(Value::from),
            (Self::Quantity, Value::Number(it)) => {
                canonical_quantity(&it.to_string()).map(Value::from)
            }
            (Self::Time, Value::String(text)) => time(text).map(|it| format!("{it:.0}").into()),
            (Self::MicroTime, Value::String(text)) => {
                time(text).map(|it| format!("{it:.6}").into())
            }
            (Self::Bytes, Value::String(text)) => {
                AS_GO.decode(text.replace(['\r', '\n'], "")).ok().map(|it| AS_GO.encode(it).into())
            }
            _ => None,
        };
        if let Some(rewritten) = rewritten {
            *value = rewritten;
        }
    }
}

fn is_integer<T: TryFrom<i128>>(value: Json<'_>) -> bool {
    match value.view() {
        View::Int(whole) => T::try_from(whole.into()).is_ok(),
        View::Float(float) => float.fract() == 0.0 && T::try_from(float as i128).is_ok(),
        _ => false,
    }
}

fn is_bytes(value: Json<'_>) -> bool {
    match value.view() {
        View::String(text) => AS_GO.decode(text.replace(['\r', '\n'], "")).is_ok(),
        View::Array(items) => items.iter().all(is_integer::<u8>),
        _ => false,
    }
}

/// jiff also reads the shorter forms of ISO 8601, which the punctuation here rules out.
fn is_time(text: &str) -> bool {
    let bytes = text.as_bytes();
    [(4, b'-'), (10, b'T'), (16, b':')].iter().all(|(at, mark)| bytes.get(*at) == Some(mark))
        && matches!(bytes, [.., b'Z'] | [.., b'+' | b'-', _, _, b':', _, _])
        && text.parse::<jiff::Timestamp>().is_ok()
}

fn is_micro_time(text: &str) -> bool {
    let fraction = text.split_once('.').map_or("", |(_, rest)| rest);
    is_time(text) && fraction.bytes().take_while(u8::is_ascii_digit).count() == 6
}
