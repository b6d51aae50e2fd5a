//! Starts a step's process when the pool allows, learns what it reads, and makes sense of how it
//! ended.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use camino::Utf8PathBuf;

use super::execute::{Done, Executor};
use super::site::Site;
use crate::error::{Error, IoContext, Result};
use crate::event::{Event, Outcome};
use crate::files;
use crate::look::{Aspect, Look};
use crate::process::{self, Finished, Group, Launch};
use crate::step::{Action, Asking, Inquiry, Reads, Step};
use crate::watch::{Scope, Trace};

/// How drivers report that a program of theirs was killed or could get no memory.
const OUT_OF_MEMORY: &[&str] = &[
    "Killed signal terminated",
    "error: Killed",
    "command: Killed",
    "died due to signal 9",
    "virtual memory exhausted",
    "out of memory allocating",
    "ERROR: out of memory",
];

/// Errors that are the machine's and not the source's. A tool says them in the system's words.
const SHORTAGES: &[i32] = &[
    libc::ENOSPC,
    libc::EDQUOT,
    libc::EFBIG,
    libc::ENOMEM,
    libc::EMFILE,
    libc::ENFILE,
    libc::EAGAIN,
    libc::EIO,
    libc::EROFS,
    libc::EACCES,
];

/// How a tool, or one that it started, says that it broke down.
const BREAKDOWNS: &[&str] = &[
    "internal compiler error",
    "signal terminated program",
    "failed due to signal",
    "died due to signal",
    "terminated with signal",
    "error while loading shared libraries",
    "memory exhausted",
    "out of memory",
    "std::bad_alloc",
    "Cannot create temporary file",
    "unable to make temporary file",
    "Could not open output file",
];

/// A command that has ended.
pub struct Run {
    /// Its own failure, which to a check is an answer.
    pub failure: Option<Error>,
    pub trace: Trace,
    /// Files that only served to run it.
    pub scratch: Vec<Utf8PathBuf>,
    /// Set if it was not watched.
    pub began: Option<SystemTime>,
}

