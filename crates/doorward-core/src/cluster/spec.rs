//! What to keep of a kind's objects, and under which keys.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use bumpalo::Bump;
use doorward_cel::{EXPRESSION_COST_LIMIT, Evaluator, Global, Program, Value};
use doorward_json::{Document, Draft, Json, Kept, Projection};

use super::{LookupError, Query, Select};
use crate::KindRef;
use crate::engine::ObjectHost;

/// All that the loaded policies need of one kind. Equal cache specs can share a cache.
#[derive(Clone, Debug, PartialEq)]
pub struct CacheSpec {
    /// The kind.
    pub kind: KindRef,
    /// The one namespace whose objects are read, or `None` for all.
    pub namespace: Option<Arc<str>>,
    /// The fields to keep, or `None` for all.
    pub fields: Option<Projection>,
    /// The indexes to keep.
    pub indexes: Vec<Arc<Index>>,
    /// Whether any lookup lists by label, so that labels are worth an index.
    pub by_label: bool,
    /// Whether any lookup may be answered from a cache.
    pub cached: bool,
    /// Whether any lookup is Serializable, so that reservations wait for the kind's events.
    pub serializable: bool,
    /// Whether every lookup is optional, so that nothing is wrong if the kind is not served.
    pub optional: bool,
}

/// Which objects a cache holds: those of a kind, in one namespace or in all.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the fields are those of `CacheSpec`")]
pub struct CacheKey {
    pub kind: KindRef,
    pub namespace: Option<Arc<str>>,
}

impl fmt::Display for CacheKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind.fmt(formatter)?;
        self.namespace.iter().try_for_each(|namespace| write!(formatter, " in {namespace}"))
    }
}

impl CacheSpec {
    /// A cache of all of a kind.
    pub fn whole(kind: KindRef) -> Self {
        let (namespace, fields, indexes) = Default::default();
        Self {
            kind,
            namespace,
            fields,
            indexes,
            by_label: false,
            cached: true,
            serializable: false,
            optional: false,
        }
    }

    /// Which objects it is for.
    pub fn key(&self) -> CacheKey {
        CacheKey { kind: self.kind.clone(), namespace: self.namespace.clone() }
    }

    /// One spec for each key, which serves the lookups of all that have that key.
    pub(crate) fn merged(specs: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut by_key = BTreeMap::new();
        for spec in specs {
            match by_key.entry(spec.key()) {
                Entry::Vacant(entry) => drop(entry.insert(spec)),
                Entry::Occupied(entry) => entry.into_mut().merge(spec),
            }
        }
        by_key.into_values().collect()
    }

    /// Grows to serve the lookups of `other` too.
    fn merge(&mut self, other: Self) {
        match (&mut self.fields, other.fields) {
            (Some(ours), Some(theirs)) => ours.merge(&theirs),
            _ => self.fields = None,
        }
        self.indexes.extend(other.indexes);
        self.indexes.sort_by(|left, right| left.definition.cmp(&right.definition));
        self.indexes.dedup();
        self.by_label |= other.by_label;
        self.cached |= other.cached;
        self.serializable |= other.serializable;
        self.optional &= other.optional;
    }

    /// Whether a cache of this spec can answer a query of its kind that reads these `fields`.
    pub fn covers(&self, query: &Query<'_>, fields: Option<&Projection>) -> bool {
        let has_index = match &query.select {
            Select::Key(index, _) => self.indexes.contains(index),
            Select::Name(_) | Select::Labels(_) => true,
        };
        has_index && self.keeps(fields)
    }

    /// Whether a cache of this spec has these `fields`, or whole objects if there are none.
    pub fn keeps(&self, fields: Option<&Projection>) -> bool {
        self.fields.as_ref().is_none_or(|kept| fields.is_some_and(|it| kept.covers(it)))
    }

    /// Whether `error` only says that an optional kind is not served.
    pub fn tolerates(&self, error: &LookupError) -> bool {
        self.optional && *error == LookupError::NotServed
    }

    /// Whether the API server need only send metadata.
    pub fn is_metadata_only(&self) -> bool {
        self.fields.as_ref().is_some_and(|it| it.keeps_only(&["apiVersion", "kind", "metadata"]))
    }

    /// What is kept of an object from the API server, whose lists leave out or replace the type.
    pub fn keep(&self, object: Json<'_>) -> Document {
        let copy = |object| match &self.fields {
            Some(fields) => Document::project(object, fields),
            None => Document::copy_of(object),
        };
        let keeps =
            |key| self.fields.as_ref().is_none_or(|fields| fields.child(key) != Kept::LeftOut);
        if object.text_at(&["kind"]) == self.kind.kind() || !(keeps("kind") || keeps("apiVersion"))
        {
            return copy(object);
        }
        let mut typed = Draft::from(object);
        if let Some(members) = typed.members() {
            members.insert("apiVersion".into(), Draft::String(self.kind.api_version().into()));
            members.insert("kind".into(), Draft::String(self.kind.kind().into()));
        }
        typed.freeze().map_or_else(|_| copy(object), |typed| self.keep(typed.root()))
    }
}

/// An expression that gives the keys under which `by` finds an object.
pub struct Index {
    name: String,
    program: Program,
    fields: Option<Projection>,
    params: Option<Arc<Document>>,
    /// Everything that the keys depend on, so that a reloaded policy keeps its warm cache.
    pub(crate) definition: String,
}

/// Why an index gives an object no keys. It quotes no value.
pub(crate) struct IndexError {
    pub(super) why: Box<str>,
    /// Whether the expression read a field that the lookup leaves out.
    pub(crate) is_not_kept: bool,
}

impl Index {
    pub(crate) fn new(
        name: &str,
        program: Program,
        fields: Option<Projection>,
        params: Option<&Arc<Document>>,
    ) -> Self {
        let params = params.filter(|_| program.reads(Global::Params)).cloned();
        let definition = format!("{:?}", (name, program.expanded_source(), &fields, &params));
        Self { name: name.to_owned(), program, fields, params, definition }
    }

    /// The name that the policy gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The expression that yields an object's keys.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// An object on which the expression fails has no keys, so one odd object cannot stop every request.
    pub(crate) fn keys(&self, object: &Document) -> Result<Vec<Box<str>>, IndexError> {
        let arena = Bump::new();
        let object = match &self.fields {
            Some(fields) => Value::projected(&arena, object.root(), fields),
            None => Value::from_json(object.root()),
        };
        let params = self.params.as_ref().map_or(Value::Null, |it| Value::from_json(it.root()));
        let host = ObjectHost { object, params, now: Value::Null };
        let result = Evaluator::new(&arena, &host, &[], EXPRESSION_COST_LIMIT).eval(&self.program);
        let keys = result.map_err(|error| IndexError {
            why: error.summary().into(),
            is_not_kept: error.is_not_kept(),
        })?;
        let text = |key| Value::as_key(key, &arena).map(Box::from);
        let keys: Option<Vec<_>> = keys.as_list().and_then(|keys| keys.iter().map(text).collect());
        let why = "it must give a list of strings, integers or booleans";
        let mut keys = keys.ok_or_else(|| IndexError { why: why.into(), is_not_kept: false })?;
        keys.sort_unstable();
        keys.dedup();
        Ok(keys)
    }
}

impl PartialEq for Index {
    fn eq(&self, other: &Self) -> bool {
        self.definition == other.definition
    }
}

impl Eq for Index {}

impl Hash for Index {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl fmt::Debug for Index {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Index").field(&self.name).finish()
    }
}
