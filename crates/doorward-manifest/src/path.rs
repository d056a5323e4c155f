//! Field paths.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

/// A path such as `spec.validations[0]` or `metadata.labels[example.com/team]`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FieldPath(Vec<Segment>);

/// One step of a [`FieldPath`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Segment {
    /// Into a mapping.
    Key(Arc<str>),
    /// Into a list; or into a mapping, by a key made of digits.
    Index(usize),
}

impl Segment {
    pub(crate) fn key(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl FieldPath {
    /// The document itself.
    pub const fn root() -> Self {
        Self(Vec::new())
    }

    /// This path, and then a key.
    #[must_use]
    pub fn key(&self, key: impl AsRef<str>) -> Self {
        self.then(&[Segment::key(key.as_ref())])
    }

    /// This path, and then a position in a list.
    #[must_use]
    pub fn index(&self, index: usize) -> Self {
        self.then(&[Segment::Index(index)])
    }

    /// This path, and then another.
    #[must_use]
    pub fn join(&self, rest: &Self) -> Self {
        self.then(&rest.0)
    }

    /// The steps, outermost first.
    pub fn segments(&self) -> &[Segment] {
        &self.0
    }

    fn then(&self, rest: &[Segment]) -> Self {
        Self([&self.0, rest].concat())
    }

    pub(crate) fn find<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(root, |value, segment| match segment {
            Segment::Key(key) => value.get(&**key),
            Segment::Index(index) => value.get(index).or_else(|| value.get(index.to_string())),
        })
    }
}

impl FromIterator<Segment> for FieldPath {
    fn from_iter<I: IntoIterator<Item = Segment>>(segments: I) -> Self {
        Self(segments.into_iter().collect())
    }
}

/// Any text is a path: one that matches no field falls back to its nearest ancestor when used.
impl From<&str> for FieldPath {
    fn from(mut text: &str) -> Self {
        let mut segments = Vec::new();
        while !text.is_empty() {
            if let Some(inner) = text.strip_prefix('[') {
                let (step, rest) = inner.split_once(']').unwrap_or((inner, ""));
                let unquote = |quote| step.strip_prefix(quote)?.strip_suffix(quote);
                let unquoted = unquote('\'').or_else(|| unquote('"'));
                segments.push(match step.parse::<usize>() {
                    Ok(index) if index.to_string() == step => Segment::Index(index),
                    _ => Segment::key(unquoted.unwrap_or(step)),
                });
                text = rest;
            } else {
                let (key, rest) = text.split_at(text.find(['.', '[']).unwrap_or(text.len()));
                segments.extend((!key.is_empty()).then(|| Segment::key(key)));
                text = rest.strip_prefix('.').unwrap_or(rest);
            }
        }
        Self(segments)
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, segment)| match segment {
            Segment::Index(index) => write!(f, "[{index}]"),
            Segment::Key(key) if key.is_empty() || key.contains(['.', '[']) => write!(f, "[{key}]"),
            Segment::Key(key) if position == 0 => f.write_str(key),
            Segment::Key(key) => write!(f, ".{key}"),
        })
    }
}
