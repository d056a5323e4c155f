//! Makes one finding of those that have one cause, and puts them in order.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::{Finding, Impact};

/// What is blocked now comes first, and then the most severe.
pub fn by_cause(findings: Vec<Finding>) -> Vec<Finding> {
    let mut groups = BTreeMap::<_, Vec<Finding>>::new();
    for finding in findings {
        groups.entry((finding.id, finding.cause.clone())).or_default().push(finding);
    }
    let mut merged: Vec<_> = groups.into_values().filter_map(merge).collect();
    merged.sort_by_key(|it| Reverse((urgency(it), it.affects.len())));
    merged
}

fn urgency(finding: &Finding) -> impl Ord + use<> {
    (finding.impact == Impact::Blocked, finding.severity, finding.impact)
}

/// The most urgent speaks for all. Evidence that not all have is marked with its webhook.
fn merge(mut members: Vec<Finding>) -> Option<Finding> {
    members.sort_by_key(|it| Reverse(urgency(it)));
    let own_lines = |it: &Finding| it.evidence.lines().map(str::to_owned).collect::<BTreeSet<_>>();
    let shared = members.iter().map(own_lines).reduce(|all, own| &all & &own)?;
    let first = members.first()?.evidence.lines().filter(|line| shared.contains(*line));
    let unshared = members.iter().flat_map(|member| {
        let lines = member.evidence.lines().filter(|line| !shared.contains(*line));
        lines.map(|line| format!("{}: {}", member.webhook, line.trim_start()))
    });
    let evidence = first.map(str::to_owned).chain(unshared).collect::<Vec<_>>().join("\n");
    let merged = members.into_iter().reduce(|mut all, other| {
        all.severity = all.severity.max(other.severity);
        all.affects.extend(other.affects);
        all.fix.extend(other.fix);
        all
    });
    Some(Finding { evidence, ..merged? })
}
