//! A write to a subresource stores only a part of the object that it carries.

use doorward_json::{Draft, Json};

use super::host::PolicyHost;

pub(super) const WARNING: &str = "left out changes that this subresource does not store";

impl PolicyHost<'_> {
    /// `mutated` without the changes that the request's subresource would drop, if it drops any part.
    pub(super) fn without_unstored<'a>(&'a self, mutated: Json<'a>) -> Option<Draft<'a>> {
        let stored: &[&[&str]] = match self.request.subresource {
            "status" if self.built_in_schema().is_some() => &[&["status"], &["metadata"]],
            "status" => &[&["status"]],
            "scale" => &[&["spec", "replicas"]],
            "ephemeralcontainers" => &[&["spec", "ephemeralContainers"]],
            "resize" => &[&["spec", "containers"], &["spec", "initContainers"]],
            _ => return None,
        };
        let mut kept = Draft::from(self.request.object);
        stored.iter().for_each(|path| kept.copy_member(path, mutated));
        Some(kept)
    }
}
