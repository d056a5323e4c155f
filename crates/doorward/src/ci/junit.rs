//! JUnit XML, with a suite for each file.

use anyhow::Result;
use quick_junit::{Report, TestCase, TestSuite};

use crate::terminal::plain;

#[derive(Default)]
pub struct Suites(Vec<TestSuite>);

impl Suites {
    /// Adds a case that is written in `file`.
    pub fn add(&mut self, file: &str, mut case: TestCase) {
        let file = plain(file);
        case.set_classname(&file);
        if self.0.last().is_none_or(|suite| suite.name.as_str() != file) {
            self.0.push(TestSuite::new(file));
        }
        self.0.last_mut().map(|suite| suite.add_test_case(case));
    }

    pub fn into_xml(self) -> Result<String> {
        let mut report = Report::new("doorward");
        report.add_test_suites(self.0);
        Ok(report.to_string()?)
    }
}
