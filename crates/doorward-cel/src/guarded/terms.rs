//! Values: constants, fields and optionals.

use super::lookups::Stored;
use super::{Code, KnownField, Translator, ValueType};
use crate::inline::json_literal;
use crate::node::{Constant, Element, Loop, LoopKind, Node};
use crate::{Global, Value};

/// A value that can be computed without an error once the guards so far hold.
#[derive(Clone)]
pub(super) struct Term {
    pub(super) code: Code,
    /// Whether Kubernetes gives the code the type `dyn`, as it does to all parts of an object.
    pub(super) is_dynamic: bool,
    pub(super) known: KnownField,
    /// For an optional, whether it has a value. Only then may `code`, its value, be evaluated.
    pub(super) presence: Option<Code>,
    /// The expressions that are true if it is true, or as an optional has a value.
    pub(super) implied: Vec<String>,
    /// The field that it is, by which its members are known.
    pub(super) origin: Option<(Global, Vec<String>)>,
    /// Whether an empty value may stand in for that field.
    pub(super) may_be_empty: bool,
    /// What is known of the items of a computed list.
    pub(super) items: Option<KnownField>,
    /// The part of a snapshot that it is.
    pub(super) stored: Option<Stored>,
}

impl Term {
    pub(super) fn new(code: Code, known: KnownField) -> Self {
        let (presence, implied, origin, may_be_empty, items, stored) = Default::default();
        Self {
            code,
            is_dynamic: false,
            known,
            presence,
            implied,
            origin,
            may_be_empty,
            items,
            stored,
        }
    }

    /// Its code with the type `dyn`. Kubernetes is slow to check `dyn()`, so it is left out where it can be.
    pub(super) fn dynamic(&self) -> Code {
        let is_of_object = matches!(self.origin, Some((Global::Object | Global::OldObject, _)));
        Code::fill(if self.is_dynamic || is_of_object { "$0" } else { "dyn($0)" }, &[&self.code])
    }

    pub(super) fn of(code: Code, ty: ValueType) -> Self {
        Self::new(code, KnownField { ty: Some(ty), ..KnownField::default() })
    }

    /// Whether an optional has a value.
    pub(super) fn has_value(self) -> Option<Self> {
        Some(Self { implied: self.implied, ..Self::of(self.presence?, ValueType::Bool) })
    }

    fn constant(constant: &Constant) -> Option<Self> {
        let value = constant.value();
        let known = known(value);
        if known.ty.is_none() && !value.is_null() {
            return None;
        }
        let text = json_literal(value.to_draft().ok()?.freeze().ok()?.root());
        let items =
            value.as_list().and_then(|list| list.iter().map(self::known).reduce(KnownField::or));
        let is_plain = match known.ty {
            Some(ValueType::List) => items.is_some_and(|it| it.ty == Some(ValueType::String)),
            Some(ValueType::Map | ValueType::Number) => false,
            _ => true,
        };
        let code = Code::new(if is_plain { text } else { format!("dyn({text})") });
        Some(Self { items, is_dynamic: !is_plain, ..Self::new(code, known) })
    }

    /// `then` if `condition` is true, else `otherwise`.
    fn choice(condition: &Code, then: Self, otherwise: Self) -> Option<Self> {
        if condition.is_true() {
            return Some(then);
        }
        let is_empty = |it: &Self| it.stored.is_none() && it.known.max_size == Some(0);
        let stored = match (&then.stored, &otherwise.stored) {
            (Some(stored), _) if is_empty(&otherwise) => Some(stored.or_empty()?),
            (_, Some(stored)) if is_empty(&then) => Some(stored.or_empty()?),
            _ if then.is_partial() || otherwise.is_partial() => return None,
            _ => None,
        };
        let code = Code::fill("($0 ? $1 : $2)", &[condition, &then.dynamic(), &otherwise.code]);
        let known = then.known.or(otherwise.known);
        let origin = then.origin.filter(|_| otherwise.known.max_size == Some(0));
        Some(Self {
            origin,
            stored,
            may_be_empty: true,
            is_dynamic: true,
            ..Self::new(code, known)
        })
    }
}

fn known(value: Value<'_>) -> KnownField {
    let ty = match value {
        Value::Bool(_) => Some(ValueType::Bool),
        Value::Int(_) => Some(ValueType::Number),
        Value::Double(number) if number.is_finite() => Some(ValueType::Number),
        Value::String(_) => Some(ValueType::String),
        _ if value.as_list().is_some() => Some(ValueType::List),
        _ => value.as_map().map(|_| ValueType::Map),
    };
    let max_size = Some(value.size().unwrap_or(1) as u64);
    KnownField { ty, max_size, is_present: true, is_nullable: false }
}

