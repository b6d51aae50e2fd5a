//! Runs another build system as one step, with a share of our jobs and with our cache.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use camino::{Utf8Path, Utf8PathBuf};

use super::execute::{Done, Executor};
use super::pool::{Pool, Slot};
use super::signature::Signature;
use super::site::Site;
use crate::error::{Error, IoContext, Result};
use crate::event::{Event, Outcome};
use crate::files;
use crate::process::{self, Finished, POLL};
use crate::step::{Command, Commands, Step, Subbuild};
use crate::watch::{Change, Relay, Scope, Trace};

/// One run of a subbuild's step.
struct Host<'a> {
    executor: &'a Executor<'a>,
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

impl Executor<'_> {
    /// Returns the files that its tools say they read, beyond the step's inputs.
    pub(super) fn run_subbuild(
        &self,
        step: &Step,
        subbuild: &dyn Subbuild,
        done: &mut Done,
    ) -> Result<Vec<Utf8PathBuf>> {
        let (runner, roots) = (self.runner, self.job.roots);
        let slot = runner.pool.acquire(0, false);
        let (start, scratch) = (runner.started.elapsed(), files::scratch_folder()?);
        let fifo = scratch.join("jobs");
        let lender = Lender::new(&runner.pool, &fifo).cannot("create", &fifo)?;
        // Without a relay, the launchers below ask their compilers.
        let relay = runner.can_watch().then(|| Relay::open(&scratch).ok()).flatten();
        if !runner.can_watch() {
            done.doubt("it cannot be watched here, and its own commands may read anything");
        }
        let mut host = Host {
            executor: self,
            step,
            subbuild,
            scratch: &scratch,
            lender,
            relay,
            done,
            written: vec![],
        };
        let end = subbuild.run(step, &roots.project, self.job.observer, &mut host)?;
        let Host { written, done, .. } = host;
        self.collect_side_outputs(&written, done);

        let time = runner.started.elapsed() - start;
        (done.outcome, done.start, done.time, done.lane) = (Outcome::Ran, start, time, slot.lane);
        (done.millis, done.log) = (time.as_millis().try_into().unwrap_or(u32::MAX), end.log);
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
        seen.was_asked = !self.executor.runner.can_watch();
        self.executor.collect_side_outputs(&self.written, &mut seen);
        self.executor.job.ledger.record(&self.configuration_id(), seen.take_record(self.step));
        Ok(log)
    }

    fn keep_configuration(&mut self) -> bool {
        let (id, ledger) = (self.configuration_id(), self.executor.job.ledger);
        let can_watch = || self.executor.runner.can_watch();
        let is_current = ledger.staleness(&id, &Signature::of(self.step), can_watch).is_none();
        if let Some(record) = ledger.last_run(&id).filter(|_| is_current) {
            self.done.read.extend(record.read);
            let written = ledger.written_by(&id).into_iter();
            self.written.extend(written.map(|path| self.executor.job.roots.absolute(path)));
        }
        is_current
    }
}

impl Host<'_> {
    fn configuration_id(&self) -> String {
        format!("{} configure", self.step.id)
    }

    /// Returns the command's log, and what it was seen to read.
    fn watch(&mut self, command: &Command, stat_only_finds: bool) -> Result<(String, Done)> {
        let (executor, step) = (self.executor, self.step);
        if executor.stop.load(Relaxed) {
            return Err(Error::interrupted());
        }
        let site = Site::new(executor.job.roots, command, None);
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
        executor.confirm(step, &site, &mut trace, &mut seen);
        let left = trace.changes.into_iter().filter(|(_, change)| *change != Change::Removed);
        self.written.extend(left.map(|(path, _)| path).filter(|path| !site.is_litter(path)));
        Ok((finished.log, seen))
    }

    fn start(&mut self, site: &Site<'_>, stat_only_finds: bool) -> Result<(Finished, Trace)> {
        let Self { executor, step, subbuild, scratch, lender, relay, .. } = self;
        let (runner, group) = (executor.runner, executor.runner.group()?);
        let (mut launch, jobs) = (executor.describe(site), runner.pool.jobs.to_string());
        let variables = match subbuild.takes_job_tokens() {
            true => [
                ("MAKEFLAGS", format!("-j{jobs} --jobserver-auth=fifo:{scratch}/jobs")),
                ("GPUKILN_JOBS", jobs),
            ],
            // Then it runs that many compilers by itself, and each must keep to one job.
            false => [("CMAKE_BUILD_PARALLEL_LEVEL", jobs), ("GPUKILN_JOBS", "1".into())],
        };
        let socket = relay.iter().map(|relay| (Relay::VARIABLE, relay.socket.to_string()));
        launch.env.extend(runner.cache_variables.clone());
        launch.env.extend(variables.into_iter().chain(socket).map(|(name, it)| (name.into(), it)));

        let private = Some(files::real_path(&site.roots.absolute(subbuild.folder())));
        let mut scope = Scope { private, stat_only_finds, ..executor.scope() };
        scope.ignored.extend([*scratch, runner.cache.dir(), runner.probes.dir()].map(Into::into));
        let on_line = |line: &str| {
            let (subject, progress) = (&step.subject, subbuild.progress(line));
            executor.job.observer.notify(Event::StepOutput { subject, line, progress });
        };
        let run = || runner.run_process(group, &launch, &scope, &on_line);
        let ended = lender.lend_during(|| match relay.as_ref().zip(runner.watcher()) {
            Some((relay, watcher)) => relay.serve_during(watcher, group, run),
            None => run(),
        });
        ended.cannot("run", &launch.program)
    }
}

/// A jobserver whose tokens are slots of our pool that none of our own steps wants.
struct Lender<'a> {
    pool: &'a Pool,
    fifo: File,
    lent: Vec<Slot<'a>>,
}

impl<'a> Lender<'a> {
    fn new(pool: &'a Pool, path: &Utf8Path) -> io::Result<Self> {
        let name = CString::new(path.as_str())?;
        // SAFETY: the pointer is to a live string that ends in a NUL.
        if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
            return Err(io::Error::last_os_error());
        }
        let fifo =
            File::options().read(true).write(true).custom_flags(libc::O_NONBLOCK).open(path)?;
        Ok(Self { pool, fifo, lent: vec![] })
    }

    fn lend_during<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let is_done = AtomicBool::new(false);
        self.balance();
        thread::scope(|scope| {
            let balancer = scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    thread::park_timeout(POLL);
                    self.balance();
                }
            });
            let result = work();
            is_done.store(true, Relaxed);
            balancer.thread().unpark();
            result
        })
    }

    fn balance(&mut self) {
        if self.pool.is_wanted() {
            if self.fifo.read(&mut [0]).is_ok_and(|count| count == 1) {
                self.lent.pop();
            }
            return;
        }
        while let Some(slot) = self.pool.spare().filter(|_| self.fifo.write_all(b"+").is_ok()) {
            self.lent.push(slot);
        }
    }
}
