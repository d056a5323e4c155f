//! From a syntax tree to a [`Node`]: one pass that resolves names, checks types and folds constants.

mod calls;
mod fold;
mod literals;
mod lookups;
mod macros;
mod names;
mod operators;
mod quoting;
mod shortcuts;
mod specialize;
mod syntax;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use cel::common::ast::{Expr, IdedExpr, SourceInfo};
pub use syntax::with_compiler_stack;

use crate::inline::GlobalRead;
use crate::layout::{Layout, Nodes};
use crate::node::{Constant, Node};
use crate::program::{About, Facts};
use crate::types::Type;
use crate::{CompileError, Dialect, Expected, Program, Scope};

/// The deepest tree that the evaluator is handed. The parser's own limit leaves some nodes out.
const MAX_DEPTH: usize = 300;

/// The parser counts depth a little differently from Kubernetes', so claim only what is far off.
const MAX_PORTABLE_DEPTH: usize = 100;

type Compiling<T = Typed> = Result<T, CompileError>;

/// A compiled subexpression.
struct Typed {
    node: Node,
    ty: Type,
}

impl Typed {
    fn new(node: Node, ty: Type) -> Self {
        Self { node, ty }
    }

    fn constant(constant: Constant, ty: Type) -> Self {
        Self::new(Node::Constant(0, constant), ty)
    }

    fn as_constant_str(&self) -> Option<&str> {
        if let Node::Constant(_, Constant::String(text)) = &self.node { Some(text) } else { None }
    }

    /// Whether kube-apiserver would also have its value ready, at no cost.
    fn is_literal(&self) -> bool {
        matches!(self.node, Node::Constant(0, _))
    }
}

struct Compiler<'s> {
    source: &'s str,
    positions: &'s SourceInfo,
    scope: &'s Scope<'s>,
    /// The local names in scope; a name's position is its slot.
    locals: Vec<(&'s str, Type)>,
    slots: usize,
    layout: Layout,
    depth: usize,
    /// How many calls of `format` enclose this point. Their literals may mix types.
    format_calls: usize,
    /// The types of the expressions within those calls, by their ids.
    format_types: HashMap<u64, Type>,
    facts: Facts,
    global_reads: Vec<GlobalRead>,
    folding: fold::Folding,
}

pub(crate) fn compile(source: &str, scope: &Scope<'_>) -> Compiling<Program> {
    with_compiler_stack(|| compile_here(source, scope)).unwrap_or_else(|error| {
        Err(CompileError::new(format!("cannot start the compiler's thread: {error}"), 0..0))
    })
}

fn compile_here(source: &str, scope: &Scope<'_>) -> Compiling<Program> {
    let (tree, positions) = syntax::parse(source)?;
    let mut compiler = Compiler {
        source,
        positions: &positions,
        scope,
        locals: Vec::new(),
        slots: 0,
        layout: Layout::default(),
        depth: 0,
        format_calls: 0,
        format_types: HashMap::new(),
        facts: Facts::default(),
        global_reads: Vec::new(),
        folding: fold::Folding::new(scope.mutation && scope.dialect == Dialect::Kubernetes),
    };
    let Typed { node: root, ty: result } = compiler.expr(&tree)?;
    compiler.check_result(&result)?;
    compiler.unportable_if(compiler.folding.conversion_failed);
    let Compiler { slots, layout, mut facts, mut global_reads, .. } = compiler;
    let nodes = layout.finish(root);
    facts.quotes_values |= nodes.iter().any(|node| quoting::may_quote(Nodes(&nodes), node));
    global_reads.sort_by_key(|read| read.span.start);
    let about = Arc::new(About { source: source.into(), result, facts, global_reads });
    Ok(Program { nodes: nodes.into(), slots, about })
}

