//! One JSON value in eight bytes.

use std::ops::Range;

use crate::common_keys;

/// A tag in the low bits, and above it either the value or where the document keeps it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Node(pub(crate) u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    /// `null`, `false` or `true`.
    Literal,
    /// An integer that fits beside the tag.
    SmallInt,
    /// Points at two nodes: the raw bits of a wide integer and whether they are signed, or the text
    /// of an unparsed value and `null`, or the text of a [deferred](crate::deferred) array and its number.
    Extended,
    /// Points at a node that holds its raw bits.
    Float,
    /// A range of the document's text, or one of the [`common_keys`].
    String,
    /// A range of nodes.
    Array,
    /// A range of nodes in which keys and values alternate, sorted by key.
    Object,
    /// The same for a few members in source order. See [`Order`](crate::order::Order).
    UnsortedObject,
}

const TAG_BITS: u32 = 3;
const START_SHIFT: u32 = 32;

impl Node {
    pub(crate) const NULL: Self = Self(0);
    pub(crate) const FALSE: Self = Self(1 << TAG_BITS);
    pub(crate) const TRUE: Self = Self(2 << TAG_BITS);
    /// The longest range that a node can name.
    pub(crate) const MAX_LEN: usize = (1 << (START_SHIFT - TAG_BITS)) - 1;

    pub(crate) fn small_int(value: i64) -> Option<Self> {
        let shifted = value << TAG_BITS;
        (shifted >> TAG_BITS == value)
            .then_some(Self(shifted.cast_unsigned() | Tag::SmallInt as u64))
    }

    /// The builder's limits keep `start` and `len` within [`Self::MAX_LEN`].
    #[inline]
    pub(crate) fn new(tag: Tag, start: usize, len: usize) -> Self {
        Self((start as u64) << START_SHIFT | (len as u64) << TAG_BITS | tag as u64)
    }

    #[inline]
    pub(crate) fn tag(self) -> Tag {
        match self.0 & ((1 << TAG_BITS) - 1) {
            0 => Tag::Literal,
            1 => Tag::SmallInt,
            2 => Tag::Extended,
            3 => Tag::Float,
            4 => Tag::String,
            5 => Tag::Array,
            6 => Tag::Object,
            _ => Tag::UnsortedObject,
        }
    }

    #[inline]
    pub(crate) fn as_small_int(self) -> i64 {
        self.0.cast_signed() >> TAG_BITS
    }

    #[inline]
    pub(crate) fn len(self) -> usize {
        (self.0 as u32 >> TAG_BITS) as usize
    }

    #[inline]
    pub(crate) fn start(self) -> usize {
        (self.0 >> START_SHIFT) as usize
    }

    #[inline]
    pub(crate) fn range(self) -> Range<usize> {
        self.start()..self.start() + self.len()
    }

    /// The first eight bytes of a string node, as a number that sorts as they do.
    #[inline]
    pub(crate) fn prefix(self, text: &str) -> u64 {
        match text.as_bytes().get(self.start()..).and_then(<[u8]>::first_chunk) {
            Some(chunk) if self.len() >= 8 => u64::from_be_bytes(*chunk),
            Some(chunk) => u64::from_be_bytes(*chunk) & !(u64::MAX >> (8 * self.len())),
            None => self
                .bytes(text)
                .iter()
                .zip((0..8).rev())
                .map(|(&byte, place)| u64::from(byte) << (8 * place))
                .sum(),
        }
    }

    /// Whether this is a string node of this length.
    #[inline]
    pub(crate) fn is_string_of(self, len: usize) -> bool {
        self.0 as u32 == Self::new(Tag::String, 0, len).0 as u32
    }

    /// The bytes of a string node.
    #[inline]
    pub(crate) fn bytes(self, text: &str) -> &[u8] {
        text.as_bytes().get(self.range()).unwrap_or_else(|| common_keys::text(self).as_bytes())
    }
}
