//! One view of lists, and one of maps, whether they were computed or are read from JSON.

use std::cmp::Ordering;

use doorward_json::{Array, Object};

use super::Value;

pub(crate) type Entry<'a> = (Value<'a>, Value<'a>);

/// A list's elements.
#[derive(Clone, Copy, Debug)]
pub enum List<'a> {
    /// Computed.
    Values(&'a [Value<'a>]),
    /// Read in place.
    Json(Array<'a>),
}

impl<'a> List<'a> {
    /// The number of elements.
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Values(values) => values.len(),
            Self::Json(array) => array.len(),
        }
    }

    /// Whether there is no element.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The element at `index`.
    #[inline]
    pub fn get(self, index: usize) -> Option<Value<'a>> {
        match self {
            Self::Values(values) => values.get(index).copied(),
            Self::Json(array) => array.get(index).map(Value::from_json),
        }
    }

    /// The elements in order.
    pub fn iter(self) -> impl DoubleEndedIterator<Item = Value<'a>> + ExactSizeIterator + Clone {
        (0..self.len()).map(move |index| self.get(index).unwrap_or(Value::Null))
    }
}

/// A map's entries.
#[derive(Clone, Copy, Debug)]
pub enum Map<'a> {
    /// Computed.
    Entries(&'a [(Value<'a>, Value<'a>)]),
    /// Read in place.
    Json(Object<'a>),
}

impl<'a> Map<'a> {
    /// The number of entries.
    pub fn len(self) -> usize {
        match self {
            Self::Entries(entries) => entries.len(),
            Self::Json(object) => object.len(),
        }
    }

    /// Whether there is no entry.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The value under `key`. A number also finds an equal number of another type.
    pub fn get(self, key: Value<'_>) -> Option<Value<'a>> {
        let entries = match self {
            Self::Entries(entries) => entries,
            Self::Json(object) => return object.get(key.as_str()?).map(Value::from_json),
        };
        let find = |key: Value<'_>| {
            let at = entries.binary_search_by(|entry| key_order(&entry.0, &key)).ok()?;
            entries.get(at).map(|entry| entry.1)
        };
        find(key).or_else(|| {
            let whole = key.as_whole_number()?;
            let signed = i64::try_from(whole).ok().and_then(|key| find(Value::Int(key)));
            signed.or_else(|| find(Value::Uint(u64::try_from(whole).ok()?)))
        })
    }

    /// The entries, sorted by key.
    pub fn iter(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let (entries, object) = match self {
            Self::Entries(entries) => (entries, None),
            Self::Json(object) => (&[][..], Some(object)),
        };
        let members = object.into_iter().flat_map(|object| object.iter());
        let members = members.map(|(key, value)| (Value::String(key), Value::from_json(value)));
        entries.iter().copied().chain(members)
    }
}

impl Value<'_> {
    pub(crate) fn as_whole_number(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value.into()),
            Self::Uint(value) => Some(value.into()),
            Self::Double(value) if value.fract() == 0.0 => Some(value as i128),
            _ => None,
        }
    }

    /// The rank of the value's type among those that can be map keys.
    pub(crate) fn key_rank(&self) -> Option<u8> {
        Some(match self {
            Self::Bool(_) => 0,
            Self::Int(_) => 1,
            Self::Uint(_) => 2,
            Self::Double(_) => 3,
            Self::String(_) => 4,
            Self::Duration(_) => 5,
            Self::Timestamp(_) => 6,
            Self::Type(_) => 7,
            Self::Null => 8,
            _ => return None,
        })
    }
}

/// The total order that a computed map's keys are kept in.
pub(crate) fn key_order(a: &Value<'_>, b: &Value<'_>) -> Ordering {
    match (a, b) {
        (Value::String(a), Value::String(b)) | (Value::Type(a), Value::Type(b)) => a.cmp(b),
        // Adding zero makes the two zeros one.
        (Value::Double(a), Value::Double(b)) => (a + 0.0).total_cmp(&(b + 0.0)),
        _ => a.key_rank().cmp(&b.key_rank()).then_with(|| a.compare(*b).unwrap_or(Ordering::Equal)),
    }
}
