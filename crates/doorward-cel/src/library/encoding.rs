//! `jsonpatch.escapeKey`, and cel-go's base64 extension.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use doorward_json::escape_pointer_token;

use super::{Function, arguments};
use crate::{Error, Value};

pub(super) const JSON_PATCH: &[Function] =
    &[Function::linear(&["jsonpatch::escapeKey(string) -> string"], |cx, args| {
        arguments!(args => [Value::String(key)]);
        cx.string(&escape_pointer_token(key))
    })];

pub(super) const BASE64: &[Function] = &[
    Function::linear(&["base64::encode(bytes) -> string"], |cx, args| {
        arguments!(args => [Value::Bytes(bytes)]);
        cx.string(&BASE64_STANDARD.encode(bytes))
    }),
    Function::linear(&["base64::decode(string) -> bytes"], |cx, args| {
        arguments!(args => [Value::String(text)]);
        cx.reserve(text.len())?;
        // As in cel-go, line breaks are skipped and the padding may be left out.
        let text = text.replace(['\r', '\n'], "");
        let bytes = BASE64_STANDARD.decode(&text).or_else(|_| BASE64_STANDARD_NO_PAD.decode(&text));
        let bytes = bytes.map_err(|_| Error::text(&"illegal base64 data"))?;
        Ok(Value::Bytes(cx.arena.alloc_slice_copy(&bytes)))
    }),
];
