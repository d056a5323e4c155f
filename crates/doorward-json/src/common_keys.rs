//! The keys that most Kubernetes objects have. A copy points at them, which makes a cache smaller.

use crate::node::{Node, Tag};
use crate::text::same_bytes;

/// A common key's offset is past the end of any text, so readers only look here when that lookup fails.
const FIRST: usize = Node::MAX_LEN + 1;

/// Sorted.
const KEYS: &[&str] = &[
    "annotations",
    "apiVersion",
    "app.kubernetes.io/component",
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "app.kubernetes.io/name",
    "app.kubernetes.io/part-of",
    "app.kubernetes.io/version",
    "blockOwnerDeletion",
    "conditions",
    "containers",
    "controller",
    "cpu",
    "creationTimestamp",
    "data",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "helm.sh/chart",
    "image",
    "key",
    "kind",
    "kubernetes.io/metadata.name",
    "labels",
    "lastTransitionTime",
    "limits",
    "matchExpressions",
    "matchLabels",
    "memory",
    "message",
    "meta.helm.sh/release-name",
    "meta.helm.sh/release-namespace",
    "metadata",
    "name",
    "namespace",
    "observedGeneration",
    "operator",
    "ownerReferences",
    "phase",
    "pod-template-hash",
    "port",
    "ports",
    "protocol",
    "reason",
    "requests",
    "resourceVersion",
    "resources",
    "selector",
    "spec",
    "status",
    "targetPort",
    "type",
    "uid",
    "value",
    "values",
];

/// The node for `key`, if it is a common key.
pub(crate) fn node(key: &str) -> Option<Node> {
    let index = KEYS.binary_search(&key).ok()?;
    Some(Node::new(Tag::String, FIRST + index, key.len()))
}

/// The common key that a string node stands for.
#[cold]
pub(crate) fn text(node: Node) -> &'static str {
    node.start().checked_sub(FIRST).and_then(|index| KEYS.get(index)).unwrap_or(&"")
}

/// Whether a string node stands for `key`. Out of line, to keep `Object::get` small.
#[cold]
pub(crate) fn is(node: Node, key: &[u8]) -> bool {
    same_bytes(text(node).as_bytes(), key)
}

/// A node's offset as a number that is small for a common key too.
pub(crate) fn to_small(start: u64) -> u64 {
    let index = start.checked_sub(FIRST as u64).filter(|it| *it < KEYS.len() as u64);
    index.unwrap_or(start + KEYS.len() as u64)
}

/// Undoes [`to_small`].
#[inline]
pub(crate) fn from_small(small: u64) -> u64 {
    small.checked_sub(KEYS.len() as u64).unwrap_or(FIRST as u64 + small)
}

#[cfg(test)]
mod tests {
    use super::{KEYS, node, text};

    #[test]
    fn every_key_is_found() {
        for key in KEYS {
            assert_eq!(node(key).map(text), Some(*key));
        }
    }
}
