//! A precheck computes each long variable once, in place of writing it out at each use.

use std::cell::RefCell;

use super::terms::Term;
use super::{Code, Translator, ValueType};

/// A shorter one is no longer than the use of its name.
const MIN_BYTES: usize = 100;

/// The variables that have names. Each is a list with its value, or an empty one if its guards fail.
#[derive(Default)]
pub(super) struct Declarations(RefCell<Vec<Code>>);

impl Declarations {
    fn name(&self, value: Code) -> Code {
        let mut values = self.0.borrow_mut();
        let position =
            values.iter().position(|it| it.text() == value.text()).unwrap_or_else(|| {
                values.push(value);
                values.len() - 1
            });
        Code::new(name(position))
    }

    /// A condition with its variables declared. One can read only those before it.
    pub(super) fn declare(&self, mut condition: Code) -> Code {
        for (position, value) in self.0.borrow().iter().enumerate().rev() {
            if condition.text().contains(&name(position)) {
                let declaration = format!("[$0].all({}, $1)", name(position));
                condition = Code::fill(&declaration, &[value, &condition]).costing(20);
            }
        }
        condition
    }
}

/// No name is a part of another.
fn name(position: usize) -> String {
    format!("variable_{position}_")
}

impl Translator<'_> {
    pub(super) fn variable(&mut self, index: usize) -> Option<Term> {
        let Some(declarations) = self.declarations else {
            return self.in_variable(index, Self::term);
        };
        // It is computed before anything is known, and outside every loop.
        let outer = (std::mem::take(&mut self.facts), std::mem::take(&mut self.loops));
        let (term, guards) = self.assuming(&[], |this| this.in_variable(index, Self::term));
        (self.facts, self.loops) = outer;
        let term = term?;
        // A variable that is not used must not ask the authorizer.
        let can_be_named = term.presence.is_none()
            && term.stored.is_none()
            && !matches!(term.known.ty, Some(ValueType::Opaque(_)))
            && ![&term.code, &guards].iter().any(|it| it.text().contains("authorizer"));
        if !can_be_named || term.code.text().len() + guards.text().len() < MIN_BYTES {
            self.guard(guards);
            return Some(term);
        }
        let name = declarations.name(Code::fill("($0 ? [$1] : [])", &[&guards, &term.dynamic()]));
        if !guards.is_true() {
            self.guard(Code::fill("(size($0) > 0)", &[&name]));
        }
        Some(Term {
            code: Code::fill("$0[0]", &[&name]),
            is_dynamic: true,
            implied: Vec::new(),
            ..term
        })
    }
}
