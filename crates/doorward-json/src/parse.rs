//! Builds documents from JSON text.
//!
//! The document keeps the whole text, so a string without escapes is a range of it and is not copied.
//! A serde parser cannot do that: with sonic-rs, a pod took 50% longer. Unusual escapes and numbers
//! are left to `serde_json`.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, IgnoredAny, Visitor};

use crate::builder::Builder;
use crate::deferred::{DEFERRED_DEPTH, DEFERRED_KEY, MAX_DEFERRED, array_length};
use crate::{Document, LimitError, MAX_DEPTH};

/// Input is not JSON, or is past a limit. The message never quotes the input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(pub(crate) String);

/// Bytes from an API server as text. It stores some fields without looking at their bytes, and Go
/// reads those that are not UTF-8 as U+FFFD.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}

impl Document {
    /// Parses any JSON that Go takes. A container below [`MAX_DEPTH`], or a number past the range of
    /// a double, stays [unparsed](crate::View::Unparsed), so that the rest can still be read.
    pub fn parse(json: &[u8]) -> Result<Self, ParseError> {
        Self::parse_text(&decode_text(json))
    }

    /// Like [`parse`](Self::parse), for what is [decoded](decode_text) already.
    pub fn parse_text(json: &str) -> Result<Self, ParseError> {
        Self::parse_at(json, 0, 0)
    }

    /// Like [`parse`](Self::parse), for an AdmissionReview. Its objects' `managedFields` are parsed only
    /// if they are read, and a syntax error in them makes them unparsed.
    pub fn parse_review(json: &[u8]) -> Result<Self, ParseError> {
        Self::parse_at(&decode_text(json), 0, MAX_DEFERRED)
    }

    pub(crate) fn parse_at(
        json: &str,
        depth: usize,
        max_deferred: usize,
    ) -> Result<Self, ParseError> {
        let read = || {
            let builder = Builder::over_text(json)?.at_depth(depth);
            let mut parser = Parser { json, builder, max_deferred };
            let end = parser.value(0)?;
            match parser.token(end) {
                Ok((_, at)) => Err(Failure::Unexpected(at)),
                Err(_) => Ok(parser.builder.finish()),
            }
        };
        read().map_err(|failure| failure.into_error(json))
    }
}

enum Failure {
    /// At this byte.
    Unexpected(usize),
    Limit(LimitError),
}

impl From<LimitError> for Failure {
    fn from(limit: LimitError) -> Self {
        Self::Limit(limit)
    }
}

impl Failure {
    fn into_error(self, json: &str) -> ParseError {
        ParseError(match self {
            Self::Limit(limit) => limit.to_string(),
            Self::Unexpected(at) if at >= json.len() => "it ends before its value does".to_owned(),
            Self::Unexpected(at) => {
                let before = json.as_bytes().get(..at).unwrap_or_default();
                let lines = before.rsplit(|&byte| byte == b'\n');
                let column = lines.clone().next().map_or(0, <[u8]>::len) + 1;
                format!("a syntax error at line {} column {column}", lines.count())
            }
        })
    }
}

/// Each method reads what begins at a position, and returns the position after it.
struct Parser<'j> {
    json: &'j str,
    builder: Builder,
    max_deferred: usize,
}

impl<'j> Parser<'j> {
    /// The next byte that is not white space, and where it is.
    #[inline(always)]
    fn token(&self, at: usize) -> Result<(u8, usize), Failure> {
        match self.json.as_bytes().get(at) {
            Some(&byte) if byte > b' ' => Ok((byte, at)),
            _ => self.token_after_space(at).ok_or(Failure::Unexpected(self.json.len())),
        }
    }

    /// The API server sends no white space.
    #[cold]
    fn token_after_space(&self, at: usize) -> Option<(u8, usize)> {
        self.rest(at).bytes().zip(at..).find(|(byte, _)| !b" \n\r\t".contains(byte))
    }

    /// Where the next token is, if it is this byte.
    #[inline(always)]
    fn expect(&self, byte: u8, at: usize) -> Result<usize, Failure> {
        let (found, at) = self.token(at)?;
        if found == byte { Ok(at) } else { Err(Failure::Unexpected(at)) }
    }

