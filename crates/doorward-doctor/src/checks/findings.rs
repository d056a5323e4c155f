//! The findings about one webhook or policy, while the checks add to them.

use std::collections::{BTreeMap, BTreeSet};

use super::{Commands, Subject, blast_radius};
use crate::Options;
use crate::report::{
    Affected, Finding, Health, Id, Impact, NotChecked, Report, Severity, printable,
};

pub struct Findings {
    affected: Affected,
    /// What answers its calls. Findings about calls are one for all the webhooks on it.
    server: String,
    /// What a failed call leads to, as the end of a sentence.
    effect: &'static str,
    fails_closed: bool,
    /// The most that a finding can matter. A webhook that no write reaches blocks none.
    ceiling: (Severity, Impact),
    pub by_id: BTreeMap<Id, Finding>,
    skipped: Vec<NotChecked>,
    has_failure: bool,
    /// Namespaces that the webhook should leave out, and the findings that say so. They share one
    /// patch, since a second would overwrite the first.
    pub exemptions: BTreeSet<(Id, String)>,
}

impl Findings {
    pub fn new(affected: Affected, fails_closed: bool) -> Self {
        let effect = if fails_closed {
            "every request that it matches fails"
        } else {
            "requests pass without it"
        };
        let (server, by_id, skipped, has_failure, exemptions) = Default::default();
        let ceiling = (Severity::Error, Impact::Blocked);
        Self {
            affected,
            server,
            effect,
            fails_closed,
            ceiling,
            by_id,
            skipped,
            has_failure,
            exemptions,
        }
    }

    pub fn of_webhook(subject: &Subject<'_>) -> Self {
        let webhook = subject.webhook;
        let mut findings = Self::new(webhook.as_affected(), webhook.fails_closed);
        findings.server = webhook.server();
        if webhook.conversion.is_some() {
            findings.effect = "every read and write that needs a conversion fails";
        }
        if webhook.is_never_called() {
            findings.ceiling = (Severity::Info, Impact::AtRisk);
        } else if blast_radius::matches_nothing_served(subject) {
            findings.ceiling.1 = Impact::AtRisk;
        }
        findings
    }

    /// Raises a finding, or adds to the one with this id. The most severe message stands. It is one
    /// with the same finding about another webhook of this configuration and server.
    pub fn raise(&mut self, id: Id, severity: Severity, message: impl AsRef<str>) -> &mut Finding {
        let mut new = Finding::new(id, severity, self.affected.clone(), message.as_ref());
        new.caused_by(format!("{} {} {}", self.server, self.affected.configuration, new.message));
        let finding = self.by_id.entry(id).or_insert_with(|| new.clone());
        if severity > finding.severity {
            (finding.severity, finding.message, finding.cause) = (severity, new.message, new.cause);
        }
        finding
    }

    /// Raises the error that calls fail because of `fault`, which the server's other webhooks may share.
    pub fn raise_failure(&mut self, id: Id, fault: &str) -> &mut Finding {
        self.has_failure = true;
        let (cause, impact) = (format!("{} {fault}", self.server), self.impact_of_failure());
        let finding = self.raise(id, Severity::Error, format!("{fault}, so {}.", self.effect));
        finding.caused_by(cause).has(impact)
    }

    pub fn impact_of_failure(&self) -> Impact {
        if self.fails_closed { Impact::Blocked } else { Impact::Degraded }
    }

    pub fn has_any(&self, ids: &[Id]) -> bool {
        ids.iter().any(|id| self.by_id.contains_key(id))
    }

    /// Whether a cause of failed calls is known.
    pub fn has_failure(&self) -> bool {
        self.has_failure
    }

    /// Whether it is already known that calls cannot get through to the server.
    pub fn is_unreachable(&self) -> bool {
        self.has_any(&[Id::ServiceMissing, Id::NoEndpoints, Id::Unreachable])
    }

    /// Records that a check could not run. The first reason stands.
    pub fn skip(&mut self, check: &'static str, reason: impl AsRef<str>) {
        if self.skipped.iter().all(|it| it.check != check) {
            let Affected { configuration, webhook, .. } = self.affected.clone();
            let reason = printable(reason.as_ref());
            self.skipped.push(NotChecked {
                configuration,
                webhook,
                check,
                reason,
                is_unread: false,
            });
        }
    }

    /// The same, because a read from the API server failed.
    pub fn skip_unread(&mut self, check: &'static str, reason: &str) {
        self.skip(check, reason);
        self.skipped.iter_mut().filter(|it| it.check == check).for_each(|it| it.is_unread = true);
    }

    pub fn add_exemptions(&mut self, commands: &Commands<'_>) {
        let namespaces = self.exemptions.iter().map(|(_, namespace)| &**namespace).collect();
        for (id, finding) in &mut self.by_id {
            if self.exemptions.iter().any(|(exempting, _)| exempting == id) {
                commands.exempt(finding, &namespaces);
            }
        }
    }

    pub fn add_to(self, report: &mut Report, options: &Options) -> Health {
        let mut health = if self.skipped.is_empty() { Health::Healthy } else { Health::NotChecked };
        for mut finding in self.by_id.into_values() {
            finding.severity = finding.severity.min(self.ceiling.0);
            finding.impact = match finding.severity {
                Severity::Info => Impact::AtRisk,
                _ => finding.impact.min(self.ceiling.1),
            };
            if options.ignored.iter().any(|it| it.covers(finding.id, &self.affected)) {
                report.ignored.push(finding);
                continue;
            }
            health = match finding.severity {
                Severity::Error => Health::Error,
                Severity::Warning => health.min(Health::Warning),
                Severity::Info => health,
            };
            report.findings.push(finding);
        }
        report.not_checked.extend(self.skipped);
        health
    }
}
