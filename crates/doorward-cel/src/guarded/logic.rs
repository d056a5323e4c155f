//! Boolean expressions. CEL's logic ignores an error that does not matter, and so does this.

use super::terms::Term;
use super::{ANY_KEY, Code, KnownField, Translator, ValueType};
use crate::node::{Constant, Loop, LoopKind, Node, Operator};
use crate::string_literal;

const OPERATIONS: [&str; 4] = ["CREATE", "UPDATE", "DELETE", "CONNECT"];

/// What one turn of a loop costs besides its body.
const TURN_COST: u64 = 20;

/// A boolean expression, as where it is surely true and where it is surely false.
pub(super) struct Test {
    pub(super) holds: Code,
    pub(super) fails: Code,
    pub(super) is_total: bool,
    /// What is known where it holds, and where it fails.
    pub(super) facts: [Vec<String>; 2],
}

impl Test {
    pub(super) fn total(holds: Code) -> Self {
        Self { fails: holds.not(), holds, is_total: true, facts: Default::default() }
    }

    fn negated(self) -> Self {
        let [if_true, if_false] = self.facts;
        Self { holds: self.fails, fails: self.holds, facts: [if_false, if_true], ..self }
    }

    /// True where it ends in no error.
    pub(super) fn decided(&self) -> Code {
        if self.is_total {
            Code::new("true")
        } else {
            Code::any([self.holds.clone(), self.fails.clone()])
        }
    }
}

/// A loop's range, and the name of its variable.
pub(super) struct Range {
    pub(super) term: Term,
    pub(super) name: Code,
}

impl Range {
    pub(super) fn apply(&self, name: &str, body: &Code) -> Code {
        let turns = self.term.known.max_size.unwrap_or(u64::MAX);
        Code::fill(&format!("$0.{name}($1, $2)"), &[&self.term.code, &self.name, body])
            .costing(turns.saturating_mul(body.cost().saturating_add(TURN_COST)))
    }

    pub(super) fn for_all(&self, body: &Test) -> Test {
        if self.term.known.max_size == Some(0) && self.term.stored.is_none() {
            return Test::total(Code::new("true"));
        }
        let (holds, fails) = (self.apply("all", &body.holds), self.apply("exists", &body.fails));
        Test { holds, fails, is_total: body.is_total, facts: Default::default() }
    }

    pub(super) fn all(&self, body: &Code) -> Code {
        if body.is_true() { body.clone() } else { self.apply("all", body) }
    }
}

