//! Operators, which the parser presents as calls.

use cel::common::ast::{CallExpr, Expr, LiteralValue, operators as symbol};

use super::{Ast, Compiled, Compiler, Typed, shortcuts};
use crate::Access;
use crate::node::{Constant, CostKind, Node, Operator};
use crate::types::Type;

pub(crate) const BINARY: [(&str, Operator); 12] = [
    (symbol::EQUALS, Operator::Equal),
    (symbol::NOT_EQUALS, Operator::NotEqual),
    (symbol::LESS, Operator::Less),
    (symbol::LESS_EQUALS, Operator::LessOrEqual),
    (symbol::GREATER, Operator::Greater),
    (symbol::GREATER_EQUALS, Operator::GreaterOrEqual),
    (symbol::IN, Operator::In),
    (symbol::ADD, Operator::Add),
    (symbol::SUBSTRACT, Operator::Subtract),
    (symbol::MULTIPLY, Operator::Multiply),
    (symbol::DIVIDE, Operator::Divide),
    (symbol::MODULO, Operator::Remainder),
];

impl<'s> Compiler<'s> {
    /// Compiles `call` if it is an operator.
    pub(super) fn operator(&mut self, expr: &Ast, call: &'s CallExpr) -> Option<Compiled> {
        Some(match (call.func_name.as_str(), call.args.as_slice()) {
            (symbol::LOGICAL_AND, terms) => self.logic(terms, false),
            (symbol::LOGICAL_OR, terms) => self.logic(terms, true),
            (symbol::LOGICAL_NOT, [operand]) => self.expr_of(operand, &Type::Bool).map(|operand| {
                Typed::new(Node::Not(self.layout.operands([operand.node])), Type::Bool)
            }),
            (symbol::CONDITIONAL, [condition, then, otherwise]) => {
                self.conditional(condition, then, otherwise)
            }
            (symbol::INDEX, [container, key]) => self.index(expr, container, key, false),
            (symbol::OPT_INDEX, [container, key]) => self.index(expr, container, key, true),
            (symbol::OPT_SELECT, [operand, field]) => {
                let Expr::Literal(LiteralValue::String(name)) = &field.expr else { return None };
                self.field(expr, operand, name.inner(), Access::Optional)
            }
            (name, [left, right]) => {
                let (_, operator) = BINARY.iter().find(|(symbol, _)| *symbol == name)?;
                self.binary(expr, name, *operator, left, right)
            }
            _ => return None,
        })
    }

    fn logic(&mut self, operands: &'s [Ast], decided_by: bool) -> Compiled {
        let mut terms = Vec::new();
        for operand in operands {
            match self.expr_of(operand, &Type::Bool)?.node {
                Node::Logic { terms: inner, decided_by: by } if by == decided_by => {
                    terms.extend(self.layout.pop_series(inner));
                }
                term => terms.push(term),
            }
        }
        let node = shortcuts::logic(&mut self.layout, terms, decided_by);
        Ok(Typed::new(node, Type::Bool))
    }

    fn conditional(&mut self, condition: &'s Ast, then: &'s Ast, otherwise: &'s Ast) -> Compiled {
        let condition = self.expr_of(condition, &Type::Bool)?.node;
        let (then, otherwise) = (self.expr(then)?, self.expr(otherwise)?);
        let ty = self.join(&then.ty, &otherwise.ty);
        let node = shortcuts::conditional(&mut self.layout, [condition, then.node, otherwise.node]);
        Ok(Typed::new(node, ty))
    }

    fn index(&mut self, expr: &Ast, container: &'s Ast, key: &'s Ast, optional: bool) -> Compiled {
        let (container, key) = (self.expr(container)?, self.expr(key)?);
        let (inner, chained) = container.ty.strip_optional();
        let (wanted, element) = match inner {
            Type::List(element) => (&Type::Int, (**element).clone()),
            Type::Map(key, value) => (&**key, (**value).clone()),
            Type::Dyn | Type::Free => (&Type::Dyn, Type::Dyn),
            Type::Named(record) if Type::fields(record).is_some() => (
                &Type::String,
                self.refuse("this cannot be indexed", "select the field with a dot"),
            ),
            _ => return Err(self.no_overload(expr, "_[_]", &[container.ty, key.ty])),
        };
        self.join(wanted, &key.ty);
        // Kubernetes refuses a constant key of any other type when it loads the policy.
        let usable =
            matches!(key.ty, Type::Bool | Type::Int | Type::Uint | Type::Double | Type::String);
        let unusable_constant = matches!(&key.node, Node::Constant(_, key)
            if !matches!(key.value().key_rank(), Some(..5)));
        if unusable_constant || !(usable || key.ty.is_open()) {
            self.doubt(&format!("a key has the type '{}'", key.ty), "use a string or an int");
        }
        let ty = match key.ty {
            _ if !inner.is_open() && (optional || chained) => Type::optional(element),
            _ if !inner.is_open() => element,
            // Kubernetes knows the result to be an optional only if a single overload fits.
            Type::Int | Type::Dyn | Type::Free => Type::Dyn,
            _ if chained => Type::optional(Type::Free),
            _ => Type::Dyn,
        };
        let operands = self.layout.operands([container.node, key.node]);
        Ok(Typed::new(Node::Index { operands, optional }, ty))
    }

