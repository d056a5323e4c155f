//! From a syntax tree to a [`Node`]: one pass that resolves names, checks types and folds constants.

mod calls;
mod fold;
mod imports;
mod literals;
mod lookups;
mod macros;
mod names;
mod operators;
pub(crate) mod parse;
mod quoting;
mod refusal;
mod shortcuts;
mod specialize;
mod threads;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use cel::common::ast::{Expr, IdedExpr as Ast, SourceInfo};
pub(crate) use macros::{Comprehension, is_macro};
pub(crate) use names::{TYPE_NAMES, is_reserved_name};
pub(crate) use operators::BINARY;
pub use refusal::Refusal;
pub use threads::{map_with_compiler_stack, with_compiler_stack};

use crate::inline::GlobalRead;
use crate::layout::{Layout, Nodes};
use crate::node::{Constant, Node};
use crate::program::{Expansion, Info, Usage};
use crate::syntax;
use crate::types::Type;
use crate::{CompileError, Dialect, Expected, Function, Program, Scope};

/// The deepest tree that the evaluator is handed. The parser's own limit leaves some nodes out.
const MAX_DEPTH: usize = 300;

/// The parser counts depth a little differently from Kubernetes', so stay well below its limit.
const MAX_PORTABLE_DEPTH: usize = 100;

type Compiled<T = Typed> = Result<T, CompileError>;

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
    usage: Usage,
    global_reads: Vec<GlobalRead>,
    /// The imported functions that are called.
    calls: Vec<Arc<Function>>,
    folding: fold::Folding,
    refusals: refusal::Refusals,
}

impl Program {
    /// Compiles `source`. Wrap many calls in [`with_compiler_stack`] to save starting a thread for each.
    pub fn compile(source: &str, scope: &Scope<'_>) -> Result<Self, CompileError> {
        Self::compile_within(source, scope, &[])
    }

    /// Compiles a part of an expression, within which these local names are bound.
    pub(crate) fn compile_within(
        source: &str,
        scope: &Scope<'_>,
        locals: &[String],
    ) -> Compiled<Self> {
        with_compiler_stack(|| compile(source, scope, locals)).unwrap_or_else(|error| {
            Err(CompileError::new(format!("cannot start the compiler's thread: {error}"), 0..0))
        })
    }
}

/// A source that calls imported functions is compiled twice: as it is written, so that its errors have
/// their places, and then with the calls expanded.
fn compile(source: &str, scope: &Scope<'_>, locals: &[String]) -> Compiled<Program> {
    let (tree, positions) = parse::parse(source)?;
    let (mut program, calls) = compile_tree(source, (&tree, &positions), scope, locals)?;
    let mut syntax = (syntax::is_kept() || !calls.is_empty())
        .then(|| syntax::lower(&tree, source, &positions, locals));
    let mut expansion = None;
    if let Some(syntax) = syntax.as_mut().filter(|_| !calls.is_empty()) {
        syntax::expand(syntax, source, scope.imports, locals)?;
        let (expanded, scope) = (syntax.to_string(), Scope { imports: &[], ..*scope });
        let compiled = parse::parse(&expanded).and_then(|(tree, positions)| {
            compile_tree(&expanded, (&tree, &positions), &scope, locals)
        });
        (program, _) = compiled.map_err(|error| CompileError {
            message: format!("{}, within a function that this calls", error.message),
            span: 0..source.trim_end().len(),
            ..error
        })?;
        expansion = Some(Box::new(Expansion { source: expanded.into(), calls }));
    }
    let Parts { nodes, slots, info } = program;
    let info = Info { source: source.into(), expansion, syntax: syntax.map(Arc::new), ..info };
    Ok(Program { nodes: nodes.into(), slots, info: Arc::new(info), identity: Default::default() })
}

/// A [`Program`] that lacks its source and its syntax.
struct Parts {
    nodes: Vec<Node>,
    slots: usize,
    info: Info,
}

