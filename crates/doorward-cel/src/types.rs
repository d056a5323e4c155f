//! Static types. They follow cel-go's checker, to tell what kube-apiserver would accept.

use std::fmt;
use std::sync::Arc;

/// A static type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the other names are those of CEL's types")]
pub enum Type {
    Dyn,
    /// Not yet decided, like the elements of `[]`.
    Free,
    /// `A` or `B` in a signature.
    Parameter(usize),
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    /// The type of types.
    Meta,
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Optional(Arc<Type>),
    /// A library's type, a record such as the request, or the type of a struct literal.
    Named(Arc<str>),
}

/// Types that nest deeper are dyn, so that chains of variables cannot grow them without bound.
const MAX_SIZE: usize = 32;

impl Type {
    pub(crate) fn list(element: Self) -> Self {
        Self::List(Arc::new(element))
    }

    pub(crate) fn map(key: Self, value: Self) -> Self {
        Self::Map(Arc::new(key), Arc::new(value))
    }

    pub(crate) fn optional(value: Self) -> Self {
        Self::Optional(Arc::new(value))
    }

    pub(crate) fn named(name: &str) -> Self {
        Self::Named(name.into())
    }

    /// Reads a type as signatures write it, such as `map<string,list<A>>`.
    pub(crate) fn parse(text: &str) -> Self {
        match text.strip_suffix('>').and_then(|text| text.split_once('<')) {
            Some(("list", element)) => Self::list(Self::parse(element)),
            Some(("optional", value)) => Self::optional(Self::parse(value)),
            Some((_, pair)) => {
                let (key, value) = pair.split_once(',').unwrap_or_default();
                Self::map(Self::parse(key), Self::parse(value))
            }
            None => match text {
                "dyn" => Self::Dyn,
                "A" => Self::Parameter(0),
                "B" => Self::Parameter(1),
                "bool" => Self::Bool,
                "int" => Self::Int,
                "uint" => Self::Uint,
                "double" => Self::Double,
                "string" => Self::String,
                "bytes" => Self::Bytes,
                "duration" => Self::Duration,
                "timestamp" => Self::Timestamp,
                "type" => Self::Meta,
                name => Self::named(name),
            },
        }
    }

    /// The content of an optional, or else this type; and whether it was an optional.
    pub(crate) fn strip_optional(&self) -> (&Self, bool) {
        if let Self::Optional(content) = self { (content, true) } else { (self, false) }
    }

    /// Whether a value of this type could be anything.
    pub(crate) fn is_open(&self) -> bool {
        matches!(self, Self::Dyn | Self::Free)
    }

