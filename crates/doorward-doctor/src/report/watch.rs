//! What changes from one report to the next.

use std::fmt;

use serde::Serialize;

use super::{Affected, Finding, NotChecked, Report};

/// A finding that has come or gone, with only the webhooks for which it has.
#[derive(Debug, Serialize)]
#[serde(tag = "event", content = "finding", rename_all = "lowercase")]
pub enum Event {
    /// It is new, or has another severity.
    Found(Finding),
    /// It is gone.
    Resolved(Finding),
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Found(finding) => write!(f, "found {finding}"),
            Self::Resolved(finding) => writeln!(f, "resolved {}", finding.title()),
        }
    }
}

/// The findings that stand. Their evidence changes with every call, and is not compared.
#[derive(Default)]
pub struct Watch {
    findings: Vec<Finding>,
    /// What could not be read even while those findings were made.
    unread: Vec<NotChecked>,
}

impl Watch {
    /// The findings that stand.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// Takes the next report, and returns what is different in it.
    pub fn update(&mut self, report: &Report) -> Vec<Event> {
        // A read that has begun to fail must not pass for a repair.
        let is_new = |gap: &&NotChecked| {
            let name =
                |it: &'_ NotChecked| (it.configuration.clone(), it.webhook.clone(), it.check);
            gap.is_unread && self.unread.iter().all(|known| name(known) != name(gap))
        };
        let new_gaps: Vec<_> = report.not_checked.iter().filter(is_new).collect();
        let is_in_doubt =
            |affected: &Affected| new_gaps.iter().any(|gap| gap.may_be_about(affected));
        let is_in =
            |all: &[Finding], finding: &Finding, affected: &Affected, same_severity: bool| {
                let mut alike =
                    all.iter().filter(|it| it.id == finding.id && it.affects.contains(affected));
                alike.any(|it| !same_severity || it.severity == finding.severity)
            };
        let is_gone =
            |finding: &Finding, it: &Affected| !is_in(&report.findings, finding, it, false);
        let found = part(&report.findings, |finding, it| !is_in(&self.findings, finding, it, true));
        let resolved = part(&self.findings, |finding, it| is_gone(finding, it) && !is_in_doubt(it));
        let kept = part(&self.findings, |finding, it| is_gone(finding, it) && is_in_doubt(it));
        let hides_a_finding = |gap: &NotChecked| {
            new_gaps.contains(&gap)
                && kept.iter().flat_map(|it| &it.affects).any(|it| gap.may_be_about(it))
        };
        let unread = report.not_checked.iter().filter(|gap| gap.is_unread && !hides_a_finding(gap));
        self.unread = unread.cloned().collect();
        self.findings = [report.findings.clone(), kept].concat();
        found
            .into_iter()
            .map(Event::Found)
            .chain(resolved.into_iter().map(Event::Resolved))
            .collect()
    }
}

/// The findings, each with only the webhooks for which `is_kept` holds.
fn part(findings: &[Finding], is_kept: impl Fn(&Finding, &Affected) -> bool) -> Vec<Finding> {
    let narrowed = |finding: &Finding| {
        let affects: Vec<_> =
            finding.affects.iter().filter(|it| is_kept(finding, it)).cloned().collect();
        let Affected { configuration, webhook, .. } = affects.first()?.clone();
        Some(Finding { configuration, webhook, affects, ..finding.clone() })
    };
    findings.iter().filter_map(narrowed).collect()
}
