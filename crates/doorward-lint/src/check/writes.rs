//! Checks what mutations write against the object's schema.

use std::rc::Rc;

use doorward_cel::{Entry, Syntax};
use doorward_core::storage::SET_BY_THE_SERVER;
use doorward_json::unescape_pointer_token;

use super::observations::{Aspect, Problem, Reason};
use super::value::Value;
use super::{Checker, ValueId, conversion_help};
use crate::finding::did_you_mean;
use crate::types::{
    ANY_STEP, ANY_TEXT, Class, Member, Origin, Presence, RecordField, Site, Ty, misspelt_choice,
};

const OPERATIONS: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];

/// A field that a mutation sets in some kind.
pub(crate) struct Write<'s> {
    pub(crate) kind: &'s str,
    /// The keys that lead to it, without the positions in lists.
    pub(crate) keys: Vec<Rc<str>>,
    pub(crate) site: Site<'s>,
}

/// A place in the object.
#[derive(Clone)]
struct Destination<'s> {
    ty: Ty<'s>,
    id: ValueId,
    keys: Vec<Rc<str>>,
}

impl<'s> Destination<'s> {
    fn member(&self, name: &str, ty: Ty<'s>) -> Self {
        Self { ty, id: self.id.member(name), keys: [&self.keys[..], &[name.into()]].concat() }
    }

    fn entry(&self) -> Self {
        Self { ty: self.ty.entries().1, id: self.id.item(), keys: self.keys.clone() }
    }
}

