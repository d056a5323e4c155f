//! A short form of any value, for people.

use std::fmt::{self, Write};

use doorward_json::{Document, Json};

use super::Value;

const MAX_CHARS: usize = 200;

/// Fails once it is full, which ends the walk over a value of any size.
struct Bounded(String, usize);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|c| {
            self.1 = self.1.checked_sub(1).ok_or(fmt::Error)?;
            self.0.write_char(c)
        })
    }
}

impl<'a> Value<'a> {
    /// Much like JSON, and cut short if it is long.
    pub fn sketch(self) -> String {
        let mut out = Bounded(String::new(), MAX_CHARS);
        if self.write(&mut out).is_err() { out.0 + "…" } else { out.0 }
    }

    /// The object that it was read from, with the fields that a lookup does not keep too.
    pub fn as_json(self) -> Option<Json<'a>> {
        match self {
            Self::JsonMap(object) => Some(object.json()),
            Self::Partial(partial) => Some(partial.object.json()),
            _ => None,
        }
    }

    fn write(self, out: &mut Bounded) -> fmt::Result {
        let separator = |index| if index == 0 { "" } else { ", " };
        match (self, self.as_list(), self.as_map()) {
            (Self::Optional(None), ..) => out.write_str("optional.none()"),
            (Self::Optional(Some(value)), ..) => {
                out.write_str("optional.of(")?;
                value.write(out)?;
                out.write_char(')')
            }
            (Self::Partial(partial), ..) => {
                Value::from_json(Document::project(partial.object.json(), partial.kept).root())
                    .write(out)
            }
            (_, Some(list), _) => {
                out.write_char('[')?;
                for (index, item) in list.iter().enumerate() {
                    out.write_str(separator(index))?;
                    item.write(out)?;
                }
                out.write_char(']')
            }
            (.., Some(map)) => {
                out.write_char('{')?;
                for (index, (key, value)) in map.iter().enumerate() {
                    out.write_str(separator(index))?;
                    key.write(out)?;
                    out.write_str(": ")?;
                    value.write(out)?;
                }
                out.write_char('}')
            }
            _ => match self.to_draft().ok().and_then(|draft| draft.freeze().ok()) {
                Some(scalar) => write!(out, "{}", scalar.root()),
                None => write!(out, "a {}", self.type_name()),
            },
        }
    }
}
