//! Brings one step up to date, whatever its action is.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};

use super::ledger::Record;
use super::signature::Signature;
use super::tracked::Seen;
use super::{Job, Runner};
use crate::error::{Error, IoContext, Result};
use crate::event::Outcome;
use crate::files::{self, Stamp, TICK};
use crate::step::{Action, Step};

pub struct Executor<'a> {
    pub runner: &'a Runner,
    pub job: Job<'a>,
    /// Set when no further process should start.
    pub stop: &'a AtomicBool,
    pub on_idle: &'a dyn Fn(bool),
}

pub struct Done {
    pub outcome: Outcome,
    pub log: String,
    /// The step's inputs come first.
    pub read: Vec<Seen>,
    pub written: Vec<Seen>,
    /// Why the result may rest on more than `read`, or on something that changed meanwhile.
    pub doubt: Option<String>,
    pub was_asked: bool,
    pub start: Duration,
    pub time: Duration,
    pub lane: usize,
    /// What running it takes, even where it came from the cache.
    pub millis: u32,
    pub peak_memory: u64,
}

impl Executor<'_> {
    pub fn execute(&self, step: &Step) -> Result<Done> {
        let Job { ledger, roots, .. } = self.job;
        // What an earlier run left must not pass for this run's work, unless it is now another's.
        let declares = |step: &Step, path: &Utf8PathBuf| step.outputs.contains(path);
        let left = ledger.written_by(&step.id);
        let mut strays = left.iter().filter(|path| {
            !declares(step, path) && !self.job.steps.iter().any(|other| declares(other, path))
        });
        strays.try_for_each(|path| roots.clear(path))?;
        let memory = ledger.cost(&step.id).map_or(0, |(_, peak_memory)| peak_memory);
        self.perform(step, memory)
    }

    /// `memory` is what its commands are expected to need.
    fn perform(&self, step: &Step, memory: u64) -> Result<Done> {
        let Job { ledger, roots, .. } = self.job;
        let mut done = Done::new(self.runner.started.elapsed());
        let mut contents = Vec::new();
        for input in &step.inputs {
            let (seen, digest) = ledger.see_again(input);
            contents.push(digest.ok_or_else(|| {
                Error::failed(format!("{input} cannot be read, and {} needs it", step.subject))
                    .at(&step.origin)
            })?);
            done.read.push(seen);
        }
        step.outputs.iter().try_for_each(|output| files::create_parent(&roots.absolute(output)))?;

        let mut began = None;
        match &step.action {
            Action::Run(command) | Action::Check(command) => {
                return self.run_cached(step, command, &contents, memory, &mut done).map(|()| done);
            }
            Action::Write(bytes) => {
                files::write_atomically(&roots.absolute(&step.outputs[0]), bytes)?
            }
            Action::Symlink => self.link(&step.inputs[0], &step.outputs[0])?,
            Action::Task(task) => {
                let began = *began.insert(self.now());
                let consulted = task.run(step, &roots.project).map_err(|error| {
                    if error.is_located() { error } else { error.at(&step.origin) }
                })?;
                self.note_consulted(&consulted, began, &mut done);
            }
            Action::Subbuild(subbuild) => {
                let began = *began.insert(self.now());
                let consulted = self.run_subbuild(step, &**subbuild, &mut done)?;
                self.note_consulted(&consulted, began, &mut done);
            }
            Action::Script(script) => script.run(step, &roots.project, &mut |inner| {
                // The script may have written these an instant ago.
                let built = inner.inputs.iter().filter(|input| input.starts_with(&roots.build));
                built.for_each(|input| _ = ledger.see_written(input));
                self.perform(inner, memory).map(|it| done.absorb(it, inner.inputs.len()))
            })?,
        }
        self.check_inputs(step, began, &mut done);
        self.collect_outputs(step, &mut done)?;
        Ok(done)
    }

    fn link(&self, target: &Utf8Path, link: &Utf8Path) -> Result<()> {
        let (roots, place) = (self.job.roots, self.job.roots.absolute(link));
        let way = match target.parent() == link.parent() {
            true => target.file_name().unwrap_or_default().into(),
            false => files::relative(
                &roots.absolute(target),
                &files::real_path(place.parent().unwrap_or(&place)),
            ),
        };
        roots.clear(link)?;
        std::os::unix::fs::symlink(way, &place).cannot("create", &place)
    }

    /// The time, once it is a tick past our start, so that earlier edits are plainly earlier.
    pub(super) fn now(&self) -> SystemTime {
        std::thread::sleep(TICK.saturating_sub(self.runner.started.elapsed()));
        SystemTime::now()
    }

    /// Records what these files hold, which were read unwatched since `began`.
    fn note_consulted(&self, paths: &[Utf8PathBuf], began: SystemTime, done: &mut Done) {
        done.read.extend(paths.iter().map(|path| self.job.ledger.see_again(path).0));
        self.check_unmoved(paths.iter().map(AsRef::as_ref), began, done);
    }

    /// An input that was touched during the run, even if it is back as it was, voids the result.
    /// `began` is set if the run was not watched.
    pub(super) fn check_inputs(&self, step: &Step, began: Option<SystemTime>, done: &mut Done) {
        let mut inputs = step.inputs.iter().zip(&done.read);
        if let Some((input, _)) =
            inputs.find(|(it, seen)| self.job.ledger.see_again(it).0 != **seen)
        {
            done.doubt(format!("{input} changed while it ran"));
        }
        if let Some(began) = began {
            self.check_unmoved(step.inputs.iter().map(AsRef::as_ref), began, done);
        }
    }

    /// Without watching, only the times of files and of the way to them tell whether what is there
    /// now is what was there at `began`.
    pub(super) fn check_unmoved<'p>(
        &self,
        paths: impl Iterator<Item = &'p Utf8Path>,
        began: SystemTime,
        done: &mut Done,
    ) {
        let roots = self.job.roots;
        let is_new = |stamp: &Stamp| stamp.settled_at() > began;
        let mut folders = rustc_hash::FxHashSet::default();
        for path in paths.map(|path| roots.absolute(path)) {
            if roots.is_built(&path) || roots.is_immutable(&path) {
                continue;
            }
            let is_edited = Stamp::of(&path).is_some_and(|stamp| !stamp.is_dir && is_new(&stamp));
            let mut way = path.ancestors().take_while(|part| folders.insert(part.to_path_buf()));
            let has_moved = way.any(|part| {
                let stamp = part.symlink_metadata().map(|metadata| Stamp::from(&metadata));
                stamp.is_ok_and(|stamp| is_new(&stamp) && (!stamp.is_dir || stamp.was_moved()))
            });
            if is_edited || has_moved {
                return done.doubt(format!("{} changed while it ran", roots.spelling(&path)));
            }
        }
    }
}

