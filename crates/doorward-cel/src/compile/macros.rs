//! The calls that bind names or that evaluate their arguments lazily.

use cel::common::ast::{CallExpr, Expr};

use super::{Ast, Compiled, Compiler, Typed, shortcuts};
use crate::Access;
use crate::node::{Element, Loop, LoopKind, Node};
use crate::types::Type;

/// Each macro's name, and how it is written.
pub(super) const USAGE: [(&str, &str); 17] = [
    ("has", "has(a.field)"),
    ("all", "list.all(x, condition)"),
    ("exists", "list.exists(x, condition)"),
    ("exists_one", "list.exists_one(x, condition)"),
    ("existsOne", "list.existsOne(i, x, condition)"),
    ("map", "list.map(x, value)"),
    ("filter", "list.filter(x, condition)"),
    ("transformList", "list.transformList(i, x, value)"),
    ("transformMap", "map.transformMap(k, v, value)"),
    ("transformMapEntry", "map.transformMapEntry(k, v, {key: value})"),
    ("sortBy", "list.sortBy(x, key)"),
    ("follow", "string.follow(name, next)"),
    ("optMap", "optional.optMap(x, value)"),
    ("optFlatMap", "optional.optFlatMap(x, optional)"),
    ("or", "optional.or(optional)"),
    ("orValue", "optional.orValue(value)"),
    ("cel.bind", "cel.bind(name, value, expression)"),
];

/// Whether a method of this name binds names, or is otherwise no plain call.
pub(crate) fn is_macro(name: &str) -> bool {
    USAGE.iter().any(|(known, _)| known.trim_start_matches("cel.") == name)
}

/// A comprehension as it was written.
pub(crate) struct Comprehension<'s> {
    pub kind: LoopKind,
    pub names: &'s [Ast],
    pub filter: Option<&'s Ast>,
    /// None for `filter`, which yields its variable.
    pub body: Option<&'s Ast>,
}

impl<'s> Comprehension<'s> {
    pub fn recognize(name: &str, args: &'s [Ast]) -> Option<Self> {
        let (kind, names) = match (name, args.len()) {
            ("all", count @ 2..=3) => (LoopKind::All, count - 1),
            ("exists", count @ 2..=3) => (LoopKind::Exists, count - 1),
            ("exists_one" | "existsOne", count @ 2..=3) => (LoopKind::ExistsOne, count - 1),
            ("map", 2..=3) | ("filter", 2) => (LoopKind::List, 1),
            ("transformList", 3..=4) => (LoopKind::List, 2),
            ("transformMap", 3..=4) => (LoopKind::Map, 2),
            ("transformMapEntry", 3..=4) => (LoopKind::Entries, 2),
            ("sortBy", 2) => (LoopKind::SortBy, 1),
            _ => return None,
        };
        let (names, rest) = args.split_at_checked(names)?;
        let (filter, body) = match rest {
            [filter] if name == "filter" => (Some(filter), None),
            [filter, body] => (Some(filter), Some(body)),
            _ => (None, rest.first()),
        };
        Some(Self { kind, names, filter, body })
    }
}

impl<'s> Compiler<'s> {
    /// Compiles `call` if it is a macro.
    pub(super) fn expand(&mut self, expr: &Ast, call: &'s CallExpr) -> Option<Compiled> {
        let name = call.func_name.as_str();
        Some(match (call.target.as_deref(), name, call.args.as_slice()) {
            (None, "has", [argument]) => match &argument.expr {
                Expr::Select(select) => {
                    self.field(argument, &select.operand, &select.field, Access::Has)
                }
                _ => Err(self.error(expr, "invalid argument to has() macro").with_help(
                    "write `has(a.field)`, or `'key' in a` for a key that is not an identifier",
                )),
            },
            (Some(target), "bind", [name, value, body]) if self.is_root(target, "cel") => {
                self.bind(expr, name, value, body)
            }
            (Some(target), "greatest" | "least", args) if self.is_root(target, "math") => {
                self.extremum(expr, name, args)
            }
            (Some(target), "follow", [name, next]) => self.follow(expr, target, name, next),
            (Some(target), "or" | "orValue", [fallback]) => {
                self.optional_or(target, fallback, name == "orValue")
            }
            (Some(target), "optMap" | "optFlatMap", [variable, body]) => {
                self.optional_map(target, variable, body, name == "optMap")
            }
            (Some(target), _, args) => {
                let parts = Comprehension::recognize(name, args)?;
                if name == "existsOne" && args.len() == 2 {
                    self.refuse("`existsOne` takes two variables", "write `exists_one`");
                }
                self.comprehension(expr, target, &parts)
            }
            _ => return None,
        })
    }

    /// Brings a local name into scope, and returns its slot.
    fn declare(&mut self, name: &'s Ast, ty: Type) -> Compiled<usize> {
        let Expr::Ident(identifier) = &name.expr else {
            return Err(self.error(name, "argument must be a simple name"));
        };
        if identifier == "__result__" {
            return Err(self.error(name, "iteration variable overwrites accumulator variable"));
        }
        // cel-go would decide the type from the first use, and then hold every use to it.
        self.note_undecided(ty.has_free());
        // Kubernetes takes a name whose value is a type for the name of a type.
        if ty == Type::Meta {
            self.doubt("a name stands for a type", "wrap the value in `dyn()`");
        }
        self.locals.push((identifier, ty));
        self.slots = self.slots.max(self.locals.len());
        Ok(self.locals.len() - 1)
    }

