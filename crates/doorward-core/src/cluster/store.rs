//! The objects of one kind, by name, by label and by index.

use std::hash::BuildHasher;
use std::sync::Arc;

use doorward_json::{Document, same_text};
use foldhash::quality::RandomState;
use smallvec::SmallVec;

use super::postings::Postings;
use super::slots::{Id, Slots};
use super::table::{Table, Unindexed};
use super::{CacheSpec, Index, LookupError, Objects, Query, Scope, Select};
use crate::spec::LabelSelector;

/// A [packing](Store::packing) store keeps this many objects as they are, which is quicker to read.
const UNPACKED_OBJECTS: usize = 4096;

/// An object's namespace and name.
pub fn identity(object: &Document) -> (&str, &str) {
    let metadata = object.root().get("metadata");
    metadata.map_or(("", ""), |metadata| {
        (metadata.text_at(&["namespace"]), metadata.text_at(&["name"]))
    })
}

/// The objects of one kind. The watch cache, live lists and clusters made of files all answer from
/// one, so they cannot disagree about what a query means.
///
/// Names and labels are filed under short hashes, so what is found there is checked.
#[derive(Default)]
pub struct Store {
    slots: Slots,
    hasher: RandomState,
    /// By namespace, and then name.
    names: Postings<2>,
    /// By label, and then namespace. `None` unless some lookup lists by label.
    labels: Option<Postings<2>>,
    tables: Vec<Table>,
    is_packing: bool,
}

/// The objects that a query must look at.
pub struct Scan(SmallVec<[Id; 4]>);

impl Scan {
    /// How many they are.
    pub fn breadth(&self) -> usize {
        self.0.len()
    }

    /// Parts of at most `size` objects, for a caller that must not hold a lock for long.
    pub fn chunks(&self, size: usize) -> impl Iterator<Item = Self> {
        self.0.chunks(size).map(|ids| Self(ids.into()))
    }
}

impl Store {
    /// An empty store that will keep these indexes.
    pub fn new(indexes: &[Arc<Index>]) -> Self {
        Self { tables: indexes.iter().map(Table::new).collect(), ..Self::default() }
    }

    /// An empty store that is quick for all the lookups of `spec`.
    pub fn for_spec(spec: &CacheSpec) -> Self {
        Self { labels: spec.by_label.then(Postings::default), ..Self::new(&spec.indexes) }
    }

    /// Makes it pack its objects once it has many. Each read of those then makes a copy.
    #[must_use]
    pub fn packing(self) -> Self {
        Self { is_packing: true, ..self }
    }

    /// The number of objects.
    pub fn len(&self) -> usize {
        self.slots.len
    }

    /// About how many of them are in a namespace.
    pub fn len_in(&self, namespace: &str) -> usize {
        self.names.under([self.hash(namespace)]).count()
    }

    /// Whether there are no objects.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The memory that the objects' contents take.
    pub fn bytes(&self) -> usize {
        self.slots.bytes
    }

    /// Each index whose expression fails on some objects.
    pub fn unindexed(&self) -> impl Iterator<Item = Unindexed> {
        self.tables.iter().filter_map(Table::unindexed)
    }

