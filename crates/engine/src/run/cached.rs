//! Does a command's work: from the cache if a result there fits, and otherwise by running it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use camino::Utf8PathBuf;
use gpukiln_base::{Digest, Error, Outcome, Result, Stamp, files};

use super::conditions::Judge;
use super::done::Done;
use super::expectation::Expectation;
use super::footprint::Footprint;
use super::worker::Worker;
use super::{Job, Runner, key, receipts};
use crate::cache::{Blob, Stored};
use crate::executor::Request;
use crate::site::Site;
use crate::step::{Action, Command, Inspection, Step};
use crate::{depfile, look};

/// Keeps equal commands from running at once; the second finds the first's result in the cache.
struct Claim<'a>(&'a Runner, Digest);

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let (keys, released) = &self.0.in_flight;
        keys.lock().unwrap().remove(&self.1);
        released.notify_all();
    }
}

impl Worker<'_> {
    /// `inputs` are the contents of the step's inputs, of which some are receipts for the files that
    /// are `away`. `memory` is what it took when it last ran here.
    pub(super) fn run_cached(
        &self,
        step: &Step,
        command: &Command,
        inputs: &[Digest],
        away: &[Utf8PathBuf],
        memory: Option<u64>,
        done: &mut Done,
    ) -> Result<()> {
        let Job { roots, habits, observer, .. } = self.job;
        let site = Site::new(roots, command, self.runner.home.as_deref());
        let judge = Judge { site: &site, worker: self };
        done.was_asked = !self.runner.can_watch();
        let keys = key::all(step, &site, habits, inputs, done.was_asked);
        let _claim = self.claim(keys.usual);
        let may_relay = !command.relayed.is_empty() && self.runner.executor.remote_jobs() > 0;
        let relaying = (!command.relayed.is_empty()).then(|| {
            let step = receipts::with_output_receipts(step, command);
            (key::all(&step, &site, habits, inputs, done.was_asked), step)
        });
        command.relayed.iter().try_for_each(|path| roots.clear(path))?;
        let ways = keys.silent.into_iter().chain([keys.usual]).map(|key| (key, step));
        let relayed = relaying.iter().filter(|_| may_relay).map(|(keys, step)| (keys.usual, step));
        for (key, step) in ways.chain(relayed) {
            if let Some(stored) = self.restore(step, key, &judge, done)? {
                self.bundle.inspect(|bundle| bundle.add(&site, Some(&stored)));
                return Ok(());
            }
        }

        let promised = step.outputs.iter().chain(&command.file_lists).map(|it| roots.absolute(it));
        let left_over: Vec<_> =
            promised.filter(|it| !roots.is_built(it)).map(|it| (Stamp::of(&it), it)).collect();
        let forecast = Expectation::of(step, &site, habits, &*self.runner.cache, memory);
        let need = forecast.need.clone();
        let (crew, on_away, bring_inputs) = (self.crew, self.on_idle, &|| self.bring(step, away));
        let request =
            Request { step, site: &site, habits, need, crew, observer, bring_inputs, on_away };
        let mut run = self.runner.executor.execute(&request)?;
        // Their receipts count in their place.
        run.scratch.extend(away.iter().map(|path| roots.absolute(path)));
        let relaying = relaying.as_ref().filter(|_| run.has_receipts);
        let (keys, step) = relaying.map_or((keys, step), |(keys, step)| (*keys, step));
        if run.failure.is_none() && run.usage.trip.is_none() {
            forecast.correct(&*self.runner.cache, run.usage.peak_memory);
        }
        done.ran(run.usage);
        (done.log, done.doubt) = (run.log, done.doubt.take().or(run.doubt));
        let headers = self.headers(&site);
        let failure = run.failure.as_ref().map(Error::log);
        let inspection =
            Inspection { step, command, root: &roots.project, headers: &headers, failure };
        command.guards.iter().try_for_each(|guard| guard.inspect(&inspection))?;
        match (&step.action, run.failure) {
            (Action::Check(_), failure) => {
                let answer = if failure.is_some() { "0\n" } else { "1\n" };
                files::write_atomically(&roots.absolute(&step.outputs[0]), answer)?;
                done.log.clear();
            }
            (_, Some(failure)) => return Err(failure),
            (_, None) => {
                command.finisher.iter().try_for_each(|it| it.finish(step, &roots.project))?
            }
        }
        for (_, path) in left_over.iter().filter(|(before, path)| *before == Stamp::of(path)) {
            done.doubt(format!("it did not write {path}"));
        }

        let footprint = self.footprint(step, &site, run.trace, &run.scratch, done);
        self.check_inputs(step, run.began, done);
        let blobs = self.collect_outputs(step, done)?;
        let key = keys.silent.filter(|_| done.log.is_empty()).unwrap_or(keys.usual);
        let result = self.result(step, &judge, &footprint, blobs, done);
        self.bundle.inspect(|bundle| bundle.add(&site, result.as_ref().map(|(stored, _)| stored)));
        if let Some((stored, outputs)) = result {
            self.runner.tolerate(self.runner.cache.store(key, stored, &outputs), observer);
        }
        Ok(())
    }

    fn claim(&self, key: Digest) -> Claim<'_> {
        let (keys, released) = &self.runner.in_flight;
        let mut keys = keys.lock().unwrap();
        if keys.contains(&key) {
            (self.on_idle)(true);
            keys = released.wait_while(keys, |keys| keys.contains(&key)).unwrap();
            (self.on_idle)(false);
        }
        keys.insert(key);
        Claim(self.runner, key)
    }

    /// Returns the result, if the cache had one.
    pub(super) fn restore(
        &self,
        step: &Step,
        key: Digest,
        judge: &Judge<'_>,
        done: &mut Done,
    ) -> Result<Option<Stored>> {
        let (site, roots) = (judge.site, self.job.roots);
        let side_outputs =
            |stored: &Stored| Vec::from_iter(stored.side_outputs.iter().map(|it| site.path_of(it)));
        let places = |stored: &Stored| {
            let declared = step.outputs.iter().map(|output| roots.absolute(output));
            let fits = stored.file_lists.len() == site.command.file_lists.len()
                && judge.all_hold(&stored.conditions);
            fits.then(|| declared.chain(side_outputs(stored)).collect())
        };
        let Some(stored) = self.runner.cache.restore(key, &places) else { return Ok(None) };

        for (path, text) in site.command.file_lists.iter().zip(&stored.file_lists) {
            files::create_parent(&roots.absolute(path))?;
            files::replace(&roots.absolute(path), &mut roots.to_real(text).as_bytes(), false)?;
        }
        match judge.to_watch(&stored.conditions) {
            Some(watched) => done.read.extend(watched),
            None => done.doubt("what it read changed while it was being restored"),
        }
        self.collect_outputs(step, done)?;
        self.collect_side_outputs(&side_outputs(&stored), done);
        done.outcome = Outcome::Cached;
        done.log = roots.to_real(&stored.log).into();
        done.time = self.runner.clock.elapsed() - done.start;
        (done.millis, done.peak_memory) = (stored.millis, stored.peak_memory);
        Ok(Some(stored))
    }

    /// What is to be kept of a run, and its files. `None` if it must not be.
    fn result(
        &self,
        step: &Step,
        judge: &Judge<'_>,
        footprint: &Footprint,
        mut blobs: Vec<Blob>,
        done: &mut Done,
    ) -> Option<(Stored, Vec<Utf8PathBuf>)> {
        let (site, roots) = (judge.site, self.job.roots);
        let side_outputs: Vec<_> =
            footprint.side_outputs.iter().map(|(it, _)| it.clone()).collect();
        blobs.extend(self.collect_side_outputs(&side_outputs, done)?);
        if done.doubt.is_some() || footprint.is_unstorable {
            return None;
        }
        let mut stored = self.draft(site.command, blobs, done)?;
        let declared = step.outputs.iter().map(|output| roots.absolute(output));
        let outputs: Vec<Utf8PathBuf> = declared.chain(side_outputs.iter().cloned()).collect();
        let texts = [&stored.log].into_iter().chain(&stored.file_lists).map(String::as_str);
        stored.conditions = judge.conditions(footprint, &outputs, &Vec::from_iter(texts));
        let name = site.namer();
        stored.side_outputs = side_outputs.iter().map(|path| name(path).0).collect();
        Some((stored, outputs))
    }

    /// A result with no conditions and no side outputs yet.
    pub(super) fn draft(
        &self,
        command: &Command,
        outputs: Vec<Blob>,
        done: &Done,
    ) -> Option<Stored> {
        let roots = self.job.roots;
        let read =
            |list| Some(roots.to_stable(&fs::read_to_string(roots.absolute(list)).ok()?).into());
        Some(Stored {
            conditions: vec![],
            outputs,
            side_outputs: vec![],
            file_lists: command.file_lists.iter().map(read).collect::<Option<_>>()?,
            log: roots.to_stable(&done.log).into(),
            millis: done.millis,
            peak_memory: done.peak_memory,
        })
    }

    /// The files in the command's depfile, as its guards want them.
    fn headers(&self, site: &Site<'_>) -> Vec<Utf8PathBuf> {
        let roots = site.roots;
        let list = site.command.depfile.as_ref().filter(|_| !site.command.guards.is_empty());
        let text = list.and_then(|list| fs::read(roots.absolute(list)).ok()).unwrap_or_default();
        let names = depfile::parse(&String::from_utf8_lossy(&text)).into_iter();
        names
            .map(|name| roots.spelling(&files::normalize(&site.cwd.join(name))).to_owned())
            .collect()
    }

    pub(super) fn collect_outputs(&self, step: &Step, done: &mut Done) -> Result<Vec<Blob>> {
        let blobs = step.outputs.iter().map(|output| {
            self.collect(output, done).ok_or_else(|| {
                Error::invalid(format!("`{}` succeeded, but did not write {output}", step.id))
                    .with_log(&done.log)
                    .at(&step.origin)
                    .hint(
                        "`outputs` must name the files that the command writes in `${gen}`; \
                         `${output}` is the first one's path",
                    )
            })
        });
        blobs.collect()
    }

    pub(super) fn collect_side_outputs(
        &self,
        paths: &[Utf8PathBuf],
        done: &mut Done,
    ) -> Option<Vec<Blob>> {
        let spelt = paths.iter().map(|path| look::tidy(self.job.roots.spelling(path)));
        Vec::from_iter(spelt.map(|path| self.collect(&path, done))).into_iter().collect()
    }

    fn collect(&self, output: &Utf8PathBuf, done: &mut Done) -> Option<Blob> {
        let (seen, digest) = self.job.ledger.see_written(output);
        done.written.push(seen);
        let is_executable = fs::metadata(self.job.roots.absolute(output))
            .is_ok_and(|file| file.permissions().mode() & 0o100 != 0);
        Some(Blob { digest: digest?, is_executable })
    }
}