    fn binary(
        &mut self,
        expr: &Ast,
        name: &str,
        operator: Operator,
        left: &'s Ast,
        right: &'s Ast,
    ) -> Compiled {
        let (left, right) = (self.expr(left)?, self.expr(right)?);
        let (a, b) = (&left.ty, &right.ty);
        let typing = match operator {
            Operator::Equal | Operator::NotEqual => {
                let null_test =
                    (*b == Type::Null && a.is_nullable()) || (*a == Type::Null && b.is_nullable());
                if !null_test {
                    self.join(a, b);
                }
                Some((Type::Bool, CostKind::BySize))
            }
            Operator::In => self.membership(a, &right),
            Operator::Less
            | Operator::LessOrEqual
            | Operator::Greater
            | Operator::GreaterOrEqual => comparison(&self.unless_null(a), &self.unless_null(b)),
            _ => {
                let (a, b) = (self.unless_null(a), self.unless_null(b));
                self.arithmetic(operator, &a, &b)
            }
        };
        let Some((ty, cost)) = typing else {
            return Err(self.no_overload(expr, name, &[left.ty, right.ty]));
        };
        // Kubernetes answers `x in []` without evaluating `x`.
        if cost == CostKind::Free
            && matches!(&right.node, Node::Constant(_, list) if list.value().size() == Some(0))
        {
            return Ok(Typed::constant(Constant::Bool(false), Type::Bool));
        }
        let operands = self.layout.operands([left.node, right.node]);
        Ok(Typed::new(Node::Binary { operator, operands, cost }, ty))
    }

    /// Kubernetes' checker lets null stand for a timestamp or a duration, to fail when it runs.
    fn unless_null(&mut self, ty: &Type) -> Type {
        if *ty != Type::Null {
            return ty.clone();
        }
        self.doubt("null is an operand", "compare with null only by `==` and `!=`");
        Type::Dyn
    }

    fn membership(&mut self, wanted: &Type, container: &Typed) -> Option<(Type, CostKind)> {
        let (member, cost) = match &container.ty {
            Type::List(element) if container.is_literal() => (&**element, CostKind::Free),
            Type::List(element) => (&**element, CostKind::BySize),
            Type::Map(key, _) => (&**key, CostKind::Flat),
            Type::Dyn | Type::Free => (&Type::Dyn, CostKind::Flat),
            _ => return None,
        };
        self.join(wanted, member);
        Some((Type::Bool, cost))
    }

    fn arithmetic(&mut self, operator: Operator, a: &Type, b: &Type) -> Option<(Type, CostKind)> {
        if operator == Operator::Add && (matches!(a, Type::List(_)) || matches!(b, Type::List(_))) {
            let ty = match (a, b) {
                (Type::List(a), Type::List(b)) => Type::list(self.join(a, b)),
                // cel-go gives the list's own type, which the other operand need not have.
                (list, other) | (other, list) if other.is_open() => list.clone(),
                _ => return None,
            };
            return Some((ty, CostKind::Flat));
        }
        self.doubt_if(*a == Type::Free || *b == Type::Free);
        let ty = operator.arithmetic_type(a, b)?;
        let cost = if matches!(ty, Type::String | Type::Bytes) {
            CostKind::BySize
        } else {
            CostKind::Flat
        };
        Some((ty, cost))
    }
}

impl Operator {
    /// The type of `+`, `-`, `*`, `/` or `%`, or `None` if it takes no operands of these types.
    pub fn arithmetic_type(self, a: &Type, b: &Type) -> Option<Type> {
        use Type::{Bytes, Double, Duration, Int, String, Timestamp, Uint};
        if matches!((a, b), (Type::List(_), Type::List(_) | Type::Dyn) | (Type::Dyn, Type::List(_)))
        {
            return (self == Self::Add).then(|| Type::list(Type::Dyn));
        }
        let same = |ty: Type| (ty.clone(), ty.clone(), ty);
        let mut overloads = vec![same(Int), same(Uint)];
        if self != Self::Remainder {
            overloads.push(same(Double));
        }
        if matches!(self, Self::Add | Self::Subtract) {
            overloads.extend([same(Duration), (Timestamp, Duration, Timestamp)]);
        }
        match self {
            Self::Add => {
                overloads.extend([same(String), same(Bytes), (Duration, Timestamp, Timestamp)])
            }
            Self::Subtract => overloads.push((Timestamp, Timestamp, Duration)),
            _ => {}
        }
        overloads.retain(|(left, right, _)| a.join(left).is_some() && b.join(right).is_some());
        let (.., result) = overloads.first()?;
        let is_unique = overloads.iter().all(|(.., other)| other == result);
        Some(if is_unique { result.clone() } else { Type::Dyn })
    }
}

fn comparison(a: &Type, b: &Type) -> Option<(Type, CostKind)> {
    let number = |ty: &Type| matches!(ty, Type::Int | Type::Uint | Type::Double);
    if number(a) && number(b) {
        return Some((Type::Bool, CostKind::Flat));
    }
    a.join(b)?;
    match if a.is_open() { b } else { a } {
        Type::String | Type::Bytes => Some((Type::Bool, CostKind::BySize)),
        Type::Bool | Type::Duration | Type::Timestamp => Some((Type::Bool, CostKind::Flat)),
        other => (number(other) || other.is_open()).then_some((Type::Bool, CostKind::Flat)),
    }
}
