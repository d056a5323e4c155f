//! The answer to "why is this write refused, slow or changed?".

use std::fmt::{self, Display, Formatter};

use serde::Serialize;

use super::Affected;

pub(super) const OTHER_CHANGES: &str =
    "Other changes, by defaults or by a mutator that was not asked";

/// What became of some manifests, or what an error message is about.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Explanation {
    /// One for each manifest.
    pub writes: Vec<Write>,
    /// One for each refusal in the message.
    pub leads: Vec<Lead>,
}

/// One dry run, and its path through admission.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Write {
    /// Such as `CREATE Pod shop/web`.
    pub request: String,
    /// How long the dry run took.
    pub seconds: f64,
    /// The API server's message, if it refused.
    pub refusal: Option<String>,
    /// What the client is warned of.
    pub warnings: Vec<String>,
    /// What the dry run cannot show.
    pub notes: Vec<String>,
    /// What differs in the object that would be stored, and no step accounts for.
    pub changes: Vec<String>,
    /// The policies and webhooks that match, in order.
    pub steps: Vec<Step>,
}

/// One webhook or policy in the path of a write.
#[derive(Debug, Clone, Serialize)]
pub struct Step {
    /// Which one.
    #[serde(flatten)]
    pub name: Affected,
    /// How long it took, if that is known.
    pub seconds: Option<f64>,
    /// What it does with the write, or would do.
    pub verdict: Verdict,
    /// `false` if the write is refused before it gets here.
    pub reached: bool,
    /// Its reason or error, or why the verdict is not known.
    pub message: Option<String>,
    /// Such as `set /metadata/labels/team: "web"`.
    pub changes: Vec<String>,
}

/// What one step does with a write.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the names say it")]
pub enum Verdict {
    Allowed,
    Changed,
    /// A policy that the object breaks only warns or audits.
    Warned,
    Denied,
    /// It gave no usable answer, and the write fails.
    Failed,
    /// It gave no usable answer, and the write goes on without it.
    FailedOpen,
    Unknown,
}

impl Verdict {
    pub(crate) fn refuses(self) -> bool {
        matches!(self, Self::Denied | Self::Failed)
    }
}

/// What one refusal in an error message says.
#[derive(Debug, Clone, Serialize)]
pub struct Lead {
    /// What it means, in a sentence or two.
    pub meaning: String,
    /// The webhooks or policies that it can be about.
    pub suspects: Vec<Affected>,
}

impl Explanation {
    pub(crate) fn is_about(&self, affected: &Affected) -> bool {
        let steps = self.writes.iter().flat_map(|write| &write.steps).map(|step| &step.name);
        let mut all = steps.chain(self.leads.iter().flat_map(|lead| &lead.suspects));
        // A finding can be about a policy as a whole, or about Doorward as a whole.
        let is_whole = affected.configuration == affected.webhook;
        all.any(|it| it == affected || is_whole && it.configuration == affected.configuration)
    }
}

impl Write {
    /// Such as `refused in 12 ms`.
    pub(super) fn outcome(&self) -> String {
        let is_changed =
            !self.changes.is_empty() || self.steps.iter().any(|it| it.verdict == Verdict::Changed);
        let outcome = match self.refusal {
            Some(_) => "refused",
            None if is_changed => "admitted with changes",
            None => "admitted",
        };
        if self.seconds == 0.0 {
            return outcome.to_owned();
        }
        format!("{outcome} in {}", duration(Some(self.seconds)))
    }
}

impl Step {
    pub(super) fn outcome(&self) -> String {
        let verdict = self.verdict.to_string().replace('-', " ");
        match self.verdict {
            _ if self.reached => verdict,
            Verdict::Unknown => "not reached".to_owned(),
            _ => format!("not reached; asked alone: {verdict}"),
        }
    }
}

pub(super) fn duration(seconds: Option<f64>) -> String {
    match seconds {
        None => "-".to_owned(),
        Some(seconds @ 1.0..) => format!("{seconds:.1} s"),
        Some(seconds) => format!("{:.0} ms", (seconds * 1000.0).ceil()),
    }
}

impl Display for Explanation {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let leads = self.leads.iter().map(|Lead { meaning, suspects }| {
            let names = suspects.iter().map(|it| format!("  {it} ({})\n", it.phase));
            format!("{meaning}\n{}", names.collect::<String>())
        });
        let parts: Vec<_> = self.writes.iter().map(Write::to_string).chain(leads).collect();
        f.write_str(&parts.join("\n"))
    }
}

impl Display for Write {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.request, self.outcome())?;
        self.refusal.iter().try_for_each(|message| writeln!(f, "  {message}"))?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "  Warning: {warning}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "  Note: {note}"))?;
        if self.steps.is_empty() && self.seconds > 0.0 {
            writeln!(f, "  No webhook and no admission policy matches it.")?;
        }
        let width = self.steps.iter().map(|it| it.name.to_string().len()).max().unwrap_or_default();
        for (number, step) in (1..).zip(&self.steps) {
            let Step { name, seconds, message, changes, .. } = step;
            let (time, outcome) = (duration(*seconds), step.outcome());
            writeln!(f, "  {number:>2}. {:17}  {name:width$}  {time:>7}  {outcome}", name.phase)?;
            message.iter().chain(changes).try_for_each(|line| writeln!(f, "        {line}"))?;
        }
        f.write_str(&super::text::block(OTHER_CHANGES, &self.changes.join("\n")))
    }
}