/// Also returns the imported functions that are called, whose results it takes to be of any type.
fn compile_tree(
    source: &str,
    (tree, positions): (&Ast, &SourceInfo),
    scope: &Scope<'_>,
    locals: &[String],
) -> Compiled<(Parts, Vec<Arc<Function>>)> {
    let mut compiler = Compiler {
        source,
        positions,
        scope,
        locals: locals.iter().map(|name| (name.as_str(), Type::Dyn)).collect(),
        slots: locals.len(),
        layout: Layout::default(),
        depth: 0,
        format_calls: 0,
        format_types: HashMap::new(),
        usage: Usage::default(),
        global_reads: Vec::new(),
        calls: Vec::new(),
        folding: fold::Folding::new(scope.mutation && scope.dialect == Dialect::Kubernetes),
        refusals: Default::default(),
    };
    let Typed { node: root, ty: result } = compiler.expr(tree)?;
    compiler.check_result(&result)?;
    let Compiler { slots, layout, mut usage, mut global_reads, calls, folding, refusals, .. } =
        compiler;
    usage.fixes_an_order |= folding.has_fixed_an_order;
    let nodes = layout.finish(root);
    usage.quotes_values |= nodes.iter().any(|node| quoting::may_quote(Nodes(&nodes), node));
    global_reads.sort_by_key(|read| read.span.start);
    let refusal = refusals.finish();
    let (source, expansion, syntax) = Default::default();
    let info = Info { source, expansion, result, usage, global_reads, refusal, syntax };
    Ok((Parts { nodes, slots, info }, calls))
}

impl<'s> Compiler<'s> {
    fn expr(&mut self, expr: &'s Ast) -> Compiled {
        if self.depth >= MAX_DEPTH {
            let message = format!("the expression nests more than {MAX_DEPTH} levels deep");
            return Err(self.error(expr, message));
        }
        self.depth += 1;
        if self.depth > MAX_PORTABLE_DEPTH {
            self.doubt("the expression nests very deeply", "move a part of it into a variable");
        }
        let start = self.folding.enter(&self.layout);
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
        self.unportable_if(typed.ty.is_lossy_optional() && !matches!(typed.node, Node::Call(..)));
        let own_locals = self.locals.len()..self.slots;
        self.folding.leave(start, &mut self.layout, &mut typed.node, own_locals);
        match self.folding.failed_conversion.take() {
            Some(true) if calls::has_only_literals(expr) => {
                self.refuse("this literal does not convert", "write one that does");
            }
            Some(true) => self.doubt("this constant does not convert", "write one that does"),
            failed => self.unportable_if(failed.is_some()),
        }
        if typed.ty.is_too_large() {
            self.doubt("this type nests very deeply", "wrap the value in `dyn()`");
            typed.ty = Type::Dyn;
        }
        let (source, positions) = (self.source, self.positions);
        self.refusals.place(self.depth, || parse::span(source, positions, expr));
        if self.format_calls > 0 {
            self.format_types.insert(expr.id, typed.ty.clone());
        }
        self.depth -= 1;
        Ok(typed)
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'s Ast>) -> Compiled<Vec<Typed>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// Compiles an expression whose type must be able to be `wanted`.
    fn expr_of(&mut self, expr: &'s Ast, wanted: &Type) -> Compiled {
        let typed = self.expr(expr)?;
        if typed.ty.join(wanted).is_some() {
            return Ok(typed);
        }
        Err(self.error(expr, format!("expected type '{wanted}' but found '{}'", typed.ty)))
    }

    fn check_result(&mut self, found: &Type) -> Compiled<()> {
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
        if *found == wanted {
            return Ok(());
        }
        let message = format!("must evaluate to {described} but got {found}");
        if found.join(&wanted).is_none() {
            return Err(CompileError::new(message, 0..self.source.trim_end().len()));
        }
        // Kubernetes wants the exact type: it refuses dyn.
        let help = match wanted {
            Type::Bool => "add `== true`",
            Type::String => "wrap it in `string()`",
            _ => "give every branch and every item this type",
        };
        self.refuse(message, help);
        Ok(())
    }

    fn unportable_if(&mut self, condition: bool) {
        self.usage.unportable |= condition;
    }

    fn join(&mut self, a: &Type, b: &Type) -> Type {
        let message = || format!("the types '{a}' and '{b}' do not go together");
        a.join(b).unwrap_or_else(|| self.refuse(message(), refusal::WRAP_IN_DYN))
    }

    /// Notes the use of something that only Doorward's dialect has here.
    fn extension(&mut self, expr: &Ast, name: &str) -> Compiled<()> {
        self.usage.unportable = true;
        if self.scope.dialect == Dialect::Doorward {
            return Ok(());
        }
        let help = "Kubernetes does not offer it here; an AdmissionPolicy does";
        Err(self.undeclared(expr, name).with_help(help))
    }

    fn undeclared(&self, expr: &Ast, name: &str) -> CompileError {
        self.error(expr, format!("undeclared reference to '{name}'"))
    }

    fn error(&self, expr: &Ast, message: impl Into<String>) -> CompileError {
        CompileError::new(message, self.span(expr))
    }

    fn span(&self, expr: &Ast) -> Range<usize> {
        parse::span(self.source, self.positions, expr)
    }
}
