//! Turns values into JSON.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use doorward_json::Draft;

use super::{MAX_DEPTH, Partial, TOO_DEEP, UNPARSED, Value, text};
use crate::Error;
use crate::error::Outcome;

/// Values share their parts, so a small one can stand for more JSON than memory holds.
const MAX_BYTES: usize = 64 << 20;

impl<'a> Value<'a> {
    /// The value as JSON. Structs become objects, bytes base64, an empty optional null, and
    /// timestamps, durations and library values their text.
    pub fn to_draft(self) -> Result<Draft<'a>, Error<'a>> {
        self.draft(0, &mut { MAX_BYTES })
    }

    fn draft(self, depth: usize, budget: &mut usize) -> Outcome<'a, Draft<'a>> {
        if depth > MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        let bytes = size_of::<Draft<'_>>() + self.size().unwrap_or(0);
        *budget =
            budget.checked_sub(bytes).ok_or(Error::text(&"the value is too large for JSON"))?;
        Ok(match self {
            Self::Null | Self::Optional(None) => Draft::Null,
            Self::Optional(Some(value)) => value.draft(depth + 1, budget)?,
            Self::Bool(value) => Draft::Bool(value),
            Self::Int(value) => Draft::Int(value),
            Self::Uint(value) => i64::try_from(value).map_or(Draft::Uint(value), Draft::Int),
            Self::Double(value) if value.is_finite() => Draft::Float(value),
            Self::Double(_) => return Err(Error::text(&"JSON has no NaN and no infinity")),
            Self::String(text) | Self::Type(text) => Draft::String(text.into()),
            Self::Bytes(bytes) => Draft::String(BASE64_STANDARD.encode(bytes).into()),
            Self::Duration(nanos) => Draft::String(text::duration(nanos).into()),
            Self::Timestamp(time) => Draft::String(time.to_string().into()),
            Self::JsonList(array) => Draft::Shared(array.json()),
            Self::JsonMap(object) => Draft::Shared(object.json()),
            Self::List(values) => {
                let values = values.iter().map(|value| value.draft(depth + 1, budget));
                Draft::Array(values.collect::<Result<_, _>>()?)
            }
            Self::Map(entries) | Self::Struct(&super::Struct { fields: entries, .. }) => {
                let members = entries.iter().map(|(key, value)| {
                    let key = key.as_str().ok_or(Error::text(&"a key in JSON must be a string"))?;
                    Ok((key.into(), value.draft(depth + 1, budget)?))
                });
                Draft::Object(members.collect::<Outcome<'a, _>>()?)
            }
            Self::Partial(_) => return Err(Partial::WHOLE),
            Self::Unparsed => return Err(UNPARSED),
            Self::Opaque(value) => {
                let text = (value.kind.text)(value.parts);
                Draft::String(text.ok_or(Error::text(&"the value has no JSON form"))?.into())
            }
        })
    }
}
