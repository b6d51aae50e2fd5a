//! JUnit XML: a suite for each cell, with its build as the first case.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{printable, shortened};
use crate::matrix::{CellResult, Report, Status};
use crate::testing;

/// Readers of JUnit refuse files beyond some megabytes.
const LONGEST_LOG: usize = 200_000;

#[derive(Clone, Copy)]
enum Verdict {
    Passed,
    Failed,
    Skipped,
}

pub fn render(report: &Report) -> String {
    let reason = Some("not run, as another cell failed");
    let not_run =
        |name: &String| suite(name, vec![case("build", Verdict::Skipped, reason, 0.0, "")]);
    let suites = report.cells.iter().map(|cell| suite(&cell.name, cases(cell)));
    let mut junit = quick_junit::Report::new("gpukiln matrix");
    junit.add_test_suites(suites.chain(report.not_run.iter().map(not_run)));
    junit.set_time(junit.test_suites.iter().filter_map(|suite| suite.time).sum());
    junit.to_string().expect("it is written to memory")
}

fn suite(name: &str, mut cases: Vec<TestCase>) -> TestSuite {
    let mut suite = TestSuite::new(printable(name));
    cases.iter_mut().for_each(|case| case.classname = Some(suite.name.clone()));
    suite.set_time(cases.iter().filter_map(|case| case.time).sum()).add_test_cases(cases);
    suite
}

fn cases(cell: &CellResult) -> Vec<TestCase> {
    let has_failed_test = cell.count(testing::Status::Failed) > 0;
    let (verdict, output) = match cell.status {
        Status::Unavailable => (Verdict::Skipped, cell.log.clone()),
        Status::Failed if has_failed_test => (Verdict::Passed, String::new()),
        Status::Failed => (Verdict::Failed, cell.log.clone() + &cell.advice()),
        Status::Built | Status::Passed => (Verdict::Passed, cell.log.clone()),
    };
    let seconds = cell.seconds - cell.tests.iter().map(|test| test.seconds).sum::<f64>();
    let build = case("build", verdict, cell.reason.as_deref(), seconds, &output);
    let tests = cell.tests.iter().map(|test| {
        let (verdict, output) = match test.status {
            testing::Status::Passed if test.emulated => {
                (Verdict::Passed, format!("(emulated)\n{}", test.output))
            }
            testing::Status::Passed => (Verdict::Passed, test.output.clone()),
            testing::Status::Failed => {
                (Verdict::Failed, format!("{}\n{}", test.output, cell.advice()))
            }
            testing::Status::Skipped | testing::Status::Built => {
                (Verdict::Skipped, test.output.clone())
            }
        };
        case(&test.name, verdict, test.reason.as_deref(), test.seconds, &output)
    });
    [build].into_iter().chain(tests).collect()
}

fn case(
    name: &str,
    verdict: Verdict,
    reason: Option<&str>,
    seconds: f64,
    output: &str,
) -> TestCase {
    let output = printable(&shortened(output, LONGEST_LOG));
    let status = match verdict {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        Verdict::Skipped => TestCaseStatus::skipped(),
    };
    let mut case = TestCase::new(printable(name), status);
    // A report that is being merged may hold any number.
    let time = Duration::try_from_secs_f64(seconds.min(u32::MAX.into()));
    case.set_time(time.unwrap_or_default())
        .status
        .set_message(printable(reason.unwrap_or_default()));
    match verdict {
        Verdict::Failed => _ = case.status.set_description(output),
        _ => case.system_out = (!output.is_empty()).then(|| output.into()),
    }
    case
}
