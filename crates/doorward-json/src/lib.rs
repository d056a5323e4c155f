//! Compact untyped JSON: documents read by reference, edits and patches.
