//! The values inside an expression that decide its result.
//!
//! The evaluator keeps no trace, so that no review pays for one. Each part is compiled and run by itself.

use typed_arena::Arena;

use crate::error::Outcome;
use crate::{
    Access, Evaluator, Expected, Form, LoopKind, Macro, MacroKind, Program, Scope, Syntax, Value,
};

/// More than this explains nothing.
const MAX_PARTS: usize = 24;

/// A part of an expression, as CEL, and its value.
pub type Part<'a> = (String, Outcome<'a>);

impl<'a> Evaluator<'a, '_> {
    /// The parts that decide the result of `program`. Of a loop, it follows the first entry that decides
    /// it. `scope` is the program's, and `programs` keeps the compiled parts, which values may refer to.
    pub fn explain(
        &mut self,
        program: &Program,
        scope: Scope<'_>,
        programs: &'a Arena<Program>,
    ) -> Vec<Part<'a>> {
        let scope = Scope { expected: Expected::Any, ..scope };
        let (names, values, parts) = Default::default();
        let mut explainer = Explainer { evaluator: self, scope, programs, names, values, parts };
        program.syntax().inspect(|syntax| explainer.visit(syntax));
        explainer.parts
    }
}

struct Explainer<'a, 'h, 'e> {
    evaluator: &'e mut Evaluator<'a, 'h>,
    scope: Scope<'e>,
    programs: &'a Arena<Program>,
    /// The local names in scope, and their values.
    names: Vec<String>,
    values: Vec<Value<'a>>,
    parts: Vec<Part<'a>>,
}

impl<'a> Explainer<'a, '_, '_> {
    fn compile(&self, syntax: &Syntax) -> Option<&'a Program> {
        let program = Program::compile_within(&syntax.to_string(), &self.scope, &self.names);
        Some(self.programs.alloc(program.ok()?))
    }

    fn eval(&mut self, syntax: &Syntax) -> Option<Outcome<'a>> {
        let program = self.compile(syntax)?;
        Some(self.evaluator.eval_within(program, &self.values))
    }

    fn truth(&mut self, syntax: &Syntax) -> Option<bool> {
        self.eval(syntax)?.ok()?.as_bool()
    }

    fn record(&mut self, text: String, value: Outcome<'a>) {
        if self.parts.len() < MAX_PARTS && self.parts.iter().all(|(known, _)| *known != text) {
            self.parts.push((text, value));
        }
    }

    /// Records a value, and tells whether there is one.
    fn show(&mut self, syntax: &Syntax) -> bool {
        let Some(value) = self.eval(syntax) else { return false };
        self.record(syntax.to_string(), value);
        value.is_ok()
    }

    fn visit(&mut self, syntax: &Syntax) {
        match &syntax.form {
            _ if self.parts.len() >= MAX_PARTS => {}
            Form::Literal(_) => {}
            Form::Logic { terms, decided_by } => {
                let truths: Vec<_> = terms.iter().map(|term| self.truth(term)).collect();
                let deciding = [Some(*decided_by), None]
                    .map(|it| truths.iter().position(|truth| *truth == it));
                match deciding.into_iter().flatten().find_map(|index| terms.get(index)) {
                    Some(term) => self.visit(term),
                    None => terms.iter().for_each(|term| self.visit(term)),
                }
            }
            Form::Conditional(operands) => {
                let [condition, then, otherwise] = &**operands;
                self.visit(condition);
                self.truth(condition).inspect(|it| self.visit(if *it { then } else { otherwise }));
            }
            Form::Macro(it) => self.visit_macro(syntax, it),
            Form::Name(_) | Form::Variable(_) | Form::Field { access: Access::Has, .. } => {
                self.show(syntax);
            }
            Form::Field { .. } | Form::Index { .. } => {
                self.show(syntax);
                self.visit_path(syntax);
            }
            Form::Call { .. } | Form::Lookup { .. } => {
                self.show(syntax);
                syntax.children().into_iter().for_each(|child| self.visit_operand(child));
            }
            Form::Not(_) | Form::Binary(..) | Form::List(_) | Form::Map { .. } => {
                syntax.children().into_iter().for_each(|child| self.visit(child));
            }
        }
    }

    /// The value of `a.?b.orValue(1)` says all that the value of `a.?b` would.
    fn visit_operand(&mut self, syntax: &Syntax) {
        match self.eval(syntax) {
            Some(Ok(Value::Optional(_))) if !matches!(syntax.form, Form::Lookup { .. }) => {
                self.visit_path(syntax);
            }
            _ => self.visit(syntax),
        }
    }

    /// Visits the keys in a path, and not the whole objects that it passes through.
    fn visit_path(&mut self, syntax: &Syntax) {
        match &syntax.form {
            Form::Field { operand, .. } => self.visit_path(operand),
            Form::Index { container, key, .. } => {
                self.visit_path(container);
                self.visit(key);
            }
            _ => {}
        }
    }

    fn visit_macro(&mut self, syntax: &Syntax, it: &Macro) {
        let Some(Ok(subject)) = self.eval(&it.subject) else { return self.visit(&it.subject) };
        let outer = self.names.len();
        self.names.extend_from_slice(&it.names);
        let is_bound = match (it.kind, &it.body) {
            (MacroKind::Bind, _) => {
                self.values.push(subject);
                true
            }
            (MacroKind::Loop(kind @ (LoopKind::All | LoopKind::Exists)), Some(body)) => {
                self.bind_deciding_entry(subject, body, kind == LoopKind::Exists).is_some()
            }
            _ => false,
        };
        if let Some(body) = it.body.as_ref().filter(|_| is_bound) {
            for (name, value) in it.names.iter().zip(self.values.clone().into_iter().skip(outer)) {
                self.record(name.clone(), Ok(value));
            }
            self.visit(body);
        }
        self.names.truncate(outer);
        self.values.truncate(outer);
        if !is_bound {
            self.show(syntax);
            self.visit(&it.subject);
        }
    }

    /// Binds the newest names to the first entry for which `body` is `decided_by`, or else fails.
    fn bind_deciding_entry(
        &mut self,
        range: Value<'a>,
        body: &Syntax,
        decided_by: bool,
    ) -> Option<()> {
        let (program, outer) = (self.compile(body)?, self.values.len());
        let is_pair = self.names.len() - outer == 2;
        let items =
            range.as_list().into_iter().flat_map(|list| (0..).map(Value::Int).zip(list.iter()));
        let items = items.map(|(index, item)| if is_pair { vec![index, item] } else { vec![item] });
        let members = range.as_map().into_iter().flat_map(|map| map.iter());
        let members =
            members.map(|(key, value)| if is_pair { vec![key, value] } else { vec![key] });
        let mut deciding = None;
        for entry in items.chain(members) {
            let values = [&self.values[..], &entry].concat();
            match self.evaluator.eval_within(program, &values).ok().and_then(Value::as_bool) {
                Some(truth) if truth != decided_by => {}
                None => deciding = deciding.or(Some(values)),
                Some(_) => {
                    deciding = Some(values);
                    break;
                }
            }
        }
        self.values = deciding?;
        Some(())
    }
}
