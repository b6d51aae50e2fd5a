//! Builds and tests cells side by side, on one runner.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use gpukiln_base::{Context, Error, ErrorKind, Event, Outcome, Result};
use gpukiln_compilers::render::command_line;
use gpukiln_diagnose::explain::{Diagnosis, Explainer, Scene};
use gpukiln_engine::Runner;
use gpukiln_project::{Goal, Options, Project, Provision, Selection, Session, Test, build};
use gpukiln_toolchains::Facts;
use indexmap::IndexSet;

use super::cell_log::{Audience, CellLog};
use super::report::{Finding, Steps};
use super::{Cell, CellResult, Report, Status};
use crate::testing::{self, TestResult};

/// Enough to keep any pool busy while some cells link or install. Each has threads of its own.
const MOST_CELLS_AT_ONCE: usize = 16;

/// One run of a matrix.
pub struct Campaign<'a> {
    pub context: &'a Context,
    pub project: &'a Project,
    pub runner: &'a Runner,
    /// What all cells have in common.
    pub selection: Selection,
    /// The same as the flags of a command.
    pub flags: &'a [String],
    pub fail_fast: bool,
    /// Tell the observer of every step.
    pub shows_steps: bool,
    /// Hears of each cell as it ends.
    pub on_result: &'a (dyn Fn(&CellResult) + Sync),
}

/// What the cells of a running campaign share.
struct Progress<'a> {
    campaign: &'a Campaign<'a>,
    audience: Arc<Audience>,
    explainer: Mutex<Option<Result<Explainer>>>,
    start: Instant,
    building: Mutex<Vec<Range<Duration>>>,
    /// Tests share a working folder, and those of GPU code tend to want the whole device.
    testing: Mutex<()>,
}

/// How far a cell got.
#[derive(Default)]
struct Attempt {
    facts: Option<Facts>,
    steps: Option<Steps>,
    tests: Vec<TestResult>,
}

impl Campaign<'_> {
    /// A cell that fails is a result; only an interrupt or a broken fix recipe is an error.
    pub fn run(&self, cells: &[Cell]) -> Result<Report> {
        let progress = Progress {
            campaign: self,
            audience: Audience::new(self.context.observer.clone(), self.shows_steps),
            explainer: Mutex::default(),
            start: Instant::now(),
            building: Mutex::default(),
            testing: Mutex::default(),
        };
        let results: Vec<OnceLock<Result<CellResult>>> =
            cells.iter().map(|_| OnceLock::new()).collect();
        let (next, stop) = (AtomicUsize::new(0), AtomicBool::new(false));
        let show_progress =
            |done| self.context.observer.notify(Event::Progress { done, total: cells.len() });
        let work = || {
            while !stop.load(Relaxed) {
                let index = next.fetch_add(1, Relaxed);
                let Some(cell) = cells.get(index) else { break };
                show_progress(results.iter().flat_map(OnceLock::get).count());
                let result = results[index].get_or_init(|| progress.conclude(cell)).as_ref();
                let ends_run =
                    |result: &CellResult| self.fail_fast && result.status == Status::Failed;
                stop.fetch_or(result.ok().is_none_or(ends_run), Relaxed);
                result.into_iter().for_each(self.on_result);
            }
        };
        thread::scope(|scope| {
            (0..self.runner.pool().jobs.min(MOST_CELLS_AT_ONCE))
                .for_each(|_| _ = scope.spawn(work));
        });
        show_progress(cells.len());

        let mut report = Report {
            build_seconds: covered(progress.building.into_inner().unwrap()).as_secs_f64(),
            seconds: progress.start.elapsed().as_secs_f64(),
            ..Report::default()
        };
        for (cell, result) in cells.iter().zip(results) {
            match result.into_inner() {
                Some(result) => report.cells.push(result?),
                None => _ = report.not_run.insert(cell.name.clone()),
            }
        }
        Ok(report)
    }
}

