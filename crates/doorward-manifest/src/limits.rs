//! How much a file may hold. At any of these limits, reading it takes under 2 GiB.

/// The largest file that is read.
pub const MAX_FILE_BYTES: usize = 512 << 20;

/// The largest document. Only a `List` can be larger than an object may be.
pub const MAX_DOCUMENT_BYTES: usize = 256 << 20;

/// The most keys and values in a YAML document, whose aliases count as one each.
pub(crate) const MAX_DOCUMENT_VALUES: usize = 30_000_000;

/// The most text in an object. The API server takes 3 MiB.
pub(crate) const MAX_OBJECT_BYTES: usize = 40 << 20;

/// The most keys and values in an object.
pub const MAX_OBJECT_VALUES: usize = 1_000_000;

/// How many of those a mapping counts as. Even a small one takes over 600 bytes.
pub(crate) const MAPPING_VALUES: usize = 3;

/// How deeply lists and mappings may nest, aliases expanded. `serde_json` stops at the same depth.
pub const MAX_DEPTH: usize = 127;

/// How much memory the aliases of a file may add, once so much of it has been read.
pub(crate) fn alias_bytes(read: usize) -> usize {
    (64_usize << 20).saturating_add(read.saturating_mul(32)).min(MAX_FILE_BYTES)
}

pub(crate) fn too_deep() -> String {
    format!("lists and mappings nest more than {MAX_DEPTH} deep")
}

pub(crate) fn object_too_large() -> String {
    let mebibytes = MAX_OBJECT_BYTES >> 20;
    format!(
        "this object has more than {MAX_OBJECT_VALUES} keys and values, of which a mapping counts as \
         {MAPPING_VALUES}, or {mebibytes} MiB of text"
    )
}
