//! The text of one file.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::Diagnostic;

/// The largest file that is read. Whoever reads from a pipe can stop one byte past it.
pub const MAX_FILE_BYTES: usize = 512 << 20;

/// A named text, shared by the manifests read from it.
pub struct Source {
    name: String,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// Decodes a file as kubectl does: UTF-8, or what its byte-order mark says, with U+FFFD in place of
    /// malformed bytes.
    pub fn new(name: impl Into<String>, bytes: &[u8]) -> Result<Arc<Self>, Diagnostic> {
        let name = name.into();
        if bytes.len() > MAX_FILE_BYTES {
            let message = format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Diagnostic::new(name, message).with_help("split it into several files"));
        }
        let (text, _, _) = encoding_rs::UTF_8.decode(bytes);
        Ok(Arc::new(Self { name, text: text.into_owned(), line_starts: OnceLock::new() }))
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
            [0].into_iter().chain(self.text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        let number = starts.partition_point(|&start| start <= offset);
        let start = starts.get(number - 1).copied().unwrap_or_default();
        let next = starts.get(number).copied().unwrap_or(self.text.len());
        (number, start..start + self.slice(start..next).trim_end_matches(['\r', '\n']).len())
    }
}

/// Leaves the text out: it may hold Secrets.
impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("name", &self.name).finish_non_exhaustive()
    }
}
