//! Fields, indexes and optionals.

use doorward_json::Object;

use super::{Context, Evaluator};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::layout::{Operands, Series};
use crate::node::Node;
use crate::value::UNPARSED;
use crate::{Error, Value};

impl<'a> Evaluator<'a, '_> {
    #[inline(never)]
    pub(super) fn select(&mut self, path: Series) -> Outcome<'a> {
        let (operand, path) = self.nodes.series(path).split_first().ok_or(NO_OVERLOAD)?;
        let object = match self.bound_object(operand) {
            Some(object) => object,
            None => match &self.value(operand) {
                Ok(Value::JsonMap(object)) => *object,
                other => return self.cx.follow_path((*other)?, path),
            },
        };
        // Most paths stay within JSON, and then nothing on the way need become a value.
        let (mut json, mut optional, mut rest) = (object.json(), false, path);
        while let [Node::Field { name, optional: asked }, after @ ..] = rest {
            optional |= asked;
            let Some(child) = json.get(name) else { break };
            (json, rest) = (child, after);
        }
        self.cx.add_cost((path.len() - rest.len()) as u64);
        match rest {
            [] if !optional => Ok(Value::from_json(json)),
            [] => Ok(self.cx.optional(Some(Value::from_json(json)))),
            // A field of a list is an error, and not merely absent.
            _ if optional && json.as_array().is_none() && !json.is_unparsed() => {
                Ok(Value::Optional(None))
            }
            _ => self.cx.follow_path(Value::from_json(json), rest),
        }
    }

    /// The JSON object that a local name or an evaluated variable stands for.
    #[inline]
    fn bound_object(&mut self, node: &Node) -> Option<Object<'a>> {
        let (held, cost) = match node {
            Node::Local(slot) => (self.locals.get(*slot)?, 1),
            Node::Variable(index) => (self.variables.evaluated(*index)?, 2),
            _ => return None,
        };
        let &Ok(Value::JsonMap(object)) = held else { return None };
        self.cx.add_cost(cost);
        Some(object)
    }

    #[inline(never)]
    pub(super) fn has(&mut self, operand: Operands<1>, field: &'a str) -> Outcome<'a, bool> {
        let operand = self.nodes.operand(operand);
        if let Some(object) = self.bound_object(operand) {
            return Ok(object.get(field).is_some());
        }
        let container = match &self.value(operand) {
            Ok(Value::JsonMap(object)) => return Ok(object.get(field).is_some()),
            Ok(Value::Null | Value::Optional(None)) => return Ok(false),
            Ok(Value::Optional(Some(value))) => **value,
            other => (*other)?,
        };
        Ok(self
            .cx
            .find(container, Value::String(field))
            .map_err(Error::with_written_key)?
            .is_some())
    }

    #[inline(never)]
    pub(super) fn index(&mut self, operands: Operands<2>, optional: bool) -> Outcome<'a> {
        let [container, key] = self.nodes.operands(operands);
        let container = match self.value(container) {
            Ok(none @ Value::Optional(None)) => return Ok(none),
            Ok(container) => container,
            Err(error) => return Err(self.eval_rest(error, [key])),
        };
        let value = self.value(key)?;
        // A constant that has a cost was folded, perhaps from an object of the `paramKind`.
        self.cx.qualify(container, value, optional).map_err(|error| match key {
            Node::Constant(0, _) => error.with_written_key(),
            _ => error,
        })
    }

    #[inline(never)]
    pub(super) fn optional_or(&mut self, operands: Operands<2>, unwrap: bool) -> Outcome<'a> {
        let [optional, fallback] = self.nodes.operands(operands);
        match self.value(optional)? {
            Value::Optional(Some(value)) if unwrap => Ok(*value),
            Value::Optional(None) => self.value(fallback),
            // cel-go returns a non-optional as it is, without an error.
            other => Ok(other),
        }
    }

    #[inline(never)]
    pub(super) fn optional_map(
        &mut self,
        slot: usize,
        operands: Operands<2>,
        wrap: bool,
    ) -> Outcome<'a> {
        let [optional, body] = self.nodes.operands(operands);
        let content = match self.value(optional)? {
            Value::Optional(content) => content,
            other => return Err(self.cx.no_overload("hasValue", &[other])),
        };
        self.cx.add_cost(2);
        let Some(content) = content else { return Ok(Value::Optional(None)) };
        self.set_local(slot, Ok(*content));
        let result = self.value(body)?;
        Ok(if wrap { self.cx.optional(Some(result)) } else { result })
    }
}

impl<'a> Context<'a, '_> {
    #[inline(never)]
    fn follow_path(&mut self, start: Value<'a>, path: &'a [Node]) -> Outcome<'a> {
        path.iter().try_fold(start, |value, step| match step {
            Node::Field { name, optional } => {
                self.qualify(value, Value::String(name), *optional).map_err(Error::with_written_key)
            }
            _ => Err(NO_OVERLOAD),
        })
    }

    /// One step of a path. Once a step is optional, so are all after it.
    fn qualify(&mut self, container: Value<'a>, key: Value<'a>, optional: bool) -> Outcome<'a> {
        let (container, optional) = match container {
            Value::Optional(None) => return Ok(container),
            Value::Optional(Some(value)) => (*value, true),
            _ => (container, optional),
        };
        let found = self.find(container, key)?;
        self.add_cost(u64::from(found.is_some() || !optional));
        match found {
            found if optional => Ok(self.optional(found)),
            Some(value) => Ok(value),
            None if container.as_list().is_some() => Err(self.error(
                "index out of bounds",
                format_args!("index out of bounds: {}", key.brief()),
            )),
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
            let summary = "invalid qualifier type";
            return Err(self.error(summary, format_args!("{summary}: {}", key.go_type_name())));
        }
        if let Some(map) = container.as_map() {
            return Ok(map.get(key));
        }
        if let (Value::Partial(partial), Value::String(field)) = (container, key) {
            self.reserve(0)?;
            return partial.get(self.arena, field);
        }
        let Some(list) = container.as_list() else {
            return if matches!(container, Value::Unparsed) { Err(UNPARSED) } else { Ok(None) };
        };
        let summary = "unsupported index in list";
        match key.as_whole_number().and_then(|index| i64::try_from(index).ok()) {
            Some(index) => Ok(usize::try_from(index).ok().and_then(|index| list.get(index))),
            None if matches!(key, Value::Double(_) | Value::Uint(_)) => Err(self
                .error(summary, format_args!("unsupported index value {} in list", key.brief()))),
            None => Err(self.error(
                summary,
                format_args!("unsupported index type '{}' in list", key.type_name()),
            )),
        }
    }
}