impl Executor<'_> {
    pub(super) fn launch(
        &self,
        step: &Step,
        site: &Site<'_>,
        memory: u64,
        done: &mut Done,
    ) -> Result<Run> {
        let (mut finished, mut run) = self.attempt(step, site, memory, false, done)?;
        if lacked_memory(&finished) {
            self.job.observer.notify(Event::Note(&format!(
                "{} was killed, probably for lack of memory; trying it again alone",
                step.subject
            )));
            (finished, run) = self.attempt(step, site, memory, true, done)?;
        }
        done.log = self.job.roots.to_real(&finished.log).into();
        let trouble = trouble_in(&finished.log);
        if finished.status.success() {
            trouble.into_iter().for_each(|words| done.doubt(format!("it said \"{words}\"")));
            return Ok(run);
        }
        let tool = site.command.tool.path.file_name().unwrap_or_default();
        let error = Error::failed(format!(
            "{} {} failed: {tool} ended with {}",
            step.verb.to_lowercase(),
            step.subject,
            finished.status
        ))
        .with_log(&done.log);
        match (lacked_memory(&finished), finished.status.signal(), trouble) {
            (true, ..) => Err(error.hint(
                "it was killed even when it ran alone: give the machine more memory, or split the \
                 file",
            )),
            (false, Some(_), _) => Err(error),
            (.., Some(words)) if matches!(step.action, Action::Check(_)) => Err(error.hint(format!(
                "\"{words}\" is the machine's trouble and no answer to the check: see to that, and \
                 build again"
            ))),
            _ => Ok(Run { failure: Some(error.with_status(finished.status.code())), ..run }),
        }
    }

    fn attempt(
        &self,
        step: &Step,
        site: &Site<'_>,
        memory: u64,
        alone: bool,
        done: &mut Done,
    ) -> Result<(Finished, Run)> {
        let (runner, roots, command) = (self.runner, self.job.roots, site.command);
        let slot = runner.pool.acquire(memory, alone);
        if self.stop.load(Relaxed) || process::is_interrupted() {
            return Err(Error::interrupted());
        }
        // What an earlier run left must not pass for this run's work.
        step.outputs.iter().chain(&command.depfile).try_for_each(|path| roots.clear(path))?;

        let start = runner.started.elapsed();
        let mut run = Run {
            failure: None,
            trace: Trace::default(),
            scratch: command.depfile.iter().map(|path| roots.absolute(path)).collect(),
            began: (!runner.can_watch()).then(|| self.now()),
        };
        let finished = match (run.began, command.reads) {
            (Some(began), Reads::Asked(inquiry)) => {
                self.start_and_ask(step, site, inquiry, began, &mut run, done)?
            }
            (Some(_), Reads::Unknown) => {
                done.doubt("it cannot be watched here, and does not say what it reads");
                self.start(step, site, &[], &mut run)?
            }
            _ => self.start(step, site, &[], &mut run)?,
        };
        let time = runner.started.elapsed() - start;
        (done.outcome, done.start, done.time, done.lane) = (Outcome::Ran, start, time, slot.lane);
        (done.millis, done.peak_memory) =
            (time.as_millis().try_into().unwrap_or(u32::MAX), finished.peak_memory);
        Ok((finished, run))
    }

    /// Runs a command that cannot be watched, and has its tool say what it reads.
    fn start_and_ask(
        &self,
        step: &Step,
        site: &Site<'_>,
        inquiry: &dyn Inquiry,
        began: SystemTime,
        run: &mut Run,
        done: &mut Done,
    ) -> Result<Finished> {
        let (group, scratch) = (self.runner.group()?, files::scratch_folder()?);
        let ask = |args: Vec<String>| {
            let mut launch = Launch { args, stdout: None, ..self.describe(site) };
            launch.env.insert("LC_ALL".into(), "C".into());
            let finished = group.watch(&launch, &|_| {}, process::spawn).ok()?;
            finished.status.success().then_some(finished.log)
        };
        let (command, roots, probes) = (site.command, site.roots, &self.runner.probes);
        let asking =
            Asking { command, roots, probes, cwd: &site.cwd, scratch: &scratch, ask: &ask };
        let take = |questions: Vec<(Utf8PathBuf, Aspect)>| {
            let mutable = questions.into_iter().filter(|(path, _)| !roots.is_immutable(path));
            Vec::from_iter(mutable.map(|(path, aspect)| Look::take(path, aspect)))
        };
        let forecast = match inquiry.before(&asking) {
            Ok(forecast) => forecast,
            Err(why) => {
                done.doubt(why);
                return self.start(step, site, &[], run);
            }
        };
        let mut looks = take(forecast.questions);
        let mut finished = self.start(step, site, &forecast.args, run)?;
        if !finished.status.success() {
            done.doubt("it failed, and so did not say all that it read");
            // It may be too old for the words that were added.
            if !forecast.args.is_empty() {
                finished = self.start(step, site, &[], run)?;
            }
        } else if !forecast.args.is_empty() {
            inquiry
                .after(&asking)
                .map_or_else(|why| done.doubt(why), |more| looks.extend(take(more)));
        }
        let outputs: Vec<_> = step.outputs.iter().map(|output| roots.absolute(output)).collect();
        let paths = looks
            .iter()
            .map(|look| &*look.path)
            .filter(|path| !outputs.iter().any(|it| it == path));
        self.check_unmoved(paths, began, done);
        run.trace.looks = looks;
        Ok(finished)
    }

    /// Runs the command with `more` arguments, through a response file if they are too many.
    fn start(
        &self,
        step: &Step,
        site: &Site<'_>,
        more: &[String],
        run: &mut Run,
    ) -> Result<Finished> {
        let (group, roots, tool) = (self.runner.group()?, self.job.roots, &site.command.tool);
        let mut launch = self.describe(site);
        launch.args.extend_from_slice(more);
        let mut ended = self.watch(group, &launch, site);
        // A generator is the user's own program, and might take `@FILE` for anything.
        let may_shorten = !step.id.starts_with("generate:") && roots.is_built(&step.outputs[0]);
        if was_too_long(&ended) && may_shorten {
            let path = roots.absolute(format!("{}.rsp", step.outputs[0]));
            let args = launch.args.split_off(tool.args.len());
            launch.args.extend(response_file(&path, tool.path.file_name(), &args)?);
            run.scratch.push(path);
            ended = self.watch(group, &launch, site);
        }
        if process::is_interrupted() {
            return Err(Error::interrupted());
        }
        let (finished, trace) = ended.map_err(|cause| {
            Error::failed(format!("cannot run {} for {}: {cause}", tool.path, step.subject))
                .at(&step.origin)
                .hint(match cause.kind() {
                    io::ErrorKind::ArgumentListTooLong => {
                        "run it with `per-input = true`, or let it read its arguments from a file"
                    }
                    _ => "check that it is installed and executable",
                })
        })?;
        run.trace = trace;
        Ok(finished)
    }

    pub(super) fn describe(&self, site: &Site<'_>) -> Launch {
        let (command, program) = (site.command, &site.command.tool.path);
        let env = command.ambient.iter().chain(&*command.env);
        Launch {
            program: if program.as_str().contains('/') {
                site.cwd.join(program)
            } else {
                program.clone()
            },
            args: command.argv().skip(1).map(String::from).collect(),
            env: env.map(|(name, value)| (name.clone(), value.clone())).collect(),
            cwd: site.cwd.clone(),
            stdout: command.stdout.as_ref().map(|path| site.roots.absolute(path)),
        }
    }

    /// What is worth noting of any step of this build.
    pub(super) fn scope(&self) -> Scope {
        let roots = self.job.roots;
        let prefixes = roots.all().iter().filter(|root| root.immutable);
        Scope {
            ignored: prefixes.map(|root| root.real.clone()).collect(),
            orderly: Some(roots.absolute(&roots.build)),
            ..Scope::default()
        }
    }

    fn watch(
        &self,
        group: &Group,
        launch: &Launch,
        site: &Site<'_>,
    ) -> io::Result<(Finished, Trace)> {
        let mut scope = self.scope();
        if let Reads::Asked(inquiry) = site.command.reads {
            scope.ignored.extend(inquiry.irrelevant().iter().map(Into::into));
        }
        self.runner.run_process(group, launch, &scope, &|_| {})
    }
}

