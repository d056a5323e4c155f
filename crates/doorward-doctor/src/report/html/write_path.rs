//! A picture of the stages of a write, each with its webhooks or policies.

use doorward_manifest::head;
use maud::{Markup, html};

use crate::report::{Affected, Health, Phase, Report};

/// Each stage's name, a word on how it runs, and the phase of its members.
const STAGES: [(&str, &str, Option<Phase>); 7] = [
    ("Mutating policies", "in the API server", Some(Phase::MutatingPolicy)),
    ("Mutating webhooks", "one after another", Some(Phase::Mutating)),
    ("Validation", "schema, built-ins", None),
    ("Validating policies", "in the API server", Some(Phase::ValidatingPolicy)),
    ("Validating webhooks", "in parallel", Some(Phase::Validating)),
    ("Conversion", "to the stored version", Some(Phase::Conversion)),
    ("etcd", "stored", None),
];

const MAX_MEMBERS: usize = 8;
const NAME_CHARS: usize = 29;

// In pixels.
const FULL_WIDTH: usize = 216;
const EMPTY_WIDTH: usize = 140;
const GAP: usize = 22;
const HEAD_HEIGHT: usize = 48;
const ROW_HEIGHT: usize = 26;

type Member<'a> = (&'a Affected, Health);

pub fn picture(report: &Report) -> Markup {
    let webhooks = report.webhooks.iter().map(|it| (&it.name, it.health));
    let all: Vec<_> =
        webhooks.chain(report.policies.iter().map(|it| (&it.name, it.health))).collect();
    let (mut x, mut rows, mut columns) = (0, 0, Vec::new());
    for (name, how, phase) in STAGES {
        let members: Vec<_> =
            all.iter().copied().filter(|(it, _)| Some(it.phase) == phase).collect();
        // Policies and conversions are rare enough to leave out where there are none.
        if members.is_empty() && !matches!(phase, None | Some(Phase::Mutating | Phase::Validating))
        {
            continue;
        }
        let width = if members.is_empty() { EMPTY_WIDTH } else { FULL_WIDTH };
        rows = rows.max(members.len().min(MAX_MEMBERS + 1));
        columns.push(html! {
            g transform={ "translate(" (x) ",0)" } { (stage(name, how, members, width, x > 0)) }
        });
        x += width + GAP;
    }
    let (width, height) = (x - GAP, HEAD_HEIGHT + 8 + rows * ROW_HEIGHT);
    html! {
        svg role="img" aria-label="The stages of a write, with the health of each webhook and policy"
            viewBox={ "-1 -1 " (width + 2) " " (height + 2) } style={ "max-width:" (width + 2) "px" } {
            @for column in columns { (column) }
        }
        p.quiet { "✕ error   ! warning   ? not fully checked   ✓ healthy" }
    }
}

fn stage(name: &str, how: &str, members: Vec<Member<'_>>, width: usize, has_arrow: bool) -> Markup {
    let (total, shown) = (members.len(), worst(members));
    let top = |row: usize| HEAD_HEIGHT + 8 + row * ROW_HEIGHT;
    html! {
        @if has_arrow { path.arrow d="M-19 24h14m-5 -5l5 5l-5 5" {} }
        rect.stage width=(width) height=(HEAD_HEIGHT) rx="6" {}
        text.name x=(width / 2) y="21" { (name) }
        text.how x=(width / 2) y="38" { (how) }
        @for (row, (member, health)) in shown.iter().enumerate() {
            g.(health) {
                title { (member) ": " (health) }
                rect y=(top(row)) width=(width) height=(ROW_HEIGHT - 4) rx="4" {}
                text x="7" y=(top(row) + 15) { (symbol(*health)) " " (head(&member.webhook, NAME_CHARS)) }
            }
        }
        @if total > shown.len() {
            text.how x=(width / 2) y=(top(shown.len()) + 15) { "and " (total - shown.len()) " more" }
        }
    }
}

/// The least healthy members, in the order of calling.
fn worst(members: Vec<Member<'_>>) -> Vec<Member<'_>> {
    let mut numbered: Vec<_> = members.into_iter().enumerate().collect();
    numbered.sort_by_key(|(_, (_, health))| *health);
    numbered.truncate(MAX_MEMBERS);
    numbered.sort_by_key(|(position, _)| *position);
    numbered.into_iter().map(|(_, member)| member).collect()
}

pub fn symbol(health: Health) -> char {
    match health {
        Health::Error => '✕',
        Health::Warning => '!',
        Health::NotChecked => '?',
        Health::Healthy => '✓',
    }
}
