//! The text of `check --explain`.

use std::io::{self, Write};

use doorward_core::{Explanation, Named, Phase, Trace};
use doorward_manifest::Manifest;
use doorward_runtime::Admitted;
use doorward_runtime::files::position;

use crate::terminal::{BAD, NOTE, paint, plain};

pub fn write(out: &mut impl Write, input: &Manifest, admitted: &Admitted) -> io::Result<()> {
    if admitted.explanations.is_empty() {
        return Ok(());
    }
    let (at, subject) = (plain(position(input, "")), plain(admitted.subject()));
    writeln!(out, "{at}: {}: {subject}", paint(NOTE, "explained"))?;
    admitted.explanations.iter().try_for_each(|explanation| write_policy(out, explanation))
}

fn write_policy(out: &mut impl Write, explanation: &Explanation) -> io::Result<()> {
    let Explanation { policy, binding, phase, reason, variables, lookups, failures, .. } =
        explanation;
    let binding =
        if binding.is_empty() { String::new() } else { format!(" with binding {binding}") };
    let what = if *phase == Phase::Mutate { "mutation" } else { "validation" };
    let outcome =
        reason.as_ref().map_or("matches".to_owned(), |why| format!("does not match, as {why}"));
    writeln!(out, "  {}", plain(format_args!("policy {policy}{binding}, for {what}: {outcome}")))?;
    write_values(out, "    ", variables)?;
    for Named { expression, value } in lookups {
        writeln!(out, "    {} found {}", plain(expression), plain(value))?;
    }
    for Trace { place, expression, result, values } in failures {
        let expression = expression.split_whitespace().collect::<Vec<_>>().join(" ");
        writeln!(out, "    {}: {}", plain(place), plain(expression))?;
        writeln!(out, "      gives {}", paint(BAD, result))?;
        write_values(out, "      ", values)?;
    }
    Ok(())
}

fn write_values(out: &mut impl Write, indent: &str, values: &[Named]) -> io::Result<()> {
    values.iter().try_for_each(|it| {
        writeln!(out, "{indent}{} = {}", plain(&it.expression), plain(&it.value))
    })
}
