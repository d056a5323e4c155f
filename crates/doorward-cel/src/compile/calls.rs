//! Calls of library functions.

use std::sync::Arc;

use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue};
use regex::Regex;

use super::fold::Dependency;
use super::refusal::WRAP_IN_DYN;
use super::{Ast, Compiled, Compiler, Typed, macros};
use crate::library::{self, Availability, Function, Overload, pattern, printf, time};
use crate::node::{Call, Node};
use crate::types::{Fit, Type};
use crate::{CompileError, Dialect, Global};

impl<'s> Compiler<'s> {
    pub(super) fn call(&mut self, expr: &Ast, call: &'s CallExpr) -> Compiled {
        let special = self.operator(expr, call).or_else(|| self.lookup(expr, call));
        let special = special.or_else(|| self.imported(expr, call));
        if let Some(compiled) = special.or_else(|| self.expand(expr, call)) {
            return compiled;
        }
        let name = call.func_name.trim_start_matches('.');
        let target = call.target.as_deref();
        if let Some(qualified) = target.and_then(|target| self.qualified(target, name)) {
            let args = self.exprs(&call.args)?;
            return self.function(expr, &qualified, false, args);
        }
        // A macro with the wrong arity would otherwise be reported by its unbound variable.
        self.callable(expr, name, target.is_some(), target.iter().len() + call.args.len())?;
        let is_format = usize::from(name == "format");
        self.format_calls += is_format;
        let args = self.exprs(target.into_iter().chain(&call.args))?;
        self.format_calls -= is_format;
        self.check_literal_arguments(call)?;
        self.function(expr, name, target.is_some(), args)
    }

    /// The function's full name, if `target` is a namespace such as `sets` and not a value.
    fn qualified(&self, target: &Ast, name: &str) -> Option<String> {
        let Expr::Ident(namespace) = &target.expr else { return None };
        let qualified = format!("{namespace}.{name}");
        let exists = !library::overloads(&qualified).is_empty();
        let meant = || self.is_root(target, namespace) && library::is_namespace(namespace);
        (exists || meant()).then_some(qualified)
    }

    pub(super) fn function(
        &mut self,
        expr: &Ast,
        name: &str,
        is_method: bool,
        args: Vec<Typed>,
    ) -> Compiled {
        let (first, callable) = self.callable(expr, name, is_method, args.len())?;
        let types: Vec<_> = args.iter().map(|arg| arg.ty.clone()).collect();
        let mut candidates: Vec<&'static Function> = Vec::new();
        let mut result: Option<Type> = None;
        let (mut standard, mut is_accepted) = (false, false);
        for overload in callable {
            let fit = overload.signature.fit(&types);
            is_accepted |= matches!(fit, Fit::Exact(_) | Fit::Null(_));
            self.unportable_if(matches!(fit, Fit::Null(_) | Fit::Loose(_)));
            let (Fit::Exact(ty) | Fit::Null(ty) | Fit::Loose(ty)) = fit else { continue };
            if !self.is_standard(overload) && standard && name == "compareTo" {
                // Values of unknown types may be addresses, which Kubernetes has and cannot compare.
                if self.scope.dialect != Dialect::Doorward {
                    continue;
                }
                self.unportable_if(true);
            }
            standard |= self.is_standard(overload);
            // In Kubernetes, the first overload to fit decides an undecided type for good.
            self.doubt_if(result.is_some() && types.iter().any(Type::has_free));
            result = Some(if result.is_none_or(|before| before == ty) { ty } else { Type::Dyn });
            if !candidates.iter().any(|known| std::ptr::eq(*known, overload.function)) {
                candidates.push(overload.function);
            }
        }
        let ty =
            result.ok_or_else(|| self.no_overload(expr, name, &types).with_help(usage(name)))?;
        if !standard {
            self.extension(expr, name)?;
        }
        if name == "now" {
            self.read_clock(expr)?;
        }
        if !is_accepted {
            self.refuse(self.no_overload(expr, name, &types).message, WRAP_IN_DYN);
        }
        self.note_undecided(types.contains(&Type::Free));
        let converts_from = converts_from(name, &types);
        let regex = self.constant_pattern(&candidates, &args);
        let has_literal_pattern = regex.is_some()
            && matches!(&expr.expr, Expr::Call(call) if literal_argument(call, 1).is_some());
        let args = self.layout.series(args.into_iter().map(|arg| arg.node));
        let call =
            Box::new(Call { name: first, candidates, converts_from, regex, has_literal_pattern });
        Ok(Typed::new(Node::Call(args, call), ty))
    }

    fn read_clock(&mut self, expr: &Ast) -> Compiled<()> {
        if !self.scope.globals.contains(&Global::Now) {
            let help = "this expression is not evaluated for a request, so it has no time";
            return Err(self.undeclared(expr, "now").with_help(help));
        }
        self.usage.read(Global::Now);
        self.folding.reads(Dependency::Host);
        Ok(())
    }

    fn is_standard(&self, overload: &Overload) -> bool {
        match overload.availability {
            Availability::Kubernetes => true,
            Availability::Mutation => self.scope.mutation,
            Availability::Doorward => false,
        }
    }

    /// The function's name, and its overloads that are called in this form.
    fn callable(
        &self,
        expr: &Ast,
        name: &str,
        is_method: bool,
        arity: usize,
    ) -> Compiled<(&'static str, Vec<&'static Overload>)> {
        let all = library::overloads(name);
        let fits = |overload: &&Overload| {
            overload.signature.is_method == is_method && overload.signature.arity() == arity
        };
        let callable: Vec<_> = all.iter().filter(fits).collect();
        if let Some(first) = callable.first() {
            return Ok((first.signature.name, callable));
        }
        if all.is_empty() && macros::USAGE.iter().all(|(known, _)| *known != name) {
            let known = library::names().chain(macros::USAGE.iter().map(|(name, _)| *name));
            return Err(self.undeclared(expr, name).suggest(name, known));
        }
        let count = arity - usize::from(is_method);
        let form = if is_method { "method" } else { "function" };
        let plural = if count == 1 { "" } else { "s" };
        let message = format!("there is no {form} '{name}' with {count} argument{plural}");
        Err(self.error(expr, message).with_help(usage(name)))
    }