impl Translator<'_> {
    /// A part that cannot be translated is never sure.
    pub(super) fn test(&mut self, node: &Node) -> Test {
        let (test, guards) = self.assuming(&[], |this| this.descend(|it| it.unguarded_test(node)));
        let Some(test) = test.filter(|it| !(it.holds.is_too_long() || it.fails.is_too_long()))
        else {
            self.is_complete = false;
            let never = Code::new("false");
            return Test { fails: never.clone(), is_total: false, ..Test::total(never) };
        };
        Test {
            is_total: test.is_total && guards.is_true(),
            holds: Code::all([guards.clone(), test.holds]),
            fails: Code::all([guards, test.fails]),
            ..test
        }
    }

    fn unguarded_test(&mut self, node: &Node) -> Option<Test> {
        let nodes = self.nodes;
        Some(match node {
            Node::Variable(index) => {
                self.in_variable(*index, |this, root| Some(this.test(root)))?
            }
            Node::Not(operand) => self.test(nodes.operand(*operand)).negated(),
            Node::Logic { terms, decided_by } => self.chain(nodes.series(*terms), *decided_by),
            Node::Conditional(operands) => {
                let [condition, then, otherwise] = nodes.operands(*operands);
                let Test { holds, fails, is_total, facts: [if_true, if_false] } =
                    self.test(condition);
                let (then, _) = self.assuming(&if_true, |this| this.test(then));
                let (otherwise, _) = self.assuming(&if_false, |this| this.test(otherwise));
                let either = |then, otherwise| {
                    Code::any([
                        Code::all([holds.clone(), then]),
                        Code::all([fails.clone(), otherwise]),
                    ])
                };
                Test {
                    is_total: is_total && then.is_total && otherwise.is_total,
                    holds: either(then.holds, otherwise.holds),
                    fails: either(then.fails, otherwise.fails),
                    facts: Default::default(),
                }
            }
            Node::Loop(it @ Loop { kind: LoopKind::All | LoopKind::Exists, .. }) => {
                // `exists` is the opposite of `all` on the opposites.
                let oriented =
                    |test: Test| if it.kind == LoopKind::Exists { test.negated() } else { test };
                oriented(if it.two_variables {
                    self.for_all_pairs(it, oriented)?
                } else {
                    let (range, body) =
                        self.each(it, |this, body| Some(oriented(this.test(body))))?;
                    range.for_all(&body)
                })
            }
            &Node::Bind { slot, operands } => {
                let [value, body] = nodes.operands(operands);
                let value = self.term(value)?;
                self.with_locals(slot, [value], |this| Some(this.test(body)))?
            }
            _ => {
                let term = self.value(node)?;
                let term = self.typed(term, &[ValueType::Bool])?;
                let facts = self.facts_of(node, &term);
                // The API server wants a condition of type `bool`, and a field is of type `dyn`.
                let is_typed = match node {
                    Node::Call(_, call) => call.name != "dyn",
                    _ => matches!(node, Node::Constant(..) | Node::Has(..) | Node::Binary { .. }),
                };
                let code = Code::fill(if is_typed { "$0" } else { "($0 == true)" }, &[&term.code]);
                Test { facts, ..Test::total(code) }
            }
        })
    }

    /// `&&`, or `||` as the opposite of `&&` on the opposites.
    fn chain(&mut self, terms: &[Node], is_or: bool) -> Test {
        let oriented = |test: Test| if is_or { test.negated() } else { test };
        let (mut holds, mut fails, mut is_total) = (Vec::new(), Vec::new(), true);
        let (mut if_true, mut usable) = (Vec::new(), Vec::new());
        for term in terms {
            let test = oriented(self.assuming(&usable, |this| this.test(term)).0);
            let [facts, _] = test.facts;
            // After a term that may be undecided, "not surely false" does not mean true.
            if test.is_total {
                usable.extend_from_slice(&facts);
            }
            if_true.extend(facts);
            is_total &= test.is_total;
            holds.push(test.holds);
            fails.push(test.fails);
        }
        let holds = Code::all(holds);
        let fails = if is_total { holds.not() } else { Code::any(fails) };
        oriented(Test { holds, fails, is_total, facts: [if_true, Vec::new()] })
    }

    /// The guards that a simple test makes needless where it holds, and where it fails.
    fn facts_of(&self, node: &Node, term: &Term) -> [Vec<String>; 2] {
        let text = term.code.text();
        let mut facts = [vec![text.to_owned()], vec![term.code.not().text().to_owned()]];
        facts[0].extend_from_slice(&term.implied);
        if let Node::Binary {
            operator: operator @ (Operator::Equal | Operator::NotEqual),
            operands,
            ..
        } = node
            && let [_, Node::Constant(_, Constant::String(named))] = self.nodes.operands(*operands)
            && text.trim_start_matches('!') == is_operation(named)
        {
            let others = OPERATIONS.into_iter().filter(|other| *other != &**named);
            let [if_true, if_false] = &mut facts;
            let if_equal = if *operator == Operator::Equal { if_true } else { if_false };
            if_equal.extend(others.map(|other| format!("!{}", is_operation(other))));
        }
        facts
    }

    /// Whether earlier tests have ruled out all of these operations.
    pub(super) fn rules_out(&self, operations: &[&str]) -> bool {
        operations.iter().all(|operation| self.knows(&format!("!{}", is_operation(operation))))
    }

    /// Guards a loop's range, and runs `work` on its body with its variable declared.
    pub(super) fn each<T>(
        &mut self,
        it: &Loop,
        work: impl FnOnce(&mut Self, &Node) -> Option<T>,
    ) -> Option<(Range, T)> {
        if it.two_variables {
            return None;
        }
        let [range, body] = self.nodes.operands(it.operands);
        let range = self.json_or_partial(range)?;
        let types = range.collection_types();
        let mut range = self.typed(range, types)?;
        range.known.max_size = Some(self.bounded(&range));
        let name = Code::new(format!("v{}", self.loops));
        let item = match range.known.ty {
            Some(ValueType::List) => self.child(&range, ANY_KEY)?,
            Some(_) => Term::of(name.clone(), ValueType::String),
            None => Term::new(name.clone(), KnownField::default()),
        };
        let item = Term { code: name.clone(), is_dynamic: range.is_dynamic, ..item };
        let result =
            self.in_loop(|this| this.with_locals(it.slot, [item], |this| work(this, body)));
        Some((Range { term: range, name }, result?))
    }

    /// `filter` or `map`, which fail if any turn does.
    pub(super) fn collected(&mut self, it: &Loop) -> Option<Term> {
        let filter = it.filter.map(|filter| self.nodes.operand(filter));
        let (range, (test, (item, guards))) = self.each(it, |this, body| {
            let test = filter.map_or_else(|| Test::total(Code::new("true")), |it| this.test(it));
            let (item, guards) = this.assuming(&test.facts[0], |this| this.json_or_partial(body));
            Some((test, (item?, guards)))
        })?;
        self.guard(range.all(&Code::all([test.decided(), Code::any([test.holds.not(), guards])])));
        let mut list = range;
        if filter.is_some() {
            list.term.code = list.apply("filter", &test.holds);
        }
        let known = KnownField { ty: Some(ValueType::List), is_nullable: false, ..list.term.known };
        let code = Code::fill("dyn($0)", &[&list.apply("map", &item.code)]);
        let stored = match item.stored.as_ref().filter(|_| item.is_partial()) {
            Some(stored) => Some(stored.list()?),
            None => None,
        };
        Some(Term { items: Some(item.known), stored, is_dynamic: true, ..Term::new(code, known) })
    }

    /// `exists_one`, which fails if any turn does.
    pub(super) fn exists_one(&mut self, it: &Loop) -> Option<Term> {
        let (range, test) = self.each(it, |this, body| Some(this.test(body)))?;
        self.guard(range.all(&test.decided()));
        Some(Term::of(range.apply("exists_one", &test.holds), ValueType::Bool))
    }
}

fn is_operation(name: &str) -> String {
    format!("(request.operation == {})", string_literal(name))
}
