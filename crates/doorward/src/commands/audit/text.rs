//! What `audit` prints for people: a summary, and then the details.

use std::io::{self, Write};

use doorward_core::ResultRecord;
use doorward_core::spec::ValidationAction;
use doorward_runtime::audit::{Counts, Object, Results};

use crate::terminal::{BAD, CAUTION, GOOD, NOTE, count, paint, plain};

const CLUSTER: &str = "(cluster)";

pub fn write(out: &mut impl Write, results: &Results) -> io::Result<()> {
    write_summary(out, results)?;
    for unlisted in &results.unlisted {
        writeln!(out, "{}: {}", paint(BAD, "error"), plain(unlisted))?;
    }
    let mut has_details = !results.unlisted.is_empty();
    for (namespace, object) in results.listed() {
        // Any other skip would be repeated for every object, and is in the summary.
        for result in
            object.results.iter().filter(|it| it.result != "skip" || it.exception.is_some())
        {
            write_result(out, &subject(namespace, object), result)?;
            has_details = true;
        }
    }
    let Counts { pass, fail, skip, error } = results.total();
    let summary = format!(
        "{}: {pass} pass, {fail} fail, {skip} skip, {error} error",
        count(results.objects, "object")
    );
    writeln!(
        out,
        "{}{}",
        if has_details { "\n" } else { "" },
        paint(if fail + error > 0 { BAD } else { GOOD }, summary)
    )
}

/// `Pod shop/web`.
pub fn subject(namespace: &str, Object { kind, name, .. }: &Object) -> String {
    format!("{} {namespace}{}{name}", kind.kind(), if namespace.is_empty() { "" } else { "/" })
}

/// A policy has a row for each namespace that needs a look, and one for all the others.
fn write_summary(out: &mut impl Write, results: &Results) -> io::Result<()> {
    let all = Vec::from_iter(results.by_policy_and_namespace());
    let mut rows = Vec::new();
    for of_policy in all.chunk_by(|((one, _), _), ((next, _), _)| one == next) {
        let (troubled, clean): (Vec<_>, Vec<_>) =
            of_policy.iter().copied().partition(|(_, it)| it.fail + it.error > 0);
        let rest = if troubled.is_empty() { "(all)" } else { "(others)" };
        let merged = |(key, sum): ((_, _), Counts), (_, counts)| ((key.0, rest), sum + counts);
        rows.extend(troubled.into_iter().chain(clean.into_iter().reduce(merged)));
    }
    let names = Vec::from_iter(rows.iter().map(|((policy, namespace), _)| {
        [plain(policy), plain(if namespace.is_empty() { CLUSTER } else { namespace })]
    }));
    let widest = |column: usize, heading: &str| {
        names
            .iter()
            .filter_map(|it| it.get(column))
            .map(String::len)
            .fold(heading.len(), usize::max)
    };
    let (first, second) = (widest(0, "POLICY"), widest(1, "NAMESPACE"));
    let heading =
        format!("{:first$}  {:second$}    FAIL   ERROR    SKIP    PASS", "POLICY", "NAMESPACE");
    if rows.is_empty() {
        return Ok(());
    }
    writeln!(out, "{}", paint(NOTE, heading))?;
    for ([policy, namespace], (_, Counts { pass, fail, skip, error })) in names.iter().zip(rows) {
        writeln!(
            out,
            "{policy:first$}  {namespace:second$}  {fail:6}  {error:6}  {skip:6}  {pass:6}"
        )?;
    }
    writeln!(out)
}

fn write_result(out: &mut impl Write, subject: &str, result: &ResultRecord) -> io::Result<()> {
    let style = match result.result {
        "skip" => NOTE,
        "fail" if !result.actions.contains(&ValidationAction::Deny) => CAUTION,
        _ => BAD,
    };
    let actions =
        result.actions.iter().filter(|_| result.result == "fail").map(|it| format!(", {it:?}"));
    let rule = result.rule.iter().map(|rule| format!(", rule {rule}"));
    let origin = format!("policy {}{}", result.policy, rule.chain(actions).collect::<String>());
    writeln!(
        out,
        "{}: {}",
        paint(style, result.result),
        plain(format_args!("{subject}: {} ({origin})", message(result)))
    )
}

/// The message, after the field if there is one.
pub fn message(ResultRecord { field, message, .. }: &ResultRecord) -> String {
    Vec::from_iter(field.iter().chain(message).map(|it| &**it)).join(": ")
}