/// Writes the arguments as compilers and archivers read them. Returns those that name the file.
fn response_file(path: &Utf8PathBuf, tool: Option<&str>, args: &[String]) -> Result<Vec<String>> {
    let quoted = |arg: &String| format!("\"{}\"\n", arg.replace('\\', "\\\\").replace('"', "\\\""));
    std::fs::write(path, args.iter().map(quoted).collect::<String>()).cannot("write", path)?;
    Ok(match tool {
        // NVIDIA's tools take a list here, in which quotes protect a comma.
        Some("nvcc" | "nvlink" | "fatbinary" | "ptxas") => {
            vec!["--options-file".into(), format!("\"{path}\"")]
        }
        _ => vec![format!("@{path}")],
    })
}

/// A line that just fits is too long for the linker once GCC has added its own arguments.
fn was_too_long(ended: &io::Result<(Finished, Trace)>) -> bool {
    match ended {
        Ok((ran, _)) => !ran.status.success() && ran.log.contains("Argument list too long"),
        Err(error) => error.kind() == io::ErrorKind::ArgumentListTooLong,
    }
}

fn lacked_memory(finished: &Finished) -> bool {
    let was_killed = finished.status.signal() == Some(libc::SIGKILL)
        || finished.status.code() == Some(128 + libc::SIGKILL);
    was_killed
        || !finished.status.success()
            && OUT_OF_MEMORY.iter().any(|sign| finished.log.contains(sign))
}

/// The words in a log that say that the machine let the command down.
fn trouble_in(log: &str) -> Option<String> {
    let wording = |&number: &i32| {
        let text = io::Error::from_raw_os_error(number).to_string();
        text.split(" (os error").next().map(str::to_owned)
    };
    let signs =
        SHORTAGES.iter().filter_map(wording).chain(BREAKDOWNS.iter().map(|it| it.to_string()));
    // A diagnostic quotes source lines, indented, and those may say anything.
    let said: Vec<&str> =
        log.lines().filter(|line| !line.starts_with(char::is_whitespace)).collect();
    signs.take_while(|_| !said.is_empty()).find(|sign| said.iter().any(|line| line.contains(sign)))
}
