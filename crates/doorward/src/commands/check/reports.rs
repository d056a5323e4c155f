//! The results of one input, in the terms of the CI formats.

use doorward_core::RuleResult;
use doorward_manifest::{Diagnostic, Manifest};
use doorward_runtime::Admitted;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus};

use super::FailOn;
use super::text::path_in;
use crate::ci::Annotation;
use crate::terminal::plain;

/// One for each result that has something to say.
pub fn annotations(input: &Manifest, admitted: &Admitted) -> Vec<Annotation> {
    let annotation = |result: &RuleResult| {
        let field = result.field().map(|field| format!("{field}: ")).unwrap_or_default();
        let message = format!("{}: {field}{}", admitted.subject(), result.describe()?);
        let line = input.line_of(&path_in(input, result.field()).as_str().into());
        Some(Annotation::of_result(&result.into(), message, input.file().to_owned(), line))
    };
    admitted.results.iter().filter(|it| it.result() != "skip").filter_map(annotation).collect()
}

pub fn test_case(input: &Manifest, admitted: &Admitted, fail_on: FailOn) -> TestCase {
    let lines: Vec<_> =
        annotations(input, admitted).into_iter().map(|it| plain(it.message)).collect();
    let mut status = TestCaseStatus::success();
    if fail_on.fails(admitted) {
        let is_undecided = admitted.refusal.as_ref().is_some_and(|status| status.code >= 500);
        status = TestCaseStatus::non_success(if is_undecided {
            NonSuccessKind::Error
        } else {
            NonSuccessKind::Failure
        });
        let message = admitted.refusal.as_ref().map(|status| plain(&status.message));
        status.set_message(message.or(lines.first().cloned()).unwrap_or_default());
        status.set_description(lines.join("\n"));
    }
    let mut case = TestCase::new(plain(admitted.subject()), status);
    if !fail_on.fails(admitted) && !lines.is_empty() {
        case.set_system_out(lines.join("\n"));
    }
    case
}

pub fn invalid_test_case(error: &Diagnostic) -> TestCase {
    let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
    status.set_message(error.to_string());
    TestCase::new(
        error.position().map_or("the file".to_owned(), |(line, _)| format!("line {line}")),
        status,
    )
}
