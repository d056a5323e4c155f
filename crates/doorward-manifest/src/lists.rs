//! The Kubernetes objects of a file, with its `List`s flattened.

use std::sync::Arc;

use serde_json::Value;

use crate::pending::{Items, Pending};
use crate::text::nearest;
use crate::{Diagnostic, Documents, FieldPath, Manifest, Source, documents};

/// Each object that `kubectl apply` would send for `source`.
pub fn objects(source: &Arc<Source>) -> Objects {
    documents(source).objects()
}

/// The iterator of [`objects`] and [`Manifest::into_objects`].
pub struct Objects {
    documents: Option<Documents>,
    /// The document that is a list, with the type of its items and those still to be read.
    list: Option<(ItemType, Items)>,
    /// Items of the lists being flattened, the next one last.
    pending: Vec<Manifest>,
}

/// The API server leaves this out of the items of a `PodList`.
struct ItemType {
    api_version: String,
    kind: String,
}

impl Documents {
    /// The objects in these documents.
    pub fn objects(self) -> Objects {
        Objects { documents: Some(self), list: None, pending: Vec::new() }
    }
}

impl Manifest {
    /// This manifest as a Kubernetes object, or its items if it is a `List`.
    pub fn into_objects(self) -> Objects {
        Objects { documents: None, list: None, pending: vec![self] }
    }
}

impl Iterator for Objects {
    type Item = Result<Manifest, Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let found = if let Some(manifest) = self.pending.pop() {
                self.flatten(manifest, None)
            } else if let Some(item) = self.next_item() {
                item.and_then(|item| self.flatten(item, None))
            } else {
                let document = self.documents.as_mut()?.next_pending()?;
                let document = document.and_then(Pending::without_items);
                document.and_then(|(manifest, items)| self.flatten(manifest, items))
            };
            if let Some(item) = found.transpose() {
                return Some(item);
            }
        }
    }
}

impl Objects {
    fn next_item(&mut self) -> Option<Result<Manifest, Diagnostic>> {
        let (item_type, mut items) = self.list.take()?;
        let item = items.next()?.into_manifest().map(|it| it.edited(|it| item_type.fill_in(it)));
        self.list = Some((item_type, items));
        Some(item)
    }

    /// Returns an object, or queues the items of a list. To kubectl, whatever has `items` is a list,
    /// whichever kind it names; were it otherwise here, its items would go unchecked.
    fn flatten(
        &mut self,
        mut manifest: Manifest,
        unread: Option<Items>,
    ) -> Result<Option<Manifest>, Diagnostic> {
        let required = |key| text(manifest.value(), key).ok_or_else(|| missing(&manifest, key));
        let (api_version, kind) = (required("apiVersion")?.to_owned(), required("kind")?);
        let path = FieldPath::root().key("items");
        match manifest.value().get("items") {
            None => return Ok(Some(manifest)),
            Some(Value::Array(_) | Value::Null) => {}
            Some(_) => return Err(manifest.error_at(&path, "`items` must be a list of objects")),
        }
        let item_type =
            ItemType { api_version, kind: kind.strip_suffix("List").unwrap_or(kind).to_owned() };
        for (index, mut item) in manifest.take_items().into_iter().enumerate().rev() {
            item_type.fill_in(&mut item);
            self.pending.push(manifest.nested(&path.index(index), item));
        }
        if let Some(items) = unread {
            self.list = Some((item_type, items));
        }
        Ok(None)
    }
}

impl ItemType {
    fn fill_in(&self, item: &mut Value) {
        let is_untyped = text(item, "apiVersion").is_none() && text(item, "kind").is_none();
        if let Some(fields) = item.as_object_mut().filter(|_| is_untyped && !self.kind.is_empty()) {
            fields.insert("apiVersion".to_owned(), self.api_version.as_str().into());
            fields.insert("kind".to_owned(), self.kind.as_str().into());
        }
    }
}

fn text<'v>(object: &'v Value, key: &str) -> Option<&'v str> {
    object.get(key)?.as_str().filter(|text| !text.is_empty())
}

fn missing(manifest: &Manifest, key: &str) -> Diagnostic {
    let root = FieldPath::root();
    let Some(fields) = manifest.value().as_object() else {
        let message = "expected a Kubernetes object: a mapping with `apiVersion` and `kind`";
        return manifest.error_at(&root, message);
    };
    if fields.contains_key(key) {
        let message = format!("`{key}` must be a string that is not empty");
        return manifest.error_at(&root.key(key), message);
    }
    let message = format!("this object has no `{key}`");
    let Some(typo) = nearest(key, fields.keys().map(String::as_str)) else {
        return manifest.error_at(&root, message);
    };
    manifest.error_at_key(&root.key(typo), message).with_help(format!("did you mean `{key}`?"))
}
