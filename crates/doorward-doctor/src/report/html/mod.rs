//! The report as one page that needs nothing else. `maud` escapes every text in it.

mod blast_radius;
mod write_path;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::explanation::{OTHER_CHANGES, duration};
use super::{Explanation, Finding, Impact, Report, Write};

/// With this, a browser would run and fetch nothing even if markup did get in.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

impl Report {
    /// A page for an incident ticket.
    pub fn html(&self) -> String {
        let has_writes = self.explanation.as_ref().is_some_and(|it| !it.writes.is_empty());
        let method = if self.probed || has_writes {
            "with calls and dry runs"
        } else {
            "by reading alone, without --probe"
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { "Admission report, " (self.time) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { "Admission report" }
                    p.quiet { "Kubernetes " (self.kubernetes_version) ", examined by doorward doctor at " (self.time) ", " (method) "." }
                    p.totals { (self.totals()) }
                    @if let Some(explanation) = &self.explanation { (explained(explanation)) }
                    h2 { "The path of a write" }
                    (write_path::picture(self))
                    @for (heading, findings) in self.sections() {
                        h2 { (heading) }
                        @for each in findings { (finding(each)) }
                    }
                    @if !self.webhooks.is_empty() {
                        h2 { "What each webhook blocks when it is down" }
                        (blast_radius::table(self))
                    }
                    @if !self.ignored.is_empty() {
                        h2 { "Ignored" }
                        ul { @for each in &self.ignored { li { (each.title()) } } }
                    }
                    @if !self.not_checked.is_empty() { h2 { "Not checked" } }
                    @for (gap, names) in self.gaps() {
                        details {
                            summary { b { (gap.check) } ": " (gap.reason) }
                            pre { (names.join("\n")) }
                        }
                    }
                }
            }
        };
        page.into_string() + "\n"
    }
}

fn finding(finding: &Finding) -> Markup {
    let (names, fix) = (finding.names(), finding.fix.to_string());
    html! {
        details.finding.(finding.severity) open[finding.impact == Impact::Blocked] {
            summary {
                span.badge { (finding.severity) } " " code { (finding.id) } " "
                span.quiet { (super::list_some(&names, 1)) }
                span.message { (finding.message) }
            }
            @if names.len() > 1 { h3 { "Affects" } p.names { (names.join(", ")) } }
            h3 { "Evidence" } pre { (finding.evidence) }
            @if !fix.is_empty() { h3 { "Fix" } pre { (fix) } }
        }
    }
}

fn explained(explanation: &Explanation) -> Markup {
    html! {
        @for lead in &explanation.leads {
            h2 { "What the message means" }
            p { (lead.meaning) }
            ul { @for suspect in &lead.suspects { li { (suspect) " (" (suspect.phase) ")" } } }
        }
        @for each in &explanation.writes { (write(each)) }
    }
}

fn write(write: &Write) -> Markup {
    html! {
        h2 { (write.request) ": " (write.outcome()) }
        @for line in write.refusal.iter().chain(&write.warnings).chain(&write.notes) { pre { (line) } }
        table.steps {
            tr { th { "Step" } th { "Type" } th { "Time" } th { "Verdict" } }
            @for step in &write.steps {
                tr {
                    td { (step.name) } td { (step.name.phase) } td { (duration(step.seconds)) }
                    td { b { (step.outcome()) } @for line in step.message.iter().chain(&step.changes) { br; (line) } }
                }
            }
        }
        @if !write.changes.is_empty() {
            h3 { (OTHER_CHANGES) } pre { (write.changes.join("\n")) }
        }
    }
}
