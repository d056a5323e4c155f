//! Identifiers and field selections.

use cel::common::ast::{Expr, IdedExpr, SelectExpr};

use super::fold::Reach;
use super::{Compiler, Compiling, Typed, shortcuts};
use crate::inline::{GlobalRead, Step};
use crate::node::{Constant, Node};
use crate::types::Type;
use crate::{CompileError, Global};

const TYPE_NAMES: [&str; 15] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
    "google.protobuf.Duration",
    "google.protobuf.Timestamp",
    "net.IP",
    "net.CIDR",
];

/// The three ways to name a field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Plain,
    Optional,
    Has,
}

impl<'s> Compiler<'s> {
    pub(super) fn identifier(&mut self, expr: &IdedExpr, written: &str) -> Compiling {
        let name = written.trim_start_matches('.');
        self.unportable_if(name != written);
        if let Some((slot, (_, ty))) =
            self.locals.iter().enumerate().rfind(|(_, local)| local.0 == name)
        {
            self.folding.reads(Reach::Local(slot));
            return Ok(Typed::new(Node::Local(slot), ty.clone()));
        }
        if let Some(global) = self.scope.globals.iter().find(|global| global.name() == name) {
            return Ok(self.global(expr, *global));
        }
        if name == "authorizer" && self.scope.authorizer {
            return Ok(self.authorizer(false));
        }
        type_constant(name).ok_or_else(|| self.undeclared(expr, name))
    }

    fn undeclared(&self, expr: &IdedExpr, name: &str) -> CompileError {
        let error = self.error(expr, format!("undeclared reference to '{name}'"));
        match name {
            "variables" => error.with_help("read one variable at a time, as `variables.NAME`"),
            "lookups" => error.with_help("call a lookup, as in `lookups.NAME.get(name)`"),
            _ => {
                let locals = self.locals.iter().map(|local| local.0);
                let globals = self.scope.globals.iter().map(|global| global.name());
                let others = [
                    ("variables", !self.scope.variables.is_empty()),
                    ("lookups", !self.scope.lookups.is_empty()),
                    ("authorizer", self.scope.authorizer),
                ];
                let others = others.into_iter().filter_map(|(name, exists)| exists.then_some(name));
                error.suggest(name, locals.chain(globals).chain(others))
            }
        }
    }

    fn global(&mut self, expr: &IdedExpr, global: Global) -> Typed {
        self.facts.read(global);
        self.unportable_if(matches!(global, Global::Item | Global::Index));
        if matches!(global, Global::Params | Global::Request) {
            self.global_reads.push(GlobalRead { global, span: self.span(expr), steps: Vec::new() });
        }
        if let (Global::Params, Some(params)) = (global, self.scope.params) {
            return Typed::new(shortcuts::params(params), Type::Dyn);
        }
        self.folding.reads(Reach::Host);
        let ty = match global {
            Global::Request => Type::named("AdmissionRequest"),
            Global::NamespaceObject => Type::named("Namespace"),
            _ => Type::Dyn,
        };
        Typed::new(Node::Global(global), ty)
    }

    fn authorizer(&mut self, request_resource: bool) -> Typed {
        self.facts.authorizer = true;
        self.folding.reads(Reach::Host);
        let ty = Type::named(if request_resource { "ResourceCheck" } else { "Authorizer" });
        Typed::new(Node::Authorizer { request_resource }, ty)
    }

    /// Whether `expr` is the identifier `name`, and no local name hides it.
    pub(super) fn is_root(&self, expr: &IdedExpr, name: &str) -> bool {
        matches!(&expr.expr, Expr::Ident(found) if found == name)
            && self.locals.iter().all(|local| local.0 != name)
    }

    pub(super) fn selection(&mut self, expr: &IdedExpr, select: &'s SelectExpr) -> Compiling {
        let (operand, field) = (&*select.operand, select.field.as_str());
        if self.scope.authorizer
            && self.is_root(operand, "authorizer")
            && field == "requestResource"
        {
            return Ok(self.authorizer(true));
        }
        if matches!(field, "Duration" | "Timestamp" | "IP" | "CIDR")
            && let Some(constant) = dotted_name(expr).and_then(|name| type_constant(&name))
        {
            return Ok(constant);
        }
        self.field(expr, operand, field, Access::Plain)
    }

