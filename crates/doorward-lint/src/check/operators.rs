//! Logic, conditionals, comparisons and arithmetic.

use doorward_cel::{Access, Operator, Syntax, Type};

use super::observations::{Aspect, Problem};
use super::value::{Guards, Trust, Value, add_guards};
use super::{Checker, ValueId, brief, conversion_help};
use crate::finding::did_you_mean;
use crate::types::{ANY_TEXT, Class, Ty, misspelt_choice};

/// A subexpression, and its value.
type Operand<'s, 'v> = (&'s Syntax, &'v Value<'s>);

impl<'s> Checker<'s, '_> {
    /// A chain of `count` terms. CEL forgives an error in one if another decides, in whichever order they
    /// are, so each term guards all the others.
    pub(super) fn logic(
        &mut self,
        count: usize,
        decided_by: bool,
        mut term: impl FnMut(&mut Self, usize) -> Option<Value<'s>>,
    ) -> Value<'s> {
        let (start, outer) = (self.needs.len(), self.is_reachable);
        let mut result = Value::new(Ty::Bool(Some(!decided_by)), ValueId::ROOT.then(decided_by));
        for index in 0..count {
            let Some(value) = term(self, index).filter(|_| result.truth() != Some(decided_by))
            else {
                continue;
            };
            match value.truth() {
                Some(truth) if truth != decided_by => {}
                truth => result.ty = Ty::Bool(truth),
            }
            self.is_reachable &= value.truth() != Some(decided_by);
            result.id = result.id.then(value.id);
            add_guards(&mut result.if_true, &value.if_true);
            add_guards(&mut result.if_false, &value.if_false);
        }
        self.is_reachable = outer;
        if result.truth() == Some(decided_by) {
            self.needs.truncate(start);
        }
        self.discharge(start, result.guards_if(!decided_by));
        result
    }

    pub(super) fn conditional(
        &mut self,
        [condition, then, otherwise]: &'s [Syntax; 3],
    ) -> Value<'s> {
        let condition = self.boolean(condition);
        let [then, otherwise] = [(then, true), (otherwise, false)].map(|(branch, truth)| {
            let is_taken = condition.truth() != Some(!truth);
            self.guarded(condition.guards_if(truth), is_taken, |this| this.value(branch))
        });
        if let Some(truth) = condition.truth() {
            return if truth { then } else { otherwise };
        }
        let ty = Ty::union([then.ty.clone(), otherwise.ty.clone()]);
        // With a stand-in such as `[]` or null, the value is as good as the other branch's.
        let is_stand_in = |it: &Value<'s>| it.ty.class().is_void() || is_empty_literal(&it.ty);
        let mut value = match (is_stand_in(&then), is_stand_in(&otherwise)) {
            (false, true) => Value { ty, ..then },
            (true, false) => Value { ty, ..otherwise },
            _ => {
                let value = Value::derived(ty, ("?:", condition.id), [&then, &otherwise]);
                let is_tested = !(condition.if_true.is_empty() && condition.if_false.is_empty());
                Value {
                    trust: if is_tested && then.ty.class() == Class::MAP {
                        Trust::Trusted
                    } else {
                        value.trust
                    },
                    ..value
                }
            }
        };
        value.absorb(&condition);
        value
    }

    pub(super) fn binary(
        &mut self,
        syntax: &'s Syntax,
        operator: Operator,
        operands: &'s [Syntax; 2],
    ) -> Value<'s> {
        let [left, right] = operands.each_ref().map(|operand| self.value(operand));
        let (a, b) = ((&operands[0], &left), (&operands[1], &right));
        let ty = match operator {
            Operator::Equal | Operator::NotEqual => {
                let value = self.equality(syntax, a, b);
                return if operator == Operator::Equal { value } else { value.negated() };
            }
            Operator::In => return self.membership(syntax, a, b),
            Operator::Less
            | Operator::LessOrEqual
            | Operator::Greater
            | Operator::GreaterOrEqual => {
                self.ordering(syntax, a, b);
                Ty::BOOL
            }
            _ => self.arithmetic(syntax, operator, a, b),
        };
        match (is_empty_literal(&left.ty), is_empty_literal(&right.ty)) {
            (false, true) => Value { ty, ..left },
            (true, false) => Value { ty, ..right },
            _ => Value::derived(ty, operator.symbol(), [&left, &right]),
        }
    }

    fn equality(
        &mut self,
        syntax: &'s Syntax,
        a: Operand<'s, '_>,
        b: Operand<'s, '_>,
    ) -> Value<'s> {
        let (left, right) = (a.1, b.1);
        self.compare(syntax, (a.0, &left.ty), (b.0, &right.ty));
        let is_object = |ty: &Ty<'s>| {
            ty.alternatives().iter().all(|it| matches!(it, Ty::Schema(it) if it.is_object()))
        };
        let truth = match (&left.ty, &right.ty) {
            (Ty::Null(_), Ty::Null(_)) => Some(true),
            (Ty::Null(_), other) | (other, Ty::Null(_))
                if !other.class().is_void() && is_object(other) =>
            {
                Some(false)
            }
            (Ty::Bool(Some(truth)), Ty::Bool(_)) => {
                return if *truth { right.clone() } else { right.clone().negated() };
            }
            (Ty::Bool(_), Ty::Bool(Some(truth))) => {
                return if *truth { left.clone() } else { left.clone().negated() };
            }
            (a, b) => a.as_constant().zip(b.as_constant()).map(|(a, b)| a == b),
        };
        let mut value =
            truth.map_or_else(|| Value::derived(Ty::BOOL, "==", [left, right]), Value::constant);
        let optionals = [left, right].into_iter().filter(|it| it.ty.class() == Class::OPTIONAL);
        optionals.for_each(|optional| value.guard(optional.id.content()));
        value
    }

    /// Checks that values of two types can be equal.
    fn compare(&mut self, syntax: &'s Syntax, a: (&'s Syntax, &Ty<'s>), b: (&'s Syntax, &Ty<'s>)) {
        let (left, right) = match (a.1.strip_optional(), b.1.strip_optional()) {
            ((left, true), (right, true)) => (left, right),
            _ => (a.1.clone(), b.1.clone()),
        };
        if let (Ty::Optional(_), Ty::Null(None)) | (Ty::Null(None), Ty::Optional(_)) =
            (&left, &right)
        {
            let message = "an optional is never null, even if it is empty".to_owned();
            let problem = Problem::mismatch(message, Some("test it with `.hasValue()`"));
            return self.observe(syntax, Aspect::Operation, Some(problem));
        }
        if left.class().is_void() || right.class().is_void() {
            return;
        }
        self.observe(
            syntax,
            Aspect::Operation,
            (!left.class().overlaps(right.class())).then(|| {
                let message = format!("{} is never equal to {}", left.describe(), right.describe());
                Problem::mismatch(message, operand_help(&left, &right))
            }),
        );
        for ((literal, _), (other, ty)) in [(a, b), (b, a)] {
            self.check_choice(literal, other, ty);
        }
    }

    /// Checks that `other`, which is of the type `ty`, can be the string literal `literal`.
    pub(super) fn check_choice(&mut self, literal: &'s Syntax, other: &'s Syntax, ty: &Ty<'s>) {
        let Some(text) = literal.as_str() else { return };
        // A loop's variable that stands for a constant is nobody's field.
        let is_local =
            matches!(other.form, doorward_cel::Form::Name(_) | doorward_cel::Form::Literal(_));
        if let Some(result) =
            misspelt_choice(ty, text).filter(|_| !(is_local && ty.as_constant().is_some()))
        {
            let problem = result.err().map(|meant| Problem::Mismatch {
                message: format!("`{}` is never {text:?}", brief(other)),
                help: Some(did_you_mean(&meant)),
            });
            self.observe(literal, Aspect::Choice, problem);
        }
    }

    fn membership(
        &mut self,
        syntax: &'s Syntax,
        (key, wanted): Operand<'s, '_>,
        (operand, container): Operand<'s, '_>,
    ) -> Value<'s> {
        self.require(operand, &container.ty, Class::LIST.or(Class::MAP));
        let is_map = container.ty.class() == Class::MAP || container.ty.class().is_void();
        if let Some(name) = wanted.ty.as_constant().filter(|_| is_map) {
            let is_written = key.as_str().is_some();
            let at = if is_written { key } else { syntax };
            let mut value =
                self.select(at, (operand, container.clone()), (name, is_written), Access::Has);
            if value.truth().is_none() {
                value.absorb(wanted);
            }
            return value;
        }
        if let doorward_cel::Form::List(entries) = &operand.form {
            entries.iter().for_each(|entry| self.check_choice(&entry.value, key, &wanted.ty));
        }
        self.compare(syntax, (key, &wanted.ty), (operand, &container.ty.iterated()));
        if let (Some(text), Ty::Tuple(items)) = (wanted.ty.as_constant(), &container.ty)
            && let Some(constants) = items.iter().map(Ty::as_constant).collect::<Option<Vec<_>>>()
        {
            return Value::constant(constants.contains(&text));
        }
        let mut value = Value::derived(Ty::BOOL, "in", [wanted, container]);
        value.if_true.extend(wanted.ty.as_constant().map(|name| container.id.member(name)));
        value
    }

    fn ordering(
        &mut self,
        syntax: &'s Syntax,
        (_, left): Operand<'s, '_>,
        (_, right): Operand<'s, '_>,
    ) {
        let (left, right) = (&left.ty, &right.ty);
        if left.class().is_void() || right.class().is_void() {
            return;
        }
        let common = left.class().and(right.class()).and(Class::ORDERED);
        let problem = if common.is_void() {
            let message =
                format!("{} cannot be compared with {}", left.describe(), right.describe());
            Some(Problem::mismatch(message, operand_help(left, right)))
        } else {
            [left, right].into_iter().find(|ty| ty.is_quantity()).map(|quantity| {
                let message =
                    "quantities are compared as text here, in which `900Mi` is above `2Gi`";
                Problem::mismatch(message.to_owned(), conversion_help(quantity, Class::NUMBER))
            })
        };
        self.observe(syntax, Aspect::Operation, problem);
    }

    fn arithmetic(
        &mut self,
        syntax: &'s Syntax,
        operator: Operator,
        (_, left): Operand<'s, '_>,
        (_, right): Operand<'s, '_>,
    ) -> Ty<'s> {
        let (left, right) = (&left.ty, &right.ty);
        if left.class().is_void() || right.class().is_void() {
            return Ty::union(
                [left, right].into_iter().filter(|it| it.class() == Class::LIST).cloned(),
            );
        }
        let result = operator.arithmetic_type(&left.as_cel(), &right.as_cel());
        self.observe(
            syntax,
            Aspect::Operation,
            result.is_none().then(|| {
                let (symbol, [a, b]) = (operator.symbol(), [left, right].map(Ty::describe));
                let numbers = (left.class().or(right.class()) == Class::NUMBER)
                    .then_some("convert one with `double()` or `int()`");
                let joins_text =
                    symbol == "+" && [left, right].iter().any(|it| matches!(it, Ty::Text(_)));
                let text = [left, right]
                    .into_iter()
                    .filter(|_| joins_text)
                    .find_map(|it| conversion_help(it, Class::STRING));
                Problem::mismatch(
                    format!("`{symbol}` does not take {a} and {b}"),
                    numbers.or(text).or(operand_help(left, right)),
                )
            }),
        );
        let text =
            |ty: &Ty<'s>| if let Ty::Text(text) = ty { text.to_string() } else { ANY_TEXT.into() };
        match result {
            None => Ty::Never,
            Some(Type::String) => Ty::text(&(text(left) + &text(right))),
            Some(Type::List(_)) => Ty::list(Ty::union([left.entries().1, right.entries().1])),
            Some(other) => Ty::of(&other),
        }
    }
}

fn is_empty_literal(ty: &Ty<'_>) -> bool {
    match ty {
        Ty::Tuple(items) => items.is_empty(),
        Ty::Record(record) => record.fields.is_empty(),
        _ => false,
    }
}

fn operand_help(left: &Ty<'_>, right: &Ty<'_>) -> Option<&'static str> {
    let mut pairs = [(left, right), (right, left)];
    // As text, "10" is below "5", so it is the string that should be converted.
    pairs.sort_by_key(|(ty, _)| {
        (!(ty.class() == Class::OPTIONAL || ty.is_quantity()), ty.class() != Class::STRING)
    });
    pairs.into_iter().find_map(|(ty, other)| conversion_help(ty, other.class()))
}

/// Every guard of several values.
pub(super) fn all_guards<'v, 's: 'v>(values: impl IntoIterator<Item = &'v Value<'s>>) -> Guards {
    values.into_iter().flat_map(|value| value.if_true.iter().copied()).collect()
}
