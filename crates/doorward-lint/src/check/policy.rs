//! Checks a policy's expressions in the order in which they run, for one scenario.

use doorward_cel::{Form, Global, LoopKind, MacroKind, Syntax};
use doorward_core::Phase;
use doorward_core::spec::PatchType;
use foldhash::HashSet;

use super::Checker;
use super::observations::{Aspect, Problem};
use super::scenario::global;
use super::value::{Guards, Value, add_guards};
use crate::expressions::{Expression, Expressions};
use crate::types::{Class, Ty};

impl<'s> Checker<'s, '_> {
    fn run(&mut self, expression: &'s Expression<'s>, wanted: Option<Class>) -> Value<'s> {
        self.expression = expression;
        let value = self.value(&expression.syntax);
        wanted.inspect(|wanted| self.require(&expression.syntax, &value.ty, *wanted));
        value
    }

    /// Checks an expression whose failure refuses nothing.
    fn run_unguarded(&mut self, expression: &'s Expression<'s>, wanted: Class) {
        let start = self.needs.len();
        self.run(expression, Some(wanted));
        self.needs.truncate(start);
    }

    pub(super) fn policy(
        &mut self,
        expressions: &'s Expressions<'s>,
        phase: Phase,
        mut guards: Guards,
    ) {
        let matches = self.conditions(&expressions.conditions);
        add_guards(&mut guards, &matches.if_true);
        self.is_reachable &= matches.truth() != Some(false);
        for (variable, expression) in self.policy.variables.iter().zip(&expressions.variables) {
            let start = self.needs.len();
            let value = self.run(expression, None);
            let (mut needs, mut seen) = (self.needs.split_off(start), HashSet::default());
            needs.retain(|need| seen.insert(need.id));
            self.variables
                .insert(&variable.name, (Value { ty: value.ty.bounded(), ..value }, needs));
        }
        // Validation sees what the mutations have made.
        let is_mutated = phase == Phase::Mutate || !self.object.class().is_void();
        for (patch_type, expression) in expressions.mutations.iter().filter(|_| is_mutated) {
            let start = self.needs.len();
            let value =
                self.guarded(&[], phase == Phase::Mutate, |this| this.run(expression, None));
            if *patch_type == PatchType::ApplyConfiguration {
                self.guarded(&[], phase == Phase::Mutate, |this| {
                    this.apply(&expression.syntax, &value.ty)
                });
            }
            self.discharge(start, &guards);
        }
        if phase == Phase::Validate {
            self.validations(expressions, &guards);
        }
        add_guards(&mut guards, &std::mem::take(&mut self.written));
        self.discharge(0, &guards);
        self.observations.unguarded.append(&mut self.needs);
    }

    /// A false condition wins over an error in another, as in a chain of `&&`.
    fn conditions(&mut self, conditions: &'s [Expression<'s>]) -> Value<'s> {
        let hidden = Ty::Null(Some(
            "`namespaceObject` is null in the `matchConditions` of Kubernetes' own kinds",
        ));
        let outer = self.names.len();
        if !self.policy.semantics.conditions_see_namespace {
            self.names.push(global(Global::NamespaceObject, hidden));
        }
        let condition = |this: &mut Self, index| {
            let condition: &'s Expression<'s> = conditions.get(index)?;
            let value = this.run(condition, Some(Class::BOOL));
            let problem = (value.truth() == Some(false)).then_some(Problem::AlwaysFalse);
            this.observe(&condition.syntax, Aspect::Verdict, problem);
            Some(value)
        };
        let value = self.logic(conditions.len(), false, condition);
        self.names.truncate(outer);
        value
    }

    /// An error after a failed rule is not reported, so each rule may take the earlier ones for granted.
    fn validations(&mut self, expressions: &'s Expressions<'s>, guards: &Guards) {
        let (mut passed, is_matched) = (guards.clone(), self.is_reachable);
        for (for_each, checks) in &expressions.validations {
            let (start, outer, mut of_items) = (self.needs.len(), self.names.len(), Guards::new());
            if let Some(for_each) = for_each {
                let range = self.run(for_each, Some(Class::LIST.or(Class::MAP)));
                let (keys, values) = range.ty.entries();
                self.names.push((Global::Item.name(), range.item(values)));
                self.names.push(global(Global::Index, keys));
                self.discharge(start, &passed);
                of_items = range.if_true;
            }
            let was_reachable = self.is_reachable;
            for check in checks {
                let known = [&passed[..], &of_items].concat();
                let value =
                    self.guarded(&known, true, |this| this.run(&check.test, Some(Class::BOOL)));
                if !matches!(check.test.syntax.form, Form::Literal(_)) {
                    let problem = (value.truth() == Some(true)).then_some(Problem::AlwaysTrue);
                    let problem = problem.or(self
                        .is_always_true(&check.test.syntax)
                        .then_some(Problem::AlwaysThere));
                    self.observe(&check.test.syntax, Aspect::Verdict, problem);
                }
                self.guarded(&[], value.truth() != Some(true), |this| {
                    check
                        .message
                        .iter()
                        .for_each(|message| this.run_unguarded(message, Class::STRING));
                    let wanted = Class::STRING.or(Class::NUMBER);
                    check.in_field_path.iter().for_each(|part| this.run_unguarded(part, wanted));
                });
                add_guards(&mut passed, &value.if_true);
                self.is_reachable &= value.truth() != Some(false);
            }
            self.is_reachable |= was_reachable && for_each.is_some();
            self.names.truncate(outer);
        }
        self.is_reachable = is_matched;
        expressions.annotations.iter().for_each(|it| drop(self.run(it, Some(Class::STRING))));
    }

    fn is_always_true(&self, syntax: &Syntax) -> bool {
        match &syntax.form {
            Form::Macro(it) if it.kind == MacroKind::Loop(LoopKind::All) => {
                it.body.as_ref().is_some_and(|body| self.is_always_true(body))
            }
            Form::Logic { terms, decided_by: false } => {
                terms.iter().all(|term| self.is_always_true(term))
            }
            _ => self.always_true_tests.contains(&std::ptr::from_ref(syntax)),
        }
    }

    /// An object on which an index fails only has no keys.
    pub(super) fn indexes(&mut self, expressions: &'s Expressions<'s>) {
        (self.is_reachable, self.absent) = (true, Vec::new());
        for (indexes, (objects, _)) in expressions.indexes.iter().zip(&self.environment.lookups) {
            self.names.push(global(Global::Object, objects.clone()));
            for index in indexes {
                let keys = self.run(index, Some(Class::LIST)).ty.entries().1;
                let is_key = keys.class().is_void() || keys.class().overlaps(Class::INDEX_KEY);
                let message = format!("an index's key cannot be {}", keys.describe());
                let problem =
                    Problem::mismatch(message, Some("give strings, integers or booleans"));
                self.observe(&index.syntax, Aspect::Keys, (!is_key).then_some(problem));
            }
        }
    }
}