impl<'s> Checker<'s, '_> {
    fn whole_object(&self) -> Destination<'s> {
        Destination {
            ty: self.object.clone(),
            id: ValueId::ROOT.member("object"),
            keys: Vec::new(),
        }
    }

    /// Checks the result of an `applyConfiguration`.
    pub(super) fn apply(&mut self, syntax: &'s Syntax, configuration: &Ty<'s>) {
        self.assign(self.site(syntax), configuration, &self.whole_object());
    }

    /// Checks a `JSONPatch{}`.
    pub(super) fn patch(&mut self, fields: &[RecordField<'s>], entries: &'s [(Syntax, Entry)]) {
        let field = |name: &str| {
            let mut pairs = fields.iter().zip(entries);
            pairs
                .find(|(field, _)| *field.name == *name)
                .map(|(field, (_, entry))| (&field.ty, &entry.value))
        };
        let op = field("op").and_then(|(ty, _)| ty.as_constant()).unwrap_or_default();
        if let Some((_, syntax)) = field("op").filter(|_| !op.is_empty()) {
            let help = Some("the operations are add, remove, replace, move, copy and test");
            let problem = Problem::mismatch(format!("a JSON Patch has no operation {op:?}"), help);
            self.observe(syntax, Aspect::Choice, (!OPERATIONS.contains(&op)).then_some(problem));
        }
        if let Some((from, syntax)) = field("from") {
            self.follow(syntax, from, true);
        }
        let Some((path, syntax)) = field("path") else { return };
        // A `test` that fails only skips the mutation.
        let start = self.needs.len();
        let destination = self.follow(syntax, path, op == "remove");
        if op == "test" {
            self.needs.truncate(start);
            self.written.extend(destination.iter().map(|it| it.id));
        } else if let (Some(destination), Some((value, syntax))) = (destination, field("value")) {
            self.assign(self.site(syntax), value, &destination);
        }
    }

    /// Where a JSON Pointer leads, as far as it is a constant. Its parents must exist.
    fn follow(
        &mut self,
        syntax: &'s Syntax,
        pointer: &Ty<'s>,
        must_exist: bool,
    ) -> Option<Destination<'s>> {
        let Ty::Text(pointer) = pointer else { return None };
        let is_sound = pointer.is_empty() || pointer.starts_with(['/', ANY_TEXT]);
        let problem = || {
            Problem::mismatch(
                "a path must begin with a slash".to_owned(),
                Some("write it as in `/spec/replicas`"),
            )
        };
        self.observe(syntax, Aspect::Choice, (!is_sound).then(problem));
        let steps: Vec<&str> = pointer.strip_prefix('/')?.split('/').collect();
        let mut at = self.whole_object();
        for (index, step) in steps.iter().enumerate() {
            if step.contains(ANY_TEXT) {
                return None;
            }
            if step.contains(ANY_STEP) || at.ty.class() == Class::LIST && is_position(step) {
                at = at.entry();
                continue;
            }
            let name = unescape_pointer_token(step);
            let next = self.step(self.site(syntax), &at, &name, index)?;
            if let Presence::Known(Some(_)) = at.ty.member(&name).presence
                && (must_exist || index + 1 < steps.len())
            {
                let path =
                    steps.iter().take(index + 1).map(|step| format!("/{step}")).collect::<String>();
                self.need(
                    syntax,
                    at.id,
                    &Value::new(Ty::Dyn, next.id),
                    Reason::Parent(path.into()),
                );
            }
            at = next;
        }
        Some(at)
    }

    /// The member of a destination, if it has one of this name. One site may take several steps.
    fn step(
        &mut self,
        site: Site<'s>,
        at: &Destination<'s>,
        name: &str,
        index: usize,
    ) -> Option<Destination<'s>> {
        let Member { ty, presence } = at.ty.member(name);
        let problem = match presence {
            Presence::Known(_) => None,
            Presence::Unknown => {
                Some(Problem::Field { owner: None, name: name.into(), within: at.ty.clone() })
            }
            _ => return None,
        };
        let found = problem.is_none().then(|| at.member(name, ty));
        self.observations.record(site, Aspect::Step(index), problem, self.is_reachable);
        found
    }

    fn assign(&mut self, site: Site<'s>, value: &Ty<'s>, to: &Destination<'s>) {
        self.observations.steps += 1;
        self.written.push(to.id);
        let value = value.strip_optional().0;
        if !self.check_assignable(site, &value, to) {
            return;
        }
        for value in value.alternatives() {
            match value {
                Ty::Record(record)
                    if record.origin == Origin::Literal && !record.fields.is_empty() =>
                {
                    for RecordField { name, ty, site: key, .. } in &record.fields {
                        let key = key.unwrap_or(site);
                        self.step(key, to, name, 0).inspect(|member| self.assign(key, ty, member));
                    }
                }
                Ty::Tuple(items) => {
                    items.iter().for_each(|item| self.assign(site, item, &to.entry()))
                }
                Ty::List(item) => self.assign(site, item, &to.entry()),
                _ if self.is_reachable => {
                    let kind = self.object.alternatives().iter().find_map(|ty| match ty {
                        Ty::Schema(it) => Some(it.resource.kind_name()),
                        _ => None,
                    });
                    let write =
                        Write { kind: kind.unwrap_or_default(), keys: to.keys.clone(), site };
                    self.observations.writes.push(write);
                }
                _ => {}
            }
        }
    }

    /// Library values, such as a quantity, are written as their text.
    fn check_assignable(&mut self, site: Site<'s>, value: &Ty<'s>, to: &Destination<'s>) -> bool {
        let wanted = match to.ty.is_quantity() {
            true => Class::STRING.or(Class::NUMBER),
            false => to.ty.class(),
        };
        if value.class().and(Class::JSON).is_void() || wanted.is_void() {
            return true;
        }
        let name = to.keys.last().map_or("object", |key| key);
        let is_fixed = matches!(&to.keys[..], [parent, key] if &**parent == "metadata" && SET_BY_THE_SERVER.contains(&&**key));
        let problem = if is_fixed && value.as_constant().is_some() && name != "namespace" {
            Some(Problem::mismatch(
                format!("the API server does not let a mutation change `{name}`"),
                None,
            ))
        } else if !value.class().overlaps(wanted) {
            let message = format!("`{name}` takes {wanted}, and is given {}", value.describe());
            Some(Problem::mismatch(
                message,
                conversion_help(value, wanted).filter(|_| wanted == Class::STRING),
            ))
        } else {
            let meant = value
                .as_constant()
                .and_then(|text| Some((text, misspelt_choice(&to.ty, text)?.err()?)));
            meant.map(|(text, meant)| Problem::Mismatch {
                message: format!("`{name}` cannot be {text:?}"),
                help: Some(did_you_mean(&meant)),
            })
        };
        let fits = problem.is_none();
        // A list and its items are checked at the same site.
        let aspect = Aspect::Assignment { is_list: value.class() == Class::LIST && fits };
        self.observations.record(site, aspect, problem, self.is_reachable);
        fits
    }
}

fn is_position(step: &str) -> bool {
    step == "-" || step.parse::<i64>().is_ok()
}
