//! What Kubernetes' type checker refuses, though it can run. Doorward accepts it, and says so.

use std::ops::Range;

use super::Compiler;
use crate::types::Type;
use crate::{CompileError, Dialect, Program};

/// Why kube-apiserver would not accept an expression in a new policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// What it objects to, and where.
    pub error: CompileError,
    /// False where that depends on how its checker infers a type.
    pub is_certain: bool,
}

/// The first certain refusal, or else the first doubt.
#[derive(Default)]
pub(super) struct Refusals {
    found: Option<Refusal>,
    /// The depth of the subexpression that is to give its span.
    unplaced: Option<usize>,
    /// Whether some type so far may differ from the one that Kubernetes infers.
    has_undecided: bool,
}

impl Refusals {
    /// Ends the subexpression at `depth`.
    pub fn place(&mut self, depth: usize, span: impl FnOnce() -> Range<usize>) {
        if let (Some(_), Some(found)) = (self.unplaced.take_if(|it| *it == depth), &mut self.found)
        {
            found.error.span = span();
        }
    }

    pub fn finish(self) -> Option<Box<Refusal>> {
        self.found.map(Box::new)
    }
}

impl Program {
    /// Why kube-apiserver 1.34 would refuse this expression, if it is in the Kubernetes dialect.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.info.refusal.as_deref()
    }
}

pub(super) const WRAP_IN_DYN: &str = "wrap the operands in `dyn()`, or give them one type";

impl Compiler<'_> {
    /// Notes that Kubernetes refuses the current subexpression. Returns the type to go on with.
    pub(super) fn refuse(&mut self, message: impl Into<String>, help: &str) -> Type {
        self.record(CompileError::new(message, 0..0).with_help(help), !self.refusals.has_undecided);
        Type::Dyn
    }

    /// Notes that Kubernetes decides a type here by rules that this checker does not follow.
    pub(super) fn note_undecided(&mut self, is_undecided: bool) {
        self.unportable_if(is_undecided);
        self.refusals.has_undecided |= is_undecided;
    }

    /// Like [`note_undecided`](Self::note_undecided), where its choice often makes a later use fail.
    pub(super) fn doubt_if(&mut self, is_undecided: bool) {
        self.note_undecided(is_undecided);
        if is_undecided {
            let message = "the type of an empty list, map or optional is not known here";
            self.doubt(message, "wrap the empty value in `dyn()`");
        }
    }

    pub(super) fn doubt(&mut self, message: &str, help: &str) {
        self.record(CompileError::new(message, 0..0).with_help(help), false);
    }

    fn record(&mut self, mut error: CompileError, is_certain: bool) {
        self.usage.unportable = true;
        let is_first = self.refusals.found.as_ref().is_none_or(|it| is_certain && !it.is_certain);
        if is_first && self.scope.dialect == Dialect::Kubernetes {
            error.span = 0..self.source.trim_end().len();
            self.refusals.found = Some(Refusal { error, is_certain });
            self.refusals.unplaced = Some(self.depth);
        }
    }
}
