//! From the parser's tree, of an expression that has compiled, to a [`Syntax`].

use cel::common::ast::{
    CallExpr, EntryExpr, Expr, IdedEntryExpr, IdedExpr as Ast, LiteralValue, SourceInfo,
    operators as symbol,
};

use super::{Access, Entry, Form, Literal, Macro, MacroKind, Syntax};
use crate::compile::parse::{key_span, span};
use crate::compile::{BINARY, Comprehension};
use crate::library;

pub(crate) fn lower(tree: &Ast, source: &str, positions: &SourceInfo, locals: &[String]) -> Syntax {
    Lowering { source, positions, locals: locals.iter().map(String::as_str).collect() }.expr(tree)
}

struct Lowering<'s> {
    source: &'s str,
    positions: &'s SourceInfo,
    locals: Vec<&'s str>,
}

impl<'s> Lowering<'s> {
    fn expr(&mut self, expr: &'s Ast) -> Syntax {
        let form = match &expr.expr {
            Expr::Literal(value) => Form::Literal(literal(value)),
            Expr::Ident(name) => Form::Name(name.trim_start_matches('.').to_owned()),
            Expr::Select(select) => self.field(&select.operand, &select.field, Access::Plain),
            Expr::Call(call) => {
                self.operator(call).or_else(|| self.binder(call)).unwrap_or_else(|| self.call(call))
            }
            Expr::List(list) => {
                let entry = |(index, value)| Entry {
                    value: self.expr(value),
                    is_optional: list.optional_indices.binary_search(&index).is_ok(),
                };
                Form::List(list.elements.iter().enumerate().map(entry).collect())
            }
            Expr::Map(map) => self.map(None, &map.entries),
            Expr::Struct(literal) => self.map(Some(literal.type_name.clone()), &literal.entries),
            Expr::Comprehension(_) | Expr::Unspecified => Form::Literal(Literal::Null),
        };
        Syntax { span: span(self.source, self.positions, named_by(expr)), form }
    }

