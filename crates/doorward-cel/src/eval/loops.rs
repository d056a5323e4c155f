//! The comprehension macros, as loops. Their costs are those of what cel-go expands them to.

use super::{Evaluator, PendingError};
use crate::error::{NO_OVERLOAD, Outcome};
use crate::layout::Operands;
use crate::library::list_extensions::sort_by_keys;
use crate::node::{Loop, LoopKind, Node};
use crate::value::{Entry, key_order};
use crate::{Error, List, Partial, Value};

/// What a loop runs over.
#[derive(Clone, Copy)]
pub(super) enum Items<'a> {
    List(List<'a>),
    Map(&'a [Entry<'a>]),
}

impl Items<'_> {
    pub(super) fn len(self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Map(entries) => entries.len(),
        }
    }
}

impl<'a> Evaluator<'a, '_> {
    /// A loop's range, and its items.
    #[inline(always)]
    pub(super) fn items(&mut self, spec: &'a Loop) -> Outcome<'a, (Value<'a>, Items<'a>)> {
        let [range, _] = self.nodes.operands(spec.operands);
        let range = self.value(range);
        let range = range.as_ref().map_err(|error| *error)?;
        let items = match range.as_list() {
            Some(list) => Items::List(list),
            None => Items::Map(self.entries(*range)?),
        };
        Ok((*range, items))
    }

    #[inline(never)]
    pub(super) fn comprehension(&mut self, spec: &'a Loop) -> Outcome<'a> {
        let (range, items) = self.items(spec)?;
        self.cx.add_cost(1);
        match spec.kind {
            LoopKind::All | LoopKind::Exists if items.len() == 0 => {
                Ok(Value::Bool(spec.kind == LoopKind::All))
            }
            LoopKind::List if items.len() == 0 => Ok(Value::List(&[])),
            LoopKind::All => self.quantify(spec, items, false),
            LoopKind::Exists => self.quantify(spec, items, true),
            LoopKind::ExistsOne => self.exists_one(spec, items),
            LoopKind::List => self.collect_list(spec, items).map(Value::List),
            LoopKind::Map | LoopKind::Entries => self.collect_map(spec, items),
            LoopKind::SortBy => {
                let keys = self.collect_list(spec, items)?;
                sort_by_keys(&mut self.cx, range, Value::List(keys))
            }
        }
    }

    /// A repeated name ends the path and is kept, so that the expression can see the loop.
    #[inline(never)]
    pub(super) fn follow(&mut self, slot: usize, operands: Operands<2>) -> Outcome<'a> {
        let [first, next] = self.nodes.operands(operands);
        let (mut path, mut seen) = (self.cx.vec(4)?, foldhash::HashSet::default());
        let mut name = self.value(first)?.as_str().ok_or(NO_OVERLOAD)?;
        while !name.is_empty() {
            self.cx.charge(12)?;
            self.cx.scan(name.len())?;
            self.cx.push(&mut path, Value::String(name))?;
            if !seen.insert(name) {
                break;
            }
            self.set_local(slot, Ok(Value::String(name)));
            name = match self.value(next)? {
                Value::Optional(None) => "",
                Value::String(next) | Value::Optional(Some(&Value::String(next))) => next,
                _ => return Err(NO_OVERLOAD),
            };
        }
        Ok(Value::List(path.into_bump_slice()))
    }

    #[inline]
    pub(super) fn body(&self, spec: &Loop) -> &'a Node {
        let [_, body] = self.nodes.operands(spec.operands);
        body
    }

    fn entries(&mut self, range: Value<'a>) -> Outcome<'a, &'a [Entry<'a>]> {
        match (range, range.as_map()) {
            (Value::Map(entries), _) => Ok(entries),
            (Value::Partial(_), _) => Err(Partial::WHOLE),
            (Value::Unparsed, _) => Err(crate::value::UNPARSED),
            (Value::JsonMap(_), Some(map)) => {
                let mut entries = self.cx.vec(map.len())?;
                entries.extend(map.iter());
                Ok(entries.into_bump_slice())
            }
            _ => Err(self.cx.error(
                "expected iterable type",
                format_args!("got '{}', expected iterable type", range.go_type_name()),
            )),
        }
    }

    /// Binds the loop's variables for one iteration, and returns the index or key.
    #[inline(always)]
    pub(super) fn enter(&mut self, spec: &Loop, items: Items<'a>, index: usize) -> Outcome<'a> {
        let (key, value) = match items {
            Items::List(list) => (Value::Int(index as i64), list.get(index).unwrap_or(Value::Null)),
            Items::Map(entries) => {
                entries.get(index).copied().unwrap_or((Value::Null, Value::Null))
            }
        };
        if spec.two_variables {
            self.set_local(spec.slot, Ok(key));
            self.set_local(spec.slot + 1, Ok(value));
        } else {
            self.set_local(
                spec.slot,
                Ok(if matches!(items, Items::List(_)) { value } else { key }),
            );
        }
        self.cx.work(1)?;
        self.cx.charge(0)?;
        Ok(key)
    }

    fn quantify(&mut self, spec: &'a Loop, items: Items<'a>, decided_by: bool) -> Outcome<'a> {
        let mut pending = PendingError::default();
        for index in 0..items.len() {
            self.cx.add_cost(3 + u64::from(decided_by));
            self.enter(spec, items, index)?;
            match self.test(self.body(spec)) {
                Ok(value) if value == decided_by => return Ok(Value::Bool(value)),
                Ok(_) => {}
                Err(error) => pending.record(error)?,
            }
        }
        pending.or(Value::Bool(!decided_by))
    }

    /// Runs `step` for each item that the filter lets through. An error ends the loop, unless an
    /// unknown came first: then it goes on, so that the host is asked for every lookup in one round.
    #[inline]
    fn each(
        &mut self,
        spec: &'a Loop,
        items: Items<'a>,
        mut step: impl FnMut(&mut Self, Value<'a>) -> Outcome<'a, ()>,
    ) -> Outcome<'a, ()> {
        let filter = spec.filter.map(|filter| self.nodes.operand(filter));
        let mut pending = PendingError::default();
        for index in 0..items.len() {
            let key = self.enter(spec, items, index)?;
            let wanted = filter.map_or(Ok(true), |filter| self.test(filter));
            let result = match wanted {
                Ok(true) => step(self, key),
                other => other.map(drop),
            };
            match result {
                Ok(()) => {}
                Err(error @ Error::Runtime(_)) if pending.0.is_none() => return Err(error),
                Err(error) => pending.record(error)?,
            }
        }
        pending.or(())
    }

    fn exists_one(&mut self, spec: &'a Loop, items: Items<'a>) -> Outcome<'a> {
        let mut count = 0_u64;
        self.each(spec, items, |this, _| {
            count += u64::from(this.test(this.body(spec))?);
            Ok(())
        })?;
        self.cx.charge(2 * count + 1)?;
        Ok(Value::Bool(count == 1))
    }

    fn collect_list(&mut self, spec: &'a Loop, items: Items<'a>) -> Outcome<'a, &'a [Value<'a>]> {
        // Most filters look for what is wrong, and keep nothing.
        let capacity = if spec.filter.is_some() { 0 } else { items.len() };
        let mut values = self.cx.vec(capacity)?;
        self.each(spec, items, |this, _| {
            this.cx.add_cost(12);
            let value = this.value(this.body(spec))?;
            this.cx.push(&mut values, value)
        })?;
        Ok(values.into_bump_slice())
    }

    fn collect_map(&mut self, spec: &'a Loop, items: Items<'a>) -> Outcome<'a> {
        let mut entries = self.cx.vec(items.len())?;
        self.each(spec, items, |this, key| {
            this.cx.add_cost(2);
            let value = this.value(this.body(spec))?;
            if spec.kind == LoopKind::Map {
                return this.cx.push(&mut entries, (key, value));
            }
            let added = this.entries(value)?;
            added.iter().try_for_each(|entry| this.cx.push(&mut entries, *entry))
        })?;
        self.cx.work(entries.len())?;
        entries.sort_by(|a, b| key_order(&a.0, &b.0));
        let mut neighbours = entries.iter().zip(entries.iter().skip(1));
        if let Some((entry, _)) = neighbours.find(|(a, b)| key_order(&a.0, &b.0).is_eq()) {
            let key = entry.0.brief();
            return Err(self.cx.error(
                "insert failed: key already exists",
                format_args!("insert failed: key {key} already exists"),
            ));
        }
        Ok(Value::Map(entries.into_bump_slice()))
    }
}
