//! What became of each cell. This is the JSON of `matrix`, and all that the other reports show.

use std::collections::BTreeMap;
use std::fs;

use camino::Utf8Path;
use gpukiln_base::{Error, Result, Version, words};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::Shard;
use crate::testing::{self, TestResult};

words! {
    /// Where two machines tried a cell, the later status in this list says more.
    Status { Unavailable = "unavailable", Built = "built", Passed = "passed", Failed = "failed" }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Report {
    pub cells: Vec<CellResult>,
    /// The cells that `--fail-fast` kept from starting.
    pub not_run: IndexSet<String>,
    pub shard: Option<Shard>,
    /// For how long at least one cell was being set up or built.
    pub build_seconds: f64,
    pub seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CellResult {
    pub name: String,
    pub target: String,
    pub profile: String,
    pub features: Vec<String>,
    pub status: Status,
    /// For all but `passed`.
    pub reason: Option<String>,
    pub seconds: f64,
    /// Of the tools and dependencies, as they told them; empty if it never came to asking.
    pub versions: BTreeMap<String, Version>,
    /// For a build that succeeded.
    pub steps: Option<Steps>,
    pub tests: Vec<TestResult>,
    /// How many of the tests.
    pub skipped: usize,
    /// The compilers' warnings, and then whatever failed.
    pub log: String,
    pub diagnoses: Vec<Finding>,
    /// What repeats this cell alone.
    pub command: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Steps {
    pub ran: usize,
    pub cached: usize,
    pub fresh: usize,
}

/// A known failure in a cell's log.
#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub id: String,
    pub cause: String,
    pub fix: String,
    pub line: u64,
}

impl CellResult {
    pub fn count(&self, status: testing::Status) -> usize {
        self.tests.iter().filter(|test| test.status == status).count()
    }

    /// The reason, or for a cell that passed, its tests.
    pub fn detail(&self) -> String {
        self.reason.clone().unwrap_or_else(|| {
            let (passed, how) =
                (self.count(testing::Status::Passed), testing::emulation(&self.tests));
            format!("{passed} passed, {} skipped{how}", self.skipped)
        })
    }

    /// The diagnoses and the command, a line each.
    pub fn advice(&self) -> String {
        let findings = self
            .diagnoses
            .iter()
            .map(|Finding { id, cause, fix, .. }| format!("cause: {cause} [{id}]\nfix: {fix}\n"));
        findings.chain([format!("repeat: {}", self.command)]).collect()
    }
}

impl Report {
    pub fn with_status(&self, status: Status) -> impl Iterator<Item = &CellResult> {
        self.cells.iter().filter(move |cell| cell.status == status)
    }

    pub fn count(&self, status: Status) -> usize {
        self.with_status(status).count()
    }

    pub fn is_success(&self, is_strict: bool) -> bool {
        self.count(Status::Failed) == 0 && !(is_strict && self.count(Status::Unavailable) > 0)
    }

    /// As in `3 passed, 1 built, 0 failed, 0 unavailable; tests skipped: 2`.
    pub fn tally(&self) -> String {
        let statuses = [Status::Passed, Status::Built, Status::Failed, Status::Unavailable];
        let mut text = statuses.map(|status| format!("{} {status}", self.count(status))).join(", ");
        if !self.not_run.is_empty() {
            text += &format!(", {} not run", self.not_run.len());
        }
        match self.cells.iter().map(|cell| cell.count(testing::Status::Skipped)).sum() {
            0usize => text,
            skipped => format!("{text}; tests skipped: {skipped}"),
        }
    }

    pub fn read(path: &Utf8Path) -> Result<Self> {
        let bytes = fs::read(path)
            .map_err(|cause| Error::invalid(format!("cannot read {path}: {cause}")))?;
        serde_json::from_slice(&bytes).map_err(|cause| {
            Error::invalid(format!("{path} is not a report of `gpukiln matrix`: {cause}"))
                .hint("`--report FILE` writes one, and `--json` prints one")
        })
    }

    /// One report of all. Of two results for a cell a failure counts, and else the one that got
    /// further, so a Mac's `passed` replaces the `built` of a cross build.
    pub fn merge(mut reports: Vec<Self>) -> Result<Self> {
        require_all_shards(&reports.iter().flat_map(|report| &report.shard).collect::<Vec<_>>())?;
        reports.sort_by_key(|report| report.shard.as_ref().map(|shard| shard.index));
        let mut whole = Self::default();
        for Self { cells, not_run, build_seconds, seconds, .. } in reports {
            for cell in cells {
                match whole.cells.iter_mut().find(|known| known.name == cell.name) {
                    Some(known) if known.status < cell.status => *known = cell,
                    Some(_) => {}
                    None => whole.cells.push(cell),
                }
            }
            whole.not_run.extend(not_run);
            whole.build_seconds += build_seconds;
            whole.seconds += seconds;
        }
        whole.not_run.retain(|name| !whole.cells.iter().any(|cell| cell.name == *name));
        Ok(whole)
    }
}

/// A shard whose machine died leaves no report, and the rest must not pass for the whole.
fn require_all_shards(shards: &[&Shard]) -> Result<()> {
    for Shard { count, of, .. } in shards {
        let has = |index| shards.contains(&&Shard { index, count: *count, of: of.clone() });
        if let Some(index) = (1..=*count).find(|&index| !has(index)) {
            let cure = match shards.iter().any(|other| other.of != *of || other.count != *count) {
                true => "these shards divide different cells, or into different numbers of shards",
                false => "run that shard again, with `--report FILE`",
            };
            let message = format!("the report of shard {index}/{count} is missing");
            return Err(Error::failed(message).hint(cure));
        }
    }
    Ok(())
}
