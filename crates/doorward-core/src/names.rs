//! Kubernetes' rules for names, and the names that are reserved.

/// The label that holds every Namespace's name.
pub const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";

fn is_word(text: &str, edge: impl Fn(&u8) -> bool, also_inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(&edge)
        && bytes.last().is_some_and(&edge)
        && bytes.iter().all(|byte| edge(byte) || also_inside.contains(byte))
}

/// Whether `text` is a DNS-1123 subdomain, as the names of most objects are.
pub fn is_subdomain(text: &str) -> bool {
    let lower_or_digit = |byte: &u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    text.len() <= 253 && text.split('.').all(|label| is_word(label, lower_or_digit, b"-"))
}

/// Whether `text` is a DNS-1123 label.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_subdomain(text)
}

/// Whether `text` can be the part of a label's key after the slash.
pub(crate) fn is_short_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

pub(crate) fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_short_name(name),
        None => is_short_name(text),
    }
}

pub(crate) fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_short_name(text)
}

/// Whether any object could be called `text`. The rules of single kinds are stricter.
pub fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.len() <= 4096
        && !text.bytes().fold(false, |found, byte| found | (byte == b'/') | (byte == b'%'))
}

pub(crate) fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub(crate) fn is_reserved_word(text: &str) -> bool {
    const WORDS: &str = "as break const continue else false for function if import in let loop \
        namespace null package return true var void while";
    WORDS.split(' ').any(|word| word == text)
}

/// Whether `text` can stand by itself as a name in CEL.
pub(crate) fn is_free_identifier(text: &str) -> bool {
    is_identifier(text) && !is_reserved_word(text)
}
