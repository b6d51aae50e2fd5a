//! Runs another build system as one step, with a share of our jobs and with our cache.

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::process::{self, Finished};
use gpukiln_base::{Error, Event, IoContext, Result, Scratch, files};

use super::done::Done;
use super::lender::Lender;
use super::worker::Worker;
use crate::executor::{Executor, Need, Usage};
use crate::ledger::Signature;
use crate::site::Site;
use crate::step::{Command, Commands, Step, Subbuild};
use crate::watch::{Change, Relay, Scope, Trace};

/// One run of a subbuild's step.
struct Host<'a> {
    worker: &'a Worker<'a>,
    step: &'a Step,
    subbuild: &'a dyn Subbuild,
    /// Holds the jobserver and the relay. It is not in the build folder: make and Ninja cannot read
    /// a path with a space from MAKEFLAGS, and a socket's path must be short.
    scratch: &'a Utf8Path,
    lender: Lender<'a>,
    relay: Option<Relay>,
    done: &'a mut Done,
    /// What its commands wrote outside its folder.
    written: Vec<Utf8PathBuf>,
}

impl Worker<'_> {
    /// Returns the files that its tools say they read, beyond the step's inputs.
    pub(super) fn run_subbuild(
        &self,
        step: &Step,
        subbuild: &dyn Subbuild,
        done: &mut Done,
    ) -> Result<Vec<Utf8PathBuf>> {
        let (runner, roots) = (self.runner, self.job.roots);
        let slot = runner.pool().acquire();
        let (start, scratch) = (runner.clock.elapsed(), Scratch::new()?);
        let fifo = scratch.join("jobs");
        let lender = Lender::new(runner.pool(), &fifo).cannot("create", &fifo)?;
        // Without a relay, the launchers below ask their compilers.
        let relay = runner.local.can_watch().then(|| Relay::open(&scratch).ok()).flatten();
        if !runner.local.can_watch() {
            done.doubt("it cannot be watched here, and its own commands may read anything");
        }
        let mut host = Host {
            worker: self,
            step,
            subbuild,
            scratch: &scratch,
            lender,
            relay,
            done,
            written: vec![],
        };
        let end = subbuild.run(step, &roots.project, &mut host)?;
        let Host { written, done, .. } = host;
        self.collect_side_outputs(&written, done);

        let time = runner.clock.elapsed() - start;
        done.ran(Usage { start, time, lane: slot.lane, peak_memory: 0, trip: None });
        done.log = end.log;
        let consulted =
            end.consulted.iter().filter(|it| !roots.is_immutable(it) && !written.contains(it));
        Ok(consulted.map(|path| roots.spelling(path).to_owned()).collect())
    }
}

impl Commands for Host<'_> {
    fn run(&mut self, command: &Command) -> Result<String> {
        let (log, seen) = self.watch(command, false)?;
        self.done.read.extend(seen.read);
        seen.doubt.into_iter().for_each(|why| self.done.doubt(why));
        Ok(log)
    }

    fn configure(&mut self, command: &Command) -> Result<String> {
        // It looks for every source, and reads few.
        let (log, mut seen) = self.watch(command, true)?;
        self.done.read.extend_from_slice(&seen.read);
        seen.doubt.iter().for_each(|why| self.done.doubt(why));
        seen.was_asked = !self.worker.runner.local.can_watch();
        self.worker.collect_side_outputs(&self.written, &mut seen);
        self.worker.job.ledger.record(&self.configuration_id(), seen.take_record(self.step));
        Ok(log)
    }

    fn keep_configuration(&mut self) -> bool {
        let (id, ledger) = (self.configuration_id(), self.worker.job.ledger);
        let can_watch = || self.worker.runner.local.can_watch();
        let is_current = ledger.staleness(&id, &Signature::of(self.step), can_watch).is_none();
        if let Some(record) = ledger.last_run(&id).filter(|_| is_current) {
            self.done.read.extend(record.read);
            let written = ledger.written_by(&id).into_iter();
            self.written.extend(written.map(|path| self.worker.job.roots.absolute(path)));
        }
        is_current
    }

    fn keeps_going(&self) -> bool {
        self.worker.runner.keeps_going
    }
}

impl Host<'_> {
    fn configuration_id(&self) -> String {
        format!("{} configure", self.step.id)
    }

    /// Returns the command's log, and what it was seen to read.
    fn watch(&mut self, command: &Command, stat_only_finds: bool) -> Result<(String, Done)> {
        let (worker, step) = (self.worker, self.step);
        if !worker.crew.is_open() {
            return Err(Error::interrupted());
        }
        let site = Site::new(worker.job.roots, command, None);
        let (finished, mut trace) = self.start(&site, stat_only_finds)?;
        if process::is_interrupted() {
            return Err(Error::interrupted());
        }
        if !finished.status.success() {
            let (verb, status) = (step.verb.to_lowercase(), finished.status);
            let message = format!("{verb} {} failed: it ended with {status}", step.subject);
            return Err(Error::failed(message).with_log(finished.log));
        }
        let mut seen = Done::new(self.done.start);
        worker.confirm(step, &site, &mut trace, &mut seen);
        let left = trace.changes.into_iter().filter(|(_, change)| *change != Change::Removed);
        self.written.extend(left.map(|(path, _)| path).filter(|path| !site.is_litter(path)));
        Ok((finished.log, seen))
    }

    fn start(&mut self, site: &Site<'_>, stat_only_finds: bool) -> Result<(Finished, Trace)> {
        let Self { worker, step, subbuild, scratch, lender, relay, .. } = self;
        let (runner, group) = (worker.runner, worker.runner.local.group()?);
        let (mut launch, jobs) = (site.launch(), runner.pool().jobs.to_string());
        let variables = match subbuild.takes_job_tokens() {
            true => [
                // Ninja reads this wherever it stands. To a make below it, which before 4.4 would
                // refuse a named pipe, what follows `--` is only a variable.
                ("MAKEFLAGS", format!(" -- --jobserver-auth=fifo:{scratch}/jobs")),
                ("GPUKILN_JOBS", jobs),
            ],
            // Then it runs that many compilers by itself, and each must keep to one job.
            false => [("CMAKE_BUILD_PARALLEL_LEVEL", jobs), ("GPUKILN_JOBS", "1".into())],
        };
        let socket = relay.iter().map(|relay| (Relay::VARIABLE, relay.socket.to_string()));
        launch.env.extend(runner.cache_variables.clone());
        launch.env.extend(variables.into_iter().chain(socket).map(|(name, it)| (name.into(), it)));

        let private = Some(files::real_path(&site.roots.absolute(subbuild.folder())));
        let mut scope = Scope { private, stat_only_finds, ..Scope::of(site.roots) };
        scope
            .ignored
            .extend([*scratch, runner.cache.folder(), runner.local.probes.dir()].map(Into::into));
        let on_line = |line: &str| {
            let (subject, progress) = (&step.subject, subbuild.progress(line));
            worker.job.observer.notify(Event::StepOutput { subject, line, progress });
        };
        let run = || runner.local.run_process(group, &launch, &scope, &Need::default(), &on_line);
        let ended = lender.lend_during(|| match relay.as_ref().zip(runner.local.watcher()) {
            Some((relay, watcher)) => relay.serve_during(watcher, group, &runner.local.memory, run),
            None => run(),
        });
        ended.cannot("run", &launch.program)
    }
}
