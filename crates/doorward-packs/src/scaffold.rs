//! The files that `doorward pack new` starts a pack with.

const FILES: [(&str, &str); 6] = [
    ("README.md", include_str!("../scaffold/README.md")),
    ("cases-large/params.yaml", include_str!("../scaffold/cases-large/params.yaml")),
    ("cases-large/widget.yaml", include_str!("../scaffold/cases-large/widget.yaml")),
    ("cases/widget.yaml", include_str!("../scaffold/cases/widget.yaml")),
    ("params.yaml", include_str!("../scaffold/params.yaml")),
    ("policies/widget.yaml", include_str!("../scaffold/policies/widget.yaml")),
];

/// Each file's path within the pack and its text, for a pack whose name is a DNS label.
pub fn scaffold(name: &str) -> impl Iterator<Item = (&'static str, String)> {
    FILES.into_iter().map(move |(path, text)| (path, text.replace("PACK-NAME", name)))
}
