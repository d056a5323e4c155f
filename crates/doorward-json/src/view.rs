//! Reading a document by reference. That allocates nothing, unless a deferred array is read.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::LazyLock;

use serde::{Serialize, Serializer, ser};
use serde_json::value::RawValue;

use crate::deferred::DEFERRED_DEPTH;
use crate::node::{Node, Tag};
use crate::order::{Member, Order};
use crate::text::same_bytes;
use crate::{Document, common_keys};

/// Up to this many members, comparing key lengths in turn beats a binary search.
const SCAN_LIMIT: usize = 24;
const _: () = assert!(Order::MAX_MEMBERS <= SCAN_LIMIT, "an unsorted object must be scanned");

/// A value inside a [`Document`].
#[derive(Clone, Copy)]
pub struct Json<'a> {
    pub(crate) document: &'a Document,
    pub(crate) node: Node,
}

/// A [`Json`] value, by type.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the variants are JSON's types")]
pub enum View<'a> {
    Null,
    Bool(bool),
    Int(i64),
    /// An integer above [`i64::MAX`].
    Uint(u64),
    /// Any other number.
    Float(f64),
    String(&'a str),
    Array(Array<'a>),
    Object(Object<'a>),
    /// The text of a container that lies too deep, or of a number too large for a double. It is
    /// copied, compared and written as it is.
    Unparsed(&'a str),
}

/// A [`Json`] value known to be an array.
#[derive(Clone, Copy, Debug)]
pub struct Array<'a>(Json<'a>);

/// A [`Json`] value known to be an object. Its members come in the order of their keys.
#[derive(Clone, Copy, Debug)]
pub struct Object<'a>(Json<'a>);

impl<'a> Json<'a> {
    /// `null`, outside any document.
    pub fn null() -> Json<'static> {
        static NULL: LazyLock<Document> = LazyLock::new(Document::default);
        NULL.root()
    }

    /// The value, by type.
    #[inline]
    pub fn view(self) -> View<'a> {
        match self.node.tag() {
            Tag::Literal if self.node == Node::NULL => View::Null,
            Tag::Literal => View::Bool(self.node == Node::TRUE),
            Tag::SmallInt => View::Int(self.node.as_small_int()),
            Tag::Extended => self.extended(),
            Tag::Float => View::Float(f64::from_bits(self.wide_bits())),
            Tag::String => View::String(self.text()),
            Tag::Array => View::Array(Array(self)),
            Tag::Object | Tag::UnsortedObject => View::Object(Object(self)),
        }
    }

    /// Whether this is `null`.
    #[inline]
    pub fn is_null(self) -> bool {
        self.node == Node::NULL
    }

    /// Whether this is [unparsed](View::Unparsed).
    #[inline]
    pub fn is_unparsed(self) -> bool {
        self.node.tag() == Tag::Extended && matches!(self.extended(), View::Unparsed(_))
    }

    /// The boolean, if this is one.
    #[inline]
    pub fn as_bool(self) -> Option<bool> {
        if let View::Bool(value) = self.view() { Some(value) } else { None }
    }

    /// The integer, if this is one.
    #[inline]
    pub fn as_i64(self) -> Option<i64> {
        if let View::Int(value) = self.view() { Some(value) } else { None }
    }

    /// The string, if this is one.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        (self.node.tag() == Tag::String).then(|| self.text())
    }

    /// The array, if this is one.
    #[inline]
    pub fn as_array(self) -> Option<Array<'a>> {
        match self.node.tag() {
            Tag::Array => Some(Array(self)),
            Tag::Extended if let View::Array(deferred) = self.extended() => Some(deferred),
            _ => None,
        }
    }

    /// The object, if this is one.
    #[inline]
    pub fn as_object(self) -> Option<Object<'a>> {
        matches!(self.node.tag(), Tag::Object | Tag::UnsortedObject).then_some(Object(self))
    }

    /// The member called `key`, if this is an object that has one.
    #[inline]
    pub fn get(self, key: &str) -> Option<Self> {
        self.as_object()?.get(key)
    }

    /// The value reached by following `keys` through nested objects.
    #[inline]
    pub fn at(self, keys: &[&str]) -> Option<Self> {
        keys.iter().try_fold(self, |value, key| value.get(key))
    }

    /// The string reached by following `keys`, or `""`: Kubernetes treats the two alike.
    #[inline]
    pub fn text_at(self, keys: &[&str]) -> &'a str {
        self.at(keys).and_then(Self::as_str).unwrap_or_default()
    }

    /// The items of the array reached by following `keys`, or none.
    pub fn items_at(self, keys: &[&str]) -> impl Iterator<Item = Self> + Clone + use<'a> {
        self.at(keys).and_then(Self::as_array).into_iter().flat_map(Array::iter)
    }

    /// The members of the object reached by following `keys`, or none.
    pub fn entries_at(self, keys: &[&str]) -> impl Iterator<Item = (&'a str, Self)> + use<'a> {
        self.at(keys).and_then(Self::as_object).into_iter().flat_map(|object| object.iter())
    }

    /// Copies the value into a `serde_json` tree, in which what is [unparsed](View::Unparsed) is null.
    pub fn to_value(self) -> serde_json::Value {
        match self.view() {
            View::Null | View::Unparsed(_) => serde_json::Value::Null,
            View::Bool(value) => value.into(),
            View::Int(value) => value.into(),
            View::Uint(value) => value.into(),
            View::Float(value) => value.into(),
            View::String(value) => value.into(),
            View::Array(items) => items.iter().map(Self::to_value).collect(),
            View::Object(members) => members.iter().map(|(key, it)| (key, it.to_value())).collect(),
        }
    }

    #[inline]
    fn text(self) -> &'a str {
        self.document.text.get(self.node.range()).unwrap_or_else(|| common_keys::text(self.node))
    }

    #[inline]
    fn children(self) -> &'a [Node] {
        self.document.nodes.get(self.node.range()).unwrap_or_default()
    }

    #[cold]
    fn extended(self) -> View<'a> {
        match self.children() {
            &[text, Node::NULL] => View::Unparsed(self.sibling(text).text()),
            [_, Node::TRUE] => View::Int(self.wide_bits().cast_signed()),
            &[text, number] if number.tag() == Tag::Array => {
                let text = self.sibling(text).text();
                let slot = self.document.deferred.as_ref().and_then(|it| it.get(number.start()));
                let parse = || Document::parse_at(text, DEFERRED_DEPTH, 0).ok();
                let parsed = slot.and_then(|it| it.get_or_init(parse).as_ref());
                parsed.map_or(View::Unparsed(text), |it| it.root().view())
            }
            _ => View::Uint(self.wide_bits()),
        }
    }

    fn wide_bits(self) -> u64 {
        self.children().first().map_or(0, |bits| bits.0)
    }

    #[inline]
    fn sibling(self, node: Node) -> Self {
        Self { document: self.document, node }
    }
}

