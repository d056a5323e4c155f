//! As much of the report as fits one screen.

use std::collections::BTreeMap;

use doorward_manifest::head;

use super::text::block;
use super::{Finding, Report, Severity, list_some};

const ROWS: usize = 40;
const COLUMNS: usize = 120;

const EVIDENCE_LINES: usize = 3;
const SHORT_FIX_ROWS: usize = 10;

/// How much of one finding is shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    Counted,
    Message,
    /// With as much of the fix as takes a few rows.
    ShortFix,
    Fix,
}

impl Report {
    /// The whole text if it fits 40 rows of 120 columns, and otherwise the most urgent of it. The path
    /// of a write that is explained is always whole.
    pub fn summary(&self) -> String {
        let whole = self.to_string();
        if rows(&whole) <= ROWS && self.explanation.is_none() {
            return whole;
        }
        let (all, notes) = (self.findings.len(), self.count(Severity::Info));
        let mut details = vec![Detail::Counted; all];
        let passes = [
            (1, Detail::ShortFix),
            (1, Detail::Fix),
            (all - notes, Detail::Message),
            (all - notes, Detail::ShortFix),
            (all, Detail::Message),
        ];
        for (count, detail) in passes {
            let findings = self.findings.iter().take(count).enumerate();
            for (index, _) in findings.filter(|(_, it)| self.is_to_the_point(it)) {
                let mut more = details.clone();
                more.get_mut(index).into_iter().for_each(|it| *it = detail.max(*it));
                if rows(&self.screen(&more)) > ROWS {
                    break;
                }
                details = more;
            }
        }
        let explanation = self.explanation.as_ref().map(|it| format!("{it}\n"));
        explanation.unwrap_or_default() + &self.screen(&details)
    }

    fn screen(&self, details: &[Detail]) -> String {
        let mut text = self.totals() + "\n";
        let (mut details, mut counted) = (details.iter(), Vec::new());
        for (heading, findings) in self.sections() {
            let mut heading = Some(format!("\n{heading}:\n"));
            for (finding, detail) in findings.iter().zip(details.by_ref()) {
                let shown = match detail {
                    Detail::Counted => {
                        counted.push(finding);
                        continue;
                    }
                    Detail::Message => message(finding),
                    Detail::ShortFix => with_fix(finding, SHORT_FIX_ROWS),
                    Detail::Fix => with_fix(finding, ROWS),
                };
                text.extend(heading.take().into_iter().chain([shown]));
            }
        }
        let more = "--verbose has every finding with its evidence and fix, and every webhook.";
        let footer = [tally(&counted), self.gaps_in_brief(), Some(more.to_owned())];
        let footer = footer.into_iter().flatten().map(|line| cut(&line, 3) + "\n");
        format!("{}\n\n{}", text.trim_end(), footer.collect::<String>())
    }

    fn gaps_in_brief(&self) -> Option<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        self.not_checked.iter().for_each(|it| *counts.entry(it.check).or_default() += 1);
        let gaps: Vec<_> =
            counts.iter().map(|(check, count)| format!("{check} ({count})")).collect();
        let hint = if self.probed { "" } else { " No webhook was probed: add --probe." };
        (!gaps.is_empty()).then(|| format!("Not checked: {}.{hint}", gaps.join("; ")))
    }
}

fn tally(findings: &[&Finding]) -> Option<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for finding in findings {
        *counts.entry((std::cmp::Reverse(finding.severity), finding.id)).or_default() += 1;
    }
    let kinds =
        counts.iter().map(|((severity, id), count)| format!("{count} {}[{id}]", severity.0));
    (!counts.is_empty()).then(|| format!("Not shown: {}.", list_some(&Vec::from_iter(kinds), 8)))
}

fn message(finding: &Finding) -> String {
    format!("{}\n{}\n", cut(&finding.title(), 1), cut(&format!("  {}", finding.message), 2))
}

fn with_fix(finding: &Finding, most_rows: usize) -> String {
    let mut text = message(finding);
    if finding.affects.len() > 1 {
        let names: Vec<_> = finding.affects.iter().map(|it| &it.webhook).collect();
        let lines =
            (1..=names.len()).map(|shown| format!("  Affects: {}\n", list_some(&names, shown)));
        text.extend(lines.take_while(|line| rows(line) <= 3).last());
    }
    let evidence: Vec<_> =
        finding.evidence.lines().map(|line| head(line, 2 * COLUMNS - 5)).collect();
    let hidden = evidence.len().saturating_sub(EVIDENCE_LINES);
    let more = (hidden > 0).then(|| format!("and {hidden} more").into());
    let evidence: Vec<_> = evidence.into_iter().take(EVIDENCE_LINES).chain(more).collect();
    // A command is shown whole or not at all.
    let mut fix = String::new();
    for paragraph in finding.fix.paragraphs() {
        if rows(&block("Fix", &format!("{fix}{paragraph}"))) > most_rows {
            fix += "# --verbose has the rest.";
            break;
        }
        fix.extend([&paragraph, "\n"]);
    }
    format!("{text}{}{}\n", block("Evidence", &evidence.join("\n")), block("Fix", &fix))
}

/// As much of a line as fits so many rows.
fn cut(line: &str, rows: usize) -> String {
    head(line, rows * COLUMNS - 1).into_owned()
}

/// How many rows a terminal needs for `text`.
fn rows(text: &str) -> usize {
    text.lines().map(|line| line.chars().count().div_ceil(COLUMNS).max(1)).sum()
}
