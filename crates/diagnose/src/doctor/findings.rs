//! What `doctor` has to say.

use std::collections::BTreeMap;

use gpukiln_base::{Error, Version, words};
use serde::Serialize;

use crate::linux_only::Finding;

#[derive(Default, Serialize)]
pub struct Report {
    pub target: String,
    pub versions: BTreeMap<String, Version>,
    pub sections: Vec<Section>,
    /// The uses of what macOS lacks, when that is the target.
    pub unportable: Vec<Finding>,
    pub problems: Vec<Problem>,
}

#[derive(Serialize)]
pub struct Section {
    pub title: &'static str,
    pub entries: Vec<Entry>,
}

#[derive(PartialEq, Serialize)]
pub struct Entry {
    pub name: String,
    pub value: String,
}

#[derive(PartialEq, Serialize)]
pub struct Problem {
    pub severity: Severity,
    pub message: String,
    pub hints: Vec<String>,
}

words! {
    Severity {
        /// The build cannot work.
        Error = "error",
        /// It can, but its results may not run here, or other tools may stumble.
        Warning = "warning",
    }
}

impl Report {
    pub fn can_build(&self) -> bool {
        self.problems.iter().all(|problem| problem.severity != Severity::Error)
    }

    /// Adds an entry to the section of this title, which its first entry starts.
    pub(super) fn add(&mut self, title: &'static str, name: impl ToString, value: impl ToString) {
        let entry = Entry { name: name.to_string(), value: value.to_string() };
        match self.sections.iter_mut().find(|section| section.title == title) {
            Some(section) if section.entries.contains(&entry) => {}
            Some(section) => section.entries.push(entry),
            None => self.sections.push(Section { title, entries: vec![entry] }),
        }
    }

    pub(super) fn fail(&mut self, error: &Error) {
        self.complain(Severity::Error, error.message(), error.hints());
    }

    pub(super) fn warn(&mut self, message: impl Into<String>, cure: impl Into<String>) {
        self.complain(Severity::Warning, &message.into(), &[cure.into()]);
    }

    pub(super) fn complain(&mut self, severity: Severity, message: &str, hints: &[String]) {
        let problem = Problem { severity, message: message.to_owned(), hints: hints.to_vec() };
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }
}
