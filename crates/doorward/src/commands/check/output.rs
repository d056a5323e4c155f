//! What `check` prints.

use std::io::{self, Write};

use anyhow::Result;
use doorward_core::Status;
use doorward_json::{Document, Draft, apply_patch, diff};
use doorward_manifest::Manifest;
use serde::Serialize;

use super::requests::is_review;
use crate::admit::Admitted;
use crate::files::place;
use crate::terminal::{self, BAD, CAUTION, GOOD, NOTE, count, paint, plain};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Default)]
pub struct Tally {
    allowed: usize,
    refused: usize,
    mutated: usize,
}

impl Tally {
    pub fn add(&mut self, admitted: &Admitted) {
        *if admitted.refusal.is_some() { &mut self.refused } else { &mut self.allowed } += 1;
        self.mutated += usize::from(admitted.mutated.is_some());
    }

    pub fn is_empty(&self) -> bool {
        self.allowed + self.refused == 0
    }
}

#[derive(Serialize)]
struct Line<'a> {
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a Status>,
    warnings: &'a [String],
    object: Document,
}

impl Format {
    pub fn write(self, out: &mut impl Write, input: &Manifest, admitted: &Admitted) -> Result<()> {
        match self {
            Self::Text => Ok(text(out, input, admitted)?),
            Self::Json => {
                let status = admitted.refusal.as_ref();
                let line = Line {
                    allowed: status.is_none(),
                    status,
                    warnings: &admitted.warnings,
                    object: as_written(input, admitted)?,
                };
                Ok(writeln!(out, "{}", terminal::json(&line)?)?)
            }
        }
    }

    pub fn summarize(
        self,
        out: &mut impl Write,
        &Tally { allowed, refused, mutated }: &Tally,
    ) -> io::Result<()> {
        let summary = format!(
            "{}: {allowed} allowed, {refused} refused, {mutated} mutated",
            count(allowed + refused, "object")
        );
        match self {
            Self::Text if allowed + refused > 0 => {
                writeln!(out, "{}", paint(if refused > 0 { BAD } else { GOOD }, summary))
            }
            _ => Ok(()),
        }
    }
}

/// The input with the mutations and nothing else: it gains no namespace, and keeps its nulls.
fn as_written(input: &Manifest, admitted: &Admitted) -> Result<Document> {
    if is_review(input) || admitted.object().is_null() {
        return Ok(Document::copy_of(admitted.object()));
    }
    let written = Document::from_value(input.value())?;
    let changes = diff(admitted.original(), admitted.object());
    let mut object = Draft::from(written.root());
    Ok(match apply_patch(&mut object, changes.into_iter().map(Into::into).collect()) {
        Ok(()) => object.freeze()?,
        // A mutation removed the namespace that the input never had, or made too many changes.
        Err(_) => Document::copy_of(admitted.object()),
    })
}

fn text(out: &mut impl Write, input: &Manifest, admitted: &Admitted) -> io::Result<()> {
    let prefix = if is_review(input) { "request.object." } else { "" };
    let subject = plain(admitted.subject());
    let mut line = |field: Option<&str>, style, word: &str, message: &str| {
        let place =
            place(input, &field.map(|field| format!("{prefix}{field}")).unwrap_or_default());
        let field = field.map(|field| format!("{field}: ")).unwrap_or_default();
        writeln!(
            out,
            "{}: {}: {subject}: {}{}",
            plain(place),
            paint(style, word),
            plain(field),
            plain(message)
        )
    };
    admitted.warnings.iter().try_for_each(|warning| line(None, CAUTION, "warning", warning))?;
    match &admitted.refusal {
        Some(status) if status.details.causes.is_empty() => line(
            None,
            BAD,
            if status.code == 503 { "unavailable" } else { "error" },
            &status.message,
        )?,
        Some(status) => status
            .details
            .causes
            .iter()
            .try_for_each(|cause| line(cause.field.as_deref(), BAD, "denied", &cause.message))?,
        None => {}
    }
    if admitted.mutated.is_some() {
        let mutators: Vec<_> = admitted.mutators.iter().map(String::as_str).collect();
        let by =
            if mutators.is_empty() { "a policy that then failed" } else { &mutators.join(", ") };
        line(None, NOTE, "mutated", &format!("by {by}"))?;
        terminal::diff(admitted.original(), admitted.object())
            .iter()
            .try_for_each(|line| writeln!(out, "    {line}"))?;
    }
    Ok(())
}
