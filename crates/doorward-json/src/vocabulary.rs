//! The keys that most Kubernetes objects have. A copy points at them, which makes a cache smaller.

use crate::node::{Node, Tag};
use crate::text::same_bytes;

/// A word's node starts past the end of any text, so a reader meets it only when its own has none.
const FIRST: usize = Node::MAX_LEN + 1;

/// In order.
const WORDS: &[&str] = &[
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

/// The node for `key`, if that is a word.
pub(crate) fn node(key: &str) -> Option<Node> {
    let index = WORDS.binary_search(&key).ok()?;
    Some(Node::pointing(Tag::String, FIRST + index, key.len()))
}

/// The word that a string node stands for.
#[cold]
pub(crate) fn word(node: Node) -> &'static str {
    node.start().checked_sub(FIRST).and_then(|index| WORDS.get(index)).unwrap_or(&"")
}

/// Whether a string node stands for `key`. Out of line, to keep the search of a request short.
#[cold]
pub(crate) fn is(node: Node, key: &[u8]) -> bool {
    same_bytes(word(node).as_bytes(), key)
}

#[cfg(test)]
mod tests {
    use super::{WORDS, node, word};

    #[test]
    fn every_word_is_found() {
        for key in WORDS {
            assert_eq!(node(key).map(word), Some(*key));
        }
    }
}
