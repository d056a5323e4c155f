//! Calls of `Snapshot` lookups, and steps into what they find, as reads of [tables](super::tables).

use super::tables::Table;
use super::terms::Term;
use super::{ANY_KEY, Code, KnownField, Snapshot, Translator, ValueType};
use crate::node::{Constant, LookupMethod, Node};
use crate::string_literal;

/// Which part of a lookup's objects a term is.
#[derive(Clone)]
pub(super) struct Stored {
    lookup: usize,
    path: Vec<String>,
    form: Form,
    /// Whether the lookup keeps all of it.
    is_whole: bool,
}

/// What the term's code gives.
#[derive(Clone)]
enum Form {
    /// An object's row.
    Row,
    /// A list of rows.
    Rows,
    /// The value at the path, which the object in this row has by its keys alone.
    Field(Code),
    /// Some value at the path.
    Value,
}

impl Stored {
    /// The same part, or an empty constant in its place.
    pub(super) fn or_empty(&self) -> Option<Self> {
        let form = match self.form {
            Form::Row => return None,
            Form::Rows => Form::Rows,
            Form::Field(_) | Form::Value => Form::Value,
        };
        Some(Self { form, ..self.clone() })
    }

    /// A computed list of such parts.
    pub(super) fn list(&self) -> Option<Self> {
        let (form, path) = match (&self.form, self.path.split_last()) {
            (Form::Row, _) => (Form::Rows, Vec::new()),
            (Form::Value, Some((last, list))) if last == ANY_KEY => (Form::Value, list.to_vec()),
            _ => return None,
        };
        Some(Self { form, path, ..self.clone() })
    }
}

impl Term {
    /// Whether its code is not all of its value: it gives rows, or lacks fields that are an error to read.
    /// It may only be stepped into, or as a list be counted and gone through.
    pub(super) fn is_partial(&self) -> bool {
        self.stored.as_ref().is_some_and(|it| !it.is_whole)
    }

    /// The types as which a loop may go through it.
    pub(super) fn collection_types(&self) -> &'static [ValueType] {
        if self.is_partial() { &[ValueType::List] } else { &[ValueType::List, ValueType::Map] }
    }
}

