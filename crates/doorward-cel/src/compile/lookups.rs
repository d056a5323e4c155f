//! Calls on `lookups.NAME`.

use cel::common::ast::{CallExpr, Expr};

use super::fold::Dependency;
use super::{Ast, Compiled, Compiler, Typed};
use crate::LookupSignature;
use crate::node::{LookupMethod, Node};
use crate::types::Type;

const USAGE: &str = "a lookup has get(name), get(namespace, name), list(), list(namespace), \
                     list(namespace, labels) and by(index, key)";

impl<'s> Compiler<'s> {
    /// Compiles `call` if it is a lookup.
    pub(super) fn lookup(&mut self, expr: &Ast, call: &'s CallExpr) -> Option<Compiled> {
        let target = call.target.as_deref()?;
        let Expr::Select(select) = &target.expr else { return None };
        if !self.is_root(&select.operand, "lookups") {
            return None;
        }
        let (name, lookups) = (&select.field, self.scope.lookups);
        Some(match lookups.iter().enumerate().find(|(_, lookup)| lookup.name == *name) {
            Some((lookup, signature)) => self.lookup_call(expr, call, lookup, signature),
            None => Err(self
                .error(target, format!("undeclared lookup '{name}'"))
                .suggest(name, lookups.iter().map(|lookup| lookup.name.as_str()))),
        })
    }

    fn lookup_call(
        &mut self,
        expr: &Ast,
        call: &'s CallExpr,
        lookup: usize,
        signature: &LookupSignature,
    ) -> Compiled {
        let (method, args) = match (call.func_name.as_str(), call.args.as_slice()) {
            ("get", args @ ([_] | [_, _])) => (LookupMethod::Get, args),
            ("list", args @ ([] | [_] | [_, _])) => (LookupMethod::List, args),
            ("by", [index, key @ ..]) if key.len() == 1 => {
                (LookupMethod::By { index: self.lookup_index(index, signature)? }, key)
            }
            (name, args) => {
                let message = format!("a lookup has no '{name}' with {} arguments", args.len());
                return Err(self.error(expr, message).with_help(USAGE));
            }
        };
        let (second, ty) = match method {
            LookupMethod::Get => (Type::String, Type::optional(Type::Dyn)),
            _ => (Type::map(Type::String, Type::String), Type::list(Type::Dyn)),
        };
        let args = args.iter().zip([Type::String, second]).map(|(arg, wanted)| {
            let is_key = matches!(method, LookupMethod::By { .. });
            Ok(if is_key { self.index_key(arg)? } else { self.expr_of(arg, &wanted)? }.node)
        });
        let args = args.collect::<Compiled<Vec<_>>>()?;
        let args = self.layout.series(args);
        self.usage.lookups = true;
        self.usage.unportable = true;
        self.folding.reads(Dependency::Host);
        Ok(Typed::new(Node::Lookup { lookup: lookup as u32, method, args }, ty))
    }

    fn index_key(&mut self, expr: &'s Ast) -> Compiled {
        let key = self.expr(expr)?;
        if [Type::String, Type::Int, Type::Uint, Type::Bool]
            .iter()
            .any(|it| key.ty.join(it).is_some())
        {
            return Ok(key);
        }
        Err(self
            .error(expr, format!("a key is a string, an integer or a boolean, not '{}'", key.ty)))
    }

    fn lookup_index(&mut self, expr: &'s Ast, lookup: &LookupSignature) -> Compiled<usize> {
        let compiled = self.expr(expr)?;
        let Some(name) = compiled.as_constant_str() else {
            return Err(self.error(expr, "the name of an index must be a constant string"));
        };
        lookup.indexes.iter().position(|index| index == name).ok_or_else(|| {
            self.error(expr, format!("the lookup '{}' has no index '{name}'", lookup.name))
                .suggest(name, lookup.indexes.iter().map(String::as_str))
        })
    }
}
