//! An expression as it was written, with its macros recognized. Tools read this; the evaluator does not.

mod display;
mod expand;
mod lower;

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use self::expand::expand;
pub(crate) use self::lower::lower;
use crate::compile::parse::parse;
use crate::node::{LoopKind, Operator};
use crate::{Program, with_compiler_stack};

/// One subexpression. It displays as CEL, on one line.
#[derive(Clone, Debug)]
pub struct Syntax {
    /// The bytes of the source that best stand for it: its name, or its operator.
    pub span: Range<usize>,
    /// What it is.
    pub form: Form,
}

/// The forms of a [`Syntax`].
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names are those of CEL's grammar")]
pub enum Form {
    Literal(Literal),
    /// A global, a local name or a type.
    Name(String),
    /// `variables.NAME`.
    Variable(String),
    Field {
        operand: Box<Syntax>,
        name: String,
        access: Access,
    },
    Index {
        container: Box<Syntax>,
        key: Box<Syntax>,
        is_optional: bool,
    },
    Not(Box<Syntax>),
    /// A chain of `||` (decided by true) or of `&&` (decided by false).
    Logic {
        terms: Vec<Syntax>,
        decided_by: bool,
    },
    Conditional(Box<[Syntax; 3]>),
    Binary(Operator, Box<[Syntax; 2]>),
    /// A method's receiver is its first argument. A function in a namespace has its full name.
    Call {
        name: String,
        is_method: bool,
        args: Vec<Syntax>,
    },
    /// `lookups.NAME.METHOD(…)`.
    Lookup {
        name: String,
        method: String,
        args: Vec<Syntax>,
    },
    Macro(Box<Macro>),
    List(Vec<Entry>),
    /// A map literal, or a struct literal if it has a type name.
    Map {
        type_name: Option<String>,
        entries: Vec<(Syntax, Entry)>,
    },
}

/// A scalar literal.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the names are those of CEL's types")]
pub enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(String),
    Bytes(Vec<u8>),
}

/// The three ways to name a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// `a.b`
    Plain,
    /// `a.?b`
    Optional,
    /// `has(a.b)`
    Has,
}

/// A member of a literal.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The value.
    pub value: Syntax,
    /// Whether it has a `?` before it.
    pub is_optional: bool,
}

/// A call that binds names.
#[derive(Clone, Debug)]
pub struct Macro {
    /// As it was written, such as `all`.
    pub name: String,
    /// What it does.
    pub kind: MacroKind,
    /// What the names are bound from.
    pub subject: Syntax,
    /// One name, or a key and a value.
    pub names: Vec<String>,
    /// Which entries a loop keeps.
    pub filter: Option<Syntax>,
    /// `None` for `filter`.
    pub body: Option<Syntax>,
}

/// What a [`Macro`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MacroKind {
    /// It goes through a list or a map.
    Loop(LoopKind),
    /// `cel.bind`
    Bind,
    /// `follow`
    Follow,
    /// `optMap`
    OptionalMap,
    /// `optFlatMap`
    OptionalFlatMap,
}

thread_local! {
    static KEEPS_SYNTAX: Cell<bool> = const { Cell::new(false) };
}

/// The programs that `work` compiles on this thread keep their syntax. That takes more memory than the
/// rest of a program, and saves [`Program::syntax`] nearly all of its time.
pub fn keeping_syntax<T>(work: impl FnOnce() -> T) -> T {
    let before = KEEPS_SYNTAX.replace(true);
    let result = work();
    KEEPS_SYNTAX.set(before);
    result
}

pub(crate) fn is_kept() -> bool {
    KEEPS_SYNTAX.get()
}

impl Program {
    /// Calls of imported functions are expanded in it.
    ///
    /// It parses the source again, unless its syntax was kept. `None` if no thread could be started for that.
    pub fn syntax(&self) -> Option<Arc<Syntax>> {
        let source = self.source();
        let parse = || {
            let (tree, positions) = parse(source).ok()?;
            Some(Arc::new(lower(&tree, source, &positions, &[])))
        };
        self.info.syntax.clone().or_else(|| with_compiler_stack(parse).ok()?)
    }
}

impl Syntax {
    /// Its operands, in the order of the source.
    pub fn children(&self) -> Vec<&Self> {
        match &self.form {
            Form::Literal(_) | Form::Name(_) | Form::Variable(_) => Vec::new(),
            Form::Field { operand, .. } | Form::Not(operand) => vec![operand],
            Form::Index { container, key, .. } => vec![container, key],
            Form::Logic { terms: args, .. }
            | Form::Call { args, .. }
            | Form::Lookup { args, .. } => args.iter().collect(),
            Form::Conditional(operands) => operands.iter().collect(),
            Form::Binary(_, operands) => operands.iter().collect(),
            Form::Macro(it) => {
                [&it.subject].into_iter().chain(&it.filter).chain(&it.body).collect()
            }
            Form::List(entries) => entries.iter().map(|entry| &entry.value).collect(),
            Form::Map { entries, .. } => {
                entries.iter().flat_map(|(key, entry)| [key, &entry.value]).collect()
            }
        }
    }

    fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.form {
            Form::Literal(_) | Form::Name(_) | Form::Variable(_) => Vec::new(),
            Form::Field { operand, .. } | Form::Not(operand) => vec![operand],
            Form::Index { container, key, .. } => vec![container, key],
            Form::Logic { terms: args, .. }
            | Form::Call { args, .. }
            | Form::Lookup { args, .. } => args.iter_mut().collect(),
            Form::Conditional(operands) => operands.iter_mut().collect(),
            Form::Binary(_, operands) => operands.iter_mut().collect(),
            Form::Macro(it) => {
                [&mut it.subject].into_iter().chain(&mut it.filter).chain(&mut it.body).collect()
            }
            Form::List(entries) => entries.iter_mut().map(|entry| &mut entry.value).collect(),
            Form::Map { entries, .. } => {
                entries.iter_mut().flat_map(|(key, entry)| [key, &mut entry.value]).collect()
            }
        }
    }

    /// Itself, and every subexpression.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|part| pending.extend(part.children())))
    }

    /// The text, if this is a string literal.
    pub fn as_str(&self) -> Option<&str> {
        if let Form::Literal(Literal::String(text)) = &self.form { Some(text) } else { None }
    }
}
