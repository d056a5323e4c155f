//! The objects of one kind, by name and by index.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use doorward_json::Document;
use foldhash::{HashMap, HashSet};

use super::table::{Table, Unindexed};
use super::{Index, LookupError, Objects, Query, Scope, Select};

/// An object's namespace and name.
pub fn identity(object: &Document) -> (&str, &str) {
    let metadata = object.root().get("metadata");
    metadata.map_or(("", ""), |metadata| {
        (metadata.text_at(&["namespace"]), metadata.text_at(&["name"]))
    })
}

/// The objects of one kind. The watch cache, live lists and clusters made of files all answer from
/// one, so they cannot disagree about what a query means.
#[derive(Default)]
pub struct Store {
    namespaces: HashMap<Box<str>, HashSet<Named>>,
    tables: Vec<Table>,
    len: usize,
    bytes: usize,
}

/// A namespace's key in a store. The empty string is [slow to compare](doorward_json::same_text).
fn namespace_key(namespace: &str) -> &str {
    if namespace.is_empty() { "/" } else { namespace }
}

/// An object that is its own key, which saves storing each name twice.
struct Named(Arc<Document>);

impl Borrow<str> for Named {
    fn borrow(&self) -> &str {
        self.0.root().text_at(&["metadata", "name"])
    }
}

impl Hash for Named {
    fn hash<H: Hasher>(&self, state: &mut H) {
        str::hash(self.borrow(), state);
    }
}

impl PartialEq for Named {
    fn eq(&self, other: &Self) -> bool {
        identity(&self.0).1 == identity(&other.0).1
    }
}

impl Eq for Named {}

impl Store {
    /// An empty store that will keep these indexes.
    pub fn new(indexes: &[Arc<Index>]) -> Self {
        Self { tables: indexes.iter().map(Table::new).collect(), ..Self::default() }
    }

    /// The number of objects.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no objects.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The memory that the objects' contents take.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Each index whose expression fails on some objects.
    pub fn unindexed(&self) -> impl Iterator<Item = Unindexed> {
        self.tables.iter().filter_map(Table::unindexed)
    }

    /// The object with this namespace and name.
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<Document>> {
        Some(&self.namespaces.get(namespace_key(namespace))?.get(name)?.0)
    }

    /// Every object, in no order.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Document>> {
        self.namespaces.values().flatten().map(|named| &named.0)
    }

    /// Adds an object or replaces the one of its name, and returns the one now stored: the old one
    /// if the two are equal.
    pub fn insert(&mut self, object: Arc<Document>) -> Arc<Document> {
        let (namespace, name) = identity(&object);
        if let Some(same) = self.get(namespace, name).filter(|stored| **stored == object) {
            return Arc::clone(same);
        }
        self.remove(namespace, name);
        self.tables.iter_mut().for_each(|table| table.add(&object));
        self.len += 1;
        self.bytes += object.heap_size();
        let objects = self.namespaces.entry(namespace_key(namespace).into()).or_default();
        objects.insert(Named(Arc::clone(&object)));
        object
    }

    /// Removes an object, if it is there.
    pub fn remove(&mut self, namespace: &str, name: &str) {
        let Some(objects) = self.namespaces.get_mut(namespace_key(namespace)) else { return };
        let Some(Named(object)) = objects.take(name) else { return };
        if objects.is_empty() {
            self.namespaces.remove(namespace_key(namespace));
        }
        self.tables.iter_mut().for_each(|table| table.remove(&object));
        self.len -= 1;
        self.bytes -= object.heap_size();
    }

    /// Answers a query about a kind of the given scope.
    pub fn select(&self, query: &Query<'_>, scope: Scope) -> Result<Objects, LookupError> {
        let mut objects = self.gather(query, scope, |object| has_labels(query, object))?;
        sort(&mut objects);
        Ok(objects)
    }

    /// How many objects [`select`](Self::select) would scan.
    pub fn breadth(&self, query: &Query<'_>, scope: Scope) -> usize {
        match (&query.select, query.namespace_in(scope)) {
            (Select::Name(_), _) | (_, Err(_)) => 1,
            (Select::Labels(_), Ok("")) => self.len,
            (Select::Labels(_), Ok(namespace)) => {
                self.namespaces.get(namespace).map_or(0, HashSet::len)
            }
            (Select::Key(index, key), _) => self.table(index).map_or(0, |table| table.count(key)),
        }
    }

    /// The quick half of [`select`](Self::select), for a caller that holds a lock.
    pub fn candidates<'q>(
        &self,
        query: &'q Query<'q>,
        scope: Scope,
    ) -> Result<Candidates<'q>, LookupError> {
        Ok(Candidates { objects: self.gather(query, scope, |_| true)?, query })
    }

    fn gather(
        &self,
        query: &Query<'_>,
        scope: Scope,
        wanted: impl Fn(&Document) -> bool,
    ) -> Result<Objects, LookupError> {
        let namespace = query.namespace_in(scope)?;
        let wanted = |object: &&Arc<Document>| wanted(object);
        Ok(match &query.select {
            Select::Name(name) => self.get(namespace, name).into_iter().cloned().collect(),
            Select::Labels(_) if namespace.is_empty() => {
                self.iter().filter(wanted).cloned().collect()
            }
            Select::Labels(_) => {
                let objects = self.namespaces.get(namespace).into_iter().flatten();
                objects.map(|named| &named.0).filter(wanted).cloned().collect()
            }
            Select::Key(index, key) => match self.table(index) {
                Some(table) => {
                    let mut found = table.find(key, self.len)?;
                    found.retain(|object| namespace.is_empty() || identity(object).0 == namespace);
                    found
                }
                None => return Err(LookupError::BrokenIndex("the index is not kept".into())),
            },
        })
    }

    fn table(&self, index: &Arc<Index>) -> Option<&Table> {
        self.tables.iter().find(|table| table.index == *index)
    }
}

/// The objects that a query scans, detached from their store.
pub struct Candidates<'q> {
    objects: Objects,
    query: &'q Query<'q>,
}

impl Candidates<'_> {
    /// The slow half of [`Store::select`].
    pub fn select(mut self) -> Objects {
        self.objects.retain(|object| has_labels(self.query, object));
        sort(&mut self.objects);
        self.objects
    }
}

fn has_labels(query: &Query<'_>, object: &Document) -> bool {
    match &query.select {
        Select::Labels(selector) => selector.selects(object.root()),
        Select::Name(_) | Select::Key(..) => true,
    }
}

/// Puts objects in order of namespace and name. The sort is stable.
fn sort(objects: &mut Objects) {
    if objects.len() > 1 {
        let mut keyed: Vec<_> = objects.iter().map(|object| (identity(object), object)).collect();
        keyed.sort_by_key(|(identity, _)| *identity);
        *objects = keyed.into_iter().map(|(_, object)| Arc::clone(object)).collect();
    }
}