impl KnownField {
    /// What is known of a field that is either this one or the other.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            ty: self.ty.filter(|_| self.ty == other.ty),
            is_present: self.is_present && other.is_present,
            is_nullable: self.is_nullable || other.is_nullable,
            max_size: self.max_size.zip(other.max_size).map(|(ours, theirs)| ours.max(theirs)),
        }
    }
}

impl Translator<'_> {
    /// A term that is no optional, and that may be used as a whole.
    pub(super) fn value(&mut self, node: &Node) -> Option<Term> {
        self.term(node).filter(|term| term.presence.is_none() && !term.is_partial())
    }

    /// Like [`json`](Self::json), for a caller that knows what a [partial](Term::is_partial) term may be used for.
    pub(super) fn json_or_partial(&mut self, node: &Node) -> Option<Term> {
        let is_opaque = |term: &Term| matches!(term.known.ty, Some(ValueType::Opaque(_)));
        self.term(node).filter(|term| term.presence.is_none() && !is_opaque(term))
    }

    /// A value that is of no library's type.
    pub(super) fn json(&mut self, node: &Node) -> Option<Term> {
        self.json_or_partial(node).filter(|term| !term.is_partial())
    }

    pub(super) fn term(&mut self, node: &Node) -> Option<Term> {
        self.descend(|this| this.any_term(node)).filter(|term| !term.code.is_too_long())
    }

    fn any_term(&mut self, node: &Node) -> Option<Term> {
        let nodes = self.nodes;
        match node {
            Node::Constant(_, constant) => Term::constant(constant),
            Node::Local(slot) => self.locals.get(*slot).cloned(),
            Node::Variable(index) => self.variable(*index),
            Node::Global(Global::Index) => self.entry.clone().map(|[index, _]| index),
            Node::Global(Global::Item) => self.entry.clone().map(|[_, item]| item),
            &Node::Global(global) => {
                let is_nullable = !self.rules_out(&self.requests.operations_without(global));
                let known = KnownField { is_nullable, ..self.requests.field(global, &[])? };
                let origin = Some((global, Vec::new()));
                Some(Term { origin, ..Term::new(Code::new(global.name()), known) })
            }
            Node::Select(series) => {
                let (operand, steps) = nodes.series(*series).split_first()?;
                steps.iter().try_fold(self.term(operand)?, |term, step| match step {
                    Node::Field { name, optional } => self.member(term, name, *optional),
                    _ => None,
                })
            }
            Node::Has(operand, name) => {
                let operand = self.term(nodes.operand(*operand))?;
                self.member(operand, name, true)?.has_value()
            }
            Node::Index { operands, optional } => {
                let [container, key] = nodes.operands(*operands);
                let container = self.term(container)?;
                self.index(container, key, *optional)
            }
            Node::OptionalOr { operands, unwrap: true } => {
                let [optional, fallback] = nodes.operands(*operands);
                let mut optional = self.term(optional)?;
                let presence = optional.presence.take()?;
                let fallback = self.given(&presence.not(), &[], |this| this.json(fallback))?;
                Term::choice(&presence, optional, fallback)
            }
            &Node::OptionalMap { slot, operands, wrap } => {
                let [optional, body] = nodes.operands(operands);
                let mut value = self.term(optional)?;
                let (outer, implied) = (value.presence.take()?, std::mem::take(&mut value.implied));
                let mapped = self.given(&outer, &implied, |this| {
                    this.with_locals(slot, [value], |this| this.term(body))
                })?;
                let inner = if wrap {
                    mapped.presence.is_none().then(|| Code::new("true"))
                } else {
                    mapped.presence.clone()
                };
                Some(Term { presence: Some(Code::all([outer, inner?])), implied, ..mapped })
            }
            &Node::Bind { slot, operands } => {
                let [value, body] = nodes.operands(operands);
                let value = self.term(value)?;
                self.with_locals(slot, [value], |this| this.term(body))
            }
            Node::List(elements) => self.list(elements),
            &Node::Lookup { lookup, method, args } => {
                self.lookup(lookup as usize, method, nodes.series(args))
            }
            Node::Conditional(operands) => {
                let [condition, then, otherwise] = nodes.operands(*operands);
                let test = self.test(condition);
                self.guard(test.decided());
                let [if_true, if_false] = &test.facts;
                let then = self.given(&test.holds, if_true, |this| this.json_or_partial(then));
                let otherwise =
                    self.given(&test.fails, if_false, |this| this.json_or_partial(otherwise));
                let (term, condition) = match (then, otherwise) {
                    (Some(then), Some(otherwise)) => {
                        return Term::choice(&test.holds, then, otherwise);
                    }
                    (Some(then), None) => (then, test.holds),
                    (None, otherwise) => (otherwise?, test.fails),
                };
                self.is_complete = false;
                self.guard(condition);
                Some(term)
            }
            Node::Not(_)
            | Node::Logic { .. }
            | Node::Loop(Loop { kind: LoopKind::All | LoopKind::Exists, .. }) => {
                let test = self.test(node);
                self.guard(test.decided());
                Some(Term::of(test.holds, ValueType::Bool))
            }
            Node::Loop(it @ Loop { kind: LoopKind::List, .. }) => self.collected(it),
            Node::Loop(it @ Loop { kind: LoopKind::ExistsOne, .. }) => self.exists_one(it),
            Node::Binary { operator, operands, .. } => {
                self.binary(*operator, nodes.operands(*operands))
            }
            Node::Call(args, call) => self.call(call, nodes.series(*args)),
            Node::Authorizer { request_resource } => Some(Self::authorizer(*request_resource)),
            _ => None,
        }
    }

    /// A list literal that is not constant.
    fn list(&mut self, elements: &[Element]) -> Option<Term> {
        let mut item = |it: &Element| self.json(&it.value).filter(|_| !it.optional);
        let items: Vec<Term> = elements.iter().map(&mut item).collect::<Option<_>>()?;
        let written = items.iter().map(Term::dynamic);
        let joined = written.reduce(|all, next| Code::fill("$0, $1", &[&all, &next]))?;
        let known = KnownField {
            ty: Some(ValueType::List),
            max_size: Some(items.len() as u64),
            ..KnownField::default()
        };
        let items = items.iter().map(|it| it.known).reduce(KnownField::or);
        Some(Term { items, ..Term::new(Code::fill("[$0]", &[&joined]), known) })
    }

    /// Guards that a term has one of these types, unless it never has.
    pub(super) fn typed(&mut self, mut term: Term, types: &[ValueType]) -> Option<Term> {
        match term.known.ty {
            Some(ty) if !types.contains(&ty) => return None,
            Some(_) if term.known.is_nullable => self.guard(not_null(&term.code)),
            Some(_) => {}
            None => {
                let tests = types.iter().map(|ty| is_of_type(&term.code, *ty));
                self.guard(Code::any(tests.collect::<Option<Vec<_>>>()?));
                term.known.ty = if let [only] = types { Some(*only) } else { None };
            }
        }
        term.known.is_nullable = false;
        Some(term)
    }

    /// The most characters or items that a term has, which a guard sees to if nothing else does.
    pub(super) fn bounded(&mut self, term: &Term) -> u64 {
        let limit = match term.known.ty {
            Some(ValueType::String) => self.limits.chars,
            Some(ValueType::List | ValueType::Map) | None if self.loops > 0 => {
                self.limits.nested_items
            }
            Some(ValueType::List | ValueType::Map) | None => self.limits.items,
            Some(_) => return 1,
        };
        if let Some(size) = term.known.max_size {
            return size;
        }
        let sized = [ValueType::String, ValueType::List, ValueType::Map];
        let has_size = match term.known {
            KnownField { ty: None, .. } => {
                Code::any(sized.into_iter().filter_map(|ty| is_of_type(&term.code, ty)))
            }
            KnownField { is_nullable: true, .. } => not_null(&term.code),
            _ => Code::new("true"),
        };
        let is_small = Code::fill(&format!("(size($0) <= {limit})"), &[&term.code]);
        self.guard(Code::any([has_size.not(), is_small]));
        limit
    }
}

pub(super) fn not_null(code: &Code) -> Code {
    Code::fill("!($0 == null)", &[code])
}

pub(super) fn is_of_type(code: &Code, ty: ValueType) -> Option<Code> {
    let template = match ty {
        ValueType::Bool => "(type($0) == bool)",
        ValueType::Number => "(type($0) == int || type($0) == double)",
        ValueType::String => "(type($0) == string)",
        ValueType::List => "(type($0) == list)",
        ValueType::Map => "(type($0) == map)",
        ValueType::Opaque(_) => return None,
    };
    Some(Code::fill(template, &[code]))
}
