//! The text of one file, or of the part that is being read.

use std::fmt;
use std::io::Read;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use encoding_rs::{Decoder, UTF_8};

use crate::{Diagnostic, MAX_FILE_BYTES};

/// The least that is read of a file at a time.
const BLOCK_BYTES: usize = 64 << 10;

/// A named text, shared by the manifests read from it.
pub struct Source {
    name: String,
    text: String,
    /// How many lines of the file come before the text, and how many characters of its first line.
    skipped: (usize, usize),
    line_starts: OnceLock<Vec<u32>>,
}

impl Source {
    /// Decodes a file as kubectl does: UTF-8, or what its byte-order mark says, with U+FFFD in place of
    /// malformed bytes.
    pub fn new(name: impl Into<String>, bytes: &[u8]) -> Result<Arc<Self>, Diagnostic> {
        let name = name.into();
        if bytes.len() > MAX_FILE_BYTES {
            return Err(Diagnostic::too_large(name, MAX_FILE_BYTES));
        }
        Ok(Self::part(name, UTF_8.decode(bytes).0.into_owned(), (0, 0)))
    }

    pub(crate) fn part(name: String, text: String, skipped: (usize, usize)) -> Arc<Self> {
        Arc::new(Self { name, text, skipped, line_starts: OnceLock::new() })
    }

    /// The name that diagnostics show.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The decoded text, without a byte-order mark.
    pub fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn slice(&self, range: Range<usize>) -> &str {
        self.text.get(range).unwrap_or_default()
    }

    /// The number of the line that holds `offset`, from 1, and that line's extent without its ending.
    pub(crate) fn line_at(&self, offset: usize) -> (usize, Range<usize>) {
        let starts = self.line_starts.get_or_init(|| {
            [0].into_iter()
                .chain(self.text.match_indices('\n').map(|(at, _)| at as u32 + 1))
                .collect()
        });
        let number = starts.partition_point(|&start| start as usize <= offset);
        let start = starts.get(number - 1).map_or(0, |&it| it as usize);
        let next = starts.get(number).map_or(self.text.len(), |&it| it as usize);
        let end = start + self.slice(start..next).trim_end_matches(['\r', '\n']).len();
        (self.skipped.0 + number, start..end)
    }

    /// How many characters come before `offset` in its line, which begins at `line_start` in this text.
    pub(crate) fn column_at(&self, line_start: usize, offset: usize) -> usize {
        let skipped = if line_start == 0 { self.skipped.1 } else { 0 };
        skipped + self.slice(line_start..offset).chars().count()
    }
}

/// Leaves the text out: it may hold Secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}

/// What has not been read of a file yet.
pub(crate) struct Unread {
    reader: Box<dyn Read + Send>,
    decoder: Decoder,
    limit: usize,
    /// How many bytes have been read.
    pub(crate) read: usize,
    pub(crate) has_ended: bool,
}

impl Unread {
    pub(crate) fn new(reader: Box<dyn Read + Send>, limit: usize) -> Self {
        Self { reader, decoder: UTF_8.new_decoder(), limit, read: 0, has_ended: false }
    }

    /// The text of `source` from `offset` on, and half as much again of the file.
    pub(crate) fn after(
        &mut self,
        source: &Source,
        offset: usize,
    ) -> Result<Arc<Source>, Diagnostic> {
        let (done, kept) = source.text.split_at_checked(offset).unwrap_or_default();
        let line_start = done.rfind('\n').map_or(0, |at| at + 1);
        let lines = source.skipped.0 + done.bytes().filter(|byte| *byte == b'\n').count();
        let wanted = kept.len() + BLOCK_BYTES.max(kept.len() / 2);
        let mut text = String::with_capacity(wanted + BLOCK_BYTES);
        text.push_str(kept);
        while text.len() < wanted && !self.has_ended {
            text.push_str(&self.next_block(&source.name)?);
        }
        Ok(Source::part(source.name.clone(), text, (lines, source.column_at(line_start, offset))))
    }

    fn next_block(&mut self, name: &str) -> Result<String, Diagnostic> {
        let mut bytes = Vec::with_capacity(BLOCK_BYTES);
        let read = self.reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut bytes);
        self.read += read.map_err(|error| Diagnostic::unreadable(name, &error))?;
        if self.read > self.limit {
            return Err(Diagnostic::too_large(name, self.limit));
        }
        self.has_ended = bytes.len() < BLOCK_BYTES;
        let mut text =
            String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        _ = self.decoder.decode_to_string(&bytes, &mut text, self.has_ended);
        Ok(text)
    }
}
