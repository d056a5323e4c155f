//! Selections and indexes, and the literals that they can select from.

use doorward_cel::{Access, Entry, Syntax};
use doorward_schema::NodeKind;

use super::observations::{Aspect, Need, Problem, Reason};
use super::value::{Trust, Value};
use super::{Checker, ValueId};
use crate::types::{Absence, Class, Member, Origin, Presence, RecordField, Ty};

/// A test of one of these fields tells which of the others a struct has.
const DISCRIMINATORS: [&str; 4] = ["kind", "operator", "type", "allocationMode"];

/// A longer list literal is known only by the type of its items.
const MAX_TUPLE_ITEMS: usize = 32;

impl<'s> Checker<'s, '_> {
    /// `is_written` tells whether the name is in the source at this place, and is not computed.
    pub(super) fn select(
        &mut self,
        syntax: &'s Syntax,
        (operand, container): (&'s Syntax, Value<'s>),
        (name, is_written): (&str, bool),
        access: Access,
    ) -> Value<'s> {
        let (inner, is_chained) = container.ty.strip_optional();
        let Member { ty, presence } = inner.member(name);
        let is_plain = access == Access::Plain && !is_chained;
        let (parent, mut value) =
            (container.id, Value { ty, id: container.id.member(name), ..container });
        match presence {
            Presence::Known(_)
                if name == "stringData"
                    && self.kind_of(&inner) == "Secret"
                    && is_object(&inner) =>
            {
                let why = "the API server merges `stringData` into `data` before admission";
                self.observe(syntax, Aspect::Field, Some(Problem::AlwaysNull(why)));
            }
            Presence::Known(_) => self.observe(syntax, Aspect::Field, None),
            Presence::Unknown | Presence::NotKept
                if is_written && (is_plain || self.is_misspelt(&inner, name)) =>
            {
                let problem = Problem::Field {
                    owner: Some(operand),
                    name: name.into(),
                    within: inner.clone(),
                };
                self.observe(syntax, Aspect::Field, Some(problem));
            }
            Presence::Null(why)
                if !is_plain && self.is_reachable && !why.starts_with("`oldObject`") =>
            {
                self.observe(syntax, Aspect::Field, Some(Problem::AlwaysNull(why)));
            }
            _ => {}
        }
        let absent =
            self.absent.iter().find(|(id, _)| *id == value.id).map(|(_, why)| Absence::Always(why));
        let reason = match presence {
            Presence::Known(absence) => absent.or(absence).map(Reason::Absent),
            Presence::Null(why) => Some(Reason::Null(why)),
            Presence::Unknown if matches!(inner, Ty::Schema(_)) => {
                Some(Reason::OtherKind(self.kind_of(&inner)))
            }
            _ => None,
        };
        let is_missing = matches!(reason, Some(Reason::Null(_) | Reason::OtherKind(_)));
        let is_always_there = reason.is_none() && presence == Presence::Known(None);
        let is_optional =
            matches!(reason, Some(Reason::Absent(_))) || self.may_be_none.contains(&parent);
        if is_optional && !is_plain {
            self.may_be_none.insert(value.id);
        }
        if let Some(reason) = reason.filter(|_| is_plain) {
            self.need(syntax, parent, &value, reason);
        }
        if is_chained {
            value.guard(parent.content());
        }
        if tells_scenario(&inner, name) {
            value.guard(ValueId::SCENARIO);
        } else if DISCRIMINATORS.contains(&name) {
            value.guard(parent.any_member());
        }
        match access {
            Access::Has if is_missing => return Value::constant(false),
            Access::Has => {
                if is_always_there && !is_chained && is_struct(&value.ty) {
                    self.always_true_tests.insert(syntax);
                }
                value.if_true.extend([value.id, value.id.content()]);
                (value.ty, value.id) = (Ty::BOOL, value.id.then("has"));
            }
            _ if is_plain => {}
            _ => {
                value.guard(value.id);
                value.ty = Ty::optional(value.ty);
            }
        }
        value
    }

    /// Whether a test for a field that a type lacks must be an error. `params` may leave an optional one
    /// out, so there it is one only if they have a similar key that nothing reads.
    fn is_misspelt(&self, container: &Ty<'s>, name: &str) -> bool {
        container.alternatives().iter().any(|ty| match ty {
            Ty::Record(record) if record.origin == Origin::Literal => false,
            Ty::Record(record) if record.origin == Origin::Params => {
                let meant =
                    doorward_manifest::nearest(name, record.fields.iter().map(|it| &*it.name));
                meant.is_some_and(|meant| !self.environment.names_in_source.contains(meant))
            }
            _ => true,
        })
    }

    fn kind_of(&self, ty: &Ty<'s>) -> &'s str {
        if let Ty::Schema(described) = ty { described.resource.kind_name() } else { "" }
    }

    /// Notes a read that fails unless something guards it.
    pub(super) fn need(
        &mut self,
        syntax: &'s Syntax,
        parent: ValueId,
        value: &Value<'s>,
        reason: Reason<'s>,
    ) {
        let need = Need { site: self.site(syntax), id: value.id, parent, reason };
        if self.is_reachable && value.trust != Trust::Trusted && !need.is_met_by(&value.if_true) {
            self.needs.push(need);
        }
    }

    pub(super) fn index(
        &mut self,
        syntax: &'s Syntax,
        operand: &'s Syntax,
        key: &'s Syntax,
        is_optional: bool,
    ) -> Value<'s> {
        let (container, index) = (self.value(operand), self.value(key));
        if let Some(name) = index.ty.as_constant() {
            let access = if is_optional { Access::Optional } else { Access::Plain };
            let is_written = key.as_str().is_some();
            return self.select(
                if is_written { key } else { syntax },
                (operand, container),
                (name, is_written),
                access,
            );
        }
        let (inner, is_chained) = container.ty.strip_optional();
        self.require(operand, &inner, Class::LIST.or(Class::MAP));
        let (keys, item) = inner.entries();
        if !keys.class().is_void() {
            self.require(key, &index.ty, keys.class());
        }
        let mut value =
            container.item(if is_optional || is_chained { Ty::optional(item) } else { item });
        value.absorb(&index);
        value
    }

    fn entry(&mut self, entry: &'s Entry) -> Value<'s> {
        let value = self.value(&entry.value);
        if entry.is_optional { Value { ty: value.ty.strip_optional().0, ..value } } else { value }
    }

    pub(super) fn list(&mut self, entries: &'s [Entry]) -> Value<'s> {
        let items: Vec<_> = entries.iter().map(|entry| self.entry(entry)).collect();
        let types = items.iter().map(|item| item.ty.clone());
        let is_exact =
            items.len() <= MAX_TUPLE_ITEMS && entries.iter().all(|entry| !entry.is_optional);
        let ty = if is_exact { Ty::Tuple(types.collect()) } else { Ty::list(Ty::union(types)) };
        match &items[..] {
            [only] => Value { ty, id: only.id.list(), ..only.clone() },
            _ => Value::derived(ty, "[]", &items),
        }
    }

    pub(super) fn map(
        &mut self,
        type_name: Option<&str>,
        entries: &'s [(Syntax, Entry)],
    ) -> Value<'s> {
        let (keys, values): (Vec<_>, Vec<_>) =
            entries.iter().map(|(key, entry)| (self.value(key), self.entry(entry))).unzip();
        let field =
            |((key, value), (syntax, _)): ((&Value<'s>, &Value<'s>), &'s (Syntax, Entry))| {
                let field = RecordField::new(key.ty.as_constant()?, value.ty.clone());
                Some(RecordField { site: Some(self.site(syntax)), ..field })
            };
        let fields: Option<Vec<_>> = keys.iter().zip(&values).zip(entries).map(field).collect();
        if let (Some("JSONPatch"), Some(fields)) = (type_name, &fields) {
            self.patch(fields, entries);
        }
        let [key, value] =
            [&keys, &values].map(|all| Ty::union(all.iter().map(|it| it.ty.clone())));
        let ty = fields
            .map_or_else(|| Ty::map(key, value), |fields| Ty::record(Origin::Literal, fields));
        let mut value = Value::derived(ty, "{}", keys.iter().chain(&values));
        // Its members get new ids, so what was tested of them before is not known any more.
        if values.iter().any(|it| !it.if_true.is_empty()) {
            value.trust = Trust::Trusted;
        }
        value
    }
}

fn is_object(ty: &Ty<'_>) -> bool {
    matches!(ty, Ty::Schema(described) if described.is_object())
}

fn is_struct(ty: &Ty<'_>) -> bool {
    matches!(ty, Ty::Schema(described) if matches!(described.kind(), NodeKind::Struct { .. }))
}

/// Whether a field tells the scenarios apart.
fn tells_scenario(container: &Ty<'_>, name: &str) -> bool {
    container.alternatives().iter().any(|ty| match ty {
        Ty::Record(record) if record.origin == Origin::Request => {
            matches!(name, "group" | "kind" | "operation" | "resource" | "subResource")
        }
        Ty::Schema(described) => described.is_object() && matches!(name, "apiVersion" | "kind"),
        _ => false,
    })
}
