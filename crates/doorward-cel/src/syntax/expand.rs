//! Replaces each call of an imported function by that function's body.

use std::ops::Range;

use super::{Form, Macro, MacroKind, Syntax};
use crate::compile::TYPE_NAMES;
use crate::{CompileError, Function, Import};

/// Functions that call each other can double in size at each step.
const MAX_NODES: usize = 20_000;
const MAX_DEPTH: usize = 200;
/// An argument of up to this size is written out wherever it is read, if it only selects fields.
const MAX_REPEATED_NODES: usize = 12;

/// Expands the calls in `syntax`, which is that of `source`. A body's nodes get the span of their call.
pub(crate) fn expand(
    syntax: &mut Syntax,
    source: &str,
    imports: &[Import],
    locals: &[String],
) -> Result<(), CompileError> {
    let locals = locals.to_vec();
    Expansion { source, imports, locals, names_made: 0, nodes_left: MAX_NODES }.node(syntax)
}

struct Expansion<'e> {
    source: &'e str,
    imports: &'e [Import],
    locals: Vec<String>,
    names_made: usize,
    nodes_left: usize,
}

impl<'e> Expansion<'e> {
    fn node(&mut self, syntax: &mut Syntax) -> Result<(), CompileError> {
        if let Form::Macro(it) = &mut syntax.form {
            // Such a name would hide the type from a function's body.
            self.rename(it, |name| TYPE_NAMES.contains(&name));
            self.node(&mut it.subject)?;
            let outer = self.locals.len();
            self.locals.extend_from_slice(&it.names);
            it.scope_mut().try_for_each(|part| self.node(part))?;
            self.locals.truncate(outer);
            return Ok(());
        }
        syntax.children_mut().into_iter().try_for_each(|child| self.node(child))?;
        let Some((function, args)) = self.call(&mut syntax.form) else { return Ok(()) };
        let too_large = || {
            let message =
                format!("the call of '{}' expands to too large an expression", function.name);
            CompileError::new(message, syntax.span.clone())
        };
        *syntax = self.inline(function, args, &syntax.span).ok_or_else(too_large)?;
        Ok(())
    }

    /// The function that `form` calls, and its arguments, which are taken out.
    fn call(&self, form: &mut Form) -> Option<(&'e Function, Vec<Syntax>)> {
        let Form::Call { name, is_method, args } = form else { return None };
        let alias = match args.first().map(|receiver| &receiver.form) {
            Some(Form::Name(alias)) if *is_method && !self.locals.contains(alias) => alias,
            _ if *is_method => return None,
            _ => "",
        };
        let function = self.imports.iter().find(|it| it.alias == alias)?.functions.get(name)?;
        Some((function, args.split_off(usize::from(*is_method))))
    }

    fn inline(
        &mut self,
        function: &Function,
        args: Vec<Syntax>,
        span: &Range<usize>,
    ) -> Option<Syntax> {
        self.spend(size(&function.body))?;
        let mut body = Syntax::clone(&function.body);
        // The parameters get new names first, or one argument could be taken for a later parameter.
        let names: Vec<_> = function.parameters.iter().map(|name| self.new_name(name)).collect();
        self.adopt(&mut body, span);
        for (parameter, name) in function.parameters.iter().zip(&names) {
            substitute(
                &mut body,
                parameter,
                &Syntax { span: span.clone(), form: Form::Name(name.clone()) },
            );
        }
        for (name, argument) in names.into_iter().zip(args) {
            let evaluations = evaluations(&body, &name);
            if evaluations <= 1 || is_cheap(&argument) {
                self.spend(evaluations * size(&argument))?;
                substitute(&mut body, &name, &argument);
            } else {
                let (kind, names) = (MacroKind::Bind, vec![name]);
                let bind = Macro {
                    name: "bind".into(),
                    kind,
                    subject: argument,
                    names,
                    filter: None,
                    body: Some(body),
                };
                body = Syntax { span: span.clone(), form: Form::Macro(Box::new(bind)) };
            }
        }
        (depth(&body) <= MAX_DEPTH).then_some(body)
    }

