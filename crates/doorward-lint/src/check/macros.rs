//! The calls that bind names.

use doorward_cel::{LoopKind, Macro, MacroKind};

use super::value::{Trust, Value};
use super::{Checker, ValueId};
use crate::types::{Class, Ty};

/// A loop over at most this many constants is checked once for each, which follows the idiom
/// `['Job', 'CronJob'].all(kind, object.kind != kind)`.
const MAX_UNROLLED: usize = 16;

impl<'s> Checker<'s, '_> {
    pub(super) fn expand(&mut self, it: &'s Macro) -> Value<'s> {
        let MacroKind::Loop(kind) = it.kind else { return self.bind(it) };
        let range = self.expect(&it.subject, Class::LIST.or(Class::MAP));
        if let Some(value) = self.unrolled(it, kind, &range) {
            return value;
        }
        let (keys, values) = range.ty.entries();
        let key = || Value { ty: keys.clone(), id: range.id.then("key"), ..range.clone() };
        let bound = match it.names.len() {
            1 => vec![range.item(range.ty.iterated())],
            _ => vec![key(), range.item(values)],
        };
        let last = bound.last().cloned().unwrap_or_else(key);
        let has_entries = !range.ty.class().is_void() && !matches!(last.ty, Ty::Never);
        let (filter, body) = self.with_names(it, bound, has_entries, |this| {
            let filter = it.filter.as_ref().map(|filter| this.boolean(filter));
            let guards = filter.as_ref().map(|filter| filter.if_true.clone()).unwrap_or_default();
            let is_test = matches!(kind, LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne);
            let body = it.body.as_ref().map(|body| {
                this.guarded(&guards, true, |this| {
                    if is_test { this.boolean(body) } else { this.value(body) }
                })
            });
            (filter, body.unwrap_or(last))
        });
        let mut value = match kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => {
                Value { ty: Ty::BOOL, id: range.id.then((&it.name, body.id)), ..body }
            }
            LoopKind::List => Value { ty: Ty::list(body.ty), id: body.id.list(), ..body },
            LoopKind::Map => Value { ty: Ty::map(keys, body.ty), id: body.id.list(), ..body },
            LoopKind::Entries => {
                let (keys, values) = body.ty.entries();
                Value::derived(Ty::map(keys, values), &it.name, [&body])
            }
            LoopKind::SortBy => Value { ty: Ty::list(range.ty.entries().1), ..range.clone() },
        };
        value.absorb(&range);
        if let Some(filter) = filter {
            filter.if_true.iter().for_each(|guard| value.guard(*guard));
            let trust = if filter.if_true.is_empty() { Trust::Untrusted } else { Trust::Filtered };
            value.trust = value.trust.max(trust);
        }
        value
    }

    fn unrolled(&mut self, it: &'s Macro, kind: LoopKind, range: &Value<'s>) -> Option<Value<'s>> {
        let (Ty::Tuple(items), Some(body), [_]) = (&range.ty, &it.body, &it.names[..]) else {
            return None;
        };
        let is_small = (1..=MAX_UNROLLED).contains(&items.len()) && !self.is_unrolling;
        if !(is_small
            && matches!(kind, LoopKind::All | LoopKind::Exists)
            && items.iter().all(|it| it.as_constant().is_some()))
        {
            return None;
        }
        self.is_unrolling = true;
        let value = self.logic(items.len(), kind == LoopKind::Exists, |this, index| {
            let item = items.get(index)?;
            let item = Value::new(item.clone(), ValueId::ROOT.then(("text", item.as_constant()?)));
            Some(this.with_names(it, vec![item], true, |this| this.boolean(body)))
        });
        self.is_unrolling = false;
        Some(value)
    }

    /// The macros that bind one value.
    fn bind(&mut self, it: &'s Macro) -> Value<'s> {
        let start = self.needs.len();
        let subject = self.value(&it.subject);
        let of_body = self.needs.len();
        let bound = match it.kind {
            MacroKind::Bind => subject.clone(),
            MacroKind::Follow => Value::derived(Ty::string(), &it.name, [&subject]),
            _ => Value { ty: subject.ty.strip_optional().0, ..subject.clone() },
        };
        let body = |this: &mut Self| it.body.as_ref().map(|body| this.value(body));
        let result = self.with_names(it, vec![bound], true, body);
        let mut value = result.unwrap_or_else(|| subject.clone());
        match it.kind {
            // An error in the value counts only where the name is read, which the body may guard.
            MacroKind::Bind => {
                let guards = [&value.if_true[..], &value.if_false].concat();
                let later = self.needs.split_off(of_body);
                self.discharge(start, &guards);
                self.needs.extend(later);
                return value;
            }
            MacroKind::Follow => value.ty = Ty::list(Ty::string()),
            MacroKind::OptionalMap => value.ty = Ty::optional(value.ty),
            _ => {}
        }
        value.absorb(&subject);
        value.guard(subject.id.content());
        value
    }

    fn with_names<T>(
        &mut self,
        it: &'s Macro,
        values: Vec<Value<'s>>,
        is_run: bool,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.names.len();
        let guards =
            super::operators::all_guards(values.iter().filter(|_| it.kind != MacroKind::Bind));
        let bounded = values.into_iter().map(|value| Value { ty: value.ty.bounded(), ..value });
        self.names.extend(it.names.iter().map(String::as_str).zip(bounded));
        let result = self.guarded(&guards, is_run, work);
        self.names.truncate(outer);
        result
    }
}
