//! Checks the calls of imported functions, before they are [expanded](crate::syntax::expand).

use std::sync::Arc;

use cel::common::ast::CallExpr;

use super::fold::Dependency;
use super::{Ast, Compiled, Compiler, Typed};
use crate::node::Node;
use crate::types::Type;
use crate::{Function, Global};

impl<'s> Compiler<'s> {
    /// Compiles `call` if it is of an imported function.
    pub(super) fn imported(&mut self, expr: &Ast, call: &'s CallExpr) -> Option<Compiled> {
        let name = call.func_name.trim_start_matches('.');
        let import = self.scope.imports.iter().find(|import| match call.target.as_deref() {
            Some(target) => self.is_root(target, &import.alias),
            None => import.alias.is_empty() && import.functions.get(name).is_some(),
        })?;
        Some(match import.functions.get(name) {
            Some(function) => self.imported_call(expr, call, function),
            None => Err(self
                .error(
                    expr,
                    format!("the library imported as '{}' has no function '{name}'", import.alias),
                )
                .suggest(name, import.functions.iter().map(|function| function.name.as_str()))),
        })
    }

    fn imported_call(
        &mut self,
        expr: &Ast,
        call: &'s CallExpr,
        function: &Arc<Function>,
    ) -> Compiled {
        let Function { name, parameters, .. } = &**function;
        if call.args.len() != parameters.len() {
            let (wanted, given) = (parameters.len(), call.args.len());
            let plural = if wanted == 1 { "" } else { "s" };
            let message = format!("'{name}' takes {wanted} argument{plural}, and not {given}");
            let help = format!("it is called as `{name}({})`", parameters.join(", "));
            return Err(self.error(expr, message).with_help(help));
        }
        self.exprs(&call.args)?;
        self.calls.push(Arc::clone(function));
        // This node is never evaluated. It only has to be one that does not fold.
        self.folding.reads(Dependency::Host);
        Ok(Typed::new(Node::Global(Global::Object), Type::Dyn))
    }
}
