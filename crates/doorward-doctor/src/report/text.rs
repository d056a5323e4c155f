//! The report for a terminal: the table, the findings, and what was not checked.

use std::fmt::{self, Display, Formatter};

use super::{Finding, Report, Severity, name_of};

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.webhooks.is_empty() {
            return writeln!(f, "This cluster has no admission webhooks.");
        }
        self.write_table(f)?;
        for finding in &self.findings {
            write!(f, "\n{finding}")?;
        }
        self.write_not_checked(f)?;
        let count = |severity| self.findings.iter().filter(|x| x.severity == severity).count();
        let (errors, warnings) = (count(Severity::Error), count(Severity::Warning));
        let (all, notes) = (self.webhooks.len(), count(Severity::Info));
        writeln!(f, "\nWebhooks: {all}. Errors: {errors}. Warnings: {warnings}. Notes: {notes}.")
    }
}

impl Report {
    fn write_table(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut rows = vec![["WEBHOOK", "TYPE", "HEALTH", "WHILE IT IS DOWN"].map(str::to_owned)];
        rows.extend(self.webhooks.iter().map(|each| {
            let health = name_of(each.health).replace('-', " ");
            let name = format!("{}/{}", each.configuration, each.webhook);
            [name, each.phase.to_string(), health, each.if_down.clone()]
        }));
        let name_width = rows.iter().map(|[name, ..]| name.len()).max().unwrap_or(0);
        let health_width = rows.iter().map(|[_, _, health, _]| health.len()).max().unwrap_or(0);
        rows.iter().try_for_each(|[name, phase, health, if_down]| {
            writeln!(f, "{name:name_width$}  {phase:10}  {health:health_width$}  {if_down}")
        })
    }

    /// Webhooks that share a reason share an entry.
    fn write_not_checked(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut skipped: Vec<_> = self.not_checked.iter().collect();
        skipped.sort_by_key(|it| (it.check, &it.reason));
        for group in skipped.chunk_by(|a, b| (a.check, &a.reason) == (b.check, &b.reason)) {
            let Some(first) = group.first() else { continue };
            writeln!(f, "\nnot checked: {}\n  Why: {}", first.check, first.reason)?;
            if group.len() == self.webhooks.len() {
                writeln!(f, "  For: every webhook")?;
            } else {
                let names = group.iter().map(|it| format!("{}/{}", it.configuration, it.webhook));
                writeln!(f, "  For: {}", names.collect::<Vec<_>>().join("\n       "))?;
            }
        }
        Ok(())
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { id, severity, configuration, webhook, message, .. } = self;
        let (id, severity) = (name_of(id), name_of(severity));
        writeln!(f, "{severity}[{id}]: {configuration}/{webhook}\n  {message}")?;
        for (title, text) in [("Evidence", &self.evidence), ("Fix", &self.fix)] {
            writeln!(f, "  {title}:")?;
            text.lines().try_for_each(|line| writeln!(f, "    {line}"))?;
        }
        Ok(())
    }
}
