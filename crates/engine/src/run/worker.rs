//! Brings one step up to date, whatever its action is.

use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use gpukiln_base::{Error, IoContext, Result, files};

use super::bundle::Bundle;
use super::done::Done;
use super::{Job, Runner, receipts};
use crate::clock;
use crate::executor::Crew;
use crate::step::{Action, Step};

pub struct Worker<'a> {
    pub runner: &'a Runner,
    pub job: Job<'a>,
    pub crew: &'a Crew,
    pub on_idle: &'a dyn Fn(bool),
    pub bundle: Option<&'a Bundle<'a>>,
}

impl Worker<'_> {
    pub fn update(&self, step: &Step) -> Result<Done> {
        let Job { ledger, roots, .. } = self.job;
        // What an earlier run left must not pass for this run's work, unless it is now another's.
        let declares = |step: &Step, path: &Utf8PathBuf| step.outputs.contains(path);
        let left = ledger.written_by(&step.id);
        let mut strays = left.iter().filter(|path| {
            !declares(step, path) && !self.job.steps.iter().any(|other| declares(other, path))
        });
        strays.try_for_each(|path| roots.clear(path))?;
        let memory = ledger.cost(&step.id).map(|(_, peak)| peak).filter(|&peak| peak > 0);
        self.perform(step, memory)
    }

    /// `memory` is what its commands took when they last ran here.
    pub(super) fn perform(&self, step: &Step, memory: Option<u64>) -> Result<Done> {
        let Job { ledger, roots, .. } = self.job;
        let mut away = self.inputs_away(step);
        if step.command().is_none() {
            self.bring(step, &std::mem::take(&mut away))?;
        }
        let step = &*receipts::with_input_receipts(step, &away);
        let mut done = Done::new(self.runner.clock.elapsed());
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
                return self
                    .run_cached(step, command, &contents, &away, memory, &mut done)
                    .map(|()| done);
            }
            Action::Write(bytes) => {
                files::write_atomically(&roots.absolute(&step.outputs[0]), bytes)?
            }
            Action::Symlink => self.link(&step.inputs[0], &step.outputs[0])?,
            Action::Task(task) => {
                let began = *began.insert(self.runner.clock.now());
                let consulted = task.run(step, &roots.project).map_err(|error| {
                    if error.is_located() { error } else { error.at(&step.origin) }
                })?;
                self.note_consulted(&consulted, began, &mut done);
            }
            Action::Subbuild(subbuild) => {
                let began = *began.insert(self.runner.clock.now());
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

    /// Records what these files hold, which were read unwatched since `began`.
    fn note_consulted(&self, paths: &[Utf8PathBuf], began: SystemTime, done: &mut Done) {
        done.read.extend(paths.iter().map(|path| self.job.ledger.see_again(path).0));
        self.check_unmoved(paths, began, done);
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
            self.check_unmoved(&step.inputs, began, done);
        }
    }

    fn check_unmoved(&self, paths: &[Utf8PathBuf], began: SystemTime, done: &mut Done) {
        let changed = clock::changed_since(began, paths.iter().map(AsRef::as_ref), self.job.roots);
        changed.into_iter().for_each(|why| done.doubt(why));
    }
}
