//! What a scalar means to kubectl: YAML 1.1 as go-yaml v2 reads it, after a round trip through JSON.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

/// A resolved scalar. It converts differently as a key and as a value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
}

impl Scalar {
    /// A scalar with no quotes and no tag.
    pub(crate) fn plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False"
            | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(text).unwrap_or_else(|| Self::Text(text.to_owned())),
        }
    }

    /// A scalar with a tag: `name` is what follows `!!`, or empty for a tag of the user's own.
    pub(crate) fn tagged(name: &str, text: &str) -> Result<Self, String> {
        match (name, Self::plain(text)) {
            ("null", fit @ Self::Null)
            | ("bool", fit @ Self::Bool(_))
            | ("int", fit @ Self::Int(_))
            | ("float", fit @ Self::Float(_)) => Ok(fit),
            ("float", Self::Int(whole)) => Ok(Self::Float(whole as f64)),
            ("null" | "bool" | "int" | "float", _) => {
                Err(format!("this value is not a valid !!{name}"))
            }
            ("binary", _) => match STANDARD.decode(text.replace(['\r', '\n'], "")) {
                Ok(bytes) => Ok(Self::Text(replace_each_malformed_byte(&bytes))),
                Err(_) => Err("this !!binary value is not valid base64".to_owned()),
            },
            _ => Ok(Self::Text(text.to_owned())),
        }
    }

    /// The JSON value, which infinities and NaN do not have.
    pub(crate) fn into_value(self) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => Value::Bool(flag),
            Self::Int(whole) => Value::from(whole),
            Self::Float(float) => float.is_finite().then(|| float_value(float))?,
            Self::Text(text) => Value::String(text),
        })
    }

    /// The JSON key, which null does not have.
    pub(crate) fn into_key(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(flag) => Some(flag.to_string()),
            Self::Int(whole) => Some(whole.to_string()),
            Self::Float(float) => Some(float_key(float as f32)),
            Self::Text(text) => Some(text),
        }
    }
}

/// Go writes a whole float without a point, so it reaches the API server as an integer if it fits one.
pub(crate) fn float_value(float: f64) -> Value {
    float.to_string().parse::<i64>().map_or(Value::from(float), Value::from)
}

fn number(text: &str) -> Option<Scalar> {
    let may_be_number = match text.bytes().next()? {
        b'0'..=b'9' | b'+' | b'-' => true,
        b'.' => underscores_separate_digits(text),
        _ => false,
    };
    let text = may_be_number.then(|| text.replace('_', ""))?;
    integer(&text)
        .or_else(|| text.parse().ok().filter(|float: &f64| float.is_finite()).map(Scalar::Float))
}

fn underscores_separate_digits(text: &str) -> bool {
    let is_digit = |at: usize| text.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    text.match_indices('_').all(|(at, _)| is_digit(at.wrapping_sub(1)) && is_digit(at + 1))
}

fn integer(text: &str) -> Option<Scalar> {
    // Only after a bare `0b` may a sign follow the prefix.
    if let Some(Ok(whole)) = text.strip_prefix("0b").map(|digits| i64::from_str_radix(digits, 2)) {
        return Some(Scalar::Int(whole));
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let signed = if text.starts_with('-') { -i128::from(magnitude) } else { i128::from(magnitude) };
    match i64::try_from(signed) {
        Ok(whole) => Some(Scalar::Int(whole)),
        Err(_) => (unsigned == text).then_some(Scalar::Float(magnitude as f64)),
    }
}

/// Go's `%g` at single precision.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    match exponent.parse::<i32>() {
        Ok(-4..6) => float.to_string(),
        Ok(exponent) => format!("{digits}e{exponent:+03}"),
        Err(_) if float.is_nan() => ".nan".to_owned(),
        Err(_) => scientific.replace("inf", ".inf"),
    }
}

/// Go's JSON encoder writes U+FFFD for every malformed byte, where Rust writes one for a sequence.
fn replace_each_malformed_byte(bytes: &[u8]) -> String {
    let chars = bytes.utf8_chunks().flat_map(|chunk| {
        chunk.valid().chars().chain(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER))
    });
    chars.collect()
}
