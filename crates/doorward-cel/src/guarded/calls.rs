//! The operators and functions that cannot fail once their arguments are guarded.

use ValueType::{Bool, List, Map, Number, Opaque, String};

use super::terms::{Term, is_of_type};
use super::{Code, KnownField, Translator, ValueType};
use crate::node::{Call, Constant, Node, Operator};

const QUANTITY: ValueType = Opaque("quantity");
const AUTHORIZER: ValueType = Opaque("authorizer");

impl Translator<'_> {
    pub(super) fn binary(&mut self, operator: Operator, [left, right]: &[Node; 2]) -> Option<Term> {
        let symbol = match operator {
            Operator::Equal | Operator::NotEqual => {
                let equal = self.equality(left, right)?;
                let code = if operator == Operator::Equal { equal } else { equal.not() };
                return Some(Term::of(code, Bool));
            }
            Operator::In => return self.membership(left, right),
            _ => operator.symbol(),
        };
        let (left, right) = (self.value(left)?, self.value(right)?);
        let is_sum = operator == Operator::Add;
        let ty = left.known.ty.or(right.known.ty);
        let is_arithmetic = matches!(
            operator,
            Operator::Subtract | Operator::Multiply | Operator::Divide | Operator::Remainder
        );
        if is_arithmetic || is_sum && ty == Some(Number) {
            return self.arithmetic(operator, [left, right]);
        }
        let (left, right) = match (ty, is_sum) {
            (Some(ty @ String), _) | (Some(ty @ Number), false) | (Some(ty @ List), true) => {
                (self.typed(left, &[ty])?, self.typed(right, &[ty])?)
            }
            (None, _) => {
                let both = |ty| {
                    Some(Code::all([is_of_type(&left.code, ty)?, is_of_type(&right.code, ty)?]))
                };
                let types = if is_sum { &[List, String][..] } else { &[Number, String, Bool] };
                self.guard(Code::any(
                    types.iter().map(|ty| both(*ty)).collect::<Option<Vec<_>>>()?,
                ));
                (left, right)
            }
            _ => return None,
        };
        let size = self.bounded(&left).saturating_add(self.bounded(&right));
        let code = Code::fill(&format!("($0 {symbol} $1)"), &[&left.code, &right.code]);
        let (ty, max_size) = if is_sum { (ty, Some(size)) } else { (Some(Bool), None) };
        let known = KnownField { ty, max_size, ..KnownField::default() };
        let items = left.items.zip(right.items).map(|(left, right)| left.or(right));
        Some(Term { items, ..Term::new(code.costing(pass(size)), known) })
    }

    fn equality(&mut self, left: &Node, right: &Node) -> Option<Code> {
        let (left, right) = (self.term(left)?, self.term(right)?);
        if [&left, &right].iter().any(|term| matches!(term.known.ty, Some(Opaque(_)))) {
            return None;
        }
        let is_empty_list = |it: &Term| {
            it.known.ty == Some(List) && it.known.max_size == Some(0) && it.stored.is_none()
        };
        if left.is_partial() && !is_empty_list(&right)
            || right.is_partial() && !is_empty_list(&left)
        {
            return None;
        }
        // It costs a pass over the shorter side.
        let values = |this: &mut Self| {
            let known = [&left, &right].into_iter().filter_map(|term| term.known.max_size).min();
            let size = known.unwrap_or_else(|| this.bounded(&right));
            Code::fill("($0 == $1)", &[&left.code, &right.code]).costing(pass(size))
        };
        match (&left.presence, &right.presence) {
            (None, None) => Some(values(self)),
            (Some(ours), Some(theirs)) => {
                let values = self.given(theirs, &[], values);
                let both = Code::all([ours.clone(), theirs.clone(), values]);
                Some(Code::any([both, Code::all([ours.not(), theirs.not()])]))
            }
            _ => None,
        }
    }

    fn membership(&mut self, wanted: &Node, container: &Node) -> Option<Term> {
        let container = self.json_or_partial(container)?;
        let container = self.typed(container, &[List, Map])?;
        let is_map = container.known.ty == Some(Map);
        if let (Node::Constant(_, Constant::String(key)), true) = (wanted, is_map) {
            return self.member(container, key, true)?.has_value();
        }
        if container.is_partial() {
            return None;
        }
        let mut wanted = self.json(wanted)?;
        match container.known.ty {
            Some(List) => {}
            None if wanted.known.ty != Some(String) || wanted.known.is_nullable => {
                let is_key = is_of_type(&Code::fill("dyn($0)", &[&wanted.code]), String)?;
                self.guard(Code::any([is_of_type(&container.code, List)?, is_key]));
            }
            _ => wanted = self.typed(wanted, &[String])?,
        }
        let size = if is_map { 1 } else { self.bounded(&container) };
        let template = if is_map { "($0 in dyn($1))" } else { "($0 in $1)" };
        let code = Code::fill(template, &[&wanted.code, &container.code]);
        Some(Term::of(code.costing(size), Bool))
    }

    pub(super) fn call(&mut self, call: &Call, args: &[Node]) -> Option<Term> {
        let name = call.name;
        let (as_function, as_method) = (format!("{name}($0)"), format!("$0.{name}()"));
        let with_argument = format!("$0.{name}($1)");
        Some(match (name, args) {
            ("dyn", [value]) => {
                let term = self.json(value)?;
                let is_typed = matches!(term.origin, None | Some((crate::Global::Request, _)));
                let code = Code::fill(if is_typed { "dyn($0)" } else { "$0" }, &[&term.code]);
                Term { code, ..term }
            }
            ("optional.of", [value]) => {
                Term { presence: Some(Code::new("true")), ..self.json(value)? }
            }
            ("hasValue", [optional]) => self.term(optional)?.has_value()?,
            ("value", [optional]) => {
                let mut term = self.term(optional)?;
                self.guard(term.presence.take()?);
                self.facts.append(&mut term.implied);
                term
            }
            ("string", [value]) => self.string_of(value)?,
            ("int", [value]) => self.int_of(value)?,
            ("isDouble", [text]) => {
                self.decimal(text).map(|_| Term::of(Code::new("true"), Bool))?
            }
            ("double", [text]) => {
                Term::of(Code::fill("dyn(double($0))", &[&self.decimal(text)?]), Number)
            }
            ("split", [text, separator]) => {
                let ((text, length), (separator, _)) = (self.text(text)?, self.text(separator)?);
                let known = |ty, size| KnownField {
                    ty: Some(ty),
                    max_size: Some(size),
                    ..Default::default()
                };
                let code =
                    Code::fill(&with_argument, &[&text, &separator]).costing(2 * pass(length));
                Term {
                    items: Some(known(String, length)),
                    ..Term::new(code, known(List, length + 1))
                }
            }
            ("size", [value]) => {
                let value = self.json_or_partial(value)?;
                let types = if value.is_partial() { &[List][..] } else { &[String, List, Map] };
                let value = self.typed(value, types)?;
                Term::of(Code::fill("dyn(size($0))", &[&value.code]), Number)
            }
            ("startsWith" | "endsWith" | "contains" | "matches", [text, part]) => {
                if name == "matches" && call.regex.is_none() {
                    return None;
                }
                let ((text, length), (part, part_length)) = (self.text(text)?, self.text(part)?);
                let cost = match name {
                    "contains" | "matches" => pass(length).saturating_mul(part_length.div_ceil(4)),
                    _ => pass(length.max(part_length)),
                };
                Term::of(Code::fill(&with_argument, &[&text, &part]).costing(cost), Bool)
            }
            ("lowerAscii" | "upperAscii" | "trim", [text]) => {
                let (text, length) = self.text(text)?;
                let known =
                    KnownField { ty: Some(String), max_size: Some(length), ..Default::default() };
                Term::new(Code::fill(&as_method, &[&text]).costing(pass(length)), known)
            }
            ("isQuantity" | "isURL" | "isIP" | "isCIDR", [text]) => {
                let (text, length) = self.text(text)?;
                Term::of(Code::fill(&as_function, &[&text]).costing(pass(length)), Bool)
            }
            ("quantity", [text]) => {
                let (text, length) = self.text(text)?;
                self.guard(Code::fill("isQuantity($0)", &[&text]).costing(pass(length)));
                Term::of(Code::fill(&as_function, &[&text]).costing(pass(length)), QUANTITY)
            }
            ("isLessThan" | "isGreaterThan" | "compareTo", [left, right]) => {
                let (left, right) =
                    (self.argument(left, &[QUANTITY])?, self.argument(right, &[QUANTITY])?);
                let ty = if name == "compareTo" { Number } else { Bool };
                Term::of(Code::fill(&with_argument, &[&left.code, &right.code]), ty)
            }
            (
                "group" | "resource" | "subresource" | "namespace" | "name" | "path" | "check",
                [check, text],
            ) => {
                let (check, value) =
                    (self.argument(check, &[AUTHORIZER])?, self.argument(text, &[String])?);
                // These two fail on a blank argument.
                let is_named = matches!(text, Node::Constant(_, Constant::String(it)) if !it.trim().is_empty());
                if matches!(name, "resource" | "path") && !is_named {
                    return None;
                }
                let cost = if name == "check" { crate::library::authorizer::CHECK_COST } else { 0 };
                Term::of(
                    Code::fill(&with_argument, &[&check.code, &value.code]).costing(cost),
                    AUTHORIZER,
                )
            }
            ("allowed", [decision]) => Term::of(
                Code::fill(&as_method, &[&self.argument(decision, &[AUTHORIZER])?.code]),
                Bool,
            ),
            _ => return None,
        })
    }

    pub(super) fn authorizer(request_resource: bool) -> Term {
        let name = if request_resource { "authorizer.requestResource" } else { "authorizer" };
        Term::of(Code::new(name), AUTHORIZER)
    }

    pub(super) fn argument(&mut self, node: &Node, types: &[ValueType]) -> Option<Term> {
        let term = self.value(node)?;
        self.typed(term, types)
    }

    /// A string, and the most characters that it has.
    pub(super) fn text(&mut self, node: &Node) -> Option<(Code, u64)> {
        let term = self.argument(node, &[String])?;
        let length = self.bounded(&term);
        Some((term.code, length))
    }
}

/// The cost of one pass over a value.
pub(super) fn pass(size: u64) -> u64 {
    size / 10 + 1
}
