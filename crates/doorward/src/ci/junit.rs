//! JUnit XML, with a suite for each file.

use anyhow::{Result, ensure};
use quick_junit::{Report, TestCase, TestSuite};

use crate::terminal::plain;

/// They all stay in memory until the report is written.
const MAX_CASES: usize = 1_000_000;

#[derive(Default)]
pub struct Suites {
    suites: Vec<TestSuite>,
    cases: usize,
}

impl Suites {
    /// Adds a case that is written in `file`.
    pub fn add(&mut self, file: &str, mut case: TestCase) -> Result<()> {
        ensure!(self.cases < MAX_CASES, "a JUnit report may have at most {MAX_CASES} results");
        self.cases += 1;
        let file = plain(file);
        case.set_classname(&file);
        if self.suites.last().is_none_or(|suite| suite.name.as_str() != file) {
            self.suites.push(TestSuite::new(file));
        }
        self.suites.last_mut().map(|suite| suite.add_test_case(case));
        Ok(())
    }

    pub fn into_xml(self) -> Result<String> {
        let mut report = Report::new("doorward");
        report.add_test_suites(self.suites);
        Ok(report.to_string()?)
    }
}

#[cfg(test)]
mod tests {
    use quick_junit::TestCaseStatus;

    use super::*;

    #[test]
    fn the_result_that_passes_the_limit_is_refused() {
        let mut suites = Suites { cases: MAX_CASES - 1, ..Suites::default() };
        let mut add = || suites.add("a.yaml", TestCase::new("a", TestCaseStatus::success()));
        assert!(add().is_ok());
        assert!(add().unwrap_err().to_string().contains("at most 1000000 results"));
    }
}
