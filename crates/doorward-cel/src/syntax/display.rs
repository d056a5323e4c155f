//! Writes a [`Syntax`] as CEL that means the same.

use std::fmt::{self, Display, Formatter};

use cel::common::ast::operators::NEGATE;

use super::{Access, Entry, Form, Literal, Macro, MacroKind, Syntax};
use crate::node::Operator;
use crate::string_literal;

/// How tightly a form binds its operands.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Conditional,
    Or,
    And,
    Relation,
    Sum,
    Product,
    Unary,
    Member,
}

impl Operator {
    /// How it is written.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::In => "in",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Remainder => "%",
        }
    }
}

impl Syntax {
    fn precedence(&self) -> Precedence {
        use Operator::{Add, Divide, Multiply, Remainder, Subtract};
        match &self.form {
            Form::Conditional(_) => Precedence::Conditional,
            Form::Logic { decided_by: true, .. } => Precedence::Or,
            Form::Logic { .. } => Precedence::And,
            Form::Binary(Add | Subtract, _) => Precedence::Sum,
            Form::Binary(Multiply | Divide | Remainder, _) => Precedence::Product,
            Form::Binary(..) => Precedence::Relation,
            Form::Call { name, .. } if name == NEGATE => Precedence::Unary,
            Form::Not(_) | Form::Literal(Literal::Int(_) | Literal::Double(_)) => Precedence::Unary,
            _ => Precedence::Member,
        }
    }

    /// In parentheses, unless it binds more tightly than `outer`.
    fn within(&self, outer: Precedence) -> impl Display {
        fmt::from_fn(move |f| match self.precedence() > outer {
            true => write!(f, "{self}"),
            false => write!(f, "({self})"),
        })
    }

    fn as_receiver(&self) -> impl Display {
        self.within(Precedence::Unary)
    }
}

impl Display for Syntax {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let own = self.precedence();
        match &self.form {
            Form::Literal(literal) => literal.fmt(f),
            Form::Name(name) => f.write_str(name),
            Form::Variable(name) => write!(f, "variables.{name}"),
            Form::Field { operand, name, access } => {
                let (operand, name) = (operand.as_receiver(), identifier(name));
                match access {
                    Access::Plain => write!(f, "{operand}.{name}"),
                    Access::Optional => write!(f, "{operand}.?{name}"),
                    Access::Has => write!(f, "has({operand}.{name})"),
                }
            }
            Form::Index { container, key, is_optional } => {
                write!(f, "{}[{}{key}]", container.as_receiver(), mark(*is_optional))
            }
            Form::Not(operand) => write!(f, "!{}", operand.within(own)),
            Form::Logic { terms, decided_by } => {
                let separator = if *decided_by { " || " } else { " && " };
                joined(terms.iter().map(|term| term.within(own)), separator).fmt(f)
            }
            Form::Conditional(operands) => {
                let [condition, then, otherwise] = &**operands;
                write!(f, "{} ? {} : {otherwise}", condition.within(own), then.within(own))
            }
            Form::Binary(operator, operands) => {
                let [left, right] = &**operands;
                let left = if left.precedence() == own {
                    left.within(Precedence::And)
                } else {
                    left.within(own)
                };
                write!(f, "{left} {} {}", operator.symbol(), right.within(own))
            }
            Form::Call { name, is_method, args } => match (args.split_first(), is_method) {
                (Some((operand, _)), _) if name == NEGATE => write!(f, "-{}", operand.within(own)),
                (Some((receiver, rest)), true) => {
                    write!(f, "{}.{name}({})", receiver.as_receiver(), joined(rest, ", "))
                }
                _ => write!(f, "{name}({})", joined(args, ", ")),
            },
            Form::Lookup { name, method, args } => {
                write!(f, "lookups.{name}.{method}({})", joined(args, ", "))
            }
            Form::Macro(it) => it.fmt(f),
            Form::List(entries) => {
                let entry = |it: &Entry| format!("{}{}", mark(it.is_optional), it.value);
                write!(f, "[{}]", joined(entries.iter().map(entry), ", "))
            }
            Form::Map { type_name, entries } => {
                let entry = |(key, Entry { value, is_optional }): &(Syntax, Entry)| {
                    let field = key.as_str().filter(|_| type_name.is_some());
                    let key = field.map_or_else(
                        || key.within(Precedence::Conditional).to_string(),
                        identifier,
                    );
                    format!("{}{key}: {value}", mark(*is_optional))
                };
                let type_name = type_name.as_deref().unwrap_or_default();
                write!(f, "{type_name}{{{}}}", joined(entries.iter().map(entry), ", "))
            }
        }
    }
}

impl Display for Macro {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, kind, subject, names, filter, body } = self;
        let (names, rest) = (names.join(", "), joined(filter.iter().chain(body), ", "));
        match kind {
            MacroKind::Bind => write!(f, "cel.bind({names}, {subject}, {rest})"),
            _ => write!(f, "{}.{name}({names}, {rest})", subject.as_receiver()),
        }
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Uint(value) => write!(f, "{value}u"),
            Self::Double(value) => write!(f, "{value:?}"),
            Self::String(text) => f.write_str(&string_literal(text)),
            Self::Bytes(bytes) => write!(f, "b'{}'", bytes.escape_ascii()),
        }
    }
}

fn identifier(name: &str) -> String {
    let is_plain = name != "in" && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { name.to_owned() } else { format!("`{name}`") }
}

fn mark(is_optional: bool) -> &'static str {
    if is_optional { "?" } else { "" }
}

fn joined(parts: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(separator)
}
