//! What `check` prints, in each format.

use std::io::Write;

use anyhow::Result;
use doorward_core::{Detail, Explanation, RuleResult, Status};
use doorward_json::Json;
use doorward_lint::{Finding, Id};
use doorward_manifest::{Diagnostic, Manifest};
use doorward_runtime::{Admitted, is_review};
use serde::Serialize;
use serde_json::Value;

use super::text::{self, Tally};
use super::{FailOn, reports};
use crate::ci::junit::Suites;
use crate::ci::{Annotation, github, sarif};
use crate::terminal;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Github,
    Junit,
}

impl Format {
    /// Only JSON has the rules that passed.
    pub fn detail(self) -> Detail {
        if self == Self::Json { Detail::Full } else { Detail::Failures }
    }
}

pub struct Output<W> {
    out: W,
    format: Format,
    fail_on: FailOn,
    tally: Tally,
    /// These two formats are one document each, which is written at the end.
    annotations: Vec<Annotation>,
    suites: Suites,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<&'a Status>,
    warnings: &'a [String],
    object: Value,
    file: &'a str,
    line: Option<usize>,
    results: &'a [RuleResult],
    effective_object: Json<'a>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    explanations: &'a [Explanation],
}

impl<W: Write> Output<W> {
    pub fn new(out: W, format: Format, fail_on: FailOn) -> Self {
        let (tally, annotations, suites) = Default::default();
        Self { out, format, fail_on, tally, annotations, suites }
    }

    pub fn is_empty(&self) -> bool {
        self.tally.is_empty()
    }

    pub fn add(&mut self, input: &Manifest, admitted: &Admitted) -> Result<()> {
        self.tally.add(admitted);
        match self.format {
            Format::Text => text::write(&mut self.out, input, admitted)?,
            Format::Json => writeln!(self.out, "{}", terminal::json(&Line::new(input, admitted))?)?,
            Format::Sarif | Format::Github => {
                self.annotate(reports::annotations(input, admitted))?
            }
            Format::Junit => {
                self.suites.add(input.file(), reports::test_case(input, admitted, self.fail_on))?
            }
        }
        // The other formats have no place for it.
        if !matches!(self.format, Format::Text | Format::Json) {
            super::explain::write(&mut anstream::stderr(), input, admitted)?;
        }
        Ok(())
    }

    /// Reports an input that could not be checked.
    pub fn invalid(&mut self, error: Diagnostic) -> Result<()> {
        match self.format {
            Format::Text | Format::Json => {}
            Format::Sarif | Format::Github => {
                self.annotate(vec![Annotation::from(&Finding::new(Id::Invalid, error.clone()))])?;
            }
            Format::Junit => self.suites.add(error.file(), reports::invalid_test_case(&error))?,
        }
        self.out.flush()?;
        terminal::report(&error.into());
        Ok(())
    }

    fn annotate(&mut self, mut annotations: Vec<Annotation>) -> Result<()> {
        if self.format == Format::Sarif {
            self.annotations.append(&mut annotations);
            sarif::check_size(self.annotations.len())?;
        }
        Ok(annotations
            .iter()
            .try_for_each(|annotation| github::write(&mut self.out, annotation))?)
    }

    pub fn finish(mut self) -> Result<W> {
        match self.format {
            Format::Text if !self.is_empty() => self.tally.write(&mut self.out)?,
            Format::Sarif => sarif::write(&mut self.out, &self.annotations)?,
            Format::Junit => self.out.write_all(self.suites.into_xml()?.as_bytes())?,
            Format::Text | Format::Json | Format::Github => {}
        }
        Ok(self.out)
    }
}

impl<'a> Line<'a> {
    fn new(input: &'a Manifest, admitted: &'a Admitted) -> Self {
        let written = if is_review(input) {
            input.value().pointer("/request/object")
        } else {
            Some(input.value())
        };
        Self {
            allowed: admitted.refusal.is_none(),
            status: admitted.refusal.as_ref(),
            warnings: &admitted.warnings,
            object: admitted.with_mutations(written.unwrap_or(&Value::Null)),
            file: input.file(),
            line: input.line(),
            results: &admitted.results,
            effective_object: admitted.effective_object(),
            explanations: &admitted.explanations,
        }
    }
}
