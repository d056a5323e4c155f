//! The type checker. It runs every expression once for each scenario, on types in place of values.

mod calls;
mod fields;
mod macros;
mod observations;
mod operators;
mod policy;
mod scenario;
mod value;
mod writes;

use doorward_cel::{Form, Literal, Syntax, Type};
use doorward_core::Policy;
use foldhash::{HashMap, HashSet};

pub(crate) use self::observations::Observations;
use self::observations::{Aspect, Need, Problem};
pub(crate) use self::scenario::{Environment, Scenario, check, required_keys};
use self::value::Value;
pub(crate) use self::value::ValueId;
pub(crate) use self::writes::Write;
use crate::expressions::Expression;
use crate::types::{Class, Site, Ty};

/// Checks the expressions of one policy in one scenario.
struct Checker<'s, 'c> {
    policy: &'s Policy,
    environment: &'c Environment<'s>,
    observations: &'c mut Observations<'s>,
    /// The expression that is being checked.
    expression: &'s Expression<'s>,
    /// The globals, and then the local names.
    names: Vec<(&'s str, Value<'s>)>,
    /// Each variable's value, and the reads that its users must guard.
    variables: HashMap<&'s str, (Value<'s>, Vec<Need<'s>>)>,
    /// The object that mutations change.
    object: Ty<'s>,
    /// The fields that this scenario lacks, though others of the same kind have them, and why.
    absent: Vec<(ValueId, &'static str)>,
    /// The optionals that are empty for some ordinary object.
    may_be_none: HashSet<ValueId>,
    /// The tests for a struct that the API server always fills in.
    always_true_tests: HashSet<*const Syntax>,
    /// The reads that nothing has guarded so far.
    needs: Vec<Need<'s>>,
    /// The fields that the policy's mutations make.
    written: Vec<ValueId>,
    /// Whether the scenario can get to the current subexpression.
    is_reachable: bool,
    /// Whether a loop around it is being checked once for each of its items.
    is_unrolling: bool,
}

impl<'s> Checker<'s, '_> {
    fn value(&mut self, syntax: &'s Syntax) -> Value<'s> {
        self.observations.steps += 1;
        match &syntax.form {
            Form::Literal(literal) => literal_value(literal),
            Form::Name(name) => match self.names.iter().rfind(|(known, _)| known == name) {
                Some((_, value)) => value.clone(),
                None => Value::new(Ty::Dyn, ValueId::ROOT.member(name)),
            },
            Form::Variable(name) => self.variable(name),
            Form::Field { operand, name, access } => {
                let container = self.value(operand);
                self.select(syntax, (operand, container), (name, true), *access)
            }
            Form::Index { container, key, is_optional } => {
                self.index(syntax, container, key, *is_optional)
            }
            Form::Not(operand) => self.boolean(operand).negated(),
            Form::Logic { terms, decided_by } => {
                self.logic(terms.len(), *decided_by, |this, index| {
                    Some(this.boolean(terms.get(index)?))
                })
            }
            Form::Conditional(operands) => self.conditional(operands),
            Form::Binary(operator, operands) => self.binary(syntax, *operator, operands),
            Form::Call { name, is_method, args } => self.call(syntax, name, *is_method, args),
            Form::Lookup { name, method, args } => self.lookup(syntax, name, method, args),
            Form::Macro(it) => self.expand(it),
            Form::List(entries) => self.list(entries),
            Form::Map { type_name, entries } => self.map(type_name.as_deref(), entries),
        }
    }

    fn variable(&mut self, name: &str) -> Value<'s> {
        let Some((value, needs)) = self.variables.get(name) else {
            return Value::new(Ty::Dyn, ValueId::ROOT);
        };
        self.needs.extend(needs.iter().filter(|_| self.is_reachable).cloned());
        self.observations.steps += needs.len();
        value.clone()
    }

    fn boolean(&mut self, syntax: &'s Syntax) -> Value<'s> {
        self.expect(syntax, Class::BOOL)
    }

    /// The value of a subexpression that must be of the class `wanted`.
    fn expect(&mut self, syntax: &'s Syntax, wanted: Class) -> Value<'s> {
        let value = self.value(syntax);
        self.require(syntax, &value.ty, wanted);
        value
    }

    fn require(&mut self, syntax: &'s Syntax, ty: &Ty<'s>, wanted: Class) {
        if !ty.class().is_void() {
            self.observe(
                syntax,
                Aspect::Class,
                (!ty.class().overlaps(wanted)).then(|| {
                    let message = format!(
                        "`{}` is {}, where {wanted} is needed",
                        brief(syntax),
                        ty.describe()
                    );
                    Problem::mismatch(message, conversion_help(ty, wanted))
                }),
            );
        }
    }

    /// Records how one aspect of a subexpression came out in this scenario.
    fn observe(&mut self, syntax: &'s Syntax, aspect: Aspect, problem: Option<Problem<'s>>) {
        self.observations.record(self.site(syntax), aspect, problem, self.is_reachable);
    }

    fn site(&self, syntax: &'s Syntax) -> Site<'s> {
        Site { expression: self.expression, syntax }
    }

    /// Does `work` for code that runs only where `guards` hold, and only if it `is_reachable`.
    fn guarded<T>(
        &mut self,
        guards: &[ValueId],
        is_reachable: bool,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let (start, outer) = (self.needs.len(), self.is_reachable);
        self.is_reachable &= is_reachable;
        let result = work(self);
        self.is_reachable = outer;
        self.discharge(start, guards);
        result
    }

    /// Drops the needs from `start` on that `guards` meet.
    fn discharge(&mut self, start: usize, guards: &[ValueId]) {
        if self.needs.len() > start && !guards.is_empty() {
            let mut later = self.needs.split_off(start);
            self.observations.steps += later.len() * guards.len() / 16;
            later.retain(|need| !need.is_met_by(guards));
            self.needs.append(&mut later);
        }
    }
}

fn literal_value<'s>(literal: &Literal) -> Value<'s> {
    let ty = match literal {
        Literal::Null => Ty::Null(None),
        Literal::Bool(truth) => return Value::constant(*truth),
        Literal::Int(_) => Ty::INT,
        Literal::Uint(_) => Ty::Plain(Type::Uint),
        Literal::Double(_) => Ty::Plain(Type::Double),
        Literal::String(text) => Ty::text(text),
        Literal::Bytes(_) => Ty::Plain(Type::Bytes),
    };
    let id = ty
        .as_constant()
        .map_or(ValueId::ROOT.then("literal"), |text| ValueId::ROOT.then(("text", text)));
    Value::new(ty, id)
}

/// How to make a value of `ty` into one of the class `wanted`.
fn conversion_help(ty: &Ty<'_>, wanted: Class) -> Option<&'static str> {
    Some(match (ty.class(), wanted) {
        (Class::OPTIONAL, _) => "take its value with `.orValue(…)`",
        (_, Class::NUMBER) if ty.is_quantity() => {
            "compare quantities, as in `quantity(a).isLessThan(quantity('2Gi'))`"
        }
        (Class::STRING, Class::NUMBER) => "convert the string with `int()`",
        (Class::STRING, Class::BOOL) => "compare it with a string, such as `'true'`",
        (Class::NUMBER | Class::BOOL, Class::STRING) => "convert it with `string()`",
        (Class::LIST, _) => "go through its items, as in `.all(x, …)`",
        _ => return None,
    })
}

/// A subexpression as it is written, or the end of it.
fn brief(syntax: &Syntax) -> String {
    const MAX_CHARS: usize = 60;
    doorward_manifest::tail(&syntax.to_string(), MAX_CHARS).into_owned()
}
