//! API discovery, as objects that a lookup can read.

use doorward_json::Document;
use serde_json::json;

use crate::kind::qualified;

/// One resource that a cluster serves, in its preferred version.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields are those of discovery's APIResource")]
pub struct ServedResource<'a> {
    pub group: &'a str,
    pub version: &'a str,
    pub kind: &'a str,
    pub plural: &'a str,
    pub singular: &'a str,
    pub namespaced: bool,
}

impl ServedResource<'_> {
    /// The object that a lookup of `meta.k8s.io/v1` `APIResource` finds. It is named as a CRD would be.
    pub fn to_object(self) -> Document {
        let singular = if self.singular.is_empty() {
            self.kind.to_lowercase()
        } else {
            self.singular.to_owned()
        };
        let object = json!({
            "metadata": {"name": qualified(self.plural, self.group)},
            "group": self.group,
            "version": self.version,
            "kind": self.kind,
            "name": self.plural,
            "singularName": singular,
            "namespaced": self.namespaced,
        });
        Document::from_value(&object).unwrap_or_default()
    }
}
