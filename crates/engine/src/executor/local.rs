//! Runs commands as processes of this machine.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::sync::OnceLock;
use std::time::SystemTime;

use camino::Utf8PathBuf;
use gpukiln_base::lineage::Handle;
use gpukiln_base::process::{self, Finished, Group, Launch};
use gpukiln_base::{
    Context, Env, Error, Event, IoContext, Probes, Result, Scratch, platform, size, temporary,
};

use super::{Execution, Executor, Memory, Need, Pool, Request, Slot, Usage, trouble};
use crate::clock::{self, Clock};
use crate::look::{Aspect, Look};
use crate::step::{Action, Asking, Inquiry, Reads};
use crate::watch::{Relay, Scope, Trace, Watcher};

pub struct LocalExecutor {
    pub pool: Pool,
    pub memory: Memory,
    pub probes: Probes,
    env: Env,
    pub(super) clock: Clock,
    children: OnceLock<Result<Group>>,
    /// Found when it is first needed, which a build with nothing to do never does.
    watcher: OnceLock<Option<Watcher>>,
}

/// One try at a request.
struct Attempt<'a> {
    request: &'a Request<'a>,
    need: &'a Need,
    handle: Handle,
}

impl Executor for LocalExecutor {
    fn can_watch(&self) -> bool {
        self.watcher().is_some()
    }

    fn execute(&self, request: &Request<'_>) -> Result<Execution> {
        (request.bring_inputs)()?;
        self.execute_in(self.pool.acquire(), request)
    }

    fn kill(&self) {
        self.children.get().into_iter().flatten().for_each(Group::kill);
    }
}

impl LocalExecutor {
    /// Runs a command whose inputs are all here.
    pub(super) fn execute_in(&self, slot: Slot<'_>, request: &Request<'_>) -> Result<Execution> {
        let Request { step, site, habits, observer, .. } = request;
        let (mut finished, mut run) = self.attempt(slot, request, &request.need)?;
        if trouble::lacked_memory(&finished, habits) {
            observer.notify(Event::Note(&format!(
                "{} was killed, probably for lack of memory; trying it again alone",
                step.subject
            )));
            (finished, run) = self.attempt(self.pool.acquire(), request, &request.need.alone())?;
        }
        run.log = site.roots.to_real(&finished.log).into();
        let sign = trouble::sign_in(&finished.log, habits);
        if finished.status.success() {
            sign.into_iter().for_each(|words| run.doubt(format!("it said \"{words}\"")));
            return Ok(run);
        }
        let tool = site.command.tool.path.file_name().unwrap_or_default();
        let error = Error::failed(format!(
            "{} {} failed: {tool} ended with {}",
            step.verb.to_lowercase(),
            step.subject,
            finished.status
        ))
        .with_log(&run.log);
        match (trouble::lacked_memory(&finished, habits), finished.status.signal(), sign) {
            (true, ..) => Err(error.hint(
                "it was killed even when it ran alone: give the machine more memory, or split the \
                 file",
            )),
            (false, Some(_), _) => Err(error),
            (.., Some(words)) if matches!(step.action, Action::Check(_)) => Err(error.hint(format!(
                "\"{words}\" is the machine's trouble and no answer to the check: see to that, and \
                 build again"
            ))),
            _ => Ok(Execution { failure: Some(error.with_status(finished.status.code())), ..run }),
        }
    }

    /// `jobs` defaults to the number of processors. A jobserver in the environment limits it further.
    pub fn new(context: &Context, jobs: Option<usize>, clock: Clock) -> Result<Self> {
        let env = &context.env;
        let jobs =
            jobs.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        let given = env.get("GPUKILN_MEMORY").map(size::parse).transpose();
        let given =
            given.map_err(|message| Error::invalid(format!("GPUKILN_MEMORY: {message}")))?;
        // The rest of the machine needs some too.
        let memory = given.or_else(|| Some(platform::memory_limit()? / 10 * 9)).unwrap_or(u64::MAX);
        Ok(Self {
            pool: Pool::new(jobs, env.jobserver()),
            memory: Memory::new(memory),
            probes: context.probes.clone(),
            env: env.clone(),
            clock,
            children: OnceLock::new(),
            watcher: OnceLock::new(),
        })
    }

    pub fn watcher(&self) -> Option<&Watcher> {
        self.watcher.get_or_init(|| Watcher::find(&self.env).ok()).as_ref()
    }

    pub fn group(&self) -> Result<&Group> {
        let begin = || {
            // To a gpukiln above this one, the look at that folder would be something that it read.
            if self.env.get(Relay::VARIABLE).is_none() {
                temporary::sweep();
            }
            Group::new()
        };
        self.children.get_or_init(begin).as_ref().map_err(Error::clone)
    }

    /// The trace is empty where nothing can be watched.
    pub fn run_process(
        &self,
        group: &Group,
        launch: &Launch,
        scope: &Scope,
        need: &Need,
        on_line: &dyn Fn(&str),
    ) -> io::Result<(Finished, Trace)> {
        match self.watcher() {
            Some(watcher) => watcher.run(group, launch, scope, need, on_line),
            None => Ok((group.watch(launch, on_line, process::spawn)?, Trace::default())),
        }
    }

