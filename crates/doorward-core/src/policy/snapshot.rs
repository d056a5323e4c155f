//! What a `Snapshot` lookup copies of the stored objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use doorward_cel::Snapshot;
use doorward_json::Document;

use super::{LookedUpKind, Lookup};
use crate::cluster::{Scope, identity};

impl Lookup {
    /// The copy of `objects`, each with the position of its kind. The error is why there can be none.
    pub fn snapshot(
        &self,
        scope: Option<Scope>,
        mut objects: Vec<(usize, Arc<Document>)>,
    ) -> Result<Snapshot, String> {
        let first = self.kinds.first();
        let mut snapshot = Snapshot {
            objects: Vec::new(),
            fields: first.and_then(|it| it.fields.clone()).unwrap_or_default(),
            is_namespaced: scope.map(|scope| scope == Scope::Namespaced),
            namespaces: self.namespaces.clone(),
            indexes: vec![BTreeMap::new(); first.map_or(0, |it| it.indexes.len())],
        };
        objects
            .sort_by(|left, right| (identity(&left.1), left.0).cmp(&(identity(&right.1), right.0)));
        for (kind, object) in objects {
            let Some(LookedUpKind { indexes, .. }) = self.kinds.get(kind) else { continue };
            let mut can_be_found = self.uses.gets || self.uses.lists;
            let used = indexes.iter().zip(&mut snapshot.indexes).enumerate();
            for (_, (index, rows)) in
                used.filter(|(position, _)| self.uses.indexes.contains(position))
            {
                let keys = index.keys(&object);
                if keys.as_ref().is_err_and(|error| error.is_not_kept) {
                    return Err(format!(
                        "the index {:?} reads a field that is not among `fields`",
                        index.name()
                    ));
                }
                for key in keys.unwrap_or_default() {
                    rows.entry(key.into()).or_default().push(snapshot.objects.len());
                    can_be_found = true;
                }
            }
            if can_be_found {
                snapshot.objects.push(Arc::new(Document::project(object.root(), &snapshot.fields)));
            }
        }
        Ok(snapshot)
    }
}
