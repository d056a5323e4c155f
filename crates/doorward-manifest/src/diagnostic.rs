//! An error in a file, and where it is.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use crate::text::{head, printable, tail};
use crate::{FieldPath, Source};

/// Characters shown before the pointer, above it and after it.
const EXCERPT_CHARS: usize = 70;
/// Characters shown of a message, which may quote a value of any size.
const MESSAGE_CHARS: usize = 1000;

/// How grave a [`Diagnostic`] is, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl Severity {
    /// `info`, `warning` or `error`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

/// An error in a file. `Display` gives one line, and [`render`](Self::render) adds the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    file: String,
    place: Place,
    excerpt: Option<Excerpt>,
    message: String,
    help: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Place {
    File,
    Text { line: usize, column: usize },
    Field(FieldPath),
}

/// One line, already clipped and escaped, and the part of it to point at.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Excerpt {
    text: String,
    pointer: Range<usize>,
}

impl Diagnostic {
    /// An error that concerns a whole file.
    pub fn new(file: impl Into<String>, message: impl Into<String>) -> Self {
        let (file, message) = (file.into(), head(&message.into(), MESSAGE_CHARS).into_owned());
        Self(Box::new(Details { file, place: Place::File, excerpt: None, message, help: None }))
    }

    /// A file has more than `limit` bytes.
    pub fn too_large(file: impl Into<String>, limit: usize) -> Self {
        let message = format!("the file is larger than {} MiB", limit >> 20);
        Self::new(file, message).with_help("split it into several files")
    }

    /// A file cannot be opened or read.
    pub fn unreadable(file: impl Into<String>, error: &std::io::Error) -> Self {
        Self::new(file, format!("cannot be read: {error}"))
    }

    /// An error in a range of bytes of [`Source::text`].
    pub fn in_source(source: &Source, range: Range<usize>, message: impl Into<String>) -> Self {
        let start = source.text().floor_char_boundary(range.start);
        let (line, extent) = source.line_at(start);
        let column = source.column_at(extent.start, start) + 1;
        let pointer = start - extent.start..range.end.saturating_sub(extent.start);
        let mut diagnostic = Self::new(source.name(), message);
        diagnostic.0.place = Place::Text { line, column };
        diagnostic.0.excerpt = Some(Excerpt::new(source.slice(extent), pointer));
        diagnostic
    }

    pub(crate) fn in_field(name: &str, path: FieldPath, message: impl Into<String>) -> Self {
        let mut diagnostic = Self::new(name, message);
        if !path.segments().is_empty() {
            diagnostic.0.place = Place::Field(path);
        }
        diagnostic
    }

    /// Shows the line of `string` in which `range` begins.
    pub(crate) fn with_excerpt(mut self, string: &str, range: Range<usize>) -> Self {
        let (before, after) = string.split_at(string.floor_char_boundary(range.start));
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let end = before.len() + after.find('\n').unwrap_or(after.len());
        let line = string.get(start..end).unwrap_or_default();
        self.0.excerpt =
            Some(Excerpt::new(line, before.len() - start..range.end.saturating_sub(start)));
        self
    }

    /// Adds a hint on how to fix the error.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(head(&help.into(), MESSAGE_CHARS).into_owned());
        self
    }

    /// Suggests the `known` word that `given` may be a misspelling of.
    #[must_use]
    pub fn suggesting<'k>(self, given: &str, known: impl IntoIterator<Item = &'k str>) -> Self {
        let nearest = crate::nearest(given, known).map(|word| format!("did you mean `{word}`?"));
        nearest.into_iter().fold(self, Self::with_help)
    }

    /// The name of the file, or of the object that has none.
    pub fn file(&self) -> &str {
        &self.0.file
    }

    /// The line and the column in characters, both from 1, if the error is in a text.
    pub fn position(&self) -> Option<(usize, usize)> {
        if let Place::Text { line, column } = self.0.place { Some((line, column)) } else { None }
    }

    /// The field, if the error is in an object that has no text.
    pub fn field(&self) -> Option<&FieldPath> {
        if let Place::Field(path) = &self.0.place { Some(path) } else { None }
    }

    /// What is wrong, unescaped.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it, unescaped.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The message, and then any help in parentheses.
    pub fn message_with_help(&self) -> String {
        let help = self.help().map(|help| format!(" ({help})")).unwrap_or_default();
        format!("{}{help}", self.message())
    }

    /// The error as a compiler would show it, without a final line break.
    pub fn render(&self, colour: bool) -> String {
        self.render_as(Severity::Error, None, colour)
    }

    /// Like [`render`](Self::render), under a heading such as `warning[unused]`.
    pub fn render_as(&self, severity: Severity, id: Option<&str>, colour: bool) -> String {
        let level = match severity {
            Severity::Info => Level::INFO,
            Severity::Warning => Level::WARNING,
            Severity::Error => Level::ERROR,
        };
        let title = level.primary_title(printable(self.message()));
        let title = id.into_iter().fold(title, |title, id| title.id(id));
        let origin = self.origin();
        let line = self.position().map_or(1, |(line, _)| line);
        let group = match &self.0.excerpt {
            Some(Excerpt { text, pointer }) => title.element(
                Snippet::source(text)
                    .path(&origin)
                    .line_start(line)
                    .line_numbering(self.position().is_some())
                    .annotation(AnnotationKind::Primary.span(pointer.clone())),
            ),
            None => title.element(Origin::path(&origin)),
        };
        let group = group.elements(self.help().map(|help| Level::HELP.message(printable(help))));
        let rendered = if colour { Renderer::styled() } else { Renderer::plain() }.render(&[group]);
        // The renderer adds a position of its own to the origin, counted in the clipped excerpt.
        let column = self.0.excerpt.as_ref().map_or(1, Excerpt::column);
        rendered.replacen(&format!("{origin}:{line}:{column}"), &origin, 1)
    }

    fn origin(&self) -> String {
        let file = printable(self.file());
        match &self.0.place {
            Place::File => file.into_owned(),
            Place::Text { line, column } => format!("{file}:{line}:{column}"),
            Place::Field(path) => {
                format!("{file}: {}", printable(&head(&path.to_string(), MESSAGE_CHARS)))
            }
        }
    }
}

impl Excerpt {
    fn column(&self) -> usize {
        self.text.char_indices().take_while(|&(at, _)| at < self.pointer.start).count() + 1
    }

    fn new(line: &str, pointer: Range<usize>) -> Self {
        let (before, rest) = line.split_at(line.floor_char_boundary(pointer.start));
        let (marked, after) = rest.split_at(rest.ceil_char_boundary(pointer.len()));
        let [before, marked, after] =
            [tail(before, EXCERPT_CHARS), head(marked, EXCERPT_CHARS), head(after, EXCERPT_CHARS)]
                .map(|part| printable(&part).into_owned());
        Self { pointer: before.len()..before.len() + marked.len(), text: before + &marked + &after }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.origin(), printable(self.message()))?;
        self.help().map_or(Ok(()), |help| write!(f, " ({})", printable(help)))
    }
}

impl std::error::Error for Diagnostic {}
