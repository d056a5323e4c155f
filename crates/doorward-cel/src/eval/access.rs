//! Fields, indexes and optionals.

use super::{Context, Evaluator};
use crate::error::Outcome;
use crate::node::{Field, Node};
use crate::{Error, Value};

impl<'a> Evaluator<'a, '_> {
    #[inline(never)]
    pub(super) fn select(&mut self, operand: &'a Node, path: &'a [Field]) -> Outcome<'a> {
        let mut value = self.value(operand)?;

        for field in path {
            if let Value::JsonMap(object) = value
                && !field.optional
                && let Some(child) = object.get(&field.name)
            {
                self.cx.tally(1);
                value = Value::from_json(child);
            } else {
                value = self.cx.qualify(value, Value::String(&field.name), field.optional)?;
            }
        }
        Ok(value)
    }

    #[inline(never)]
    pub(super) fn has(&mut self, operand: &'a Node, field: &'a str) -> Outcome<'a, bool> {
        let container = match self.value(operand)? {
            Value::JsonMap(object) => return Ok(object.get(field).is_some()),
            Value::Optional(None) => return Ok(false),
            Value::Optional(Some(value)) => *value,
            value => value,
        };
        Ok(self.cx.find(container, Value::String(field))?.is_some())
    }

    #[inline(never)]
    pub(super) fn index(&mut self, operands: &'a [Node; 2], optional: bool) -> Outcome<'a> {
        let [container, key] = operands;
        let container = match self.value(container) {
            Ok(none @ Value::Optional(None)) => return Ok(none),
            Ok(container) => container,
            Err(error) => return Err(self.explore(error, [key])),
        };
        let key = self.value(key)?;
        self.cx.qualify(container, key, optional)
    }

    #[inline(never)]
    pub(super) fn optional_or(&mut self, operands: &'a [Node; 2], unwrap: bool) -> Outcome<'a> {
        let [optional, fallback] = operands;
        match self.value(optional)? {
            Value::Optional(Some(value)) if unwrap => Ok(*value),
            Value::Optional(None) => self.value(fallback),
            // cel-go hands on what is no optional, rather than refuse it.
            other => Ok(other),
        }
    }

    #[inline(never)]
    pub(super) fn optional_map(
        &mut self,
        slot: usize,
        [optional, body]: &'a [Node; 2],
        wrap: bool,
    ) -> Outcome<'a> {
        let content = match self.value(optional)? {
            Value::Optional(content) => content,
            other => return Err(self.cx.no_overload("hasValue", &[other])),
        };
        self.cx.tally(2);
        let Some(content) = content else { return Ok(Value::Optional(None)) };
        self.set_local(slot, Ok(*content));
        let result = self.value(body)?;
        Ok(if wrap { self.cx.optional(Some(result)) } else { result })
    }
}

impl<'a> Context<'a, '_> {
    /// One step of a path. Once a step is optional, so are all after it.
    fn qualify(&mut self, container: Value<'a>, key: Value<'a>, optional: bool) -> Outcome<'a> {
        let (container, optional) = match container {
            Value::Optional(None) => return Ok(container),
            Value::Optional(Some(value)) => (*value, true),
            _ => (container, optional),
        };
        let found = self.find(container, key)?;
        self.tally(u64::from(found.is_some() || !optional));
        match found {
            found if optional => Ok(self.optional(found)),
            Some(value) => Ok(value),
            None if container.as_list().is_some() => {
                Err(self.error(format_args!("index out of bounds: {}", key.brief())))
            }
            None => Err(Error::no_such_key(self.arena, key)),
        }
    }

    /// What `container` holds under `key`. A scalar holds nothing.
    pub(super) fn find(
        &mut self,
        container: Value<'a>,
        key: Value<'a>,
    ) -> Outcome<'a, Option<Value<'a>>> {
        if !matches!(key, Value::String(_)) && !matches!(key.key_rank(), Some(..4)) {
            return Err(self.error(format_args!("invalid qualifier type: {}", key.go_type_name())));
        }
        if let Some(map) = container.as_map() {
            return Ok(map.get(key));
        }
        if let (Value::Partial(partial), Value::String(field)) = (container, key) {
            self.reserve(0)?;
            return partial.get(self.arena, field);
        }
        let Some(list) = container.as_list() else { return Ok(None) };
        match key.as_whole_number().and_then(|index| i64::try_from(index).ok()) {
            Some(index) => Ok(usize::try_from(index).ok().and_then(|index| list.get(index))),
            None if matches!(key, Value::Double(_) | Value::Uint(_)) => {
                Err(self.error(format_args!("unsupported index value {} in list", key.brief())))
            }
            None => {
                Err(self
                    .error(format_args!("unsupported index type '{}' in list", key.type_name())))
            }
        }
    }
}