    fn children(&self) -> impl Iterator<Item = &Self> {
        let (first, second) = match self {
            Self::List(inner) | Self::Optional(inner) => (Some(&**inner), None),
            Self::Map(key, value) => (Some(&**key), Some(&**value)),
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }

    fn size(&self) -> usize {
        1 + self.children().map(Self::size).sum::<usize>()
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.size() > MAX_SIZE
    }

    pub(crate) fn has_free(&self) -> bool {
        *self == Self::Free || self.children().any(Self::has_free)
    }

    /// This type with every part that `replace` has an answer for replaced.
    pub(crate) fn rewrite(&self, replace: &impl Fn(&Self) -> Option<Self>) -> Self {
        replace(self).unwrap_or_else(|| match self {
            Self::List(element) => Self::list(element.rewrite(replace)),
            Self::Optional(value) => Self::optional(value.rewrite(replace)),
            Self::Map(key, value) => Self::map(key.rewrite(replace), value.rewrite(replace)),
            other => other.clone(),
        })
    }

    /// The type that Kubernetes declares a variable with this value to have.
    pub(crate) fn as_variable(&self) -> Self {
        self.rewrite(&|part| {
            matches!(part, Self::Free | Self::Meta | Self::Optional(_) | Self::Named(_))
                .then_some(Self::Dyn)
        })
    }

    /// The common type of the two, if the checker allows one.
    pub(crate) fn join(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Free, known) | (known, Self::Free) => known.clone(),
            (Self::Dyn, _) | (_, Self::Dyn) => Self::Dyn,
            (Self::List(a), Self::List(b)) => Self::list(a.join(b)?),
            (Self::Optional(a), Self::Optional(b)) => Self::optional(a.join(b)?),
            (Self::Map(a, x), Self::Map(b, y)) => Self::map(a.join(b)?, x.join(y)?),
            (a, b) if a == b => a.clone(),
            _ => return None,
        })
    }

    /// Whether two types that join are the same once their undecided parts are decided.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Free, known) | (known, Self::Free) => *known != Self::Dyn,
            (Self::Dyn, _) | (_, Self::Dyn) => self == other,
            _ => self.children().zip(other.children()).all(|(a, b)| a.is_same(b)),
        }
    }

    /// Whether kube-apiserver corrupts such an optional when it passes through a name, a selection
    /// or a conditional. It unwraps the content to a Go value, and cannot wrap that again.
    pub(crate) fn is_lossy_optional(&self) -> bool {
        let Self::Optional(content) = self else { return false };
        match &**content {
            Self::Named(name) => Self::fields(name).is_none(),
            other => matches!(other, Self::Meta | Self::Optional(_)),
        }
    }

    /// Whether this type may be compared with null.
    pub(crate) fn is_nullable(&self) -> bool {
        matches!(self, Self::Named(_) | Self::Optional(_) | Self::Duration | Self::Timestamp)
    }

    /// The type of a record's field: `None` if there is no such field.
    pub(crate) fn field(record: &str, name: &str) -> Option<Self> {
        let field = Self::fields(record)?.iter().find(|(field, _)| *field == name);
        field.map(|(_, written)| Self::parse(written))
    }

    /// The fields that Kubernetes declares for a record.
    pub(crate) fn fields(record: &str) -> Option<&'static [(&'static str, &'static str)]> {
        RECORDS.iter().find(|(name, _)| *name == record).map(|(_, fields)| *fields)
    }
}

const RECORDS: &[(&str, &[(&str, &str)])] = &[
    (
        "AdmissionRequest",
        &[
            ("kind", "GroupVersionKind"),
            ("resource", "GroupVersionResource"),
            ("subResource", "string"),
            ("requestKind", "GroupVersionKind"),
            ("requestResource", "GroupVersionResource"),
            ("requestSubResource", "string"),
            ("name", "string"),
            ("namespace", "string"),
            ("operation", "string"),
            ("userInfo", "UserInfo"),
            ("dryRun", "bool"),
            ("options", "dyn"),
        ],
    ),
    ("GroupVersionKind", &[("group", "string"), ("version", "string"), ("kind", "string")]),
    ("GroupVersionResource", &[("group", "string"), ("version", "string"), ("resource", "string")]),
    (
        "UserInfo",
        &[
            ("username", "string"),
            ("uid", "string"),
            ("groups", "list<string>"),
            ("extra", "map<string,list<string>>"),
        ],
    ),
    (
        "Namespace",
        &[
            ("metadata", "NamespaceMetadata"),
            ("spec", "NamespaceSpec"),
            ("status", "NamespaceStatus"),
        ],
    ),
    // Kubernetes also declares timestamps here, but their values are strings: those are left out.
    (
        "NamespaceMetadata",
        &[
            ("name", "string"),
            ("generateName", "string"),
            ("namespace", "string"),
            ("labels", "map<string,string>"),
            ("annotations", "map<string,string>"),
            ("deletionGracePeriodSeconds", "int"),
            ("generation", "int"),
            ("resourceVersion", "string"),
            ("finalizers", "list<string>"),
        ],
    ),
    ("NamespaceSpec", &[("finalizers", "list<string>")]),
    ("NamespaceStatus", &[("conditions", "list<NamespaceCondition>"), ("phase", "string")]),
    (
        "NamespaceCondition",
        &[("status", "string"), ("type", "string"), ("message", "string"), ("reason", "string")],
    ),
    ("JSONPatch", &[("op", "string"), ("from", "string"), ("path", "string"), ("value", "dyn")]),
];

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::List(element) => return write!(f, "list({element})"),
            Self::Map(key, value) => return write!(f, "map({key}, {value})"),
            Self::Optional(value) => return write!(f, "optional_type({value})"),
            Self::Named(name) => name,
            Self::Dyn | Self::Free | Self::Parameter(_) => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Meta => "type",
        })
    }
}

