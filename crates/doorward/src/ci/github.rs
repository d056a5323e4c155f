//! Workflow commands, which GitHub Actions shows beside the lines of a pull request.

use std::io::{self, Write};

use doorward_lint::Severity;

use super::Annotation;
use crate::terminal::plain;

pub fn write(out: &mut impl Write, annotation: &Annotation) -> io::Result<()> {
    let Annotation { rule, severity, file, line, column, message, .. } = annotation;
    let command = match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "notice",
    };
    let number =
        |key, value: &Option<usize>| value.map(|it| format!(",{key}={it}")).unwrap_or_default();
    let (line, column) = (number("line", line), number("col", column));
    writeln!(
        out,
        "::{command} file={}{line}{column},title={}::{}",
        property(file),
        property(rule),
        data(message)
    )
}

fn data(text: &str) -> String {
    plain(text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
