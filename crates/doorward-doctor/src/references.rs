//! The other objects that a pod's spec refers to.

use serde_json::Value;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub kind: &'static str,
    pub name: String,
    /// Whether the pod cannot start without it.
    pub is_required: bool,
}

/// The key of each sort of reference, the kind that it refers to, and whether that must exist.
const KEYS: [(&str, &str, bool); 11] = [
    ("secret", "Secret", true),
    ("secretRef", "Secret", true),
    ("secretKeyRef", "Secret", true),
    ("imagePullSecrets", "Secret", false),
    ("configMap", "ConfigMap", true),
    ("configMapRef", "ConfigMap", true),
    ("configMapKeyRef", "ConfigMap", true),
    ("serviceAccountName", "ServiceAccount", false),
    ("serviceAccountToken", "ServiceAccount token", false),
    ("persistentVolumeClaim", "PersistentVolumeClaim", false),
    ("resourceClaims", "ResourceClaim", false),
];

pub fn references(spec: &Value) -> Vec<Reference> {
    match spec {
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, value)| under(key, value)).collect(),
        _ => Vec::new(),
    }
}

fn under(key: &str, value: &Value) -> Vec<Reference> {
    let Some(&(_, kind, must_exist)) = KEYS.iter().find(|(known, ..)| *known == key) else {
        return references(value);
    };
    let reference = |value: &Value| {
        let keys = ["secretName", "claimName", "name", "path"];
        let name = keys.iter().find_map(|key| value.get(key)).unwrap_or(value).as_str()?;
        let is_required = must_exist && value.get("optional").is_none_or(|it| *it != true);
        (!name.is_empty()).then(|| Reference { kind, name: name.to_owned(), is_required })
    };
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(reference).collect()
}