/// One overload's types, read from text such as `string.split(string, int) -> list<string>`.
pub(crate) struct Signature {
    pub name: &'static str,
    pub is_method: bool,
    /// The receiver, if there is one, comes first.
    parameters: Vec<Type>,
    result: Type,
}

/// How well arguments suit a signature.
pub(crate) enum Fit {
    /// The checker accepts them, and this is the result's type.
    Exact(Type),
    /// The checker accepts a null among them, which fails when it runs.
    Null(Type),
    /// The checker wants two arguments to share a type, but the call can run all the same.
    Loose(Type),
    Never,
}

impl Signature {
    /// A function in a namespace is written `sets::contains(…)`, to tell it from a method.
    pub fn parse(text: &'static str) -> Self {
        let (call, result) = text.split_once(") -> ").unwrap_or_default();
        let (callee, args) = call.split_once('(').unwrap_or_default();
        let (receiver, name) = callee.split_once('.').map_or((None, callee), |(r, n)| (Some(r), n));
        let args = args.split(", ").filter(|arg| !arg.is_empty());
        Self {
            name: if name.contains("::") { name.replace("::", ".").leak() } else { name },
            is_method: receiver.is_some(),
            parameters: receiver.into_iter().chain(args).map(Type::parse).collect(),
            result: Type::parse(result),
        }
    }

    pub fn arity(&self) -> usize {
        self.parameters.len()
    }

    pub fn fit(&self, args: &[Type]) -> Fit {
        let mut binder = Binder { bound: [Type::Free, Type::Free], loose: false, has_null: false };
        let mut pairs = self.parameters.iter().zip(args);
        if args.len() != self.arity() || !pairs.all(|(wanted, given)| binder.accept(wanted, given))
        {
            return Fit::Never;
        }
        let result = self.result.rewrite(&|part| match part {
            Type::Parameter(index) => binder.bound.get(*index).cloned(),
            _ => None,
        });
        match binder {
            Binder { loose: true, .. } => Fit::Loose(result),
            Binder { has_null: true, .. } => Fit::Null(result),
            _ => Fit::Exact(result),
        }
    }
}

/// Decides a signature's `A` and `B` from the arguments.
struct Binder {
    bound: [Type; 2],
    loose: bool,
    has_null: bool,
}

impl Binder {
    fn accept(&mut self, wanted: &Type, given: &Type) -> bool {
        match (wanted, given) {
            (Type::Parameter(index), _) => {
                if let Some(bound) = self.bound.get_mut(*index) {
                    let joined = bound.join(given);
                    self.loose |= joined.is_none();
                    *bound = joined.unwrap_or(Type::Dyn);
                }
                true
            }
            (Type::Dyn, _) | (_, Type::Dyn | Type::Free) => true,
            (_, Type::Null) if wanted.is_nullable() => {
                self.has_null = true;
                true
            }
            (Type::List(a), Type::List(b)) | (Type::Optional(a), Type::Optional(b)) => {
                self.accept(a, b)
            }
            (Type::Map(a, x), Type::Map(b, y)) => self.accept(a, b) && self.accept(x, y),
            _ => wanted == given,
        }
    }
}
