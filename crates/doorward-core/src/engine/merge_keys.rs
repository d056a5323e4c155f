//! The keys by which the API server tells the items of a list apart, such as a container's name.

use doorward_cel::Unknown;
use doorward_json::Json;
use doorward_schema::{Node, NodeKind};
use foldhash::HashMap;

use super::host::PolicyHost;

/// The keys of the items in a request's objects.
///
/// A `forEach` may join or filter lists, which loses the path of an item. So items are found by their JSON.
#[derive(Default)]
pub(super) struct MergeKeys(HashMap<String, String>);

impl MergeKeys {
    /// The key of an item, if one of the objects has it in a list that is merged by key.
    pub(super) fn of(&self, item: Json<'_>) -> Option<String> {
        self.0.get(&item.to_string()).cloned()
    }

    fn add(&mut self, node: Node<'_>, value: Json<'_>) {
        match node.kind() {
            NodeKind::Array(of_item) => {
                for item in value.items_at(&[]) {
                    let field = |key| Some(format!("{key}={}", item.get(key)?));
                    let key: Vec<_> = node.merge_keys().filter_map(field).collect();
                    if !key.is_empty() {
                        self.0.insert(item.to_string(), key.join(","));
                    }
                    self.add(of_item, item);
                }
            }
            NodeKind::Map(of_value) => {
                value.entries_at(&[]).for_each(|(_, it)| self.add(of_value, it))
            }
            NodeKind::Struct { .. } => {
                for (name, member) in value.entries_at(&[]) {
                    if let Some((field, _)) = node.field(name) {
                        self.add(field, member);
                    }
                }
            }
            _ => {}
        }
    }
}

impl PolicyHost<'_> {
    pub(super) fn merge_keys(&self) -> Result<MergeKeys, Unknown> {
        let schema = self
            .built_in_schema()
            .map_or_else(|| self.published_schema().map(|it| it.schema), Ok)?;
        let mut keys = MergeKeys::default();
        keys.add(schema.root(), self.request.old_object);
        keys.add(schema.root(), self.request.object);
        Ok(keys)
    }
}
