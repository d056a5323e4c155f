//! Snapshots as CEL literals.
//!
//! Kubernetes wants the members of a literal to have one type, and takes seconds to check one that needs
//! thousands of `dyn()` calls for that. So objects are not written out. Each field that is read gets a
//! map from rows to values, and each way to find objects a map to rows.

use std::cell::RefCell;
use std::collections::BTreeMap;

use doorward_json::{Json, View};

use super::{Code, Snapshot};
use crate::{json_literal, string_literal};

/// So many `dyn()` calls add less than a second to a write of the webhook configuration.
const MAX_DYN_CALLS: usize = 400;
const MAX_NESTING: usize = 32;

/// One literal.
#[derive(Clone, PartialEq)]
pub(super) enum Table {
    /// A list of all rows.
    Rows,
    /// From `name` or `namespace/name` to a row.
    ByName,
    /// From a namespace to rows.
    ByNamespace,
    /// From the keys of the index at this position to rows.
    ByIndex(usize),
    /// From a row to its value at this path.
    Values(Vec<String>),
    /// From each row that has a value at this path to `true`.
    Presence(Vec<String>),
}

/// Gives names to the tables that translations ask for, and writes out those that the result has.
pub(super) struct Tables<'s> {
    pub(super) snapshots: &'s [Snapshot],
    named: RefCell<Vec<(usize, Table)>>,
}

impl<'s> Tables<'s> {
    pub(super) fn new(snapshots: &'s [Snapshot]) -> Self {
        Self { snapshots, named: RefCell::default() }
    }

    pub(super) fn name(&self, lookup: usize, table: Table) -> Code {
        let (mut named, wanted) = (self.named.borrow_mut(), (lookup, table));
        let position = named.iter().position(|it| *it == wanted).unwrap_or_else(|| {
            named.push(wanted);
            named.len() - 1
        });
        Code::new(name(position))
    }

    /// A condition with its tables declared. `None` if their values are too mixed or too deep.
    pub(super) fn declare(&self, mut condition: Code) -> Option<Code> {
        let (text, mut writer) = (condition.text().to_owned(), Writer::default());
        for (position, (lookup, table)) in self.named.borrow().iter().enumerate() {
            if text.contains(&name(position)) {
                let before = writer.dyn_calls;
                let literal = writer.table(self.snapshots.get(*lookup)?, table)?;
                let literal = if writer.dyn_calls == before {
                    Code::constant(literal)
                } else {
                    Code::new(literal)
                };
                let declaration = format!("[dyn($0)].all({}, $1)", name(position));
                condition = Code::fill(&declaration, &[&literal, &condition]).costing(20);
            }
        }
        (writer.dyn_calls <= MAX_DYN_CALLS).then_some(condition)
    }
}

/// No name is a part of another.
fn name(position: usize) -> String {
    format!("snapshot_{position}_")
}

/// The type that Kubernetes gives a literal.
#[derive(Clone, PartialEq)]
enum Shape {
    /// That of the members of an empty collection, which fits any other.
    Open,
    Dyn,
    Scalar(&'static str),
    List(Box<Self>),
    Map(Box<Self>),
}

impl Shape {
    fn join(self, other: Self) -> Option<Self> {
        Some(match (self, other) {
            (Self::Open, shape) | (shape, Self::Open) => shape,
            (Self::List(ours), Self::List(theirs)) => Self::List(ours.join(*theirs)?.into()),
            (Self::Map(ours), Self::Map(theirs)) => Self::Map(ours.join(*theirs)?.into()),
            (ours, theirs) => (ours == theirs).then_some(ours)?,
        })
    }
}

#[derive(Default)]
struct Writer {
    dyn_calls: usize,
}

impl Writer {
    fn table(&mut self, snapshot: &Snapshot, table: &Table) -> Option<String> {
        let rows = snapshot.objects.iter().enumerate();
        let text = |row: usize, key| {
            snapshot.objects.get(row).map_or("", |it| it.root().text_at(&["metadata", key]))
        };
        let list = |rows: &Vec<usize>| format!("{rows:?}").replace(' ', "");
        Some(match table {
            Table::Rows => list(&Vec::from_iter(0..rows.len())),
            Table::ByName => {
                let key = |row| {
                    [text(row, "namespace"), text(row, "name")]
                        .join("/")
                        .trim_start_matches('/')
                        .to_owned()
                };
                // Of several kinds, `get` gives the first.
                let first = BTreeMap::from_iter(rows.rev().map(|(row, _)| (key(row), row)));
                map(first.iter().map(|(key, row)| (string_literal(key), row.to_string())))
            }
            Table::ByNamespace => {
                let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
                rows.for_each(|(row, _)| {
                    by_namespace.entry(text(row, "namespace")).or_default().push(row)
                });
                map(by_namespace.iter().map(|(key, rows)| (string_literal(key), list(rows))))
            }
            Table::ByIndex(index) => map(snapshot
                .indexes
                .get(*index)?
                .iter()
                .map(|(key, rows)| (string_literal(key), list(rows)))),
            Table::Presence(path) => map(snapshot
                .values(path)
                .iter()
                .map(|(row, _)| (row.to_string(), "true".to_owned()))),
            Table::Values(path) => {
                let (rows, values): (Vec<_>, Vec<_>) = snapshot.values(path).into_iter().unzip();
                map(rows.iter().map(usize::to_string).zip(self.members(values, 0)?.0))
            }
        })
    }

    fn value(&mut self, value: Json<'_>, depth: usize) -> Option<(String, Shape)> {
        let scalar = |name| (json_literal(value), Shape::Scalar(name));
        Some(match value.view() {
            View::Array(list) => {
                let (items, shape) = self.members(list.iter().collect(), depth + 1)?;
                (format!("[{}]", items.join(",")), Shape::List(shape.into()))
            }
            View::Object(object) => {
                let (keys, values): (Vec<_>, Vec<_>) = object.iter().unzip();
                let (values, shape) = self.members(values, depth + 1)?;
                (map(keys.into_iter().map(string_literal).zip(values)), Shape::Map(shape.into()))
            }
            View::Unparsed(_) => return None,
            View::Null => scalar("null"),
            View::Bool(_) => scalar("bool"),
            View::Int(_) => scalar("int"),
            View::Uint(_) | View::Float(_) => scalar("double"),
            View::String(_) => scalar("string"),
        })
    }

    /// The members of one collection, and the one type that they then have.
    fn members(&mut self, values: Vec<Json<'_>>, depth: usize) -> Option<(Vec<String>, Shape)> {
        (depth <= MAX_NESTING).then_some(())?;
        let written = values.into_iter().map(|it| self.value(it, depth));
        let (texts, shapes): (Vec<_>, Vec<_>) = written.collect::<Option<_>>()?;
        if let Some(shape) = shapes.into_iter().try_fold(Shape::Open, Shape::join) {
            return Some((texts, shape));
        }
        self.dyn_calls += texts.len();
        Some((texts.iter().map(|text| format!("dyn({text})")).collect(), Shape::Dyn))
    }
}

fn map(entries: impl Iterator<Item = (String, String)>) -> String {
    format!(
        "{{{}}}",
        Vec::from_iter(entries.map(|(key, value)| format!("{key}:{value}"))).join(",")
    )
}