    pub(super) fn field(
        &mut self,
        expr: &IdedExpr,
        operand: &'s IdedExpr,
        name: &str,
        access: Access,
    ) -> Compiling {
        if self.is_root(operand, "variables") {
            return self.variable(expr, name, access);
        }
        let Typed { node, ty } = self.expr(operand)?;
        self.note_step(operand, name, access);
        let (container, chained) = match &ty {
            Type::Optional(content) => (&**content, true),
            other => (other, false),
        };
        let ty = self.field_type(expr, container, name)?;
        if access == Access::Has {
            return Ok(Typed::new(
                Node::Has(self.layout.operands([node]), name.into()),
                Type::Bool,
            ));
        }
        let optional = access == Access::Optional;
        let mut path = match node {
            Node::Select(path) => self.layout.take_back(path),
            operand => vec![operand],
        };
        path.push(Node::Field { name: name.into(), optional });
        let ty = if optional || chained { Type::optional(ty) } else { ty };
        Ok(Typed::new(Node::Select(self.layout.series(path)), ty))
    }

    fn field_type(&mut self, expr: &IdedExpr, container: &Type, name: &str) -> Compiling<Type> {
        let record = match container {
            Type::Dyn | Type::Free => return Ok(Type::Dyn),
            Type::Null => return Ok(self.unportable_dyn()),
            Type::Map(_, value) => return Ok((**value).clone()),
            Type::Named(record) if record.split('.').next() == Some("Object") => {
                return Ok(Type::Dyn);
            }
            Type::Named(record) => record,
            _ => "",
        };
        let Some(fields) = Type::fields(record) else {
            return Err(
                self.error(expr, format!("type '{container}' does not support field selection"))
            );
        };
        match Type::field(record, name) {
            Some(ty) => Ok(ty),
            // These values have more fields than Kubernetes declares.
            None if record.starts_with("Namespace") || name == "uid" => Ok(self.unportable_dyn()),
            None => Err(self
                .error(expr, format!("undefined field '{name}'"))
                .suggest(name, fields.iter().map(|field| field.0))),
        }
    }

    /// Extends the latest read of a global, if `operand` is that read and plain selections of it.
    fn note_step(&mut self, mut operand: &IdedExpr, field: &str, access: Access) {
        while let Expr::Select(select) = &operand.expr {
            operand = &select.operand;
        }
        if (self.is_root(operand, "params") || self.is_root(operand, "request"))
            && let Some(read) = self.global_reads.last_mut()
        {
            read.steps
                .push(Step { field: field.to_owned(), tests_presence: access != Access::Plain });
        }
    }

    fn variable(&mut self, expr: &IdedExpr, name: &str, access: Access) -> Compiling {
        let variables = self.scope.variables;
        let Some((index, variable)) = variables.iter().enumerate().rfind(|(_, v)| v.name == name)
        else {
            let error = self.error(expr, format!("undefined variable '{name}'"));
            let error =
                error.with_help("an expression can read only the variables declared before it");
            return Err(
                error.suggest(name, variables.iter().map(|variable| variable.name.as_str()))
            );
        };
        let program = &variable.program;
        self.facts.read_variable(program.about.facts);
        let node = self.folding.variable(index, program);
        let value = Typed::new(node, program.about.result.as_variable());
        if access == Access::Plain {
            return Ok(value);
        }
        // A variable is always present, but testing for it evaluates it, and that can fail.
        let optional = self.function(expr, "optional.of", false, vec![value])?;
        if access == Access::Optional {
            return Ok(optional);
        }
        self.function(expr, "hasValue", true, vec![optional])
    }
}

fn type_constant(name: &str) -> Option<Typed> {
    TYPE_NAMES.contains(&name).then(|| Typed::constant(Constant::Type(name.into()), Type::Meta))
}

/// The name that `expr` spells, if it is only identifiers and dots.
fn dotted_name(mut expr: &IdedExpr) -> Option<String> {
    let mut parts = Vec::new();
    while let Expr::Select(select) = &expr.expr {
        parts.push(select.field.as_str());
        expr = &select.operand;
    }
    let Expr::Ident(root) = &expr.expr else { return None };
    parts.push(root.trim_start_matches('.'));
    parts.reverse();
    Some(parts.join("."))
}