impl<'s> Compiler<'s> {
    fn expr(&mut self, expr: &'s IdedExpr) -> Compiling {
        if self.depth >= MAX_DEPTH {
            return Err(
                self.error(expr, format!("the expression nests more than {MAX_DEPTH} levels deep"))
            );
        }
        self.depth += 1;
        self.unportable_if(self.depth > MAX_PORTABLE_DEPTH);
        let entered = self.folding.enter(&self.layout);
        let mut typed = match &expr.expr {
            Expr::Literal(literal) => Ok(literals::scalar(literal)),
            Expr::Ident(name) => self.identifier(expr, name),
            Expr::Select(select) => self.selection(expr, select),
            Expr::Call(call) => self.call(expr, call),
            Expr::List(list) => self.list(list),
            Expr::Map(map) => self.map(map),
            Expr::Struct(literal) => self.structure(expr, literal),
            Expr::Comprehension(_) | Expr::Unspecified => Err(self.error(expr, "syntax error")),
        }?;
        self.unportable_if(typed.ty.is_fragile_optional() && !matches!(typed.node, Node::Call(..)));
        self.folding.leave(
            entered,
            &mut self.layout,
            &mut typed.node,
            self.locals.len()..self.slots,
        );
        if typed.ty.is_too_large() {
            typed.ty = self.unportable_dyn();
        }
        if self.format_calls > 0 {
            self.format_types.insert(expr.id, typed.ty.clone());
        }
        self.depth -= 1;
        Ok(typed)
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'s IdedExpr>) -> Compiling<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// Compiles an expression whose type must be able to be `wanted`.
    fn expr_of(&mut self, expr: &'s IdedExpr, wanted: &Type) -> Compiling {
        let typed = self.expr(expr)?;
        match typed.ty.join(wanted) {
            Some(_) => Ok(typed),
            None => {
                Err(self.error(expr, format!("expected type '{wanted}' but found '{}'", typed.ty)))
            }
        }
    }

    fn check_result(&mut self, found: &Type) -> Compiling<()> {
        let (wanted, described) = match self.scope.expected {
            Expected::Any => return Ok(()),
            Expected::StringOrNull if *found == Type::Null => return Ok(()),
            Expected::Bool => (Type::Bool, "bool"),
            Expected::String => (Type::String, "string"),
            Expected::StringOrNull => (Type::String, "string or null"),
            Expected::List => (Type::list(Type::Dyn), "a list"),
            Expected::JsonPatch => (Type::list(Type::named("JSONPatch")), "a list of JSONPatch"),
            Expected::ApplyConfiguration => (Type::named("Object"), "Object"),
        };
        // Kubernetes wants the very type: it refuses dyn.
        self.unportable_if(*found != wanted);
        found.join(&wanted).map(drop).ok_or_else(|| {
            let message = format!("must evaluate to {described} but got {found}");
            CompileError::new(message, 0..self.source.trim_end().len())
        })
    }

    fn unportable_if(&mut self, condition: bool) {
        self.facts.unportable |= condition;
    }

    /// The type of something that Kubernetes' checker refuses, but that can run.
    fn unportable_dyn(&mut self) -> Type {
        self.facts.unportable = true;
        Type::Dyn
    }

    fn join(&mut self, a: &Type, b: &Type) -> Type {
        a.join(b).unwrap_or_else(|| self.unportable_dyn())
    }

    /// Notes the use of something that only Doorward's dialect has here.
    fn extension(&mut self, expr: &IdedExpr, name: &str) -> Compiling<()> {
        self.facts.unportable = true;
        if self.scope.dialect == Dialect::Doorward {
            return Ok(());
        }
        let help = "Kubernetes does not offer it here; an AdmissionPolicy does";
        Err(self.error(expr, format!("undeclared reference to '{name}'")).with_help(help))
    }

    fn error(&self, expr: &IdedExpr, message: impl Into<String>) -> CompileError {
        CompileError::new(message, self.span(expr))
    }

    /// The part of the source that best stands for `expr`: its name, or its operator.
    fn span(&self, expr: &IdedExpr) -> Range<usize> {
        let (start, last) = self.positions.offset_for(expr.id).unwrap_or_default();
        let start = self.source.floor_char_boundary(start as usize);
        let token = start..self.source.ceil_char_boundary(last as usize + 1).max(start);
        let (before, after) = self.source.split_at_checked(start).unwrap_or_default();
        let named = match &expr.expr {
            Expr::Select(select) => after.find(&select.field).map(|at| (start + at, &select.field)),
            Expr::Call(call) => {
                let name = &call.func_name;
                before.trim_end().strip_suffix(name).map(|rest| (rest.len(), name))
            }
            Expr::Struct(literal) => {
                let name = &literal.type_name;
                before.trim_end().strip_suffix(name).map(|rest| (rest.len(), name))
            }
            _ => None,
        };
        named.map_or(token, |(at, name)| at..at + name.len())
    }
}