    fn comprehension(&mut self, expr: &Ast, range: &'s Ast, parts: &Comprehension<'s>) -> Compiled {
        if parts.kind == LoopKind::SortBy {
            self.extension(expr, "sortBy")?;
        }
        let range = self.expr(range)?;
        let slot = self.locals.len();
        let (key, item) = self.declare_loop(expr, &range.ty, parts.names)?;
        let filter = parts.filter.map(|filter| self.expr_of(filter, &Type::Bool)).transpose()?;
        let wanted = match parts.kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => Type::Bool,
            LoopKind::Entries => Type::map(Type::Free, Type::Free),
            _ => Type::Free,
        };
        let body = match parts.body {
            Some(body) => self.expr_of(body, &wanted)?,
            None => Typed::new(Node::Local(slot), item),
        };
        self.locals.truncate(slot);
        let ty = match parts.kind {
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => Type::Bool,
            LoopKind::List => Type::list(body.ty),
            LoopKind::Map => Type::map(key, body.ty),
            LoopKind::Entries if body.ty.is_open() => Type::map(Type::Dyn, Type::Dyn),
            LoopKind::Entries => body.ty,
            LoopKind::SortBy => range.ty,
        };
        let node = shortcuts::empty_loop(parts.kind, &range.node).unwrap_or_else(|| {
            Node::Loop(Loop {
                kind: parts.kind,
                slot,
                two_variables: parts.names.len() == 2,
                filter: filter.map(|filter| self.layout.operands([filter.node])),
                operands: self.layout.operands([range.node, body.node]),
            })
        });
        Ok(Typed::new(node, ty))
    }

    /// Declares a loop's variables. Returns the type of the keys, and that of a single variable.
    fn declare_loop(
        &mut self,
        expr: &Ast,
        range: &Type,
        names: &'s [Ast],
    ) -> Compiled<(Type, Type)> {
        let (key, value) = match range {
            Type::List(element) => (Type::Int, (**element).clone()),
            Type::Map(key, value) => ((**key).clone(), (**value).clone()),
            Type::Dyn | Type::Free => (Type::Dyn, Type::Dyn),
            other => {
                let message = format!("a value of type '{other}' cannot be iterated");
                return Err(self.error(expr, message));
            }
        };
        let single = if matches!(range, Type::List(_)) { value.clone() } else { key.clone() };
        if let [first, second] = names {
            if first.expr == second.expr {
                return Err(self.error(second, "duplicate variable name"));
            }
            self.declare(first, key.clone())?;
            self.declare(second, value)?;
        } else if let [name] = names {
            self.declare(name, single.clone())?;
        }
        Ok((key, single))
    }

    fn bind(&mut self, expr: &Ast, name: &'s Ast, value: &'s Ast, body: &'s Ast) -> Compiled {
        self.extension(expr, "cel.bind")?;
        let value = self.expr(value)?;
        let slot = self.declare(name, value.ty)?;
        let body = self.expr(body)?;
        self.locals.truncate(slot);
        let operands = self.layout.operands([value.node, body.node]);
        Ok(Typed::new(Node::Bind { slot, operands }, body.ty))
    }

    fn follow(&mut self, expr: &Ast, first: &'s Ast, name: &'s Ast, next: &'s Ast) -> Compiled {
        self.extension(expr, "follow")?;
        let first = self.expr_of(first, &Type::String)?;
        let slot = self.declare(name, Type::String)?;
        let next = self.expr(next)?;
        self.locals.truncate(slot);
        let operands = self.layout.operands([first.node, next.node]);
        Ok(Typed::new(Node::Follow { slot, operands }, Type::list(Type::String)))
    }

    /// `math.greatest` and `math.least` take a list, or any number of arguments.
    fn extremum(&mut self, expr: &Ast, name: &str, args: &'s [Ast]) -> Compiled {
        let mut args = self.exprs(args)?;
        if args.len() > 1 {
            let elements = args.into_iter().map(|arg| Element { value: arg.node, optional: false });
            args = vec![Typed::new(Node::List(elements.collect()), Type::list(Type::Dyn))];
        }
        self.function(expr, &format!("math.{name}"), false, args)
    }

    /// Compiles an optional, and gives the type of its content.
    fn optional(&mut self, expr: &'s Ast) -> Compiled<(Node, Type)> {
        let Typed { node, ty } = self.expr_of(expr, &Type::optional(Type::Free))?;
        Ok((node, if let Type::Optional(content) = ty { (*content).clone() } else { Type::Free }))
    }

    fn optional_or(&mut self, target: &'s Ast, fallback: &'s Ast, unwrap: bool) -> Compiled {
        let (target, content) = self.optional(target)?;
        let (fallback, other) = if unwrap {
            self.expr(fallback).map(|fallback| (fallback.node, fallback.ty))?
        } else {
            self.optional(fallback)?
        };
        let content = self.join(&content, &other);
        let ty = if unwrap { content } else { Type::optional(content) };
        let operands = self.layout.operands([target, fallback]);
        Ok(Typed::new(Node::OptionalOr { operands, unwrap }, ty))
    }

    fn optional_map(
        &mut self,
        target: &'s Ast,
        name: &'s Ast,
        body: &'s Ast,
        wrap: bool,
    ) -> Compiled {
        let (target, content) = self.optional(target)?;
        let slot = self.declare(name, content)?;
        let wanted = if wrap { Type::Free } else { Type::optional(Type::Free) };
        let body = self.expr_of(body, &wanted)?;
        self.locals.truncate(slot);
        let ty = if wrap { Type::optional(body.ty) } else { body.ty };
        let operands = self.layout.operands([target, body.node]);
        Ok(Typed::new(Node::OptionalMap { slot, operands, wrap }, ty))
    }
}