    fn attempt(
        &self,
        slot: Slot<'_>,
        request: &Request<'_>,
        need: &Need,
    ) -> Result<(Finished, Execution)> {
        let attempt = Attempt { request, need, handle: request.crew.enlist() };
        let on_repeat = |bytes| {
            request.observer.notify(Event::Note(&format!(
                "{} was stopped at {} to stay within the memory, and will start again",
                request.step.subject,
                size::show(bytes)
            )));
        };
        let (result, peak_memory) = self.memory.govern(need, &attempt.handle, &on_repeat, || {
            let result = self.run_once(&attempt);
            let peak = result.as_ref().map_or(0, |(finished, _)| finished.peak_memory);
            (result, peak)
        });
        let (finished, mut run) = result?;
        run.usage = Usage { lane: slot.lane, peak_memory, ..run.usage };
        Ok((finished, run))
    }

    fn run_once(&self, attempt: &Attempt<'_>) -> Result<(Finished, Execution)> {
        let Request { step, site, crew, .. } = attempt.request;
        let (roots, command) = (site.roots, site.command);
        if !crew.is_open() {
            return Err(Error::interrupted());
        }
        // What an earlier run left must not pass for this run's work.
        step.outputs.iter().chain(&command.depfile).try_for_each(|path| roots.clear(path))?;

        let start = self.clock.elapsed();
        let mut run = Execution {
            scratch: command.depfile.iter().map(|path| roots.absolute(path)).collect(),
            began: (!self.can_watch()).then(|| self.clock.now()),
            ..Execution::default()
        };
        let finished = match (run.began, command.reads) {
            (Some(began), Reads::Asked(inquiry)) => {
                self.start_and_ask(attempt, inquiry, began, &mut run)?
            }
            (Some(_), Reads::Unknown) => {
                run.doubt("it cannot be watched here, and does not say what it reads");
                self.start(attempt, &[], &mut run)?
            }
            _ => self.start(attempt, &[], &mut run)?,
        };
        run.usage = Usage { start, time: self.clock.elapsed() - start, ..Usage::default() };
        Ok((finished, run))
    }

    /// Runs a command that cannot be watched, and has its tool say what it reads.
    fn start_and_ask(
        &self,
        attempt: &Attempt<'_>,
        inquiry: &dyn Inquiry,
        began: SystemTime,
        run: &mut Execution,
    ) -> Result<Finished> {
        let request = attempt.request;
        let (site, group, scratch) = (request.site, self.group()?, Scratch::new()?);
        let ask = |args: Vec<String>| {
            let mut launch = Launch { args, stdout: None, ..site.launch() };
            launch.env.insert("LC_ALL".into(), "C".into());
            let finished = group.watch(&launch, &|_| {}, process::spawn).ok()?;
            finished.status.success().then_some(finished.log)
        };
        let (command, roots, probes) = (site.command, site.roots, &self.probes);
        let asking =
            Asking { command, roots, probes, cwd: &site.cwd, scratch: &scratch, ask: &ask };
        let take = |questions: Vec<(Utf8PathBuf, Aspect)>| {
            let mutable = questions.into_iter().filter(|(path, _)| !roots.is_immutable(path));
            Vec::from_iter(mutable.map(|(path, aspect)| Look::take(path, aspect)))
        };
        let forecast = match inquiry.before(&asking) {
            Ok(forecast) => forecast,
            Err(why) => {
                run.doubt(why);
                return self.start(attempt, &[], run);
            }
        };
        let mut looks = take(forecast.questions);
        let mut finished = self.start(attempt, &forecast.args, run)?;
        if !finished.status.success() {
            run.doubt("it failed, and so did not say all that it read");
            // It may be too old for the words that were added.
            if !forecast.args.is_empty() {
                finished = self.start(attempt, &[], run)?;
            }
        } else if !forecast.args.is_empty() {
            inquiry
                .after(&asking)
                .map_or_else(|why| run.doubt(why), |more| looks.extend(take(more)));
        }
        let outputs: Vec<_> = request.step.outputs.iter().map(|it| roots.absolute(it)).collect();
        let paths = looks.iter().map(|look| &*look.path);
        let read = paths.filter(|path| !outputs.iter().any(|it| it == path));
        clock::changed_since(began, read, roots).into_iter().for_each(|why| run.doubt(why));
        run.trace.looks = looks;
        Ok(finished)
    }

    /// Runs the command with `more` arguments, through a response file if they are too many.
    fn start(
        &self,
        attempt: &Attempt<'_>,
        more: &[String],
        run: &mut Execution,
    ) -> Result<Finished> {
        let Request { step, site, habits, .. } = attempt.request;
        let (group, roots, command) = (self.group()?, site.roots, site.command);
        let (tool, mut launch, mut scope) = (&command.tool, site.launch(), Scope::of(roots));
        launch.args.extend_from_slice(more);
        launch.handle = attempt.handle.clone();
        if let Reads::Asked(inquiry) = command.reads {
            scope.ignored.extend(inquiry.irrelevant().iter().map(Into::into));
        }
        let mut ended = self.run_process(group, &launch, &scope, attempt.need, &|_| {});
        if trouble::was_too_long(ended.as_ref().map(|(finished, _)| finished))
            && command.takes_response_file
            && roots.is_built(&step.outputs[0])
        {
            let path = roots.absolute(format!("{}.rsp", step.outputs[0]));
            let file = (habits.response_file)(tool, &path, &launch.args.split_off(tool.args.len()));
            std::fs::write(&path, file.text).cannot("write", &path)?;
            launch.args.extend(file.args);
            run.scratch.push(path);
            ended = self.run_process(group, &launch, &scope, attempt.need, &|_| {});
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
}
