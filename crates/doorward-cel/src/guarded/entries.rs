//! Loops that bind a key and a value: `forEach`, and `all` and `exists` with two variables. Kubernetes 1.28
//! has neither, so they become loops with one.

use super::logic::{Range, Test};
use super::terms::Term;
use super::{ANY_KEY, Code, KnownField, Translator, ValueType};
use crate::layout::Nodes;
use crate::node::{Loop, Node};

/// A loop that reads a list's positions goes through a literal of so many.
const MAX_POSITIONS: u64 = 64;

impl Translator<'_> {
    pub(super) fn for_all_pairs(
        &mut self,
        it: &Loop,
        oriented: impl Fn(Test) -> Test,
    ) -> Option<Test> {
        let [range, body] = self.nodes.operands(it.operands);
        let (range, reads_key) =
            (self.json_or_partial(range)?, reads_local(self.nodes, body, it.slot));
        self.for_all_entries(&range, reads_key, |this, pair| {
            this.with_locals(it.slot, pair, |this| Some(oriented(this.test(body))))
        })
    }

    /// Whether `body` holds for the key and the value of every entry. A range of unknown type is tested
    /// as a list and as a map, and it is enough that the body makes sense for one of them.
    pub(super) fn for_all_entries(
        &mut self,
        range: &Term,
        reads_key: bool,
        mut body: impl FnMut(&mut Self, [Term; 2]) -> Option<Test>,
    ) -> Option<Test> {
        let (was_complete, mut complete, mut incomplete) =
            (self.is_complete, Vec::new(), Vec::new());
        for &ty in range.collection_types() {
            self.is_complete = true;
            let (test, guards) = self.assuming(&[], |this| {
                let range = this.typed(range.clone(), &[ty])?;
                this.over(range, reads_key, &mut body)
            });
            let found = if self.is_complete { &mut complete } else { &mut incomplete };
            found.extend(test.map(|test| (test, guards)));
        }
        self.is_complete = was_complete && !complete.is_empty();
        let tests = if complete.is_empty() { incomplete } else { complete };
        let any = |of: fn(&Test) -> &Code| {
            Code::any(
                tests.iter().map(|(test, guards)| Code::all([guards.clone(), of(test).clone()])),
            )
        };
        let is_total = tests.iter().any(|(test, guards)| test.is_total && guards.is_true());
        let (holds, fails) = (any(|it| &it.holds), any(|it| &it.fails));
        (!tests.is_empty()).then(|| Test { holds, fails, is_total, facts: Default::default() })
    }

    fn over(
        &mut self,
        mut range: Term,
        reads_key: bool,
        body: &mut impl FnMut(&mut Self, [Term; 2]) -> Option<Test>,
    ) -> Option<Test> {
        let size = self.bounded(&range);
        range.known.max_size = Some(size);
        let (name, is_list) =
            (Code::new(format!("v{}", self.loops)), range.known.ty == Some(ValueType::List));
        let by_key = Code::fill("dyn($0)[$1]", &[&range.code, &name]);
        let value = Term {
            code: if is_list && !reads_key { name.clone() } else { by_key },
            ..self.child(&range, ANY_KEY)?
        };
        let key = match is_list {
            true => Term::of(Code::fill("dyn($0)", &[&name]), ValueType::Number),
            false => Term::of(name.clone(), ValueType::String),
        };
        let mut test = self.in_loop(|this| body(this, [key, value]))?;
        if is_list && reads_key {
            let size = size.min(MAX_POSITIONS);
            self.guard(Code::fill(&format!("(size($0) <= {size})"), &[&range.code]));
            let is_past_end = Code::fill("($1 >= size($0))", &[&range.code, &name]);
            test.fails = Code::all([is_past_end.not(), test.fails]);
            test.holds = Code::any([is_past_end, test.holds]);
            let positions = Code::constant(format!("{:?}", Vec::from_iter(0..size)));
            range =
                Term::new(positions, KnownField { max_size: Some(size), ..KnownField::default() });
        }
        Some(Range { term: range, name }.for_all(&test))
    }
}

fn reads_local(nodes: Nodes<'_>, node: &Node, slot: usize) -> bool {
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        if matches!(node, Node::Local(read) if *read == slot) {
            return true;
        }
        pending.extend(nodes.children(node));
    }
    false
}
