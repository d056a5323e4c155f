//! What `check` prints.

use std::io::{self, Write};

use anyhow::Result;
use doorward_core::Status;
use doorward_json::Document;
use doorward_manifest::Manifest;
use doorward_runtime::files::position;
use doorward_runtime::{Admitted, is_review};
use serde::Serialize;

use crate::terminal::{self, BAD, CAUTION, GOOD, NOTE, count, paint, plain};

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

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { allowed, refused, mutated } = *self;
        let all = count(allowed + refused, "object");
        let summary = format!("{all}: {allowed} allowed, {refused} refused, {mutated} mutated");
        writeln!(out, "{}", paint(if refused > 0 { BAD } else { GOOD }, summary))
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

pub fn json(out: &mut impl Write, input: &Manifest, admitted: &Admitted) -> Result<()> {
    let (status, object) = (admitted.refusal.as_ref(), admitted.as_written(input)?);
    let line = Line { allowed: status.is_none(), status, warnings: &admitted.warnings, object };
    Ok(writeln!(out, "{}", terminal::json(&line)?)?)
}

pub fn text(out: &mut impl Write, input: &Manifest, admitted: &Admitted) -> io::Result<()> {
    let prefix = if is_review(input) { "request.object." } else { "" };
    let subject = plain(admitted.subject());
    let mut line = |field: Option<&str>, style, word: &str, message: &str| {
        let path = field.map(|field| format!("{prefix}{field}"));
        let at = position(input, &path.unwrap_or_default());
        let field = field.map(|field| format!("{field}: ")).unwrap_or_default();
        let (at, word, message) = (plain(at), paint(style, word), plain(field + message));
        writeln!(out, "{at}: {word}: {subject}: {message}")
    };
    admitted.warnings.iter().try_for_each(|warning| line(None, CAUTION, "warning", warning))?;
    match &admitted.refusal {
        Some(Status { details, code, message, .. }) if details.causes.is_empty() => {
            line(None, BAD, if *code == 503 { "unavailable" } else { "error" }, message)?;
        }
        Some(status) => {
            for cause in &status.details.causes {
                line(cause.field.as_deref(), BAD, "denied", &cause.message)?;
            }
        }
        None => {}
    }
    if admitted.mutated.is_some() {
        let mutators: Vec<_> = admitted.mutators.iter().map(String::as_str).collect();
        let by =
            if mutators.is_empty() { "a policy that then failed" } else { &mutators.join(", ") };
        line(None, NOTE, "mutated", &format!("by {by}"))?;
        let diff = terminal::diff(admitted.original(), admitted.object());
        diff.iter().try_for_each(|line| writeln!(out, "    {line}"))?;
    }
    Ok(())
}