    pub(super) fn no_overload(&self, expr: &Ast, name: &str, types: &[Type]) -> CompileError {
        let types: Vec<_> = types.iter().map(Type::to_string).collect();
        let types = types.join(", ");
        self.error(expr, format!("found no matching overload for '{name}' applied to '({types})'"))
    }

    fn constant_pattern(&mut self, candidates: &[&Function], args: &[Typed]) -> Option<Arc<Regex>> {
        candidates.iter().find(|function| function.takes_pattern())?;
        let compiled = pattern::compile(args.get(1)?.as_constant_str()?);
        if compiled.is_err() {
            self.doubt("the pattern is not valid", "write a regular expression in RE2's syntax");
        }
        compiled.ok()
    }

    /// Refuses a literal that could only ever fail, as Kubernetes does.
    fn check_literal_arguments(&mut self, call: &CallExpr) -> Compiled<()> {
        let name = call.func_name.as_str();
        let text = |index| literal_argument(call, index);
        // Kubernetes checks the first argument of the function form as if it were the pattern.
        if let ("matches", None, Some((_, subject))) = (name, &call.target, text(0))
            && pattern::compile(subject).is_err()
        {
            self.refuse(
                "the first argument is taken for the pattern",
                "write `text.matches(pattern)`",
            );
        }
        let (arg, problem) = match (name, text(0), text(1)) {
            ("matches" | "find" | "findAll", _, Some((arg, text))) => {
                (arg, pattern::compile(text).err())
            }
            ("duration", Some((arg, text)), _) if time::parse_duration(text).is_none() => {
                (arg, Some("invalid duration: write one like '1h30m' or '250ms'".to_owned()))
            }
            ("timestamp", Some((arg, text)), _) if time::parse_timestamp(text).is_none() => {
                (arg, Some("invalid timestamp: write one like '2025-01-31T12:00:00Z'".to_owned()))
            }
            ("format", Some((_, template)), _) => {
                self.check_format(template, &call.args);
                return Ok(());
            }
            _ => return Ok(()),
        };
        problem.map_or(Ok(()), |problem| Err(self.error(arg, problem)))
    }

    /// Kubernetes checks a literal template against a literal list of arguments.
    fn check_format(&mut self, template: &str, args: &[Ast]) {
        let Some(Expr::List(list)) = args.first().map(|arg| &arg.expr) else { return };
        let accepted = printf::verbs(template).is_some_and(|verbs| {
            let mut pairs = verbs.iter().zip(&list.elements);
            verbs.len() == list.elements.len()
                && pairs.all(|(verb, arg)| self.is_printable(*verb, arg))
        });
        if !accepted {
            // Kubernetes may know less than this checker of what a list or a map holds.
            let is_nested = |it: &Ast| {
                matches!(
                    self.format_types.get(&it.id),
                    Some(Type::List(_) | Type::Map(..) | Type::Free)
                )
            };
            self.note_undecided(list.elements.iter().any(is_nested));
            let help = "give one argument of a fitting type for each of `%s`, `%d`, `%f` and so on";
            self.refuse("the template does not fit its arguments", help);
        }
    }

    fn is_printable(&self, verb: char, expr: &Ast) -> bool {
        let members_fit = match &expr.expr {
            Expr::List(list) => list.elements.iter().all(|it| self.is_printable(verb, it)),
            Expr::Map(map) => map.entries.iter().all(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => {
                    self.is_printable(verb, &entry.key) && self.is_printable(verb, &entry.value)
                }
                EntryExpr::StructField(_) => false,
            }),
            _ => true,
        };
        members_fit && self.format_types.get(&expr.id).is_some_and(|ty| printf::accepts(verb, ty))
    }
}

/// The types that have a conversion function of the same name, from other scalars.
pub(super) const SCALARS: [&str; 6] = ["bool", "bytes", "double", "int", "string", "uint"];

fn converts_from(name: &str, types: &[Type]) -> Option<&'static str> {
    let [ty] = types else { return None };
    SCALARS.into_iter().find(|scalar| SCALARS.contains(&name) && Type::parse(scalar) == *ty)
}

/// How a function or a macro is written.
fn usage(name: &str) -> String {
    let macros = macros::USAGE.iter().filter(|(known, _)| *known == name);
    let macros = macros.map(|(_, usage)| (*usage).to_owned());
    let functions = library::overloads(name).iter().map(|it| it.written.replace("::", "."));
    let forms: Vec<_> = macros.chain(functions).take(4).map(|form| format!("`{form}`")).collect();
    format!("it is called as {}", forms.join(" or "))
}

pub(super) fn has_only_literals(expr: &Ast) -> bool {
    let is_literal = |arg: &Ast| matches!(arg.expr, Expr::Literal(_));
    matches!(&expr.expr, Expr::Call(call) if call.args.iter().all(is_literal))
}

/// An argument and its text, if it is a string literal. A method's target counts as the first.
fn literal_argument(call: &CallExpr, index: usize) -> Option<(&Ast, &str)> {
    let arg = call.target.as_deref().into_iter().chain(&call.args).nth(index)?;
    let Expr::Literal(LiteralValue::String(text)) = &arg.expr else { return None };
    Some((arg, text.inner()))
}
