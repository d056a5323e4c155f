//! List, map and struct literals.

use super::{Context, Evaluator};
use crate::error::Outcome;
use crate::node::{Element, MapLiteral, Node};
use crate::value::{Entry, key_order};
use crate::{Struct, Value};

const LIST_COST: u64 = 10;
const MAP_COST: u64 = 30;
const STRUCT_COST: u64 = 40;

impl<'a> Evaluator<'a, '_> {
    /// The element's value: none if it is optional and empty.
    fn element(&mut self, element: &'a Element) -> Outcome<'a, Option<Value<'a>>> {
        match self.value(&element.value)? {
            value if !element.optional => Ok(Some(value)),
            Value::Optional(content) => Ok(content.copied()),
            other => {
                let summary = "cannot initialize optional list element from non-optional value";
                Err(self.cx.error(summary, format_args!("{summary} {}", other.brief())))
            }
        }
    }

    #[inline(never)]
    pub(super) fn list(&mut self, elements: &'a [Element]) -> Outcome<'a> {
        self.cx.charge(LIST_COST)?;
        let mut values = self.cx.vec(elements.len())?;
        let mut rest = elements.iter();
        while let Some(element) = rest.next() {
            match self.element(element) {
                Ok(value) => values.extend(value),
                Err(error) => return Err(self.eval_rest(error, rest.map(|element| &element.value))),
            }
        }
        Ok(Value::List(values.into_bump_slice()))
    }

    #[inline(never)]
    pub(super) fn map(&mut self, MapLiteral { type_name, entries }: &'a MapLiteral) -> Outcome<'a> {
        self.cx.charge(if type_name.is_some() { STRUCT_COST } else { MAP_COST })?;
        let mut pairs = self.cx.vec(entries.len())?;
        let mut rest = entries.iter();
        while let Some((key, element)) = rest.next() {
            match self.entry(key, element) {
                Ok(pair) => pairs.push(pair),
                Err(error) => {
                    let rest = rest.flat_map(|(key, element)| [key, &element.value]);
                    return Err(self.eval_rest(error, rest));
                }
            }
        }
        let fields = self.cx.last_entries(&mut pairs)?;
        Ok(match type_name {
            Some(type_name) => Value::Struct(self.cx.arena.alloc(Struct { type_name, fields })),
            None => Value::Map(fields),
        })
    }

    fn entry(
        &mut self,
        key: &'a Node,
        element: &'a Element,
    ) -> Outcome<'a, (Value<'a>, Option<Value<'a>>)> {
        match self.value(key) {
            Ok(key) => Ok((self.cx.map_key(key)?, self.element(element)?)),
            Err(error) => Err(self.eval_rest(error, [&element.value])),
        }
    }
}

impl<'a> Context<'a, '_> {
    fn map_key(&mut self, key: Value<'a>) -> Outcome<'a> {
        match key.key_rank() {
            Some(_) => Ok(key),
            None => {
                let summary = "unsupported map key type";
                Err(self.error(summary, format_args!("{summary}: {}", key.type_name())))
            }
        }
    }

    /// Sorts the entries. Of those with one key the last counts, even if it is an empty optional.
    fn last_entries(
        &mut self,
        pairs: &mut [(Value<'a>, Option<Value<'a>>)],
    ) -> Outcome<'a, &'a [Entry<'a>]> {
        pairs.sort_by(|a, b| key_order(&a.0, &b.0));
        let mut entries = self.vec(pairs.len())?;
        let runs = pairs.chunk_by(|a, b| key_order(&a.0, &b.0).is_eq());
        entries.extend(
            runs.filter_map(|run| run.last().and_then(|(key, value)| Some((*key, (*value)?)))),
        );
        Ok(entries.into_bump_slice())
    }
}
