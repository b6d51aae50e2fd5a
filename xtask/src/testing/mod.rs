//! Runs the tests of a finished build.

mod side_by_side;

use std::fs::File;
use std::io::Read;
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

pub use self::side_by_side::run_all;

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
    /// It is for another processor, and an emulator ran it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emulated: bool,
    pub seconds: f64,
    pub output: String,
}

/// What to put after a report of these results.
pub fn emulation(results: &[TestResult]) -> &'static str {
    if results.iter().any(|result| result.emulated) { ", emulated" } else { "" }
}

/// Runs one test. One that fails is a result; an error means that it could not be tried.
pub fn run(session: &Session<'_>, runner: &Runner, test: &Test) -> Result<TestResult> {
    let result = |status, reason| TestResult {
        name: test.name.clone(),
        status,
        reason,
        emulated: false,
        seconds: 0.0,
        output: String::new(),
    };
    let emulated = !session.setup().is_native();
    let emulator = match emulated.then(|| emulator(session, test)).transpose() {
        Ok(words) => words.unwrap_or_default(),
        Err((status, reason)) => return Ok(result(status, Some(reason))),
    };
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
    let command = command(session, test, &[&launcher, emulator].concat(), env);

    let _slot = runner.pool().acquire();
    let start = Instant::now();
    let finished = process::run_limited(command, test.timeout.map(Duration::from_secs))?;
    if process::is_interrupted() {
        return Err(Error::interrupted());
    }
    let (status, reason) = judge(test, &finished);
    Ok(TestResult {
        emulated,
        seconds: start.elapsed().as_secs_f64(),
        output: finished.log,
        ..result(status, reason)
    })
}

/// Starts a program as a test is started, but with no checks and no limit.
pub fn plain_command(session: &Session<'_>, test: &Test) -> Result<Command> {
    let emulator = (!session.setup().is_native()).then(|| emulator(session, test)).transpose();
    let emulator = emulator.map_err(|(_, reason)| {
        Error::unavailable(format!("`{}` is {reason}", test.name))
            .hint("choose a target for this machine, or copy the install tree to one that fits")
    })?;
    Ok(command(session, test, emulator.unwrap_or_default(), environment(session, test)?))
}

/// `before` are the words that start it.
fn command(session: &Session<'_>, test: &Test, before: &[String], env: Variables) -> Command {
    let root = &session.project().root;
    let words = [before, &[root.join(&test.program).into()], &test.args].concat();
    let mut command = Command::new(&words[0]);
    let dir = root.join(test.dir.as_deref().unwrap_or(".".as_ref()));
    command.args(&words[1..]).env_clear().envs(env).current_dir(dir);
    command
}

/// The words before a test for another platform, or what becomes of it instead and why.
fn emulator<'s>(session: &'s Session<'_>, test: &Test) -> Result<&'s [String], (Status, String)> {
    let (words, facts) = (&session.setup().toolchain.emulator, session.facts());
    let only_built = |why: &str| Err((Status::Built, format!("built, cannot run here: {why}")));
    let (target, host) = (facts.platform.subdir(), facts.host.subdir());
    if words.is_empty() {
        return only_built(&format!("it is for {target}, and this machine is {host}"));
    }
    if test.needs.has_device() || test.needs.mpi_ranks.is_some() {
        let reason = "it needs a device or MPI, which an emulated program cannot reach";
        return Err((Status::Skipped, reason.into()));
    }
    let is_script = || {
        let mut start = [0; 4];
        let file = File::open(session.project().root.join(&test.program));
        file.and_then(|mut file| file.read_exact(&mut start)).is_ok() && start != *b"\x7fELF"
    };
    match test.skip_mark {
        // CTest has been told of the emulator.
        Some(_) => Ok(&[]),
        None if is_script() => only_built(&format!("a script cannot start programs for {target}")),
        None => Ok(words),
    }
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
    let folder = session.project().root.join(session.dir()).join("work");
    let libraries = library_path(session.setup(), &folder, &test.dependencies, &support);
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
