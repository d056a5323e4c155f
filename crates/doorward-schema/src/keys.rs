//! The identity of an item in a set or a keyed list.

use doorward_json::{Json, View};

use crate::types::{Definitions, Identity, List, Shape};

/// An item's value, or its key fields, of which all but one may be missing.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Key<'a> {
    Value(Json<'a>),
    Fields(Vec<(&'a str, Json<'a>)>),
}

impl<'a> Key<'a> {
    /// The key of `item`, or why it has none.
    pub(crate) fn of(
        definitions: &'a Definitions,
        list: &'a List,
        item: Json<'a>,
    ) -> Result<Self, &'static str> {
        let Identity::Keys(names) = &list.identity else {
            return Err(match item.view() {
                View::Object(_) => "associative list without keys has an element that's a map type",
                View::Array(_) => "not supported: associative list with lists as elements",
                View::Null => {
                    "associative list without keys has an element that's an explicit null"
                }
                _ => return Ok(Self::Value(item)),
            });
        };
        let fields =
            item.as_object().ok_or("associative list with keys may not have non-map elements")?;
        let default = |name: &str| match definitions.shape(list.item(), item) {
            Shape::Map { map, .. } => Some(map.fields.get(name)?.default.as_ref()?.root()),
            _ => None,
        };
        let value = |name: &'a str| Some((name, fields.get(name).or_else(|| default(name))?));
        let values: Vec<_> = names.iter().filter_map(|name| value(name)).collect();
        if values.is_empty() {
            return Err("associative list with keys has an element that omits all key fields");
        }
        Ok(Self::Fields(values))
    }
}

/// As in the API server's paths: `[name="app"]`, or `[="a"]` in a set.
impl std::fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Value(value) => write!(f, "[={value}]"),
            Self::Fields(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
                write!(f, "[{}]", fields.join(","))
            }
        }
    }
}