impl<'p> Translator<'p> {
    fn snapshot(&self, lookup: usize) -> Option<&'p Snapshot> {
        self.tables?.snapshots.get(lookup)
    }

    pub(super) fn lookup(
        &mut self,
        lookup: usize,
        method: LookupMethod,
        args: &[Node],
    ) -> Option<Term> {
        let (snapshot, tables) = (self.snapshot(lookup)?, self.tables?);
        let stored = |form| Some(Stored { lookup, path: Vec::new(), form, is_whole: false });
        let under = |table, key: &Code| {
            Code::fill("($0 in $1 ? $1[$0] : [])", &[key, &tables.name(lookup, table)])
        };
        let (rows, count) = match (method, args) {
            (LookupMethod::Get, _) => {
                let (key, table) = (self.key(snapshot, args)?, tables.name(lookup, Table::ByName));
                let [presence, row] =
                    ["($0 in $1)", "$1[$0]"].map(|it| Code::fill(it, &[&key, &table]));
                return Some(Term {
                    presence: Some(presence),
                    stored: stored(Form::Row),
                    ..Term::of(row, ValueType::Map)
                });
            }
            (LookupMethod::By { index }, [key]) => {
                let count = snapshot.indexes.get(index)?.values().map(Vec::len).max();
                (under(Table::ByIndex(index), &self.string_of(key)?.code), count.unwrap_or(0))
            }
            (LookupMethod::List, []) => (tables.name(lookup, Table::Rows), snapshot.objects.len()),
            (LookupMethod::List, [namespace, labels @ ..]) => {
                let (namespace, all) =
                    (self.namespace(snapshot, namespace)?, tables.name(lookup, Table::Rows));
                let mut rows = match snapshot.is_namespaced {
                    Some(false) => all,
                    _ => Code::fill(
                        r#"($0 == "" ? $1 : $2)"#,
                        &[&namespace, &all, &under(Table::ByNamespace, &namespace)],
                    ),
                };
                if let [labels] = labels {
                    let has_labels = self.has_labels(lookup, labels)?;
                    let cost =
                        (has_labels.cost() + 20).saturating_mul(snapshot.objects.len() as u64);
                    rows = Code::fill("$0.filter(row, $1)", &[&rows, &has_labels]).costing(cost);
                }
                (rows, snapshot.objects.len())
            }
            _ => return None,
        };
        let known = KnownField {
            ty: Some(ValueType::List),
            max_size: Some(count.max(1) as u64),
            ..KnownField::default()
        };
        Some(Term {
            stored: stored(Form::Rows),
            ..Term::new(Code::fill("dyn($0)", &[&rows]), known)
        })
    }

    /// The key of `get` in [`Table::ByName`].
    fn key(&mut self, snapshot: &Snapshot, args: &[Node]) -> Option<Code> {
        match (args, snapshot.is_namespaced) {
            ([name], None | Some(false)) if snapshot.namespaces.is_empty() => {
                Some(self.text(name)?.0)
            }
            ([namespace, name], Some(false)) => {
                self.namespace(snapshot, namespace)?;
                Some(self.text(name)?.0)
            }
            ([namespace, name], _) => {
                let (namespace, (name, length)) =
                    (self.namespace(snapshot, namespace)?, self.text(name)?);
                self.guard(Code::fill(r#"!($0 == "")"#, &[&namespace]));
                Some(
                    Code::fill(r#"($0 + "/" + $1)"#, &[&namespace, &name])
                        .costing(length / 10 + 20),
                )
            }
            _ => None,
        }
    }

    /// The namespace of a call. One that could be no namespace's name is left to the handler.
    fn namespace(&mut self, snapshot: &Snapshot, node: &Node) -> Option<Code> {
        let namespace = self.argument(node, &[ValueType::String])?.code;
        let is_allowed = match &snapshot.namespaces[..] {
            [] => r#"(size($0) <= 63 && $0.matches("^[a-z0-9-]*\\z"))"#.to_owned(),
            _ if snapshot.is_namespaced == Some(false) => return None,
            names => format!(
                r#"($0 in ["", {}])"#,
                Vec::from_iter(names.iter().map(|it| string_literal(it))).join(", ")
            ),
        };
        self.guard(Code::fill(&is_allowed, &[&namespace]).costing(40));
        Some(namespace)
    }

    /// Whether the object in `row` has the labels of a map literal.
    fn has_labels(&mut self, lookup: usize, labels: &Node) -> Option<Code> {
        let wanted: Vec<(String, Code)> = match labels {
            Node::Constant(_, constant) => {
                let entry = |(key, it): (crate::Value<'_>, crate::Value<'_>)| {
                    Some((key.as_str()?.to_owned(), Code::new(string_literal(it.as_str()?))))
                };
                constant.value().as_map()?.iter().map(entry).collect::<Option<_>>()?
            }
            Node::Map(literal) => {
                let entry = |(key, it): &(Node, crate::node::Element)| match key {
                    Node::Constant(_, Constant::String(key)) if !it.optional => Some((
                        key.to_string(),
                        self.argument(&it.value, &[ValueType::String])?.code,
                    )),
                    _ => None,
                };
                literal.entries.iter().map(entry).collect::<Option<_>>()?
            }
            _ => return None,
        };
        let has = |(key, value): (String, Code)| {
            let path =
                (key != ANY_KEY).then(|| vec!["metadata".to_owned(), "labels".to_owned(), key])?;
            let table = self.tables?.name(lookup, Table::Values(path));
            Some(Code::fill("(row in $0 && dyn($0[row]) == $1)", &[&table, &value]).costing(7))
        };
        Some(Code::all(wanted.into_iter().map(has).collect::<Option<Vec<_>>>()?))
    }

    /// What is known of a member or an item of a part of a snapshot, unless it is an error to read that.
    pub(super) fn stored_child(&self, parent: &Stored, name: &str) -> Option<Term> {
        if matches!(parent.form, Form::Rows) {
            let stored = Some(Stored { form: Form::Row, ..parent.clone() });
            return Some(Term { stored, ..Term::of(Code::new(""), ValueType::Map) });
        }
        let (snapshot, path) =
            (self.snapshot(parent.lookup)?, [&parent.path[..], &[name.to_owned()]].concat());
        let (known, is_whole) = (snapshot.known(&path), snapshot.is_whole(&path)?);
        let stored = Some(Stored { lookup: parent.lookup, path, form: Form::Value, is_whole });
        Some(Term { stored, ..Term::new(Code::new(""), known) })
    }

    /// If `child` is a field that has a table, the code that tests for it and the code that reads it.
    pub(super) fn column(&self, parent: &Term, child: &mut Term, name: &str) -> Option<[Code; 2]> {
        let row = match &parent.stored.as_ref().filter(|_| name != ANY_KEY)?.form {
            Form::Row => &parent.code,
            Form::Field(row) => row,
            Form::Rows | Form::Value => return None,
        };
        let Stored { lookup, path, form, is_whole } = child.stored.as_mut()?;
        let (tables, snapshot) = (self.tables?, self.snapshot(*lookup)?);
        *form = Form::Field(row.clone());
        child.known.is_present = snapshot.values(path).len() == snapshot.objects.len();
        let values = tables.name(*lookup, Table::Values(path.clone()));
        let is_leaf = *is_whole && child.known.ty != Some(ValueType::Map);
        let rows = if is_leaf {
            values.clone()
        } else {
            tables.name(*lookup, Table::Presence(path.clone()))
        };
        Some([Code::fill("($0 in $1)", &[row, &rows]), Code::fill("dyn($0[$1])", &[&values, row])])
    }
}
