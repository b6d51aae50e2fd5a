//! Runs the tests of a finished build.

use std::process::Command;
use std::time::{Duration, Instant};

use gpukiln_base::platform::LIBRARY_PATH;
use gpukiln_base::process::{self, Finished};
use gpukiln_base::{Error, Result, Variables, words};
use gpukiln_diagnose::needs;
use gpukiln_diagnose::needs::devices::{Absent, Found};
use gpukiln_engine::Runner;
use gpukiln_project::{Session, Test, library_path};
use serde::{Deserialize, Serialize};

/// A test that exits with this was skipped, as in automake and CTest. Its last line says why.
const SKIPPED: i32 = 77;

words! {
    /// `built` is a test for another platform.
    Status { Passed = "passed", Failed = "failed", Skipped = "skipped", Built = "built" }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TestResult {
    pub name: String,
    pub status: Status,
    /// For all but `passed`.
    pub reason: Option<String>,
    pub seconds: f64,
    pub output: String,
}

/// Runs one test. One that fails is a result; an error means that it could not be tried.
pub fn run(session: &Session<'_>, runner: &Runner, test: &Test) -> Result<TestResult> {
    let result = |status, reason| TestResult {
        name: test.name.clone(),
        status,
        reason,
        seconds: 0.0,
        output: String::new(),
    };
    if !session.setup().is_native() {
        let (target, host) = (session.facts().platform.subdir(), session.facts().host.subdir());
        return Ok(result(
            Status::Built,
            Some(format!("built, cannot run here: it is for {target}, and this machine is {host}")),
        ));
    }
    let env = environment(session, test)?;
    let launcher = launcher(session, test)?;
    let launcher = match needs::check(&test.needs, &env) {
        Ok(devices) => match devices.and(launcher) {
            Ok(words) => words,
            Err(Absent(reason)) => return Ok(result(Status::Skipped, Some(reason))),
        },
        // A driver that crashes when asked would have crashed the test.
        Err(error) => {
            let failed = result(Status::Failed, Some(error.message().to_owned()));
            return Ok(TestResult { output: error.log().to_owned(), ..failed });
        }
    };
    let program = session.project().root.join(&test.program);
    let mut words = launcher
        .iter()
        .map(String::as_str)
        .chain([program.as_str()])
        .chain(test.args.iter().map(String::as_str));
    let mut command = Command::new(words.next().unwrap_or_default());
    let dir = session.project().root.join(test.dir.as_deref().unwrap_or(".".as_ref()));
    command.args(words).env_clear().envs(env).current_dir(dir);

    let _slot = runner.pool().acquire();
    let start = Instant::now();
    let finished = process::run_limited(command, test.timeout.map(Duration::from_secs))?;
    if process::is_interrupted() {
        return Err(Error::interrupted());
    }
    let (status, reason) = judge(test, &finished);
    Ok(TestResult {
        seconds: start.elapsed().as_secs_f64(),
        output: finished.log,
        ..result(status, reason)
    })
}

fn judge(test: &Test, finished: &Finished) -> (Status, Option<String>) {
    match finished.status.code() {
        _ if finished.timed_out => (
            Status::Failed,
            Some(format!("it ran longer than {} s", test.timeout.unwrap_or_default())),
        ),
        Some(0) if test.skip_mark.is_some_and(|mark| finished.log.contains(mark)) => {
            (Status::Skipped, Some("its runner skipped it".to_owned()))
        }
        Some(0) => (Status::Passed, None),
        Some(SKIPPED) => {
            let last = finished.log.lines().map(str::trim).rfind(|line| !line.is_empty());
            (
                Status::Skipped,
                Some(last.unwrap_or("it exited with 77 and gave no reason").to_owned()),
            )
        }
        _ => (Status::Failed, Some(format!("it ended with {}", finished.status))),
    }
}

/// The words before the test's own, which start it as several ranks if it needs them.
fn launcher(session: &Session<'_>, test: &Test) -> Result<Found<Vec<String>>> {
    let Some(ranks) = &test.needs.mpi_ranks else { return Ok(Ok(vec![])) };
    let mut used = test.dependencies.iter().map(|name| &session.setup().dependencies[name]);
    let (dependency, words) = used
        .find_map(|dependency| Some((dependency, dependency.request.recipe.launcher.as_ref()?)))
        .ok_or_else(|| {
            ranks
                .error(format!("the test `{}` needs ranks, but does not use MPI", test.name))
                .hint("add \"mpi\" to its `uses`")
        })?;
    let mut words = session.setup().scope().set("ranks", **ranks).expand_all(words)?;
    if let Some(program) = words.first_mut() {
        // The library's own comes first: another MPI's would start each rank in a world by itself.
        let own = dependency.bin_dir().map(|dir| dir.join(&*program)).filter(|path| path.is_file());
        let Some(path) = own.or_else(|| session.context().env.which(program)) else {
            return Ok(Err(Absent(format!(
                "it needs {} MPI ranks, but there is no `{program}`",
                **ranks
            ))));
        };
        *program = path.into();
    }
    Ok(Ok(words))
}

/// The user's environment, with what the test's dependencies and the manifest add.
fn environment(session: &Session<'_>, test: &Test) -> Result<Variables> {
    let mut env = session.context().env.all().clone();
    let (mut support, mut programs) = (test.library_dirs.clone(), Vec::new());
    for name in &test.dependencies {
        let dependency = &session.setup().dependencies[name];
        let mut scope = session.setup().scope();
        scope.set("root", dependency.root.as_deref().unwrap_or("/usr".as_ref()));
        if let Some(prefix) = session.test_support(name)? {
            scope.set("test.root", &prefix.path);
            support.push(prefix.path.join("lib"));
        }
        programs
            .extend(dependency.bin_dir().filter(|_| dependency.prefix.is_some()).map(String::from));
        for (variable, value) in &dependency.request.recipe.test_env {
            env.entry(variable.clone()).or_insert(scope.expand(value)?);
        }
    }
    let libraries = library_path(session.setup(), &session.roots(), &test.dependencies, &support);
    for (variable, first) in [("PATH", programs), (LIBRARY_PATH, vec![libraries])] {
        let joined = first
            .into_iter()
            .chain(env.remove(variable).filter(|value| !value.is_empty()))
            .collect::<Vec<_>>()
            .join(":");
        env.insert(variable.to_owned(), joined);
    }
    env.extend(test.env.clone());
    Ok(env)
}
