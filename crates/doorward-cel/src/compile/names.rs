//! Identifiers and field selections.

use cel::common::ast::{Expr, SelectExpr};

use super::fold::Dependency;
use super::{Ast, Compiled, Compiler, Typed, shortcuts};
use crate::inline::{GlobalRead, Step};
use crate::node::{Constant, Node};
use crate::types::Type;
use crate::{Access, CompileError, Global};

pub(crate) const TYPE_NAMES: [&str; 15] = [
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

/// Fields of a Namespace's metadata whose declared types are not those of their values.
const DECLARED_AS_OTHER_TYPES: [&str; 3] = ["creationTimestamp", "deletionTimestamp", "UID"];

/// Whether an identifier has a meaning of its own in some expression.
pub(crate) fn is_reserved_name(name: &str) -> bool {
    const ROOTS: [&str; 6] = ["authorizer", "cel", "google", "lookups", "net", "variables"];
    ROOTS.contains(&name)
        || TYPE_NAMES.contains(&name)
        || Global::ALL.iter().any(|global| global.name() == name)
        || crate::library::is_namespace(name)
}

impl<'s> Compiler<'s> {
    pub(super) fn identifier(&mut self, expr: &Ast, written: &str) -> Compiled {
        let name = written.trim_start_matches('.');
        self.unportable_if(name != written);
        let local = self.locals.iter().enumerate().rfind(|(_, local)| local.0 == name);
        if let Some((slot, (_, ty))) = local {
            self.folding.reads(Dependency::Local(slot));
            return Ok(Typed::new(Node::Local(slot), ty.clone()));
        }
        if let Some(global) = self.scope.globals.iter().find(|global| global.name() == name) {
            return Ok(self.global(expr, *global));
        }
        if name == "authorizer" && self.scope.authorizer {
            return Ok(self.authorizer(false));
        }
        type_constant(name).ok_or_else(|| self.undeclared_identifier(expr, name))
    }

    fn undeclared_identifier(&self, expr: &Ast, name: &str) -> CompileError {
        let error = self.undeclared(expr, name);
        match name {
            "variables" => error.with_help("read one variable at a time, as `variables.NAME`"),
            _ if self.scope.imports.iter().any(|import| import.alias == name) => {
                error.with_help(format!("call one of its functions, as in `{name}.NAME(…)`"))
            }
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
                let aliases = self.scope.imports.iter().map(|import| import.alias.as_str());
                error.suggest(name, locals.chain(globals).chain(others).chain(aliases))
            }
        }
    }

    fn global(&mut self, expr: &Ast, global: Global) -> Typed {
        self.usage.read(global);
        self.unportable_if(matches!(global, Global::Item | Global::Index));
        if matches!(global, Global::Params | Global::Request) {
            self.global_reads.push(GlobalRead { global, span: self.span(expr), steps: Vec::new() });
        }
        if let (Global::Params, Some(params)) = (global, self.scope.params) {
            return Typed::new(shortcuts::params(params), Type::Dyn);
        }
        self.folding.reads(Dependency::Host);
        let ty = match global {
            Global::Request => Type::named("AdmissionRequest"),
            Global::NamespaceObject => Type::named("Namespace"),
            _ => Type::Dyn,
        };
        Typed::new(Node::Global(global), ty)
    }

    fn authorizer(&mut self, request_resource: bool) -> Typed {
        self.usage.authorizer = true;
        self.folding.reads(Dependency::Host);
        let ty = Type::named(if request_resource { "ResourceCheck" } else { "Authorizer" });
        Typed::new(Node::Authorizer { request_resource }, ty)
    }

    /// Whether `expr` is the identifier `name`, and no local name hides it.
    pub(super) fn is_root(&self, expr: &Ast, name: &str) -> bool {
        matches!(&expr.expr, Expr::Ident(found) if found == name)
            && self.locals.iter().all(|local| local.0 != name)
    }

    pub(super) fn selection(&mut self, expr: &Ast, select: &'s SelectExpr) -> Compiled {
        let (operand, field) = (&*select.operand, select.field.as_str());
        let is_authorizer = self.scope.authorizer && self.is_root(operand, "authorizer");
        if is_authorizer && field == "requestResource" {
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
        expr: &Ast,
        operand: &'s Ast,
        name: &str,
        access: Access,
    ) -> Compiled {
        if self.is_root(operand, "variables") {
            return self.variable(expr, name, access);
        }
        let Typed { node, ty } = self.expr(operand)?;
        self.note_step(operand, name, access);
        let (container, chained) = ty.strip_optional();
        let ty = self.field_type(expr, container, name)?;
        if access == Access::Has {
            let node = Node::Has(self.layout.operands([node]), name.into());
            return Ok(Typed::new(node, Type::Bool));
        }
        let optional = access == Access::Optional;
        let mut path = match node {
            Node::Select(path) => self.layout.pop_series(path),
            operand => vec![operand],
        };
        path.push(Node::Field { name: name.into(), optional });
        let ty = if optional || chained { Type::optional(ty) } else { ty };
        Ok(Typed::new(Node::Select(self.layout.series(path)), ty))
    }

    fn field_type(&mut self, expr: &Ast, container: &Type, name: &str) -> Compiled<Type> {
        let record = match container {
            Type::Dyn | Type::Free => return Ok(Type::Dyn),
            Type::Null => return Ok(self.refuse("null has no fields", "wrap it in `dyn()`")),
            Type::Map(_, value) => return Ok((**value).clone()),
            Type::Named(record) if record.split('.').next() == Some("Object") => {
                return Ok(Type::Dyn);
            }
            Type::Named(record) => record,
            _ => "",
        };
        let Some(fields) = Type::fields(record) else {
            let message = format!("type '{container}' does not support field selection");
            return Err(self.error(expr, message));
        };
        match Type::field(record, name) {
            Some(ty) => Ok(ty),
            // These values have more fields than Kubernetes declares.
            None if record == "NamespaceMetadata" && DECLARED_AS_OTHER_TYPES.contains(&name) => {
                self.usage.unportable = true;
                Ok(Type::Dyn)
            }
            None if record.starts_with("Namespace") || name == "uid" => {
                let message = format!("undefined field '{name}'");
                let error = self.error(expr, &message).suggest(name, fields.iter().map(|it| it.0));
                let help = "Kubernetes declares only some fields here; `dyn()` gives the rest";
                Ok(self.refuse(message, error.help.as_deref().unwrap_or(help)))
            }
            None => {
                let error = self.error(expr, format!("undefined field '{name}'"));
                Err(error.suggest(name, fields.iter().map(|field| field.0)))
            }
        }
    }

    /// Extends the latest read of a global, if `operand` is that read and plain selections of it.
    fn note_step(&mut self, mut operand: &Ast, field: &str, access: Access) {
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

    fn variable(&mut self, expr: &Ast, name: &str, access: Access) -> Compiled {
        let variables = self.scope.variables;
        let Some((index, variable)) = variables.iter().enumerate().rfind(|(_, v)| v.name == name)
        else {
            return Err(self
                .error(expr, format!("undefined variable '{name}'"))
                .with_help("an expression can read only the variables declared before it")
                .suggest(name, variables.iter().map(|variable| variable.name.as_str())));
        };
        let program = &variable.program;
        self.usage.read_variable(program.info.usage);
        let node = self.folding.variable(index, program);
        let value = Typed::new(node, program.info.result.as_variable());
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

/// The name that `expr` forms, if it is only identifiers and dots.
fn dotted_name(mut expr: &Ast) -> Option<String> {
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
