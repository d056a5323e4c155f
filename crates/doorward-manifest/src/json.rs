//! JSON text as kubectl reads it, within the limits on one object.

use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::limits::{
    MAPPING_VALUES, MAX_OBJECT_BYTES, MAX_OBJECT_VALUES, object_too_large, too_deep,
};
use crate::scalar::float_value;
use crate::{Diagnostic, Source};

/// Where the array `items` is, in an object.
pub(crate) fn json_items(source: &Source, range: Range<usize>) -> Option<Range<usize>> {
    #[derive(Deserialize)]
    struct List<'t> {
        #[serde(borrow)]
        items: &'t RawValue,
    }
    let text = Some(source.slice(range)).filter(|it| it.starts_with('{'))?;
    let items = Some(serde_json::from_str::<List<'_>>(text).ok()?.items.get())
        .filter(|it| it.starts_with('['))?;
    let start = items.as_ptr().addr() - source.text().as_ptr().addr();
    Some(start..start + items.len())
}

/// The value of `text`, which stands at `start` in `source`.
pub(crate) fn json_value(source: &Source, start: usize, text: &str) -> Result<Value, Diagnostic> {
    if text.len() > MAX_OBJECT_BYTES
        || text.len() > MAX_OBJECT_VALUES && count_values(text) > MAX_OBJECT_VALUES
    {
        return Err(Diagnostic::in_source(source, start..start, object_too_large()));
    }
    let value = serde_json::from_str(text).map_err(|error| json_error(source, start, &error))?;
    Ok(with_kubectl_numbers(value))
}

/// About how many keys and values JSON has: each follows one of these marks.
fn count_values(json: &str) -> usize {
    let (mut is_in_string, mut is_escaped) = (false, false);
    let is_mark = |byte: &u8| {
        is_in_string ^= *byte == b'"' && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        !is_in_string && b"[{,:".contains(byte)
    };
    json.bytes().filter(is_mark).map(|mark| if mark == b'{' { MAPPING_VALUES } else { 1 }).sum()
}

/// The error in the JSON that begins at `start`.
pub(crate) fn json_error(source: &Source, start: usize, error: &serde_json::Error) -> Diagnostic {
    let lines = source.slice(start..source.text().len()).split_inclusive('\n');
    let line_start =
        start + lines.take(error.line().saturating_sub(1)).map(str::len).sum::<usize>();
    let at = line_start + error.column().saturating_sub(1);
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(text.as_str(), |(cause, _)| cause);
    let message = match cause {
        "recursion limit exceeded" => too_deep(),
        _ => format!("invalid JSON: {cause}"),
    };
    Diagnostic::in_source(source, at..at, message)
}

/// kubectl decodes every number as an `int64` or a `float64`, and sends it on as Go writes those.
pub(crate) fn with_kubectl_numbers(mut value: Value) -> Value {
    fn normalize(value: &mut Value) {
        match value {
            Value::Number(number) if !number.is_i64() => {
                *value = number.as_f64().map_or(Value::Null, float_value);
            }
            Value::Array(items) => items.iter_mut().for_each(normalize),
            Value::Object(fields) => fields.values_mut().for_each(normalize),
            _ => {}
        }
    }
    normalize(&mut value);
    value
}