    /// The object with this namespace and name.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Document>> {
        Some(self.find(namespace, name)?.1)
    }

    /// Every object, in no order.
    pub fn iter(&self) -> impl Iterator<Item = Arc<Document>> {
        self.slots.ids().filter_map(|id| self.slots.get(id))
    }

    /// The objects whose numbers, as [`insert`](Self::insert) gave them, pass a test.
    pub fn numbered(&self, is_wanted: impl Fn(usize) -> bool) -> Scan {
        Scan(self.slots.ids().filter(|id| is_wanted(*id as usize)).collect())
    }

    /// Adds an object or replaces the one of its name, and returns its number.
    pub fn insert(&mut self, object: Arc<Document>) -> usize {
        let (namespace, name) = identity(&object);
        match self.find(namespace, name) {
            Some((id, stored)) if stored == object => return id as usize,
            Some((id, stored)) => self.unfile(id, &stored),
            None => {}
        }
        let may_pack = self.is_packing && self.len() >= UNPACKED_OBJECTS;
        let id = self.slots.add(Arc::clone(&object), may_pack);
        self.file(id, &object, Postings::insert);
        self.tables.iter_mut().for_each(|table| table.add(id, &object));
        id as usize
    }

    /// Removes an object, if it is there.
    pub fn remove(&mut self, namespace: &str, name: &str) {
        if let Some((id, stored)) = self.find(namespace, name) {
            self.unfile(id, &stored);
        }
    }

    /// Answers a query about a kind of the given scope.
    pub fn select(&self, query: &Query<'_>, scope: Scope) -> Result<Objects, LookupError> {
        match &query.select {
            Select::Name(name) => {
                Ok(self.get(query.namespace_in(scope)?, name).into_iter().collect())
            }
            _ => query.filter(scope, self.read(&self.scan(query, scope)?)),
        }
    }

    /// How many objects [`select`](Self::select) would read.
    pub fn breadth(&self, query: &Query<'_>, scope: Scope) -> usize {
        self.scan(query, scope).map_or(1, |scan| scan.breadth())
    }

    /// The first step of [`select`](Self::select). It reads no object.
    #[inline]
    pub fn scan(&self, query: &Query<'_>, scope: Scope) -> Result<Scan, LookupError> {
        let namespace = query.namespace_in(scope)?;
        let id = |(_, id)| id;
        Ok(Scan(match &query.select {
            Select::Name(name) => {
                self.names.under([self.hash(namespace), self.hash(name)]).map(id).collect()
            }
            Select::Labels(selector) => match self.with_labels(namespace, selector) {
                Some(found) => found,
                None if namespace.is_empty() => self.slots.ids().collect(),
                None => self.names.under([self.hash(namespace)]).map(id).collect(),
            },
            Select::Key(index, key) => match self.tables.iter().find(|it| it.index == **index) {
                Some(table) => table.find(key, self.len())?.collect(),
                None => return Err(LookupError::BrokenIndex("the index is not kept".into())),
            },
        }))
    }

    /// The second step, after which [`Query::filter`] needs no store.
    #[inline]
    pub fn read(&self, scan: &Scan) -> Objects {
        scan.0.iter().filter_map(|id| self.slots.get(*id)).collect()
    }

    /// Those of a scan's objects of which each read makes a copy.
    pub fn packed(&self, scan: &Scan) -> Scan {
        Scan(scan.0.iter().copied().filter(|id| self.slots.is_packed(*id)).collect())
    }

    /// Keeps these objects unpacked until they change, so that those who read them share one copy.
    pub fn unpack(&mut self, scan: &Scan) {
        scan.0.iter().for_each(|id| self.slots.unpack(*id));
    }

    fn find(&self, namespace: &str, name: &str) -> Option<(Id, Arc<Document>)> {
        let filed = self.names.under([self.hash(namespace), self.hash(name)]);
        let mut objects = filed.filter_map(|(_, id)| Some((id, self.slots.get(id)?)));
        objects.find(|(_, object)| is_named(object, namespace, name))
    }

    /// The objects that may have all the labels of which a selector wants one value, if it has such.
    fn with_labels(&self, namespace: &str, selector: &LabelSelector) -> Option<SmallVec<[Id; 4]>> {
        let labels = self.labels.as_ref()?;
        let wanted = selector.required().filter_map(|(key, values)| match values {
            [value] => Some(self.hash((key, value.as_str()))),
            _ => None,
        });
        let wanted = SmallVec::<[u32; 4]>::from_iter(wanted);
        let rarest = match namespace {
            "" => shortest(wanted.iter().map(|label| labels.under([*label])))?,
            _ => shortest(wanted.iter().map(|label| labels.under([*label, self.hash(namespace)])))?,
        };
        let has_all = |([_, namespace], id): &([u32; 2], Id)| {
            wanted.len() == 1
                || wanted.iter().all(|label| labels.contains([*label, *namespace], *id))
        };
        Some(rarest.into_iter().filter(has_all).map(|(_, id)| id).collect())
    }

    fn unfile(&mut self, id: Id, object: &Document) {
        self.file(id, object, Postings::remove);
        self.tables.iter_mut().for_each(|table| table.remove(id, object));
        self.slots.remove(id);
    }

    /// Makes a `change` under the object's name, and under each of its labels.
    fn file(&mut self, id: Id, object: &Document, change: fn(&mut Postings<2>, [u32; 2], Id)) {
        let (namespace, name) = identity(object);
        let (namespace, name) = (self.hash(namespace), self.hash(name));
        change(&mut self.names, [namespace, name], id);
        let Some(labels) = &mut self.labels else { return };
        for (key, value) in object.root().entries_at(&["metadata", "labels"]) {
            let label = self.hasher.hash_one((key, value.as_str().unwrap_or_default())) as u32;
            change(labels, [label, namespace], id);
        }
    }

    #[inline]
    fn hash(&self, value: impl std::hash::Hash) -> u32 {
        self.hasher.hash_one(value) as u32
    }
}

/// The items of the shortest list, found without going further into the others.
fn shortest<T>(lists: impl Iterator<Item = impl Iterator<Item = T> + Clone>) -> Option<Vec<T>> {
    let mut lists = Vec::from_iter(lists.map(|list| (list.clone(), list)));
    while lists.len() > 1 {
        if let Some(ended) = lists.iter_mut().position(|(_, rest)| rest.next().is_none()) {
            return Some(lists.swap_remove(ended).0.collect());
        }
    }
    Some(lists.pop()?.0.collect())
}

fn is_named(object: &Document, namespace: &str, name: &str) -> bool {
    let own = identity(object);
    same_text(own.1, name) && same_text(own.0, namespace)
}

impl Query<'_> {
    /// The last step of [`Store::select`]: keeps the objects that it is for, in order of namespace and name.
    #[inline]
    pub fn filter(&self, scope: Scope, mut objects: Objects) -> Result<Objects, LookupError> {
        let namespace = self.namespace_in(scope)?;
        let is_there = |object: &Document| namespace.is_empty() || identity(object).0 == namespace;
        objects.retain(|object| match &self.select {
            Select::Name(name) => is_named(object, namespace, name),
            Select::Labels(selector) => is_there(object) && selector.selects(object.root()),
            Select::Key(..) => is_there(object),
        });
        if objects.len() > 1 {
            let mut keyed: Vec<_> =
                objects.iter().map(|object| (identity(object), object)).collect();
            keyed.sort_by_key(|(identity, _)| *identity);
            objects = keyed.into_iter().map(|(_, object)| Arc::clone(object)).collect();
        }
        Ok(objects)
    }
}