impl<'a> Array<'a> {
    /// The number of items.
    #[inline]
    pub fn len(self) -> usize {
        self.0.node.len()
    }

    /// Whether there are no items.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The item at `index`, in constant time.
    #[inline]
    pub fn get(self, index: usize) -> Option<Json<'a>> {
        self.0.children().get(index).map(|&node| self.0.sibling(node))
    }

    /// The items.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Json<'a>> + DoubleEndedIterator + Clone {
        self.0.children().iter().map(move |&node| self.0.sibling(node))
    }

    /// The array as a value.
    #[inline]
    pub fn json(self) -> Json<'a> {
        self.0
    }
}

impl<'a> Object<'a> {
    /// The number of members.
    #[inline]
    pub fn len(self) -> usize {
        self.iter().len()
    }

    /// Whether there are no members.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.members().is_empty()
    }

    /// The member called `key`, in logarithmic time.
    #[inline]
    pub fn get(self, key: &str) -> Option<Json<'a>> {
        let (members, text, key) = (self.members(), &*self.0.document.text, key.as_bytes());
        if members.len() > SCAN_LIMIT {
            return self.search(key);
        }
        let is_key = |name: &Node| {
            name.is_string_of(key.len())
                && match text.as_bytes().get(name.start()..name.start() + key.len()) {
                    Some(name) => same_bytes(name, key),
                    None => common_keys::is(*name, key),
                }
        };
        // From the end, since the last of a repeated key wins.
        members.iter().rfind(|[name, _]| is_key(name)).map(|&[_, value]| self.0.sibling(value))
    }

    #[inline(never)]
    fn search(self, key: &[u8]) -> Option<Json<'a>> {
        let (members, text) = (self.members(), &*self.0.document.text);
        let index = members.binary_search_by(|[name, _]| name.bytes(text).cmp(key)).ok()?;
        members.get(index).map(|&[_, value]| self.0.sibling(value))
    }

    /// The members in key order.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a str, Json<'a>)> + Clone {
        let members = self.members();
        let order = (self.0.node.tag() == Tag::UnsortedObject)
            .then(|| Order::of(members, &self.0.document.text));
        (0..order.map_or(members.len(), Order::len)).map(move |index| {
            let position = order.map_or(index, |order| order.position(index));
            let &[key, value] = members.get(position).unwrap_or(&[Node::NULL; 2]);
            (self.0.sibling(key).text(), self.0.sibling(value))
        })
    }

    /// The object as a value.
    #[inline]
    pub fn json(self) -> Json<'a> {
        self.0
    }

    #[inline]
    fn members(self) -> &'a [Member] {
        self.0.children().as_chunks().0
    }
}