    fn boxed(&mut self, expr: &'s Ast) -> Box<Syntax> {
        Box::new(self.expr(expr))
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'s Ast>) -> Vec<Syntax> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// The name that `expr` is, unless that is a local one.
    fn root_name(&self, expr: &'s Ast) -> Option<&'s str> {
        name_of(expr).filter(|name| !self.locals.contains(name))
    }

    fn field(&mut self, operand: &'s Ast, name: &str, access: Access) -> Form {
        if self.root_name(operand) != Some("variables") {
            return Form::Field { operand: self.boxed(operand), name: name.to_owned(), access };
        }
        let span = span(self.source, self.positions, operand);
        let call = |name: &str, is_method, form| {
            let args = vec![Syntax { span: span.clone(), form }];
            Form::Call { name: name.to_owned(), is_method, args }
        };
        let variable = Form::Variable(name.to_owned());
        match access {
            Access::Plain => variable,
            Access::Optional => call("optional.of", false, variable),
            Access::Has => call("hasValue", true, call("optional.of", false, variable)),
        }
    }

    fn operator(&mut self, call: &'s CallExpr) -> Option<Form> {
        Some(match (call.func_name.as_str(), call.args.as_slice()) {
            (name @ (symbol::LOGICAL_AND | symbol::LOGICAL_OR), operands) => {
                let (decided_by, mut terms) = (name == symbol::LOGICAL_OR, Vec::new());
                for term in self.all(operands) {
                    match term.form {
                        Form::Logic { terms: inner, decided_by: by } if by == decided_by => {
                            terms.extend(inner);
                        }
                        _ => terms.push(term),
                    }
                }
                Form::Logic { terms, decided_by }
            }
            (symbol::LOGICAL_NOT, [operand]) => Form::Not(self.boxed(operand)),
            (symbol::CONDITIONAL, [condition, then, otherwise]) => {
                Form::Conditional(Box::new([condition, then, otherwise].map(|it| self.expr(it))))
            }
            (name @ (symbol::INDEX | symbol::OPT_INDEX), [container, key]) => Form::Index {
                container: self.boxed(container),
                key: self.boxed(key),
                is_optional: name == symbol::OPT_INDEX,
            },
            (
                symbol::OPT_SELECT,
                [operand, Ast { expr: Expr::Literal(LiteralValue::String(name)), .. }],
            ) => self.field(operand, name.inner(), Access::Optional),
            ("has", [Ast { expr: Expr::Select(select), .. }]) => {
                self.field(&select.operand, &select.field, Access::Has)
            }
            (name, [left, right]) => {
                let (_, operator) = BINARY.iter().find(|(symbol, _)| *symbol == name)?;
                Form::Binary(*operator, Box::new([left, right].map(|it| self.expr(it))))
            }
            _ => return None,
        })
    }

    fn binder(&mut self, call: &'s CallExpr) -> Option<Form> {
        let (target, name) = (call.target.as_deref()?, call.func_name.as_str());
        let one = |kind, subject, name, body| {
            (kind, subject, std::slice::from_ref(name), None, Some(body))
        };
        let (kind, subject, names, filter, body) = match (name, call.args.as_slice()) {
            ("bind", [name, value, body]) => one(MacroKind::Bind, value, name, body),
            ("follow", [name, next]) => one(MacroKind::Follow, target, name, next),
            ("optMap", [name, body]) => one(MacroKind::OptionalMap, target, name, body),
            ("optFlatMap", [name, body]) => one(MacroKind::OptionalFlatMap, target, name, body),
            (_, args) => {
                let Comprehension { kind, names, filter, body } =
                    Comprehension::recognize(name, args)?;
                (MacroKind::Loop(kind), target, names, filter, body)
            }
        };
        let (subject, outer) = (self.expr(subject), self.locals.len());
        self.locals.extend(names.iter().filter_map(name_of));
        let [filter, body] = [filter, body].map(|part| part.map(|part| self.expr(part)));
        let names = self.locals.drain(outer..).map(str::to_owned).collect();
        Some(Form::Macro(Box::new(Macro {
            name: name.to_owned(),
            kind,
            subject,
            names,
            filter,
            body,
        })))
    }

    fn call(&mut self, call: &'s CallExpr) -> Form {
        let (target, name) = (call.target.as_deref(), call.func_name.trim_start_matches('.'));
        if let Some(Expr::Select(select)) = target.map(|target| &target.expr)
            && self.root_name(&select.operand) == Some("lookups")
        {
            let args = self.all(&call.args);
            return Form::Lookup { name: select.field.clone(), method: name.to_owned(), args };
        }
        let qualified = target.and_then(name_of).map(|namespace| format!("{namespace}.{name}"));
        match qualified.filter(|name| !library::overloads(name).is_empty()) {
            Some(name) => Form::Call { name, is_method: false, args: self.all(&call.args) },
            None => {
                let args = self.all(target.into_iter().chain(&call.args));
                Form::Call { name: name.to_owned(), is_method: target.is_some(), args }
            }
        }
    }

    fn map(&mut self, type_name: Option<String>, entries: &'s [IdedEntryExpr]) -> Form {
        let entry = |entry: &'s IdedEntryExpr| {
            let (key, value, is_optional) = match &entry.expr {
                EntryExpr::MapEntry(it) => (self.expr(&it.key), &it.value, it.optional),
                EntryExpr::StructField(it) => {
                    let span = key_span(self.source, self.positions, entry.id, &it.field);
                    let form = Form::Literal(Literal::String(it.field.clone()));
                    (Syntax { span, form }, &it.value, it.optional)
                }
            };
            (key, Entry { value: self.expr(value), is_optional })
        };
        Form::Map { type_name, entries: entries.iter().map(entry).collect() }
    }
}

/// `has(a.b)` is known by its field.
fn named_by(expr: &Ast) -> &Ast {
    match &expr.expr {
        Expr::Call(call) if call.func_name == "has" => call.args.first().unwrap_or(expr),
        _ => expr,
    }
}

fn name_of(expr: &Ast) -> Option<&str> {
    if let Expr::Ident(name) = &expr.expr { Some(name) } else { None }
}

fn literal(value: &LiteralValue) -> Literal {
    match value {
        LiteralValue::Null => Literal::Null,
        LiteralValue::Boolean(value) => Literal::Bool(*value.inner()),
        LiteralValue::Int(value) => Literal::Int(*value.inner()),
        LiteralValue::UInt(value) => Literal::Uint(*value.inner()),
        LiteralValue::Double(value) => Literal::Double(*value.inner()),
        LiteralValue::String(value) => Literal::String(value.inner().into()),
        LiteralValue::Bytes(value) => Literal::Bytes(value.inner().into()),
    }
}
