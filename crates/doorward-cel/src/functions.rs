//! Functions that are written in CEL.
//!
//! A call is replaced by the function's body before it is compiled. So the evaluator, the planner and
//! lint see plain CEL, and a policy that calls functions can run in the API server.

use std::collections::HashSet;
use std::sync::Arc;

use crate::compile::{is_macro, is_reserved_name};
use crate::{CompileError, Dialect, Form, Global, Program, Scope, Syntax};

/// Functions, each of which may call those before it.
#[derive(Clone, Debug, Default)]
pub struct Functions(Vec<Arc<Function>>);

/// One function.
#[derive(Debug)]
pub struct Function {
    /// What it is called by.
    pub name: String,
    pub(crate) parameters: Vec<String>,
    /// The parameters, and every name that its macros bind.
    pub(crate) names: HashSet<String>,
    /// With its own calls expanded.
    pub(crate) body: Arc<Syntax>,
    /// The earlier functions that it calls.
    pub calls: Vec<Arc<Self>>,
}

/// Functions that expressions call as `ALIAS.name(…)`.
#[derive(Clone, Debug)]
pub struct Import {
    /// Empty within the library itself, where functions go by their bare names.
    pub alias: String,
    /// The functions.
    pub functions: Functions,
}

impl Functions {
    /// Compiles a function, which sees its parameters, `now()` and the functions so far.
    pub fn define(
        &mut self,
        name: &str,
        parameters: &[String],
        source: &str,
    ) -> Result<(), CompileError> {
        let imports = [Import { alias: String::new(), functions: self.clone() }];
        let scope = Scope {
            dialect: Dialect::Doorward,
            mutation: true,
            globals: &[Global::Now],
            imports: &imports,
            ..Scope::default()
        };
        let program =
            crate::keeping_syntax(|| Program::compile_within(source, &scope, parameters))?;
        let no_syntax = || CompileError::new("the function cannot be parsed", 0..source.len());
        let body = program.syntax().ok_or_else(no_syntax)?;
        let bound = body.parts().flat_map(|part| match &part.form {
            Form::Macro(it) => &it.names[..],
            _ => &[],
        });
        self.0.push(Arc::new(Function {
            name: name.to_owned(),
            parameters: parameters.to_vec(),
            names: bound.chain(parameters).cloned().collect(),
            body,
            calls: program.calls().to_vec(),
        }));
        Ok(())
    }

    /// The functions, in the order in which they were defined.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Function>> {
        self.0.iter()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Arc<Function>> {
        self.iter().find(|function| function.name == name)
    }
}

impl Function {
    /// Whether a call of this name would be taken for one of CEL's macros.
    pub fn is_reserved_name(name: &str) -> bool {
        is_macro(name)
    }
}

impl Import {
    /// Whether this name means something else in an expression.
    pub fn is_reserved_alias(name: &str) -> bool {
        is_reserved_name(name)
    }
}
