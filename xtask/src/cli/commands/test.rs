//! `gpukiln test`.

use std::process::ExitCode;
use std::time::Instant;

use gpukiln_base::Result;
use gpukiln_project::Goal;
use serde_json::{Value, json};

use super::build;
use crate::cli::App;
use crate::cli::terminal::{BAD, DOUBTFUL, GOOD};
use crate::testing::{self, Status, TestResult, emulation};

#[derive(clap::Args)]
pub struct Args {
    /// Build and run only the tests whose names contain one of these
    filters: Vec<String>,

    #[command(flatten)]
    pub common: build::Common,
}

pub fn run(app: &App, args: &Args) -> Result<ExitCode> {
    let (start, runner, project) = (Instant::now(), args.common.runner(app)?, app.project()?);
    let session = args.common.open(app, &project)?;
    let goal = match &args.filters[..] {
        [] => Goal::AllAndTests,
        filters => Goal::Tests(filters.to_vec()),
    };
    let build = build::perform(app, &session, &runner, &args.common, goal, start)?;
    let mut diagnoses = Vec::new();
    let results = testing::run_all(&session, &runner, &build.plan.tests, |result| {
        show(app, result);
        if result.status == Status::Failed
            && let Value::Array(found) = super::explain::diagnose(app, &result.output)
        {
            diagnoses.extend(found);
        }
    })?;
    let count = |status| results.iter().filter(|result| result.status == status).count();
    let [passed, failed, skipped, built] =
        [Status::Passed, Status::Failed, Status::Skipped, Status::Built].map(count);
    let tried =
        format!("{passed} passed, {failed} failed, {skipped} skipped{}", emulation(&results));
    app.terminal.say(&match built {
        _ if results.is_empty() => "there are no tests in this build".to_owned(),
        0 => tried,
        _ if built == results.len() => format!("{built} built, cannot run here"),
        _ => format!("{tried}; {built} built, cannot run here"),
    });
    app.terminal.json(|| {
        let mut summary = build::summary(&session, &build);
        summary["tests"] = json!(results);
        summary["diagnoses"] = json!(diagnoses);
        summary
    });
    Ok(if count(Status::Failed) == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn show(app: &App, result: &TestResult) {
    let TestResult { name, status, reason, seconds, output, .. } = result;
    let line = match reason {
        None => format!("{name} ({seconds:.1}s{})", emulation(std::slice::from_ref(result))),
        Some(reason) if result.emulated => format!("{name} (emulated): {reason}"),
        Some(reason) => format!("{name}: {reason}"),
    };
    if (*status == Status::Failed || app.shared.verbose > 0) && !output.is_empty() {
        app.terminal.say(output.trim_end());
    }
    match status {
        Status::Passed => app.terminal.line(GOOD, status.as_str(), &line),
        Status::Skipped | Status::Built => app.terminal.line(DOUBTFUL, status.as_str(), &line),
        Status::Failed => app.terminal.say(&format!("{BAD}{status:>12}{BAD:#} {line}")),
    }
}