    /// Gives a body its call's span, and local names that capture nothing in the arguments.
    fn adopt(&mut self, syntax: &mut Syntax, span: &Range<usize>) {
        syntax.span = span.clone();
        if let Form::Macro(it) = &mut syntax.form {
            self.rename(it, |_| true);
        }
        syntax.children_mut().into_iter().for_each(|child| self.adopt(child, span));
    }

    fn rename(&mut self, it: &mut Macro, is_wanted: impl Fn(&str) -> bool) {
        let mut names = std::mem::take(&mut it.names);
        for name in names.iter_mut().filter(|name| is_wanted(name)) {
            let new = self.new_name(name);
            for part in it.scope_mut() {
                substitute(
                    part,
                    name,
                    &Syntax { span: part.span.clone(), form: Form::Name(new.clone()) },
                );
            }
            *name = new;
        }
        it.names = names;
    }

    /// A name like `old` that neither the source nor any function has.
    fn new_name(&mut self, old: &str) -> String {
        let stem = old.trim_end_matches(|it: char| it.is_ascii_digit() || it == '_');
        loop {
            self.names_made += 1;
            let name = format!("{stem}_{}", self.names_made);
            let mut functions = self.imports.iter().flat_map(|it| it.functions.iter());
            let is_taken = self.source.contains(&name)
                || self.locals.contains(&name)
                || functions.any(|it| it.names.contains(&name));
            if !is_taken {
                return name;
            }
        }
    }

    fn spend(&mut self, nodes: usize) -> Option<()> {
        self.nodes_left = self.nodes_left.checked_sub(nodes)?;
        Some(())
    }
}

impl Macro {
    /// The parts in which its names are bound.
    fn scope_mut(&mut self) -> impl Iterator<Item = &mut Syntax> {
        self.filter.iter_mut().chain(&mut self.body)
    }
}

/// Puts `value` wherever `syntax` reads the local `name`.
fn substitute(syntax: &mut Syntax, name: &str, value: &Syntax) {
    match &mut syntax.form {
        Form::Name(read) if read == name => syntax.clone_from(value),
        Form::Macro(it) if it.names.iter().any(|it| it == name) => {
            substitute(&mut it.subject, name, value)
        }
        _ => syntax.children_mut().into_iter().for_each(|child| substitute(child, name, value)),
    }
}

/// How often `syntax` may read `name`. A read within a loop counts twice.
fn evaluations(syntax: &Syntax, name: &str) -> usize {
    let all = || syntax.children().into_iter().map(|child| evaluations(child, name)).sum::<usize>();
    match &syntax.form {
        Form::Name(read) => usize::from(read == name),
        Form::Macro(it) if matches!(it.kind, MacroKind::Loop(_) | MacroKind::Follow) => {
            let repeated =
                it.filter.iter().chain(&it.body).map(|part| evaluations(part, name)).sum::<usize>();
            evaluations(&it.subject, name) + repeated + usize::from(repeated == 1)
        }
        _ => all(),
    }
}

fn is_cheap(argument: &Syntax) -> bool {
    fn only_selects(syntax: &Syntax) -> bool {
        let is_plain = match &syntax.form {
            Form::Call { name, .. } => matches!(&**name, "dyn" | "or" | "orValue" | "value"),
            Form::Macro(_) | Form::Lookup { .. } | Form::Binary(..) => false,
            _ => true,
        };
        is_plain && syntax.children().into_iter().all(only_selects)
    }
    size(argument) <= MAX_REPEATED_NODES && only_selects(argument)
}

fn size(syntax: &Syntax) -> usize {
    syntax.parts().count()
}

fn depth(syntax: &Syntax) -> usize {
    1 + syntax.children().into_iter().map(depth).max().unwrap_or(0)
}
