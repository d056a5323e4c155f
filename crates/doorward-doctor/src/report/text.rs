//! The whole report for a terminal: the table, the findings, and what was not checked.

use std::fmt::{self, Display, Formatter};

use super::{Finding, Impact, NotChecked, Report, Severity};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match &self.explanation {
            Some(explanation) => write!(f, "{explanation}")?,
            None => self.write_table(f)?,
        }
        for (heading, findings) in self.sections() {
            writeln!(f, "\n{heading}:")?;
            findings.iter().try_for_each(|finding| write!(f, "\n{finding}"))?;
        }
        for finding in &self.ignored {
            writeln!(f, "\nignored: {}", finding.title())?;
        }
        for (NotChecked { check, reason, .. }, names) in self.gaps() {
            writeln!(
                f,
                "\nnot checked: {check}\n  Why: {reason}\n  For: {}",
                names.join("\n       ")
            )?;
        }
        writeln!(f, "\n{}", self.totals())
    }
}

impl Report {
    /// The findings under their headings.
    pub(super) fn sections(&self) -> impl Iterator<Item = (&'static str, &[Finding])> {
        let blocking = self.findings.partition_point(|it| it.impact == Impact::Blocked);
        let (now, others) = self.findings.split_at(blocking);
        let heading = if now.is_empty() { "Findings" } else { "Other findings" };
        [("Writes that fail now", now), (heading, others)].into_iter().filter(|it| !it.1.is_empty())
    }

    pub(super) fn totals(&self) -> String {
        let optional = |label, count| (count > 0).then(|| format!("{label}: {count}."));
        let [errors, warnings, notes] =
            [Severity::Error, Severity::Warning, Severity::Info].map(|it| self.count(it));
        let parts = [
            Some(format!("Webhooks: {}.", self.webhooks.len())),
            optional("Policies", self.policies.len()),
            Some(format!("Errors: {errors}. Warnings: {warnings}. Notes: {notes}.")),
            optional("Ignored", self.ignored.len()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Each check that could not run for one reason, with the webhooks that it is missing for.
    pub(super) fn gaps(&self) -> Vec<(&NotChecked, Vec<String>)> {
        let mut skipped: Vec<_> = self.not_checked.iter().collect();
        skipped.sort_by_key(|it| (it.check, &it.reason));
        let groups = skipped.chunk_by(|a, b| (a.check, &a.reason) == (b.check, &b.reason));
        let named = groups.filter_map(|group| {
            let first = *group.first()?;
            let names = match group.len() {
                _ if first.webhook.is_empty() => vec!["the cluster".to_owned()],
                all @ 2..
                    if all == self.webhooks.len()
                        && group
                            .iter()
                            .zip(&self.webhooks)
                            .all(|(gap, it)| gap.is_about(&it.name)) =>
                {
                    vec!["every webhook".to_owned()]
                }
                _ => {
                    group.iter().map(|it| format!("{}/{}", it.configuration, it.webhook)).collect()
                }
            };
            Some((first, names))
        });
        named.collect()
    }

    fn write_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.webhooks.is_empty() && self.findings.is_empty() {
            writeln!(f, "This cluster has no admission webhooks.")?;
        }
        let health = |health: &dyn Display| health.to_string().replace('-', " ");
        let webhooks = self.webhooks.iter().map(|it| {
            [it.name.to_string(), it.name.phase.to_string(), health(&it.health), it.if_down.clone()]
        });
        write_columns(f, ["WEBHOOK", "TYPE", "HEALTH", "WHILE IT IS DOWN"], webhooks)?;
        if !self.policies.is_empty() {
            writeln!(f)?;
        }
        let policies = self.policies.iter();
        let policies =
            policies.map(|it| [it.name.to_string(), it.name.phase.to_string(), health(&it.health)]);
        write_columns(f, ["POLICY/BINDING", "TYPE", "HEALTH"], policies)
    }
}

/// A table, unless it has no rows.
fn write_columns<const N: usize>(
    f: &mut Formatter<'_>,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<_> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(String::len).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or_default());
    rows.iter().filter(|_| rows.len() > 1).try_for_each(|row| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        writeln!(f, "{}", cells.collect::<String>().trim_end())
    })
}

impl Finding {
    /// Such as `error[unreachable]: tenancy/tenancy.example.com and 2 more`.
    pub(super) fn title(&self) -> String {
        format!("{}[{}]: {}", self.severity, self.id, super::list_some(&self.names(), 1))
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.affects.iter().map(ToString::to_string).collect()
    }
}

/// A heading with indented lines, unless there are none.
pub(super) fn block(heading: &str, text: &str) -> String {
    let lines: String = text.lines().map(|line| format!("    {line}\n")).collect();
    if lines.is_empty() { lines } else { format!("  {heading}:\n{lines}") }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n  {}", self.title(), self.message)?;
        if self.affects.len() > 1 {
            f.write_str(&block("Affects", &self.names().join("\n")))?;
        }
        write!(f, "{}{}", block("Evidence", &self.evidence), block("Fix", &self.fix.to_string()))
    }
}