    fn rest(&self, at: usize) -> &'j str {
        self.json.get(at..).unwrap_or_default()
    }

    #[inline(always)]
    fn value(&mut self, at: usize) -> Result<usize, Failure> {
        self.builder.check_size()?;
        match self.token(at)? {
            (b'"', at) => self.string(at),
            (b'{' | b'[', at) if self.builder.depth() == MAX_DEPTH => self.unparsed(at),
            (b'{', at) => self.object(at),
            (b'[', at) => self.array(at),
            (_, at) => self.word(at),
        }
    }

    #[inline(always)]
    fn object(&mut self, at: usize) -> Result<usize, Failure> {
        match self.token(at + 1)? {
            // Half of all objects are the empty leaves of `managedFields`.
            (b'}', end) => {
                self.builder.empty_object();
                Ok(end + 1)
            }
            _ => self.members(at),
        }
    }

    fn members(&mut self, mut separator: usize) -> Result<usize, Failure> {
        let opened = self.builder.begin()?;
        loop {
            let key = self.expect(b'"', separator + 1)?;
            let end = self.string(key)?;
            let end = self.value(self.expect(b':', end)? + 1)?;
            match self.token(end)? {
                (b',', comma) => separator = comma,
                (b'}', end) => {
                    self.builder.end_object(opened);
                    return Ok(end + 1);
                }
                (_, at) => return Err(Failure::Unexpected(at)),
            }
        }
    }

    fn array(&mut self, at: usize) -> Result<usize, Failure> {
        if self.builder.depth() == DEFERRED_DEPTH
            && self.builder.deferred < self.max_deferred
            && self.json.get(..at).is_some_and(|before| before.ends_with(DEFERRED_KEY))
            && let Some(length) = array_length(self.rest(at).as_bytes())
        {
            self.builder.deferred_in_text(at..at + length);
            return Ok(at + length);
        }
        let opened = self.builder.begin()?;
        let mut next = match self.token(at + 1)? {
            end @ (b']', _) => end,
            _ => (b',', at),
        };
        while let (b',', comma) = next {
            let end = self.value(comma + 1)?;
            next = self.token(end)?;
        }
        let (b']', end) = next else { return Err(Failure::Unexpected(next.1)) };
        self.builder.end_array(opened);
        Ok(end + 1)
    }

    #[inline(always)]
    fn string(&mut self, quote: usize) -> Result<usize, Failure> {
        match special_byte(self.json.as_bytes(), quote + 1) {
            (b'"', end) => {
                self.builder.string_in_text(quote + 1..end);
                Ok(end + 1)
            }
            special => self.escaped_string(quote, special),
        }
    }

    #[inline(never)]
    fn escaped_string(&mut self, quote: usize, mut special: (u8, usize)) -> Result<usize, Failure> {
        let (bytes, mut only_quotes) = (self.json.as_bytes(), true);
        while let (b'\\', at) = special {
            only_quotes &= bytes.get(at + 1) == Some(&b'"');
            special = special_byte(bytes, at + 2);
        }
        let (b'"', end) = special else { return Err(Failure::Unexpected(special.1)) };
        // JSON inside JSON, as in the keys of `managedFields` and in annotations.
        if only_quotes {
            let content = self.json.get(quote + 1..end).unwrap_or_default();
            return Ok(self.builder.string_without(content, '\\').map(|()| end + 1)?);
        }
        let literal = self.json.get(quote..=end).unwrap_or_default();
        let content = serde_json::Deserializer::from_str(literal).deserialize_bytes(Unescaped);
        self.builder.string(&content.map_err(|_| Failure::Unexpected(quote))?)?;
        Ok(end + 1)
    }

    /// A number, `true`, `false` or `null`.
    #[inline(never)]
    fn word(&mut self, at: usize) -> Result<usize, Failure> {
        let rest = self.rest(at);
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let word = rest.get(..rest.bytes().take_while(is_in_word).count()).unwrap_or_default();
        match word {
            "null" => self.builder.null(),
            "true" => self.builder.bool(true),
            "false" => self.builder.bool(false),
            _ if self.number(word).is_some() => {}
            _ => return self.unparsed(at),
        }
        Ok(at + word.len())
    }

    fn number(&mut self, word: &str) -> Option<()> {
        if let (Some(b'1'..=b'9'), Ok(whole)) = (word.bytes().next(), word.parse()) {
            self.builder.uint(whole);
            return Some(());
        }
        // Rust reads more forms than JSON has, such as `+1`, `01` and `inf`.
        serde_json::from_str::<serde_json::Number>(word).ok()?;
        match word.parse() {
            Ok(whole) => self.builder.int(whole),
            Err(_) => self.builder.float(word.parse().ok().filter(|it: &f64| it.is_finite())?),
        }
        Some(())
    }

    #[cold]
    fn unparsed(&mut self, at: usize) -> Result<usize, Failure> {
        // `serde_json` skips a value of any depth, and a number of any size.
        let mut values = serde_json::Deserializer::from_str(self.rest(at)).into_iter();
        let Some(Ok(IgnoredAny)) = values.next() else { return Err(Failure::Unexpected(at)) };
        let end = at + values.byte_offset();
        self.builder.unparsed_in_text(at..end);
        Ok(end)
    }
}

/// Reads a string literal as bytes, since `serde_json` refuses a lone surrogate in a string.
struct Unescaped;

impl Visitor<'_> for Unescaped {
    type Value = String;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        // A lone surrogate comes as three bytes, of which this is the first. In Go it is one U+FFFD.
        const SURROGATE: &[u8] = &[0xED];
        let pieces = bytes.utf8_chunks().flat_map(|chunk| {
            [chunk.valid(), if chunk.invalid() == SURROGATE { "\u{fffd}" } else { "" }]
        });
        Ok(str::from_utf8(bytes).map_or_else(|_| pieces.collect(), str::to_owned))
    }
}

/// The first quote, backslash or control character from `at` on, and where it is. The end counts as a
/// control character.
#[inline(always)]
fn special_byte(bytes: &[u8], mut at: usize) -> (u8, usize) {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // Sets the high bit of the first byte that is less than `limit`, and of none before it.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word;
    for chunk in bytes.get(at..).unwrap_or_default().as_chunks().0 {
        let word = u64::from_le_bytes(*chunk);
        // Flipping this bit moves the quote to just above the control characters.
        let found = below(word ^ (ONES * 0x02), b'!') | below(word ^ (ONES * u64::from(b'\\')), 1);
        let found = found & (ONES << 7);
        if found != 0 {
            let bit = found.trailing_zeros() & !7;
            return ((word >> bit) as u8, at + bit as usize / 8);
        }
        at += 8;
    }
    special_byte_near_the_end(bytes, at)
}

#[cold]
fn special_byte_near_the_end(bytes: &[u8], at: usize) -> (u8, usize) {
    let mut tail = bytes.get(at..).unwrap_or_default().iter().copied().zip(at..);
    tail.find(|&(byte, _)| matches!(byte, b'"' | b'\\' | ..b' ')).unwrap_or((0, bytes.len()))
}