impl Progress<'_> {
    fn conclude(&self, cell: &Cell) -> Result<CellResult> {
        let (start, log) = (Instant::now(), self.audience.log_for(&cell.name));
        let mut attempt = Attempt::default();
        let (status, reason) = match self.attempt(cell, &log, &mut attempt) {
            Ok(()) => judge(&attempt.tests),
            Err(error) => {
                log.add(&error.to_string());
                let status = match error.kind() {
                    ErrorKind::Interrupted => return Err(error),
                    ErrorKind::Unavailable => Status::Unavailable,
                    _ => Status::Failed,
                };
                (status, Some(error.message().replace('\n', "; ")))
            }
        };
        let (Attempt { facts, steps, tests }, log) = (attempt, log.take());
        let diagnoses = match status {
            Status::Failed => self.diagnose(&log, facts.as_ref())?,
            _ => vec![],
        };
        Ok(CellResult {
            name: cell.name.clone(),
            target: cell.facts.target.clone(),
            profile: cell.facts.profile.to_string(),
            features: cell.feature_names(),
            status,
            reason,
            seconds: start.elapsed().as_secs_f64(),
            versions: facts.map(|facts| facts.versions).unwrap_or_default(),
            steps,
            skipped: tests.iter().filter(|test| test.status == testing::Status::Skipped).count(),
            tests,
            log,
            diagnoses,
            command: self.command(cell),
        })
    }

    fn attempt(&self, cell: &Cell, log: &Arc<CellLog>, attempt: &mut Attempt) -> Result<()> {
        let Campaign { context, project, runner, selection, .. } = self.campaign;
        let context = Context { observer: log.clone(), ..Context::clone(context) };
        let began = self.start.elapsed();
        let built =
            Session::open(&context, project, &cell.selection(selection), Provision::Install)
                .and_then(|session| {
                    attempt.facts = Some(session.facts().clone());
                    let options = Options { goal: Goal::AllAndTests, ..Options::default() };
                    Ok((build(&session, runner, &options)?, session))
                });
        self.building.lock().unwrap().push(began..self.start.elapsed());
        let (build, session) = built?;
        attempt.steps = Some(Steps {
            ran: build.report.count(Outcome::Ran),
            cached: build.report.count(Outcome::Cached),
            fresh: build.report.fresh,
        });
        for test in &build.plan.tests {
            let _turn = session.setup().is_native().then(|| self.testing.lock().unwrap());
            let result = testing::run(&session, runner, test).or_else(|error| skip(test, error))?;
            if result.status == testing::Status::Failed {
                log.add(&result.output);
                log.add(&format!("error: the test {}", failure(&result)));
            }
            attempt.tests.push(result);
        }
        Ok(())
    }

    fn diagnose(&self, log: &str, facts: Option<&Facts>) -> Result<Vec<Finding>> {
        let mut explainer = self.explainer.lock().unwrap();
        let explainer =
            explainer.get_or_insert_with(|| Explainer::new(&self.campaign.project.recipes));
        let explainer = explainer.as_ref().map_err(Error::clone)?;
        // A test may print anything, even what is refused as a log. Its cell has failed as it is.
        let found = explainer.explain(log.as_bytes(), "the log", Scene { facts, here: None });
        let found = found.unwrap_or_default().diagnoses;
        let finding = |Diagnosis { id, cause, fix, line, .. }| Finding { id, cause, fix, line };
        Ok(found.into_iter().map(finding).collect())
    }

    fn command(&self, cell: &Cell) -> String {
        let (Facts { target, profile, .. }, features) =
            (&cell.facts, cell.feature_names().join(","));
        let mut words = vec!["gpukiln", "test", "--target", target, "--profile", profile.name()];
        words.push("--no-default-features");
        words.extend(["--features", &features].into_iter().filter(|_| !features.is_empty()));
        command_line(words.into_iter().chain(self.campaign.flags.iter().map(String::as_str)))
    }
}

/// The status of a cell that was built. It passes only on the word of a test that ran.
fn judge(tests: &[TestResult]) -> (Status, Option<String>) {
    let with = |status| tests.iter().filter(move |test| test.status == status);
    let failures: Vec<String> = with(testing::Status::Failed).map(failure).collect();
    if !failures.is_empty() {
        return (Status::Failed, Some(format!("the test {}", failures.join("; "))));
    }
    if with(testing::Status::Passed).next().is_some() {
        return (Status::Passed, None);
    }
    let reasons: IndexSet<&str> = tests.iter().filter_map(|test| test.reason.as_deref()).collect();
    let reasons = Vec::from_iter(reasons);
    let reason = match with(testing::Status::Skipped).next() {
        _ if tests.is_empty() => "it has no tests".to_owned(),
        Some(_) => format!("every test was skipped: {}", reasons.join("; ")),
        None => reasons.join("; "),
    };
    (Status::Built, Some(reason))
}

/// What only a test lacks takes nothing from the build, and must not hide another test's failure.
fn skip(test: &Test, error: Error) -> Result<TestResult> {
    if error.kind() != ErrorKind::Unavailable {
        return Err(error);
    }
    Ok(TestResult {
        name: test.name.clone(),
        status: testing::Status::Skipped,
        reason: Some(error.message().to_owned()),
        emulated: false,
        seconds: 0.0,
        output: error.log().to_owned(),
    })
}

fn failure(test: &TestResult) -> String {
    format!("{} failed: {}", test.name, test.reason.as_deref().unwrap_or_default())
}

/// How much time lies in at least one of the spans.
fn covered(mut spans: Vec<Range<Duration>>) -> Duration {
    spans.sort_by_key(|span| span.start);
    let (mut total, mut reached) = (Duration::ZERO, Duration::ZERO);
    for span in spans {
        total += span.end.saturating_sub(span.start.max(reached));
        reached = reached.max(span.end);
    }
    total
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_builds_count_once() {
        let spans = [(10, 12), (0, 4), (1, 2), (3, 5)];
        let spans = spans.map(|(start, end)| Duration::from_secs(start)..Duration::from_secs(end));
        assert_eq!(covered(spans.to_vec()), Duration::from_secs(7));
    }
}
