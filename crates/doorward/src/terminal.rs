//! Output for people. Colour reaches only a terminal, and control characters in users' text are escaped.

use std::fmt::{self, Display};
use std::io::ErrorKind::BrokenPipe;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use doorward_lint::{Finding, Severity};
use doorward_manifest::{Diagnostic, printable, to_yaml};
use doorward_runtime::{Diagnostics, Loaded};
use doorward_telemetry::describe;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const CAUTION: Style = AnsiColor::Yellow.on_default().bold();
pub const NOTE: Style = AnsiColor::Cyan.on_default().bold();

/// More than this is usually one error made many times.
const MAX_SHOWN: usize = 20;

/// Text in a style, with its control characters escaped.
pub fn paint(style: Style, text: impl Display) -> impl Display {
    fmt::from_fn(move |formatter| write!(formatter, "{style}{}{style:#}", plain(&text)))
}

/// Text with its control characters escaped.
pub fn plain(text: impl Display) -> String {
    printable(&text.to_string()).into_owned()
}

/// A line of JSON, with the control characters that JSON may leave bare escaped too.
pub fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    Ok(escaped(&serde_json::to_string(value)?))
}

/// JSON text, with those characters escaped.
pub fn escaped(json: &str) -> String {
    let mut line = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => line.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => line.push(character),
        }
    }
    line
}

/// Shows an error on standard error. One in a file is shown in its line.
pub fn report(error: &anyhow::Error) {
    let several = error.downcast_ref::<Diagnostics>().map(|all| all.0.as_slice());
    let text = match several.or(error.downcast_ref::<Diagnostic>().map(std::slice::from_ref)) {
        Some(all) => {
            let more =
                (all.len() > MAX_SHOWN).then(|| format!("and {} more", all.len() - MAX_SHOWN));
            let shown = all.iter().take(MAX_SHOWN).map(|diagnostic| diagnostic.render(true));
            shown.chain(more).collect::<Vec<_>>().join("\n\n")
        }
        // Whoever closed the pipe has read enough.
        None if error.downcast_ref().map(io::Error::kind) == Some(BrokenPipe) => return,
        None => format!("{}: {}", paint(BAD, "error"), plain(describe(error.as_ref()))),
    };
    drop(writeln!(anstream::stderr(), "{text}"));
}

pub fn warn(message: impl Display) {
    drop(writeln!(anstream::stderr(), "{}: {}", paint(CAUTION, "warning"), plain(message)));
}

/// Warns of what lint finds in the sources, and of objects that have no effect.
pub async fn warn_of(loaded: &Loaded) {
    loaded.warning().inspect(|warning| warn(warning));
    warn_of_findings(&loaded.lint_warnings().await);
}

/// Shows findings as warnings, since they do not change the command's exit status.
pub fn warn_of_findings(findings: &[Finding]) {
    for Finding { id, diagnostic, .. } in findings.iter().take(MAX_SHOWN) {
        let text = diagnostic.render_as(Severity::Warning, Some(id.as_str()), true);
        drop(writeln!(anstream::stderr(), "{text}\n"));
    }
    if findings.len() > MAX_SHOWN {
        warn(format_args!("and {} more, which `doorward lint` shows", findings.len() - MAX_SHOWN));
    }
}

/// The lines of a unified diff between two objects written as YAML.
pub fn diff(old: &Value, new: &Value) -> Vec<String> {
    let (old, new) = (to_yaml(old), to_yaml(new));
    let diff =
        TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(&old, &new);
    let mut lines = Vec::new();
    for hunk in diff.unified_diff().iter_hunks() {
        lines.push(paint(AnsiColor::Cyan.on_default(), hunk.header()).to_string());
        lines.extend(hunk.iter_changes().map(|change| {
            let style = match change.tag() {
                ChangeTag::Equal => Style::new(),
                ChangeTag::Delete => AnsiColor::Red.on_default(),
                ChangeTag::Insert => AnsiColor::Green.on_default(),
            };
            paint(style, format_args!("{}{}", change.tag(), change.value().trim_end_matches('\n')))
                .to_string()
        }));
    }
    lines
}

/// `1 case` or `2 cases`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
