//! Builds documents from JSON text, or from anything else that serde can read.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Document;
use crate::builder::Builder;

/// Input is not JSON, or is past a limit. The message never quotes the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(String);

impl ParseError {
    /// The lines after the first quote the input, which may be a Secret.
    fn new(error: impl fmt::Display) -> Self {
        Self(error.to_string().lines().next().unwrap_or_default().to_owned())
    }
}

impl Document {
    /// Parses JSON text.
    pub fn parse(json: &[u8]) -> Result<Self, ParseError> {
        let json = str::from_utf8(json).map_err(ParseError::new)?;
        let mut builder = Builder::for_input(json.len());
        let mut parser = sonic_rs::Deserializer::from_str(json);
        builder.deserialize(&mut parser).and_then(|()| parser.end()).map_err(ParseError::new)?;
        Ok(builder.finish())
    }

    /// Parses JSON text, with `null` in place of whatever nests deeper than any policy could read.
    /// A cluster stores far deeper objects than [`Self::parse`] takes, and one of them must not make
    /// its whole kind unreadable.
    pub fn parse_pruned(json: &str) -> Result<Self, ParseError> {
        // Unlike sonic, `serde_json` skips a value of any depth. It reads 128 levels itself.
        let mut builder = Builder::for_input(json.len()).pruning_below(120);
        let mut parser = serde_json::Deserializer::from_str(json);
        builder.deserialize(&mut parser).and_then(|()| parser.end()).map_err(ParseError::new)?;
        Ok(builder.finish())
    }

    /// Copies a `serde_json` tree.
    pub fn from_value(value: &serde_json::Value) -> Result<Self, ParseError> {
        Self::deserialize(value).map_err(ParseError::new)
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut builder = Builder::default();
        builder.deserialize(deserializer)?;
        Ok(builder.finish())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Builder {
    type Value = ();

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Builder {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.null();
        Ok(())
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.bool(value);
        Ok(())
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.int(value);
        Ok(())
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.uint(value);
        Ok(())
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.float(value);
        Ok(())
    }

    #[inline]
    fn visit_str<E: de::Error>(self, value: &str) -> Result<(), E> {
        self.string(value).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if self.prunes_here() {
            return IgnoredAny.visit_seq(items).map(|_| self.null());
        }
        let opened = self.begin().map_err(de::Error::custom)?;
        while items.next_element_seed(&mut *self)?.is_some() {
            self.check_size().map_err(de::Error::custom)?;
        }
        self.end_array(opened);
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        if self.prunes_here() {
            return IgnoredAny.visit_map(members).map(|_| self.null());
        }
        let opened = self.begin().map_err(de::Error::custom)?;
        while members.next_key_seed(&mut *self)?.is_some() {
            members.next_value_seed(&mut *self)?;
            self.check_size().map_err(de::Error::custom)?;
        }
        self.end_object(opened);
        Ok(())
    }
}