/// The integer that a float equals, since JSON does not tell `1.0` from `1`.
fn whole(value: f64) -> Option<i128> {
    (value.fract() == 0.0 && value.abs() <= u64::MAX as f64).then_some(value as i128)
}

impl View<'_> {
    fn integer(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Uint(value) => Some(value.into()),
            Self::Float(value) => whole(value),
            _ => None,
        }
    }
}

impl PartialEq for Json<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (self.view(), other.view()) {
            (View::Null, View::Null) => true,
            (View::Bool(left), View::Bool(right)) => left == right,
            (View::Float(left), View::Float(right)) => left == right,
            (View::String(left), View::String(right)) => crate::same_text(left, right),
            (View::Unparsed(left), View::Unparsed(right)) => left == right,
            (View::Array(left), View::Array(right)) => {
                left.len() == right.len() && left.iter().eq(right.iter())
            }
            (View::Object(left), View::Object(right)) => {
                let (left, right) = (left.iter(), right.iter());
                left.len() == right.len() && left.eq(right)
            }
            (left, right) => left.integer().is_some_and(|left| Some(left) == right.integer()),
        }
    }
}

/// JSON has no NaN.
impl Eq for Json<'_> {}

impl Hash for Json<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.view() {
            View::Null => state.write_u8(0),
            View::Bool(value) => value.hash(state),
            View::String(text) | View::Unparsed(text) => text.hash(state),
            View::Array(items) => items.iter().for_each(|item| item.hash(state)),
            View::Object(members) => members.iter().for_each(|member| member.hash(state)),
            View::Float(value) if whole(value).is_none() => value.to_bits().hash(state),
            number => number.integer().hash(state),
        }
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.view() {
            View::Null => serializer.serialize_unit(),
            View::Bool(value) => serializer.serialize_bool(value),
            View::Int(value) => serializer.serialize_i64(value),
            View::Uint(value) => serializer.serialize_u64(value),
            View::Float(value) => serializer.serialize_f64(value),
            View::String(value) => serializer.serialize_str(value),
            View::Array(items) => serializer.collect_seq(items.iter()),
            View::Object(members) => serializer.collect_map(members.iter()),
            View::Unparsed(json) => {
                let raw: &RawValue = serde_json::from_str(json).map_err(ser::Error::custom)?;
                raw.serialize(serializer)
            }
        }
    }
}

/// Compact JSON.
impl fmt::Display for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Json<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