impl Done {
    pub fn new(start: Duration) -> Self {
        Self {
            outcome: Outcome::Written,
            log: String::new(),
            read: vec![],
            written: vec![],
            doubt: None,
            was_asked: false,
            start,
            time: Duration::ZERO,
            lane: 0,
            millis: 0,
            peak_memory: 0,
        }
    }

    pub fn doubt(&mut self, why: impl Into<String>) {
        self.doubt.get_or_insert_with(|| why.into());
    }

    /// Takes out what the ledger keeps of it.
    pub fn take_record(&mut self, step: &Step) -> Record {
        let mut read = std::mem::take(&mut self.read);
        // The inputs stay first, so that `-v` blames one of those if it can.
        read.get_mut(step.inputs.len()..).unwrap_or_default().sort_unstable();
        read.dedup();
        Record {
            signature: self.doubt.take().map_or_else(|| Ok(Signature::of(step)), Err),
            was_asked: self.was_asked,
            read,
            written: std::mem::take(&mut self.written),
            millis: self.millis,
            peak_memory: self.peak_memory,
        }
    }

    /// Counts a command that a script ran, with its first `inputs` files, as part of the script.
    /// A later command does the work of an earlier one again, so its log takes that one's place.
    fn absorb(&mut self, inner: Self, inputs: usize) {
        if inner.outcome == Outcome::Ran && self.outcome != Outcome::Ran {
            (self.start, self.lane, self.time) = (inner.start, inner.lane, Duration::ZERO);
        }
        self.outcome = self.outcome.max(inner.outcome);
        self.log = inner.log;
        self.read.extend_from_slice(&inner.read[inputs..]);
        self.doubt = self.doubt.take().or(inner.doubt);
        self.was_asked |= inner.was_asked;
        self.time += inner.time;
        self.millis += inner.millis;
        self.peak_memory = self.peak_memory.max(inner.peak_memory);
    }
}
